"""The contacts in each world's own list. Each is an edge between two rigid bodies."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from surefoot.compiler import (
    Array,
    Index,
    Real,
    argument,
    detach,
    function,
    lookup,
    loop,
    maximum,
    minimum,
    own_loop,
    real,
    scratch,
    table,
    when,
    where,
)
from surefoot.physics.collision.convex import Convex, Form
from surefoot.physics.collision.entries import ManifoldPoint
from surefoot.physics.collision.pairs import Pairs
from surefoot.physics.collision.shapes import rolling_rate
from surefoot.physics.forces.materials import Surface, mixing_rule, of_named_pair
from surefoot.physics.jacobians import edges
from surefoot.physics.jacobians.contacts import BOTTOMLESS, ContactPoint, Contacts, Pairing, Push
from surefoot.physics.jacobians.edges import Edge, as_lookup
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force, Motion, SpatialMatrix, point_bias
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.solver.ordering import Ordering, node_of
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import Vec3
from surefoot.physics.world import World

_FLAT = 0.9999  # the cosine within which a cylinder stands on its cap
_APART = 10  # two shapes turn together until their spins differ by about 45%


@dataclass(slots=True)
class _Owner:
    """What a contact needs to know of a placed shape."""

    surface: Surface
    origin: Vec3  # of its rigid body
    rigid: Real
    thickness: Real
    moved_mass: Real
    moved_inertia: Real
    tree_mass: Real
    shape: Real
    row: Real  # in `Placed`


class PairContacts(Contacts):
    @function
    def __init__(
        self,
        world: World,
        timing: Timing,
        pairs: Pairs,
        ordering: Ordering,
        kinematics: Kinematics,
        bias: Array[Motion],
    ) -> None:
        super().__init__("capacity")
        self._world, self._placed, self._list = world, pairs.placed, pairs.contacts
        self._timing = timing
        self._owner, self._named = lookup(_Owner, "placed"), lookup(Vec3, "npair")
        self._edge, self._pairing = scratch(Edge, "capacity"), scratch(Pairing, "capacity")
        with when(self._list.count > 0):
            self._describe_owners(kinematics)
            velocities, biases = as_lookup(kinematics.velocity), as_lookup(bias)
            for contact, found in self._list:
                ends = self._owner[found.first], self._owner[found.second]
                is_ordered = ends[0].rigid < ends[1].rigid
                a, b = where(is_ordered, *ends), where(is_ordered, *ends[::-1])
                normal = where(is_ordered, 1, -1) * found.normal
                number = ordering.connect(detach(a.rigid), detach(b.rigid))
                edge = Edge(
                    found.point - a.origin, a.rigid, found.point - b.origin, b.rigid, number
                )
                rate = self._bias(edge, (a, b), found, normal, velocities, biases)
                self.points[contact] = ContactPoint(
                    normal, found.depth, edge.relative(velocities), rate
                )
                self._edge[contact], self._pairing[contact] = edge, self._pair(a, b, found.weight)

    def each(self) -> Iterator[Index]:
        return own_loop(self._list.count)

    def pairing(self, contact: Index) -> Pairing:
        return self._pairing[contact]

    def where_is(self, contact: Index) -> tuple[Real, Real, Vec3]:
        found = self._list.entries[contact]
        a, b = self._owner[found.first], self._owner[found.second]
        is_ordered = a.rigid < b.rigid
        return where(is_ordered, a.shape, b.shape), where(is_ordered, b.shape, a.shape), found.point

    def motions(self, of_rigid_bodies: Array[Motion]) -> Iterator[tuple[Index, Motion]]:
        with when(self._list.count > 0):
            copy = as_lookup(of_rigid_bodies)
            for contact in self.each():
                yield contact, self._edge[contact].relative(copy)

    @contextmanager
    def pushing(self, balance: Balance, matrix: NewtonMatrix) -> Iterator[Push]:
        def push(contact: Index, impulse: Force, slope: SpatialMatrix) -> None:
            assert matrix.coupled
            load(edge := self._edge[contact], impulse)
            about_second = slope.acting_at(edge.second_arm)
            matrix.coupled.add_at_contact(edge.first, edge.second, edge.number, about_second)

        with when(self._list.count > 0), edges.pushing(balance) as load:
            yield push

    def _describe_owners(self, kinematics: Kinematics) -> None:
        world, rigid_bodies = self._world, self._world.rigid_bodies
        for pair in loop(0, argument("npair")):
            self._named[pair] = world.parameters["pair_friction"][pair]
        for row, shape, rigid in self._placed.used():
            solid, form = world.shapes.solid[shape], table("placed_form", Real)[row]
            core = minimum(minimum(solid.extents.x, solid.extents.y), solid.extents.z)
            geometry = world.shapes.geometry(shape, world.features)
            thickness = solid.radius + table("shape_inner_radius", Real)[geometry] * core
            self._owner[row] = _Owner(
                Surface.of(shape, world.parameters),
                kinematics.position[rigid],
                rigid.to_real(),
                where(form < float(Form.PLANE), thickness, BOTTOMLESS),
                rigid_bodies.moved_mass[rigid],
                rigid_bodies.moved_inertia[rigid],
                rigid_bodies.tree_mass[rigid],
                shape.to_real(),
                row.to_real(),
            )

    def _pair(self, a: _Owner, b: _Owner, weight: Real) -> Pairing:
        rule = mixing_rule(self._world.features, a.shape, b.shape)
        material, named = b.surface.against(a.surface, rule), real(-1)
        if self._world.features.has_pairs:
            slot, slots = table("own_pair_slot", Real), argument("pair_slots").to_real()
            named = table("own_pair_number", Real)[slot[a.shape] * slots + slot[b.shape]]
            row = maximum(named, 0)
            own = of_named_pair(material, self._named[row], table("pair_margin", Real)[row])
            material = where(named < 0, material, own)
        return Pairing(
            material,
            weight,
            a.thickness + b.thickness,
            minimum(a.moved_mass, b.moved_mass),
            minimum(a.moved_inertia, b.moved_inertia),
            minimum(a.tree_mass, b.tree_mass),
            maximum(where(node_of(a.rigid) > 0, a.tree_mass, 0), b.tree_mass),
            a.rigid,
            b.rigid,
            named,
        )

    def _bias(
        self,
        edge: Edge,
        owners: tuple[_Owner, _Owner],
        found: ManifoldPoint,
        normal: Vec3,
        velocities: Array[Motion],
        biases: Array[Motion],
    ) -> Vec3:
        """The rate of a contact's velocity while v stays.

        That of the two material points is exact while the shapes turn together, so a body does not
        walk out of a hand that swings. A round shape that turns also moves the contact over itself.
        """
        ends, shapes = (edge.first, edge.second), [self._placed.convex[x.row] for x in owners]
        spins = [velocities[end].angular for end in ends]
        one, other = (
            point_bias(w, biases[end], arm)
            for w, end, arm in zip(spins, ends, edge.arms, strict=True)
        )
        bias, frame = other - one, _spin_of_normal(shapes, spins)
        # The contact is halfway into the overlap, but on the shape that meets a plane or a field.
        inset = found.depth / 2
        if self._world.features.has_surfaces:
            inset = where(owners[0].thickness + owners[1].thickness < BOTTOMLESS, inset, 0)
        for sign, shape, spin in zip((-1, 1), shapes, spins, strict=True):
            own, inverse = spin - frame, shape.axes.transposed
            outward = -sign * normal
            semi_axes = shape.semi_axes(self._world.features)
            radius = where(shape.radius > 0, shape.radius - inset, 0)
            rate = rolling_rate(
                semi_axes,
                radius,
                inverse @ outward,
                inverse @ outward.cross(own),
                self._timing.reach,
            )
            # A cap that lies flat has fixed points.
            is_flat = shape.is_a(Form.CYLINDER) & (abs(outward.dot(shape.axes.z)) > _FLAT)
            bias += where(is_flat, 0, sign) * own.cross(shape.axes @ rate)
        return bias


def _spin_of_normal(shapes: list[Convex], spins: list[Vec3]) -> Vec3:
    """The normal's angular velocity, which is that of a flat shape if there is one.

    Between two round shapes it is zero, unless they turn together.
    """
    (one, other), slip = spins, spins[1] - spins[0]
    together = maximum(1 - _APART * slip.dot(slip) / (one.dot(one) + other.dot(other) + 1e-12), 0)
    first, second = (
        ~x.is_a(Form.SPHERE, Form.CAPSULE, Form.CYLINDER, Form.ELLIPSOID) for x in shapes
    )
    return where(first, one, where(second, other, (together / 2) * (one + other)))
