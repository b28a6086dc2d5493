"""Visit the vertices, triangles, edges and shapes that are near. It has no derivative."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from operator import or_
from typing import NamedTuple

from surefoot.compiler import (
    Array,
    Flag,
    Index,
    Mask,
    Real,
    Variable,
    argument,
    branch,
    detach,
    function,
    index,
    loop,
    maximum,
    minimum,
    real,
    scratch,
    table,
    when,
    zero,
)
from surefoot.physics.collision.bounds import Bounds
from surefoot.physics.collision.convex import Form
from surefoot.physics.collision.shapes import Solid
from surefoot.physics.deformable.collision import distances
from surefoot.physics.deformable.collision.box_trees import BoxTree, item_vertices
from surefoot.physics.deformable.collision.distances import Face, form_of
from surefoot.physics.deformable.collision.primitives import (
    Primitives,
    point_and_triangle,
    two_edges,
)
from surefoot.physics.deformable.vertices import Vertex, Vertices
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.vectors import IDENTITY, ZERO, Vec3
from surefoot.physics.world import World

# m: the least distance kept between two-sided things, which have no inside to be pushed out of.
LEAST_CLEARANCE = 5e-4


class Kind(IntEnum):
    """What touches what. Corners and ridges are a shape's, and all else is a mesh's."""

    VERTEX_SHAPE = 0
    VERTEX_TRIANGLE = 1
    EDGE_EDGE = 2
    CORNER_TRIANGLE = 3
    RIDGE_EDGE = 4

    @property
    def primitives(self) -> Primitives:
        return two_edges if self in (Kind.EDGE_EDGE, Kind.RIDGE_EDGE) else point_and_triangle

    @property
    def shape_points(self) -> int:
        """How many of the four points are the shape's. They come first."""
        return max(self - Kind.EDGE_EDGE, 0)


@dataclass(slots=True)
class Entry:
    """What a contact is between."""

    kind: Index
    shape: Index  # or the number of shapes, for the soil or for none
    feature: Index  # the row of a corner or a ridge
    a: Index  # vertices. One that is not used repeats another.
    b: Index
    c: Index
    d: Index

    @property
    def vertices(self) -> list[Index]:
        return [self.a, self.b, self.c, self.d]


@dataclass(slots=True)
class Placed:
    """A shape, in the world."""

    solid: Solid
    origin: Vec3  # of its rigid body

    def local(self, point: Vec3) -> Vec3:
        return self.solid.axes.transposed @ (point - self.solid.centre)

    def points(self, kind: Kind, feature: Index) -> list[Vec3]:
        own, count = self.solid, kind.shape_points
        rows = table("met_corners" if count == 1 else "met_ridges", Vec3)
        return [
            own.centre + own.axes @ rows[feature * count + k].stretched(own.extents)
            for k in range(count)
        ]


def rigid_of(shape: Index) -> Index:
    return table("shape_rigid_or_static", Index)[shape]


@function
def place_shapes(world: World, kinematics: Kinematics) -> Array[Placed]:
    """Place the shapes. The last row is the soil's surface, a rigid plane to cloth and solids."""
    placed = scratch(Placed, "shapes_and_none")
    for number in loop(0, argument("met_shapes")):
        shape = table("met_shape", Index)[number]
        solid, origin = world.shapes.solid[shape], kinematics.position[rigid_of(shape)]
        turn = kinematics.orientation[rigid_of(shape)]
        placed[shape] = Placed(solid.in_world(origin, turn), origin)
    origin = kinematics.position[0]
    placed[argument("nshape")] = Placed(Solid(origin, real(0), IDENTITY, ZERO, real(0)), origin)
    return placed


def radius_of(vertex: Index) -> Real:
    return table("deformable_radius", Real)[Vertex.at(vertex).deformable]


def clearance(kind: Kind, entry: Entry, placed: Array[Placed]) -> Real:
    """The distance at which a contact's force begins."""
    own = radius_of(entry.d)
    if kind == Kind.VERTEX_SHAPE:
        is_mesh = table("shape_has_two_sides", Real)[entry.shape]
        least = maximum(own, is_mesh * LEAST_CLEARANCE)
        return least + table("shape_margin_or_none", Real)[entry.shape]
    other = placed[entry.shape].solid.radius if kind.shape_points else radius_of(entry.a)
    return maximum(own + other, LEAST_CLEARANCE)


class Sweep(NamedTuple):
    """Each point's path, from `back` s before the part's pose to `ahead` s after it."""

    velocity: Array[Vec3]  # of the vertices, after that pose
    motions: Array[Motion]  # of the rigid bodies
    back: Real
    ahead: Real
    slack: Real  # m


