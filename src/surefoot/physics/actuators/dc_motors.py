"""MuJoCo's DC motor: a winding with inductance and heat, a controller, cogging and friction.

The friction is LuGre's: Canudas de Wit et al., "A New Model for Control of Systems with Friction"
(1995). The current and the bristles are advanced exactly, for the speed that the part solves for.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    branch,
    clip,
    function,
    maximum,
    minimum,
    replayed,
    scratch,
    table,
    where,
)
from surefoot.compiler.elementary import exp, sin
from surefoot.model.table import LARGEST_PARAMETER
from surefoot.physics.actuators.activation import SHORTEST_LAG, Activation, decay
from surefoot.physics.actuators.drive import Actuators, Drive
from surefoot.physics.actuators.pid import Pid, Slots, entry_or_zero
from surefoot.physics.forces.laws import SpringDamper, damper
from surefoot.physics.jacobians.scalars import Scalars
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.timestep import Timing
from surefoot.physics.world import World

_TINY = 1e-9


@dataclass(slots=True)
class _Settings:
    voltage_limit: Real  # 0 without a controller
    current_rate_limit: Real
    lead: Real


@dataclass(slots=True)
class _Winding:
    """Torques and speeds are before the gear."""

    constant: Real
    resistance: Real  # at its temperature
    voltage: Real  # that is applied directly
    demand: Real  # the controller's voltage, less the back-EMF that it adds
    slope: Real  # the fall in that demand for a unit of Δv
    voltage_limit: Real
    current: Real
    reach: Real  # the most by which the current's rate limit lets it fall short

    def shortfall(self, speed: Real, change: Real) -> Real:
        """The steady-state current less the present one, within the rate limit."""
        emf, limit = self.constant * speed, self.voltage_limit
        voltage = clip(self.demand - self.slope * change, -limit - emf, limit - emf) + self.voltage
        return clip(voltage / self.resistance - self.current, -self.reach, self.reach)


@dataclass(slots=True)
class _Bristles:
    deflection: Real
    yielding: Real  # σ₀ over the friction at this speed, in 1/rad
    h: Real

    def rate(self, speed: Real) -> Real:
        """The deflection's mean rate over the part."""
        relaxation = self.yielding * abs(speed)
        return _mean_decay(relaxation * self.h) * (speed - relaxation * self.deflection)


@dataclass(slots=True)
class _Motor(Drive):
    winding: _Winding
    bristles: _Bristles
    speed: Real
    rate: Real  # the rise in that speed for a unit of Δv
    share: Real  # of the current's shortfall that acts
    mechanical: Real  # cogging, and the bristles' torque at the start
    drag: Real  # their torque for a unit of their rate
    scale: Real  # from a torque to an impulse

    def wanted(self, change: Real) -> Real:
        shortfall = self.winding.shortfall(self.speed + self.rate * change, change)
        return self.scale * self.winding.constant * (self.winding.current + self.share * shortfall)

    def exerted(self, wanted: Real, change: Real) -> Real:
        friction = self.drag * self.bristles.rate(self.speed + self.rate * change)
        return Drive.exerted(self, wanted, change) + self.scale * (self.mechanical - friction)


def _mean_decay(x: Real) -> Real:
    """The mean of e⁻ᵗ from 0 to x."""
    large = maximum(x, 0.03)
    series = 1 - x / 2 * (1 - x / 3 * (1 - x / 4 * (1 - x / 5 * (1 - x / 6))))
    return where(x < 0.03, series, (1 - exp(-minimum(large, 50))) / large)


def tables(layout: Layout) -> Tables:
    model, types = layout.model, np.array(layout.model.actuator_types, str)
    is_controlled = np.array(model.actuator_input, str)[types == "dcmotor"] != "voltage"
    limits = np.c_[model.dcmotor_voltage_limit, model.dcmotor_current_rate_limit]
    limits = limits.clip(max=LARGEST_PARAMETER) * np.c_[is_controlled, np.ones(model.ndcmotor)]
    return {"dcmotor_settings": np.c_[limits, model.actuator_lead[types == "dcmotor"]]}


