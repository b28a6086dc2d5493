"""A triangle mesh, which may be concave or open. Both sides of a triangle are solid.

A mesh has no inside, so a box that has sunk into a table top would meet the table's sides from
within. A contact therefore counts only if it can be seen from the middle of the other shape.
"""

from collections.abc import Iterator
from dataclasses import dataclass, make_dataclass
from functools import reduce
from typing import Any

from surefoot.compiler import (
    Mask,
    Real,
    Variable,
    all_of,
    clip,
    function,
    maximum,
    minimum,
    nowhere,
    sqrt,
    table,
    when,
    where,
)
from surefoot.geometry.creases import FLAT_ANGLE, NEIGHBOURS
from surefoot.physics.collision import mesh_tree
from surefoot.physics.collision.convex import Convex, Form
from surefoot.physics.collision.grid import CONE_SLACK
from surefoot.physics.collision.mesh_tree import Roots
from surefoot.physics.vectors import TINY, ZERO, Components, Mat3, Vec3

_THINNEST = 2e-4  # m: a thinner shape is padded to this, or its middle would sink through
_SAME_PLACE = 1e-5, 3e-7  # in m, and as a share of the distance from the mesh's centre
_MOST_TILT = 0.3  # rad: the most that `cone_slack` allows for a shape's turning
_INSET = 10  # times `tolerance`: how far inside a triangle or a ridge its visibility is judged

Neighbours: Any = make_dataclass(
    "Neighbours", [(f"vertex{k}", Vec3) for k in range(NEIGHBOURS)], bases=(Components,)
)


@dataclass(slots=True)
class _Face:
    normal: Vec3  # in units of the extents
    front: Vec3  # the folds of `Creases`
    back: Vec3


@dataclass(slots=True)
class _Ends:
    start: Vec3
    end: Vec3


@dataclass(slots=True)
class _Inside:
    middle: Vec3  # in units of the extents
    radius: Real


class Triangle:
    def __init__(self, corners: Mat3, normal: Vec3) -> None:
        a, b, c = corners
        self.corners, self.normal, self.edges = corners, normal, Mat3(b - a, c - b, a - c)
        self._inward = [normal.cross(edge).normalised() for edge in self.edges]

    def height(self, point: Vec3) -> Real:
        return self.normal.dot(point - self.corners.x)

    def insets(self, point: Vec3) -> Vec3:
        """How far inside each edge a point is, as seen along the normal."""
        return Vec3(*(x.dot(point - at) for x, at in zip(self._inward, self.corners, strict=True)))

    def outside(self, point: Vec3) -> Real:
        """How far a point is from the triangle, as seen along the normal."""
        squares = []
        for edge, corner in zip(self.edges, self.corners, strict=True):
            apart = point - corner - self.height(point) * self.normal
            apart -= clip(apart.dot(edge) / (edge.dot(edge) + TINY), 0, 1) * edge
            squares.append(apart.dot(apart))
        is_inside = all_of(inset > 0 for inset in self.insets(point))
        return where(is_inside, 0, sqrt(reduce(minimum, squares)))

    def well_inside(self, point: Vec3) -> Vec3:
        """A point near this one that is on the triangle, and clear of its edges."""
        (a, b, c), edges, least = self.corners, self.edges, _INSET * tolerance(point)
        area, lengths = edges.x.cross(edges.y).length, Vec3(*(edge.length for edge in edges))
        x, y, z = (maximum(each, 0) for each in self.insets(point).stretched(lengths))
        of_c, of_a, of_b = (
            maximum(weight / (x + y + z + TINY), minimum(least * length / area, 0.25))
            for weight, length in zip((x, y, z), lengths, strict=True)
        )
        return a + (1 / (of_a + of_b + of_c)) * (of_b * (b - a) + of_c * (c - a))


def tolerance(point: Vec3) -> Real:
    """The distance, in m, within which another point counts as the same as this one."""
    x, y, z = abs(point)
    return _SAME_PLACE[0] + _SAME_PLACE[1] * (x + y + z)


def _inside(shape: Convex) -> _Inside:
    is_hull = shape.is_a(Form.HULL)
    own = table("hull_insides", _Inside)[where(is_hull, shape.hull, 0)]
    return _Inside(where(is_hull, own.middle, ZERO), where(is_hull, own.radius, 1))


def middle_of(shape: Convex) -> Vec3:
    """A point well inside a shape, which a hull's centre need not be."""
    return shape.centre + shape.axes @ _inside(shape).middle.stretched(shape.extents)


def thickness_of(shape: Convex) -> Real:
    """A lower bound on the distance from a shape's middle to its surface."""
    x, y, z = shape.extents
    return shape.radius + _inside(shape).radius * minimum(minimum(x, y), z)


def padding_of(shape: Convex) -> Real:
    return maximum(_THINNEST - thickness_of(shape), 0)


