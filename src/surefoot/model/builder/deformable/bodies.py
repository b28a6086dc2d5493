"""Make the bodies of a cable, a cloth or a solid. Its mesh and material are already checked."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.errors import ArgumentError
from surefoot.geometry.elements import measures
from surefoot.geometry.pose import UNTURNED, Pose
from surefoot.model.builder.bodies import Bodies
from surefoot.model.builder.deformable import cables
from surefoot.model.builder.parts import WORLD, Deformable, require_new
from surefoot.model.builder.shapes import Shapes

MAX_SEGMENTS = 2000


class Host(Bodies, Shapes):
    """What these functions need of a builder."""


def _new_names(builder: Host, name: str, bodies: Sequence[str]) -> tuple[str, ...]:
    require_new("deformable", name, builder.parts.deformables)
    for each in bodies:
        require_new("body", each, builder.parts.bodies)
        require_new("joint", each, builder.parts.joints)
    return tuple(bodies)


def add_segments(
    builder: Host,
    name: str,
    rest: Floats,
    elements: Integers,
    substance: dict[str, Any],
    names: Sequence[str] = (),
    material: dict[str, Any] | None = None,
    *,
    is_straight: bool = False,
) -> None:
    """Add a cable, with a free body and a capsule for each segment.

    `substance` comes from `checked_material`. `names` are the segments' names, and `material` has
    further options for their capsules.
    """
    if len(elements) > MAX_SEGMENTS:
        raise ArgumentError(
            f"cable {name!r} has {len(elements)} segments, and the limit is {MAX_SEGMENTS}"
        )
    names = _new_names(builder, name, names or [f"{name}_{k}" for k in range(len(elements))])
    radius, lengths = substance["thickness"] / 2, measures(rest, elements)
    poses = cables.segment_poses(rest, elements)
    surface = {key: substance[key] for key in ("friction", "group", "mask", "colour")}
    for body, pose, length in zip(names, poses, lengths, strict=True):
        mass = substance["density"] * np.pi * radius**2 * length
        middle = length / 2 * cables.ALONG
        inertia = mass * np.r_[radius**2 / 2, [radius**2 / 4 + length**2 / 12] * 2]
        place: Any = {"position": pose.position, "rotation": pose.rotation}
        builder.add_body(body, mass=mass, com=middle, inertia=inertia, **place)
        builder.add_joint(body, "free")
        place = {"position": middle, "rotation": cables.Z_ALONG} | surface | (material or {})
        builder.add_shape(body, "capsule", (radius, length / 2), **place)
        robot = None if substance["self_collision"] else names[0]
        builder.parts.bodies[body] = replace(builder.parts.bodies[body], robot=robot)
    offsets, is_open = np.zeros_like(rest), len(rest) > len(elements)
    offsets[-1] = is_open * lengths[-1] * cables.ALONG
    pairs = list(zip(poses, [*poses[1:], poses[0]], strict=True))[: len(poses) - is_open]
    turns = [np.array(UNTURNED) if is_straight else (a.inverse @ b).rotation for a, b in pairs]
    cable = builder.parts.deformables[name] = Deformable.of(
        name,
        "cable",
        names + names[-1:] * is_open,
        offsets,
        rest,
        elements,
        radius,
        names,
        rest_turns=tuple(turns),
        **substance,
    )
    builder.parts.exclusions += cables.neighbours(cable)


def add_vertices(
    builder: Host,
    name: str,
    rest: Floats,
    elements: Integers,
    masses: Floats,
    substance: dict[str, Any],
    names: Sequence[str] = (),
) -> None:
    """Add a cloth or a solid, with a body on a translational joint for each vertex."""
    names = _new_names(builder, name, names or [f"{name}_{k}" for k in range(len(rest))])
    first = builder.add_body(names[0], mass=masses[0], com=np.zeros(3), inertia=np.zeros(3))
    builder.add_joint(first, "translational")
    body, joint = builder.parts.bodies[first], builder.parts.joints[first]
    for own, point, mass in zip(names, rest, masses, strict=True):
        builder.parts.bodies[own] = replace(body, name=own, pose=Pose(point), mass=mass, robot=None)
        builder.parts.joints[own] = replace(joint, name=own, body=own)
    kind = "cloth" if elements.shape[1] == 3 else "solid"
    builder.parts.deformables[name] = Deformable.of(
        name, kind, names, np.zeros_like(rest), rest, elements, **substance
    )


def fix(builder: Host, names: list[str], parent: str) -> None:
    """Turn loose bodies into fixed children of another."""
    bodies, frame = builder.parts.bodies, builder.parts.world_pose(parent).inverse
    for name in names:
        del builder.parts.joints[name]
        robot = bodies[name].robot if parent == WORLD else bodies[parent].robot
        bodies[name] = replace(
            bodies[name], parent=parent, pose=frame @ bodies[name].pose, robot=robot
        )
    moved = set(names)
    for body in list(bodies.values()):  # a parent must come before its children
        if body.name in moved or body.parent in moved:
            moved.add(body.name)
            bodies[body.name] = bodies.pop(body.name)
