"""Torque, position, velocity and general actuators, with limits on force and speed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Index,
    Real,
    argument,
    clip,
    loop,
    maximum,
    minimum,
    scratch,
    table,
    when,
    where,
)
from surefoot.model.checks import Integers
from surefoot.model.parameters import LARGEST_PARAMETER
from surefoot.physics.activation import Range, whole_turns
from surefoot.physics.costs.line_cost import LineCost, Row, Straight
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.world import World

FADE = 0.05  # the last part of the speed limit, over which a motor's drive falls to nothing


@dataclass(slots=True)
class Mode:
    """What the control stands for: one of these is 1, and the others 0."""

    torque: Real
    position: Real
    velocity: Real
    general: Real


@dataclass(slots=True)
class Demand:
    """After the gear, an actuator asks for `still − kp × travel − kd × velocity`."""

    still: Real
    kp: Real
    kd: Real
    limits: Range
    fading: Real  # by how much the drive falls for each unit of speed

    def at(self, row: Row) -> Real:
        return self.still - self.kp * row.travel - self.kd * row.velocity


class Actuators(LineCost):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._demand = scratch(Demand, self.named("rows"))
        self._aim, self._error = scratch(Real, self.lines.size), scratch(Real, self.lines.size)

    @classmethod
    def _driven(cls, layout: Layout) -> Integers:
        return layout.model.actuator_dof if cls.on == "joint" else layout.model.actuator_tendon

    @classmethod
    def used_lines(cls, layout: Layout) -> Integers:
        return cls._driven(layout)[cls._driven(layout) >= 0]

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        model = layout.model
        modes = [[kind == mode for mode in Mode.__match_args__] for kind in model.actuator_types]
        return super().tables(layout) | {
            cls.named("actuator"): np.flatnonzero(cls._driven(layout) >= 0),
            "actuator_mode": np.array(modes, np.float64),
            # Finite, so that a gear of zero can multiply them.
            "force_limits": model.actuator_force_limits.clip(-LARGEST_PARAMETER, LARGEST_PARAMETER),
        }

    def prepare(self) -> None:
        # The servos of one ball joint aim at one rotation together.
        self._aim.clear()
        for _, actuator, line in self._each():
            gear = self._own("gear", actuator)
            with when((table("actuator_mode", Mode)[actuator].position > 0) & (gear != 0)):
                self._aim[line] = self.world.activation.drive[actuator] / gear
        self.lines.measure_errors(self._aim, self._error)
        for number, actuator, line in self._each():
            self._demand[number] = self._ask(actuator, line)

    def _ask(self, actuator: Index, line: Index) -> Demand:
        mode, drive = table("actuator_mode", Mode)[actuator], self.world.activation.drive[actuator]
        gear, effort = self._own("gear", actuator), self._own("effort", actuator)
        kp = mode.position * self._own("kp", actuator)
        kd = (mode.position + mode.velocity) * self._own("kd", actuator)
        # The aim may be another servo's.
        error = gear * self._error[line] + (gear * self._aim[line] - drive)
        gain, bias = (self.world.parameters[f"actuator_{n}"][actuator] for n in ("gain", "bias"))
        nearest = drive
        if "ball" in self.world.features.joint_types:
            nearest += whole_turns(actuator, gear, error)
        constant, by_length, by_speed = mode.general * (nearest * gain + bias)
        still = (mode.torque + mode.velocity * kd) * drive - kp * error
        still += constant + by_length * (error + drive)
        # A force that rises with the motion is not convex, and is taken at the start of the part.
        still += maximum(by_speed, 0) * gear * self.lines.v[line]
        kp, kd = kp - minimum(by_length, 0), kd - minimum(by_speed, 0)
        limits = table("force_limits", Range)[actuator]
        ends = gear * limits.clip(-effort), gear * limits.clip(effort)
        fading = abs(gear) * ((1 / FADE) / self._own("velocity_limit", actuator))
        geared = Range(minimum(*ends), maximum(*ends))
        return Demand(gear * still, gear * gear * kp, gear * gear * kd, geared, fading)

    def straight(self, row: Row) -> Straight:
        demand = self._demand[row.number]
        wanted = demand.at(row)
        holds = (wanted > demand.limits.lower) & (wanted < demand.limits.upper)
        holds &= demand.fading * abs(row.velocity) < 1 / FADE - 1
        return Straight(holds, wanted, demand.kd + self.world.clock.h * demand.kp)

    def force(self, row: Row) -> Real:
        demand = self._demand[row.number]
        wanted = demand.limits.clip(demand.at(row))
        # Near the speed limit a motor stops driving, but it can always brake.
        onward = where(wanted < 0, -row.velocity, row.velocity)
        return wanted * clip(1 / FADE - demand.fading * onward, 0, 1)

    def own_impulses(self) -> Iterator[tuple[Index, Real]]:
        """Visit each actuator, with its impulse before the gear."""
        for row in self.rows():
            actuator = table(self.named("actuator"), Index)[row.number]
            gear = self._own("gear", actuator)
            yield actuator, self.impulse(row) / where(gear == 0, 1, gear)

    def _each(self) -> Iterator[tuple[Index, Index, Index]]:
        actuators, lines = (table(self.named(name), Index) for name in ("actuator", "line"))
        for number in loop(0, argument(self.named("rows"))):
            yield number, actuators[number], lines[number]

    def _own(self, quantity: str, actuator: Index) -> Real:
        value: Real = self.world.parameters[f"actuator_{quantity}"][actuator]
        return value


class TendonActuators(Actuators):
    on = "tendon"
