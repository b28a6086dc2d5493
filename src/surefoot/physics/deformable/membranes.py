"""The stretch of cloth: triangles of a Saint Venant-Kirchhoff material in plane stress."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import Array, Index, Real, function, maximum, real, scratch, sqrt, table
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
from surefoot.physics.solver.nodes.stiffness import Stiffness, add_tension
from surefoot.physics.vectors import TINY, ZERO, Mat3, Vec3

_SLOW = 1e-3  # 1/s: a rate of strain whose stress is negligible


@dataclass(slots=True)
class _Rest:
    """A triangle at rest, in a plane whose x axis is along its first edge."""

    second_x: Real  # the gradients of two shape functions
    second_y: Real
    third_y: Real
    area: Real

    @property
    def shapes(self) -> list[Vec3]:
        return with_first(Vec3.of(self.second_x, self.second_y, 0), Vec3.of(0, self.third_y, 0))


@dataclass(slots=True)
class _Law:
    """Stresses and strains are (xx, yy, xy). Stresses are times the volume and the duration."""

    along_x: Vec3  # the deformation gradient's columns
    along_y: Vec3
    stress: Vec3  # without Δv
    shear: Real  # Lamé's moduli, for the strain rate of Δv
    lame: Real

    @property
    def deformation(self) -> Mat3:
        return Mat3(self.along_x, self.along_y, ZERO)


def tables(layout: Layout) -> Tables:
    mesh = layout.model.vertex_rest, layout.model.triangle_vertices
    gradients = shape_gradients(*mesh).reshape(-1, 4)[:, [0, 1, 3]]
    return {"membrane_rest": np.c_[gradients, measures(*mesh)]}


def _symmetric(a: Mat3, b: Mat3) -> Vec3:
    """The symmetric part of aᵀ b, as (xx, yy, xy)."""
    return Vec3(a.x.dot(b.x), a.y.dot(b.y), (a.x.dot(b.y) + a.y.dot(b.x)) / 2)


def _strain(deformation: Mat3) -> Vec3:
    return 0.5 * (_symmetric(deformation, deformation) - Vec3.of(1, 1, 0))


def _hooke(strain: Vec3, shear: Real, lame: Real) -> Vec3:
    swelling = lame * (strain.x + strain.y)
    return (2 * shear) * strain + Vec3.of(swelling, swelling, 0)


def _tension(stress: Vec3, small: Real) -> Real:
    """A smooth bound on the greater principal stress, if that pulls.

    It is quadratic below a `small` stress, so that a step has no kink where there is no stress.
    """
    mean, half = (stress.x + stress.y) / 2, (stress.x - stress.y) / 2
    most = maximum(mean + sqrt(half * half + stress.z * stress.z + 0.01 * mean * mean + TINY), 0)
    return most * most / (most + small + TINY)


class Membranes(Elements):
    name, corners = "membranes", 3

    @function
    def prepare(self, stiffness: Stiffness) -> None:
        self._law, timing = scratch(_Law, self.name), self._timing
        for element, corners in self._each():
            shapes, damping = self._shapes(element), self._material(corners).stretch_damping
            deformation = gradient(self._vertices.position, corners, shapes)
            rate = gradient(self._vertices.velocity, corners, shapes)
            # The mean of the strains at the part's two ends, and its rate at the second.
            strain = _strain(deformation) + (timing.late + damping) * _symmetric(deformation, rate)
            strain += (timing.spread + damping * timing.rest) * _symmetric(rate, rate)
            shear, lame = (timing.duration * x for x in self._moduli(element, corners))
            lag = timing.rest / 2 + damping
            stress = _hooke(strain, shear, lame)
            law = _Law(deformation.x, deformation.y, stress, lag * shear, lag * lame)
            self._law[element] = law
            blocks = hooke_blocks(deformation, deformation, shapes, law.shear, law.lame)
            stiffness.add(self.name, element, self.corners, blocks)

    @function
    def push(
        self, changes: Array[Vec3], impulses: Array[Vec3], tension: Array[Real] | None
    ) -> None:
        for element, corners in self._each():
            law, shapes = self._law[element], self._shapes(element)
            change = gradient(changes, corners, shapes)
            strain = _symmetric(law.deformation, change)
            xx, yy, xy = stress = law.stress + _hooke(strain, law.shear, law.lame)
            # Tension resists turning, and is too stiff to be taken at the part's pose alone.
            pull = self._timing.rest * _tension(stress, _SLOW * law.shear)
            x, y = law.along_x, law.along_y
            turned = Mat3(xx * x + xy * y, xy * x + yy * y, ZERO)
            push_stress(turned + pull * change, corners, shapes, impulses)
            if tension:
                add_tension(tension, self.name, element, pull, shapes)

    def energies(self) -> Iterator[Real]:
        for element, corners in self._each():
            strain = _strain(gradient(self._vertices.position, corners, self._shapes(element)))
            stress = _hooke(strain, *self._moduli(element, corners))
            yield (strain.dot(stress) + strain.z * stress.z) / real(2)

    def squared_rates(self, velocities: Array[Vec3]) -> Iterator[Real]:
        for element, corners in self._each():
            rate = gradient(velocities, corners, self._shapes(element))
            yield inner(rate, rate)

    def _shapes(self, element: Index) -> list[Vec3]:
        return table("membrane_rest", _Rest)[element].shapes

    def _moduli(self, element: Index, corners: list[Index]) -> tuple[Real, Real]:
        """Lamé's moduli for plane stress, times the volume."""
        material = self._material(corners)
        volume = table("membrane_rest", _Rest)[element].area * material.fixed.thickness
        volume *= material.fixed.stretch
        return volume * material.shear, volume * material.poisson * material.plane_modulus
