"""Refuse what would change the motion and is not simulated, and report the rest that is unread."""

import re
from collections import defaultdict

import numpy as np

from surefoot.errors import FileError
from surefoot.formats.messages import and_more
from surefoot.formats.usd.prim import Prim
from surefoot.formats.usd.reading import Reading
from surefoot.formats.xml.spelling import near_miss

# Types and schemas.
_UNSUPPORTED = re.compile(
    r"Deformable|Particle|Cloth|PhysxTendon|Vehicle|GearJoint|RackAndPinion|Attachment|MPM"
    r"|Physx(Force|SurfaceVelocity|CharacterController)"
)
# Attributes that exert a force unless they are zero.
_FORCES = re.compile(
    r"physics:startsAsleep|physxRigidBody:locked\w+Axis|newton:contactAdhesion"
    r"|mjc:(adhesion|surfacevel|springdamper|springyield|dampingPoly|stiffnessPoly|armature|damping)"
    r"|mjc:(actEarly|shellinertia|compiler:boundMass|compiler:boundInertia)"
)
_SWITCHES = re.compile(
    r"mjc:flag:(constraint|equality|frictionloss|limit|contact|spring|damper|actuation|clampctrl)"
)
_DAMPING = re.compile(r"physxRigidBody:(linear|angular)Damping")
_SLIGHT_DAMPING = 0.05  # 1/s: PhysX's default, which is there to steady its solver
_PHYSICAL = re.compile(r"(physics|physx\w*|newton|mjc|drive|limit|state):")
_OF_BODIES = "mass density centerOfMass diagonalInertia principalAxes kinematicEnabled"
_OF_JOINTS = "body0 body1 localPos0 localPos1 localRot0 localRot1 axis lowerLimit upperLimit"
_OF_OTHERS = "dynamicFriction staticFriction restitution gravityDirection gravityMagnitude"
_STANDARD_NAMES = {
    *f"{_OF_BODIES} {_OF_JOINTS} {_OF_OTHERS} stiffness damping maxForce low high".split()
}


def report_faults(reading: Reading) -> None:
    """Refuse or report errors of composition, since a missing layer may have held physics."""
    for path, cause in reading.stage.faults:
        if reading.options.missing_meshes != "skip":
            raise FileError(
                f"{reading.stage.path}: {path}: {cause[:500]} Give the folder of a missing file in "
                'package_paths, or go without it with missing_meshes="skip"'
            )
        reading.parts.note("ignored", path, cause)


def report_unread(reading: Reading) -> None:
    unread = defaultdict(list)
    for prim in reading.prims.values():
        for name in filter(_UNSUPPORTED.search, (prim.type, *prim.schemas)):
            reading.unsupported(prim, name)
        is_physical = any(name.startswith("Physics") for name in (prim.type, *prim.schemas))
        if is_physical and any(x.type == "PointInstancer" for x in prim.lineage()):
            reading.unsupported(
                prim, "the copies that a PointInstancer makes of a body or a collider"
            )
        if is_physical and prim.is_animated:
            unread["time samples after the first"].append(prim)
        for name in sorted({*prim.values, *prim.relationships} - prim.asked):
            if _PHYSICAL.match(name):
                _refuse_misspelling(prim, name)
                if _exerts_force(prim, name):
                    reading.unsupported(prim, name)
                else:
                    unread[name].append(prim)
    for name, (first, *others) in unread.items():
        reading.parts.note("ignored", name, f"has no effect ({first.path}{and_more(others)})")


def _exerts_force(prim: Prim, name: str) -> bool:
    if _DAMPING.fullmatch(name):
        return prim.number(name) > _SLIGHT_DAMPING
    if name == "newton:massModel":
        return prim.choice(name, ("solid", "shell"), "solid") == "shell"
    if _SWITCHES.fullmatch(name):
        return not prim.flag(name, True)
    return bool(_FORCES.fullmatch(name) and np.nan_to_num(prim.array(name), neginf=0).any())


def _refuse_misspelling(prim: Prim, name: str) -> None:
    """Only a name that nearly matches one which was looked for, and is missing, is a slip."""
    space, _, word = name.rpartition(":")
    if space.endswith("physics") and word not in _STANDARD_NAMES:
        missing = prim.asked - {*prim.values, *prim.relationships}
        wanted = {x for x in _STANDARD_NAMES if f"{space}:{x}" in missing}
        if right := near_miss(word, sorted(wanted)):
            raise prim.error(f"unknown property {name}; did you mean {space}:{right}?")
