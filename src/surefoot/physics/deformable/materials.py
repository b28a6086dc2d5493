"""The moduli of cables, cloth and solids, and what follows from them for their masses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    argument,
    branch,
    clip,
    loop,
    scratch,
    table,
)
from surefoot.model.schema.deformables import POISSON_RANGE
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.vectors import Mat3


@dataclass(slots=True)
class _Fixed:
    """The properties that cannot be overridden."""

    thickness: Real
    stretch: Real  # factors on the stiffness
    bend: Real
    twist: Real
    stretch_damping: Real
    turn_damping: Real


@dataclass
class Material:
    young: Real
    poisson: Real
    damping: Real
    fixed: _Fixed

    @staticmethod
    def of(parameters: dict[str, Array[Any]], deformable: Index) -> "Material":
        young, poisson, damping = (
            parameters[f"deformable_{name}"][deformable] for name in ("young", "poisson", "damping")
        )
        fixed = table("deformable_fixed", _Fixed)[deformable]
        return Material(young, clip(poisson, -0.991, POISSON_RANGE[1] + 5e-4), damping, fixed)

    @property
    def shear(self) -> Real:
        """Lamé's μ."""
        return self.young / (2 * (1 + self.poisson))

    @property
    def lame(self) -> Real:
        """Lamé's λ."""
        return 2 * self.shear * self.poisson / (1 - 2 * self.poisson)

    @property
    def plane_modulus(self) -> Real:
        """The modulus of a sheet that cannot contract across its stretch."""
        return self.young / (1 - self.poisson * self.poisson)

    @property
    def stretch_damping(self) -> Real:
        return self.damping + self.fixed.stretch_damping


def tables(layout: Layout) -> Tables:
    model = layout.model
    owners = np.full(model.nbody, -1)
    owners[model.segment_body] = model.segment_deformable
    owners[model.vertex_body[layout.is_of_mesh]] = model.vertex_deformable[layout.is_of_mesh]
    columns = model.deformable_thickness, model.deformable_factors, model.deformable_stretch_damping
    return {
        "deformable_fixed": np.c_[*columns, model.deformable_turn_damping],
        "deformable_built_density": model.deformable_built_density,
        "body_deformable": owners,
    }


def with_own_masses(given: dict[str, Array[Any]]) -> dict[str, Array[Any]]:
    """The parameters, with working memory for the masses and inertias that `weigh` finds."""
    return given | {"body_mass": scratch(Real, "nbody"), "body_inertia": scratch(Mat3, "nbody")}


def weigh(given: dict[str, Array[Any]], parameters: dict[str, Array[Any]]) -> None:
    """Scale the masses of the vertices and the segments by their densities."""
    for body in loop(0, argument("nbody")):
        owner = table("body_deformable", Index)[body]
        with branch(owner < 0):
            for name in ("body_mass", "body_inertia"):
                parameters[name][body] = given[name][body]
        with branch(owner > -1):
            built = table("deformable_built_density", Real)[owner]
            for name in ("body_mass", "body_inertia"):
                ratio = given["deformable_density"][owner] / built
                parameters[name][body] = ratio * given[name][body]
