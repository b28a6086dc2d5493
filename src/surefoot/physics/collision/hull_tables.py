"""The tables that `hulls.py` reads: each hull's cube map, and each vertex's edges and faces.

They are made with elementwise arithmetic only, which rounds alike on every machine.
"""

import itertools
import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from surefoot.checks import Floats, Integers
from surefoot.geometry.elements import length
from surefoot.geometry.vectors import dot
from surefoot.model.geometries import Geometries
from surefoot.model.model import Model
from surefoot.physics.collision.cube_map import NEIGHBOURS, THINNEST, CubeMap, Lists
from surefoot.physics.layout import Tables

MAX_CORNERS = 32  # a face with more is outlined by some of them
# Vertices this near to a triangle's plane are one face with it. A body at rest sinks almost as far.
_NEARLY_FLAT, NEARLY_FLAT_SHARE = 1e-3, 0.05  # m, and at most this share of the extents
_NAMES = "maps", "cells", "fours", "entries", "edges", "vertex_faces", "faces"
# A cache. A model with variants may have thousands of hulls, and a simulator builds its tables anew
# for each set of overridden parameters.
_built: "WeakKeyDictionary[Model, dict[bytes, _Hull]]" = WeakKeyDictionary()


class Polygon(NamedTuple):
    normal: Floats
    corners: Floats  # anticlockwise about it; a hull's may lie a little below its plane
    anchor: Floats  # a point of that plane
    vertices: Integers = np.zeros(0, np.int64)  # of the hull's triangles that it stands for


class Hulls:
    """The hulls among some shapes, each mesh once. Only those of `with_faces` get faces."""

    def __init__(self, model: Model, shapes: Integers, with_faces: Integers) -> None:
        forms = Geometries.of(model)
        types, spares = np.array(forms.shape_types, str), np.arange(model.nshape, len(forms))
        # A hull may take any spare geometry.
        shapes, with_faces = (
            np.r_[each, spares] if "hull" in types[each] else each for each in (shapes, with_faces)
        )
        self.number = np.arange(float(len(forms)))  # of each geometry's hull, or else its own
        self.inner_radius = np.ones(len(forms))  # of a ball that fits inside
        self.max_weighted = np.zeros(len(forms), np.int64)  # vertices, in any direction
        self.inner_radius[types == "mesh"] = 0
        self._hulls: list[_Hull] = []
        known: dict[bytes, int] = {}
        built = _built.setdefault(model, {}) if model.nspare else {}
        starts, triangles = forms.shape_vertex_start, forms.hull_triangles
        has_faces = np.isin(np.arange(len(forms)), with_faces)
        for shape in (shape for shape in shapes if types[shape] == "hull"):
            start, stop = starts[shape : shape + 2].tolist()
            own = triangles[(start <= triangles[:, 0]) & (triangles[:, 0] < stop)] - start
            given = forms.hull_vertices[start:stop], own, forms.shape_size[shape], has_faces[shape]
            if (key := b"".join(each.tobytes() for each in given)) not in known:
                known[key] = len(self._hulls)
                self._hulls.append(built.setdefault(key, built.get(key) or _Hull(*given)))
            self.number[shape], hull = known[key], self._hulls[known[key]]
            self.inner_radius[shape] = hull.inner_radius
            self.max_weighted[shape] = hull.map.weighted.counts.max()
        most = self.max_weighted[spares].max(initial=0)
        self.max_weighted = np.maximum(self.max_weighted, most)[: model.nshape]
        self.polygons = [polygon for hull in self._hulls for polygon in hull.polygons]

    def tables(self, first_face: int) -> Tables:
        """Their faces are numbered from `first_face`."""
        maps, cells, fours, entries, edges, lists, faces = (
            GrowingTable(n) for n in (2, 4, 16, 4, 3 + 3 * NEIGHBOURS, 2, 4)
        )
        for hull in self._hulls:
            maps.add([[cells.count, hull.map.resolution]])
            numbered = np.c_[hull.points, edges.count + np.arange(len(hull.points))]
            far, near = _in_fours(hull.map.farthest), hull.map.weighted
            cells.add(np.c_[_runs(fours.count, far.counts), _runs(entries.count, near.counts)])
            fours.add(numbered[far.vertices].reshape(-1, 16))
            entries.add(numbered[near.vertices])
            inverse_size = np.broadcast_to(1 / hull.map.size, hull.points.shape)
            edges.add(np.c_[inverse_size, hull.map.edges.reshape(len(hull.points), -1)])
            vertex, face = hull.incidences()
            counts = np.bincount(vertex, minlength=len(hull.points))
            lists.add(_runs(faces.count, counts))
            normals = np.reshape([polygon.normal for polygon in hull.polygons], (-1, 3))
            faces.add(np.c_[normals[face], first_face + face])
            first_face += len(hull.polygons)
        named = zip(_NAMES, (maps, cells, fours, entries, edges, lists, faces), strict=True)
        insides = [np.r_[hull.middle, hull.inner_radius] for hull in self._hulls]
        return {f"hull_{name}": rows.whole() for name, rows in named} | {
            "shape_hull": self.number,
            "shape_inner_radius": self.inner_radius,
            "hull_insides": np.array([*insides, [0] * 4], float),
            "max_weighted": max(1, int(self.max_weighted.max(initial=0))),
        }


