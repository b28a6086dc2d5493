"""The contacts of cloth and solids: their Jacobians, and their law."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    argument,
    branch,
    function,
    maximum,
    minimum,
    real,
    scratch,
    table,
    where,
    zero,
)
from surefoot.compiler.elementary import tan
from surefoot.model.builder.material import DEFAULT_DISSIPATION
from surefoot.model.default_pose import STANDARD_GRAVITY
from surefoot.physics.deformable.collision import distances
from surefoot.physics.deformable.collision.detection import CAPACITY, SHORTEST_PART, Detection
from surefoot.physics.deformable.collision.proximity import Entry, Kind, clearance, rigid_of
from surefoot.physics.deformable.vertices import Vertex
from surefoot.physics.forces import laws
from surefoot.physics.forces.contact_law import (
    HARD_MASS,
    RELAXATION_DEPTH,
    ContactLaw,
    Slips,
    friction_compliance,
)
from surefoot.physics.forces.friction import Friction
from surefoot.physics.forces.materials import Coefficients, Material, Rank, Surface
from surefoot.physics.jacobians.contacts import BOTTOMLESS, ContactPoint, Contacts, Pairing, Push
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force, Motion, SpatialMatrix, point_bias
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.solver.nodes.solver import Stencil
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import ZERO, Components, Mat3, Vec3
from surefoot.physics.world import World

_GIVE = 2e-5  # m: how far a vertex sinks under its own weight
# m: a contact hardens at this depth, and again at twice that.
_FIRM_DEPTH, _FIRM_SHARE = 3e-4, 0.3  # between thin things, this share of their clearance
# A contact that spans several vertices is left to the iterative solver, so it is softer and creeps
# faster. The first of each pair is a factor on the mass of its hard ramp, and the second is in m/s.
_SOFTER, _CREEP = 0.006, 1e-3  # between two meshes
# At a shape's corner or ridge. The creep applies only if the shape is static.
_SOFTER_AT_CORNERS, _CREEP_AT_CORNERS = 0.05, 3e-4


@dataclass(slots=True)
class _Weights(Components[Real]):
    a: Real
    b: Real
    c: Real
    d: Real


@dataclass(slots=True)
class _Place:
    weights: _Weights
    arm: Vec3  # from the origin of the shape's rigid body


@dataclass(slots=True)
class MeshLaw(ContactLaw):
    creep_squared: Real

    def frictions(self, slips: Slips, pressing: Real, turns: bool) -> list[Friction]:
        limit = self.friction.sliding * pressing
        return [Friction(slips.sliding, limit, self.compliance, self.creep_squared)]


class MeshContacts(Contacts):
    """A contact's first side is its shape, or with no shape the second of its two primitives."""

    @function
    def __init__(
        self, world: World, kinematics: Kinematics, bias: Array[Motion], found: Detection
    ) -> None:
        super().__init__(CAPACITY)
        self._world, self._kinematics, self.found = world, kinematics, found
        self._places, self.listed = scratch(_Place, CAPACITY), found.listed
        self._friction, self._clearance = scratch(Real, CAPACITY), scratch(Real, CAPACITY)
        for contact in self.each():
            entry = found.entries[contact]
            placed, rigid = found.placed[entry.shape], rigid_of(entry.shape)
            for weights, point, normal, least, distance in self._measured(contact, entry):
                arm = point - placed.origin
                self._places[contact] = _Place(_Weights(*weights), arm)
                stencil = Stencil(entry.vertices, weights, rigid, arm)
                velocity = stencil.rate(found.vertices.velocity, kinematics.velocity)
                rate = -point_bias(kinematics.velocity[rigid].angular, bias[rigid], arm)
                self.points[contact] = ContactPoint(
                    normal, least - distance, Motion(ZERO, velocity), rate
                )
                self._clearance[contact] = least
            if world.features.has_belts:
                self._add_belt(contact, entry.shape)
            for friction in self._frictions(entry):
                self._friction[contact] = friction

    def each(self) -> Iterator[Index]:
        return self.found.each()

    def stencil(self, contact: Index) -> Stencil:
        entry, place = self.found.entries[contact], self._places[contact]
        return Stencil(entry.vertices, [*place.weights], rigid_of(entry.shape), place.arm)

    def pairing(self, contact: Index) -> Pairing:
        entry, own = self.found.entries[contact], self.stencil(contact)
        bodies = self._kinematics.rigid_bodies
        mobility = 1 / (bodies.moved_mass[own.rigid] + 1e-15)
        for vertex, weight in zip(own.vertices, own.weights, strict=True):
            mobility += weight * weight / (bodies.moved_mass[Vertex.at(vertex).rigid] + 1e-15)
        mass = 1 / maximum(mobility, 1e-3)
        material = _with_friction(self._friction[contact])
        ends = own.rigid.to_real(), Vertex.at(entry.d).rigid.to_real()
        return Pairing(material, real(1), real(BOTTOMLESS), mass, mass, mass, mass, *ends, real(-1))

    def where_is(self, contact: Index) -> tuple[Real, Real, Vec3]:
        entry, shapes = self.found.entries[contact], argument("nshape").to_real()
        point = self.found.placed[entry.shape].origin + self._places[contact].arm
        is_shape, shape = entry.shape.to_real() < shapes, entry.shape.to_real()
        first = where(is_shape, shape, shapes + argument("nvertex").to_real())
        first = where(_is_between_vertices(entry), shapes + entry.d.to_real(), first)
        return first, shapes + entry.a.to_real(), point

    def motions(self, of_rigid_bodies: Array[Motion]) -> Iterator[tuple[Index, Motion]]:
        rates = self.found.vertices.rates(of_rigid_bodies)
        for contact in self.each():
            yield contact, Motion(ZERO, self.stencil(contact).rate(rates, of_rigid_bodies))

    @contextmanager
    def pushing(self, balance: Balance, matrix: NewtonMatrix) -> Iterator[Push]:
        (impulses := scratch(Vec3, "nvertex")).clear()

        def push(contact: Index, impulse: Force, slope: SpatialMatrix) -> None:
            assert matrix.nodes
            own = self.stencil(contact)
            for vertex, weight in zip(own.vertices, own.weights, strict=True):
                impulses.add(vertex, weight * impulse.linear)
            balance.load.add(own.rigid, Force(ZERO, impulse.linear).acting_at(own.arm))
            matrix.nodes.add_at_contact(contact, Mat3(*(column.linear for column in [*slope][3:])))

        yield push
        self.found.vertices.push(impulses, balance.load)

    def law(self, timing: Timing, contact: Index) -> MeshLaw:
        point, pairing = self.points[contact], self.pairing(contact)
        entry = self.found.entries[contact]
        mass, depth, horizon = pairing.moved_mass, point.depth, maximum(timing.horizon, 1e-9)
        stiffness = mass * (STANDARD_GRAVITY / _GIVE) / laws.softness()
        relaxation = DEFAULT_DISSIPATION * (maximum(depth, 0) + RELAXATION_DEPTH) / 10
        soft = laws.elastic(depth, stiffness, relaxation, timing.h, horizon)
        is_at_shape = entry.kind.to_real() == float(Kind.VERTEX_SHAPE)
        firm = minimum(_FIRM_SHARE * self._clearance[contact], _FIRM_DEPTH)
        firm = where(is_at_shape, _FIRM_DEPTH / 2, firm)
        softer = where(_is_between_vertices(entry), _SOFTER, _SOFTER_AT_CORNERS)
        share = where(is_at_shape, 1, softer)
        # A load that would press one primitive through another shortens the part. The hardest
        # ramp then keeps its mass, and so bears more.
        boost = where(is_at_shape, timing.confidence, 1 / maximum(timing.share, SHORTEST_PART))
        hardest = HARD_MASS * boost
        bottom = laws.Bottom(
            share * timing.share * mass,
            hardest,
            laws.play_speed(firm, DEFAULT_DISSIPATION, horizon),
        )
        release = laws.release_speed(depth - firm, DEFAULT_DISSIPATION, horizon)
        pressing = bottom.under(soft, release)
        if timing.is_instant:
            pressing = pressing.only_if(depth >= 0)
        slip = point.velocity.linear
        compliance = friction_compliance(slip.dot(slip)) / (timing.confidence * mass)
        is_static = ~is_at_shape & (rigid_of(entry.shape).to_real() == 0)
        creep = where(_is_between_vertices(entry), _CREEP, where(is_static, _CREEP_AT_CORNERS, 0))
        creep = table("creep_squared", Real)[0] + creep * creep
        return MeshLaw(
            point.normal,
            pressing,
            pairing.material.friction,
            preload=real(0),
            compliance=compliance,
            turn_compliance=compliance,
            mass=mass,
            inertia=mass,
            creep_squared=creep,
        )

    def _measured(
        self, contact: Index, entry: Entry
    ) -> Iterator[tuple[list[Real], Vec3, Vec3, Real, Real]]:
        """Yield a contact's weights, point, normal, clearance and distance, once per branch."""
        found = self.found
        positions, placed = found.vertices.position, found.placed[entry.shape]
        with branch(entry.kind.equals(int(Kind.VERTEX_SHAPE))):
            point, least = positions[entry.a], clearance(Kind.VERTEX_SHAPE, entry, found.placed)
            query = self._world.features, entry.shape, placed.solid, placed.local(point)
            for distance, normal in distances.distances(*query, found.faces[contact]):
                yield [real(1), *ZERO], point, placed.solid.axes @ normal, least, distance
        for kind in list(Kind)[1:]:
            with branch(entry.kind.equals(int(kind))):
                count = kind.shape_points
                points = placed.points(kind, entry.feature)
                points += [positions[vertex] for vertex in entry.vertices[count:]]
                nearest, is_round = kind.primitives(points), found.is_round(kind, entry)
                normal = nearest.normal(is_round, found.insets(kind, entry, points))
                weights = nearest.weights
                distance = normal.dot(nearest.offset)
                second = 1 if kind.primitives is Kind.VERTEX_TRIANGLE.primitives else 2
                of_second = zip(weights[second:], points[second:], strict=True)
                point = -sum((w * x for w, x in of_second), ZERO)
                if count:
                    normal, weights = -normal, [real(0)] * count + [-w for w in weights[count:]]
                yield weights, point, normal, clearance(kind, entry, found.placed), distance

    def _frictions(self, entry: Entry) -> Iterator[Real]:
        """Yield a contact's coefficient of friction, once in each branch."""
        parameters = self._world.parameters

        def surface(friction: Real, condim: Real) -> Surface:
            return Surface(_with_friction(friction), Rank(condim, real(0)))

        def of_vertex(vertex: Index) -> Surface:
            owner = Vertex.at(vertex).deformable
            friction = parameters["deformable_friction"][owner]
            return surface(friction, table("deformable_condim", Real)[owner])

        def against(other: Surface) -> Real:
            return of_vertex(entry.a).against(other, None).friction.sliding

        with branch(is_shape := entry.shape < argument("nshape")):
            yield against(Surface.of(entry.shape, parameters))
        with branch(~is_shape & (entry.kind > int(Kind.VERTEX_SHAPE))):
            yield against(of_vertex(entry.d))
        if self._world.features.has_soil:
            with branch(~is_shape & entry.kind.equals(int(Kind.VERTEX_SHAPE))):
                yield tan(parameters["soil_friction_angle"][0])

    def _add_belt(self, contact: Index, shape: Index) -> None:
        """Add the velocity of a shape's moving surface to the contact's slip."""
        with branch(shape < argument("nshape")):
            placed, normal = self.found.placed[shape], self.points[contact].normal
            given = self._world.parameters
            belt = Motion(
                given["shape_surface_spin"][shape], given["shape_surface_velocity"][shape]
            )
            local = placed.local(placed.origin + self._places[contact].arm)
            moving = placed.solid.axes @ belt.at(local).linear
            slip = Motion(ZERO, normal.dot(moving) * normal - moving)
            self.points.add(contact, replace(zero(ContactPoint), velocity=slip))


def _with_friction(sliding: Real) -> Material:
    """A material with nothing but sliding friction."""
    return replace(zero(Material), friction=Coefficients(sliding, real(0), real(0)))


def _is_between_vertices(entry: Entry) -> Mask:
    kind = entry.kind.to_real()
    return (kind == float(Kind.VERTEX_TRIANGLE)) | (kind == float(Kind.EDGE_EDGE))
