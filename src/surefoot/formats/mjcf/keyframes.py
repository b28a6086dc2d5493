"""Read the keyframes, whose numbers follow the order of the file's joints and actuators."""

from collections.abc import Container

import numpy as np

from surefoot.formats.mjcf.actuators import FileActuator
from surefoot.formats.mjcf.attributes import Attributes
from surefoot.formats.mjcf.joints import FileJoint
from surefoot.formats.mjcf.names import UnsupportedError
from surefoot.formats.mjcf.reading import Reading
from surefoot.model.checks import Floats
from surefoot.model.types import JOINT_COORDINATES


def add_keyframes(reading: Reading, joints: list[FileJoint], actuators: list[FileActuator]) -> None:
    parts = reading.parts
    positions = {joint.name: JOINT_COORDINATES[joint.type].q for joint in joints}
    velocities = {joint.name: JOINT_COORDINATES[joint.type].v for joint in joints}
    controls = {actuator.name: 1 for actuator in actuators}
    states = {actuator.name: 1 for actuator in actuators if actuator.has_state}
    settable = parts.actuators if reading.options.control is None else {}
    keys = [element for element in reading.section("keyframe") if element.tag == "key"]
    for number, element in enumerate(keys):
        with reading.if_supported(key := reading.open(element), exerts_force=False):
            has_more = not reading.names.are_complete
            if has_more and (key.has("qpos") or key.has("qvel")):
                raise UnsupportedError("it may count joints that were left out")
            has_more |= any(actuator.law.unsupported for actuator in actuators)
            q = _split(key, "qpos", positions, parts.joints)
            for name, value in q.items():
                if len(value) >= 4:
                    q[name] = _normalised(reading, key, name, value)
            reading.builder.add_keyframe(
                reading.names.of(key, "keyframe", f"key{number}"),
                q,
                _split(key, "qvel", velocities, parts.joints),
                _split(key, "ctrl", controls, settable, has_more),
                _split(key, "act", states, settable, has_more),
            )


def _split(
    key: Attributes,
    attribute: str,
    sizes: dict[str, int],
    kept: Container[str],
    may_have_more: bool = False,
) -> dict[str, Floats]:
    """The numbers may stop early, and the joints or actuators after them keep their defaults."""
    values, found, start = key.array(attribute), {}, 0
    for name, size in sizes.items():
        if start + size > len(values):
            break
        found[name], start = values[start : start + size], start + size
    if start != len(values):
        cause = f"{attribute} has {len(values)} numbers, but the model {sum(sizes.values())}"
        raise UnsupportedError(cause) if may_have_more else key.error(cause)
    return {name: value for name, value in found.items() if name in kept}


def _normalised(reading: Reading, key: Attributes, joint: str, q: Floats) -> Floats:
    """The last four numbers are a quaternion."""
    if (length := np.linalg.norm(q[-4:])) > 1e-12:
        return np.append(q[:-4], q[-4:] / length)
    reading.note("assumed", key.element, f"the zero quaternion of {joint!r} is no rotation")
    return np.append(q[:-4], [1.0, 0, 0, 0])
