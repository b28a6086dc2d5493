"""One contact's impulse: a normal law, and Coulomb friction under that same impulse."""

from dataclasses import dataclass

from surefoot.compiler import (
    Index,
    Mask,
    Real,
    clip,
    derivative,
    maximum,
    minimum,
    real,
    where,
    zero,
)
from surefoot.model.builder.material import DEFAULT_DISSIPATION
from surefoot.physics.features import Features
from surefoot.physics.forces import laws, solref
from surefoot.physics.forces.element import Slope
from surefoot.physics.forces.friction import Friction
from surefoot.physics.forces.laws import Bottom, Ramp, Unilateral
from surefoot.physics.forces.materials import Coefficients
from surefoot.physics.jacobians.contacts import Contacts, Pairing
from surefoot.physics.multibody.spatial import Force, Motion, SpatialMatrix
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import IDENTITY, Components, Mat3, Vec3

BOTTOMING_DEPTH = 5e-4  # m: where a contact of the default stiffness turns all but rigid
DEEPEST = 0.25  # of two shapes' thickness: even soft ones bottom out there, lest they pass through
RELAXATION_DEPTH = 5e-3  # m: times the dissipation, it is the relaxation time at no depth
PLAY = 1.5e-4  # m: from bottoming out to the hardest ramp
# The greatest slopes of the normal impulse and of friction, as multiples of the mass that they act
# on. Beside a greater slope, float32 would round that mass away.
HARD_MASS, STICKING_MASS = 1e6, 1e6
# Friction's greatest slope falls to `MOVING_MASS` as the relative speed passes `MOVING_SPEED`, in
# m/s, since a larger velocity has more rounding.
MOVING_MASS, MOVING_SPEED = 1e4, 0.3


@dataclass(slots=True)
class Slips(Components[Vec3]):
    """A contact's tangential velocity, and its angular one about the normal and across it."""

    sliding: Vec3
    torsional: Vec3
    rolling: Vec3


@dataclass(slots=True)
class Flow:
    """The relative motion at a contact, split into its separating speed and its slips."""

    separating: Real
    slips: Slips

    @staticmethod
    def of(motion: Motion, normal: Vec3) -> "Flow":
        separating, twist = normal.dot(motion.linear), normal.dot(motion.angular) * normal
        return Flow(
            separating, Slips(motion.linear - separating * normal, twist, motion.angular - twist)
        )

    def moved(self, distance: Real, heading: "Flow") -> "Flow":
        slips = (a + distance * b for a, b in zip(self.slips, heading.slips, strict=True))
        return Flow(self.separating + distance * heading.separating, Slips(*slips))


@dataclass(slots=True)
class Grip:
    """A contact's adhesion over a part."""

    pull: Real  # the impulse that draws the shapes together, against which the contact presses
    share: Real  # of the part, for which a soft contact is a spring in tension too


@dataclass(slots=True)
class ContactLaw:
    normal: Vec3
    pressing: Unilateral  # the normal impulse
    friction: Coefficients
    preload: Real  # a normal impulse that has been given already, and bounds the friction too
    compliance: Real  # of `Friction`, in 1/kg
    turn_compliance: Real
    mass: Real  # about what it moves, for the solver's estimates
    inertia: Real

    def is_engaged(self, separating: Real) -> Mask:
        return self.pressing.pushes(separating) | (self.preload > 0)

    def frictions(self, slips: Slips, pressing: Real, turns: bool) -> list[Friction]:
        """Sliding, and if the model has friction that `turns`, torsional and rolling."""
        compliances = self.compliance, *[self.turn_compliance] * (2 * turns)
        return [
            Friction(slip, size * (pressing + self.preload), compliance)
            for slip, size, compliance in zip(slips, self.friction, compliances, strict=False)
        ]

    def impulse(self, flow: Flow, turns: bool) -> Force:
        pressing = self.pressing.impulse(flow.separating)
        return self.joined(
            pressing, [x.impulse for x in self.frictions(flow.slips, pressing, turns)]
        )

    def joined(self, pressing: Real, frictions: list[Vec3]) -> Force:
        """The whole impulse, from the normal one and those of the `frictions`."""
        normal, (sliding, *turning) = self.normal, frictions
        # Rounding leaves a little of a slip along the normal, and a sticking point magnifies it.
        force = (pressing - normal.dot(sliding)) * normal + sliding
        if not turning:
            return Force(zero(Vec3), force)
        twist, roll = turning
        return Force(twist + roll - normal.dot(roll) * normal, force)

    def slope(
        self, hardness: Real, frictions: list[Friction], duals: list[Vec3], coupling: Real
    ) -> SpatialMatrix:
        """The fall in the impulse with the velocity.

        `hardness` is the normal impulse's own slope. `duals` are as in `Friction.slope`, and
        `coupling` is as in `Mode`.
        """
        normal, along = self.normal, Mat3.outer(self.normal, self.normal)
        across = IDENTITY + -1.0 * along
        slopes, cross_terms = [zero(Mat3)] * 3, [zero(Vec3)] * 3
        each = zip(frictions, duals, self.friction, strict=False)
        for k, (friction, dual, size) in enumerate(each):
            slopes[k] = friction.slope(dual, along if k == 1 else across)
            cross_terms[k] = (-coupling * hardness * size) * friction.by_bound(dual)
        linear = slopes[0] + Mat3.outer(hardness * normal + cross_terms[0], normal)
        return SpatialMatrix.of(
            slopes[1] + slopes[2], Mat3.outer(cross_terms[1] + cross_terms[2], normal), linear
        )

    def exact_slope(self, flow: Flow, turns: bool) -> SpatialMatrix:
        frictions = self.frictions(flow.slips, self.pressing.impulse(flow.separating), turns)
        return self.slope(
            self._hardness(flow), frictions, [x.direction for x in frictions], real(1)
        )

    def along(self, flow: Flow, heading: Flow, turns: bool) -> Slope:
        rate, hardness = heading.separating, self._hardness(flow)
        pressing = self.pressing.impulse(flow.separating)
        first, second = -pressing * rate, hardness * rate * rate
        frictions = self.frictions(flow.slips, pressing, turns)
        for friction, slip, size in zip(frictions, heading.slips, self.friction, strict=False):
            drag, bending = friction.along(slip, -size * hardness * rate)
            first, second = first + drag, second + bending
        return Slope(first, second)

    def _hardness(self, flow: Flow) -> Real:
        return -derivative(self.pressing.impulse, flow.separating)


