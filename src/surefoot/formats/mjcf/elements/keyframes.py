"""Read the keyframes, whose numbers follow the order of the file's joints and actuators."""

from collections.abc import Callable, Container
from functools import partial
from itertools import takewhile

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.mjcf.elements.actuators.file_actuator import FileActuator
from surefoot.formats.mjcf.elements.bodies import Tree
from surefoot.formats.mjcf.elements.joints import FileJoint
from surefoot.formats.mjcf.elements.key_layouts import KeyLayouts
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.names import UnsupportedError
from surefoot.formats.mjcf.parse.vocabulary import GENERATORS
from surefoot.formats.mjcf.reading import Reading
from surefoot.model.builder.tables import default_position
from surefoot.model.types import JOINT_COORDINATES, state_kinds


def add_keyframes(
    reading: Reading, tree: Tree, actuators: list[FileActuator], rows: dict[str, list[str]]
) -> None:
    """`rows` has the model's actuators that stand for each of the file's."""
    parts = reading.parts
    positions = {joint.name: _default_position(reading, joint) for joint in tree.joints}
    velocities = {joint.name: np.zeros(JOINT_COORDINATES[joint.type].v) for joint in tree.joints}
    controls = {x.name: _default_controls(x) for x in actuators}
    states = {x.name: np.zeros(x.law.state_count) for x in actuators if x.law.state_count}
    keys = [element for element in reading.section("keyframe") if element.tag == "key"]
    layouts = KeyLayouts(reading, tree, actuators)
    # An unsupported actuator may have more controls and states than its law counts.
    has_more = any(actuator.law.unsupported for actuator in actuators)
    for number, element in enumerate(keys):
        with reading.if_supported(key := reading.open(element), exerts_force=False):
            split = partial(_split, layouts, key)
            if not reading.names.are_complete and element not in reading.document.key_layouts:
                _require_before_flexes(reading, tree, key)
            q = split("qpos", positions, parts.joints)
            for name, value in q.items():
                if len(value) >= 4:
                    q[name] = _normalised(reading, key, name, value)
            v, ctrl, act = split("qvel", velocities, parts.joints), {}, {}
            if reading.options.control is None:
                ctrl = split("ctrl", controls, parts.actuators, has_more)
                act = split("act", states, parts.actuators, has_more)
                ctrl, act = _by_row(reading, ctrl, rows), _by_row(reading, act, rows, of_act=True)
            key.skip("ctrl", "act")
            mocap = _mocap_poses(reading, key, split)
            name = reading.names.of(key, "keyframe", f"key{number}")
            reading.builder.add_keyframe(name, q, v, ctrl, act, mocap)


def _require_before_flexes(reading: Reading, tree: Tree, key: Attributes) -> None:
    """Refuse a key that reaches a flex or a composite, whose coordinates differ from MuJoCo's."""
    before = set(takewhile(lambda x: x.tag not in GENERATORS, reading.root.descendants()))
    made = reading.parts.joints
    joints = takewhile(lambda x: x.attributes.element in before and x.name in made, tree.joints)
    q, v = np.sum([(0, 0), *(JOINT_COORDINATES[x.type] for x in joints)], axis=0)
    if len(key.array("qpos")) > q or len(key.array("qvel")) > v:
        raise UnsupportedError("it counts the joints of a flex or a composite")


def _default_controls(actuator: FileActuator) -> Floats:
    found = np.zeros(actuator.law.control_count)
    found[:1] = actuator.law.signature == "quat"
    return found


def _by_row(
    reading: Reading, values: dict[str, Floats], rows: dict[str, list[str]], of_act: bool = False
) -> dict[str, Floats]:
    """Share each of the file's actuators' numbers among the model's."""
    found = {}
    for name, numbers in values.items():
        for row in map(reading.parts.actuators.__getitem__, rows[name]):
            if count := len(state_kinds(row.states, row.dynamics)) if of_act else 1:
                found[row.name], numbers = numbers[:count], numbers[count:]
    return found


def _default_position(reading: Reading, joint: FileJoint) -> Floats:
    """A joint's default q, or zeros if it was left out of the model."""
    if (added := reading.parts.joints.get(joint.name)) is None:
        return np.zeros(JOINT_COORDINATES[joint.type].q)
    return default_position(added, reading.parts.bodies[added.body])


def _mocap_poses(
    reading: Reading, key: Attributes, split: Callable[..., dict[str, Floats]]
) -> dict[str, Floats]:
    poses = {name: body.pose for name, body in reading.parts.bodies.items() if body.mocap}
    places = {name: pose.position for name, pose in poses.items()}
    turns = {name: pose.rotation for name, pose in poses.items()}
    places |= split("mpos", places, poses)
    turns |= split("mquat", turns, poses)
    return {n: _normalised(reading, key, n, np.r_[places[n], turns[n]]) for n in poses}


def _split(
    layouts: KeyLayouts,
    key: Attributes,
    attribute: str,
    defaults: dict[str, Floats],
    kept: Container[str],
    may_have_more: bool = False,
) -> dict[str, Floats]:
    """Split an attribute's numbers among the parts, and return those of the `kept` ones.

    The numbers may stop early, even within a joint, and the rest keep their defaults.
    """
    values, found, start = key.array(attribute), {}, 0
    for name, default in layouts.order(key.element, attribute, defaults).items():
        if len(given := values[start : start + len(default)]):
            given = layouts.scaled(attribute, name, given)
            found[name] = np.append(given, default[len(given) :])
        start += len(default)
    if start < len(values):
        cause = f"{attribute} has {len(values)} numbers, but the model {start}"
        raise UnsupportedError(cause) if may_have_more else key.error(cause)
    return {name: value for name, value in found.items() if name in kept}


def _normalised(reading: Reading, key: Attributes, owner: str, q: Floats) -> Floats:
    """Normalise the quaternion in the last four numbers."""
    if (length := np.linalg.norm(q[-4:])) > 1e-12:
        return np.append(q[:-4], q[-4:] / length)
    reading.note("assumed", key.element, f"the zero quaternion of {owner!r} is no rotation")
    return np.append(q[:-4], [1.0, 0, 0, 0])
