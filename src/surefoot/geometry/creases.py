"""Where a triangle soup folds or ends. Its triangles may be wound either way.

This uses only elementwise arithmetic, which rounds alike on every machine.
"""

from typing import NamedTuple

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.geometry.meshes import Mesh
from surefoot.geometry.vectors import dot, normals_of, unit

NEIGHBOURS = 6  # how many neighbouring vertices are kept for each ridge
FLAT_ANGLE = 2e-3  # rad: a sharper fold is never put down to rounding
_ROUNDING = 1e-6, 4e-7  # of a file's coordinates: in m, and as a share of the greatest


class Creases(NamedTuple):
    """Edge k of a triangle runs from its corner k to the next."""

    # (triangles, 2, 3): each edge as seen from the front and from the back. It is the sine of the
    # fold, up to a right angle: positive if it is concave, −1 at a border and 0 where it is flat.
    folds: Floats
    ends: Integers  # (ridges, 2): a straight crease's two end vertices, or a corner's one twice
    neighbours: Integers  # (ridges, NEIGHBOURS): some other vertices of its triangles


def creases(mesh: Mesh) -> Creases:
    """Find the creases of a welded mesh that has no degenerate or repeated triangle."""
    points, triangles = mesh
    start, end, far = (np.roll(triangles, -k, axis=1).ravel() for k in range(3))
    start, end = np.minimum(start, end), np.maximum(start, end)
    order = np.argsort(keys := start * len(points) + end, kind="stable")
    _, firsts, sharing = np.unique(keys[order], return_index=True, return_counts=True)
    one, other = order[firsts], order[firsts + (sharing > 1)]  # two uses of each edge

    along = unit(points[end] - points[start])
    inward = points[far] - points[start]
    inward -= dot(inward, along)[:, None] * along
    width, inward = np.sqrt(dot(inward, inward)), unit(inward)
    normals = normals_of(points[triangles]).repeat(3, axis=0)
    rounding = _ROUNDING[0] + _ROUNDING[1] * np.abs(points).max()
    is_open = dot(inward[one], inward[other]) < 0
    sine = np.abs(dot(normals[one], inward[other]))
    is_flat = (sine < FLAT_ANGLE) & (sine * np.minimum(width[one], width[other]) < rounding)
    is_flat &= is_open & (sharing == 2)

    folds = np.zeros((len(start), 2))
    for own, next_to in ((one, other), (other, one)):
        rise = dot(normals[own], inward[next_to])
        fold = np.where(is_open, rise, np.sign(rise)) * (~is_flat & (sharing == 2))
        folds[own] = np.where(sharing[:, None] == 1, -1, np.c_[fold, -fold])

    one, other = one[~is_flat], other[~is_flat]
    edges = np.c_[start[one], end[one]]
    ends, member = _straight_runs(points, edges, inward[one], inward[other], rounding)
    sides = np.tile(np.c_[far[one], far[other]][member], NEIGHBOURS // 2)
    peaks = np.unique(ends)
    return Creases(
        folds.reshape(-1, 3, 2).swapaxes(1, 2),
        np.r_[ends, np.c_[peaks, peaks]],
        np.r_[sides, _neighbours(peaks, start[order[firsts]], end[order[firsts]])],
    )


def _straight_runs(
    points: Floats, edges: Integers, left: Floats, right: Floats, rounding: float
) -> tuple[Integers, Integers]:
    """Join the edges that continue one another, or a finely cut edge would be stiffer.

    Returns the two ends of each run, and one of its edges.
    """
    from scipy.sparse import coo_array  # slow to import, and few models need it
    from scipy.sparse.csgraph import connected_components

    vertices, count = edges.ravel(), len(edges)
    order = np.argsort(vertices, kind="stable")
    uses = order[np.bincount(vertices)[vertices[order]] == 2].reshape(-1, 2)
    a, b = uses.T // 2

    def alike(x: Floats, y: Floats) -> Floats:
        return np.asarray(dot(x - y, x - y) < FLAT_ANGLE**2)

    before, after = (unit(points[vertices[k ^ 1]] - points[vertices[k]]) for k in uses.T)
    same_sides = alike(left[a], left[b]) * alike(right[a], right[b])
    same_sides += alike(left[a], right[b]) * alike(right[a], left[b])
    joins = np.flatnonzero(alike(before, -after) * same_sides)
    links = coo_array((np.ones(len(joins)), (a[joins], b[joins])), shape=(count, count))
    runs, run = connected_components(links, directed=False)
    tips = np.setdiff1d(np.arange(2 * count), uses[joins])
    tips = tips[np.argsort(run[tips // 2], kind="stable")].reshape(-1, 2)
    ends = np.zeros((runs, 2), np.int64)
    ends[run[tips[:, 0] // 2]] = vertices[tips]

    # A run that bends a little at each vertex is a curve, and keeps its edges.
    origin, heading = points[ends[run, 0]], unit(points[ends[run, 1]] - points[ends[run, 0]])
    aside = np.cross(points[edges] - origin[:, None], heading[:, None])
    strays = (dot(aside, aside).max(axis=1) > rounding**2) | (ends[run, 0] == ends[run, 1])
    is_curved = np.isin(run, run[strays])
    kept = np.sort(tips[~is_curved[tips[:, 0] // 2], 0] // 2)
    return np.r_[ends[run[kept]], edges[is_curved]], np.r_[kept, np.flatnonzero(is_curved)]


def _neighbours(vertices: Integers, start: Integers, end: Integers) -> Integers:
    """For each vertex, `NEIGHBOURS` of those that share an edge with it, repeated if need be."""
    here, there = np.r_[start, end], np.r_[end, start]
    order = np.argsort(here, kind="stable")
    first, stop = np.searchsorted(here[order], [vertices, vertices + 1])
    picks = first[:, None] + np.arange(NEIGHBOURS) * (stop - first)[:, None] // NEIGHBOURS
    return np.asarray(there[order[picks]])
