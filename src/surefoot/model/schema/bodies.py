"""The tables of the world, its bodies and their joints."""

# ruff: noqa: RUF009 (each call below returns a dataclass field)

from dataclasses import dataclass
from math import inf

from surefoot.checks import Floats, Integers
from surefoot.geometry.pose import UNTURNED
from surefoot.model import types
from surefoot.model.schema.declarations import (
    NO_LIMIT,
    Strings,
    damping_polynomial,
    default_stiffness,
    indices,
    integers,
    inverse_mass,
    lower_limits,
    orientations,
    parameter,
    reals,
    solimp,
    solref,
    stiffness_polynomial,
    strings,
)


@dataclass(frozen=True, eq=False, repr=False)
class BodyTables:
    name: str
    gravity: Floats = parameter("3", "m/s²", "Acceleration, in world axes", default=None)
    fluid_density: Floats = parameter("", "kg/m³", "Density of the ambient fluid", least=0)
    fluid_viscosity: Floats = parameter("", "Pa s", "Viscosity of the ambient fluid", least=0)
    fluid_wind: Floats = parameter("3", "m/s", "Velocity of the fluid, in world axes")
    timestep: float | None = None
    default_q: Floats = reals(
        "nq", "", "The pose in which a world starts", default=None, least=-inf, most=inf
    )

    body_names: Strings = strings("nbody", "Body 0 is the world")
    body_parent: Integers = indices(
        "nbody", "nbody", "The parent, always an earlier body; −1 for the world", -1
    )
    body_offset: Floats = parameter(
        "nbody, 3", "m", "Position in its parent, with joints at reference"
    )
    body_orientation: Floats = orientations(
        "nbody", "Rotation in its parent, with joints at reference"
    )
    body_mass: Floats = parameter(
        "nbody", "kg", "Mass, without the bodies fixed to it", default=None, least=0
    )
    body_com: Floats = parameter("nbody, 3", "m", "Centre of mass, in its frame", default=None)
    body_inertia: Floats = parameter(
        "nbody, 3, 3", "kg m²", "About the centre of mass, in body axes", default=None
    )
    body_principal_axes: Floats = reals(
        "nbody, 4",
        "",
        "Quaternion that breaks ties between principal axes, for fluid drag",
        default=UNTURNED,
    )
    body_gravity_compensation: Floats = parameter(
        "nbody", "", "Fraction of its weight that is cancelled"
    )
    body_robot: Integers = integers("nbody", "Bodies that share a number above 0 are one robot")
    body_mocap: Integers = integers("nbody", "1 for a mocap body", most=1)
    body_fused: Integers = integers("nbody", "1 if sensors take it as part of its parent", most=1)
    excluded_bodies: Integers = indices("any, 2", "nbody", "Pairs of bodies that never collide")

    joint_names: Strings = strings("njoint", "Fixed joints are not listed")
    joint_types: Strings = strings(
        "njoint", "A continuous joint is stored as revolute", types.JOINT_COORDINATES
    )
    joint_body: Integers = indices("njoint", "nbody", "The body that it moves", 1)
    joint_axis: Floats = reals("njoint, 3", "", "Axis, in the body's frame", default=None)
    joint_anchor: Floats = reals("njoint, 3", "m", "Position, in the body's frame")
    joint_reference: Floats = reals(
        "njoint", "rad", "Joint position at which the body has the pose it was added with"
    )
    joint_damping: Floats = parameter("nv", "N m s/rad", "Viscous damping", least=0)
    joint_armature: Floats = parameter("nv", "kg m²", "Rotor inertia", least=0)
    joint_friction: Floats = parameter("nv", "N m", "The largest dry friction", least=0)
    joint_stiffness: Floats = parameter("nv", "N m/rad", "Spring stiffness", least=0)
    joint_rest: Floats = parameter("nv", "rad", "The spring's rest position")
    joint_plastic: Integers = integers("nv", "1 if the spring can yield", most=1)
    joint_spring_yield: Floats = parameter(
        "nv", "rad", "Stretch at which the spring yields", least=0
    )
    joint_stiffness_polynomial: Floats = stiffness_polynomial("nv")
    joint_damping_polynomial: Floats = damping_polynomial("nv")
    joint_lower: Floats = lower_limits("nv", "rad", "joint_upper")
    joint_upper: Floats = parameter("nv", "rad", "Upper limit", **NO_LIMIT)
    joint_limit_stiffness: Floats = parameter(
        "nv", "N m/rad", "Limit stiffness", default=None, least=0
    )
    joint_default_limit_stiffness: Floats = default_stiffness("nv", "N m/rad")
    joint_limit_solref: Floats = solref("nv")
    joint_limit_solimp: Floats = solimp("nv")
    joint_limit_inverse_mass: Floats = inverse_mass("nv", "1/(kg m²)")
