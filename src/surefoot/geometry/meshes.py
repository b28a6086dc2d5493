"""Triangle meshes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surefoot.checks import Floats, Integers

_CONVEX_WITHIN = 1e-4  # of the hull's volume and area; files round their vertices


class Mesh(NamedTuple):
    vertices: Floats  # (vertices, 3)
    triangles: Integers  # (triangles, 3), anticlockwise from outside

    @staticmethod
    def of_corners(corners: Floats) -> Mesh:
        """Make a mesh from the corners (n, 3, 3) of its triangles, merging equal vertices."""
        points = corners.reshape(-1, 3)
        firsts, numbers = _distinct_rows(points)
        return Mesh(points[firsts], numbers.reshape(-1, 3))

    def welded(self) -> Mesh:
        """With equal vertices merged, and without those that no triangle uses."""
        return Mesh.of_corners(self.vertices[self.triangles])

    def without_repeats(self) -> Mesh:
        """With only the first of the triangles that have the same vertices."""
        firsts, _ = _distinct_rows(np.sort(self.triangles, axis=1))
        return Mesh(self.vertices, self.triangles[np.sort(firsts)])

    def is_convex(self, *, if_flat: bool = True) -> bool:
        """Whether it has the volume and the area of its hull. A flat mesh gives `if_flat`."""
        from scipy.spatial import ConvexHull  # slow to import, and few models need it

        centred = self.vertices - self.vertices.mean(axis=0)
        if np.linalg.matrix_rank(centred, rtol=1e-6) < 3:
            return if_flat
        hull, (a, b, c) = ConvexHull(centred), centred[self.triangles.T]
        normals = np.cross(b - a, c - a)
        measures = abs(np.vecdot(a, normals).sum()) / 6, np.linalg.norm(normals, axis=1).sum() / 2
        return np.allclose(measures, (hull.volume, hull.area), rtol=_CONVEX_WITHIN, atol=0)


def _distinct_rows(rows: Floats | Integers) -> tuple[Integers, Integers]:
    """`np.unique`'s index and inverse for rows, which it takes several times as long to find."""
    order = np.lexsort(rows.T[::-1])
    is_new = np.r_[True, (rows[order[1:]] != rows[order[:-1]]).any(axis=1)][: len(rows)]
    numbers = np.zeros(len(rows), np.int64)
    numbers[order] = np.cumsum(is_new) - 1
    return order[is_new], numbers
