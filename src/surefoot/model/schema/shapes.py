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
        rows, "", f"{friction} the second tangent, relative to the first", default=1, least=0
    )


@dataclass(frozen=True, eq=False, repr=False)
class ShapeTables:
    shape_names: Strings = strings("nshape", "Empty if it has none", default="")
    shape_types: Strings = strings("nshape", "Its geometry", SIZE_MEANINGS)
    shape_body: Integers = indices("nshape", "nbody", "The body that it is on")
    shape_offset: Floats = parameter("nshape, 3", "m", "Position in its body")
    shape_orientation: Floats = orientations("nshape", "Rotation in its body")
    shape_size: Floats = parameter(
        "nshape, 3", "m", "Size by type, padded with zeros", default=None, least=0
    )
    shape_geometry: Floats = parameter(
        "nshape",
        "",
        "Variant: 0 is its own geometry, k is spare k − 1, and −1 removes the shape",
        least=-1,
    )
    shape_friction: Floats = parameter("nshape", "", "Coulomb's coefficient", default=1.0, least=0)
    shape_torsional_friction: Floats = parameter(
        "nshape", "m", "Largest torque about the normal, per unit load", least=0
    )
    shape_rolling_friction: Floats = parameter(
        "nshape", "m", "Largest rolling torque, per unit load", least=0
    )
    shape_anisotropy: Floats = _anisotropy("nshape", "Friction along")
    shape_rolling_anisotropy: Floats = _anisotropy("nshape", "Rolling friction about")
    shape_fricmix: Strings = strings("nshape", "As in MJCF", types.FRICTION_MIXES, "max")
    shape_adhesion: Floats = parameter("nshape", "N", "The pull at each contact point", least=0)
    shape_surface_velocity: Floats = parameter(
        "nshape, 3", "m/s", "A belt's velocity at its origin, in its axes"
    )
    shape_surface_spin: Floats = parameter(
        "nshape, 3", "rad/s", "A belt's angular velocity, in its axes"
    )
    shape_stiffness: Floats = parameter(
        "nshape", "N/m", "Stiffness of each contact point", default=None, positive=True
    )
    shape_default_stiffness: Floats = parameter(
        "nshape",
        "N/m",
        "The builder's default stiffness; a softer shape bottoms out deeper",
        default=None,
        positive=True,
    )
    shape_dissipation: Floats = parameter(
        "nshape",
        "s/m",
        "Hunt-Crossley damping",
        default=10.0,
        least=0,
    )
    shape_restitution: Floats = parameter(
        "nshape", "", "Coefficient of restitution", least=0, most=1
    )
    shape_margin: Floats = reals("nshape", "m", "Forces begin at the sum of two shapes' margins")
    shape_gap: Floats = reals("nshape", "m", "Reach of adhesion beyond the margin", least=0)
    shape_solref: Floats = solref("nshape")
    shape_solimp: Floats = solimp("nshape")
    shape_solmix: Floats = computed(
        "nshape", "", "Weight when two shapes' `solref` and `solimp` are averaged", 1
    )
    shape_in_series: Integers = integers("nshape", "1 if softness is mixed in series", most=1)
    shape_impratio: Floats = computed(
        "nshape", "", "MuJoCo's `impratio` for a pyramidal cone; 0 for an elliptic one", 0
    )
    shape_inverse_mass: Floats = parameter(
        "nshape", "1/kg", "MuJoCo's `invweight0`; 0 if nothing is soft", least=0
    )
    shape_group: Integers = integers(
        "nshape", "32 bits, like MJCF's `contype`", default=1, most=2**32 - 1
    )
    shape_mask: Integers = integers(
        "nshape", "32 bits, like MJCF's `conaffinity`", default=1, most=2**32 - 1
    )
    shape_condim: Integers = integers("nshape", "As in MJCF; 0 if unset", most=6)
    # Kernels compare priorities as floats, which are exact up to 2²⁴.
    shape_priority: Integers = integers("nshape", "As in MJCF", -(2**24), most=2**24)
    shape_colour: Floats = reals("nshape, 3", "", "Red, green and blue, 0 to 1", default=None)
    shape_visible: Integers = integers("nshape", "0 if rays pass through it", default=1, most=1)
    shape_vertex_start: Integers = integers("nshape + 1", "Its first row of `hull_vertices`")
    hull_vertices: Floats = reals(
        "any, 3", "", "Hulls' vertices, in units of `shape_size`", **_UNIT_SIZE
    )
    hull_triangles: Integers = integers(
        "any, 3", "Indices into `hull_vertices`, anticlockwise from outside"
    )
    shape_triangle_start: Integers = integers("nshape + 1", "Its first row of `mesh_triangles`")
    mesh_triangles: Floats = reals(
        "any, 3, 3",
        "",
        "Triangles of a mesh, or those that rays hit on a hull, in units of `shape_size`",
    )
    shape_grid: Integers = integers(
        "nshape, 2", "A height field's count of heights along x and y", most=MAX_HEIGHTS - 1
    )
    field_heights: Floats = reals(
        "any", "", "Height fields' heights, in units of `shape_size[:, 2]`, y fastest", **_UNIT_SIZE
    )

    spare_types: Strings = strings(
        "nspare", "Type of each geometry that variants can swap in", SIZE_MEANINGS
    )
    spare_size: Floats = reals("nspare, 3", "m", "Like `shape_size`", least=0)
    spare_colour: Floats = reals("nspare, 3", "", "Like `shape_colour`")
    spare_vertex_start: Integers = integers("nspare + 1", "Like `shape_vertex_start`")
    spare_hull_vertices: Floats = reals("any, 3", "", "Like `hull_vertices`", **_UNIT_SIZE)
    spare_hull_triangles: Integers = integers("any, 3", "Like `hull_triangles`")
    spare_triangle_start: Integers = integers("nspare + 1", "Like `shape_triangle_start`")
    spare_mesh_triangles: Floats = reals("any, 3, 3", "", "Like `mesh_triangles`")
    spare_grid: Integers = integers("nspare, 2", "Like `shape_grid`", most=MAX_HEIGHTS - 1)
    spare_field_heights: Floats = reals("any", "", "Like `field_heights`", **_UNIT_SIZE)

    variant_names: Strings = strings("nlist", "Name of each list of variants")
    variant_counts: Integers = integers("nlist", "Number of variants in each list", 1, default=None)
    change_list: Integers = indices(
        "nchange", "nlist", "The list whose variants change this entry of a parameter"
    )
    change_parameter: Strings = strings("nchange", "The parameter that variants change")
    change_entry: Integers = integers("nchange", "Index into the flattened parameter")
    change_values: Floats = reals(
        "any", "", "Each change's value in each variant, change by change"
    )

    pair_shapes: Integers = indices(
        "npair, 2", "nshape", "Two shapes that collide regardless of filters"
    )
    pair_friction: Floats = parameter(
        "npair, 3", "1, m, m", "Sliding, torsional and rolling friction", default=(1, 0, 0), least=0
    )
    pair_anisotropy: Floats = _anisotropy("npair", "Friction along")
    pair_rolling_anisotropy: Floats = _anisotropy("npair", "Rolling friction about")
    pair_adhesion: Floats = parameter("npair", "N", "The pull at each contact point", least=0)
    pair_margin: Floats = reals("npair", "m", "Forces begin at this distance")
    pair_gap: Floats = reals("npair", "m", "Reach of adhesion beyond the margin", least=0)
    pair_solref: Floats = solref("npair")
    pair_solimp: Floats = solimp("npair")

    ellipsoid_body: Integers = indices(
        "nellipsoid", "nbody", "The body that this fluid ellipsoid is on"
    )
    ellipsoid_offset: Floats = reals("nellipsoid, 3", "m", "Position in its body")
    ellipsoid_orientation: Floats = reals(
        "nellipsoid, 4", "", "Rotation in its body", default=UNTURNED
    )
    ellipsoid_radii: Floats = reals(
        "nellipsoid, 3", "m", "Its semi-axes", default=None, positive=True
    )
    ellipsoid_added_mass: Floats = reals(
        "nellipsoid, 3", "m³", "Added mass per unit fluid density", least=0
    )
    ellipsoid_added_inertia: Floats = computed(
        "nellipsoid, 3", "m⁵", "Added inertia per unit fluid density", 0
    )
    ellipsoid_drag: Floats = parameter(
        "nellipsoid, 3",
        "",
        "Blunt, slender and angular drag coefficients",
        default=(0.5, 0.25, 1.5),
        least=0,
    )
    ellipsoid_kutta_lift: Floats = parameter(
        "nellipsoid", "", "Lift coefficient for the angle of attack", default=1
    )
    ellipsoid_magnus_lift: Floats = parameter(
        "nellipsoid", "", "Lift coefficient for spin", default=1
    )
