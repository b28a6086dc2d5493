"""What each actuator acts on: its control within limits, or a state that follows the control."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.compiler import Array, Index, Real, clip, maximum, scratch, table, where
from surefoot.compiler.elementary import exp
from surefoot.physics.layout import Layout, Tables

_QUICKEST = 1e-9  # s: a time constant of zero counts as this


@dataclass(slots=True)
class Range:
    lower: Real
    upper: Real

    def clip(self, value: Real) -> Real:
        return clip(value, self.lower, self.upper)


class Activation:
    def __init__(self, ctrl: Array[Real], parameters: dict[str, Array[Any]]) -> None:
        self._ctrl, self._time_constant = ctrl, parameters["actuator_time_constant"]
        self.act, self.next_act = scratch(Real, "na"), scratch(Real, "na")
        self.drive = scratch(Real, "nu")  # at the end of the part

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model, actuators = layout.model, layout.model.act_actuator
        integrates = np.array(model.actuator_dynamics, str)[actuators] == "integrator"
        return {
            "ctrl_limits": model.actuator_ctrl_limits,
            "act_actuator": actuators,
            "act_integrates": integrates.astype(float),
            "act_limits": model.actuator_act_limits[actuators],
        }

    def update(self, h: Real) -> None:
        """The control is held, so the state is integrated exactly."""
        for actuator in self.drive.each():
            self.drive[actuator] = self._limited(actuator)
        for entry in self.act.each():
            actuator, act = table("act_actuator", Index)[entry], self.act[entry]
            ctrl, lag = self._limited(actuator), maximum(self._time_constant[actuator], _QUICKEST)
            is_sum = table("act_integrates", Real)[entry] > 0
            change = where(is_sum, h * ctrl, (ctrl - act) * (1 - exp(maximum(-h / lag, -50))))
            after = table("act_limits", Range)[entry].clip(act + change)
            self.next_act[entry] = self.drive[actuator] = after

    def _limited(self, actuator: Index) -> Real:
        return table("ctrl_limits", Range)[actuator].clip(self._ctrl[actuator])
