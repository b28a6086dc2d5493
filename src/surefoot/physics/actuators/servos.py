"""The actuators whose force is linear in Δv: motors, servos, PIDs and orientation servos."""

from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Index,
    Real,
    Variable,
    branch,
    clip,
    function,
    maximum,
    minimum,
    replayed,
    scratch,
    table,
    when,
    where,
)
from surefoot.physics.actuators.activation import Activation, whole_turns
from surefoot.physics.actuators.drive import FADE, Actuators, Drive
from surefoot.physics.actuators.pid import Pid
from surefoot.physics.forces.laws import SpringDamper
from surefoot.physics.jacobians.scalars import Scalars
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import HOME, Quat, Vec3
from surefoot.physics.world import World

_HUGE = 1e15  # stands for no limit, where an infinity would be multiplied by 0


@dataclass(slots=True)
class ControlKind:
    """What the control stands for: one of these is 1, and the others 0."""

    torque: Real
    position: Real
    velocity: Real
    general: Real


@dataclass(slots=True)
class Triple:
    """An actuator's place among the three of an orientation servo."""

    first: Index  # actuator
    axis: Index
    takes_quaternion: Index


@dataclass(slots=True)
class _Linear(Drive):
    coasting: Real  # the impulse at Δv = 0
    slope: Real

    def wanted(self, change: Real) -> Real:
        return self.coasting - self.slope * change

    def estimate(self, before: Real, change: Real) -> Real:
        """If a Newton step leaps over the unsaturated range, linearise at that range's middle.

        The same goes for the range of speeds in which the drive fades.
        """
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


@dataclass(slots=True)
class _ImperfectServo(_Linear):
    """A servo with a torque-speed curve, and with backlash as a dead zone in its spring."""

    corner: Real  # the speed above which its limits shrink
    steepness: Real  # by how much they do for each unit of speed
    play: Real  # the spring's impulse at the edge of the dead zone
    stretch: Real  # minus the spring's impulse, at no change
    stretching: Real  # its slope

    def wanted(self, change: Real) -> Real:
        slack = clip(self.stretch + self.stretching * change, -self.play, self.play)
        return self.coasting - self.slope * change + slack

    def exerted(self, wanted: Real, change: Real) -> Real:
        velocity, (lower, upper) = self.velocity + change, (self.limits.lower, self.limits.upper)
        back, onward = (
            clip(1 - self.steepness * (x - self.corner), 0, 1) for x in (-velocity, velocity)
        )
        within = clip(
            wanted,
            where(back < 1, maximum(lower, -_HUGE) * back, lower),
            where(onward < 1, minimum(upper, _HUGE) * onward, upper),
        )
        return Drive.exerted(self, within, change)


def tables(layout: Layout) -> Tables:
    kinds = np.array([*layout.model.actuator_types, ""])
    modes = kinds[:-1, None] == np.array(ControlKind.__match_args__)
    triples, own = np.zeros((len(modes), 3), np.int64), np.flatnonzero(kinds == "orientation")
    firsts = np.repeat(own[::3], 3)
    triples[own] = np.c_[firsts, own - firsts, kinds[firsts + 3] == "input"]
    return {"actuator_mode": modes.astype(float), "actuator_triple": triples}


class _LinearActuators(Actuators[_Linear]):
    def _law(self, actuator: Index, scalar: Index, undamped: Real, kp: Real, kd: Real) -> _Linear:
        """From the `undamped` force, the stiffness and the damping, all before the gear."""
        gear, timing = self.parameter("gear", actuator), self._timing
        mobility, velocity = self.scalars.mobility[scalar], self.scalars.velocity[scalar]
        law = SpringDamper.of(gear * gear * kp, gear * gear * kd, mobility, timing)
        coasting = timing.duration * (gear * undamped - law.damping * velocity)
        return _Linear(*self._bounds(actuator, scalar), coasting, timing.h * law.slope)


