"""The vertices and faces of hulls, and walks over them. All is in units of a hull's extents.

Tables are made with elementwise arithmetic only, which rounds alike on every machine.
"""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.compiler import (
    Mask,
    Real,
    Variable,
    argument,
    choose,
    leave_unless,
    loop,
    maximum,
    own_loop,
    real,
    table,
    when,
)
from surefoot.model.model import Model
from surefoot.physics.layout import Tables
from surefoot.physics.vectors import Vec3

MAX_CORNERS = 32  # a face with more is outlined by some of them
# Vertices this near to a triangle's plane are one face with it. A body at rest sinks almost as far.
_NEARLY_FLAT, _NEARLY_FLAT_SHARE = 1e-3, 0.05  # m, and at most this share of the extents
_TILT = 1e-3  # rad: more than the error of the search for the normal, in either precision


@dataclass(slots=True)
class _Vertex:
    first_neighbour: Real
    neighbours: Real
    first_face: Real
    faces: Real
    unit: Vec3
    siblings: Real  # in a hull's first row, how many it has


@dataclass(slots=True)
class _Lead:
    """A neighbour's place or a face's normal, and its row."""

    vector: Vec3
    row: Real


class Polygon(NamedTuple):
    normal: Floats
    corners: Floats  # anticlockwise about it; a hull's may lie a little below its plane
    anchor: Floats  # a point of that plane


def climb(is_hull: Mask, slope: Vec3, otherwise: Vec3, start: Real) -> tuple[Vec3, Real]:
    """The vertex that is highest on `slope`, and its row."""
    best = Variable(_Lead(otherwise, start))
    with when(is_hull):
        best.set(_summit(slope, start))
    return best.get().vector, best.get().row


def _summit(slope: Vec3, start: Real) -> _Lead:
    """On a convex hull, going uphill always finds the top."""
    vertices = table("hull_vertices", _Vertex)
    best, moved = Variable(_Lead(vertices[start].unit, start)), Variable(start >= 0)
    for _ in loop(0, argument("most_vertices")):
        leave_unless(moved.get().any())
        with when(moved.get()):
            row = best.get().row
            vertex = vertices[row]
            for k in own_loop(vertex.neighbours):
                lead = table("hull_neighbours", _Lead)[vertex.first_neighbour + k.to_real()]
                is_higher = slope.dot(lead.vector) > slope.dot(best.get().vector)
                best.set(choose(is_higher, lead, best.get()))
            moved.set(best.get().row != row)
    return best.get()


def vertex_count(first_row: Real) -> Real:
    return table("hull_vertices", _Vertex)[first_row].siblings


def vertex(row: Real) -> Vec3:
    return table("hull_vertices", _Vertex)[row].unit


def face_towards(start: Real, witness: Vec3, direction: Vec3, extents: Vec3) -> Real:
    """Of the faces that hold `witness`, that which looks most along `direction`.

    The vertices round the witness, of which `start` is one, are equally high, and two faces may be
    equally well aligned. A slight tilt decides, or else rounding would and the force would flicker.
    """
    direction += _TILT * witness
    row = _summit(direction.stretched(extents), start).row
    vertex, face, best = (
        table("hull_vertices", _Vertex)[row],
        Variable(real(0)),
        Variable(real(-1e9)),
    )
    for k in own_loop(vertex.faces):
        lead = table("hull_faces", _Lead)[vertex.first_face + k.to_real()]
        alignment = lead.vector.stretched(extents.cofactors).normalised().dot(direction)
        astray = abs(lead.vector.dot(witness - vertex.unit))
        score = alignment - 100 * maximum(astray - _NEARLY_FLAT_SHARE, 0)
        with when(score > best.get()):
            face.set(lead.row)
            best.set(score)
    return face.get()


class Hulls:
    """The hulls among some shapes. Their faces are numbered from `first_face`."""

    def __init__(self, model: Model, shapes: Integers, first_face: int) -> None:
        self._points, self._first_face = model.hull_vertices, first_face
        self.polygons: list[Polygon] = []
        self.inner_radius = np.ones(model.nshape)  # of a ball that fits inside
        self._neighbours: dict[int, set[int]] = defaultdict(set)
        self._faces: dict[int, list[int]] = defaultdict(list)
        starts, triangles = model.shape_vertex_start, model.hull_triangles
        self._starts, self.most_vertices = starts, int(np.diff(starts).max(initial=0))
        for shape in (shape for shape in shapes if model.shape_types[shape] == "hull"):
            start, stop = starts[shape : shape + 2].tolist()
            own, known = (
                triangles[(start <= triangles[:, 0]) & (triangles[:, 0] < stop)],
                len(self.polygons),
            )
            for a, b in own[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist() or [(start, stop - 1)]:
                self._neighbours[a].add(b)
                self._neighbours[b].add(a)
            self._merge(own, self._points[start:stop], model.shape_size[shape])
            middle = np.array([math.fsum(each) for each in self._points[start:stop].T]) / (
                stop - start
            )
            depths = (_dot(normal, anchor - middle) for normal, _, anchor in self.polygons[known:])
            self.inner_radius[shape] = max(0.0, min(map(float, depths), default=0.0))

    def tables(self) -> Tables:
        vertices = np.zeros((len(self._points) + 1, 8))
        vertices[: len(self._points), 4:7] = self._points
        np.maximum.at(vertices[:, 7], self._starts[:-1], np.diff(self._starts))
        neighbours, faces = [np.zeros(4)], [np.zeros(4)]  # no table may be empty
        for row in sorted(self._neighbours):
            near, own = sorted(self._neighbours[row]), self._faces[row]
            vertices[row, :4] = len(neighbours), len(near), len(faces), len(own)
            neighbours += [np.append(self._points[k], k) for k in near]
            faces += [np.append(self.polygons[k].normal, self._first_face + k) for k in own]
        return {
            "most_vertices": self.most_vertices,
            "hull_vertices": vertices,
            "hull_neighbours": np.array(neighbours),
            "hull_faces": np.array(faces),
        }

    def _merge(self, triangles: Integers, points: Floats, size: Floats) -> None:
        """Grow a face from each triangle that is left, the largest first."""
        a, b, c = self._points[triangles.T]
        normals = np.cross(b - a, c - a)
        areas, left = np.sqrt(_dot(normals, normals)), np.ones(len(triangles), bool)
        for seed in np.argsort(-areas, kind="stable"):
            if not left[seed] or not areas[seed]:
                continue
            normal = normals[seed] / areas[seed]
            stretched = normal / np.maximum(size, 1e-9)
            thickness = min(
                _NEARLY_FLAT * math.sqrt(_dot(stretched, stretched)), _NEARLY_FLAT_SHARE
            )
            depths = np.max([_dot(normal, a[seed] - each) for each in (a, b, c)], axis=0)
            members = left & (depths < thickness) & (_dot(normal, normals) >= 0)
            left &= ~members
            for row in np.unique(triangles[members]).tolist():
                self._faces[row].append(len(self.polygons))
            ring = _outline(points[_dot(normal, a[seed] - points) < thickness], normal)
            kept = np.unique(np.arange(MAX_CORNERS) * len(ring) // MAX_CORNERS)
            self.polygons.append(Polygon(normal, ring[kept], a[seed]))


def _outline(points: Floats, normal: Floats) -> Floats:
    """The convex outline of points seen against `normal`, anticlockwise, by Andrew's algorithm."""
    across = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    flat = sorted(
        zip(_dot(points, across), _dot(points, np.cross(normal, across)), itertools.count())
    )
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
