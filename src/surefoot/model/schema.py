"""One declaration for each table of a model. `Table` lists what a declaration can say.

Checking, packing, merging, overriding, saving and the manual's lists all follow from these, so a
new parameter is one more line here. Name it after its part, as `joint_drag`, and the builder's
`add_joint` takes it as `drag=`.

A dof's units are given for one that turns. One that slides has m for rad, and N for N m.
"""

# ruff: noqa: RUF009 (each call below returns a dataclass field)

from dataclasses import dataclass, field, fields
from math import inf
from typing import Any, TypeAlias

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.geometry.pose import UNTURNED
from surefoot.geometry.shapes import MAX_HEIGHTS
from surefoot.geometry.solids import SIZE_MEANINGS
from surefoot.model import types
from surefoot.model.report import ReportEntry
from surefoot.model.table import LARGEST_PARAMETER, Table
from surefoot.model.visuals import Visual

Strings: TypeAlias = tuple[str, ...]


def _declare(table: Table) -> Any:
    """A table that is left out starts as (), so that a size which counts its rows is 0."""
    return field(default=(), metadata={"table": table})


def reals(shape: str, unit: str, meaning: str, **options: Any) -> Any:
    return _declare(Table(float, shape, unit, meaning, **options))


def parameter(shape: str, unit: str, meaning: str, **options: Any) -> Any:
    return reals(shape, unit, meaning, is_parameter=True, **options)


def integers(shape: str, meaning: str, least: int = 0, **options: Any) -> Any:
    return _declare(Table(int, shape, "", meaning, least=least, **options))


def indices(shape: str, refers: Any, meaning: str, least: int = 0, default: Any = None) -> Any:
    return integers(shape, meaning, least, refers=refers, default=default)


def strings(shape: str, meaning: str, choices: Any = (), default: str | None = None) -> Any:
    return _declare(Table(str, shape, "", meaning, default, choices=tuple(choices)))


# What the tables of several parts have in common.
def _orientation(rows: str, meaning: str) -> Any:
    return parameter(f"{rows}, 4", "", meaning, default=UNTURNED)


def _lower(rows: str, unit: str, upper: str) -> Any:
    return parameter(rows, unit, "Lower limit", default=-inf, unlimited=-inf, not_above=upper)


def _limits(meaning: str, rows: str = "nu") -> Any:
    return reals(f"{rows}, 2", "", meaning, default=(-inf, inf), least=-inf, most=inf)


def _bound(rows: str, unit: str, meaning: str) -> Any:
    return reals(rows, unit, meaning, least=0, most=inf, **_NO_LIMIT)


def _computed(shape: str, unit: str, meaning: str, default: Any = None) -> Any:
    return reals(shape, unit, meaning, default=default, least=0, most=np.finfo(np.float32).max)


def _default_stiffness(rows: str, unit: str) -> Any:
    return _computed(rows, unit, "What the builder's rule gives, even if it was given another")


def _inverse_mass(shape: str, unit: str, more: str = "") -> Any:
    return _computed(shape, unit, f"MuJoCo's `invweight0`{more}; 0 if nothing is soft", 0)


def _anisotropy(rows: str, friction: str) -> Any:
    return parameter(
        rows, "", f"{friction} the second tangent over the first's", default=1, least=0
    )


def _solref(rows: str) -> Any:
    return reals(f"{rows}, 2", "", "As in MJCF; zeros ask for the hard law")


def _solimp(rows: str) -> Any:
    least = 1e-4, 1e-4, 0.0, 1e-4, 1.0  # MuJoCo clamps to these
    most = 0.9999, 0.9999, LARGEST_PARAMETER, 0.9999, LARGEST_PARAMETER
    default = 0.9, 0.95, 0.001, 0.5, 2.0
    return reals(f"{rows}, 5", "", "As in MJCF", default=default, least=least, most=most)


def _stiffness_polynomial(rows: str) -> Any:
    return parameter(f"{rows}, 3", "", "More of the spring's force, of any sign: on (x, x², x³)")


