"""Contacts with static planes. Each acts on one segment, which the worlds of a block share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from surefoot.compiler import Array, Index, Real, argument, branch, loop, real, scratch, table
from surefoot.physics.costs.contact import Action, Bodies, Contact
from surefoot.physics.costs.contact_law import ContactPoint
from surefoot.physics.costs.materials import Friction, Material, Surface
from surefoot.physics.coupling.links import stiffening, turn_stiffening
from surefoot.physics.spatial import Force, Motion
from surefoot.physics.vectors import ZERO, Sym3, Vec3
from surefoot.physics.world import World

BOTTOMLESS = 1e9  # m: the girth of a plane or a height field


class PlaneContact(Contact):
    def __init__(self, world: World) -> None:
        super().__init__(world, "contacts", bottoms_out=False)
        self._planes = world.collision.planes
        self._material, self._arm = scratch(Material, "pairs"), scratch(Vec3, "contacts")

    def set_up(self) -> None:
        for number in loop(0, argument("pairs")):
            pair = self._planes.pairs[number]
            shape, plane = (Surface.of(k, self.world.parameters) for k in (pair.shape, pair.plane))
            slot, material = table("pair_slot", Index), shape.against(plane)
            entry = slot[pair.shape] * argument("pair_slots") + slot[pair.plane]
            named = table("pair_number", Index)[entry]
            with branch(named < 0):
                self._material[number] = material
            with branch(~(named < 0)):
                own = Friction(*self.world.parameters["pair_friction"][named])
                self._material[number] = replace(material, friction=own)

    def measure(self) -> None:
        for contact in self.each():
            motion = self.world.kinematics.velocity[self._segment(contact)]
            for touch in self._planes.measure(contact):
                self._arm[contact] = touch.arm
                self.points[contact] = ContactPoint(
                    touch.normal, touch.depth, motion.at(touch.arm).linear
                )

    def each(self) -> Iterator[Index]:
        return self._planes.each()

    def bodies(self, contact: Index) -> Bodies:
        material, segment = self._material[self._planes.pair_of(contact)], self._segment(contact)
        tree_mass = self.world.segments.tree_mass[segment]
        return Bodies(material, real(BOTTOMLESS), tree_mass, real(0), segment.to_real())

    def where_is(self, contact: Index) -> tuple[Real, Real, Vec3]:
        pair = self._planes.pairs[self._planes.pair_of(contact)]
        point = self.world.kinematics.position[pair.segment] + self._arm[contact]
        return pair.plane.to_real(), pair.shape.to_real(), point

    def velocities(self, motions: Array[Motion]) -> Iterator[tuple[Index, Vec3]]:
        for contact in self.each():
            yield contact, motions[self._segment(contact)].at(self._arm[contact]).linear

    def spins(self, motions: Array[Motion]) -> Iterator[tuple[Index, Vec3]]:
        for contact in self.each():
            yield contact, motions[self._segment(contact)].angular

    @contextmanager
    def turning(self, exact: bool) -> Iterator[Action]:
        def turn(contact: Index, impulse: Vec3, curvature: Sym3) -> None:
            segment = self._segment(contact)
            self.world.dynamics.load.add(segment, Force(-impulse, ZERO))
            self.world.hessian.on_segment.add(segment, turn_stiffening(curvature))

        yield turn

    @contextmanager
    def _pushing(self, exact: bool) -> Iterator[Action]:
        def push(contact: Index, impulse: Vec3, curvature: Sym3) -> None:
            segment, arm = self._segment(contact), self._arm[contact]
            self.world.dynamics.load.add(segment, Force(ZERO, -impulse).acting_at(arm))
            self.world.hessian.on_segment.add(segment, stiffening(curvature, arm, exact))

        yield push

    def _segment(self, contact: Index) -> Index:
        return self._planes.pairs[self._planes.pair_of(contact)].segment
