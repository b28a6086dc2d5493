"""Add a file's robot to a larger scene, so that the two stand on one ground."""

from dataclasses import replace

import numpy as np

from surefoot.errors import ModelError
from surefoot.formats.adjust.ground import static_poses, static_surfaces
from surefoot.formats.options import Options
from surefoot.geometry.pose import Pose
from surefoot.model.builder.parts import WORLD, Parts, Shape
from surefoot.model.builder.scene import SceneBuilder
from surefoot.model.types import SURFACES


def add_on_one_ground(
    scene: SceneBuilder, robot: SceneBuilder, options: Options, parent: str, pose: Pose, prefix: str
) -> None:
    """`add_builder`, but a terrain or the plane z = 0 stays put, and no surface is there twice."""
    ours, theirs = scene.parts, robot.parts
    static, mount = static_poses(theirs), static_poses(ours).get(parent)
    existing = static_surfaces(ours)
    shapes: list[Shape] = []
    unmoved: dict[int, Pose] = {}
    twins: list[tuple[Shape, int]] = []
    for shape in theirs.shapes:
        if shape.type in SURFACES and shape.body in static:
            own = static[shape.body] @ shape.pose
            stays = options.has_terrain if shape.type != "plane" else _same_plane(own, Pose())
            place = own if stays else mount and mount @ pose @ own
            same = (k for k, at in existing.items() if _coincide(ours.shapes[k], at, shape, place))
            if (twin := next(same, None)) is not None:
                if prefix + shape.name in ours.shape_names - {ours.shapes[twin].name}:
                    name = prefix + shape.name
                    raise ModelError(f"{name!r} is among the shapes already; give a prefix")
                twins.append((shape, twin))
                continue
            if stays:
                unmoved[len(ours.shapes) + len(shapes)] = own
        shapes.append(shape)
    robot.parts, first_pair = replace(theirs, shapes=shapes), len(ours.pairs)
    scene.add_builder(
        robot, parent=parent, position=pose.position, rotation=pose.rotation, prefix=prefix
    )
    for number, own in unmoved.items():
        ours.shapes[number] = replace(ours.shapes[number], body=WORLD, pose=own)
    for shape, twin in twins:
        _stand_in(ours, twin, replace(shape, name=shape.name and prefix + shape.name), first_pair)
        if shape.friction != (kept := ours.shapes[twin].friction):
            message = f"there is one already, and its friction stays {kept:g}"
            ours.note("ignored", f"the ground of {robot.name!r}", message)
        elif shape.condim:
            message = "there is one already, which keeps its own material"
            ours.note("ignored", f"the ground of {robot.name!r}", message)


def _stand_in(parts: Parts, number: int, absent: Shape, first_pair: int) -> None:
    """Let a shape touch all that its absent twin would have."""
    shape = parts.shapes[number]
    name = shape.name or absent.name
    parts.shapes[number] = replace(
        shape, name=name, group=shape.group | absent.group, mask=shape.mask | absent.mask
    )
    for k, pair in enumerate(parts.pairs[first_pair:], first_pair):
        first, second = (name if each == absent.name else each for each in pair.shapes)
        parts.pairs[k] = replace(pair, shapes=(first, second))


def _same_plane(a: Pose, b: Pose) -> bool:
    up = a.matrix[:, 2]
    return np.allclose([*b.matrix[:, 2], up @ (a.position - b.position)], [*up, 0])


def _coincide(a: Shape, at_a: Pose, b: Shape, at_b: Pose | None) -> bool:
    if a.type != b.type or at_b is None:
        return False
    if a.type == "plane":
        return _same_plane(at_a, at_b)
    return (
        np.allclose(np.c_[at_a.matrix, at_a.position], np.c_[at_b.matrix, at_b.position])
        and np.array_equal(a.geometry.size, b.geometry.size)
        and np.array_equal(a.geometry.heights, b.geometry.heights)
    )
