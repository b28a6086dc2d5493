"""The tables that `hulls.py` walks: each vertex's neighbours and faces.

They are made with elementwise arithmetic only, which rounds alike on every machine.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.model.model import Model
from surefoot.physics.layout import Tables

MAX_CORNERS = 32  # a face with more is outlined by some of them
# Vertices this near to a triangle's plane are one face with it. A body at rest sinks almost as far.
_NEARLY_FLAT, NEARLY_FLAT_SHARE = 1e-3, 0.05  # m, and at most this share of the extents


class Polygon(NamedTuple):
    normal: Floats
    corners: Floats  # anticlockwise about it; a hull's may lie a little below its plane
    anchor: Floats  # a point of that plane
    vertices: Integers = np.zeros(0, np.int64)  # of the hull's triangles that it stands for


class Hulls:
    """The hulls among some shapes. Their faces are numbered from `first_face`."""

    def __init__(self, model: Model, shapes: Integers, first_face: int) -> None:
        self._points, self._first_face = model.hull_vertices, first_face
        self.polygons: list[Polygon] = []
        self.inner_radius = np.ones(model.nshape)  # of a ball that fits inside
        # Pairs of a vertex and its neighbour, and of a vertex and its face.
        self._edges, self._faces = ([np.zeros((0, 2), np.int64)] for _ in range(2))
        starts, triangles = model.shape_vertex_start, model.hull_triangles
        self._starts, self.max_vertices = starts, int(np.diff(starts).max(initial=0))
        merged: dict[bytes, list[Polygon]] = {}  # robots repeat their meshes
        for shape in (shape for shape in shapes if model.shape_types[shape] == "hull"):
            start, stop = starts[shape : shape + 2].tolist()
            own = triangles[(start <= triangles[:, 0]) & (triangles[:, 0] < stop)]
            edges = own[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2) if len(own) else [(start, stop - 1)]
            self._edges += [np.array(edges), np.fliplr(edges)]
            given = self._points[start:stop], own - start, model.shape_size[shape]
            if (key := b"".join(each.tobytes() for each in given)) not in merged:
                merged[key] = _merge(*given)
            for polygon in merged[key]:
                number = np.full_like(polygon.vertices, len(self.polygons))
                self._faces.append(np.column_stack([polygon.vertices + start, number]))
                self.polygons.append(polygon)
            middle = np.array([math.fsum(each) for each in given[0].T.tolist()]) / (stop - start)
            depths = (_dot(each.normal, each.anchor - middle) for each in merged[key])
            self.inner_radius[shape] = max(0.0, min(map(float, depths), default=0.0))

    def tables(self) -> Tables:
        count, normals = len(self._points), [polygon.normal for polygon in self.polygons]
        vertices = np.zeros((count + 1, 8))
        vertices[:, 0:2], neighbours = _lists(self._edges, count + 1, self._points, 0)
        vertices[:, 2:4], faces = _lists(
            self._faces, count + 1, np.reshape(normals, (-1, 3)), self._first_face
        )
        vertices[vertices[:, 1] == 0] = 0
        vertices[:count, 4:7] = self._points
        np.maximum.at(vertices[:, 7], self._starts[:-1], np.diff(self._starts))
        return {
            "max_vertices": self.max_vertices,
            "hull_vertices": vertices,
            "hull_neighbours": neighbours,
            "hull_faces": faces,
        }


def _lists(pairs: list[Integers], count: int, vectors: Floats, first: int) -> tuple[Floats, Floats]:
    """Each vertex's first entry and number of entries; and each entry's vector and number."""
    width = max(1, len(vectors))
    rows, columns = np.divmod(np.unique(np.concatenate(pairs) @ [width, 1]), width)
    counts, entries = np.bincount(rows, minlength=count), np.c_[vectors[columns], first + columns]
    # The entries begin with a row of zeros, since no table may be empty.
    return np.c_[1 + np.cumsum(counts) - counts, counts], np.vstack([np.zeros(4), entries])


def _merge(points: Floats, triangles: Integers, size: Floats) -> list[Polygon]:
    """Grow a face from each triangle that is left, the largest first."""
    a, b, c = points[triangles.T]
    normals = np.cross(b - a, c - a)
    areas, polygons = np.sqrt(_dot(normals, normals)), []
    left = np.argsort(-areas, kind="stable")
    while len(left) and areas[seed := left[0]]:
        normal = normals[seed] / areas[seed]
        stretched = normal / np.maximum(size, 1e-9)
        thickness = min(_NEARLY_FLAT * math.sqrt(_dot(stretched, stretched)), NEARLY_FLAT_SHARE)
        is_near = _dot(normal, a[seed] - points) < thickness
        joins = is_near[triangles[left]].all(axis=1) & (_dot(normal, normals[left]) >= 0)
        ring = _outline(points[is_near], normal)
        kept = np.unique(np.arange(MAX_CORNERS) * len(ring) // MAX_CORNERS)
        polygons.append(Polygon(normal, ring[kept], a[seed], np.unique(triangles[left[joins]])))
        left = left[1:][~joins[1:]]
    return polygons


def _outline(points: Floats, normal: Floats) -> Floats:
    """The convex outline of points seen against `normal`, anticlockwise, by Andrew's algorithm."""
    across = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    xs, ys = (_dot(points, axis).tolist() for axis in (across, np.cross(normal, across)))
    flat = sorted(zip(xs, ys, itertools.count()))
    ring: list[int] = []
    for ordered in (flat, flat[::-1]):
        chain: list[tuple[float, float, int]] = []
        for x, y, row in ordered:
            while len(chain) > 1:
                (ax, ay, _), (bx, by, _) = chain[-2:]
                if (bx - ax) * (y - ay) > (by - ay) * (x - ax):
                    break
                chain.pop()
            chain.append((x, y, row))
        ring += [row for _, _, row in chain[:-1]]
    return points[ring]


def _dot(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2]
