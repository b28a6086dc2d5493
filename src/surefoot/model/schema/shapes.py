"""The tables of shapes, their variants and their pairs."""

# ruff: noqa: RUF009 (each call below returns a dataclass field)

from dataclasses import dataclass
from typing import Any

from surefoot.checks import Floats, Integers
from surefoot.geometry.pose import UNTURNED
from surefoot.geometry.shapes import MAX_HEIGHTS
from surefoot.geometry.solids import SIZE_MEANINGS
from surefoot.model import types
from surefoot.model.schema.declarations import (
    Strings,
    computed,
    indices,
    integers,
    orientations,
    parameter,
    reals,
    solimp,
    solref,
    strings,
)

_UNIT_SIZE = {"least": -1 - 1e-6, "most": 1 + 1e-6}


def _anisotropy(rows: str, friction: str) -> Any:
    return parameter(
        rows, "", f"{friction} the second tangent over the first's", default=1, least=0
    )


@dataclass(frozen=True, eq=False, repr=False)
class ShapeTables:
    shape_names: Strings = strings("nshape", "One may be empty", default="")
    shape_types: Strings = strings("nshape", "Its geometry", SIZE_MEANINGS)
    shape_body: Integers = indices("nshape", "nbody", "The body that it is on")
    shape_offset: Floats = parameter("nshape, 3", "m", "In its body")
    shape_orientation: Floats = orientations("nshape", "In its body")
    shape_size: Floats = parameter("nshape, 3", "m", "Padded with zeros", default=None, least=0)
    shape_geometry: Floats = parameter(
        "nshape", "", "0 is its own, k is spare geometry k − 1, and −1 leaves it out", least=-1
    )
    shape_friction: Floats = parameter("nshape", "", "Coulomb's coefficient", default=1.0, least=0)
    shape_torsional_friction: Floats = parameter("nshape", "m", "Torque per unit load", least=0)
    shape_rolling_friction: Floats = parameter("nshape", "m", "Torque per unit load", least=0)
    shape_anisotropy: Floats = _anisotropy("nshape", "Friction along")
    shape_rolling_anisotropy: Floats = _anisotropy("nshape", "Rolling friction about")
    shape_fricmix: Strings = strings("nshape", "As in MJCF", types.FRICTION_MIXES, "max")
    shape_adhesion: Floats = parameter("nshape", "N", "The pull at each contact point", least=0)
    shape_surface_velocity: Floats = parameter("nshape, 3", "m/s", "At its origin, in its axes")
    shape_surface_spin: Floats = parameter("nshape, 3", "rad/s", "Of its surface, in its axes")
    shape_stiffness: Floats = parameter(
        "nshape", "N/m", "For each contact point", default=None, positive=True
    )
    shape_default_stiffness: Floats = parameter(
        "nshape",
        "N/m",
        "The builder's rule; what is softer hardens later",
        default=None,
        positive=True,
    )
    shape_dissipation: Floats = parameter(
        "nshape", "s/m", "Only a bounce leaves faster than its inverse", default=10.0, least=0
    )
    shape_restitution: Floats = parameter("nshape", "", "How much it bounces", least=0, most=1)
    shape_margin: Floats = reals("nshape", "m", "Forces begin at the sum of two shapes' margins")
    shape_gap: Floats = reals("nshape", "m", "Adhesion reaches so far past the margin", least=0)
    shape_solref: Floats = solref("nshape")
    shape_solimp: Floats = solimp("nshape")
    shape_solmix: Floats = computed("nshape", "", "Its weight when softness is averaged", 1)
    shape_in_series: Integers = integers("nshape", "1 if softness is mixed in series", most=1)
    shape_impratio: Floats = computed("nshape", "", "Of a pyramidal cone; 0 is elliptic", 0)
    shape_inverse_mass: Floats = parameter(
        "nshape", "1/kg", "MuJoCo's `invweight0`; 0 if nothing is soft", least=0
    )
    shape_group: Integers = integers("nshape", "32 bits: what it is", default=1, most=2**32 - 1)
    shape_mask: Integers = integers("nshape", "32 bits: what it touches", default=1, most=2**32 - 1)
    shape_condim: Integers = integers("nshape", "As in MJCF; 0 is none", most=6)
    # Kernels compare priorities as floats, which are exact up to 2²⁴.
    shape_priority: Integers = integers("nshape", "As in MJCF", -(2**24), most=2**24)
    shape_colour: Floats = reals("nshape, 3", "", "Red, green and blue, 0 to 1", default=None)
    shape_visible: Integers = integers("nshape", "0 if rays pass through it", default=1, most=1)
    shape_vertex_start: Integers = integers("nshape + 1", "Its first row of `hull_vertices`")
    hull_vertices: Floats = reals("any, 3", "", "In units of their shape's size", **_UNIT_SIZE)
    hull_triangles: Integers = integers("any, 3", "Rows of those, anticlockwise from outside")
    shape_triangle_start: Integers = integers("nshape + 1", "Its first row of `mesh_triangles`")
    mesh_triangles: Floats = reals(
        "any, 3, 3",
        "",
        "A mesh's corners, or those that rays meet for a hull, in units of its size",
    )
    shape_grid: Integers = integers(
        "nshape, 2", "A height field's count of heights along x and y", most=MAX_HEIGHTS - 1
    )
    field_heights: Floats = reals("any", "", "In units of `shape_size`, y fastest", **_UNIT_SIZE)

    spare_types: Strings = strings("nspare", "Geometries that shapes may take", SIZE_MEANINGS)
    spare_size: Floats = reals("nspare, 3", "m", "Of the shape that it came from", least=0)
    spare_colour: Floats = reals("nspare, 3", "", "Like `shape_colour`")
    spare_vertex_start: Integers = integers("nspare + 1", "Like `shape_vertex_start`")
    spare_hull_vertices: Floats = reals("any, 3", "", "Like `hull_vertices`", **_UNIT_SIZE)
    spare_hull_triangles: Integers = integers("any, 3", "Like `hull_triangles`")
    spare_triangle_start: Integers = integers("nspare + 1", "Like `shape_triangle_start`")
    spare_mesh_triangles: Floats = reals("any, 3, 3", "", "Like `mesh_triangles`")
    spare_grid: Integers = integers("nspare, 2", "Like `shape_grid`", most=MAX_HEIGHTS - 1)
    spare_field_heights: Floats = reals("any", "", "Like `field_heights`", **_UNIT_SIZE)

    variant_names: Strings = strings("nlist", "Of each list of variants")
    variant_counts: Integers = integers("nlist", "How many variants it has", 1, default=None)
    change_list: Integers = indices("nchange", "nlist", "Whose variants differ in one number")
    change_parameter: Strings = strings("nchange", "The parameter that holds that number")
    change_entry: Integers = integers("nchange", "Its place in the flattened parameter")
    change_values: Floats = reals("any", "", "Its value in each variant, change by change")

    pair_shapes: Integers = indices("npair, 2", "nshape", "They touch whatever forbids it")
    pair_friction: Floats = parameter(
        "npair, 3", "1, m, m", "Sliding, torsional and rolling", default=(1, 0, 0), least=0
    )
    pair_anisotropy: Floats = _anisotropy("npair", "Friction along")
    pair_rolling_anisotropy: Floats = _anisotropy("npair", "Rolling friction about")
    pair_adhesion: Floats = parameter("npair", "N", "The pull at each contact point", least=0)
    pair_margin: Floats = reals("npair", "m", "Forces begin at this distance")
    pair_gap: Floats = reals("npair", "m", "Adhesion reaches so far past the margin", least=0)
    pair_solref: Floats = solref("npair")
    pair_solimp: Floats = solimp("npair")

    ellipsoid_body: Integers = indices("nellipsoid", "nbody", "The body that meets a fluid so")
    ellipsoid_offset: Floats = reals("nellipsoid, 3", "m", "In its body")
    ellipsoid_orientation: Floats = reals("nellipsoid, 4", "", "In its body", default=UNTURNED)
    ellipsoid_radii: Floats = reals(
        "nellipsoid, 3", "m", "Its semi-axes", default=None, positive=True
    )
    ellipsoid_added_mass: Floats = reals("nellipsoid, 3", "m³", "For a unit density", least=0)
    ellipsoid_added_inertia: Floats = computed("nellipsoid, 3", "m⁵", "For a unit density", 0)
    ellipsoid_drag: Floats = parameter(
        "nellipsoid, 3", "", "Blunt, slender and angular", default=(0.5, 0.25, 1.5), least=0
    )
    ellipsoid_kutta_lift: Floats = parameter("nellipsoid", "", "Its coefficient", default=1)
    ellipsoid_magnus_lift: Floats = parameter("nellipsoid", "", "Its coefficient", default=1)
