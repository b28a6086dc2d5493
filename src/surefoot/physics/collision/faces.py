"""The flat piece that a shape turns towards another: a polygon, a segment, or only a point."""

import math
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import Mask, Real, Variable, sqrt, table, when, where
from surefoot.physics.collision import hulls
from surefoot.physics.collision.convex import Convex, Form
from surefoot.physics.collision.hull_tables import Polygon
from surefoot.physics.features import Features
from surefoot.physics.layout import Tables
from surefoot.physics.vectors import Components, Mat3, Vec3

# Rows of the table of faces. A strip is a segment with a little width, so that it can clip another.
# A cylinder's two caps are polygons inscribed in the rim, and the two after them circumscribe it.
POINT, SEGMENT, STRIP, CAPS, BOX_FACES, HULL_FACES = 0, 1, 2, 3, 7, 13
FLAT_CAP = 0.2  # rad: a cylinder that tilts more than this touches with its side's end
STRIP_WIDTH = 0.02  # of the two shapes' radii
_UPRIGHT = 2e-3  # rad: a cap that tilts more than this is turned to have a corner lowest

_HALF_ROOT_3 = math.sqrt(3) / 2
_QUARTER = np.array([1, _HALF_ROOT_3 + 0.5j, 0.5 + _HALF_ROOT_3 * 1j])
_RIM = np.concatenate([_QUARTER * turn for turn in (1, 1j, -1, -1j)])
_ROUND_THE_RIM = math.sqrt(6) - math.sqrt(2)  # 1 / cos 15°
_SQUARE = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])


@dataclass(slots=True)
class _Face:
    first_corner: Real
    corners: Real
    normal: Vec3
    anchor: Vec3


@dataclass(slots=True)
class Corner(Components[Vec3]):
    """A corner of a face, and those on either side of it."""

    before: Vec3
    here: Vec3
    after: Vec3


@dataclass(slots=True)
class Outline:
    """A face of a shape's core. Its corners run anticlockwise about its normal."""

    centre: Vec3
    basis: Mat3  # takes a point in units of the extents to its offset from the centre
    normal: Vec3  # zero if the face has no area
    anchor: Vec3  # a point of its plane
    first_corner: Real
    corners: Real

    def corner(self, number: Real) -> Corner:
        """A `number` past the last corner gives the first again."""
        row = self.first_corner + where(number < self.corners, number, 0)
        corner = table("face_corners", Corner)[row]
        return Corner(*(self.centre + self.basis @ each for each in corner))


def face_towards(shape: Convex, direction: Vec3, witness: Vec3, features: Features) -> Real:
    """The row of the face that holds `witness`, the shape's farthest point along `direction`."""
    local = shape.axes.transposed @ direction
    size = abs(local)
    axis = where((size.x >= size.y) & (size.x >= size.z), 0, where(size.y >= size.z, 1, 2))
    lean = where(axis == 0, local.x, where(axis == 1, local.y, local.z))
    face = where(shape.is_a(Form.BOX), BOX_FACES + 2 * axis + where(lean < 0, 1, 0), POINT)
    is_end_on = local.x * local.x + local.y * local.y < FLAT_CAP**2
    end = where(shape.is_a(Form.CYLINDER), where(local.z < 0, CAPS + 1, CAPS), POINT)
    face = where(shape.is_a(Form.CAPSULE, Form.CYLINDER), where(is_end_on, end, SEGMENT), face)
    if "hull" not in features.families:
        return face
    found = Variable(face)
    with when(shape.is_a(Form.HULL)):
        found.set(hulls.face_towards(shape.hull, witness, local, shape.extents))
    return found.get()


def as_window(row: Real, gives_normal: Mask) -> Real:
    """The row to use when a face clips another, as the *window* of `manifold.py`.

    A segment becomes a strip. A cap that gives the normal must cover the whole of its disc.
    """
    is_cap = (row >= CAPS) & (row < CAPS + 2)
    return where(row == SEGMENT, STRIP, where(is_cap & gives_normal, row + 2, row))


def outline(shape: Convex, row: Real, direction: Vec3, other: Convex) -> Outline:
    """Place a face. A capsule or cylinder is turned about its axis until x faces `direction`."""
    face, (x, y, z) = table("faces", _Face)[row], shape.axes
    along, across = x.dot(direction), y.dot(direction)
    tilt = along * along + across * across
    turns = shape.is_a(Form.CAPSULE, Form.CYLINDER) & (tilt > _UPRIGHT**2)
    scale = 1 / sqrt(where(turns, tilt, 1))
    x = where(turns, scale * (along * x + across * y), x)
    axes = Mat3(x, z.cross(x), z)
    radii = shape.radius + shape.extents.x + other.radius + other.extents.x
    width = where(row < CAPS, STRIP_WIDTH * radii + 1e-6, shape.extents.y)
    extents = Vec3(shape.extents.x, width, shape.extents.z)
    normal = axes @ face.normal.stretched(extents.cofactors).normalised()
    basis = Mat3(*(extent * axis for extent, axis in zip(extents, axes, strict=True)))
    anchor = shape.centre + basis @ face.anchor
    return Outline(shape.centre, basis, normal, anchor, face.first_corner, face.corners)


def tables(of_hulls: list[Polygon], max_weighted: int) -> Tables:
    def square_on(axis: int, sign: int, ring: np.ndarray) -> Polygon:
        corners = np.c_[np.full(len(ring), sign), ring.real, sign * ring.imag]
        middle = sign * np.eye(3)[axis]
        return Polygon(middle, np.roll(corners, axis, axis=1), middle)

    polygons = [
        Polygon(np.zeros(3), np.zeros((0, 3)), np.zeros(3)),
        square_on(0, 1, np.array([1j, -1j])),
        square_on(0, 1, _SQUARE),
        *(square_on(2, sign, scale * _RIM) for scale in (1, _ROUND_THE_RIM) for sign in (1, -1)),
        *(square_on(axis, sign, _SQUARE) for axis in range(3) for sign in (1, -1)),
        *of_hulls,
    ]
    counts = np.array([len(each.corners) for each in polygons])
    rings = (each.corners for each in polygons)
    triples = [np.hstack([np.roll(ring, k, axis=0) for k in (1, 0, -1)]) for ring in rings]
    planes = [np.concatenate([each.normal, each.anchor]) for each in polygons]
    most = int(counts.max())
    return {
        "faces": np.c_[np.cumsum(counts) - counts, counts, planes],
        "face_corners": np.concatenate(triples),
        "max_corners": most,
        "outline_slots": 2 * most + 2,
        "spots": 2 * most + max_weighted + 2,
        "outline_rows": (most + 1) * (2 * most + 2),
    }
