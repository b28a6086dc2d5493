"""Add the actuators, in the file's order. One that is not supported keeps its place, idle."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from surefoot.formats.mjcf.elements.actuators.force_laws import Law, read_law
from surefoot.formats.mjcf.elements.joints import force_cap, linear_term
from surefoot.formats.mjcf.elements.reflected_inertia import ReflectedInertia
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.names import UnsupportedError
from surefoot.formats.mjcf.parse.vocabulary import ACTUATORS
from surefoot.formats.mjcf.reading import Reading
from surefoot.model.analysis.actuators import greatest_forces
from surefoot.model.builder.parts import Joint, Parts, Tendon
from surefoot.model.builder.scene import draft
from surefoot.model.types import JOINT_COORDINATES

TARGETS = ("joint", "jointinparent", "tendon", "site", "cranksite", "body")
Span: TypeAlias = tuple[float, float]
Caps: TypeAlias = dict[tuple[str, str], Span]  # by the kind and name of a joint or a tendon
_UNLIMITED = (-math.inf, math.inf)
_SERVO = Law(bias_type="affine", bias=(0.0, -1.0, 0.0))  # as strong as its forcerange lets it be


class Transmission(NamedTuple):
    kind: str  # "joint" or "tendon"
    name: str
    dof: int | None  # of a ball or free joint
    gear: float

    def moments(self, parts: Parts) -> dict[tuple[str, int | None], float]:
        """The force on each joint and dof, for a unit force of the actuator."""
        if self.kind == "joint":
            return {(self.name, self.dof): self.gear}
        return {(name, None): self.gear * x for name, x in parts.tendons[self.name].joints.items()}


def read_transmission(reading: Reading, actuator: Attributes) -> Transmission:
    targets = [target for target in TARGETS if actuator.has(target)]
    if len(targets) != 1:
        raise actuator.error(f"needs exactly one of {', '.join(TARGETS)}")
    (target,), gear = targets, actuator.leading("gear", (1, 0, 0, 0, 0, 0))
    if target not in TARGETS[:3]:
        raise UnsupportedError(f"a {target} transmission is not supported")
    kind = "tendon" if target == "tendon" else "joint"
    name = reading.names.referred(actuator, target, kind)
    if kind == "tendon" or (count := JOINT_COORDINATES[reading.parts.joints[name].type].v) == 1:
        return Transmission(kind, name, None, float(gear[0]))
    dof = int(np.abs(gear[:count]).argmax())
    if np.count_nonzero(gear[:count]) > 1:
        raise UnsupportedError("a gear along several axes of a joint is not supported")
    if target == "jointinparent" and dof >= count - 3:
        raise UnsupportedError("jointinparent is not supported for a joint that turns freely")
    return Transmission(kind, name, dof, float(gear[dof]))


@dataclass(frozen=True)
class FileActuator:
    name: str
    attributes: Attributes
    law: Law
    transmission: Transmission | None  # None if it is not supported

    @property
    def has_state(self) -> bool:
        return self.law.dynamics != "none"


def read_actuators(reading: Reading) -> list[FileActuator]:
    found = []
    elements = [
        element
        for element in reading.section("actuator")
        if element.tag in ACTUATORS or not element.attributes.keys().isdisjoint(TARGETS)
    ]
    is_replaced = reading.options.control is not None
    for number, element in enumerate(elements):
        attributes = reading.open(element, "actuator")
        law, transmission = read_law(attributes), None
        if is_replaced and law.gain_type in ("pid", "plugin"):
            law = _SERVO
            attributes.skip(*attributes.unread().keys() - {"armature"})
        if is_replaced or _is_off(reading, attributes):
            attributes.skip("delay")
        driven = next(filter(None, (attributes.text(target, "") for target in TARGETS)), "")
        name = reading.names.of(attributes, "actuator", driven or f"actuator{number}")
        try:
            if law.unsupported:
                raise UnsupportedError(f"{law.unsupported} is not supported")
            transmission = read_transmission(reading, attributes)
        except UnsupportedError as reason:
            reading.settle(attributes)
            if _would_act(reading, attributes):
                reading.losses.append((element, str(reason)))
            reading.note("ignored", element, f"exerts nothing, since {reason}")
        else:
            _add_rotor(reading, attributes, transmission)
        found.append(FileActuator(name, attributes, law, transmission))
        for _ in range(0 if transmission else _control_count(attributes, law) - 1):
            found.append(FileActuator(reading.names.new("actuator", name), attributes, Law(), None))
    return found


def _is_off(reading: Reading, actuator: Attributes) -> bool:
    group = actuator.whole("group", 0)
    return not reading.is_on("actuation") or group in reading.settings.idle_groups


def _would_act(reading: Reading, actuator: Attributes) -> bool:
    """Whether it affects the motion. Its damping and armature do so even when it is disabled."""
    joint = actuator.text("joint", "") or actuator.text("jointinparent", "")
    has_rotor = actuator.array("damping").any() or actuator.array("armature").any()
    is_held = reading.names.is_left_out("joint", joint)
    return not is_held and (bool(has_rotor) or not _is_off(reading, actuator))


def _control_count(actuator: Attributes, law: Law) -> int:
    """Some kinds that are not supported take several entries of ctrl."""
    inputs = set(actuator.text("input", "").split())
    if law.gain_type in ("orientation", "so3"):
        return 4 if "quat" in inputs else 3
    return min(len(inputs), 4) or (2 if law.gain_type == "pid" else 1)


def _add_rotor(reading: Reading, actuator: Attributes, drive: Transmission) -> None:
    """An actuator's own damping and armature count as its joint's, through the gear."""
    joints, tendons, square = reading.parts.joints, reading.parts.tendons, drive.gear**2
    if drive.dof is not None:
        actuator.skip("damping", "armature")  # MuJoCo gives neither to a ball or free joint
        return
    damping = square * linear_term(reading, actuator, "damping")
    if drive.kind == "tendon":
        tendon = tendons[drive.name]
        tendons[drive.name] = replace(tendon, damping=tendon.damping + damping)
        return
    if (armature := square * actuator.number("armature", 0)) < 0:
        raise actuator.error("armature must not be negative")
    joint, is_overruled = joints[drive.name], reading.options.armature is not None
    armature = joint.armature + armature * (not is_overruled)
    joints[drive.name] = replace(joint, damping=joint.damping + damping, armature=armature)


def add_actuators(
    reading: Reading,
    actuators: list[FileActuator],
    driven: dict[tuple[str, str], Attributes],
    inertia: ReflectedInertia,
) -> set[str]:
    """`driven` has every joint and tendon, by its kind and its name.

    Returns the actuators whose own force range was narrowed to their joint's.
    """
    caps, shared = _force_caps(reading, actuators, driven)
    capped = set()
    for actuator in actuators:
        with actuator.attributes.in_errors():
            if (drive := actuator.transmission) is None:
                _add_idle(reading, actuator)
                continue
            limits = _force_limits(reading, actuator, drive, caps.get(drive[:2]))
            if drive.kind == "joint" and _is_narrowed(reading, actuator, drive, limits):
                capped.add(actuator.name)
            reading.builder.add_actuator(
                drive.name if drive.kind == "joint" else None,
                tendon=drive.name if drive.kind == "tendon" else None,
                name=actuator.name,
                dof=drive.dof,
                gear=drive.gear,
                **_force(reading, actuator, drive, inertia),
                **limits,
                **_input(reading, actuator, drive),
            )
    for key in _reached(reading, actuators, shared):
        message = "actuatorfrcrange is supported only with one actuator, acting directly"
        reading.go_without(driven[key].element, message)
    return capped


def _is_narrowed(
    reading: Reading, actuator: FileActuator, drive: Transmission, limits: dict[str, Any]
) -> bool:
    if limits == _force_limits(reading, actuator, drive, None):
        return False
    # A motor's force is its control, whose range may lie within the cap.
    law, span = actuator.law, _input(reading, actuator, drive)["ctrl_limits"] or _UNLIMITED
    is_motor = (law.gain_type, law.bias_type, law.dynamics) == ("fixed", "none", "none")
    lower, upper = limits.get("force_limits") or (-limits["effort"], limits["effort"])
    return not (is_motor and all(lower <= law.gain[0] * end <= upper for end in span))


def _add_idle(reading: Reading, actuator: FileActuator) -> None:
    if (joint := next(iter(reading.parts.joints.values()), None)) is None:
        reading.names.leave_out("actuator", actuator.name, "was left out")
        reading.note("ignored", actuator.attributes.element, "left out, since nothing can move")
        return
    reading.builder.add_actuator(
        joint.name,
        "general",
        name=actuator.name,
        dof=0 if JOINT_COORDINATES[joint.type].v > 1 else None,
        gain=0,
        gear=0,
        time_constant=1.0 if actuator.has_state else None,
    )


def _force(
    reading: Reading, actuator: FileActuator, drive: Transmission, inertia: ReflectedInertia
) -> dict[str, Any]:
    """The simplest of our types that has this law, since a servo's gains can be tuned."""
    law, parts = actuator.law, reading.parts
    if _is_off(reading, actuator.attributes):
        reading.note("assumed", actuator.attributes.element, "exerts nothing, as <option> asks")
        return {"type": "general", "gain": 0}
    gain = list(law.gain) if law.gain_type == "affine" else [law.gain[0], 0, 0]
    bias = list(law.bias) if law.bias_type == "affine" else [0.0, 0, 0]
    if gain[0] == -bias[1] and bias[2] > 0:  # a damping ratio
        bias[2] *= -2 * math.sqrt(max(gain[0] * inertia.along(drive.moments(parts)), 0))
    joint_type = parts.joints[drive.name].type if drive.kind == "joint" else None
    if joint_type == "free":
        gain[1] = bias[1] = 0  # in MuJoCo such an actuator has no length
    if gain == [1, 0, 0] and not any(bias):
        return {"type": "torque"}
    if gain[0] > 0 and not any([*gain[1:], bias[0]]) and bias[2] <= 0:
        # Our servos of a ball joint aim at one rotation together, and MuJoCo's each on its own.
        if bias[1] == -gain[0] and joint_type != "ball":
            return {"type": "position", "kp": gain[0], "kd": abs(bias[2])}
        if bias[1:] == [0, -gain[0]]:
            return {"type": "velocity", "kd": gain[0]}
    return {"type": "general", "gain": gain, "bias": bias}


