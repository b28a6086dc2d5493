"""What each actuator acts on: its control within limits, or a state that follows the control."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from surefoot.checks import Floats
from surefoot.compiler import (
    Index,
    Real,
    argument,
    clip,
    detach,
    floor,
    function,
    loop,
    maximum,
    minimum,
    scratch,
    table,
    where,
)
from surefoot.compiler.elementary import exp
from surefoot.model.table import NUDGE
from surefoot.model.types import ACTUATOR_DYNAMICS
from surefoot.physics.actuators.delay import delayed
from surefoot.physics.actuators.drive import actuator_parameter
from surefoot.physics.forces.laws import Range
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.timestep import Timing
from surefoot.physics.world import World

SHORTEST_LAG = 1e-9  # s: a time constant of zero counts as this


@dataclass(slots=True)
class _Dynamics:
    is_integrator: Real
    is_muscle: Real
    smoothing: Real
    lead: Real
    limits: Range


def _periods(layout: Layout) -> Floats:
    """For each actuator, the period of its length in turns, or 0 if that does not wrap round.

    As in MuJoCo, it wraps for a servo that only turns a ball joint, or a site about its reference.
    """
    model, kinds = layout.model, layout.transmission_kinds
    balls = np.flatnonzero(np.array(model.joint_types, str)[model.dof_joint] == "ball")
    gain, bias = model.actuator_gain, model.actuator_bias
    types = np.array(model.actuator_types, str)
    is_servo = (gain[:, 0] == -bias[:, 1]) & (gain[:, 0] != 0) & ~gain[:, 1:].any(axis=1)
    is_servo |= (types == "pid") | ((types == "position") & (kinds != ""))
    force, torque = np.linalg.norm(model.actuator_axis.reshape(-1, 2, 3), axis=2).T
    turns = (kinds == "ball") | ((kinds == "reference") & (force == 0))
    return np.asarray(is_servo * np.where(turns, torque, np.isin(model.actuator_dof, balls)))


def whole_turns(actuator: Index, gear: Real, gap: Real) -> Real:
    """The multiple of an actuator's period that is nearest to `gap`, or 0 if it has no period.

    Both are lengths of the actuator, and so include its gear.
    """
    turn = table("actuator_period", Real)[actuator] * (2 * np.pi) * gear
    return turn * floor(detach(gap / where(abs(turn) > 1e-12, turn, 1)) + 0.5)


def decay(time: Real, lag: Real) -> Real:
    return exp(maximum(-time / lag, -50))


class Activation:
    """Each actuator's `drive`: its clamped control, or its activation if it has dynamics."""

    @function
    def __init__(self, world: World, timing: Timing) -> None:
        """The control is constant over a part, so a filter or an integrator advances exactly."""
        self._world, self.act, self.next_act = world, world.act, scratch(Real, "na")
        self._parameter = partial(actuator_parameter, world)
        self.drive = scratch(Real, "nu")  # at the middle of the part
        self.rate = scratch(Real, "nu")  # of the drive, in models with a PID
        self.has_rates = any(family == "pids" for family, _ in world.features.drives)
        self._ctrl = world.ctrl
        if world.features.drives:  # a DC motor's states are written later, in a copy
            self.next_act.clear()
        if world.features.has_delays:
            self._ctrl = delayed(world, timing, self.next_act)
        if self.has_rates:
            self.rate.clear()
        for actuator in self.drive.each():
            self.drive[actuator] = self._limited(actuator)
        for number in loop(0, argument("dynamics")):
            self._advance(number, timing.of_smooth_forces.h)

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model, kinds = layout.model, np.array(layout.model.act_kinds, str)
        entries = np.flatnonzero(np.isin(kinds, ACTUATOR_DYNAMICS))
        own, kinds = model.act_actuator[entries], kinds[entries]
        tables = model.actuator_smoothing, model.actuator_lead, model.actuator_act_limits
        return {
            "ctrl_limits": model.actuator_ctrl_limits,
            "actuator_period": _periods(layout),
            "dynamics": len(entries),
            "dynamics.entry": entries,
            "dynamics.actuator": own,
            "dynamics.law": np.c_[kinds == "integrator", kinds == "muscle", np.c_[tables][own]],
        }

    def _advance(self, number: Index, h: Real) -> None:
        entry, actuator = (table(f"dynamics.{x}", Index)[number] for x in ("entry", "actuator"))
        law, features = table("dynamics.law", _Dynamics)[number], self._world.features
        act, ctrl, is_integrator = self.act[entry], self._limited(actuator), law.is_integrator > 0
        lag, gap = maximum(self._parameter("time_constant", actuator), SHORTEST_LAG), ctrl - act
        if features.has_turning_servos:  # a lagging servo goes the short way too
            gap -= whole_turns(actuator, self._parameter("gear", actuator), gap)
        if features.has_muscle_dynamics:
            gap = where(law.is_muscle > 0, clip(ctrl, 0, 1) - act, gap)
            lag = self._muscle_lag(actuator, law, act, gap)
        kept = decay(0.5 * h, lag)
        half = where(is_integrator, 0.5 * h * ctrl, gap * (1 - kept))
        ahead, following = half, act + half * where(is_integrator, 2, 1 + kept)
        if features.has_muscle_dynamics:  # the time constant at the middle keeps the second order
            later = self._muscle_lag(actuator, law, act + half, gap - half)
            following = where(law.is_muscle > 0, act + gap * (1 - decay(h, later)), following)
        if features.has_leads:
            early = where(is_integrator, law.lead * ctrl, gap * minimum(law.lead / lag, 1))
            ahead = where(law.lead > 0.5 * h, early, half)
        if self.has_rates:
            self.rate[actuator] = where(is_integrator, ctrl, (gap - half) / lag)
        self.drive[actuator] = law.limits.clip(act + ahead)
        self.next_act[entry] = law.limits.clip(following)

    def _muscle_lag(self, actuator: Index, law: _Dynamics, act: Real, gap: Real) -> Real:
        """A muscle's time constant, after Millard et al. (2013), with MuJoCo's smooth switch.

        Any other actuator keeps its own.
        """
        # At rest, with the activation and the control at 0, the derivatives are those of a rise.
        factor = 0.5 + 1.5 * where(act > -10 * NUDGE, minimum(act, 1), 0)
        rising = self._parameter("time_constant", actuator)
        falling = self._parameter("deactivation_time", actuator) / factor
        x = clip(gap / where(law.smoothing > 0, law.smoothing, 1) + 0.5, 0, 1)
        share = where(law.smoothing > 0, x * x * x * (10 + x * (6 * x - 15)), where(gap >= 0, 1, 0))
        lag = where(law.is_muscle > 0, falling + share * (rising * factor - falling), rising)
        return maximum(lag, SHORTEST_LAG)

    def _limited(self, actuator: Index) -> Real:
        return table("ctrl_limits", Range)[actuator].clip(self._ctrl[actuator])
