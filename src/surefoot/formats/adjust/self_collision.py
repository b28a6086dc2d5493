"""Decide which of a file's links pass through one another, whatever its format."""

from dataclasses import replace

from surefoot.model.analysis.shapes import overlapping_bodies
from surefoot.model.builder.parts import WORLD, Parts
from surefoot.model.builder.scene import SceneBuilder, draft
from surefoot.model.default_pose import body_trees
from surefoot.model.types import SURFACES


def join_mounted_robots(parts: Parts) -> None:
    """Make one robot of all that does not float, such as two arms bolted to the world."""
    floating = _floating(parts)
    mounted = [body for body in parts.bodies.values() if body.robot not in {None, *floating}]
    for body in mounted:
        parts.bodies[body.name] = replace(body, robot=mounted[0].robot)


def exclude_overlapping_links(builder: SceneBuilder) -> None:
    """Exclude each pair of links that overlap in the default pose, unless one floats free."""
    model = draft(builder)
    names, trees, floating = model.body_names, body_trees(model), _floating(builder.parts)
    pairs = [
        (names[a], names[b])
        for a, b in overlapping_bodies(model)
        if trees[a] == trees[b] or floating.isdisjoint({names[trees[a]], names[trees[b]]})
    ]
    stand_in = _move_world_shapes(builder) if any(a == WORLD for a, _ in pairs) else WORLD
    for first, second in pairs:
        builder.exclude(stand_in if first == WORLD else first, second)
        message = "overlap in the default pose, so they pass through each other"
        builder.parts.note("assumed", f"links {first!r} and {second!r}", message)


def _floating(parts: Parts) -> set[str]:
    return {joint.body for joint in parts.joints.values() if joint.type == "free"}


def _move_world_shapes(builder: SceneBuilder) -> str:
    """Move the world's shapes, but not its ground, to a new fixed body, and return its name.

    A link that was excluded from the world itself would pass through the ground and all scenery
    too.
    """
    parts, name = builder.parts, f"{WORLD}_shapes"
    while name in parts.bodies:
        name += "_"
    builder.add_body(name, mass=0.0, com=(0, 0, 0), inertia=(0, 0, 0))
    parts.bodies[name] = replace(parts.bodies[name], robot=None)
    parts.shapes = [
        replace(shape, body=name) if shape.body == WORLD and shape.type not in SURFACES else shape
        for shape in parts.shapes
    ]
    message = f"its shapes are on a fixed body {name!r}, so that links can pass through them alone"
    parts.note("assumed", f"link {WORLD!r}", message)
    return name
