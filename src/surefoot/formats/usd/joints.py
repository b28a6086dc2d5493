"""Read the joint prims: the two frames that each joins, and the axes that it leaves free."""

from dataclasses import dataclass
from math import inf, pi
from typing import Any, NamedTuple

import numpy as np

from surefoot.formats.usd.geometry import AXES
from surefoot.formats.usd.links import Link, Links
from surefoot.formats.usd.materials import read_softness
from surefoot.formats.usd.prim import Prim
from surefoot.formats.usd.reading import Reading, within_limit
from surefoot.geometry.pose import Pose

MAX_JOINTS = 4_000
DEGREE = pi / 180
_KINDS = {f"Physics{x}Joint": x.lower() for x in ("Fixed", "Revolute", "Prismatic", "Spherical")}
_KINDS |= {"PhysicsDistanceJoint": "distance", "PhysicsJoint": "d6"}
_D6 = [f"{motion}{axis}" for motion in ("trans", "rot") for axis in AXES]


class Axis(NamedTuple):
    label: str  # the instance name of its drive: "angular", "linear", "rotX" and so on
    direction: int  # in the joint's frames
    lower: float = -inf  # rad or m
    upper: float = inf

    @property
    def turns(self) -> bool:
        return self.label.startswith(("angular", "rot"))

    @property
    def is_alone(self) -> bool:
        """Whether it is the only axis of a revolute or prismatic joint."""
        return self.label in ("angular", "linear")


@dataclass(frozen=True, eq=False)
class FileJoint:
    """A joint prim. Its axes move the second frame within the first, in order."""

    prim: Prim
    name: str
    kind: str
    links: tuple[Link, Link]
    frames: tuple[Pose, Pose]  # each in its link
    axes: list[Axis]

    @property
    def is_plain(self) -> bool:
        """Whether connects or a weld can replace it: no slide, limit or drive, nor two turns."""
        acts = any(name.startswith("PhysicsDriveAPI") for name in self.prim.schemas)
        is_loose = all(x.turns and x.upper - x.lower == inf and x.lower < 0 for x in self.axes)
        return is_loose and not acts and len(self.axes) != 2


def read_joints(reading: Reading, links: Links) -> list[FileJoint]:
    enabled = (x for x in reading.of_type(*_KINDS) if x.flag("physics:jointEnabled", True))
    found = []
    for prim, name in reading.names("joint", within_limit(enabled, MAX_JOINTS, "joints")).items():
        (first, here), (second, there) = (_end(reading, links, prim, k) for k in "01")
        if not (prim.targets("physics:body0") or prim.targets("physics:body1")):
            raise prim.error("the joint needs physics:body0 or physics:body1")
        if first is second:
            if first is not links.world:
                raise prim.error(f"both ends of the joint are on the body {first.name!r}")
            reading.note("ignored", prim, "joins two things that cannot move")
            continue
        if min(prim.bound(f"physics:break{x}", inf) for x in ("Force", "Torque")) < inf:
            reading.unsupported(prim, "a joint that can break")
        kind = _KINDS[prim.type]
        axes = _axes(reading, prim, kind)
        found.append(FileJoint(prim, name, kind, (first, second), (here, there), axes))
    return found


def _end(reading: Reading, links: Links, joint: Prim, end: str) -> tuple[Link, Pose]:
    """The link, and the joint's frame in it. The target may be any prim, and its scale counts."""
    position = joint.numbers(f"physics:localPos{end}", (0, 0, 0))
    turn = Pose(rotation=joint.rotation(f"physics:localRot{end}"))
    if len(targets := reading.referred(joint, f"physics:body{end}")) > 1:
        raise joint.error(f"physics:body{end} must name one prim, not {len(targets)}")
    if not targets:
        return links.world, reading.origin @ Pose(reading.metre * position) @ turn
    link, (matrix, offset) = links.owner(targets[0]), reading.affine(targets[0])
    frame = Pose(offset + matrix @ position, reading.pose(targets[0]).rotation) @ turn
    return link, link.pose.inverse @ frame