class DcMotors(Actuators[_Motor]):
    @function
    def __init__(self, world: World, timing: Timing, scalars: Scalars, acts: Activation) -> None:
        super().__init__("dcmotors", world, timing, scalars, _Motor)
        self._acts, self._pid = acts, Pid(world, timing, acts)
        for term, actuator, scalar in self.actuators():
            with replayed():
                self.laws[term] = self._law(actuator, scalar)

    def _law(self, actuator: Index, scalar: Index) -> _Motor:
        gear, timing, h = self.parameter("gear", actuator), self._timing, self._timing.h
        length, speed = (gear * x[scalar] for x in (self.scalars.position, self.scalars.velocity))
        mobility = gear * gear * self.scalars.mobility[scalar]
        slots = table("actuator_slots", Slots)[actuator]
        settings = table("dcmotor_settings", _Settings)[table("actuator_law", Index)[actuator]]
        names = "constant", "resistance", "ambient", "bristle_stiffness", "bristle_damping"
        constant, cold, ambient, stiffness, damping = (self._motor(n, actuator) for n in names)
        warmth = entry_or_zero(self._acts.act, slots.temperature) + ambient
        hot = maximum(cold * (1 + self._motor("thermal", actuator).z * warmth), _TINY)
        has_current, has_bristles = (k.to_real() >= 0 for k in (slots.current, slots.bristle))
        lag = maximum(self.parameter("time_constant", actuator), SHORTEST_LAG)

        servo = SpringDamper.of(
            self.parameter("kp", actuator), self.parameter("kd", actuator), mobility, timing
        )
        per_torque = cold / maximum(constant, _TINY)
        winding = _Winding(
            constant,
            hot,
            entry_or_zero(self._acts.drive, slots.voltage),
            per_torque * (self._pid.force(actuator, length) - servo.damping * speed),
            where(h > 0, per_torque * gear * servo.slope, 0),
            settings.voltage_limit,
            entry_or_zero(self._acts.act, slots.current),
            where(has_current, lag * settings.current_rate_limit, LARGEST_PARAMETER),
        )
        share = maximum(minimum(settings.lead / lag, 1), 1 - _mean_decay(minimum(h / lag, 1e4)))

        stiffness = where(has_bristles, stiffness, 0)
        sliding, static, stribeck = self._motor("stribeck", actuator)
        ratio = clip(speed / maximum(stribeck, _TINY), -7, 7)
        friction = maximum(sliding + (static - sliding) * exp(-ratio * ratio), _TINY)
        bristles = _Bristles(entry_or_zero(self._acts.act, slots.bristle), stiffness / friction, h)
        drag = where(has_bristles, damping + stiffness * h / 2, 0)
        _, theta = damper(stiffness, drag + constant * constant / hot, mobility, h)
        amplitude, poles, phase = self._motor("cogging", actuator)
        return _Motor(
            *self._bounds(actuator, scalar),
            winding,
            bristles,
            speed,
            where(h > 0, gear * theta, 0),
            where(has_current, share, 1),
            amplitude * sin(poles * length + phase) - stiffness * bristles.deflection,
            drag,
            timing.duration * gear,
        )

    @function
    def advance(self, dv: Array[Real], next_act: Array[Real]) -> None:
        changes, h, act = scratch(Real, self.count), self._timing.h, self._acts.act
        self._follow(dv, None, changes)
        for term, actuator, _ in self.actuators():
            law, slots = self.laws[term], table("actuator_slots", Slots)[actuator]
            speed, winding = law.speed + law.rate * changes[term], law.winding
            shortfall = winding.shortfall(speed, changes[term])
            with branch(slots.current > -1):
                kept = decay(h, maximum(self.parameter("time_constant", actuator), SHORTEST_LAG))
                next_act[slots.current] = winding.current + (1 - kept) * shortfall
            with branch(slots.bristle > -1):
                next_act[slots.bristle] = law.bristles.deflection + h * law.bristles.rate(speed)
            with branch(slots.temperature > -1):
                resistance, capacity, _ = self._motor("thermal", actuator)
                current, warmth = winding.current + law.share * shortfall, act[slots.temperature]
                steady = resistance * winding.resistance * current * current
                cooling = h / maximum(resistance * capacity, SHORTEST_LAG)
                cooled = cooling * _mean_decay(minimum(cooling, 1e4))
                next_act[slots.temperature] = warmth + minimum(cooled, 1) * (steady - warmth)

    def _motor(self, quantity: str, actuator: Index) -> Any:
        return self._world.parameters[f"dcmotor_{quantity}"][table("actuator_law", Index)[actuator]]
