"""Add the bodies and their joints, with the authored pose as the default one."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import FileError
from surefoot.formats.usd.joints import Axis, FileJoint, mujocos_position, passive, state
from surefoot.formats.usd.links import Link
from surefoot.formats.usd.prim import Prim
from surefoot.formats.usd.reading import Reading
from surefoot.formats.usd.topology import Branch
from surefoot.geometry.mass_properties import MassProperties
from surefoot.geometry.pose import Pose, rotation_vector, turn_about
from surefoot.model.builder.parts import WORLD

_ROUNDING = 1e-6  # m or rad, since files hold float32
_APART = 1e-4  # m or rad between a joint's two frames, beyond which the report says so


class Dof(NamedTuple):
    """A hinge or a slide of the model, or one of a ball joint's three turns."""

    prim: Prim
    axis: Axis
    joint: str
    number: int | None = None  # within a ball joint


class _Motion(NamedTuple):
    """An axis in the child's frame."""

    joint: FileJoint
    axis: Axis
    anchor: Floats
    direction: Floats

    def moved(self, q: float) -> Pose:
        if not self.axis.turns:
            return Pose(q * self.direction)
        return Pose(self.anchor, turn_about(self.direction, q)) @ Pose(-self.anchor)


def choose_base(reading: Reading, branches: list[Branch]) -> Branch | None:
    """The branch that `floating` applies to: the child of the world with the most joints."""
    tops, counts = dict[Link, Link](), dict[Link, int]()
    for branch in branches:
        top = tops[branch.link] = tops.get(branch.parent, branch.link)
        counts[top] = counts.get(top, 0) + sum(len(joint.axes) for joint in branch.joints)
    if reading.options.floating and not counts:
        raise FileError(f"{reading.stage.path}: floating=True needs a rigid body")
    base = max(counts, key=counts.__getitem__, default=None)
    return next((branch for branch in branches if branch.link is base), None)


def add_branch(
    reading: Reading, branch: Branch, mass: MassProperties, floating: bool | None = None
) -> list[Dof]:
    link, parent, joints = branch
    assert link.prim
    motions = _motions(branch)
    is_loose = not (joints or link.is_kinematic) or (len(motions) == 6 and _is_free(joints[0]))
    if floating and motions and not is_loose:
        raise link.prim.error("floating=True needs a base that is fixed or free, and not jointed")
    is_loose &= parent.prim is None
    pose = authored = parent.pose.inverse @ link.pose
    positions = np.zeros(0)
    if is_loose:
        motions = []
    elif joints and (motions or parent.prim):  # what is fixed to the world stays where it is
        here, there = joints[0].frames[:: 1 if joints[0].links[1] is link else -1]
        pose, positions = _fit(reading, here @ there.inverse, authored, there, motions, joints[0])
    with link.prim.in_errors():
        reading.builder.add_body(
            link.name,
            parent.name,
            position=pose.position,
            rotation=pose.rotation,
            mass=mass.mass,
            com=mass.frame.position,
            inertia=mass.inertia,
            gravity_compensation=_gravity_compensation(link.prim),
            mocap=link.is_kinematic and not floating,
        )
    if is_loose if floating is None else floating:
        assert parent.name == WORLD
        reading.builder.add_joint(link.name, "free", name=reading.new_name("joint", link.name))
    if joints and _is_ball(joints[0]) and not is_loose:
        return _add_ball(reading, link.name, motions)
    return [_add_axis(reading, link.name, *each) for each in zip(motions, positions, strict=True)]


def _gravity_compensation(prim: Prim) -> float:
    return float(prim.flag("physxRigidBody:disableGravity", False)) or prim.number("mjc:gravcomp")


def _is_free(joint: FileJoint) -> bool:
    turns = replace(joint, axes=[axis._replace(label="rot") for axis in joint.axes])
    return len(joint.axes) == 6 and turns.is_plain


def _is_ball(joint: FileJoint) -> bool:
    """Whether three turns are a ball joint. With a limit or a drive they are three hinges."""
    return len(joint.axes) == 3 and joint.is_plain


