"""The bodies that `fusestatic` joins to their parents. They stay bodies, and only sensors care."""

from dataclasses import replace

from surefoot.formats.mjcf.elements.bodies import Tree
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry.mass_properties import MassProperties, total
from surefoot.model.builder.parts import WORLD

_NAMING_BODIES = ("body", "body1", "body2", "subtree1", "subtree2", "target")


def fuse_static_bodies(reading: Reading, tree: Tree) -> dict[str, str]:
    """Mark the fused bodies, and return for each body the one that it is part of."""
    parts, owners = reading.parts, {WORLD: WORLD}
    kept = _kept(reading, tree) if reading.settings.fuses_static_bodies else parts.bodies
    for name, body in parts.bodies.items():
        owners[name] = name if name in kept else owners[body.parent]
        if name not in kept:
            parts.bodies[name] = replace(body, extra={**body.extra, "fused": 1})
    return owners


def fused_inertial(tree: Tree, owners: dict[str, str], body: str) -> MassProperties:
    """The mass properties of a body with all that is fused to it. The world has none."""
    members = [
        name for name, owner in owners.items() if owner == body and tree.inertials[name].mass
    ]
    if body == WORLD or members in ([], [body]):
        return tree.inertials[body]
    inward = tree.poses[body].inverse
    return total([tree.inertials[name].at(inward @ tree.poses[name]) for name in members])


def _kept(reading: Reading, tree: Tree) -> set[str]:
    """The bodies that MuJoCo does not fuse."""
    parts = reading.parts
    kept = {joint.body for joint in parts.joints.values()}
    for element in reading.root.descendants():
        given = element.attributes
        kept.update(given[name] for name in _NAMING_BODIES if name in given)
        for role in ("obj", "ref"):
            if given.get(f"{role}type") in ("body", "xbody"):
                kept.add(given.get(f"{role}name", ""))
        if element.tag in ("force", "torque") and given.get("site") in parts.sites:
            kept.add(parts.sites[given["site"]].body)
    is_in_fluid = any(reading.option.peek().number(name, 0) for name in ("density", "viscosity"))
    lifts = {WORLD: 0.0}
    for name, element in tree.elements.items():
        body, given = parts.bodies[name], element.attributes
        is_asked = given.get("fuse") == "false" or given.get("sleep", "auto") != "auto"
        feels_more = is_in_fluid or body.gravity_compensation != lifts[body.parent]
        if body.mocap or is_asked or (tree.inertials[name].mass and feels_more):
            kept.add(name)
        lifts[name] = body.gravity_compensation if name in kept else lifts[body.parent]
    return kept
