"""The vertices and faces of hulls, and walks over them. All is in units of a hull's extents.

Tables are made with elementwise arithmetic only, which rounds alike on every machine.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surefoot.compiler import (
    Mask,
    Real,
    Variable,
    argument,
    choose,
    leave_unless,
    loop,
    own_loop,
    real,
    table,
    when,
)
from surefoot.model.checks import Floats, Integers
from surefoot.model.model import Model
from surefoot.physics.layout import Tables
from surefoot.physics.vectors import Vec3

MOST_CORNERS = 32  # a face with more is outlined by some of them
_COPLANAR = 2e-5  # triangles this near to a plane are one face; mesh files hold float32


@dataclass(slots=True)
class _Vertex:
    first_neighbour: Real
    neighbours: Real
    first_face: Real
    faces: Real
    unit: Vec3


@dataclass(slots=True)
class _Lead:
    """A neighbour's place or a face's normal, and its row."""

    vector: Vec3
    row: Real


class Polygon(NamedTuple):
    normal: Floats
    corners: Floats  # anticlockwise about it


def climb(is_hull: Mask, slope: Vec3, otherwise: Vec3, start: Real) -> tuple[Vec3, Real]:
    """The vertex that is highest on `slope`. On a convex hull, going uphill always finds it."""
    vertices, best = table("hull_vertices", _Vertex), Variable(_Lead(otherwise, start))
    with when(is_hull):
        best.set(_Lead(vertices[start].unit, start))
        moved = Variable(is_hull)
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
    return best.get().vector, best.get().row


def face_towards(row: Real, witness: Vec3, direction: Vec3, extents: Vec3) -> Real:
    """Of vertex `row`'s faces that hold `witness`, that which looks most along `direction`."""
    vertex, face, best = table("hull_vertices", _Vertex)[row], Variable(real(0)), Variable(real(-9))
    for k in own_loop(vertex.faces):
        lead = table("hull_faces", _Lead)[vertex.first_face + k.to_real()]
        alignment = lead.vector.stretched(extents.cofactors).normalised().dot(direction)
        score = alignment - 100 * abs(lead.vector.dot(witness - vertex.unit))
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
        self._most_vertices = int(np.diff(starts).max(initial=0))
        for shape in (shape for shape in shapes if model.shape_types[shape] == "hull"):
            start, stop = starts[shape : shape + 2].tolist()
            own, known = (
                triangles[(start <= triangles[:, 0]) & (triangles[:, 0] < stop)],
                len(self.polygons),
            )
            for a, b in own[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist() or [(start, stop - 1)]:
                self._neighbours[a].add(b)
                self._neighbours[b].add(a)
            self._merge(own)
            middle = np.array([math.fsum(each) for each in self._points[start:stop].T]) / (
                stop - start
            )
            depths = (
                _dot(normal, corners[0] - middle) for normal, corners in self.polygons[known:]
            )
            self.inner_radius[shape] = max(0.0, min(map(float, depths), default=0.0))

    def tables(self) -> Tables:
        vertices = np.zeros((max(1, len(self._points)), 7))
        vertices[: len(self._points), 4:] = self._points
        neighbours, faces = [np.zeros(4)], [np.zeros(4)]  # no table may be empty
        for row in sorted(self._neighbours):
            near, own = sorted(self._neighbours[row]), self._faces[row]
            vertices[row, :4] = len(neighbours), len(near), len(faces), len(own)
            neighbours += [np.append(self._points[k], k) for k in near]
            faces += [np.append(self.polygons[k].normal, self._first_face + k) for k in own]
        return {
            "most_vertices": self._most_vertices,
            "hull_vertices": vertices,
            "hull_neighbours": np.array(neighbours),
            "hull_faces": np.array(faces),
        }

    def _merge(self, triangles: Integers) -> None:
        """Grow a face from each triangle that is left, the largest first."""
        a, b, c = self._points[triangles.T]
        normals = np.cross(b - a, c - a)
        areas, left = np.sqrt(_dot(normals, normals)), np.ones(len(triangles), bool)
        for seed in np.argsort(-areas, kind="stable"):
            if not left[seed] or not areas[seed]:
                continue
            normal = normals[seed] / areas[seed]
            heights = np.abs([_dot(normal, each - a[seed]) for each in (a, b, c)]).max(axis=0)
            members = left & (heights < _COPLANAR) & (_dot(normal, normals) >= 0)
            left &= ~members
            for row in np.unique(triangles[members]).tolist():
                self._faces[row].append(len(self.polygons))
            ring = _boundary(triangles[members])
            kept = [ring[k * len(ring) // MOST_CORNERS] for k in range(MOST_CORNERS)]
            self.polygons.append(Polygon(normal, self._points[list(dict.fromkeys(kept))]))


def _boundary(triangles: Integers) -> list[int]:
    edges = {(a, b) for a, b in triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()}
    following = {a: b for a, b in sorted(edges) if (b, a) not in edges}
    ring = [min(following)]
    while following[ring[-1]] not in ring:
        ring.append(following[ring[-1]])
    return ring


def _dot(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2]
