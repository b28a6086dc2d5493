"""The bending of cloth: Kirchhoff's plate, with one curvature in each triangle.

That curvature follows from the angles of the triangle's three hinges, as in the rotation-free
shells of Sabourin and Brunet (2006). Unlike a spring in each hinge, it has the plate's stiffness in
every direction, and Poisson's ratio. On an irregular mesh `hinges.py` corrects how two triangles
share an angle. Newton's matrix leaves that out, which keeps it as sparse.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    argument,
    detach,
    function,
    loop,
    real,
    scratch,
    sqrt,
    table,
    where,
    zero,
)
from surefoot.compiler.elementary import atan2
from surefoot.geometry.elements import measures
from surefoot.geometry.vectors import dot, unit
from surefoot.physics.collision.convex import swap_if
from surefoot.physics.deformable.elements import Elements
from surefoot.physics.deformable.hinges import Hinges
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.solver.nodes.stiffness import Stiffness
from surefoot.physics.vectors import TINY, ZERO, Mat3, Sym3, Vec3

_CRUSHED = 1e-6  # of a triangle's squared area: about here its hinges lose their leverage


@dataclass(slots=True)
class _Rest:
    area: Real
    curvatures: Vec3
    alignments: Vec3  # the squared cosines between edges 0 and 1, 0 and 2, and 1 and 2
    is_free: Vec3
    is_reversed: Vec3
    is_swapped: Vec3
    gains: Vec3


@dataclass(slots=True)
class _Hinge:
    """The gradient of a hinge's angle."""

    first: Vec3  # with respect to the far corner of each triangle
    second: Vec3
    first_foot: Real  # where those are along the hinge, from 0 to 1
    second_foot: Real

    @property
    def gradients(self) -> list[Vec3]:
        end = -(self.first_foot * self.first + self.second_foot * self.second)
        return [-(end + self.first + self.second), end, self.first, self.second]

    def rate(self, velocities: list[Vec3]) -> Real:
        start, *others = velocities
        return sum(
            (g.dot(v - start) for g, v in zip(self.gradients[1:], others, strict=True)), real(0)
        )


def tables(layout: Layout, hinges: Hinges) -> Tables:
    rest, triangles = layout.model.vertex_rest, layout.model.triangle_vertices
    edges = unit(rest[np.roll(triangles, -2, axis=1)] - rest[np.roll(triangles, -1, axis=1)])
    cosines = dot(edges[:, [0, 0, 1]], edges[:, [1, 2, 2]])
    flags = hinges.of_triangles == len(hinges.vertices), hinges.is_reversed, hinges.is_swapped
    uneven = np.flatnonzero((np.abs(hinges.weights) > 1e-5).any(axis=1))
    return {
        "uneven_hinges": len(uneven),
        "uneven_hinge": np.c_[uneven, hinges.neighbours[uneven]],
        "uneven_weights": hinges.weights[uneven],
        "hinges": len(hinges.vertices),
        "hinges_and_none": len(hinges.vertices) + 1,
        "hinge_vertices": hinges.vertices,
        "hinge_rest": hinges.rest,
        "triangle_hinges": hinges.of_triangles,
        "bending_rest": np.c_[
            measures(rest, triangles), hinges.curvatures, cosines * cosines, *flags, hinges.gains
        ],
    }


def _hinges() -> Iterator[tuple[Index, list[Index]]]:
    for hinge in loop(0, argument("hinges")):
        yield hinge, [table("hinge_vertices", Index)[hinge * 4 + k] for k in range(4)]


def _hinges_of(triangle: Index) -> list[Index]:
    return [table("triangle_hinges", Index)[triangle * 3 + k] for k in range(3)]


def _uneven() -> Iterator[tuple[Index, list[tuple[Index, Real]]]]:
    """Visit each hinge whose angle is shifted, with its neighbours and their weights."""
    rows, weights = table("uneven_hinge", Index), table("uneven_weights", Real)
    for row in loop(0, argument("uneven_hinges")):
        yield rows[row * 5], [(rows[row * 5 + k + 1], weights[row * 4 + k]) for k in range(4)]


class _Angles:
    """The hinges' angles, or their rates, as each triangle takes them."""

    def __init__(self, values: Array[Real]) -> None:
        self._values, self._shifts = values, _zeros()
        for hinge, terms in _uneven():
            self._shifts[hinge] = sum((weight * values[k] for k, weight in terms), real(0))

    def of(self, triangle: Index) -> Vec3:
        terms = zip(_hinges_of(triangle), table("bending_rest", _Rest)[triangle].gains, strict=True)
        return Vec3(*(self._values[hinge] + gain * self._shifts[hinge] for hinge, gain in terms))


def _zeros() -> Array[Real]:
    (values := scratch(Real, "hinges_and_none")).clear()
    return values


def _per_hinge() -> Array[Real]:
    (values := scratch(Real, "hinges_and_none"))[argument("hinges")] = 0.0
    return values


