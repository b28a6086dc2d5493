"""Read a geometric prim, with its scale, as one of our shapes in a body's frame."""

from typing import NamedTuple

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.formats.usd.prim import VAST, Prim
from surefoot.formats.usd.reading import Reading, nearest_rotation
from surefoot.geometry.meshes import Mesh
from surefoot.geometry.polygons import triangulate
from surefoot.geometry.pose import Pose
from surefoot.geometry.solids import hull_triangles

_ROUND = ("Capsule", "Capsule_1", "Cylinder", "Cylinder_1", "Cone")
GEOMETRIES = ("Sphere", "Cube", *_ROUND, "Plane", "Mesh")
AXES = ("X", "Y", "Z")
_SIDES = 32  # of a cone's hull
_EQUAL = 1e-5  # between scales, which files hold as float32
_CORNERS: Floats = np.indices((2, 2, 2)).reshape(3, -1).T.astype(float) - 0.5


class Solid(NamedTuple):
    """A primitive with its `size` as for a shape, or a "mesh" with its vertices' `matrix`."""

    kind: str
    pose: Pose  # in the body
    size: Floats
    mesh: Mesh | None = None
    matrix: Floats = np.eye(3)  # from the mesh's vertices to the frame of `pose`, in m
    is_exact: bool = True  # or else its scale was more than the primitive can show


class Geometries:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._meshes: dict[int, Mesh] = {}  # instances share their values, and so their mesh

    def read(self, prim: Prim, body: Pose) -> Solid:
        """`body` is that frame's pose in the world."""
        matrix, offset = self._reading.affine(prim)
        matrix, offset = body.matrix.T @ matrix, body.inverse.apply(offset)
        if prim.type not in ("Sphere", "Cube", "Mesh"):  # ours lie along z
            shift = AXES.index(prim.choice("axis", AXES, "Z")) + 1
            matrix = matrix @ np.roll(np.eye(3), shift, axis=0)
        pose = Pose(offset, nearest_rotation(matrix))
        matrix = pose.matrix.T @ matrix
        scale = np.linalg.norm(matrix, axis=0)
        is_sheared = np.abs(np.abs(matrix) - np.diag(scale)).max() > _EQUAL * scale.max()
        if prim.type == "Plane":
            facing = Pose(rotation=np.eye(4)[int(matrix[2, 2] < 0)])  # a mirror turns it over
            return Solid("plane", pose @ facing, np.zeros(0))
        if prim.type == "Mesh":
            if id(prim.values) not in self._meshes:
                self._meshes[id(prim.values)] = _read_mesh(prim)
            return Solid("mesh", pose, np.zeros(0), self._meshes[id(prim.values)], matrix)
        if prim.type == "Cube":
            edge = prim.amount("size", 2)
            if is_sheared:
                return Solid("mesh", pose, np.zeros(0), _hull(_CORNERS), matrix * edge)
            return Solid("box", pose, scale * edge / 2)
        if prim.type == "Sphere":  # its image under any matrix is an ellipsoid
            axes, radii = np.eye(3), scale
            if is_sheared:
                axes, radii, _ = np.linalg.svd(matrix)
            radii = radii * prim.amount("radius", 1)
            if np.ptp(radii) <= _EQUAL * radii.max():
                return Solid("sphere", pose, np.median(radii)[None])
            return Solid("ellipsoid", pose @ Pose(rotation=nearest_rotation(axes)), radii)
        return _round_solid(prim, pose, matrix, bool(is_sheared))


def _round_solid(prim: Prim, pose: Pose, matrix: Floats, is_sheared: bool) -> Solid:
    kind, scale = prim.type.removesuffix("_1").lower(), np.linalg.norm(matrix, axis=0)
    usual = 0.5 if kind == "capsule" else 1.0
    half = prim.amount("height", 2 * usual) / 2
    ends = ("radiusBottom", "radiusTop") if prim.type.endswith("_1") else ("radius", "radius")
    bottom, top = (prim.amount(name, usual) for name in ends)
    top *= kind != "cone"
    if kind == "cone" or (kind == "cylinder" and bottom != top):
        return Solid("mesh", pose, np.zeros(0), _frustum(bottom, top, half), matrix)
    is_round = np.ptp(scale[: 3 if kind == "capsule" else 2]) <= _EQUAL * scale.max()
    size = np.array([max(bottom, top) * scale[:2].max(), half * scale[2]])
    return Solid(kind, pose, size, is_exact=bool(is_round) and bottom == top and not is_sheared)


def _frustum(bottom: float, top: float, half: float) -> Mesh:
    """A cone or a frustum as a hull. Its rings have the circles' areas, which keeps its mass."""
    angles = 2 * np.pi / _SIDES * np.arange(_SIDES)
    ring = np.c_[np.cos(angles), np.sin(angles), 0 * angles] * np.sinc(2 / _SIDES) ** -0.5
    ends = np.r_[bottom * ring - [0, 0, half], top * ring + [0, 0, half]]
    return _hull(np.unique(ends + 0.0, axis=0))


def _hull(corners: Floats) -> Mesh:
    return Mesh(corners, hull_triangles(corners))


def _read_mesh(prim: Prim) -> Mesh:
    points = prim.array("points")
    if points.ndim != 2 or points.shape[1] != 3 or not len(points):
        raise prim.error("the mesh has no points")
    if not (np.abs(points) <= VAST).all():
        raise prim.error(f"points must be finite, and within ±{VAST:g}")
    counts, corners = (prim.array(f"faceVertex{x}").ravel() for x in ("Counts", "Indices"))
    if not (counts >= 0).all() or (counts % 1).any() or counts.sum() != len(corners):
        raise prim.error(
            f"faceVertexCounts add up to {counts.sum():g}, but there are {len(corners)} "
            "faceVertexIndices"
        )
    if not ((corners >= 0) & (corners < len(points))).all():
        raise prim.error(f"faceVertexIndices must be from 0 to {len(points) - 1}")
    with prim.in_errors(ValueError):
        triangles = _triangles(points, counts.astype(np.int64), corners.astype(np.int64))
    is_left = prim.choice("orientation", ("rightHanded", "leftHanded"), "rightHanded")[0] == "l"
    return Mesh(points, triangles[:, ::-1] if is_left else triangles)


def _triangles(points: Floats, counts: Integers, corners: Integers) -> Integers:
    """A convex face becomes a fan. Only the others need a loop in Python."""
    found, starts = [np.zeros((0, 3), np.int64)], np.cumsum(counts) - counts
    for count in np.unique(counts[counts > 2]):
        faces = corners[starts[counts == count, None] + np.arange(count)]
        if count > 3:
            edges = np.roll(points[faces], -1, axis=1) - points[faces]
            turns = np.cross(edges, np.roll(edges, -1, axis=1))
            normals = np.cross(points[faces] - points[faces[:, :1]], edges).sum(1, keepdims=True)
            is_concave = (np.vecdot(turns, normals) < 0).any(axis=1)
            found += [x[np.array(triangulate(points[x].tolist()))] for x in faces[is_concave]]
            faces = faces[~is_concave]
        fan = np.c_[np.zeros(count - 2, int), np.arange(1, count - 1), np.arange(2, count)]
        found.append(faces[:, fan].reshape(-1, 3))
    return np.concatenate(found)