class Servos(_LinearActuators):
    """Torque, position, velocity and general actuators."""

    @function
    def __init__(self, world: World, timing: Timing, scalars: Scalars, acts: Activation) -> None:
        is_imperfect = world.features.has_curves_or_backlash
        super().__init__(
            "servos", world, timing, scalars, _ImperfectServo if is_imperfect else _Linear
        )
        # The servos of one ball joint aim at one rotation together.
        aims, drive = scratch(Real, scalars.size), acts.drive
        aims.clear()
        for _, actuator, scalar in self.actuators():
            gear = self.parameter("gear", actuator)
            with when((table("actuator_mode", ControlKind)[actuator].position > 0) & (gear != 0)):
                aims[scalar] = drive[actuator] / gear
        errors = scalars.errors(aims)
        for term, actuator, scalar in self.actuators():
            gear, velocity = self.parameter("gear", actuator), scalars.velocity[scalar]
            # The aim may be another servo's.
            error = gear * errors[scalar] + (gear * aims[scalar] - drive[actuator])
            demand = self._demand(actuator, drive[actuator], error, gear * velocity)
            law = self._law(actuator, scalar, *demand)
            self.laws[term] = self._imperfect(law, actuator, error) if is_imperfect else law

    def _imperfect(self, law: _Linear, actuator: Index, error: Real) -> _ImperfectServo:
        gear, timing = self.parameter("gear", actuator), self._timing
        corner, fastest = (
            minimum(self.parameter(n, actuator), _HUGE) for n in ("corner_speed", "velocity_limit")
        )
        has_curve = (corner < fastest) & (self.parameter("effort", actuator) < _HUGE) & (gear != 0)
        steepness = where(has_curve, abs(gear) / where(has_curve, fastest - corner, 1), 0)
        corner = where(has_curve, corner / where(has_curve, abs(gear), 1), 0)
        fading = where(has_curve, 0, law.fading)  # the curve takes its place

        # The spring acts where `SpringDamper` has it act.
        kp = table("actuator_mode", ControlKind)[actuator].position * self.parameter("kp", actuator)
        play = timing.duration * abs(gear) * kp * self.parameter("backlash", actuator) / 2
        ahead = error + gear * law.velocity * (timing.h / 2 - timing.lead)
        stretch = timing.duration * gear * kp * ahead
        stretching = timing.h * gear * gear * kp * timing.rest / 2
        linear = law.limits, law.velocity, fading, law.coasting, law.slope
        return _ImperfectServo(*linear, corner, steepness, play, stretch, stretching)

    def _demand(
        self, actuator: Index, drive: Real, error: Real, speed: Real
    ) -> tuple[Real, Real, Real]:
        """The undamped force, the stiffness and the damping, for `_law`."""
        mode, parameters = table("actuator_mode", ControlKind)[actuator], self._world.parameters
        kp = mode.position * self.parameter("kp", actuator)
        kd = (mode.position + mode.velocity) * self.parameter("kd", actuator)
        gain, bias = (parameters[f"actuator_{name}"][actuator] for name in ("gain", "bias"))
        nearest, least, features = drive, error, self._world.features
        if features.has_turning_servos:
            turns = whole_turns(actuator, self.parameter("gear", actuator), error)
            nearest = drive + turns
            least = error - turns if features.transmissions else error
        constant, by_length, by_speed = mode.general * (nearest * gain + bias)
        undamped = (mode.torque + mode.velocity * kd) * drive - kp * least
        # A force that rises with the motion could leave no answer, so it does not follow Δv.
        undamped += constant + by_length * (error + drive) + maximum(by_speed, 0) * speed
        return undamped, kp - minimum(by_length, 0), kd - minimum(by_speed, 0)


class Pids(_LinearActuators):
    @function
    def __init__(self, world: World, timing: Timing, scalars: Scalars, acts: Activation) -> None:
        super().__init__("pids", world, timing, scalars, _Linear)
        pid = Pid(world, timing, acts)
        for term, actuator, scalar in self.actuators():
            with replayed():
                length = self.parameter("gear", actuator) * scalars.position[scalar]
                force = pid.force(actuator, length)
                gains = self.parameter("kp", actuator), self.parameter("kd", actuator)
                self.laws[term] = self._law(actuator, scalar, force, *gains)


class OrientationServos(_LinearActuators):
    """Three actuators turn a frame about its own axes, along the shortest arc to their target."""

    @function
    def __init__(self, world: World, timing: Timing, scalars: Scalars, acts: Activation) -> None:
        super().__init__("orientations", world, timing, scalars, _Linear)
        for term, actuator, scalar in self.actuators():
            with replayed():
                own = table("actuator_triple", Triple)[actuator]
                first, axis = own.first, own.axis
                target = Variable(Quat.of_rotation_vector(Vec3.at(acts.drive, first)))
                with branch(own.takes_quaternion > 0):
                    given = Quat(acts.drive[first], Vec3.at(acts.drive, first + 1))
                    is_zero = abs(given.w) + given.vector.dot(given.vector) < 1e-15
                    target.set(where(is_zero, HOME.rotation, given).normalised())
                now = Quat.of_rotation_vector(Vec3.at(scalars.position, scalar - axis))
                x, y, z = (now.inverse * target.get()).log()
                error = where(axis.to_real() == 0, x, where(axis.to_real() == 1, y, z))
                kp, kd = self.parameter("kp", actuator), self.parameter("kd", actuator)
                self.laws[term] = self._law(actuator, scalar, kp * error, kp, kd)
