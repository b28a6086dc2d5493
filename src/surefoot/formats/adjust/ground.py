"""Keep or replace a file's ground as the caller asks, and stand the robot on it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.options import Options
from surefoot.geometry.pose import Pose
from surefoot.model.analysis.depths import depths_in
from surefoot.model.builder.material import DEFAULT_FRICTION, Material
from surefoot.model.builder.parts import WORLD, Parts, Shape
from surefoot.model.builder.scene import SceneBuilder, draft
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
    return bool(options.ground)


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
    """The static height fields, and the static planes that face up, unless only rays meet them."""
    paired = {name for pair in parts.pairs for name in pair.shapes}
    surfaces = [(parts.shapes[k], pose) for k, pose in static_surfaces(parts).items()]
    surfaces = [(x, pose) for x, pose in surfaces if x.group | x.mask or x.name in paired]
    return [x for x, pose in surfaces if x.type != "plane" or pose.matrix[2, 2] > _LEVEL]


def static_poses(parts: Parts) -> dict[str, Pose]:
    """In the world, of each body that cannot move."""
    poses, jointed = {WORLD: Pose()}, {joint.body for joint in parts.joints.values()}
    for name, body in parts.bodies.items():
        if name not in jointed and body.parent in poses:
            poses[name] = poses[body.parent] @ body.pose
    return poses


def static_surfaces(parts: Parts) -> dict[int, Pose]:
    """Each one's pose in the world, by its place among the shapes."""
    poses = static_poses(parts)
    return {
        number: poses[shape.body] @ shape.pose
        for number, shape in enumerate(parts.shapes)
        if shape.type in SURFACES and shape.body in poses
    }
