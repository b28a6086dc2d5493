"""Couple the joints that follow another, by PhysX's, Newton's or MuJoCo's schema."""

from numpy.polynomial import Polynomial

from surefoot.formats.usd.joints import position_unit
from surefoot.formats.usd.materials import read_softness
from surefoot.formats.usd.reading import Reading
from surefoot.formats.usd.tree import Dof


def add_mimics(reading: Reading, dofs: list[Dof]) -> None:
    """A joint with several axes can neither follow nor lead."""
    single = {dof.prim: dof for dof in dofs if dof.axis.is_alone}
    for prim in reading.prims.values():
        instances = [
            x.partition(":")[2] for x in prim.schemas if x.startswith("PhysxMimicJointAPI")
        ]
        is_newtons = not {"NewtonMimicAPI", "MjcEqualityJointAPI"}.isdisjoint(prim.schemas)
        if is_newtons and prim.flag("newton:mimicEnabled", True):
            is_old = not prim.targets("newton:mimicJoint")
            prefix, name = "", "mjc:target" if is_old else "newton:mimicJoint"
        elif instances and not is_newtons:
            prefix = f"physxMimicJoint:{instances[0]}"
            name = f"{prefix}:referenceJoint"
        else:
            continue
        if len(leaders := reading.referred(prim, name)) != 1 or leaders[0] is prim:
            raise prim.error(f"{name} must name one other joint")
        if prim not in single or leaders[0] not in single:
            reading.unsupported(prim, "a mimic that is not between two hinges or slides of a tree")
            continue
        own, leader = single[prim], single[leaders[0]]
        unit, lead_unit = (position_unit(reading, each.axis) for each in (own, leader))
        if prefix:  # q + gearing q_leader + offset = 0, in the stage's units
            prim.has(f"{prefix}:referenceJointAxis")  # marks it as read: the leader has one axis
            gearing, offset = prim.number(f"{prefix}:gearing", 1), prim.number(f"{prefix}:offset")
            coefficients = [-unit * offset, -gearing * unit / lead_unit]
        else:
            offset = unit * prim.number("newton:mimicCoef0") or prim.number("mjc:coef0")
            slope = prim.number(prim.first("newton:mimicCoef1", "mjc:coef1"), 1)
            coefficients = [offset, slope, *(prim.number(f"mjc:coef{k}") for k in (2, 3, 4))]
        # Both count from where their frames meet.
        origin, lead_origin = (reading.parts.joints[x.joint].reference for x in (own, leader))
        law = Polynomial(coefficients)(Polynomial([-lead_origin, 1])) + origin
        with prim.in_errors():
            reading.builder.add_coupling(
                own.joint,
                leader.joint,
                law.coef,
                name=reading.new_name("constraint", own.joint),
                **read_softness(prim, "mjc:{}"),
            )
