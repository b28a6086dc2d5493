"""How far a point is from a shape, and in which direction. Both are in the shape's own frame.

For a hull, a mesh or a height field, a search that has no derivative first picks a face.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from surefoot.compiler import (
    Index,
    Mask,
    Real,
    Variable,
    all_of,
    branch,
    clip,
    floor,
    maximum,
    minimum,
    real,
    table,
    when,
    where,
    zero,
)
from surefoot.physics.collision import mesh_tree
from surefoot.physics.collision.convex import Convex, Form
from surefoot.physics.collision.grid import Grid, Node
from surefoot.physics.collision.shapes import Solid, run_of
from surefoot.physics.deformable.collision.primitives import point_and_triangle
from surefoot.physics.features import Features
from surefoot.physics.rays.spans import THINNEST, reciprocals
from surefoot.physics.vectors import AXES, ZERO, Vec3

FAR = 1e9  # m
_OVERHANG = 2e-4  # m: a triangle of a mesh still counts this far past its edges
_OTHER_FACE = 0.9  # the cosine between two normals, below which a mesh gives a second contact


@dataclass(slots=True)
class Face:
    """A plane, in units of the shape's extents, so that it follows a change of size."""

    normal: Vec3
    offset: Real

    @staticmethod
    def through(point: Vec3, normal: Vec3, solid: Solid) -> "Face":
        return Face(normal.stretched(_extents(solid)), normal.dot(point))

    def distance(self, point: Vec3, solid: Solid) -> tuple[Real, Vec3]:
        normal = self.normal.stretched(reciprocals(solid.extents))
        return (normal.dot(point) - self.offset) * normal.inverse_length, normal.normalised()


def _extents(solid: Solid) -> Vec3:
    return Vec3(*(maximum(x, THINNEST) for x in solid.extents))


def form_of(shape: Index) -> Index:
    return table("met_form", Index)[shape]


def distances(
    features: Features, shape: Index, solid: Solid, point: Vec3, face: Face
) -> Iterator[tuple[Real, Vec3]]:
    """Yield the distance, which is negative inside, and the outward normal, once in each branch."""
    form = form_of(shape)
    with branch(form < int(Form.CYLINDER)):
        yield _from_rounded_box(solid, point)
    with branch(form.equals(int(Form.CYLINDER))):
        yield _from_cylinder(solid, point)
    with branch(form.equals(int(Form.PLANE))):
        yield point.z, AXES[2]
    if "ellipsoid" in features.met_shapes:
        with branch(form.equals(int(Form.ELLIPSOID))):
            yield _from_ellipsoid(solid, point)
    if features.met_shapes - {"ellipsoid"}:
        with branch((form > int(Form.ELLIPSOID)) & ~form.equals(int(Form.PLANE))):
            yield face.distance(point, solid)


def _from_rounded_box(solid: Solid, point: Vec3) -> tuple[Real, Vec3]:
    outside = point - solid.nearest_in_box(point)
    x, y, z = gaps = abs(point) - solid.extents
    axis = where((x > y) & (x > z), AXES[0], where(y > z, AXES[1], AXES[2]))
    is_outside = outside.dot(outside) > 1e-18
    normal = where(is_outside, outside.normalised(), where(axis.dot(point) < 0, -1, 1) * axis)
    return where(is_outside, outside.length, axis.dot(gaps)) - solid.radius, normal


def _from_cylinder(solid: Solid, point: Vec3) -> tuple[Real, Vec3]:
    across = Vec3.of(point.x, point.y, 0)
    section = replace(solid, extents=Vec3.of(solid.extents.x, FAR, solid.extents.z))
    distance, normal = _from_rounded_box(section, Vec3.of(across.length, 0, point.z))
    return distance, normal.x * across.normalised() + normal.z * AXES[2]


def _from_ellipsoid(solid: Solid, point: Vec3) -> tuple[Real, Vec3]:
    """To the tangent plane where the ray from the centre leaves it: exact near the surface."""
    shrink = reciprocals(solid.extents)
    return Face(point.stretched(shrink).normalised(), real(1)).distance(point, solid)


def nearest_face(
    features: Features,
    shape: Index,
    solid: Solid,
    point: Vec3,
    travel: Vec3,
    reach: Real,
    last: Face,
) -> Face:
    """The face of a hull, a height field or a mesh that a point is measured from.

    A mesh's must be within `reach` of the point's `travel`, and differ in normal from the `last`.
    """
    found, form = Variable(Face(_extents(solid), real(-FAR))), form_of(shape)
    if "hull" in features.met_shapes:
        with branch(form.equals(int(Form.HULL))):
            greatest = Variable(real(-FAR))
            for row in run_of("hull_first_plane", shape):
                face = table("hull_planes", Face)[row]
                distance = face.distance(point, solid)[0]
                found.set(where(distance > greatest.get(), face, found.get()))
                greatest.set(maximum(distance, greatest.get()))
    if "heightfield" in features.met_shapes:
        with branch(form.equals(int(Form.HEIGHTFIELD))):
            grid = Grid(replace(zero(Convex), extents=solid.extents, hull=shape.to_real()))
            edges = solid.extents - Vec3.of(1e-6, 1e-6, 0)
            place = grid.place(Vec3(*map(clip, point, -edges, edges)))
            cell = Node(floor(place.i), floor(place.j))
            with when((abs(point.x) <= solid.extents.x) & (abs(point.y) <= solid.extents.y)):
                is_upper = place.j - cell.j > place.i - cell.i
                found.set(Face.through(*grid.triangle(cell, is_upper), solid))
    if "mesh" in features.met_shapes:
        with branch(form.equals(int(Form.MESH))):
            least, known = Variable(real(FAR)), last.distance(ZERO, solid)[1]
            for corner, normal, distance in _triangles_ahead(shape, solid, point, travel, reach):
                with when((distance < least.get()) & (normal.dot(known) < _OTHER_FACE)):
                    least.set(distance)
                    found.set(Face.through(corner, normal, solid))
    return found.get()


def _triangles_ahead(
    shape: Index, solid: Solid, point: Vec3, travel: Vec3, reach: Real
) -> Iterator[tuple[Vec3, Vec3, Real]]:
    """Yield a corner, the normal and the distance of each triangle that the point is over.

    It may be over one now, or where its travel brings it nearest. Both sides count.
    """
    tree = mesh_tree.Roots.of(shape.to_real()).triangles
    near = mesh_tree.near_segment(point, point + travel, reach)
    for row in mesh_tree.rows(tree, solid.extents, near):
        corners = mesh_tree.corners(row, solid.extents)
        now = point_and_triangle([point, *corners])
        normal, height = where(now.height < 0, -1, 1) * now.face, abs(now.height)
        time = minimum(height / maximum(-normal.dot(travel), 1e-12), 1)
        later = point_and_triangle([point + time * travel, *corners])
        is_over: Mask = ~all_of(x.aside.length > _OVERHANG for x in (now, later))
        with when(is_over):
            yield corners.x, normal, height
