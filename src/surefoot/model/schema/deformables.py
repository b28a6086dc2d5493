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
    deformable_names: Strings = strings("ndeformable", "In the order added")
    deformable_types: Strings = strings("ndeformable", "Cable, cloth or solid", DEFORMABLE_TYPES)
    deformable_young: Floats = _positive("ndeformable", "Pa", "Young's modulus")
    deformable_poisson: Floats = parameter(
        "ndeformable", "", "Poisson's ratio", least=POISSON_RANGE[0], most=POISSON_RANGE[1]
    )
    deformable_density: Floats = _positive(
        "ndeformable", "kg/m³", "Density; scales its bodies' masses"
    )
    deformable_damping: Floats = parameter(
        "ndeformable", "s", "Ratio of viscosity to stiffness", least=0
    )
    deformable_friction: Floats = parameter("ndeformable", "", "Coulomb's coefficient", least=0)
    deformable_built_density: Floats = reals(
        "ndeformable",
        "kg/m³",
        "The density for which `body_mass` was computed",
        default=None,
        positive=True,
    )
    deformable_thickness: Floats = reals(
        "ndeformable", "m", "A cloth's thickness, or a cable's diameter", least=0
    )
    deformable_radius: Floats = reals(
        "ndeformable", "m", "Distance from its vertices to its contact surface", least=0
    )
    deformable_factors: Floats = reals(
        "ndeformable, 3",
        "",
        "Factors on its stretching, bending and twisting stiffness",
        default=1,
        least=0,
    )
    deformable_stretch_damping: Floats = reals(
        "ndeformable", "s", "Extra damping of stretching alone", least=0
    )
    deformable_turn_damping: Floats = reals(
        "ndeformable", "N m s/rad", "Extra rotational damping at each junction of a cable", least=0
    )
    deformable_group: Integers = _bits("Like `shape_group`")
    deformable_mask: Integers = _bits("Like `shape_mask`")
    deformable_condim: Integers = integers("ndeformable", "Like `shape_condim`", most=6)
    deformable_self_collision: Integers = integers(
        "ndeformable", "1 if it collides with itself", default=1, most=1
    )
    deformable_colour: Floats = reals("ndeformable, 3", "", "Like `shape_colour`")

    vertex_deformable: Integers = indices(
        "nvertex", "ndeformable", "The deformable that it belongs to"
    )
    vertex_body: Integers = indices("nvertex", "nbody", "The body that it moves with")
    vertex_offset: Floats = reals("nvertex, 3", "m", "Position in its body")
    vertex_rest: Floats = reals("nvertex, 3", "m", "Position in the unstressed shape")
    triangle_vertices: Integers = indices(
        "ntriangle, 3", "nvertex", "Corners of each cloth triangle"
    )
    tetrahedron_vertices: Integers = indices(
        "ntetrahedron, 4", "nvertex", "Corners of each tetrahedron"
    )
    segment_deformable: Integers = indices(
        "nsegment", "ndeformable", "The cable that it belongs to"
    )
    segment_body: Integers = indices(
        "nsegment", "nbody", "Its body, whose x axis is along the cable"
    )
    junction_deformable: Integers = indices(
        "njunction", "ndeformable", "The cable that it belongs to"
    )
    junction_bodies: Integers = indices(
        "njunction, 2", "nbody", "Two segments, or a segment and the body that it is pinned to"
    )
    junction_anchors: Floats = reals("njunction, 2, 3", "m", "Its position in each of its bodies")
    junction_frames: Floats = reals(
        "njunction, 2, 4", "", "Its rotation in each of its bodies; they align at rest"
    )
    junction_length: Floats = reals(
        "njunction", "m", "The length of cable that it represents", default=None, positive=True
    )
    junction_bends: Integers = integers("njunction", "1 if it resists rotation", most=1)

    soil_names: Strings = strings("nsoil", "A model has one soil at most")
    soil_kphi: Floats = _positive("nsoil", "Pa/mⁿ", "Bekker's frictional modulus")
    soil_kc: Floats = parameter("nsoil", "Pa/mⁿ⁻¹", "Bekker's cohesive modulus", least=0)
    soil_n: Floats = parameter("nsoil", "", "Bekker's exponent", default=1, least=0.1, most=3)
    soil_cohesion: Floats = parameter("nsoil", "Pa", "Shear strength under no load", least=0)
    soil_friction_angle: Floats = parameter(
        "nsoil", "rad", "Angle of internal friction", least=0, most=STEEPEST_FRICTION
    )
    soil_shear_deformation: Floats = _positive("nsoil", "m", "Janosi and Hanamoto's modulus K")
    soil_elasticity: Floats = _positive("nsoil", "Pa/m", "Pressure per unit depth while unloading")
    soil_damping: Floats = parameter("nsoil", "Pa s/m", "Pressure per unit sinking speed", least=0)
    soil_cell: Floats = reals("nsoil", "m", "A cell's width", default=None, positive=True)
    soil_grid: Integers = integers("nsoil, 2", "Cells along x and y", 1, most=MAX_SOIL_CELLS)
    soil_endless: Integers = integers(
        "nsoil", "1 if the grid wraps round, so that ruts form anywhere", most=1
    )
    soil_group: Integers = integers("nsoil", "Like `shape_group`", default=1, most=2**32 - 1)
    soil_mask: Integers = integers("nsoil", "Like `shape_mask`", default=1, most=2**32 - 1)
    patch_shape: Integers = indices(
        "npatch", "nshape", "The shape that this patch of soil contact is on"
    )
    patch_centre: Floats = reals("npatch, 3", "", "Centre, in units of the shape's half-extents")
    patch_area: Floats = reals(
        "npatch, 3", "", "Area times outward normal, in the units of `patch_centre`"
    )
