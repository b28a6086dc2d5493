"""The tables of springs, tendons and equality constraints."""

# ruff: noqa: RUF009 (each call below returns a dataclass field)

from dataclasses import dataclass

from surefoot.checks import Floats, Integers
from surefoot.model import types
from surefoot.model.schema.declarations import (
    NO_LIMIT,
    Strings,
    computed,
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

_MEMBERS = {"joint": "njoint", "tendon": "ntendon", "connect": "nbody", "weld": "nbody"}


@dataclass(frozen=True, eq=False, repr=False)
class MechanismTables:
    spring_bodies: Integers = indices("nspring, 2", "nbody", "The bodies that it joins")
    spring_anchors: Floats = reals("nspring, 2, 3", "m", "Its end in each body's frame")
    spring_stiffness: Floats = parameter("nspring", "N/m", "Stiffness", least=0)
    spring_damping: Floats = parameter("nspring", "N s/m", "Viscous damping", least=0)
    spring_length: Floats = parameter("nspring", "m", "Rest length", default=None, least=0)

    term_tendon: Integers = indices("nterm", "ntendon", "The fixed tendon whose length it adds to")
    term_dof: Integers = indices("nterm", "nv", "The entry of `v` whose position the term takes")
    term_coefficient: Floats = parameter(
        "nterm", "m/rad", "Factor on its joint's position", default=None
    )
    tendon_names: Strings = strings("ntendon", "In the order added")
    tendon_damping: Floats = parameter("ntendon", "N s/m", "Viscous damping", least=0)
    tendon_friction: Floats = parameter("ntendon", "N", "The largest dry friction", least=0)
    tendon_stiffness: Floats = parameter("ntendon", "N/m", "Spring stiffness", least=0)
    tendon_rest: Floats = parameter("ntendon", "m", "The spring's rest length", default=None)
    tendon_slack: Floats = parameter(
        "ntendon", "m", "Range below `tendon_rest` in which the spring is slack", least=0
    )
    tendon_cable: Integers = integers("ntendon", "1 if its spring and damper only pull", most=1)
    tendon_plastic: Integers = integers("ntendon", "1 if the spring can yield", most=1)
    tendon_spring_yield: Floats = parameter(
        "ntendon", "m", "Stretch at which the spring yields", least=0
    )
    tendon_stiffness_polynomial: Floats = stiffness_polynomial("ntendon")
    tendon_damping_polynomial: Floats = damping_polynomial("ntendon")
    tendon_armature: Floats = parameter("ntendon", "kg", "Inertia along the tendon", least=0)
    tendon_lower: Floats = lower_limits("ntendon", "m", "tendon_upper")
    tendon_upper: Floats = parameter("ntendon", "m", "Upper limit", **NO_LIMIT)
    tendon_limit_stiffness: Floats = parameter(
        "ntendon", "N/m", "Limit stiffness", default=None, least=0
    )
    tendon_default_limit_stiffness: Floats = default_stiffness("ntendon", "N/m")
    tendon_limit_solref: Floats = solref("ntendon")
    tendon_limit_solimp: Floats = solimp("ntendon")
    tendon_limit_inverse_mass: Floats = inverse_mass("ntendon", "1/kg")

    span_tendon: Integers = indices(
        "nspan", "ntendon", "The spatial tendon whose length it adds to"
    )
    span_sites: Integers = indices("nspan, 2", "nsite", "The sites at its two ends")
    span_divisor: Floats = parameter(
        "nspan", "", "A pulley's divisor of its length", default=1, positive=True
    )
    span_wrap: Integers = indices("nspan", "nwrap", "The wrap that it goes round, or −1", -1, -1)
    span_side: Integers = indices(
        "nspan", "nsite", "A site on the side of the wrap that it passes, or −1", -1, -1
    )
    span_spool: Integers = indices("nspan", "njoint", "The hinge of its spool, or −1", -1, -1)
    span_turns: Floats = reals(
        "nspan", "", "Turns on the spool at the hinge's reference, within half a turn"
    )
    span_idlers: Integers = integers(
        "nspan", "Number of wraps after its first", most=types.MAX_IDLERS
    )
    idler_wrap: Integers = indices(
        "nidler", "nwrap", "Each span's wraps after its first, span by span"
    )
    idler_side: Integers = indices("nidler", "nsite", "A site on the side that the span passes")

    wrap_names: Strings = strings("nwrap", "In the order added")
    wrap_types: Strings = strings("nwrap", "Sphere, or infinite cylinder along z", types.WRAP_TYPES)
    wrap_body: Integers = indices("nwrap", "nbody", "The body that it is on")
    wrap_offset: Floats = parameter("nwrap, 3", "m", "Position in its body")
    wrap_orientation: Floats = orientations("nwrap", "Rotation in its body")
    wrap_radius: Floats = parameter("nwrap", "m", "Radius", default=None, positive=True)

    constraint_names: Strings = strings("nconstraint", "In the order added")
    constraint_types: Strings = strings(
        "nconstraint", '"joint" or "tendon" for a coupling, "connect" or "weld"', _MEMBERS
    )
    constraint_members: Integers = indices(
        "nconstraint, 2", _MEMBERS, "Two joints, tendons or bodies; −1 for none", -1
    )
    constraint_active: Integers = integers(
        "nconstraint", "1 if it starts switched on", default=1, most=1
    )
    constraint_stiffness: Floats = parameter(
        "nconstraint", "N/m or N m/rad", "Force per unit of error", default=None, least=0
    )
    constraint_default_stiffness: Floats = default_stiffness("nconstraint", "N/m or N m/rad")
    constraint_solref: Floats = solref("nconstraint")
    constraint_solimp: Floats = solimp("nconstraint")
    constraint_inverse_mass: Floats = inverse_mass(
        "nconstraint, 2", "", ", then a weld's rotational one"
    )
    constraint_torque_scale: Floats = computed(
        "nconstraint", "m", "A soft weld's error is this times half its angle", 1
    )
    constraint_coefficients: Floats = reals(
        "nconstraint, 5", "", "A coupling's polynomial, lowest order first"
    )
    constraint_first_anchor: Floats = parameter(
        "nconstraint, 3", "m", "A connect's or a weld's point in its first body"
    )
    constraint_second_anchor: Floats = parameter(
        "nconstraint, 3", "m", "A connect's or a weld's point in its second body", default=None
    )
    constraint_rotation: Floats = reals(
        "nconstraint, 4", "", "Rotation of a weld's second body in its first", default=None
    )
    constraint_reach: Floats = reals(
        "nconstraint",
        "m",
        "A weld's angular stiffness is `constraint_stiffness` times its square",
        default=None,
    )