def inner_radius(shape: Convex) -> Real:
    """The radius of a ball round a shape's middle, which a mesh meets only in a deep overlap."""
    return 0.7 * (thickness_of(shape) + padding_of(shape))


def cone_slack(shape: Convex, closing: Real) -> Real:
    """In rad: how far a ridge's normal may lean over a triangle.

    The normal of a sphere or a capsule is exact. A flat side that tilts may come down on the ridge
    within the part, so its tilt counts too, and what a blow on one end may make of its `closing`.
    """
    turn = where(shape.is_a(Form.BOX, Form.HULL), shape.turn, shape.turn.cross(shape.axes.z))
    tilt = turn.length + maximum(closing, 0) / (shape.reach + shape.radius + _THINNEST)
    tilt = where(shape.is_a(Form.SPHERE, Form.ELLIPSOID), 0, minimum(2 * tilt, _MOST_TILT))
    return where(shape.is_a(Form.SPHERE, Form.CAPSULE), FLAT_ANGLE, CONE_SLACK) + tilt


class Mesh:
    """Everything is in the mesh's own frame, unless stated otherwise."""

    def __init__(self, field: Convex) -> None:
        self.field, self.roots = field, Roots.of(field.hull)

    def triangle(self, row: Real) -> Triangle:
        extents = self.field.extents
        corners = mesh_tree.corners(row, extents)
        # The extents are scaled first, or the cofactors of a small flat mesh would underflow.
        normal = table("mesh_faces", _Face)[row].normal.stretched(extents.normalised().cofactors)
        return Triangle(corners, normal.normalised())

    @staticmethod
    def folds(row: Real, is_front: Mask) -> Vec3:
        face = table("mesh_faces", _Face)[row]
        return where(is_front, face.front, face.back)

    def ridge(self, row: Real) -> tuple[Vec3, Vec3]:
        """A ridge's start, and the vector to its end, which for a corner is exactly zero."""
        ends, extents = table("mesh_ridges", _Ends)[row], self.field.extents
        return ends.start.stretched(extents), (ends.end - ends.start).stretched(extents)

    def neighbours(self, ridge: Real) -> list[Vec3]:
        vertices = table("mesh_neighbours", Neighbours)[ridge]
        return [vertex.stretched(self.field.extents) for vertex in vertices]

    @function
    def hides(self, point: Vec3, eye: Vec3) -> Mask:
        """Whether any triangle lies between `point` and `eye`."""
        found = Variable(nowhere())
        for row in self._rows_between(point, eye):
            found.set(found.get() | _is_between(self.triangle(row), point, eye))
        return found.get()

    @function
    def admits(self, ridge: Real, witness: Vec3, normal: Vec3, shape: Convex) -> Mask:
        """Whether a ridge is the mesh's highest part along `normal` where it meets the shape.

        The arguments are in the world. Every triangle at the witness counts, so triangles need not
        share their vertices for the seam between them to be smooth.
        """
        field, (start, span) = self.field, self.ridge(ridge)
        slack = cone_slack(shape, -shape.travel.dot(normal))
        inverse, length = field.axes.transposed, span.length
        eye, point = (inverse @ (x - field.centre) for x in (middle_of(shape), witness))
        normal, along, same = inverse @ normal, span.normalised(), tolerance(point)
        inset = minimum(_INSET * same, length / 2)
        point = start + clip(along.dot(point - start), inset, length - inset) * along
        is_refused = Variable(abs(normal.dot(along)) >= slack)
        with when(~is_refused.get()):
            for row in self._rows_between(point, eye):
                triangle = self.triangle(row)
                is_there = all_of(x > -same for x in triangle.insets(point))
                is_there &= abs(triangle.height(point)) < same
                found = _is_between(triangle, point, eye)
                for corner in triangle.corners:
                    away = corner - point - along.dot(corner - point) * along
                    found |= is_there & (normal.dot(away) > slack * away.length + same)
                is_refused.set(is_refused.get() | found)
        return ~is_refused.get()

    def _rows_between(self, point: Vec3, eye: Vec3) -> Iterator[Real]:
        near = mesh_tree.near_segment(point, eye, 2 * tolerance(point))
        return mesh_tree.rows(self.roots.triangles, self.field.extents, near)


def _is_between(triangle: Triangle, point: Vec3, eye: Vec3) -> Mask:
    """Whether a triangle hides `point` from `eye`. One whose plane holds the point does not."""
    low, high, same = triangle.height(point), triangle.height(eye), tolerance(point)
    crossing = point + (abs(low) / (abs(low) + abs(high) + TINY)) * (eye - point)
    is_inside = all_of(inset > -same for inset in triangle.insets(crossing))
    return is_inside & (low * high < 0) & (abs(low) > same)
