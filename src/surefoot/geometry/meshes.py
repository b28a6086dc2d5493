"""Triangle meshes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surefoot.checks import Floats, Integers

_CONVEX_WITHIN = 1e-4  # of the hull's volume and area; files round their vertices


class Mesh(NamedTuple):
    vertices: Floats  # (vertices, 3)
    triangles: Integers  # (triangles, 3), anticlockwise from outside

    def welded(self) -> Mesh:
        """With equal vertices merged, and without those that no triangle uses."""
        corners = self.vertices[self.triangles.ravel()]
        vertices, numbers = np.unique(corners, axis=0, return_inverse=True)
        return Mesh(vertices, numbers.reshape(-1, 3))

    def is_convex(self) -> bool:
        """Whether it has the volume and the area of its hull. A flat mesh counts as convex."""
        from scipy.spatial import ConvexHull  # slow to import, and few models need it

        centred = self.vertices - self.vertices.mean(axis=0)
        if np.linalg.matrix_rank(centred, rtol=1e-6) < 3:
            return True
        hull, (a, b, c) = ConvexHull(centred), centred[self.triangles.T]
        normals = np.cross(b - a, c - a)
        measures = abs(np.vecdot(a, normals).sum()) / 6, np.linalg.norm(normals, axis=1).sum() / 2
        return np.allclose(measures, (hull.volume, hull.area), rtol=_CONVEX_WITHIN, atol=0)
