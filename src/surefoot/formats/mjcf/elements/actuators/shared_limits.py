"""Each `actuatorfrcrange`: a joint's or a tendon's limit on all its actuators together."""

from collections import defaultdict

import numpy as np

from surefoot.formats.mjcf.elements.actuators.file_actuator import FileActuator
from surefoot.formats.mjcf.elements.joints import Driven, force_cap
from surefoot.formats.mjcf.parse.attributes import Attributes, Span
from surefoot.formats.mjcf.reading import Reading
from surefoot.model.analysis.actuators import greatest_forces, transmissions
from surefoot.model.builder.scene import draft
from surefoot.model.types import JOINT_COORDINATES, SINGLE_AXIS_JOINTS


def own_caps(reading: Reading, actuators: list[FileActuator], driven: Driven) -> dict[str, Span]:
    """The cap of each actuator that is the only one on its joint or tendon, by its name.

    Such a cap only narrows the actuator's own range of force, which adds no work to a step.
    """
    sensors = reading.document.listed("sensor")  # actuatorfrc reads the force before a joint's cap
    sensed = {each.attributes.get("actuator") for each in sensors if each.tag == "actuatorfrc"}
    found = {}
    for key, (first, *others) in _drivers(reading, actuators).items():
        cap = force_cap(reading, driven[key])
        is_direct = first.transmission and first.transmission[:2] == key
        is_plain = first.law.gain_type != "dcmotor" and not _compensates_gravity(
            reading, key, driven[key]
        )
        is_sensed = key[0] == "joint" and first.name in sensed
        if cap and not others and is_direct and is_plain and not is_sensed:
            found[first.name] = cap
    return found


def add_shared_caps(
    reading: Reading, actuators: list[FileActuator], driven: Driven, own: dict[str, Span]
) -> None:
    """Add the caps that are not in `own`, except those that their actuators cannot reach."""
    drivers, efforts = _drivers(reading, actuators), None
    sensed = any(each.tag == "jointactuatorfrc" for each in reading.document.listed("sensor"))
    for key, attributes in driven.items():
        (kind, name), cap = key, force_cap(reading, attributes)
        if _compensates_gravity(reading, key, attributes):
            cap = cap if reading.is_on("actuation") else (0, 0)
            if cap or sensed:
                reading.builder.limit_actuators(cap, joint=name, gravity=True)
        elif cap and key in drivers and drivers[key][0].name not in own:
            efforts = efforts or greatest_efforts(reading, actuators)
            is_bounded = all(_is_bounded(reading, each) for each in drivers[key])
            is_reached = not is_bounded or efforts[kind, name, None] > min(-cap[0], cap[1])
            if is_reached and reading.is_on("actuation") and reading.options.control is None:
                joint, tendon = (name, None) if kind == "joint" else (None, name)
                reading.builder.limit_actuators(cap, joint=joint, tendon=tendon)


def _compensates_gravity(reading: Reading, key: tuple[str, str], attributes: Attributes) -> bool:
    """Whether a joint's actuators provide gravity compensation."""
    if key[0] != "joint" or not attributes.is_true("actuatorgravcomp"):
        return False
    bodies = reading.parts.bodies.values()
    return key[1] in reading.parts.joints and any(body.gravity_compensation for body in bodies)


def _drivers(
    reading: Reading, actuators: list[FileActuator]
) -> dict[tuple[str, str], list[FileActuator]]:
    """The actuators that may put a force on each joint and tendon."""
    found = defaultdict(list)
    for actuator in actuators:
        if drive := actuator.transmission:
            moments = _moments(reading, actuator)
            joints = reading.parts.joints if moments is None else {name for name, _ in moments}
            tendons = [("tendon", drive.name)] * (drive.kind == "tendon")
            for key in [*tendons, *(("joint", name) for name in joints)]:
                found[key].append(actuator)
    return {
        key: own for key, own in found.items() if key[0] == "tendon" or _is_single(reading, key)
    }


def _is_single(reading: Reading, key: tuple[str, str]) -> bool:
    return reading.parts.joints[key[1]].type in SINGLE_AXIS_JOINTS


def _is_bounded(reading: Reading, actuator: FileActuator) -> bool:
    """Whether `greatest_efforts` counts all of its force."""
    is_plain = actuator.law.gain_type not in ("muscle", "dcmotor")
    return is_plain and _moments(reading, actuator) is not None


def _moments(
    reading: Reading, actuator: FileActuator
) -> dict[tuple[str, int | None], float] | None:
    """The force on each joint and dof for a unit force, or None if that depends on the pose."""
    if (drive := actuator.transmission) is None or drive.kind in ("site", "body"):
        return None
    if drive.kind == "tendon":
        tendon = reading.parts.tendons[drive.name]
        return {(name, None): drive.gear * x for name, x in tendon.joints.items()} or None
    if actuator.law.gain_type == "so3" or "axis" in drive.more:
        axis = drive.more.get("axis", np.ones(3))
        return {(drive.name, dof): float(x) for dof, x in enumerate(axis) if x}
    return {(drive.name, drive.more.get("dof")): drive.gear}


def greatest_efforts(
    reading: Reading, actuators: list[FileActuator]
) -> dict[tuple[str, str, int | None], float]:
    """The most that the actuators together exert on each tendon and dof, by kind, name and dof.

    A moment arm that depends on the pose is taken in the default one. Thrust counts for no dof.
    """
    model = draft(reading.builder)
    greatest = dict(zip(model.actuator_names, greatest_forces(model).tolist(), strict=True))
    arms = dict(zip(model.actuator_names, transmissions(model), strict=True))
    dofs = [
        (name, None if kind in SINGLE_AXIS_JOINTS else dof)
        for name, kind in zip(model.joint_names, model.joint_types, strict=True)
        for dof in range(JOINT_COORDINATES[kind].v)
    ]
    totals: dict[tuple[str, str, int | None], float] = defaultdict(float)
    for actuator in actuators:
        if (drive := actuator.transmission) and drive.kind == "tendon":
            totals["tendon", drive.name, None] += greatest[actuator.name]
        if (moments := _moments(reading, actuator)) is None:
            own = zip(dofs, arms[actuator.name], strict=True) if drive and drive.has_length else ()
            moments = {dof: float(arm) for dof, arm in own if abs(arm) > 1e-9}
        for (joint, dof), moment in moments.items():
            totals["joint", joint, dof] += moment and abs(moment) * greatest[actuator.name]
    return totals
