"""For each cell of a cube map of directions, the vertices of a hull that matter there.

One list holds the vertices that can be the support point for a direction of the cell. The other
holds those that can have a weight there; see `hulls.py`. Everything is in units of the hull's
extents, and takes only elementwise arithmetic, which rounds alike on every machine.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.checks import Floats, Integers
from surefoot.geometry.elements import length

# A vertex has no weight once a neighbour is further out by this slope, which grows with the edge's
# length over the hull's middle extent.
_LEAST_SLOPE, _SLOPE_PER_LENGTH = 0.02, 0.3
THINNEST = 1e-9  # m, added to the extents, which may be zero
NEIGHBOURS = 8  # only this many of a vertex's nearest neighbours affect its weight
_MAX_HALVINGS = 4  # of the cube's sides
_QUARTERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])

# Takes each entry's vertex, the (3, 4, entries) corners of its cell, and each cell's first entry.
_Test = Callable[[Integers, Floats, Integers], NDArray[np.bool]]


class Lists(NamedTuple):
    counts: Integers  # of each cell
    vertices: Integers


class CubeMap:
    def __init__(self, points: Floats, triangles: Integers, size: Floats) -> None:
        self._points, self.size = points, size + THINNEST
        self._halvings = min(_MAX_HALVINGS, ((len(points) - 1).bit_length()) // 2)
        self.resolution = 2**self._halvings
        self.edges = _scaled_edges(points, triangles, size)  # (vertices, neighbours, 3), or zeros
        self.farthest, self.weighted = self._lists(self._may_lead), self._lists(self._may_count)

    def _lists(self, is_kept: _Test) -> Lists:
        """Refine the map by halving. A cell's four children test only the vertices that it kept."""
        cell, vertex = np.divmod(np.arange(6 * len(self._points)), len(self._points))
        for size in (2**k for k in range(self._halvings + 1)):
            if size > 1:
                row, column = np.divmod(cell, size // 2)
                cell = np.concatenate([(2 * row + i) * size + 2 * column + j for i, j in _QUARTERS])
                vertex = np.tile(vertex, 4)
            starts = np.flatnonzero(np.diff(cell, prepend=-1))
            kept = is_kept(vertex, _corners(size).take(cell, axis=2), starts)
            cell, vertex = cell[kept], vertex[kept]
        order = np.argsort(cell, kind="stable")
        return Lists(np.bincount(cell, minlength=6 * self.resolution**2), vertex[order])

    def _may_lead(self, vertex: Integers, corners: Floats, starts: Integers) -> NDArray[np.bool]:
        """A vertex that another beats at all four corners is beaten all over the cell."""
        heights = _along(corners, self._points.T.take(vertex, axis=1))
        counts, entries = np.diff(starts, append=len(vertex)), np.arange(len(vertex))
        is_kept = np.ones(len(vertex), bool)
        for own in (*heights, heights[0] + heights[3]):
            is_top = own == np.maximum.reduceat(own, starts).repeat(counts)
            top = np.maximum.reduceat(entries * is_top, starts)
            is_kept &= (heights >= heights[:, top].repeat(counts, axis=1)).any(axis=0)
        return is_kept

    def _may_count(self, vertex: Integers, corners: Floats, _: Integers) -> NDArray[np.bool]:
        """A vertex has no weight in a cell if one edge takes it all at each of the four corners."""
        real = corners / self.size[:, None, None]
        corners = (corners / np.sqrt(_along(real, real))).astype(np.float32)  # of unit normals
        is_kept = np.ones(len(vertex), bool)
        for edges in np.ascontiguousarray(self.edges.transpose(1, 2, 0), np.float32):
            is_kept &= (_along(corners, edges.take(vertex, axis=1)) < 1).any(axis=0)
        return is_kept


def _along(corners: Floats, vectors: Floats) -> Floats:
    return np.asarray(corners[0] * vectors[0] + corners[1] * vectors[1] + corners[2] * vectors[2])


@cache
def _corners(size: int) -> Floats:
    """The cells' corners, of shape (3, 4, cells). Face 2k faces along axis k, 2k + 1 against."""
    face, i, j = np.indices((6, size, size)).reshape(3, -1)
    across = (np.c_[i, j] + _QUARTERS[:, None]) * (2 / size) - 1
    local = np.dstack([np.broadcast_to(1 - 2 * (face % 2), across.shape[:2]), across])
    turned = np.take_along_axis(local, (np.arange(3) - face[None, :, None] // 2) % 3, axis=2)
    return np.ascontiguousarray(turned.transpose(2, 0, 1))


def _scaled_edges(points: Floats, triangles: Integers, size: Floats) -> Floats:
    """Each vertex's shortest edges, each divided by the rise, in m, that zeroes its weight."""
    pairs = triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    start, end = np.divmod(np.unique(np.r_[pairs, pairs[:, ::-1]] @ [len(points), 1]), len(points))
    edges = points[end] - points[start]
    lengths = length(edges * size)
    order = np.lexsort((lengths, start))
    rank = np.arange(len(start)) - np.searchsorted(start, start)
    slopes = _LEAST_SLOPE + _SLOPE_PER_LENGTH * lengths / (np.median(size) + THINNEST)
    scaled = np.where(slopes[:, None] < 1, edges / np.maximum(slopes * lengths, 1e-30)[:, None], 0)
    found, is_near = np.zeros((len(points), NEIGHBOURS, 3)), rank < NEIGHBOURS
    found[start[is_near], rank[is_near]] = scaled[order][is_near]
    return found
