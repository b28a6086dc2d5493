"""The cost of a list of contacts, whichever list it is."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeAlias

from surefoot.compiler import (
    Array,
    Index,
    Real,
    Variable,
    choose,
    detached,
    maximum,
    scratch,
    table,
    when,
    where,
)
from surefoot.physics.bounce import Approach
from surefoot.physics.costs import materials
from surefoot.physics.costs.contact_law import ContactPoint, Flow, Patch, Response, Stop
from surefoot.physics.costs.cost import Cost, Load, Slope
from surefoot.physics.costs.laws import Rubbing, hunt_crossley
from surefoot.physics.costs.materials import Material
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.spatial import Force, Motion
from surefoot.physics.vectors import ZERO, Sym3, Vec3
from surefoot.physics.world import World

# Two shapes sink into each other by at most this share of their girth, or else a fast one could
# reach the other side. The stop that holds them is this many times as heavy as the lighter.
DEEPEST, STOP_MASS_RATIO = 0.25, 300.0

Action: TypeAlias = Callable[[Index, Vec3, Sym3], None]
"""Applies an impulse at a contact, and adds its curvature."""


@dataclass(slots=True)
class Bodies:
    """What a contact is between."""

    material: Material
    girth: Real  # the sum of the shapes' least half-thicknesses
    tree_mass: Real  # the mass of the lighter tree
    first: Real  # segments
    second: Real


class Contact(Cost):
    def __init__(self, world: World, room: str, *, bottoms_out: bool) -> None:
        super().__init__(world)
        self.room, self.points = room, scratch(ContactPoint, room)
        self.bearing = scratch(Real, room)  # the normal impulse that bounds the friction
        self._response = scratch(Response, room)
        self._bottoms_out = bottoms_out
        self._stop = scratch(Stop, room) if bottoms_out or world.bounce else None
        self._grip = scratch(Vec3, room)
        self._flow = scratch(Flow, room)  # at the current Δv
        self._heading = scratch(Flow, room)  # its change along the Newton direction

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        return materials.tables(layout)

    @abstractmethod
    def measure(self) -> None:
        """Fill `points`, before the length of the part is known."""

    @abstractmethod
    def each(self) -> Iterator[Index]:
        """Visit each contact, for the worlds that have it."""

    @abstractmethod
    def bodies(self, contact: Index) -> Bodies: ...

    @abstractmethod
    def where_is(self, contact: Index) -> tuple[Real, Real, Vec3]:
        """The two shapes, and the point of contact in the world."""

    @abstractmethod
    def velocities(self, motions: Array[Motion]) -> Iterator[tuple[Index, Vec3]]:
        """Visit each contact, with its relative velocity if the segments had these `motions`."""

    @abstractmethod
    def spins(self, motions: Array[Motion]) -> Iterator[tuple[Index, Vec3]]:
        """`velocities`, for the relative angular velocity."""

    @abstractmethod
    def _pushing(self, exact: bool) -> AbstractContextManager[Action]: ...

    @abstractmethod
    def turning(self, exact: bool) -> AbstractContextManager[Action]:
        """For angular impulses."""

    def _coasting(self, contact: Index) -> Vec3:
        """The mean relative velocity over the part, without Δv."""
        return self.points[contact].velocity

    def approach(self, contact: Index) -> Approach:
        point, bodies = self.points[contact], self.bodies(contact)
        restitution, ends = bodies.material.restitution, (bodies.first, bodies.second)
        return Approach(
            -point.depth, point.approach, bodies.girth, restitution, *ends, point.normal
        )

    def prepare(self) -> None:
        if (bounce := self.world.bounce) is None:
            for contact in self.each():
                self._respond(contact, None)
        else:
            for contact, earlier in self.velocities(bounce.earlier_motions):
                self._respond(contact, earlier)

    def _respond(self, contact: Index, earlier_velocity: Vec3 | None) -> None:
        point, bodies, clock = self.points[contact], self.bodies(contact), self.world.clock
        material, h, bounce = bodies.material, clock.h, self.world.bounce
        stiffness, stop = material.stiffness, Stop(0 * h, 0 * h)
        if self._bottoms_out:
            # A solve that failed is tried again with a shorter part, and so with a lighter stop.
            room = maximum(DEEPEST * bodies.girth - point.depth, 0)
            stop = Stop(
                STOP_MASS_RATIO * clock.dial[0].longest * bodies.tree_mass, -room / maximum(h, 1e-9)
            )
        if bounce:
            awaits = bounce.awaits(self.approach(contact))
            stiffness, stop = (
                where(awaits, 0, stiffness),
                Stop(where(awaits, 0, stop.mass), stop.speed),
            )
        load = hunt_crossley(stiffness, material.dissipation, point.depth, -point.approach)
        bearing = h * load
        if bounce and earlier_velocity:
            earlier = -point.normal.dot(earlier_velocity)
            blow = bounce.blow(self.approach(contact), earlier, bodies.tree_mass)
            stop = choose(blow.takes_part, Stop(blow.stop_mass, blow.stop_speed), stop)
            bearing = where(blow.takes_part, blow.impulse, bearing)
        self.bearing[contact], bound = bearing, material.friction.sliding * bearing
        self._response[contact] = Response(stiffness, material.dissipation, bound)
        if self._stop:
            self._stop[contact] = stop
        self._grip[contact] = ZERO

    def impulses(self, change: Array[Motion]) -> Iterator[tuple[Index, Vec3]]:
        """Visit each contact's impulse on its second shape, if velocities `change` by so much."""
        for contact, added in self.velocities(change):
            yield contact, self._patch(contact).impulse(self._flow_after(contact, added))

    def loads(self, change: Array[Motion]) -> Iterator[Load]:
        for contact, impulse in self.impulses(change):
            yield from self.on_both(contact, Force(ZERO, impulse))

    def on_both(self, contact: Index, impulse: Force) -> Iterator[Load]:
        """An impulse on a contact's second shape, and its reaction on the first."""
        (first, second, point), body_of = self.where_is(contact), table("shape_body_number", Real)
        yield Load(body_of[second], point, impulse)
        yield Load(body_of[first], point, -1.0 * impulse)

    def apply(self, exact: bool) -> None:
        with self._pushing(exact) as push:
            for contact, added in self.velocities(self.world.dynamics.change):
                flow = self._flow_after(contact, added)
                self._flow[contact] = detached(flow)
                with when(self._patch(contact).is_engaged(flow.separating)):
                    patch, grip = self._patch(contact), None if exact else self._grip[contact]
                    push(contact, patch.impulse(flow), patch.curvature(flow, grip))

    def aim(self, quadratic: Variable[Slope]) -> None:
        for contact, rate in self.velocities(self.world.hessian.motion):
            heading = self._heading[contact] = Flow.of(rate, self.points[contact].normal)
            with when(self._response[contact].friction_bound > 0):
                rubbing = Rubbing(self._flow[contact].slip)
                self._grip[contact] = rubbing.next_grip(self._grip[contact], heading.slip)

    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        for contact in self.each():
            flow, heading = self._flow[contact], self._heading[contact]
            rate, separating = heading.separating, flow.separating + distance * heading.separating
            with when(self._patch(contact).is_engaged(separating)):
                patch = self._patch(contact)
                drag, bending = Rubbing(flow.slip + distance * heading.slip).along(heading.slip)
                bound = patch.response.friction_bound
                first = bound * drag - patch.pressing(separating) * rate
                slope.add(Slope(first, bound * bending + patch.hardness(separating) * rate * rate))

    def _patch(self, contact: Index) -> Patch:
        stop = self._stop[contact] if self._stop else None
        return Patch(self.points[contact], self._response[contact], stop, self.world.clock.h)

    def _flow_after(self, contact: Index, added: Vec3) -> Flow:
        return Flow.of(self._coasting(contact) + added, self.points[contact].normal)
