"""Hold the joints that are no part of the tree, and limit distances and cones, by constraints."""

from dataclasses import replace
from math import cos, inf

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.usd.geometry import AXES
from surefoot.formats.usd.joints import DEGREE, FileJoint, limits, passive
from surefoot.formats.usd.links import Link
from surefoot.formats.usd.materials import read_softness
from surefoot.formats.usd.reading import Reading
from surefoot.formats.usd.topology import Branch
from surefoot.formats.usd.tree import Dof, add_branch
from surefoot.geometry.mass_properties import MassProperties
from surefoot.geometry.pose import UNTURNED

_LEAST_ARM = 0.01  # m


def close_loop(reading: Reading, joint: FileJoint, has_actuator: bool) -> list[Dof]:
    """Returns the dofs that it adds. `has_actuator` is whether another prim drives it."""
    (first, second), (here, there) = joint.links, joint.frames
    can_move = [bool(link.prim) and not link.is_kinematic for link in joint.links]
    if joint.kind == "distance" or not any(can_move):
        return []
    losses = [x for axis in joint.axes for x in passive(reading, joint.prim, axis).values()]
    if not joint.is_plain or has_actuator or any(map(np.any, losses)):
        return _add_with_twin(reading, joint, *joint.links[:: 1 if can_move[1] else -1])
    builder, soft = reading.builder, read_softness(joint.prim, "mjc:{}")
    with joint.prim.in_errors():
        if not joint.axes:
            builder.add_weld(
                first.name,
                second.name,
                here.position,
                second_anchor=there.position,
                rotation=(here @ there.inverse).rotation,
                name=reading.new_name("constraint", joint.name),
                torque_scale=joint.prim.amount("mjc:torqueScale", 1) or 1,
                **soft,
            )
            return []
        # A hinge is two points on its axis.
        along = np.eye(3)[joint.axes[0].direction] * _arm(reading, joint)
        for point in [0 * along, along][: 2 if len(joint.axes) == 1 else 1]:
            name = reading.new_name("constraint", joint.name)
            a, b = here.apply(point), there.apply(point)
            builder.add_connect(first.name, second.name, a, second_anchor=b, name=name, **soft)
    return []


def _arm(reading: Reading, joint: FileJoint) -> float:
    """A length like the bodies' size: its distance from the farther centre of mass."""
    ends = [(x, frame) for x, frame in zip(joint.links, joint.frames, strict=True) if x.prim]
    arms = [frame.position - np.asarray(reading.parts.bodies[x.name].com) for x, frame in ends]
    return max(_LEAST_ARM, float(np.linalg.norm(arms, axis=1).max()))


def _add_with_twin(reading: Reading, joint: FileJoint, parent: Link, child: Link) -> list[Dof]:
    """Close a loop by a joint that needs a coordinate, for a limit or a drive.

    Half of the child's mass becomes a twin body on that joint, which is welded to the other half.
    """
    assert child.prim
    body, twin = reading.parts.bodies[child.name], reading.new_name("body", f"{child.name}_twin")
    assert body.mass is not None and body.com is not None and body.inertia is not None
    reading.parts.bodies[child.name] = replace(body, mass=body.mass / 2, inertia=body.inertia / 2)
    half = MassProperties.of(body.mass / 2, body.com, body.inertia / 2)
    link = replace(child, name=twin)
    first, second = (link if each is child else each for each in joint.links)
    branch = Branch(link, parent, [replace(joint, links=(first, second))])
    dofs = add_branch(reading, branch, half)
    name = reading.new_name("constraint", joint.name)
    reading.builder.add_weld(
        twin, child.name, body.com, second_anchor=body.com, rotation=UNTURNED, name=name
    )
    message = f"closes a loop, so half of {child.name!r} is on it as {twin!r}, welded to the rest"
    reading.note("assumed", joint.prim, message)
    return dofs


def add_reach_limits(reading: Reading, joint: FileJoint) -> None:
    """A distance and a cone are each the limit of a tendon between the joint's bodies."""
    prim, origin = joint.prim, np.zeros(3)
    lower, upper = limits(prim, "distance")
    if joint.kind == "distance":
        lower, upper = (prim.bound(f"physics:{end}Distance", -1) for end in ("min", "max"))
        if prim.flag("physxPhysicsDistanceJoint:springEnabled", False):
            reading.unsupported(prim, "a distance joint's spring")
    lower, upper = lower if lower > 0 else -inf, upper if upper >= 0 else inf
    if lower > upper:
        raise prim.error(f"its least distance {lower:g} is above its greatest, {upper:g}")
    if (lower, upper) != (-inf, inf):
        _add_tendon(reading, joint, origin, reading.metre * lower, reading.metre * upper)
    if joint.kind == "spherical":
        axis = np.eye(3)[AXES.index(prim.choice("physics:axis", AXES, "X"))]
        angles = [prim.bound(f"physics:coneAngle{k}Limit", -1) for k in "01"]
        narrow, wide = sorted(180.0 if angle < 0 else min(angle, 180.0) for angle in angles)
        if narrow != wide:
            reading.unsupported(prim, "a cone limit with two different angles")
        if wide < 180:  # two points on opposite sides come closer as the axes part
            arm = _arm(reading, joint)
            _add_tendon(reading, joint, arm * axis, 2 * arm * cos(DEGREE * wide / 2), inf)


def _add_tendon(reading: Reading, joint: FileJoint, point: Floats, *ends: float) -> None:
    sites = [
        reading.builder.add_site(
            reading.new_name("site", f"{joint.name}_{k}"),
            joint.links[k].name,
            position=joint.frames[k].apply(sign * point),
        )
        for k, sign in enumerate((1, -1))
    ]
    with joint.prim.in_errors():
        reading.builder.add_tendon(reading.new_name("tendon", joint.name), path=sites, limits=ends)
