"""The sizes, volumes and inertias of shapes."""

from typing import NamedTuple

import numpy as np

from surefoot.checks import Floats, Integers

# What the entries of `shape_size` mean. Capsules and cylinders lie along z, and a plane faces +z.
# A plane has no edges, but an MJCF range finder takes its positive entries for half-extents.
SIZE_MEANINGS = {
    "plane": (),
    "sphere": ("radius",),
    "capsule": ("radius", "half-length"),
    "cylinder": ("radius", "half-length"),
    "ellipsoid": ("semi-axis in x", "y", "z"),
    "box": ("half-extent in x", "y", "z"),
    "hull": ("half-extent in x", "y", "z"),
    "mesh": ("half-extent in x", "y", "z"),
    "heightfield": ("half-extent in x", "y", "greatest height or depth"),
}


class Solid(NamedTuple):
    """A shape of density 1, in its own frame."""

    volume: float
    centre: Floats
    inertia: Floats  # about the centre


def hull_corners(points: Floats) -> Floats:
    """Those of `points` that are corners of their convex hull, which may be flat."""
    from scipy.spatial import ConvexHull  # slow to import, and few models need it

    points = np.unique(points, axis=0)
    spanned = _in_own_span(points)
    if spanned.shape[1] < 2:
        return points[sorted({0, len(points) - 1})]  # sorted points on a line end at its ends
    return points[np.sort(ConvexHull(spanned).vertices)]


def hull_triangles(corners: Floats) -> Integers:
    """The surface of a hull, anticlockwise from outside. A flat one has two sides, a line none."""
    if len(corners) < 3 or (spanned := _in_own_span(corners)).shape[1] < 2:
        return np.zeros((0, 3), np.int64)

    from scipy.spatial import ConvexHull

    if spanned.shape[1] == 2:
        ring = ConvexHull(spanned).vertices
        fan = np.c_[np.full(len(ring) - 2, ring[0]), ring[1:-1], ring[2:]]
        return np.asarray(np.r_[fan, fan[:, ::-1]], np.int64)
    hull = ConvexHull(corners)
    a, b, c = corners[hull.simplices.T]
    is_inward = np.vecdot(np.cross(b - a, c - a), hull.equations[:, :3]) < 0
    return np.where(is_inward[:, None], hull.simplices[:, ::-1], hull.simplices).astype(np.int64)


def _in_own_span(points: Floats) -> Floats:
    """Coordinates in as few dimensions as the points spread in."""
    centred = points - points.mean(axis=0)
    _, spreads, axes = np.linalg.svd(centred, full_matrices=False)
    return np.asarray(centred @ axes[spreads > 1e-9 * spreads[0]].T)


def solid(kind: str, size: Floats, vertices: Floats) -> Solid:
    if kind in ("hull", "mesh"):
        return _hull_solid(vertices * size)
    if kind == "box":
        volume = 8 * size.prod()
        return Solid(volume, np.zeros(3), np.diag(volume / 3 * (size @ size - size**2)))
    if kind == "ellipsoid":
        volume = 4 / 3 * np.pi * size.prod()
        return Solid(volume, np.zeros(3), np.diag(volume / 5 * (size @ size - size**2)))
    if kind == "heightfield":
        return Solid(0.0, np.zeros(3), np.zeros((3, 3)))
    r, h = size[:2]  # a sphere is a capsule of no length
    tube = 2 * np.pi * r**2 * h
    ends = 0 if kind == "cylinder" else 4 / 3 * np.pi * r**3
    along = (tube / 2 + 0.4 * ends) * r**2
    across = tube * (r**2 / 4 + h**2 / 3) + ends * (0.4 * r**2 + h**2 + 0.75 * h * r)
    return Solid(tube + ends, np.zeros(3), np.diag([across, across, along]))


def _hull_solid(corners: Floats) -> Solid:
    import trimesh  # slow to import

    if np.linalg.matrix_rank(corners - corners.mean(axis=0)) < 3:
        return Solid(0.0, np.zeros(3), np.zeros((3, 3)))
    hull = trimesh.convex.convex_hull(corners)
    return Solid(float(hull.volume), np.array(hull.center_mass), np.array(hull.moment_inertia))


def support(kind: str, size: Floats, vertices: Floats, direction: Floats) -> float:
    """How far a shape reaches along a unit `direction` of its own frame."""
    if kind == "hull":
        return float((vertices @ (size * direction)).max())
    if kind == "box":
        return float(size @ np.abs(direction))
    if kind == "ellipsoid":
        return float(np.linalg.norm(size * direction))
    if kind == "sphere":
        return float(size[0])
    across = np.hypot(*direction[:2]) if kind == "cylinder" else 1.0
    return float(size[0] * across + size[1] * abs(direction[2]))


def point_inertia(offset: Floats) -> Floats:
    """The inertia of a unit mass at `offset`."""
    return np.asarray(offset @ offset * np.eye(3) - np.outer(offset, offset))


def nearest_physical_inertia(inertia: Floats) -> Floats | None:
    """The nearest inertia that a real body can have, or None if this one is such already.

    An inertia is physical when the second moments of mass, tr(I)/2 − I, are not negative. That
    covers negative principal moments and the triangle inequality alike.
    """
    moments, axes = np.linalg.eigh(np.trace(inertia) / 2 * np.eye(3) - inertia)
    if moments[0] >= -1e-9 * np.abs(moments).max():
        return None
    second = axes * np.maximum(moments, 0) @ axes.T
    return np.asarray(np.trace(second) * np.eye(3) - (second + second.T) / 2)
