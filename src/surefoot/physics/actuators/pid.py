"""The controller of a PID actuator or a DC motor, with its slew limit and its integral."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    Variable,
    branch,
    clip,
    maximum,
    real,
    table,
    where,
)
from surefoot.model.table import LARGEST_PARAMETER
from surefoot.model.types import ACTUATOR_INPUTS, ACTUATOR_STATES
from surefoot.physics.actuators.activation import Activation, whole_turns
from surefoot.physics.actuators.drive import actuator_parameter
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.timestep import Timing
from surefoot.physics.world import World

_STARTED = 1e-30  # added to a plugin's setpoint, since 0 means that no control has come yet


@dataclass(slots=True)
class Slots:
    """An actuator's entries of `ctrl` and then of `act`, or −1 for those that it lacks."""

    position: Index
    velocity: Index
    force: Index
    voltage: Index
    slew: Index
    integral: Index
    temperature: Index
    bristle: Index
    current: Index


@dataclass(slots=True)
class _Settings:
    slew_limit: Real
    integral_limit: Real
    slew_lead: Real  # s
    integral_lead: Real
    is_plugin: Real


def tables(layout: Layout) -> Tables:
    model, types = layout.model, np.array(layout.model.actuator_types, str)
    slots, names = np.full((model.nu, 9), -1), [*ACTUATOR_INPUTS, *ACTUATOR_STATES]
    owners = np.maximum.accumulate(np.where(types == "input", 0, np.arange(model.nu)))
    for own, kinds in ((owners, model.actuator_input), (model.act_actuator, model.act_kinds)):
        for entry, kind in enumerate(kinds):
            if kind in names:
                slots[own[entry], names.index(kind)] = entry
    # In MuJoCo a setpoint moves before its step, and so does the plugin's integral.
    step, is_plugin = np.full(model.nu, model.timestep or 0.0), types == "pid_plugin"
    leads = np.where(is_plugin, step, model.actuator_lead * (types == "pid"))
    limits = np.c_[model.actuator_slew_limit, model.actuator_integral_limit]
    return {
        "actuator_slots": slots,
        "pid_settings": np.c_[limits.clip(max=LARGEST_PARAMETER), step, leads, is_plugin],
    }


def entry_or_zero(values: Array[Real], entry: Index) -> Real:
    found = Variable(real(0))
    with branch(entry > -1):
        found.set(values[entry])
    return found.get()


class Pid:
    def __init__(self, world: World, timing: Timing, acts: Activation) -> None:
        self._world, self._h, self._acts = world, timing.h, acts
        self._parameter = partial(actuator_parameter, world)

    def force(self, actuator: Index, length: Real) -> Real:
        """The force before the gear, without the damping. This also advances the PID's states."""
        kp, ki, kd = (self._parameter(name, actuator) for name in ("kp", "ki", "kd"))
        slots = table("actuator_slots", Slots)[actuator]
        settings = table("pid_settings", _Settings)[actuator]
        first = self._slewed(actuator, slots.slew, settings)
        position, velocity, force = (
            where(k.to_real() == actuator.to_real(), first, entry_or_zero(self._acts.drive, k))
            for k in (slots.position, slots.velocity, slots.force)
        )
        if self._acts.has_rates:
            velocity += settings.is_plugin * self._acts.rate[actuator]
        error = self._shortest(actuator, position - length)
        wanted = kp * error + kd * velocity + force
        return wanted + ki * self._integral(slots.integral, error, settings)

    def _slewed(self, actuator: Index, entry: Index, settings: _Settings) -> Real:
        """The setpoint, within its slew limit."""
        found = Variable(target := self._acts.drive[actuator])
        with branch(entry > -1):
            last, is_plugin = self._acts.act[entry], settings.is_plugin > 0
            last = where(is_plugin & (last == 0), target, last)
            gap = self._shortest(actuator, target - last)
            now, following = (
                last + clip(gap, -settings.slew_limit * time, settings.slew_limit * time)
                for time in (maximum(self._h / 2, settings.slew_lead), self._h)
            )
            found.set(now)
            self._acts.next_act[entry] = following + where(is_plugin, _STARTED, 0)
        return found.get()

    def _integral(self, entry: Index, error: Real, settings: _Settings) -> Real:
        found = Variable(real(0))
        with branch(entry > -1):
            # A state beyond the limit stops there, but the plugin brings it back.
            last = self._acts.act[entry]
            bound = maximum((1 - settings.is_plugin) * abs(last), settings.integral_limit)
            lead = maximum(self._h / 2, settings.integral_lead)
            found.set(clip(last + lead * error, -bound, bound))
            self._acts.next_act[entry] = clip(last + self._h * error, -bound, bound)
        return found.get()

    def _shortest(self, actuator: Index, gap: Real) -> Real:
        """The `gap` the short way round, for a length that wraps."""
        if not self._world.features.has_turning_servos:
            return gap
        return gap - whole_turns(actuator, self._parameter("gear", actuator), gap)