def _damping_polynomial(rows: str) -> Any:
    return parameter(f"{rows}, 3", "", "More of the damper's, likewise: on (v, v abs(v), v³)")


def _mode(rows: str) -> Any:
    return strings(rows, "How it follows its body", types.MOUNT_MODES, "fixed")


def _home(rows: str) -> Any:
    meaning = "In the default pose: its place from what it tracks, and its quaternion"
    return reals(f"{rows}, 7", "", meaning, default=None)


_UNIT_SIZE = {"least": -1 - 1e-6, "most": 1 + 1e-6}
_NO_LIMIT = {"default": inf, "unlimited": inf}
_MEMBERS = {"joint": "njoint", "tendon": "ntendon", "connect": "nbody", "weld": "nbody"}
_TARGETS = {
    name: "nu" if kind.target == "actuator" else f"n{kind.target}"
    for name, kind in types.ALL_SENSOR_TYPES.items()
}


@dataclass(frozen=True, eq=False, repr=False)
class Tables:
    """The fields of `Model`."""

    name: str
    gravity: Floats = parameter("3", "m/s²", "In world axes", default=None)
    fluid_density: Floats = parameter("", "kg/m³", "Of the fluid that fills all space", least=0)
    fluid_viscosity: Floats = parameter("", "Pa s", "Of that fluid", least=0)
    fluid_wind: Floats = parameter("3", "m/s", "That fluid's velocity, in world axes")
    timestep: float | None = None
    default_q: Floats = reals("nq", "", "Where a world starts", default=None, least=-inf, most=inf)

    body_names: Strings = strings("nbody", "Body 0 is the world")
    body_parent: Integers = indices("nbody", "nbody", "It comes before the body, or is −1", -1)
    body_offset: Floats = parameter("nbody, 3", "m", "In its parent, with joints at reference")
    body_orientation: Floats = _orientation("nbody", "In its parent, with joints at reference")
    body_mass: Floats = parameter("nbody", "kg", "A fixed body has its own", default=None, least=0)
    body_com: Floats = parameter("nbody, 3", "m", "Centre of mass, in its frame", default=None)
    body_inertia: Floats = parameter(
        "nbody, 3, 3", "kg m²", "About the centre of mass, in body axes", default=None
    )
    body_principal_axes: Floats = reals(
        "nbody, 4", "", "In a fluid, they choose between axes of equal moment", default=UNTURNED
    )
    body_gravity_compensation: Floats = parameter("nbody", "", "Share of its weight taken off it")
    body_robot: Integers = integers("nbody", "Bodies that share a number above 0 are one robot")
    body_mocap: Integers = integers("nbody", "1 if a program sets its pose", most=1)
    body_fused: Integers = integers("nbody", "1 if sensors take it as part of its parent", most=1)
    excluded_bodies: Integers = indices("any, 2", "nbody", "Pairs that pass through each other")

    joint_names: Strings = strings("njoint", "A fixed joint is not among them")
    joint_types: Strings = strings("njoint", "Continuous is revolute", types.JOINT_COORDINATES)
    joint_body: Integers = indices("njoint", "nbody", "The body that it moves", 1)
    joint_axis: Floats = reals("njoint, 3", "", "In the body's frame", default=None)
    joint_anchor: Floats = reals("njoint, 3", "m", "In the body's frame")
    joint_reference: Floats = reals("njoint", "rad", "Where the body is as it was added")
    joint_damping: Floats = parameter("nv", "N m s/rad", "Viscous damping", least=0)
    joint_armature: Floats = parameter("nv", "kg m²", "Rotor inertia", least=0)
    joint_friction: Floats = parameter("nv", "N m", "The largest dry friction", least=0)
    joint_stiffness: Floats = parameter("nv", "N m/rad", "Of a spring", least=0)
    joint_rest: Floats = parameter("nv", "rad", "Where that spring is at rest")
    joint_plastic: Integers = integers("nv", "1 if that spring yields", most=1)
    joint_spring_yield: Floats = parameter("nv", "rad", "The stretch at which it does", least=0)
    joint_stiffness_polynomial: Floats = _stiffness_polynomial("nv")
    joint_damping_polynomial: Floats = _damping_polynomial("nv")
    joint_lower: Floats = _lower("nv", "rad", "joint_upper")
    joint_upper: Floats = parameter("nv", "rad", "Upper limit", **_NO_LIMIT)
    joint_limit_stiffness: Floats = parameter("nv", "N m/rad", "Of limits", default=None, least=0)
    joint_default_limit_stiffness: Floats = _default_stiffness("nv", "N m/rad")
    joint_limit_solref: Floats = _solref("nv")
    joint_limit_solimp: Floats = _solimp("nv")
    joint_limit_inverse_mass: Floats = _inverse_mass("nv", "1/(kg m²)")

    actuator_names: Strings = strings("nu", "In the order of the controls")
    actuator_types: Strings = strings("nu", "Its force law", types.ACTUATOR_TYPES)
    actuator_dynamics: Strings = strings("nu", "Of its `act`", types.ACTUATOR_DYNAMICS, "none")
    actuator_dof: Integers = indices("nu", "nv", "The entry of `v` that it drives, or −1", -1)
    actuator_tendon: Integers = indices("nu", "ntendon", "The tendon that it pulls, or −1", -1, -1)
    actuator_kp: Floats = parameter("nu", "N m/rad", "Gain of a position actuator", least=0)
    actuator_kd: Floats = parameter("nu", "N m s/rad", "Of a position or velocity one", least=0)
    actuator_effort: Floats = parameter("nu", "N m", "The greatest force", least=0, **_NO_LIMIT)
    actuator_velocity_limit: Floats = parameter(
        "nu", "rad/s", "The speed at which its drive has faded", positive=True, **_NO_LIMIT
    )
    actuator_gear: Floats = parameter("nu", "", "Factor on its position and its force", default=1)
    actuator_gain: Floats = parameter("nu, 3", "", "Of a general actuator: on (1, x, v) times u")
    actuator_bias: Floats = parameter("nu, 3", "", "Of a general actuator: on (1, x, v)")
    actuator_time_constant: Floats = parameter("nu", "s", "Of one made with a filter", least=0)
    actuator_ctrl_limits: Floats = _limits("Lower and upper limit of its control")
    actuator_force_limits: Floats = _limits("Lower and upper limit of its force")
    actuator_act_limits: Floats = _limits("Lower and upper limit of its `act`")
    actuator_transmission: Strings = strings("nu", "How it acts", types.TRANSMISSIONS, "direct")
    actuator_sites: Integers = indices(
        "nu, 2", "nsite", "Its site and reference, or its crank and slider; −1 for none", -1, -1
    )
    actuator_body: Integers = indices("nu", "nbody", "The body that it makes stick, or −1", -1, -1)
    actuator_axis: Floats = reals("nu, 6", "", "The force, and then the torque, for a unit force")
    actuator_rod_length: Floats = reals("nu", "m", "Of a slider-crank", least=0)
    actuator_input: Strings = strings(
        "nu", "What a PID's or a DC motor's control is", ("", *types.ACTUATOR_INPUTS), ""
    )
    actuator_states: Strings = strings("nu", "Its entries of `act` besides its dynamics'", (), "")
    actuator_ki: Floats = parameter("nu", "N m/rad s", "Of one with an integral", least=0)
    actuator_integral_limit: Floats = _bound("nu", "rad s", "Of the integral of its error")
    actuator_slew_limit: Floats = _bound("nu", "rad/s", "How fast its first control may change")
    actuator_deactivation_time: Floats = parameter("nu", "s", "Of a muscle's dynamics", least=0)
    actuator_smoothing: Floats = reals("nu", "", "Width of the switch to that time", least=0)
    actuator_lead: Floats = reals("nu", "s", "How far ahead its force reads its `act`", least=0)
    actuator_delay: Floats = parameter("nu", "s", "Of one made with a delay", least=0)
    actuator_history: Integers = integers("nu", "Past controls kept", most=types.MAX_HISTORY)
    joint_actuator_limits: Floats = _limits("Of all its actuators' force together", "nv")
    joint_actuator_gravity: Integers = integers("nv", "1 if gravity compensation counts", most=1)
    tendon_actuator_limits: Floats = _limits("Of all its actuators' force together", "ntendon")

    muscle_force: Floats = parameter("nmuscle", "N", "Peak active force at rest", least=0)
    muscle_optimal_length: Floats = parameter(
        "nmuscle", "m", "L₀, at which it is strongest", default=1.0, positive=True
    )
    muscle_tendon_length: Floats = parameter("nmuscle", "m", "The rest of the actuator's length")
    muscle_max_speed: Floats = parameter(
        "nmuscle", "L₀/s", "Of shortening", default=1.5, positive=True
    )
    muscle_curve: Floats = parameter(
        "nmuscle, 3", "L₀, L₀, 1", "MJCF's `lmin`, `lmax` and `fvmax`", default=(0.5, 1.6, 1.2)
    )
    muscle_passive: Floats = parameter(
        "nmuscle, 3",
        "1, L₀, L₀",
        "MJCF's `fpmax`, where the passive force begins, and the width of its quadratic part",
        default=(1.3, 1.0, 0.3),
    )

    dcmotor_resistance: Floats = parameter("ndcmotor", "Ω", "R", default=1.0, positive=True)
    dcmotor_constant: Floats = parameter("ndcmotor", "N m/A", "K", default=1.0, least=0)
    dcmotor_voltage_limit: Floats = _bound("ndcmotor", "V", "Of its controller")
    dcmotor_current_rate_limit: Floats = _bound("ndcmotor", "A/s", "Of one with a current")
    dcmotor_cogging: Floats = parameter("ndcmotor, 3", "N m, 1, rad", "Amplitude, poles and phase")
    dcmotor_thermal: Floats = parameter(
        "ndcmotor, 3", "K/W, J/K, 1/K", "Resistance, capacity and R's coefficient"
    )
    dcmotor_ambient: Floats = parameter("ndcmotor", "K", "Above the temperature at which R holds")
    dcmotor_bristle_stiffness: Floats = parameter("ndcmotor", "N m/rad", "LuGre's σ₀", least=0)
    dcmotor_bristle_damping: Floats = parameter("ndcmotor", "N m s/rad", "LuGre's σ₁", least=0)
    dcmotor_stribeck: Floats = parameter(
        "ndcmotor, 3", "N m, N m, rad/s", "Sliding and static friction, and Stribeck's speed"
    )

    shape_names: Strings = strings("nshape", "One may be empty", default="")
    shape_types: Strings = strings("nshape", "Its geometry", SIZE_MEANINGS)
    shape_body: Integers = indices("nshape", "nbody", "The body that it is on")
    shape_offset: Floats = parameter("nshape, 3", "m", "In its body")
    shape_orientation: Floats = _orientation("nshape", "In its body")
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
    shape_solref: Floats = _solref("nshape")
    shape_solimp: Floats = _solimp("nshape")
    shape_solmix: Floats = _computed("nshape", "", "Its weight when softness is averaged", 1)
    shape_in_series: Integers = integers("nshape", "1 if softness is mixed in series", most=1)
    shape_impratio: Floats = _computed("nshape", "", "Of a pyramidal cone; 0 is elliptic", 0)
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
    pair_solref: Floats = _solref("npair")
    pair_solimp: Floats = _solimp("npair")

    ellipsoid_body: Integers = indices("nellipsoid", "nbody", "The body that meets a fluid so")
    ellipsoid_offset: Floats = reals("nellipsoid, 3", "m", "In its body")
    ellipsoid_orientation: Floats = reals("nellipsoid, 4", "", "In its body", default=UNTURNED)
    ellipsoid_radii: Floats = reals(
        "nellipsoid, 3", "m", "Its semi-axes", default=None, positive=True
    )
    ellipsoid_added_mass: Floats = reals("nellipsoid, 3", "m³", "For a unit density", least=0)
    ellipsoid_added_inertia: Floats = _computed("nellipsoid, 3", "m⁵", "For a unit density", 0)
    ellipsoid_drag: Floats = parameter(
        "nellipsoid, 3", "", "Blunt, slender and angular", default=(0.5, 0.25, 1.5), least=0
    )
    ellipsoid_kutta_lift: Floats = parameter("nellipsoid", "", "Its coefficient", default=1)
    ellipsoid_magnus_lift: Floats = parameter("nellipsoid", "", "Its coefficient", default=1)

    spring_bodies: Integers = indices("nspring, 2", "nbody", "The bodies that it joins")
    spring_anchors: Floats = reals("nspring, 2, 3", "m", "Its point in the frame of each")
    spring_stiffness: Floats = parameter("nspring", "N/m", "Along its line", least=0)
    spring_damping: Floats = parameter("nspring", "N s/m", "Along its line", least=0)
    spring_length: Floats = parameter("nspring", "m", "At rest", default=None, least=0)

    term_tendon: Integers = indices("nterm", "ntendon", "A tendon's length is the sum of its terms")
    term_dof: Integers = indices("nterm", "nv", "The entry of `v` whose position the term takes")
    term_coefficient: Floats = parameter("nterm", "m/rad", "Factor on a position", default=None)
    tendon_names: Strings = strings("ntendon", "In the order added")
    tendon_damping: Floats = parameter("ntendon", "N s/m", "Viscous damping", least=0)
    tendon_friction: Floats = parameter("ntendon", "N", "The largest dry friction", least=0)
    tendon_stiffness: Floats = parameter("ntendon", "N/m", "Of a spring", least=0)
    tendon_rest: Floats = parameter("ntendon", "m", "Where that spring is at rest", default=None)
    tendon_slack: Floats = parameter("ntendon", "m", "The spring is idle so far below it", least=0)
    tendon_cable: Integers = integers("ntendon", "1 if its spring and damper only pull", most=1)
    tendon_plastic: Integers = integers("ntendon", "1 if its spring yields", most=1)
    tendon_spring_yield: Floats = parameter("ntendon", "m", "The stretch at which it does", least=0)
    tendon_stiffness_polynomial: Floats = _stiffness_polynomial("ntendon")
    tendon_damping_polynomial: Floats = _damping_polynomial("ntendon")
    tendon_armature: Floats = parameter("ntendon", "kg", "Inertia of its length", least=0)
    tendon_lower: Floats = _lower("ntendon", "m", "tendon_upper")
    tendon_upper: Floats = parameter("ntendon", "m", "Upper limit", **_NO_LIMIT)
    tendon_limit_stiffness: Floats = parameter("ntendon", "N/m", "Of limits", default=None, least=0)
    tendon_default_limit_stiffness: Floats = _default_stiffness("ntendon", "N/m")
    tendon_limit_solref: Floats = _solref("ntendon")
    tendon_limit_solimp: Floats = _solimp("ntendon")
    tendon_limit_inverse_mass: Floats = _inverse_mass("ntendon", "1/kg")

    span_tendon: Integers = indices("nspan", "ntendon", "A spatial tendon's length sums its spans")
    span_sites: Integers = indices("nspan, 2", "nsite", "Where it begins and ends")
    span_divisor: Floats = parameter("nspan", "", "Of its length", default=1, positive=True)
    span_wrap: Integers = indices("nspan", "nwrap", "What it goes round, or −1", -1, -1)
    span_side: Integers = indices("nspan", "nsite", "A site on the side it takes, or −1", -1, -1)
    span_spool: Integers = indices("nspan", "njoint", "The hinge that winds it up, or −1", -1, -1)
    span_turns: Floats = reals("nspan", "", "On a spool at its reference, to within half a turn")
    span_idlers: Integers = integers("nspan", "How many more it passes", most=types.MAX_IDLERS)
    idler_wrap: Integers = indices("nidler", "nwrap", "Each of those cylinders, span by span")
    idler_side: Integers = indices("nidler", "nsite", "A site on the side that the span takes")

    wrap_names: Strings = strings("nwrap", "In the order added")
    wrap_types: Strings = strings("nwrap", "A cylinder is endless along z", types.WRAP_TYPES)
    wrap_body: Integers = indices("nwrap", "nbody", "The body that it is on")
    wrap_offset: Floats = parameter("nwrap, 3", "m", "In its body")
    wrap_orientation: Floats = _orientation("nwrap", "In its body")
    wrap_radius: Floats = parameter("nwrap", "m", "Of its surface", default=None, positive=True)

    constraint_names: Strings = strings("nconstraint", "In the order added")
    constraint_types: Strings = strings("nconstraint", "The first two are couplings", _MEMBERS)
    constraint_members: Integers = indices(
        "nconstraint, 2", _MEMBERS, "Two joints, tendons or bodies; −1 for none", -1
    )
    constraint_active: Integers = integers("nconstraint", "0 if it starts off", default=1, most=1)
    constraint_stiffness: Floats = parameter(
        "nconstraint", "N/m or N m/rad", "Against its error", default=None, least=0
    )
    constraint_default_stiffness: Floats = _default_stiffness("nconstraint", "N/m or N m/rad")
    constraint_solref: Floats = _solref("nconstraint")
    constraint_solimp: Floats = _solimp("nconstraint")
    constraint_inverse_mass: Floats = _inverse_mass("nconstraint, 2", "", ", then a weld's for rad")
    constraint_torque_scale: Floats = _computed(
        "nconstraint", "m", "A soft weld's error is this times half its angle", 1
    )
    constraint_coefficients: Floats = reals("nconstraint, 5", "", "Of a coupling's polynomial")
    constraint_first_anchor: Floats = parameter("nconstraint, 3", "m", "In the first body")
    constraint_second_anchor: Floats = parameter(
        "nconstraint, 3", "m", "In the second body", default=None
    )
    constraint_rotation: Floats = reals(
        "nconstraint, 4", "", "Of a weld's second body in its first", default=None
    )
    constraint_reach: Floats = reals(
        "nconstraint", "m", "A weld resists turning with its stiffness times this²", default=None
    )

    site_names: Strings = strings("nsite", "In the order added")
    site_types: Strings = strings("nsite", "The shape of a touch sensor's zone", types.SITE_TYPES)
    site_body: Integers = indices("nsite", "nbody", "The body that it is on")
    site_offset: Floats = parameter("nsite, 3", "m", "In its body")
    site_orientation: Floats = _orientation("nsite", "In its body")
    site_size: Floats = reals("nsite, 3", "m", "Of that zone, padded with zeros", default=None)
    site_camera: Integers = indices("nsite", "ncamera", "It stands for this in sensors", -1, -1)

    camera_names: Strings = strings("ncamera", "In the order added")
    camera_body: Integers = indices("ncamera", "nbody", "The body that it is on")
    camera_offset: Floats = reals("ncamera, 3", "m", "In its body")
    camera_orientation: Floats = reals("ncamera, 4", "", "In its body", default=UNTURNED)
    camera_mode: Strings = _mode("ncamera")
    camera_target: Integers = indices("ncamera", "nbody", "The body that it faces, or −1", -1, -1)
    camera_home: Floats = _home("ncamera")
    camera_types: Strings = strings("ncamera", "Its projection", types.PROJECTIONS)
    camera_resolution: Integers = integers("ncamera, 2", "Width and height", 1, default=1)
    camera_view: Floats = reals(
        "ncamera, 2", "m", "Its width and height 1 m ahead; no width for square pixels", least=0
    )
    camera_principal: Floats = reals("ncamera, 2", "", "MJCF's, as a share of width and height")
    camera_distortion: Floats = reals("ncamera, 8", "", "OpenCV's coefficients")

    light_names: Strings = strings("nlight", "In the order added")
    light_types: Strings = strings("nlight", "A headlight is at the camera", types.LIGHT_TYPES)
    light_body: Integers = indices("nlight", "nbody", "The body that it is on")
    light_offset: Floats = reals("nlight, 3", "m", "In its body")
    light_orientation: Floats = reals("nlight, 4", "", "It shines along −z", default=UNTURNED)
    light_mode: Strings = _mode("nlight")
    light_target: Integers = indices("nlight", "nbody", "The body that it faces, or −1", -1, -1)
    light_home: Floats = _home("nlight")
    light_diffuse: Floats = reals("nlight, 3", "", "Red, green and blue", least=0)
    light_ambient: Floats = reals("nlight, 3", "", "What it adds everywhere", least=0)
    light_attenuation: Floats = reals(
        "nlight, 3", "", "It divides by these times 1, d, d²", least=0
    )
    light_cutoff: Floats = reals("nlight", "rad", "From a spot's axis to its edge", least=0)
    light_exponent: Floats = reals(
        "nlight", "", "A spot fades as this power of the cosine", least=0
    )
    light_shadow: Integers = integers("nlight", "1 if it casts shadows", most=1)

    sensor_names: Strings = strings("nsensor", "In the order added")
    sensor_types: Strings = strings("nsensor", "What it reads", _TARGETS)
    sensor_target: Integers = indices("nsensor", _TARGETS, "What it is on, such as a site")
    sensor_reference: Integers = indices("nsensor", "nsite", "The site it reads in, or −1", -1, -1)
    sensor_cutoff: Floats = reals(
        "nsensor", "", "Readings are clipped to ± this", default=inf, least=0, most=inf
    )
    sensor_magnetic: Floats = parameter(
        "nsensor, 3", "", "A magnetometer's field, in world axes", default=(0, -0.5, 0)
    )
    sensor_delay: Floats = parameter("nsensor", "s", "Of one made with a history", least=0)
    sensor_interval: Floats = reals("nsensor, 2", "s", "The period of its samples, and their phase")
    sensor_history: Integers = integers("nsensor", "Past readings kept", most=types.MAX_HISTORY)
    sensor_interpolation: Strings = strings("nsensor", "Of those", types.INTERPOLATIONS, "zoh")
    sensor_fields: Integers = integers("nsensor", "A bit for each of its `data`", 1, default=1)
    sensor_reduce: Strings = strings("nsensor", "Of a contact sensor", types.REDUCTIONS, "none")
    sensor_count: Integers = integers(
        "nsensor", "Of its contacts, its taxels or a user's numbers", 1, default=1, most=2**22
    )
    sensor_grid: Integers = integers(
        "nsensor, 2", "Its rows and columns of rays; 0 for an axis that it lacks", most=2**24 - 1
    )
    ray_origins: Floats = reals("any, 3", "m", "In their sites' frames, sensor by sensor")
    ray_directions: Floats = reals("any, 3", "", "In their sites' frames, sensor by sensor")
    taxel_frames: Floats = reals("any, 3, 3", "", "Each one's place and two tangents, likewise")
    subject_types: Strings = strings("nsubject", "Of a part that is sensed", types.SUBJECT_TYPES)
    subject_part: Integers = indices("nsubject", types.SUBJECT_TYPES, "Its number")
    subject_sensor: Integers = indices("nsubject", "nsensor", "A sensor of contact or distance")
    subject_side: Integers = integers("nsubject", "0 for a target, and 1 for a reference", most=1)

    keyframe_names: Strings = strings("nkeyframe", "In the order added")
    keyframe_q: Floats = reals("nkeyframe, nq", "", "Its positions", default=None)
    keyframe_v: Floats = reals("nkeyframe, nv", "", "Its velocities")
    keyframe_ctrl: Floats = reals("nkeyframe, nu", "", "Its controls")
    keyframe_act: Floats = reals("nkeyframe, na", "", "Its actuators' states")
    keyframe_mocap: Floats = reals(
        "nkeyframe, nmocap, 7", "", "Each mocap body's position and quaternion", default=None
    )

    report: tuple[ReportEntry, ...] = ()
    visuals: tuple[Visual, ...] = ()


SCHEMA: dict[str, Table] = {x.name: x.metadata["table"] for x in fields(Tables) if x.metadata}
