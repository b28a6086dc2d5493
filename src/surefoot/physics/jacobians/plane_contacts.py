"""Contacts with static planes. Each acts on one rigid body, which the worlds of a block share."""

from collections.abc import Iterator
from contextlib import contextmanager

from surefoot.compiler import (
    Array,
    Index,
    Real,
    argument,
    branch,
    function,
    loop,
    real,
    scratch,
    table,
)
from surefoot.physics.collision.planes import PlanePair, Planes
from surefoot.physics.forces.materials import Material, Surface, mixing_rule, of_named_pair
from surefoot.physics.jacobians.contacts import BOTTOMLESS, ContactPoint, Contacts, Pairing, Push
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force, Motion, SpatialMatrix
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.vectors import Vec3
from surefoot.physics.world import World


@function
def mix_materials(world: World, materials: Array[Material]) -> None:
    """Find the material of each pair of a plane and a shape. It depends only on parameters."""
    for number in loop(0, argument("pairs")):
        pair = table("pair_table", PlanePair)[number]
        shape, plane = (Surface.of(k, world.parameters) for k in (pair.shape, pair.plane))
        material = shape.against(plane, mixing_rule(world.features, pair.shape, pair.plane))
        named = _named_pair(pair)
        with branch(named < 0):
            materials[number] = material
        with branch(~(named < 0)):
            friction, margin = world.parameters["pair_friction"], table("pair_margin", Real)
            materials[number] = of_named_pair(material, friction[named], margin[named])


def _named_pair(pair: PlanePair) -> Index:
    slot = table("pair_slot", Index)
    return table("pair_number", Index)[slot[pair.shape] * argument("pair_slots") + slot[pair.plane]]


class PlaneContacts(Contacts):
    @function
    def __init__(
        self,
        planes: Planes,
        materials: Array[Material],
        kinematics: Kinematics,
        bias: Array[Motion],
    ) -> None:
        super().__init__("contacts")
        self._planes, self._materials, self._kinematics = planes, materials, kinematics
        self._arm, self._weight = scratch(Vec3, "contacts"), scratch(Real, "contacts")
        for contact in self.each():
            rigid, margin = self._pair(contact).rigid, materials[planes.pair_of(contact)].margin
            velocity = kinematics.velocity[rigid]
            for touch in planes.measure(contact):
                arm = self._arm[contact] = touch.arm - (margin / 2) * touch.normal
                self._weight[contact] = touch.weight
                inward = velocity.angular.cross(touch.arm) + touch.rolling
                rate = bias[rigid].at(arm).linear.plus_cross(velocity.angular, inward)
                self.points[contact] = ContactPoint(
                    touch.normal, touch.depth, velocity.at(arm), rate
                )

    def each(self) -> Iterator[Index]:
        return self._planes.each()

    def pairing(self, contact: Index) -> Pairing:
        pair, rigid_bodies = self._pair(contact), self._kinematics.rigid_bodies
        return Pairing(
            self._materials[self._planes.pair_of(contact)],
            weight=self._weight[contact],
            thickness=real(BOTTOMLESS),
            moved_mass=rigid_bodies.moved_mass[pair.rigid],
            moved_inertia=rigid_bodies.moved_inertia[pair.rigid],
            light_tree=rigid_bodies.tree_mass[pair.rigid],
            heavy_tree=rigid_bodies.tree_mass[pair.rigid],
            first=real(0),
            second=pair.rigid.to_real(),
            named_pair=_named_pair(pair).to_real(),
        )

    def where_is(self, contact: Index) -> tuple[Real, Real, Vec3]:
        pair = self._pair(contact)
        point = self._kinematics.position[pair.rigid] + self._arm[contact]
        return pair.plane.to_real(), pair.shape.to_real(), point

    def motions(self, of_rigid_bodies: Array[Motion]) -> Iterator[tuple[Index, Motion]]:
        for contact in self.each():
            yield contact, of_rigid_bodies[self._pair(contact).rigid].at(self._arm[contact])

    @contextmanager
    def pushing(self, balance: Balance, matrix: NewtonMatrix) -> Iterator[Push]:
        def push(contact: Index, impulse: Force, slope: SpatialMatrix) -> None:
            rigid, arm = self._pair(contact).rigid, self._arm[contact]
            balance.load.add(rigid, (-1.0 * impulse).acting_at(arm))
            matrix.tree.add_on_rigid(rigid, slope.acting_at(arm))

        yield push

    def _pair(self, contact: Index) -> PlanePair:
        return self._planes.pairs[self._planes.pair_of(contact)]
