"""Add the actuators, in the file's order. One that is not supported keeps its place, idle."""

import math
from typing import Any

import numpy as np

from surefoot.formats.mjcf.elements.actuators.arguments import force_arguments
from surefoot.formats.mjcf.elements.actuators.file_actuator import FileActuator
from surefoot.formats.mjcf.elements.actuators.force_laws import Law, read_law
from surefoot.formats.mjcf.elements.actuators.shared_limits import add_shared_caps, own_caps
from surefoot.formats.mjcf.elements.actuators.transmissions import (
    TARGETS,
    ReferencePose,
    Transmission,
    add_rotor,
    read_transmission,
)
from surefoot.formats.mjcf.elements.joints import Driven
from surefoot.formats.mjcf.elements.plugins import PID, plugin_name
from surefoot.formats.mjcf.parse.attributes import Attributes, Span
from surefoot.formats.mjcf.parse.names import UnsupportedError
from surefoot.formats.mjcf.parse.vocabulary import ACTUATORS
from surefoot.formats.mjcf.reading import Reading
from surefoot.model.builder.parts import Joint, Tendon
from surefoot.model.types import INTERPOLATIONS, JOINT_COORDINATES, MAX_HISTORY

_UNLIMITED = (-math.inf, math.inf)
_FOR_EVER = 1e12  # s
_SERVO = Law(bias_type="affine", bias=(0.0, -1.0, 0.0))  # as strong as its forcerange lets it be


def read_actuators(reading: Reading) -> list[FileActuator]:
    found = []
    elements = [
        element
        for element in reading.section("actuator")
        if element.tag in ACTUATORS or not element.attributes.keys().isdisjoint(TARGETS)
    ]
    for number, element in enumerate(elements):
        attributes = reading.open(element, "actuator")
        law, transmission, group = read_law(attributes), None, attributes.whole("group", 0)
        is_off = not reading.is_on("actuation") or group in reading.settings.idle_groups
        if law.gain_type == "plugin" and reading.options.control is not None:
            law = _SERVO
            reading.mark_read(attributes)
        driven = next(filter(None, (attributes.text(target, "") for target in TARGETS)), "")
        name = reading.names.of(attributes, "actuator", driven or f"actuator{number}")
        try:
            transmission = _supported_transmission(reading, attributes, law)
        except UnsupportedError as reason:
            reading.mark_read(attributes)
            if _would_act(reading, attributes, is_off):
                reading.losses.append((element, str(reason)))
            reading.note("ignored", element, f"exerts nothing, since {reason}")
        else:
            add_rotor(reading, attributes, transmission)
        found.append(FileActuator(name, attributes, law, transmission, is_off))
    return found


def _supported_transmission(reading: Reading, actuator: Attributes, law: Law) -> Transmission:
    if actuator.tag not in (*ACTUATORS, "plugin"):
        raise UnsupportedError(f"type {actuator.tag!r} is not supported")
    if law.gain_type == "plugin" and (name := plugin_name(reading, actuator.element)) != PID:
        raise UnsupportedError(f"plugin {name!r} is not supported")
    if law.unsupported:
        raise UnsupportedError(f"{law.unsupported} is not supported")
    return read_transmission(reading, actuator, law)


def _would_act(reading: Reading, actuator: Attributes, is_off: bool) -> bool:
    """Whether it affects the motion. Its damping and armature do so even when it is disabled."""
    joint = actuator.text("joint", "") or actuator.text("jointinparent", "")
    has_rotor = actuator.array("damping").any() or actuator.array("armature").any()
    return not reading.names.is_left_out("joint", joint) and (bool(has_rotor) or not is_off)


def add_actuators(
    reading: Reading, actuators: list[FileActuator], driven: Driven
) -> dict[str, list[str]]:
    """Returns the model's actuators that stand for each of the file's, one for each control."""
    drives = {x.name: (x.transmission, x.law) for x in actuators if x.transmission}
    pose, caps = ReferencePose(reading, drives, driven), own_caps(reading, actuators, driven)
    rows = {}
    for actuator in actuators:
        before = len(reading.parts.actuators)
        with actuator.attributes.in_errors():
            if (drive := actuator.transmission) is None:
                _add_idle(reading, actuator)
            else:
                reading.builder.add_actuator(
                    name=actuator.name,
                    **drive.arguments,
                    **_force(reading, actuator, drive, pose, caps.get(actuator.name)),
                    ctrl_limits=_control_limits(reading, actuator, drive),
                    **_dynamics(reading, actuator, drive),
                    **_delay(reading, actuator.attributes),
                )
        rows[actuator.name] = [*reading.parts.actuators][before:]
    add_shared_caps(reading, actuators, driven, caps)
    return rows


def _add_idle(reading: Reading, actuator: FileActuator) -> None:
    """Add an actuator that exerts nothing, so that the later controls keep their indices."""
    if (joint := next(iter(reading.parts.joints.values()), None)) is None:
        reading.names.leave_out("actuator", actuator.name, "was left out")
        reading.note("ignored", actuator.attributes.element, "left out, since nothing can move")
        return
    for k in range(actuator.law.control_count):
        reading.builder.add_actuator(
            joint.name,
            "general",
            name=reading.names.new("actuator", actuator.name) if k else actuator.name,
            dof=0 if JOINT_COORDINATES[joint.type].v > 1 else None,
            gain=0,
            gear=0,
            time_constant=1.0 if k < actuator.law.state_count else None,
        )


