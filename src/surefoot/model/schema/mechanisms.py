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
    tendon_stiffness_polynomial: Floats = stiffness_polynomial("ntendon")
    tendon_damping_polynomial: Floats = damping_polynomial("ntendon")
    tendon_armature: Floats = parameter("ntendon", "kg", "Inertia of its length", least=0)
    tendon_lower: Floats = lower_limits("ntendon", "m", "tendon_upper")
    tendon_upper: Floats = parameter("ntendon", "m", "Upper limit", **NO_LIMIT)
    tendon_limit_stiffness: Floats = parameter("ntendon", "N/m", "Of limits", default=None, least=0)
    tendon_default_limit_stiffness: Floats = default_stiffness("ntendon", "N/m")
    tendon_limit_solref: Floats = solref("ntendon")
    tendon_limit_solimp: Floats = solimp("ntendon")
    tendon_limit_inverse_mass: Floats = inverse_mass("ntendon", "1/kg")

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
    wrap_orientation: Floats = orientations("nwrap", "In its body")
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
    constraint_default_stiffness: Floats = default_stiffness("nconstraint", "N/m or N m/rad")
    constraint_solref: Floats = solref("nconstraint")
    constraint_solimp: Floats = solimp("nconstraint")
    constraint_inverse_mass: Floats = inverse_mass("nconstraint, 2", "", ", then a weld's for rad")
    constraint_torque_scale: Floats = computed(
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
