"""What each actuator acts on: its control within limits, or a state that follows the control."""

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import (
    Index,
    Real,
    argument,
    detach,
    floor,
    function,
    loop,
    maximum,
    scratch,
    table,
    where,
)
from surefoot.compiler.elementary import exp
from surefoot.model.model import Model
from surefoot.physics.forces.laws import Range
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.world import World

_QUICKEST = 1e-9  # s: a time constant of zero counts as this


def _wraps(model: Model) -> NDArray[np.bool]:
    """Which general actuators are servos about one axis of a ball joint, by MuJoCo's test."""
    balls = np.flatnonzero(np.array(model.joint_types, str)[model.dof_joint] == "ball")
    gain, bias = model.actuator_gain, model.actuator_bias
    is_servo = (gain[:, 0] == -bias[:, 1]) & (gain[:, 0] != 0) & ~gain[:, 1:].any(axis=1)
    return np.asarray(is_servo & np.isin(model.actuator_dof, balls))


def whole_turns(actuator: Index, gear: Real, gap: Real) -> Real:
    """The whole turns nearest to `gap`, both times the gear. It is 0 unless the actuator wraps."""
    turn = table("actuator_wraps", Real)[actuator] * (2 * np.pi) * gear
    return turn * floor(detach(gap / where(abs(turn) > 1e-12, turn, 1)) + 0.5)


class Activation:
    def __init__(self, world: World) -> None:
        self._gear = world.parameters["actuator_gear"]
        self._has_balls = "ball" in world.features.joint_types
        self._ctrl, self._time_constant = world.ctrl, world.parameters["actuator_time_constant"]
        self.act, self.next_act = world.act, scratch(Real, "na")
        self.drive = scratch(Real, "nu")  # at the middle of the part

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model, actuators = layout.model, layout.model.act_actuator
        integrates = np.array(model.actuator_dynamics, str)[actuators] == "integrator"
        return {
            "ctrl_limits": model.actuator_ctrl_limits,
            "actuator_wraps": _wraps(model).astype(float),
            "actuator_states": len(actuators),
            "act_actuator": actuators,
            "act_integrates": integrates.astype(float),
            "act_limits": model.actuator_act_limits[actuators],
        }

    @function
    def update(self, h: Real) -> None:
        """The control is held, so the state is integrated exactly."""
        for actuator in self.drive.each():
            self.drive[actuator] = self._limited(actuator)
        for entry in loop(0, argument("actuator_states")):
            actuator, act = table("act_actuator", Index)[entry], self.act[entry]
            ctrl, lag = self._limited(actuator), maximum(self._time_constant[actuator], _QUICKEST)
            is_sum = table("act_integrates", Real)[entry] > 0
            gap = ctrl - act
            if self._has_balls:  # a lagging servo goes the short way too
                gap -= whole_turns(actuator, self._gear[actuator], gap)
            limits, decay = table("act_limits", Range)[entry], exp(maximum(-0.5 * h / lag, -50))
            half = where(is_sum, 0.5 * h * ctrl, gap * (1 - decay))
            self.drive[actuator] = limits.clip(act + half)
            self.next_act[entry] = limits.clip(act + half * where(is_sum, 2, 1 + decay))

    def _limited(self, actuator: Index) -> Real:
        return table("ctrl_limits", Range)[actuator].clip(self._ctrl[actuator])