def _force(
    reading: Reading,
    actuator: FileActuator,
    drive: Transmission,
    pose: ReferencePose,
    cap: Span | None,
) -> dict[str, Any]:
    law, found = actuator.law, force_arguments(reading, actuator, drive, pose)
    lower, upper = reading.limits(actuator.attributes, "forcerange", "forcelimited") or _UNLIMITED
    if law.max_force or law.gain_type == "so3":
        lower, upper = -(law.max_force or upper), law.max_force or upper
    if actuator.is_off:
        reading.note("assumed", actuator.attributes.element, "exerts nothing, as <option> asks")
        lower = upper = min(max(0, lower), upper) * reading.is_on("actuation")
        idle = {"cogging": (0, 0, 0), "bristle_damping": 0, "stribeck": (0, 0, 0)}
        found |= idle if law.gain_type == "dcmotor" else {}
    if cap and drive.gear and reading.is_on("actuation"):
        # A joint's cap is on the force after the gear, and a tendon's on that before it.
        least, most = sorted(end / drive.gear for end in cap) if drive.kind == "joint" else cap
        lower, upper = (min(max(end, least), most) for end in (lower, upper))
    return found | ({"effort": upper} if lower == -upper < 0 else {"force_limits": (lower, upper)})


def _limits(reading: Reading, actuator: Attributes, prefix: str, given: Span | None) -> Span | None:
    """The range with that prefix, unless one is `given` by `inheritrange`."""
    if not given:
        return reading.limits(actuator, f"{prefix}range", f"{prefix}limited")
    if any(actuator.span(f"{prefix}range")):
        raise actuator.error(f"takes {prefix}range or inheritrange, and not both")
    return None if actuator.text(f"{prefix}limited", "") == "false" else given


def _control_limits(reading: Reading, actuator: FileActuator, drive: Transmission) -> Any:
    attributes, law = actuator.attributes, actuator.law
    inherited = None if law.dynamics == "integrator" else _inherited(reading, actuator, drive)
    limits = _limits(reading, attributes, "ctrl", inherited)
    if law.gain_type == "pid":
        if attributes.has("posrange"):
            limits = reading.limits(attributes, "posrange", "ctrllimited")
        own = {
            "position": limits,
            "velocity": reading.limits(attributes, "velrange", "vellimited"),
            "force": reading.limits(attributes, "ffrange", "fflimited"),
        }
        rows = np.array([own[kind] or _UNLIMITED for kind in law.inputs])
        return rows if reading.is_on("clampctrl") else None
    return limits if reading.is_on("clampctrl") else None


def _dynamics(reading: Reading, actuator: FileActuator, drive: Transmission) -> dict[str, Any]:
    law, step = actuator.law, reading.settings.timestep
    inherited = _inherited(reading, actuator, drive) if law.dynamics == "integrator" else None
    limits, time = _limits(reading, actuator.attributes, "act", inherited), law.dynprm[0]
    found: dict[str, Any] = {}
    if law.is_early and law.state_count:  # our lead is a step of Euler's, which MuJoCo's may not be
        is_exact = law.dynamics in ("filterexact", "dcmotor") and time > 0
        found["lead"] = -time * math.expm1(-step / time) if is_exact else step
    if law.dynamics in ("none", "pid", "dcmotor"):
        return found | {"dynamics": "none"}
    if actuator.is_off and law.gain_type != "so3":  # its state stays as it is
        return {"dynamics": "filter", "time_constant": _FOR_EVER}
    found |= {"dynamics": law.dynamics.removesuffix("exact"), "act_limits": limits}
    if law.dynamics == "muscle":
        found |= {"deactivation_time": law.dynprm[1], "smoothing": law.dynprm[2]}
    return found | ({} if law.dynamics == "integrator" else {"time_constant": time})


def _delay(reading: Reading, actuator: Attributes) -> dict[str, Any]:
    """The delay that MuJoCo gives: from one step to `nsample`, and whole steps under "zoh"."""
    delay, samples = actuator.number("delay", 0), actuator.whole("nsample", 0)
    method = actuator.choice("interp", INTERPOLATIONS, "zoh")
    step = reading.settings.timestep
    if not delay:
        return {}
    if delay < 0 or not 0 < samples < MAX_HISTORY:
        raise actuator.error(f"a delay must be positive, with an nsample of 1 to {MAX_HISTORY - 1}")
    if method == "cubic":
        reading.note("assumed", actuator.element, "its past controls are interpolated linearly")
    steps = math.ceil(delay / step - 1e-9) if method == "zoh" else delay / step
    return {"delay": min(max(steps, 1), samples) * step, "history": samples + 1}


def _inherited(reading: Reading, actuator: FileActuator, drive: Transmission) -> Span | None:
    """The range that `inheritrange` takes from a servo's joint or tendon, if it applies."""
    law, parts = actuator.law, reading.parts
    is_servo = (law.gain_type, law.bias_type) == ("fixed", "affine") and law.gain[0] == -law.bias[1]
    if law.inherited_range <= 0 or not (is_servo or law.gain_type == "pid"):
        return None
    if drive.kind not in ("joint", "tendon"):
        raise actuator.attributes.error("inheritrange needs a joint or a tendon")
    target: Joint | Tendon = (parts.joints if drive.kind == "joint" else parts.tendons)[drive.name]
    if not math.isfinite(target.upper - target.lower):
        message = f"inheritrange, since its {drive.kind} has no limits"
        reading.note("ignored", actuator.attributes.element, message)
        return None
    middle, half = (target.upper + target.lower) / 2, (target.upper - target.lower) / 2
    return middle - law.inherited_range * half, middle + law.inherited_range * half
