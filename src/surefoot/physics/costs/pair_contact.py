"""The contacts in each world's own list. Each is a link between two segments."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from surefoot.compiler import (
    Array,
    Index,
    Real,
    argument,
    choose,
    lookup,
    loop,
    maximum,
    minimum,
    own_loop,
    scratch,
    table,
    when,
    where,
)
from surefoot.physics.collision.convex import Form
from surefoot.physics.costs.contact import Action, Bodies, Contact
from surefoot.physics.costs.contact_law import ContactPoint
from surefoot.physics.costs.materials import Friction, Surface
from surefoot.physics.costs.plane_contact import BOTTOMLESS
from surefoot.physics.coupling.links import Link, as_lookup
from surefoot.physics.spatial import Motion
from surefoot.physics.vectors import ZERO, Vec3
from surefoot.physics.world import World


@dataclass(slots=True)
class _Owner:
    """What a contact needs to know of a placed shape."""

    surface: Surface
    origin: Vec3  # of its segment
    segment: Real
    girth: Real
    tree_mass: Real
    shape: Real


class PairContact(Contact):
    def __init__(self, world: World) -> None:
        super().__init__(world, "room", bottoms_out=True)
        assert world.collision.pairs and world.coupling
        self._coupling = world.coupling
        self._placed, self._list = world.collision.pairs.placed, world.collision.pairs.contacts
        self._owner, self._named = lookup(_Owner, "placed"), lookup(Vec3, "npair")
        self._swerves = scratch(Vec3, "room")  # the acceleration of slip, from moving on arcs
        self._link, self._bodies = scratch(Link, "room"), scratch(Bodies, "room")

    @classmethod
    def is_needed(cls, world: World) -> bool:
        return world.collision.pairs is not None

    def measure(self) -> None:
        with when(self._list.count > 0):
            self._describe_owners()
            velocities = as_lookup(self.world.kinematics.velocity)
            accelerations = lookup(Motion, "segments")
            self.world.kinematics.swerve(accelerations)
            for contact, meeting in self._list:
                ends = self._owner[meeting.first], self._owner[meeting.second]
                is_ordered = ends[0].segment < ends[1].segment
                a, b = choose(is_ordered, *ends), choose(is_ordered, *ends[::-1])
                normal = where(is_ordered, 1, -1) * meeting.normal
                row = self._coupling.connect(a.segment, b.segment)
                link = Link(
                    meeting.point - a.origin, a.segment, meeting.point - b.origin, b.segment, row
                )
                self._link[contact] = link
                self.points[contact] = ContactPoint(
                    normal, meeting.depth, link.relative(velocities)
                )
                self._swerves[contact] = _sideways_swerve(link, normal, velocities, accelerations)
                material = b.surface.against(a.surface)
                if self.world.features.has_pairs:
                    material.friction = self._named_friction(a, b, material.friction)
                material.stiffness *= meeting.weight
                tree_mass = minimum(a.tree_mass, b.tree_mass)
                self._bodies[contact] = Bodies(
                    material, a.girth + b.girth, tree_mass, a.segment, b.segment
                )

    def _named_friction(self, a: _Owner, b: _Owner, otherwise: Friction) -> Friction:
        slot, slots = table("own_pair_slot", Real), argument("pair_slots").to_real()
        number = table("own_pair_number", Real)[slot[a.shape] * slots + slot[b.shape]]
        return choose(number < 0, otherwise, Friction(*self._named[maximum(number, 0)]))

    def _describe_owners(self) -> None:
        world = self.world
        for pair in loop(0, argument("npair")):
            self._named[pair] = world.parameters["pair_friction"][pair]
        for row, shape, segment in self._placed.each():
            solid, form = world.shapes.solid[shape], table("placed_form", Real)[row]
            core = minimum(minimum(solid.extents.x, solid.extents.y), solid.extents.z)
            girth = solid.radius + table("placed_inner_radius", Real)[row] * core
            self._owner[row] = _Owner(
                Surface.of(shape, world.parameters),
                world.kinematics.position[segment],
                segment.to_real(),
                where(form < float(Form.PLANE), girth, BOTTOMLESS),
                world.segments.tree_mass[segment],
                shape.to_real(),
            )

    def _coasting(self, contact: Index) -> Vec3:
        return super()._coasting(contact) + (self.world.clock.h / 2) * self._swerves[contact]

    def each(self) -> Iterator[Index]:
        return own_loop(self._list.count)

    def bodies(self, contact: Index) -> Bodies:
        return self._bodies[contact]

    def where_is(self, contact: Index) -> tuple[Real, Real, Vec3]:
        meeting = self._list.entries[contact]
        a, b = self._owner[meeting.first], self._owner[meeting.second]
        is_ordered = a.segment < b.segment
        return (
            where(is_ordered, a.shape, b.shape),
            where(is_ordered, b.shape, a.shape),
            meeting.point,
        )

    def velocities(self, motions: Array[Motion]) -> Iterator[tuple[Index, Vec3]]:
        with when(self._list.count > 0):
            relative = self._coupling.reading(motions, self.room)
            for contact in self.each():
                yield contact, relative(contact, self._link[contact])

    def spins(self, motions: Array[Motion]) -> Iterator[tuple[Index, Vec3]]:
        with when(self._list.count > 0):
            copy = as_lookup(motions)
            for contact in self.each():
                link = self._link[contact]
                yield contact, copy[link.second].angular - copy[link.first].angular

    @contextmanager
    def turning(self, exact: bool) -> Iterator[Action]:
        with when(self._list.count > 0), self._coupling.turning() as turn:
            yield lambda contact, impulse, curvature: turn(self._link[contact], impulse, curvature)

    @contextmanager
    def _pushing(self, exact: bool) -> Iterator[Action]:
        with when(self._list.count > 0), self._coupling.pushing(exact) as push:
            yield lambda contact, impulse, curvature: push(self._link[contact], impulse, curvature)


def _sideways_swerve(
    link: Link, normal: Vec3, velocities: Array[Motion], accelerations: Array[Motion]
) -> Vec3:
    """A loose body goes straight within a part, and would walk out of a hand that swings."""
    first, second = velocities[link.first].angular, velocities[link.second].angular
    swerve = link.relative(accelerations) + second.cross(second.cross(link.second_arm))
    swerve -= first.cross(first.cross(link.first_arm))
    return choose(link.first > 0, swerve - swerve.dot(normal) * normal, ZERO)