class _Hull:
    def __init__(self, points: Floats, triangles: Integers, size: Floats, has_faces: bool) -> None:
        self.points, self.map = points, CubeMap(points, triangles, size)
        self.polygons = _merge(points, triangles, size) if has_faces else []
        self.middle = np.array([math.fsum(each) for each in points.T.tolist()]) / len(points)
        depths = (dot(each.normal, each.anchor - self.middle) for each in self.polygons)
        self.inner_radius = max(0.0, min(map(float, depths), default=0.0))

    def incidences(self) -> tuple[Integers, Integers]:
        """Each vertex with each of its faces, in order."""
        vertex = np.concatenate([np.zeros(0, np.int64), *(each.vertices for each in self.polygons)])
        face = np.repeat(np.arange(len(self.polygons)), [len(x.vertices) for x in self.polygons])
        order = np.argsort(vertex, kind="stable")
        return vertex[order], face[order]


class GrowingTable:
    """A table that grows. It ends with a row of zeros, since no table may be empty."""

    def __init__(self, width: int) -> None:
        self._parts, self.count = [np.zeros((1, width))], 0

    def add(self, rows: ArrayLike) -> None:
        self._parts.insert(-1, part := np.asarray(rows, float))
        self.count += len(part)

    def whole(self) -> Floats:
        return np.concatenate(self._parts)


def _in_fours(lists: Lists) -> Lists:
    """Pad each list to a multiple of four by repeating its last vertex, and count in fours."""
    fours, repeats = -(-lists.counts // 4), np.ones(len(lists.vertices), np.int64)
    repeats[np.cumsum(lists.counts) - 1] += 4 * fours - lists.counts
    return Lists(fours, lists.vertices.repeat(repeats))


def _runs(first: int, counts: Integers) -> Integers:
    return np.asarray(np.c_[first + np.cumsum(counts) - counts, counts])


def _merge(points: Floats, triangles: Integers, size: Floats) -> list[Polygon]:
    """Merge triangles into faces. Each grows from the largest triangle that is left."""
    a, b, c = points[triangles.T]
    normals = np.cross(b - a, c - a)
    areas, polygons = length(normals), []
    left = np.argsort(-areas, kind="stable")
    while len(left) and areas[seed := left[0]]:
        normal = normals[seed] / areas[seed]
        stretched = normal / np.maximum(size, THINNEST)
        thickness = min(_NEARLY_FLAT * math.sqrt(dot(stretched, stretched)), NEARLY_FLAT_SHARE)
        is_near = dot(normal, a[seed] - points) < thickness
        # A sliver round a corner is near too, but its vertices would lose their own face.
        is_aligned = dot(normal, normals[left]) >= areas[left] / 2
        joins = is_near[triangles[left]].all(axis=1) & is_aligned
        ring = _outline(points[is_near], normal)
        kept = np.unique(np.arange(MAX_CORNERS) * len(ring) // MAX_CORNERS)
        polygons.append(Polygon(normal, ring[kept], a[seed], np.unique(triangles[left[joins]])))
        left = left[1:][~joins[1:]]
    return polygons


def _outline(points: Floats, normal: Floats) -> Floats:
    """The convex outline of points seen against `normal`, anticlockwise, by Andrew's algorithm."""
    across = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    xs, ys = (dot(points, axis).tolist() for axis in (across, np.cross(normal, across)))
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
