"""Convex shapes at a pose: whether two overlap, and how deep one is in the ground."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefoot.checks import Floats
from surefoot.geometry import solids
from surefoot.geometry.pose import Pose, normalised

LEAST_OVERLAP = 1e-5  # m; shapes that are meant to be flush miss by less
_AXES = np.r_[np.eye(3), -np.eye(3)]
_MAX_STEPS = 100  # only a point within rounding of the surface takes so many
_STEEPEST = 1e4  # the greatest slope of a plane between a shape and a triangle
_CUTS = 160  # steps of the ellipsoid method, which find that slope to about 10⁻⁵


@dataclass(frozen=True)
class Convex:
    """A shape at a pose in the world."""

    kind: str
    size: Floats
    vertices: Floats  # of a hull, in units of its size
    pose: Pose

    def furthest(self, direction: Floats) -> Floats:
        """The point that reaches furthest along `direction`, or a point for each of its rows."""
        local, size = direction @ self.pose.matrix, self.size
        if self.kind == "hull":
            point = size * self.vertices[np.argmax((size * local) @ self.vertices.T, axis=-1)]
        elif self.kind == "box":
            point = size * np.sign(local)
        elif self.kind == "ellipsoid":
            point = size * normalised(size * local)
        else:
            point = size[0] * normalised(local * [1, 1, self.kind != "cylinder"])
            point[..., 2] += 0 if self.kind == "sphere" else size[1] * np.sign(local[..., 2])
        return np.asarray(self.pose.position + point @ self.pose.matrix.T)

    def bounds(self) -> tuple[Floats, Floats]:
        """The lowest and the highest corner of the box round it, in world axes."""
        reach = np.array([axis @ self.furthest(axis) for axis in _AXES])
        return -reach[3:], reach[:3]


def overlap(one: Convex, other: Convex, depth: float = LEAST_OVERLAP) -> bool:
    """Whether they still meet when one is moved by `depth` either way along each axis.

    So it is true of shapes that are deeper in each other than `depth`, and false below depth / √3.
    """

    def furthest(direction: Floats) -> Floats:
        return one.furthest(direction) - other.furthest(-direction)

    return all(_contains(furthest, depth * axis, 1e-2 * depth) for axis in _AXES)


def meets_triangles(shape: Convex, corners: Floats, depth: float) -> bool:
    """Whether the shape overlaps any triangle. `corners` is (count, 3, 3), in the world."""
    low, high = shape.bounds()
    corners = corners[((corners.min(axis=1) < high) & (low < corners.max(axis=1))).all(axis=1)]
    # Try cheap separating axes first: each triangle's normal, and the direction to its middle.
    normals = normalised(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    towards = normalised(corners.mean(axis=1) - (low + high) / 2)
    ways = np.stack([normals, -normals, towards], axis=1)
    for k, triangle in enumerate(corners):
        depths = np.vecdot(shape.furthest(ways[k]), ways[k]) - (triangle @ ways[k].T).min(axis=0)
        if depths.min() <= depth:
            continue
        if overlap(shape, Convex("hull", np.ones(3), triangle, Pose()), depth):
            return True
    return False


def _contains(furthest: Callable[[Floats], Floats], point: Floats, tolerance: float) -> bool:
    """Gilbert, Johnson and Keerthi's search for a plane between a point and a convex set."""
    from scipy.optimize import nnls  # slow to import, and few models need it

    corners, direction = np.zeros((0, 3)), point
    for _ in range(_MAX_STEPS):
        corner = furthest(direction) - point
        if corner @ direction < 0:
            return False
        corners = np.vstack([corners, corner])
        # Scaled to sum to 1, these weights give the corners' nearest mixture to the point.
        system = np.vstack([corners.T / (np.abs(corners).max() or 1), np.ones(len(corners))])
        weights = nnls(system, np.array([0.0, 0, 0, 1]), maxiter=100)[0]
        direction = -weights @ corners / weights.sum()
        if np.linalg.norm(direction) <= tolerance:
            break
        corners = corners[weights > 0]
    return True


def depth_in_plane(shape: Convex, plane: Pose) -> float:
    up = plane.matrix[:, 2]
    reach = solids.support(shape.kind, shape.size, shape.vertices, -up @ shape.pose.matrix)
    return reach - float(up @ (shape.pose.position - plane.position))


def depth_in_field(shape: Convex, field: Convex, heights: Floats, least: float) -> float:
    """How far the shape must rise to clear a height field, or `least` if that is more.

    Any plane that rests on a triangle gives a lift that is enough to clear it. That lift is convex
    in the plane's slope, so the ellipsoid method finds the least, for all triangles at once.
    """

    def furthest(directions: Floats) -> Floats:
        points = shape.furthest(directions @ field.pose.matrix.T)
        return (points - field.pose.position) @ field.pose.matrix

    low, high = (furthest(sign * np.eye(3)).diagonal() for sign in (-1, 1))
    triangles = _triangles_under(low, high, field.size, heights)
    count = len(triangles)
    lifts, normals = np.full(count, np.inf), np.tile([0.0, 0, 1], (count, 1))
    spans = np.tile(_STEEPEST * np.eye(2), (count, 1, 1))  # from the unit disc to each ellipse
    for _ in range(_CUTS):
        if not len(triangles):
            break
        highest = np.vecdot(triangles, normals[:, None]).argmax(axis=1)
        gaps = triangles[np.arange(len(highest)), highest] - furthest(-normals)
        lifts = np.minimum(lifts, np.vecdot(gaps, normals))
        cuts = gaps[:, None, :2] @ spans
        cuts /= np.maximum(np.linalg.norm(cuts, axis=2, keepdims=True), 1e-100)
        moves = spans @ cuts.mT
        normals[:, :2] -= moves[..., 0] / 3
        spans = 2 / np.sqrt(3) * (spans + (1 / np.sqrt(3) - 1) * moves @ cuts)
        kept = lifts > least
        triangles, lifts, normals, spans = triangles[kept], lifts[kept], normals[kept], spans[kept]
    return float(lifts.max(initial=least))


def _triangles_under(low: Floats, high: Floats, size: Floats, heights: Floats) -> Floats:
    """The corners of a height field's triangles under a box, as (count, 3, 3)."""
    counts = np.array(heights.shape) - 1
    cell = 2 * np.maximum(size[:2], 1e-9) / counts
    start = np.floor((low[:2] + size[:2]) / cell).clip(0, counts).astype(np.int64)
    stop = np.ceil((high[:2] + size[:2]) / cell).clip(0, counts).astype(np.int64)
    cells = np.mgrid[start[0] : stop[0], start[1] : stop[1]].reshape(2, -1).T
    halves = np.array([[[0, 0], [1, 0], [1, 1]], [[0, 0], [0, 1], [1, 1]]])
    nodes = (cells[:, None, None] + halves).reshape(-1, 3, 2)
    return np.dstack([nodes * cell - size[:2], size[2] * heights[nodes[..., 0], nodes[..., 1]]])
