"""An actuator's law, as the arguments of `add_actuator`."""

import math
from typing import Any

from surefoot.formats.mjcf.elements.actuators.dc_motors import dc_motor_arguments
from surefoot.formats.mjcf.elements.actuators.file_actuator import FileActuator
from surefoot.formats.mjcf.elements.actuators.transmissions import ReferencePose, Transmission
from surefoot.formats.mjcf.elements.plugins import plugin_settings
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.reading import Reading
from surefoot.model.analysis.length_range import Push, length_range


def force_arguments(
    reading: Reading, actuator: FileActuator, drive: Transmission, pose: ReferencePose
) -> dict[str, Any]:
    law, found = actuator.law, dict[str, Any]()
    if law.gain_type == "muscle":
        return _muscle(reading, actuator, drive, pose)
    if law.gain_type == "plugin":
        return _plugin(reading, actuator.attributes)
    if law.gain_type == "dcmotor":
        found = dc_motor_arguments(law.gain, law.bias, law.dynprm)
        return found | {"type": "dcmotor", "inputs": law.inputs}
    kp, kd = -law.bias[1], -law.bias[2]
    is_servo = law.gain_type in ("pid", "so3") or (law.gain[0] == kp and law.bias_type == "affine")
    if is_servo and kd < 0:  # a damping ratio
        kd *= -2 * math.sqrt(max(kp * pose.inertia(actuator.name), 0))
    if law.gain_type == "so3":
        inputs = ["quaternion"] if law.control_count == 4 else None
        return {"type": "orientation", "kp": law.gain[0], "kd": abs(kd), "inputs": inputs}
    if law.gain_type != "pid":
        return _affine(actuator, drive, kd)
    if law.dynamics == "pid":
        found = {"ki": law.gain[0], "integral_limit": law.dynprm[0] or None}
        found["slew_limit"] = law.dynprm[1] or None
    return found | {"type": "pid", "kp": kp, "kd": abs(kd), "inputs": law.inputs}


def _affine(actuator: FileActuator, drive: Transmission, kd: float) -> dict[str, Any]:
    """The simplest of our types that has this law, since a servo's gains can be tuned."""
    law = actuator.law
    gain = list(law.gain[:3]) if law.gain_type == "affine" else [law.gain[0], 0, 0]
    bias = [*law.bias[:2], -kd] if law.bias_type == "affine" else [0.0, 0, 0]
    if not drive.has_length:
        gain[1] = bias[1] = 0
    if gain == [1, 0, 0] and not any(bias):
        return {"type": "torque"}
    if gain[0] > 0 and not any([*gain[1:], bias[0]]) and bias[2] <= 0 and drive.kind != "body":
        # Our servos of a ball joint aim at one rotation together, and MuJoCo's each on its own.
        if bias[1] == -gain[0] and "dof" not in drive.more:
            return {"type": "position", "kp": gain[0], "kd": abs(bias[2])}
        if bias[1:] == [0, -gain[0]]:
            return {"type": "velocity", "kd": gain[0]}
    return {"type": "general", "gain": gain, "bias": bias}


def _plugin(reading: Reading, actuator: Attributes) -> dict[str, Any]:
    settings = plugin_settings(reading, actuator)
    kp, ki, kd = (settings.number(name, 0) for name in ("kp", "ki", "kd"))
    found: dict[str, Any] = {"type": "pid_plugin", "kp": kp, "ki": ki, "kd": kd}
    if settings.has("imax") and ki:  # which is a force
        found["integral_limit"] = settings.number("imax") / ki
    if settings.has("slewmax"):
        found["slew_limit"] = settings.number("slewmax")
    for name in settings.unread():
        raise actuator.error(f"mujoco.pid has no key {name!r}, only kp, ki, kd, imax and slewmax")
    return found


def _muscle(
    reading: Reading, actuator: FileActuator, drive: Transmission, pose: ReferencePose
) -> dict[str, Any]:
    """A muscle's arguments. MuJoCo's passive force has its own copy of them, in `biasprm`."""
    law, (lower, upper) = actuator.law, _length_range(reading, actuator, drive, pose)
    scales = []
    for start, end, force, scale, *_ in (law.gain, law.bias)[: 1 + (law.bias_type == "muscle")]:
        if not start < end:
            raise actuator.attributes.error(f"a muscle's range from {start:g} to {end:g} is empty")
        optimal = (upper - lower) / (end - start)
        peak = force if force >= 0 else scale / pose.acceleration(actuator.name)
        scales.append((peak, optimal, lower - start * optimal))
    (force, optimal, tendon), (passive_force, own_optimal, own_tendon) = scales[0], scales[-1]
    passive = (
        law.bias[7] * passive_force / force if force and law.bias_type == "muscle" else 0,
        (own_tendon + own_optimal - tendon) / optimal,
        (law.bias[5] - 1) / 2 * own_optimal / optimal,
    )
    found = {"type": "muscle", "force": force, "optimal_length": optimal, "tendon_length": tendon}
    curve = law.gain[4], law.gain[5], law.gain[8]
    return found | {"max_speed": law.gain[6], "curve": curve, "passive": passive}


def _length_range(
    reading: Reading, actuator: FileActuator, drive: Transmission, pose: ReferencePose
) -> tuple[float, float]:
    """A muscle's `lengthrange`: as written, from its limits, or else found by simulation."""
    settings = reading.document.merged("compiler", "lengthrange")
    lower, upper = actuator.attributes.span("lengthrange")
    is_computed = settings.text("mode", "muscle").strip() != "none"
    if lower < upper and (settings.is_true("useexisting", default=True) or not is_computed):
        return lower, upper
    if not is_computed:
        raise actuator.attributes.error('a muscle needs a lengthrange under mode="none"')
    if drive.is_scalar and settings.is_true("uselimit"):
        own = getattr(reading.parts, f"{drive.kind}s")[drive.name]
        if math.isfinite(own.upper - own.lower):
            return own.lower, own.upper  # MuJoCo leaves out the gear
    names = ("accel", "maxforce", "timestep", "timeconst")
    push = Push(*(settings.number(name, x) for name, x in zip(names, Push(), strict=True)))
    if min(push.acceleration, push.timestep) <= 0:
        raise settings.error("accel and timestep must be positive")
    return length_range(pose.model, pose.model.actuator_names.index(actuator.name), push)
