"""Keep, replace or share a file's ground as the caller asks, and stand the robot on it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import ModelError
from surefoot.formats.options import Options
from surefoot.geometry.pose import Pose
from surefoot.model.analysis.shapes import depths_in
from surefoot.model.builder.material import DEFAULT_FRICTION, Material
from surefoot.model.builder.parts import WORLD, Parts, Shape
from surefoot.model.builder.scene import SceneBuilder, draft
from surefoot.model.builder.sensors import replace_subjects, unmeasured_shape
from surefoot.model.terrain import Terrain
from surefoot.model.types import SURFACES

_LEVEL = np.cos(np.radians(1))  # a plane that tilts further is a ramp or a wall


def choose_ground(builder: SceneBuilder, options: Options, material: Material) -> bool:
    """Do as the option `ground` asks, and say whether a new ground was laid."""
    parts, own = builder.parts, _grounds(builder.parts)
    if options.ground is None or (own and options.ground and not options.has_terrain):
        return False
    for shape in own:
        why = "the terrain takes its place" if options.ground else "ground=False"
        parts.note("ignored", f"the file's {shape.type} {shape.name!r}", f"left out, since {why}")
    parts.shapes = [shape for shape in parts.shapes if all(shape is not each for each in own)]
    gone = {shape.name for shape in own}
    if options.ground:
        friction = DEFAULT_FRICTION if options.friction is None else options.friction
        if isinstance(options.ground, Terrain):
            builder.add_terrain(options.ground, **material | Material(friction=friction))
        else:
            builder.add_ground(**material | Material(friction=friction))
    if options.ground and own:  # with the old one's name and material, it touches the same shapes
        new = parts.shapes.pop()
        geometry = {name: getattr(new, name) for name in ("body", "type", "pose", "geometry")}
        parts.shapes.append(replace(own[0], **geometry))
        gone.remove(own[0].name)
    parts.pairs = [pair for pair in parts.pairs if gone.isdisjoint(pair.shapes)]
    replace_subjects(parts, dict.fromkeys(gone, own[0].name if options.ground and own else None))
    if options.has_terrain:
        _leave_out_distances(parts)
    return bool(options.ground)


def _leave_out_distances(parts: Parts) -> None:
    for name, sensor in [*parts.sensors.items()]:
        if unmeasured_shape(parts, sensor.type, [x for x in parts.subjects if x.sensor == name]):
            parts.note("ignored", f"sensor {name!r}", "left out, since it cannot measure a terrain")
            parts.subjects = [each for each in parts.subjects if each.sensor != name]
            del parts.sensors[name]


def lift_onto_ground(builder: SceneBuilder) -> None:
    """Raise what floats out of the ground that `choose_ground` laid, whatever walls there are."""
    model, parts = draft(builder), builder.parts
    floating = {joint.body: name for name, joint in parts.joints.items() if joint.type == "free"}
    # A wall that was turned with its file may now be level, but a terrain is the only height field.
    laid = max(_grounds(parts), key=lambda shape: shape.type == "heightfield")
    # The world's shapes come first in a model, in the order in which they were added.
    ground = [shape is laid for shape in parts.shapes if shape.body == WORLD].index(True)

    def buried(q: Floats, pose: str) -> Iterator[tuple[str, Floats]]:
        for tree, depth in depths_in(replace(model, default_q=q), ground).items():
            if (body := model.body_names[tree]) in floating:
                message = f"{pose} is raised by {depth:.4g} m, to stand on the ground"
                parts.note("assumed", f"link {body!r}", message)
                yield body, np.array([0, 0, depth])

    for name, lift in buried(model.default_q, "its default pose"):
        parts.bodies[name] = replace(parts.bodies[name], pose=Pose(lift) @ parts.bodies[name].pose)
    for key, q in zip(model.keyframe_names, model.keyframe_q, strict=True):
        for name, lift in buried(q, f"its pose in keyframe {key!r}"):
            start = model.joint_q_start[model.joint_names.index(floating[name])]
            raised = {floating[name]: q[start : start + 7] + np.r_[lift, np.zeros(4)]}
            parts.keyframes[key] = replace(parts.keyframes[key], q=parts.keyframes[key].q | raised)


def _grounds(parts: Parts) -> list[Shape]:
    """The static height fields and upward planes, except those that collide with nothing."""
    paired = {name for pair in parts.pairs for name in pair.shapes}
    surfaces = [(parts.shapes[k], pose) for k, pose in _static_surfaces(parts).items()]
    surfaces = [(x, pose) for x, pose in surfaces if x.group | x.mask or x.name in paired]
    return [x for x, pose in surfaces if x.type != "plane" or pose.matrix[2, 2] > _LEVEL]


def _static_poses(parts: Parts) -> dict[str, Pose]:
    """The pose in the world of each body that cannot move."""
    poses, jointed = {WORLD: Pose()}, {joint.body for joint in parts.joints.values()}
    for name, body in parts.bodies.items():
        if name not in jointed and not body.mocap and body.parent in poses:
            poses[name] = poses[body.parent] @ body.pose
    return poses


def _static_surfaces(parts: Parts) -> dict[int, Pose]:
    """The pose in the world of each static plane and height field, by its shape's index."""
    poses = _static_poses(parts)
    return {
        number: poses[shape.body] @ shape.pose
        for number, shape in enumerate(parts.shapes)
        if shape.type in SURFACES and shape.body in poses
    }


def add_on_one_ground(
    scene: SceneBuilder, robot: SceneBuilder, options: Options, parent: str, pose: Pose, prefix: str
) -> None:
    """Add a robot to a scene as `add_builder` does, but without a second copy of a ground.

    The robot's terrain or its plane z = 0 stays where it is, whatever the `pose`.
    """
    ours, theirs = scene.parts, robot.parts
    static, mount = _static_poses(theirs), _static_poses(ours).get(parent)
    existing = _static_surfaces(ours)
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
        _merge_surface(
            ours, twin, replace(shape, name=shape.name and prefix + shape.name), first_pair
        )
        if shape.friction != (kept := ours.shapes[twin].friction):
            message = f"there is one already, and its friction stays {kept:g}"
            ours.note("ignored", f"the ground of {robot.name!r}", message)
        elif shape.condim:
            message = "there is one already, which keeps its own material"
            ours.note("ignored", f"the ground of {robot.name!r}", message)


def _merge_surface(parts: Parts, number: int, absent: Shape, first_pair: int) -> None:
    """Let shape `number` take over the contacts and sensors of a duplicate that is left out."""
    shape = parts.shapes[number]
    name = shape.name or absent.name
    parts.shapes[number] = replace(
        shape, name=name, group=shape.group | absent.group, mask=shape.mask | absent.mask
    )
    replace_subjects(parts, {absent.name: name})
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