class Bending(Elements):
    name, corners = "bending", 6

    @function
    def prepare(self, stiffness: Stiffness) -> None:
        timing, angles = self._timing, self._measure()
        rates = self._rates(self._vertices.velocity)
        self._slope, self._moment = scratch(Sym3, self.name), scratch(Vec3, self.name)
        for triangle, corners in self._each():
            damping = self._material(corners).damping
            rigidity = timing.duration * self._rigidity(triangle, corners)
            bend = angles.of(triangle) + (timing.late + damping) * rates.of(triangle)
            self._moment[triangle] = rigidity @ bend
            slope = self._slope[triangle] = (timing.rest / 2 + damping) * rigidity
            stiffness.add(self.name, triangle, self.corners, self._blocks(triangle, detach(slope)))

    @function
    def push(
        self, changes: Array[Vec3], impulses: Array[Vec3], tension: Array[Real] | None
    ) -> None:
        rates, moments, shifted = self._rates(changes), _zeros(), _zeros()
        for triangle, _ in self._each():
            own = self._moment[triangle] + self._slope[triangle] @ rates.of(triangle)
            gains = table("bending_rest", _Rest)[triangle].gains
            for hinge, moment, gain in zip(_hinges_of(triangle), own, gains, strict=True):
                moments.add(hinge, moment)
                shifted.add(hinge, gain * moment)
        for hinge, terms in _uneven():
            for neighbour, weight in terms:
                moments.add(neighbour, weight * shifted[hinge])
        for hinge, corners in _hinges():
            for corner, lever in zip(corners, self._hinge[hinge].gradients, strict=True):
                impulses.add(corner, -moments[hinge] * lever)

    def energies(self) -> Iterator[Real]:
        angles = self._measure()
        for triangle, corners in self._each():
            bend = angles.of(triangle)
            yield bend.dot(self._rigidity(triangle, corners) @ bend) / 2

    def _measure(self) -> _Angles:
        """Find the hinges' gradients, and return their angles from rest."""
        self._hinge, angles = scratch(_Hinge, "hinges_and_none"), _per_hinge()
        self._hinge[argument("hinges")] = zero(_Hinge)
        for hinge, corners in _hinges():
            start, *others = (self._vertices.position[corner] for corner in corners)
            edge, first, second = (point - start for point in others)
            one, other = edge.cross(first), second.cross(edge)
            rest_cosine, rest_sine, scale = table("hinge_rest", Vec3)[hinge]
            square = edge.dot(edge) + _CRUSHED * sqrt(scale) + TINY
            size = sqrt(square)
            cosine = one.dot(other) / scale + 1e-12
            sine = one.cross(other).dot(edge) / (size * scale)
            angles[hinge] = atan2(
                sine * rest_cosine - cosine * rest_sine, cosine * rest_cosine + sine * rest_sine
            )
            one, other = ((-size / (x.dot(x) + _CRUSHED * scale)) * x for x in (one, other))
            self._hinge[hinge] = _Hinge(
                one, other, first.dot(edge) / square, second.dot(edge) / square
            )
        return _Angles(angles)

    def _rates(self, velocities: Array[Vec3]) -> _Angles:
        rates = _per_hinge()
        for hinge, corners in _hinges():
            rates[hinge] = self._hinge[hinge].rate([velocities[corner] for corner in corners])
        return _Angles(rates)

    def _rigidity(self, triangle: Index, corners: list[Index]) -> Sym3:
        """The matrix that takes a triangle's three hinge angles to the moments at those hinges."""
        rest, material = table("bending_rest", _Rest)[triangle], self._material(corners)
        xy, xz, yz = (material.poisson + (1 - material.poisson) * x for x in rest.alignments)
        matrix = Sym3(*Vec3.of(1, xy, xz), *Vec3.of(1, yz, 1))
        for k, is_free in enumerate(rest.is_free):  # a free edge turns until it bears no moment
            column = tuple(matrix.full)[k]
            matrix -= Sym3.outer(where(is_free > 0, 1 / column[k], 0) * column, column)
        thickness, across = material.fixed.thickness, rest.curvatures
        modulus = material.fixed.bend * material.plane_modulus
        plate = modulus * thickness * thickness * thickness / 12
        return Sym3(*map(operator.mul, matrix, Sym3.outer((rest.area * plate) * across, across)))

    def _blocks(self, triangle: Index, slope: Sym3) -> Iterator[Mat3]:
        """The stiffness block of each pair among the six vertices of a triangle's patch."""
        rest, levers = table("bending_rest", _Rest)[triangle], []
        for k, hinge in enumerate(_hinges_of(triangle)):
            start, end, first, second = detach(self._hinge[hinge]).gradients
            is_reversed, is_swapped = rest.is_reversed[k] > 0, rest.is_swapped[k] > 0
            own = [ZERO] * 6
            own[k], own[3 + k] = swap_if(is_reversed, first, second)
            own[(k + 1) % 3], own[(k + 2) % 3] = swap_if(is_swapped, start, end)
            levers.append(own)
        by_corner = [Mat3(*each) for each in zip(*levers, strict=True)]  # a column for each hinge
        for a, one in enumerate(by_corner):
            loaded = Mat3(*(one @ column for column in slope.full))
            for other in by_corner[a:]:
                yield Mat3(*(loaded @ row for row in other.transposed))
