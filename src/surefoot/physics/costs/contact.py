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
    real,
    scratch,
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

    def slip(self, velocity: Vec3) -> Vec3:
        return velocity - self.touch.normal.dot(velocity) * self.touch.normal

    def impulse(self, h: Real, velocity: Vec3) -> Vec3:
        normal = self.touch.normal
        friction = self.friction_bound * Rubbing(self.slip(velocity)).direction
        return self.pressing(h, normal.dot(velocity)) * normal - friction

    def curvature(self, h: Real, velocity: Vec3, grip: Vec3 | None) -> Sym3:
        normal, rubbing = self.touch.normal, Rubbing(self.slip(velocity))
        _, softening = derivative(lambda u: self.pressing(h, u), normal.dot(velocity))
        plane = Sym3.scalar(real(1)) + Sym3.outer(-normal, normal)
        sideways = rubbing.curvature(self.friction_bound, grip or rubbing.direction, plane)
        return sideways + Sym3.outer(-softening * normal, normal)


class Contact(Cost):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._material = scratch(Material, "pairs")
        self._patch = scratch(Patch, "contacts")
        self._grip = scratch(Vec3, "contacts")
        self._velocity = scratch(Vec3, "contacts")  # at the current Δv
        self._heading = scratch(Vec3, "contacts")  # its change along the Newton direction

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
        return patch.impulse(
            self.world.clock.h, patch.velocity + self._at(patch.touch, pair, change)
        )

    def apply(self, exact: bool) -> None:
        world = self.world
        for contact, pair in world.collision.each():
            patch, segment = self._patch[contact], world.collision.pairs[pair].segment
            h, arm = world.clock.h, patch.touch.arm
            velocity = patch.velocity + self._at(patch.touch, pair, world.dynamics.change)
            world.dynamics.load.add(
                segment, Force(ZERO, -patch.impulse(h, velocity)).acting_at(arm)
            )
            curvature = patch.curvature(h, velocity, None if exact else self._grip[contact])
            on_point = ArticulatedInertia(zero(Sym3), zero(Mat3), curvature)
            world.hessian.on_segment.add(segment, detached(on_point.acting_at(arm)))
            self._velocity[contact] = detached(velocity)

    def aim(self) -> None:
        for contact, pair in self.world.collision.each():
            patch = self._patch[contact]
            heading = self._heading[contact] = self._at(
                patch.touch, pair, self.world.hessian.motion
            )
            rubbing = Rubbing(patch.slip(self._velocity[contact]))
            self._grip[contact] = rubbing.next_grip(self._grip[contact], patch.slip(heading))

    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        for contact, _ in self.world.collision.each():
            slope.add(self._slope(contact, distance))

    def _slope(self, contact: Index, distance: Real) -> Slope:
        patch, heading, h = self._patch[contact], self._heading[contact], self.world.clock.h
        velocity = self._velocity[contact] + distance * heading
        bending = heading.dot(patch.curvature(h, velocity, None) @ heading)
        return Slope(-patch.impulse(h, velocity).dot(heading), bending)

    def _at(self, touch: Touch, pair: Index, motions: Array[Motion]) -> Vec3:
        return motions[self.world.collision.pairs[pair].segment].at(touch.arm).linear
