"""Torque, position, velocity and general actuators, with limits on force and speed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    clip,
    function,
    maximum,
    minimum,
    scratch,
    table,
    when,
    where,
)
from surefoot.model.table import LARGEST_PARAMETER
from surefoot.physics.forces.activation import whole_turns
from surefoot.physics.forces.laws import Range, SpringDamper
from surefoot.physics.forces.scalar_force import Law, ScalarForce, scalar_tables
from surefoot.physics.jacobians.scalars import Scalars
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.timestep import Timing
from surefoot.physics.world import World

FADE = 0.05  # the last part of the speed limit, over which a motor's drive falls to nothing


@dataclass(slots=True)
class ControlKind:
    """What the control stands for: one of these is 1, and the others 0."""

    torque: Real
    position: Real
    velocity: Real
    general: Real


@dataclass(slots=True)
class _Drive(Law):
    """After the gear."""

    coasting: Real
    slope: Real
    limits: Range
    velocity: Real
    fading: Real  # by how much the drive falls for each unit of speed

    def impulse(self, change: Real) -> Real:
        wanted, velocity = (
            self.limits.clip(self.coasting - self.slope * change),
            self.velocity + change,
        )
        # Near the speed limit a motor stops driving, but it can always brake.
        onward = where(wanted < 0, -velocity, velocity)
        return wanted * clip(1 / FADE - self.fading * onward, 0, 1)

    def estimate(self, before: Real, change: Real) -> Real:
        """A step that leaps over a range in which the drive falls goes on from the middle of it."""
        was, now = (self.coasting - self.slope * x for x in (before, change))
        leaps = (minimum(was, now) < self.limits.lower) & (maximum(was, now) > self.limits.upper)
        middle = (self.coasting - (self.limits.lower + self.limits.upper) / 2) / self.slope
        change = where(leaps, middle, change)
        for sign in (1, -1):
            first, last = (sign * self.fading * (self.velocity + x) for x in (before, change))
            leaps = (minimum(first, last) < 1 / FADE - 1) & (maximum(first, last) > 1 / FADE)
            fading = sign * (1 / FADE - 0.5) / self.fading - self.velocity
            change = where(leaps & (sign * was > 0), fading, change)
        return change


def tables(layout: Layout, owner: str) -> Tables:
    model = layout.model
    driven = model.actuator_dof if owner == "joint" else model.actuator_tendon
    modes = [[kind == mode for mode in ControlKind.__match_args__] for kind in model.actuator_types]
    return scalar_tables(f"{owner}_actuators", driven[driven >= 0]) | {
        f"{owner}_actuators.actuator": np.flatnonzero(driven >= 0),
        "actuator_mode": np.array(modes, np.float64),
        # Finite, so that a gear of zero can multiply them.
        "force_limits": model.actuator_force_limits.clip(-LARGEST_PARAMETER, LARGEST_PARAMETER),
    }


class Actuators(ScalarForce[_Drive]):
    @function
    def __init__(self, world: World, timing: Timing, scalars: Scalars, drive: Array[Real]) -> None:
        """`drive` is what each actuator acts on; see `Activation`."""
        super().__init__(f"{scalars.owner}_actuators", scalars, _Drive)
        self._world = world
        # The servos of one ball joint aim at one rotation together.
        aims = scratch(Real, scalars.size)
        aims.clear()
        for _, actuator, scalar in self._actuators():
            gear = self._own("gear", actuator)
            with when((table("actuator_mode", ControlKind)[actuator].position > 0) & (gear != 0)):
                aims[scalar] = drive[actuator] / gear
        errors = scalars.errors(aims)
        for term, actuator, scalar in self._actuators():
            gear, velocity = self._own("gear", actuator), scalars.velocity[scalar]
            # The aim may be another servo's.
            error = gear * errors[scalar] + (gear * aims[scalar] - drive[actuator])
            still, kp, kd = self._demand(actuator, drive[actuator], error, gear * velocity)
            law = SpringDamper.of(
                gear * gear * kp, gear * gear * kd, scalars.mobility[scalar], timing
            )
            limits, effort = table("force_limits", Range)[actuator], self._own("effort", actuator)
            ends = [timing.duration * gear * limits.clip(end) for end in (-effort, effort)]
            self.laws[term] = _Drive(
                timing.duration * (gear * still - law.damping * velocity),
                timing.h * law.slope,
                Range(minimum(*ends), maximum(*ends)),
                velocity,
                abs(gear) * ((1 / FADE) / self._own("velocity_limit", actuator)),
            )

    def own_impulses(self, dv: Array[Real]) -> Iterator[tuple[Index, Real]]:
        """Visit each actuator, with its impulse before the gear."""
        impulses = self.impulses(dv)
        for term, actuator, _ in self._actuators():
            gear = self._own("gear", actuator)
            yield actuator, impulses[term] / where(gear == 0, 1, gear)

    def _demand(
        self, actuator: Index, drive: Real, error: Real, speed: Real
    ) -> tuple[Real, Real, Real]:
        """Before the gear: its force but for the damping, its stiffness and its damping."""
        mode, parameters = table("actuator_mode", ControlKind)[actuator], self._world.parameters
        kp = mode.position * self._own("kp", actuator)
        kd = (mode.position + mode.velocity) * self._own("kd", actuator)
        gain, bias = (parameters[f"actuator_{name}"][actuator] for name in ("gain", "bias"))
        nearest = drive
        if "ball" in self._world.features.joint_types:
            nearest += whole_turns(actuator, self._own("gear", actuator), error)
        constant, by_length, by_speed = mode.general * (nearest * gain + bias)
        still = (mode.torque + mode.velocity * kd) * drive - kp * error
        # A force that rises with the motion could leave no answer, so it does not follow Δv.
        still += constant + by_length * (error + drive) + maximum(by_speed, 0) * speed
        return still, kp - minimum(by_length, 0), kd - minimum(by_speed, 0)

    def _actuators(self) -> Iterator[tuple[Index, Index, Index]]:
        for term, scalar in self.each():
            yield term, table(f"{self._name}.actuator", Index)[term], scalar

    def _own(self, quantity: str, actuator: Index) -> Real:
        value: Real = self._world.parameters[f"actuator_{quantity}"][actuator]
        return value