class Pair(NamedTuple):
    kind: Kind
    entry: Entry
    points: list[Vec3]
    before: list[Vec3]  # their velocities, before the pose
    after: list[Vec3]


class VertexAndShape(NamedTuple):
    entry: Entry
    face: Face
    gap: Real
    closing: Real  # m/s, at the part's pose
    later_closing: Real  # by the `Sweep`


class Proximity:
    @function
    def __init__(
        self,
        world: World,
        kinematics: Kinematics,
        vertices: Vertices,
        placed: Array[Placed],
        sweep: Sweep,
        active: Mask,
    ) -> None:
        self._features, self._kinematics, self._vertices = world.features, kinematics, vertices
        self._placed, self._active = placed, active
        self._sweep = sweep._replace(back=detach(sweep.back), ahead=detach(sweep.ahead))
        self._boxes = scratch(Bounds, "nvertex")
        for number in loop(0, argument("surface_vertices")):
            vertex = table("surface_vertex", Index)[number]
            self._boxes[vertex] = self._swept(*self._motion_of(vertex), radius_of(vertex))
        self._triangles = BoxTree("triangles", self._boxes)
        self._edges = BoxTree("edges", self._boxes)

    def vertices_and_shapes(self, reach: Real) -> Iterator[VertexAndShape]:
        """Visit each vertex and shape within `reach` of touching, and maybe some further apart."""
        padding, count = Vec3(reach, reach, reach), argument("met_shapes")
        for number in loop(0, count + argument("nsoil")):
            shape = Variable(argument("nshape"))
            with branch(number < count):
                shape.set(table("met_shape", Index)[number])
            box, form = self._shape_box(shape.get()), form_of(shape.get())
            box = Bounds(box.low - padding, box.high + padding)
            is_endless = form.to_real() >= float(Form.PLANE)
            with when(self._active & (is_endless | box.overlaps(self._triangles.whole))):
                for row in loop(0, argument("free_vertices")):
                    vertex = table("free_vertex", Index)[row]
                    with (
                        branch(_meets(shape.get(), [vertex])),
                        when(is_endless | box.overlaps(self._boxes[vertex])),
                    ):
                        yield from self._measured(vertex, shape.get(), reach)

    def pairs(self) -> Iterator[Pair]:
        """Visit the pairs of primitives whose boxes overlap, once in the branch of each kind."""
        none = argument("nshape"), index(0)
        with branch(argument("any_deformables_meet") > 0):
            for number in loop(0, argument("surface_vertices")):
                vertex = table("surface_vertex", Index)[number]
                for face in self._triangles.query(self._boxes[vertex].overlaps, self._active):
                    corners = item_vertices("triangles", face)
                    yield from self._among_vertices(Kind.VERTEX_TRIANGLE, none, [vertex], corners)
            for edge in loop(0, argument("edges")):
                leaf, ends = table("edges.leaf", Index)[edge], item_vertices("edges", edge)
                overlaps = self._edges.items[edge].overlaps
                for other in self._edges.query(overlaps, self._active, leaf):
                    with branch(other > edge):
                        other_ends = item_vertices("edges", other)
                        yield from self._among_vertices(Kind.EDGE_EDGE, none, ends, other_ends)
        for number in loop(0, argument("met_shapes")):
            shape = table("met_shape", Index)[number]
            with when(self._active & self._shape_box(shape).overlaps(self._triangles.whole)):
                for kind, name in ((Kind.CORNER_TRIANGLE, "corner"), (Kind.RIDGE_EDGE, "ridge")):
                    first = table(f"met_first_{name}", Index)
                    for feature in loop(first[number], first[number + 1]):
                        yield from self._with_feature(kind, shape, feature)

    def _among_vertices(
        self, kind: Kind, none: tuple[Index, Index], one: list[Index], other: list[Index]
    ) -> Iterator[Pair]:
        are_joined = reduce(or_, (a.equals(b) for a in one for b in other))
        with branch(~are_joined):
            row = Vertex.at(one[0]).deformable * argument("ndeformable")
            may_touch = table("deformables_meet", Index)[row + Vertex.at(other[0]).deformable] > 0
            with branch(may_touch & _any_is_free([*one, *other])):
                motions = zip(*map(self._motion_of, [*one, *other]), strict=True)
                yield Pair(kind, Entry(index(int(kind)), *none, *one, *other), *map(list, motions))

    def _with_feature(self, kind: Kind, shape: Index, feature: Index) -> Iterator[Pair]:
        placed, rigid = detach(self._placed[shape]), rigid_of(shape)
        own = [self._motion_at(point, shape) for point in placed.points(kind, feature)]
        box = reduce(Bounds.joined, (self._swept(*each, placed.solid.radius) for each in own))
        is_corner = kind == Kind.CORNER_TRIANGLE
        name, tree = ("triangles", self._triangles) if is_corner else ("edges", self._edges)
        for item in tree.query(box.overlaps, self._active):
            ends = item_vertices(name, item)
            is_pinned_to_it = reduce(or_, (Vertex.at(x).rigid.equals(rigid) for x in ends))
            with branch(_meets(shape, ends) & _any_is_free(ends) & ~is_pinned_to_it):
                entry = Entry(index(int(kind)), shape, feature, *ends[:1] * len(own), *ends)
                motions = zip(*own, *map(self._motion_of, ends), strict=True)
                yield Pair(kind, entry, *map(list, motions))

    def _measured(self, vertex: Index, shape: Index, reach: Real) -> Iterator[VertexAndShape]:
        """Yield the gap of a vertex and a shape. A mesh may give two, for a vertex in a hollow."""
        placed, (point, before, after) = detach(self._placed[shape]), self._motion_of(vertex)
        _, carried, later = self._motion_at(point, shape)
        entry = Entry(index(int(Kind.VERTEX_SHAPE)), shape, index(0), *[vertex] * 4)
        solid, least = placed.solid, clearance(Kind.VERTEX_SHAPE, entry, self._placed)
        inverse, local = solid.axes.transposed, placed.local(point)
        before, after = inverse @ (before - carried), inverse @ (after - later)
        face, count = Variable(zero(Face)), Variable(index(1))
        with branch(form_of(shape).equals(int(Form.MESH))):
            count.set(index(2))
        for _ in loop(0, count.get()):
            travel = self._sweep.ahead * before
            query = self._features, shape, solid, local
            face.set(distances.nearest_face(*query, travel, least + reach, face.get()))
            found = Variable(ZERO)
            for distance, normal in distances.distances(*query, face.get()):
                found.set(Vec3(distance - least, -normal.dot(before), -normal.dot(after)))
            yield VertexAndShape(entry, face.get(), *found.get())

    def _motion_of(self, vertex: Index) -> tuple[Vec3, Vec3, Vec3]:
        """A vertex's position, and its velocities before and after the part's pose."""
        arrays = self._vertices.position, self._vertices.velocity, self._sweep.velocity
        point, before, after = (detach(each[vertex]) for each in arrays)
        return point, before, after

    def _motion_at(self, point: Vec3, shape: Index) -> tuple[Vec3, Vec3, Vec3]:
        """The same for a point that moves with a shape."""
        arm, rigid = point - self._placed[shape].origin, rigid_of(shape)
        before, after = (
            x[rigid].at(arm).linear for x in (self._kinematics.velocity, self._sweep.motions)
        )
        return point, detach(before), detach(after)

    def _swept(self, point: Vec3, before: Vec3, after: Vec3, radius: Real) -> Bounds:
        start, end = -self._sweep.back * before, self._sweep.ahead * after
        padding = maximum(radius, LEAST_CLEARANCE / 2) + self._sweep.slack
        low = Vec3(*(minimum(minimum(a, b), 0) - padding for a, b in zip(start, end, strict=True)))
        high = Vec3(*(maximum(maximum(a, b), 0) + padding for a, b in zip(start, end, strict=True)))
        return Bounds(point + low, point + high)

    def _shape_box(self, shape: Index) -> Bounds:
        solid, rigid = detach(self._placed[shape].solid), rigid_of(shape)
        spins = (
            detach(x[rigid].angular).length
            for x in (self._kinematics.velocity, self._sweep.motions)
        )
        swing = solid.reach * maximum(self._sweep.back, self._sweep.ahead) * maximum(*spins)
        margin = table("shape_margin_or_none", Real)[shape]
        motion = self._motion_at(solid.centre, shape)
        path = self._swept(*motion, solid.radius + swing + maximum(margin, 0))
        body = Bounds.of_box(ZERO, solid.axes, solid.extents, real(0))
        return Bounds(path.low + body.low, path.high + body.high)


def _meets(shape: Index, vertices: list[Index]) -> Flag:
    """Whether a shape may touch a vertex, an edge or a triangle."""
    row = shape * argument("ndeformable") + Vertex.at(vertices[0]).deformable
    meets = Variable(table("deformable_meets_shape", Index)[row])
    first = table("first_excluded_vertex", Index)
    for entry in loop(first[shape], first[shape + 1]):
        with branch(reduce(or_, map(table("excluded_vertex", Index)[entry].equals, vertices))):
            meets.set(index(0))
    return meets.get() > 0


def _any_is_free(vertices: list[Index]) -> Flag:
    return reduce(or_, (table("vertex_is_free", Index)[x] > 0 for x in vertices))