def _axes(reading: Reading, prim: Prim, kind: str) -> list[Axis]:
    """The axes that a joint leaves free. In a D6 joint, a low above the high locks one."""
    if kind == "spherical":
        return [Axis(label, k) for k, label in enumerate(_D6[3:])]
    found = []
    if kind in ("revolute", "prismatic"):
        direction = AXES.index(prim.choice("physics:axis", AXES, "X"))
        ends = prim.bound("physics:lowerLimit", -inf), prim.bound("physics:upperLimit", inf)
        if ends[0] > ends[1]:
            raise prim.error(f"physics:lowerLimit {ends[0]:g} is above upperLimit {ends[1]:g}")
        found.append(Axis("angular" if kind == "revolute" else "linear", direction, *ends))
    for k, label in enumerate(_D6 if kind == "d6" else ()):
        lower, upper = limits(prim, label)
        if lower < upper or lower == upper != 0:
            found.append(Axis(label, k % 3, lower, upper))
    units = [position_unit(reading, axis) for axis in found]
    return [
        x._replace(lower=u * x.lower, upper=u * x.upper) for x, u in zip(found, units, strict=True)
    ]


def limits(prim: Prim, label: str) -> tuple[float, float]:
    """The limits of one LimitAPI, in the stage's units."""
    if f"PhysicsLimitAPI:{label}" not in prim.schemas:
        return -inf, inf
    prefix = f"limit:{label}:physics"
    return prim.bound(f"{prefix}:low", -inf), prim.bound(f"{prefix}:high", inf)


def position_unit(reading: Reading, axis: Axis) -> float:
    return DEGREE if axis.turns else reading.metre


def force_unit(reading: Reading, axis: Axis) -> float:
    return reading.kilogram * reading.metre ** (2 if axis.turns else 1)


def passive(reading: Reading, prim: Prim, axis: Axis) -> dict[str, Any]:
    """The armature, damping, friction and spring that PhysX, Newton or MuJoCo gives an axis."""
    force, own = force_unit(reading, axis), f"physxJointAxis:{axis.label}"
    # Inertias, and MuJoCo's coefficients, are for a radian. The others are for a degree.
    per_radian = force / (1 if axis.turns else reading.metre)
    armature = prim.first(
        f"{own}:armature", "newton:armature", "mjc:armature", "physxJoint:armature"
    )
    viscous = prim.first(f"{own}:viscousFrictionCoefficient", "newton:damping", "mjc:damping")
    friction = prim.first(
        *(f"{own}:{kind}FrictionEffort" for kind in ("dynamic", "static")),
        *("newton:friction", "mjc:frictionloss", "physxJoint:jointFriction"),
    )
    per_speed = per_radian if viscous == "mjc:damping" else force / position_unit(reading, axis)
    chosen = reading.options.armature
    found = {
        "armature": per_radian * prim.amount(armature) if chosen is None else chosen,
        "damping": per_speed * prim.amount(viscous),
        "friction": force * prim.amount(friction),
        "stiffness": per_radian * prim.amount("mjc:stiffness"),
    }
    if friction == "physxJoint:jointFriction" and found["friction"]:
        message = "jointFriction is taken as a torque or a force, as URDF importers write it"
        reading.note("assumed", prim, message)
    soft = read_softness(prim, "mjc:{}limit", "limit_")
    return found | (soft if np.isfinite([axis.lower, axis.upper]).any() else {})


def mujocos_position(reading: Reading, prim: Prim, axis: Axis, name: str) -> float:
    """A joint's `ref` or `springref`, in the scene's unit of angle."""
    if not (value := prim.number(f"mjc:{name}")):
        return 0.0
    scenes = reading.of_type("PhysicsScene")[:1]
    angles = [x.choice("mjc:compiler:angle", ("degree", "radian"), "degree") for x in scenes]
    return value * (1.0 if axis.turns and angles == ["radian"] else position_unit(reading, axis))


def state(reading: Reading, prim: Prim, axis: Axis, what: str) -> float | None:
    """The "position" or "velocity" that a JointStateAPI gives an axis."""
    name = prim.first(f"state:{axis.label}:physics:{what}", f"newton:{axis.label}:{what}")
    return position_unit(reading, axis) * prim.number(name) if prim.has(name) else None