def _force_caps(
    reading: Reading, actuators: list[FileActuator], driven: dict[tuple[str, str], Attributes]
) -> tuple[Caps, Caps]:
    """Each `actuatorfrcrange`: those that limit one actuator, acting directly, and the rest."""
    drives = [actuator.transmission for actuator in actuators if actuator.transmission]
    direct = Counter(drive[:2] for drive in drives if drive.dof is None)
    through_tendons = Counter(
        ("joint", joint)
        for drive in drives
        if drive.kind == "tendon"
        for joint, _ in drive.moments(reading.parts)
    )
    caps: Caps = {}
    shared: Caps = {}
    for key in direct + through_tendons:
        if cap := force_cap(reading, driven[key]):
            if direct[key] == 1 and not through_tendons[key]:
                caps[key] = cap
            elif key[0] == "tendon" or reading.options.control is None:  # else it gets one motor
                shared[key] = cap
    return caps, shared


def _reached(reading: Reading, actuators: list[FileActuator], caps: Caps) -> list[tuple[str, str]]:
    """The caps that their actuators together are strong enough to pass."""
    if not caps or not reading.is_on("actuation"):
        return []
    efforts = greatest_efforts(reading, actuators)
    return [key for key, (low, high) in caps.items() if efforts[*key, None] > min(-low, high)]


