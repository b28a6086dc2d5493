"""Solids: tetrahedra of the stable neo-Hookean material of Smith, de Goes and Kim (2018).

Its energy is μ/2 (tr FᵀF − 3) − μ (J − 1) + (λ + μ)/2 (J − 1)². It is finite for any F, so a
tetrahedron that is flat or inside out pushes back to its shape.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import Array, Index, Real, function, maximum, scratch, sqrt, table
from surefoot.geometry.elements import measures, shape_gradients
from surefoot.physics.deformable.elements import (
    Elements,
    gradient,
    hooke_blocks,
    inner,
    push_stress,
    with_first,
)
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.solver.nodes.stiffness import Stiffness
from surefoot.physics.vectors import IDENTITY, Mat3, Sym3, Vec3

_SMALL_STRAIN = 0.1  # below which Hooke's law is all of the slope that matters


@dataclass(slots=True)
class _Rest:
    gradients: Mat3  # of three shape functions
    volume: Real


@dataclass(slots=True)
class _Law:
    """Every field but `deformation` is multiplied by the volume and the duration."""

    deformation: Mat3
    stress: Mat3  # without Δv
    shear: Real  # Lamé's moduli, for the strain rate of Δv
    lame: Real
    tension: Real  # a bound on what a large strain adds to the slope


def tables(layout: Layout) -> Tables:
    mesh = layout.model.vertex_rest, layout.model.tetrahedron_vertices
    return {"tetrahedron_rest": np.c_[shape_gradients(*mesh).reshape(-1, 9), measures(*mesh)]}


def _cofactors(matrix: Mat3) -> Mat3:
    x, y, z = matrix
    return Mat3(y.cross(z), z.cross(x), x.cross(y))


def _symmetric(a: Mat3, b: Mat3) -> Sym3:
    """The symmetric part of aᵀ b."""
    one, other = tuple(a), tuple(b)

    def entry(i: int, j: int) -> Real:
        return one[i].dot(other[j]) if i == j else (one[i].dot(other[j]) + one[j].dot(other[i])) / 2

    return Sym3.of(entry)


def _hooke(deformation: Mat3, strain: Sym3, swelling: Real, shear: Real, lame: Real) -> Mat3:
    stress = ((2 * shear) * strain).full
    return Mat3(*(deformation @ x for x in stress)) + (lame * swelling) * _cofactors(deformation)


def _tension(deformation: Mat3, shear: Real, pressure: Real) -> Real:
    strain = _symmetric(deformation, deformation).full - IDENTITY
    square, ratio = inner(strain, strain), pressure / shear
    of_shape = square / sqrt(_SMALL_STRAIN**2 + square * (1 + square / 4))
    stretch = inner(deformation, deformation) / 3 + _SMALL_STRAIN
    return shear * (of_shape + ratio * ratio * sqrt(stretch / (_SMALL_STRAIN**2 + ratio * ratio)))


class Tetrahedra(Elements):
    name, corners = "tetrahedra", 4

    @function
    def prepare(self, stiffness: Stiffness) -> None:
        self._law, timing = scratch(_Law, self.name), self._timing
        for element, corners in self._each():
            shapes, material = self._shapes(element), self._material(corners)
            deformation = gradient(self._vertices.position, corners, shapes)
            rate = gradient(self._vertices.velocity, corners, shapes)
            cofactors = _cofactors(deformation)
            shear, damping = material.shear, material.stretch_damping
            lame = maximum(material.lame, 0)
            pressure = (material.lame + shear) * (deformation.x.dot(cofactors.x) - 1)
            stress = shear * (deformation - cofactors) + pressure * cofactors
            # The rates are those at the end of the part, where a body that only turns has none.
            first, second = timing.late + damping, damping * timing.rest
            strain = first * _symmetric(deformation, rate) + second * _symmetric(rate, rate)
            swelling = first * inner(cofactors, rate)
            swelling += 2 * second * inner(_cofactors(rate), deformation)
            stress += _hooke(deformation, strain, swelling, shear, lame)
            scale = timing.duration * material.fixed.stretch * self._volume(element)
            lag, tension = timing.rest / 2 + damping, _tension(deformation, shear, pressure)
            law = self._law[element] = _Law(
                deformation,
                scale * stress,
                scale * lag * shear,
                scale * lag * lame,
                scale * timing.rest * tension,
            )
            blocks = hooke_blocks(deformation, cofactors, shapes, law.shear, law.lame)
            pairs = (a.dot(b) for k, a in enumerate(shapes) for b in shapes[k:])
            taut = (x + (law.tension * y) * IDENTITY for x, y in zip(blocks, pairs, strict=True))
            stiffness.add(self.name, element, self.corners, taut)

    @function
    def push(
        self, changes: Array[Vec3], impulses: Array[Vec3], tension: Array[Real] | None
    ) -> None:
        for element, corners in self._each():
            law, shapes = self._law[element], self._shapes(element)
            change, deformation = gradient(changes, corners, shapes), law.deformation
            strain = _symmetric(deformation, change)
            swelling = inner(_cofactors(deformation), change)
            added = _hooke(deformation, strain, swelling, law.shear, law.lame)
            added += law.tension * change
            push_stress(law.stress + added, corners, shapes, impulses)

    def energies(self) -> Iterator[Real]:
        for element, corners in self._each():
            material = self._material(corners)
            deformation = gradient(self._vertices.position, corners, self._shapes(element))
            x, y, z = deformation
            swelling = x.dot(y.cross(z)) - 1
            density = material.shear * ((inner(deformation, deformation) - 3) / 2 - swelling)
            density += (material.lame + material.shear) * swelling * swelling / 2
            yield material.fixed.stretch * self._volume(element) * density

    def squared_rates(self, velocities: Array[Vec3]) -> Iterator[Real]:
        for element, corners in self._each():
            rate = gradient(velocities, corners, self._shapes(element))
            yield inner(rate, rate)

    def _shapes(self, element: Index) -> list[Vec3]:
        return with_first(*table("tetrahedron_rest", _Rest)[element].gradients)

    def _volume(self, element: Index) -> Real:
        return table("tetrahedron_rest", _Rest)[element].volume
