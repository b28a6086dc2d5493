"""The tables of cables, cloth and soft solids, and of soil."""

# ruff: noqa: RUF009 (each call below returns a dataclass field)

from dataclasses import dataclass
from typing import Any

from surefoot.checks import Floats, Integers
from surefoot.model.schema.declarations import (
    Strings,
    indices,
    integers,
    parameter,
    reals,
    strings,
)

DEFORMABLE_TYPES = ("cable", "cloth", "solid")
POISSON_RANGE = -0.99, 0.499  # at −1 the shear modulus is infinite, and at ½ the bulk modulus
STEEPEST_FRICTION = 1.5  # rad
MAX_SOIL_CELLS = 2**22


def _positive(rows: str, unit: str, meaning: str) -> Any:
    return parameter(rows, unit, meaning, default=None, positive=True)


def _bits(meaning: str) -> Any:
    return integers("ndeformable", meaning, default=1, most=2**32 - 1)


@dataclass(frozen=True, eq=False, repr=False)
class DeformableTables:
    deformable_names: Strings = strings("ndeformable", "Of cables, cloths and solids")
    deformable_types: Strings = strings("ndeformable", "Which of those it is", DEFORMABLE_TYPES)
    deformable_young: Floats = _positive("ndeformable", "Pa", "Young's modulus")
    deformable_poisson: Floats = parameter(
        "ndeformable", "", "Poisson's ratio", least=POISSON_RANGE[0], most=POISSON_RANGE[1]
    )
    deformable_density: Floats = _positive("ndeformable", "kg/m³", "It scales its bodies' masses")
    deformable_damping: Floats = parameter(
        "ndeformable", "s", "Its viscosity over its stiffness", least=0
    )
    deformable_friction: Floats = parameter("ndeformable", "", "Coulomb's coefficient", least=0)
    deformable_built_density: Floats = reals(
        "ndeformable", "kg/m³", "That which `body_mass` is for", default=None, positive=True
    )
    deformable_thickness: Floats = reals(
        "ndeformable", "m", "A cloth's, or a cable's diameter", least=0
    )
    deformable_radius: Floats = reals(
        "ndeformable", "m", "From its vertices to its surface, for contact", least=0
    )
    deformable_factors: Floats = reals(
        "ndeformable, 3", "", "On its stiffness to stretch, bend and twist", default=1, least=0
    )
    deformable_stretch_damping: Floats = reals(
        "ndeformable", "s", "More damping, of stretching alone", least=0
    )
    deformable_turn_damping: Floats = reals(
        "ndeformable", "N m s/rad", "More damping, at each junction of a cable", least=0
    )
    deformable_group: Integers = _bits("Like `shape_group`")
    deformable_mask: Integers = _bits("Like `shape_mask`")
    deformable_condim: Integers = integers("ndeformable", "Like `shape_condim`", most=6)
    deformable_self_collision: Integers = integers(
        "ndeformable", "1 if it touches itself", default=1, most=1
    )
    deformable_colour: Floats = reals("ndeformable, 3", "", "Like `shape_colour`")

    vertex_deformable: Integers = indices("nvertex", "ndeformable", "The one that it is part of")
    vertex_body: Integers = indices("nvertex", "nbody", "The body that it moves with")
    vertex_offset: Floats = reals("nvertex, 3", "m", "In that body")
    vertex_rest: Floats = reals("nvertex, 3", "m", "Its place in the shape that has no stress")
    triangle_vertices: Integers = indices("ntriangle, 3", "nvertex", "Of the cloths")
    tetrahedron_vertices: Integers = indices("ntetrahedron, 4", "nvertex", "Of the solids")
    segment_deformable: Integers = indices("nsegment", "ndeformable", "The cable that it is of")
    segment_body: Integers = indices("nsegment", "nbody", "Its x axis is along the cable")
    junction_deformable: Integers = indices("njunction", "ndeformable", "The cable that it is of")
    junction_bodies: Integers = indices("njunction, 2", "nbody", "Two segments, or one and a pin's")
    junction_anchors: Floats = reals("njunction, 2, 3", "m", "Its point in the frame of each")
    junction_frames: Floats = reals("njunction, 2, 4", "", "Axes in each, which agree at rest")
    junction_length: Floats = reals(
        "njunction", "m", "How much of the cable it stands for", default=None, positive=True
    )
    junction_bends: Integers = integers("njunction", "0 if it turns freely", most=1)

    soil_names: Strings = strings("nsoil", "A model has one soil at most")
    soil_kphi: Floats = _positive("nsoil", "Pa/mⁿ", "Bekker's frictional modulus")
    soil_kc: Floats = parameter("nsoil", "Pa/mⁿ⁻¹", "Bekker's cohesive modulus", least=0)
    soil_n: Floats = parameter("nsoil", "", "Bekker's exponent", default=1, least=0.1, most=3)
    soil_cohesion: Floats = parameter("nsoil", "Pa", "Its shear strength under no load", least=0)
    soil_friction_angle: Floats = parameter(
        "nsoil", "rad", "Of internal friction", least=0, most=STEEPEST_FRICTION
    )
    soil_shear_deformation: Floats = _positive("nsoil", "m", "Janosi and Hanamoto's modulus K")
    soil_elasticity: Floats = _positive("nsoil", "Pa/m", "The slope along which it unloads")
    soil_damping: Floats = parameter("nsoil", "Pa s/m", "Against the speed of sinking", least=0)
    soil_cell: Floats = reals("nsoil", "m", "A cell's width", default=None, positive=True)
    soil_grid: Integers = integers("nsoil, 2", "Cells along x and y", 1, most=MAX_SOIL_CELLS)
    soil_endless: Integers = integers("nsoil", "1 if its cells are reused far away", most=1)
    soil_group: Integers = integers("nsoil", "Like `shape_group`", default=1, most=2**32 - 1)
    soil_mask: Integers = integers("nsoil", "Like `shape_mask`", default=1, most=2**32 - 1)
    patch_shape: Integers = indices("npatch", "nshape", "A shape meets soil with small patches")
    patch_centre: Floats = reals("npatch, 3", "", "In units of that shape's half-extents")
    patch_area: Floats = reals("npatch, 3", "", "Times its outward normal, in the same units")