def greatest_efforts(
    reading: Reading, actuators: list[FileActuator]
) -> dict[tuple[str, str, int | None], float]:
    """The most that the actuators together exert on each tendon and dof, by kind, name and dof."""
    forces = greatest_forces(draft(reading.builder)).tolist()
    greatest = dict(zip(reading.parts.actuators, forces, strict=True))
    totals: dict[tuple[str, str, int | None], float] = defaultdict(float)
    for actuator in actuators:
        if drive := actuator.transmission:
            if drive.kind == "tendon":
                totals["tendon", drive.name, None] += greatest[actuator.name]
            for (joint, dof), moment in drive.moments(reading.parts).items():
                totals["joint", joint, dof] += moment and abs(moment) * greatest[actuator.name]
    return totals


def _force_limits(
    reading: Reading, actuator: FileActuator, drive: Transmission, cap: Span | None
) -> dict[str, Any]:
    lower, upper = reading.limits(actuator.attributes, "forcerange", "forcelimited") or _UNLIMITED
    if cap and drive.gear:
        # A joint's cap is on the force after the gear, and a tendon's on that before it.
        least, most = sorted(end / drive.gear for end in cap) if drive.kind == "joint" else cap
        lower, upper = (min(max(end, least), most) for end in (lower, upper))
    if not reading.is_on("actuation"):  # a range without zero would still give a force
        lower, upper = min(lower, 0), max(upper, 0)
    return {"effort": upper} if lower == -upper < 0 else {"force_limits": (lower, upper)}


def _input(reading: Reading, actuator: FileActuator, drive: Transmission) -> dict[str, Any]:
    """The limits of the control, and the state that may stand between it and the force."""
    attributes, law = actuator.attributes, actuator.law
    inherited = _inherited_range(reading, actuator, drive)
    integrates = law.dynamics == "integrator"

    def limits(prefix: str, takes_inherited: bool) -> Span | None:
        if not (inherited and takes_inherited):
            return reading.limits(attributes, f"{prefix}range", f"{prefix}limited")
        if any(attributes.span(f"{prefix}range")):
            raise attributes.error(f"takes {prefix}range or inheritrange, and not both")
        return None if attributes.text(f"{prefix}limited", "") == "false" else inherited

    ctrl, act = limits("ctrl", not integrates), limits("act", integrates)
    found = {"ctrl_limits": ctrl if reading.is_on("clampctrl") else None}
    if not actuator.has_state:
        return found
    found["act_limits"] = act
    return found | (
        {"dynamics": "integrator"} if integrates else {"time_constant": law.time_constant}
    )


def _inherited_range(reading: Reading, actuator: FileActuator, drive: Transmission) -> Span | None:
    law, parts = actuator.law, reading.parts
    is_servo = (law.gain_type, law.bias_type) == ("fixed", "affine") and law.gain[0] == -law.bias[1]
    if law.inherited_range <= 0 or not is_servo:
        return None
    target: Joint | Tendon = (parts.joints if drive.kind == "joint" else parts.tendons)[drive.name]
    if not math.isfinite(target.upper - target.lower):
        message = f"inheritrange, since its {drive.kind} has no limits"
        reading.note("ignored", actuator.attributes.element, message)
        return None
    middle, half = (target.upper + target.lower) / 2, (target.upper - target.lower) / 2
    return middle - law.inherited_range * half, middle + law.inherited_range * half
