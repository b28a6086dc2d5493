"""Contact with friction: the lagged Hunt-Crossley model.

It is from Castro, Han and Masterjohn, "Irrotational Contact Fields". The normal impulse is
implicit. Friction is bounded by the normal impulse at the start of the part, which keeps the cost
convex without making a sliding body lift off.
"""

from dataclasses import dataclass

from surefoot.compiler import (
    Array,
    Index,
    Real,
    Variable,
    argument,
    derivative,
    detached,
    loop,
    maximum,
    minimum,
    real,
    scratch,
    when,
    zero,
)
from surefoot.physics.collision import Touch
from surefoot.physics.costs.cost import Cost, Slope
from surefoot.physics.costs.laws import Rubbing, hunt_crossley
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.spatial import ArticulatedInertia, Force, Motion
from surefoot.physics.vectors import ZERO, Mat3, Sym3, Vec3
from surefoot.physics.world import World


@dataclass(slots=True)
class Material:
    stiffness: Real
    dissipation: Real
    friction: Real

    def against(self, other: "Material") -> "Material":
        """Two springs in series, of which the softer does more of the damping."""
        share = other.stiffness / maximum(self.stiffness + other.stiffness, 1e-15)
        # The harmonic mean is smooth, and is slippery if either is.
        grip = other.friction / maximum(self.friction + other.friction, 1e-15)
        return Material(
            share * self.stiffness,
            other.dissipation + share * (self.dissipation - other.dissipation),
            2 * grip * self.friction,
        )


@dataclass(slots=True)
class Flow:
    """The velocity of a contact point, taken apart."""

    separating: Real
    slip: Vec3

    @staticmethod
    def of(velocity: Vec3, normal: Vec3) -> "Flow":
        separating = normal.dot(velocity)
        return Flow(separating, velocity - separating * normal)


@dataclass(slots=True)
class Patch:
    """A contact, as it is at the start of a part."""

    touch: Touch
    velocity: Vec3
    stiffness: Real
    dissipation: Real
    friction_bound: Real  # an impulse

    def pressing(self, h: Real, separating: Real) -> Real:
        depth = self.touch.depth - h * separating
        return hunt_crossley(h * self.stiffness, self.dissipation, depth, separating)

    def hardness(self, h: Real, separating: Real) -> Real:
        return -derivative(lambda u: self.pressing(h, u), separating)[1]

    def impulse(self, h: Real, flow: Flow) -> Vec3:
        friction = self.friction_bound * Rubbing(flow.slip).direction
        return self.pressing(h, flow.separating) * self.touch.normal - friction

    def curvature(self, h: Real, flow: Flow, grip: Vec3 | None) -> Sym3:
        normal, rubbing = self.touch.normal, Rubbing(flow.slip)
        plane = Sym3.scalar(real(1)) + Sym3.outer(-normal, normal)
        sideways = rubbing.curvature(self.friction_bound, grip or rubbing.direction, plane)
        return sideways + Sym3.outer(self.hardness(h, flow.separating) * normal, normal)


class Contact(Cost):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._material = scratch(Material, "pairs")
        self._patch = scratch(Patch, "contacts")
        self._grip = scratch(Vec3, "contacts")
        self._flow = scratch(Flow, "contacts")  # at the current Δv
        self._heading = scratch(Flow, "contacts")  # its change along the Newton direction

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        return {}

    def set_up(self) -> None:
        def material(shape: Index) -> Material:
            parameters = self.world.parameters
            return Material(*(parameters[f"shape_{n}"][shape] for n in Material.__match_args__))

        for number in loop(0, argument("pairs")):
            pair = self.world.collision.pairs[number]
            self._material[number] = material(pair.shape).against(material(pair.plane))

    def prepare(self) -> None:
        world = self.world
        for contact, pair in world.collision.each():
            material = self._material[pair]
            stiffness, dissipation = material.stiffness, material.dissipation
            for touch in world.collision.measure(contact):
                velocity = self._at(touch, pair, world.kinematics.velocity)
                load = hunt_crossley(
                    stiffness, dissipation, touch.depth, touch.normal.dot(velocity)
                )
                bound = material.friction * world.clock.h * load
                self._patch[contact] = Patch(touch, velocity, stiffness, dissipation, bound)
            self._grip[contact] = ZERO

    def impulse(self, contact: Index, pair: Index, change: Array[Motion]) -> Vec3:
        """The impulse on the shape, if the segments' velocities `change` by so much."""
        patch = self._patch[contact]
        return patch.impulse(self.world.clock.h, self._flow_after(patch, pair, change))

    def apply(self, exact: bool) -> None:
        world = self.world
        for contact, pair in world.collision.each():
            patch, h = self._patch[contact], world.clock.h
            flow = self._flow_after(patch, pair, world.dynamics.change)
            self._flow[contact] = detached(flow)
            with when(patch.touch.depth > minimum(h * flow.separating, 0)):  # now or at the end
                patch, segment = self._patch[contact], world.collision.pairs[pair].segment
                push = Force(ZERO, -patch.impulse(h, flow))
                world.dynamics.load.add(segment, push.acting_at(patch.touch.arm))
                curvature = patch.curvature(h, flow, None if exact else self._grip[contact])
                on_point = ArticulatedInertia(zero(Sym3), zero(Mat3), curvature)
                stiffening = on_point.acting_at(patch.touch.arm)
                stiffening = (
                    stiffening.padded() if exact else stiffening
                )  # see implicit_gradient.py
                world.hessian.on_segment.add(segment, detached(stiffening))

    def aim(self) -> None:
        for contact, pair in self.world.collision.each():
            touch = self._patch[contact].touch
            heading = Flow.of(self._at(touch, pair, self.world.hessian.motion), touch.normal)
            self._heading[contact] = heading
            with when(touch.depth > 0):
                rubbing = Rubbing(self._flow[contact].slip)
                self._grip[contact] = rubbing.next_grip(self._grip[contact], heading.slip)

    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        h = self.world.clock.h
        for contact, _ in self.world.collision.each():
            patch, flow, heading = self._patch[contact], self._flow[contact], self._heading[contact]
            rate, separating = heading.separating, flow.separating + distance * heading.separating
            drag, bending = Rubbing(flow.slip + distance * heading.slip).along(heading.slip)
            first = patch.friction_bound * drag - patch.pressing(h, separating) * rate
            second = patch.friction_bound * bending + patch.hardness(h, separating) * rate * rate
            slope.add(Slope(first, second))

    def _flow_after(self, patch: Patch, pair: Index, change: Array[Motion]) -> Flow:
        return Flow.of(patch.velocity + self._at(patch.touch, pair, change), patch.touch.normal)

    def _at(self, touch: Touch, pair: Index, motions: Array[Motion]) -> Vec3:
        return motions[self.world.collision.pairs[pair].segment].at(touch.arm).linear
