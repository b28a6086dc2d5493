"""How far a convex shape must rise to leave a plane or a height field."""

import numpy as np

from surefoot.checks import Floats
from surefoot.geometry import solids
from surefoot.geometry.convex import Convex
from surefoot.geometry.pose import Pose

_STEEPEST = 1e4  # the greatest slope of a plane between a shape and a triangle
_CUTS = 160  # which narrow that down to about 10⁻⁵


def depth_in_plane(shape: Convex, plane: Pose) -> float:
    up = plane.matrix[:, 2]
    reach = solids.support(shape.kind, shape.size, shape.vertices, -up @ shape.pose.matrix)
    return reach - float(up @ (shape.pose.position - plane.position))


def depth_in_field(shape: Convex, field: Convex, heights: Floats, least: float) -> float:
    """The depth, or `least` if that is more.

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
    """The corners of those under a box, as (count, 3, 3)."""
    counts = np.array(heights.shape) - 1
    cell = 2 * np.maximum(size[:2], 1e-9) / counts
    start = np.floor((low[:2] + size[:2]) / cell).clip(0, counts).astype(np.int64)
    stop = np.ceil((high[:2] + size[:2]) / cell).clip(0, counts).astype(np.int64)
    cells = np.mgrid[start[0] : stop[0], start[1] : stop[1]].reshape(2, -1).T
    halves = np.array([[[0, 0], [1, 0], [1, 1]], [[0, 0], [0, 1], [1, 1]]])
    nodes = (cells[:, None, None] + halves).reshape(-1, 3, 2)
    return np.dstack([nodes * cell - size[:2], size[2] * heights[nodes[..., 0], nodes[..., 1]]])