def _motions(branch: Branch) -> list[_Motion]:
    """A branch's axes. A joint whose body0 is the child runs backwards, so q keeps its sign."""
    found, sign = [], 1
    for joint in branch.joints:
        sign = 1 if joint.links[1] is branch.link else -1
        frame = joint.frames[sign > 0]
        directions = sign * frame.matrix.T
        found += [_Motion(joint, x, frame.position, directions[x.direction]) for x in joint.axes]
    return found[::sign]


def _fit(
    reading: Reading,
    zero: Pose,
    authored: Pose,
    frame: Pose,
    motions: list[_Motion],
    joint: FileJoint,
) -> tuple[Pose, Floats]:
    """The child's pose in its parent for the builder, and the positions that it starts at.

    `zero` is that pose where the joint's frames coincide, and `frame` the joint's in the child.
    """

    def error(q: Floats) -> Floats:
        pose = zero
        for motion, position in zip(motions, q, strict=True):
            pose = pose @ motion.moved(position)
        left = (pose @ frame).inverse @ authored @ frame
        return np.asarray(
            np.r_[frame.matrix @ left.position, frame.matrix @ rotation_vector(left.rotation)]
        )

    whole = error(np.zeros(len(motions)))
    if _is_ball(joint):  # its q is unturned in the authored pose
        zero = Pose(zero.apply(frame.position), authored.rotation) @ Pose(-frame.position)
        q, left = np.zeros(3), whole[:3]
    else:
        q = np.array([each.direction @ whole[3 * each.axis.turns :][:3] for each in motions])
        if len(motions) > 1 and np.abs(error(q)).max() > _ROUNDING:
            from scipy.optimize import least_squares  # slow to import, and few files need it

            q = least_squares(error, q, xtol=1e-14, gtol=1e-14).x
        left = error(q)
    if np.abs(left).max() > _APART:
        message = "its two frames do not meet, so the child is moved to where they do"
        reading.note("assumed", joint.prim, message)
    return zero, np.where(np.abs(q) > _ROUNDING, q, 0.0)


def _add_ball(reading: Reading, body: str, motions: list[_Motion]) -> list[Dof]:
    joint, axis, anchor, _ = motions[0]
    with joint.prim.in_errors():
        losses = passive(reading, joint.prim, axis)
        reading.builder.add_joint(body, "ball", name=joint.name, anchor=anchor, **losses)
    return [Dof(joint.prim, each, joint.name, k) for k, each in enumerate(joint.axes)]


def _add_axis(reading: Reading, body: str, motion: _Motion, q: float) -> Dof:
    (joint, axis, anchor, direction), name = motion, motion.joint.name
    if joint.kind in ("d6", "spherical"):
        name = reading.new_name("joint", f"{name}_{axis.label}")
    # MuJoCo's converter writes the limits of q, which is `ref` where the joint's frames meet.
    reference, rest = (mujocos_position(reading, joint.prim, axis, x) for x in ("ref", "springref"))
    given = state(reading, joint.prim, axis, "position")
    q = reference + (q if given is None else given)
    if given is None and axis.turns:  # the pose gives it only to within a turn
        q = min(q + 2 * np.pi * np.array([0, 1, -1]), key=lambda x: _outside(axis, x) > _APART)
    with joint.prim.in_errors():
        reading.builder.add_joint(
            body,
            "revolute" if axis.turns else "prismatic",
            name=name,
            axis=direction,
            anchor=anchor * axis.turns,
            limits=(axis.lower, axis.upper),
            reference=reference,
            rest=rest,
            **passive(reading, joint.prim, axis),
        )
    if _outside(axis, q) > _APART:
        reading.note("assumed", joint.prim, f"starts at {q:.4g}, which is outside its limits")
    reading.parts.joints[name] = replace(reading.parts.joints[name], default=float(q))
    return Dof(joint.prim, axis, name)


def _outside(axis: Axis, q: float) -> float:
    return max(axis.lower - q, q - axis.upper)