def contact_law(
    features: Features, timing: Timing, contacts: Contacts, contact: Index, grip: Grip | None
) -> ContactLaw:
    point, pairing = contacts.points[contact], contacts.pairing(contact)
    material, depth = pairing.material, point.depth + pairing.material.margin
    stiffness = material.stiffness / laws.softness()
    firmness = stiffness / material.default_stiffness
    # A gap is linear in time only shortly before the touch, so a fast shape looks less far ahead.
    horizon = clip(pairing.stride / maximum(point.closing, 1e-6), timing.h, timing.horizon)
    horizon = maximum(horizon, 1e-9)
    relaxation = maximum(0, material.dissipation) * (maximum(depth, 0) + RELAXATION_DEPTH)
    soft = laws.elastic(depth, pairing.weight * stiffness, relaxation, timing.h, horizon)
    through = point.depth - DEEPEST * pairing.thickness
    excess = maximum(depth - laws.bottoming_depth(BOTTOMING_DEPTH, firmness), through)
    speed = laws.release_speed(excess, DEFAULT_DISSIPATION, horizon)
    if features.has_solref:
        shapes = contacts.where_is(contact)[:2]
        reference, impratio = solref.of_contact(
            *shapes, pairing.named_pair, material.inverse_mass, features
        )
        gains = reference.gains(
            where(grip.share > 0, abs(depth), depth) if grip else depth, features
        )
        factor = pairing.weight * firmness * _pyramid_factor(material.friction, impratio)
        damping = gains.damping * material.dissipation / DEFAULT_DISSIPATION
        gains = gains._replace(mass=factor * gains.mass, damping=damping)
        closing = point.closing + timing.lead * point.normal.dot(point.bias)
        ordinary = BOTTOMING_DEPTH * material.default_stiffness
        given, bottom = gains.unilateral(depth, closing, ordinary, timing, horizon)
        bottom = maximum(bottom, laws.release_speed(through, DEFAULT_DISSIPATION, horizon))
        if grip:
            both_ways = gains.ramp(depth, closing, real(1), timing)
            given = _adhering(given, both_ways, grip, _moved_mass(timing, pairing))
        soft = where(reference.is_given, given, soft)
        speed = where(reference.is_given, bottom, speed)
    mass = _moved_mass(timing, pairing)
    play = laws.play_speed(PLAY, DEFAULT_DISSIPATION, horizon)
    pressing = Bottom(mass, HARD_MASS * timing.confidence, play).under(soft, speed)
    if timing.is_instant:
        pressing = pressing.only_if((depth >= 0) | (grip.share > 0) if grip else depth >= 0)
    masses = pairing.moved_mass + 1e-15, pairing.moved_inertia + 1e-15
    spin, slip = point.velocity.angular, point.velocity.linear
    give = friction_compliance(slip.dot(slip) + spin.dot(spin) * masses[1] / masses[0])
    sliding, turning = (give / (timing.confidence * x) for x in masses)
    return ContactLaw(point.normal, pressing, material.friction, real(0), sliding, turning, *masses)


def friction_compliance(squared_speed: Real) -> Real:
    """The compliance of a contact that sticks, times its mass."""
    return 1 / STICKING_MASS + squared_speed / (MOVING_MASS * (squared_speed + MOVING_SPEED**2))


def _moved_mass(timing: Timing, pairing: Pairing) -> Real:
    """The mass to which a contact's stiffest terms are relative."""
    return timing.share * pairing.moved_mass * minimum(pairing.weight, 1)


def _adhering(pushing: Ramp, both_ways: Ramp, grip: Grip, moved_mass: Real) -> Ramp:
    """MuJoCo's soft law with adhesion: the same spring, which can also pull, up to `grip.pull`."""
    mass = pushing.mass + grip.share * (both_ways.mass - pushing.mass)
    mass = minimum(mass, laws.FIRM_MASS * moved_mass)
    speed = pushing.speed + grip.share * (both_ways.speed - pushing.speed)
    return Ramp(mass, speed + grip.pull / maximum(mass, 1e-12))


def _pyramid_factor(friction: Coefficients, impratio: Real) -> Real:
    """How much stiffer MuJoCo's pyramidal cone makes a contact than its elliptic one."""
    axes = 2 + where(friction.rolling > 0, 3, where(friction.torsional > 0, 1, 0))
    square = maximum(friction.sliding * friction.sliding, 1e-6)
    is_pyramid = (impratio > 0) & (friction.sliding > 0)
    return where(is_pyramid, axes * impratio / (square * (1 + square)), 1)
