"""Put plain motors or servos in the place of a file's actuators, as the option `control` asks."""

import math
from collections import defaultdict
from dataclasses import replace

from surefoot.formats.mjcf.actuators import FileActuator
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.motors import Motor, add_motors
from surefoot.model.parts import Actuator


def replace_actuators(reading: Reading, actuators: list[FileActuator]) -> None:
    """Each dof that the file drives gets one, as strong as all that drove it."""
    parts = reading.parts
    efforts: dict[tuple[str, int | None], float] = defaultdict(float)
    names: dict[tuple[str, int | None], str] = {}
    for actuator in actuators:
        if drive := actuator.transmission:
            for key, moment in drive.moments(parts).items():
                efforts[key] += moment and abs(moment) * _most_force(parts.actuators[actuator.name])
                if drive.kind == "joint":
                    names.setdefault(key, actuator.name)
    if not efforts:
        dofs: dict[str, list[int | None]] = {"free": [], "ball": [0, 1, 2]}
        efforts = {(n, k): 0 for n, x in parts.joints.items() for k in dofs.get(x.type, [None])}
    ties = [each.members for each in parts.constraints.values() if each.type == "joint"]
    followers = {first for first, second in ties if (second, None) in efforts}
    keys = [key for key in efforts if key in names or key[0] not in followers]

    parts.actuators.clear()
    motors = [Motor(*key, efforts[key] or math.inf, math.inf) for key in keys]
    add_motors(reading.builder, motors, reading.options)
    added = list(parts.actuators.values())
    parts.actuators.clear()
    for key, motor in zip(keys, added, strict=True):
        name = names.get(key) or reading.names.new("actuator", motor.name)
        parts.actuators[name] = replace(motor, name=name)
    for actuator in actuators:
        if actuator.name not in parts.actuators:
            reading.names.leave_out("actuator", actuator.name)
    message = f"{len(keys)} of type {reading.options.control!r} replace the file's {len(actuators)}"
    parts.note("assumed", "actuators", f"{message}, and keyframes set none of them")


def _most_force(actuator: Actuator) -> float:
    most = min(actuator.effort, max(map(abs, actuator.force_limits)))
    is_motor = actuator.type == "torque" and actuator.dynamics != "integrator"
    return min(most, max(map(abs, actuator.ctrl_limits))) if is_motor else most
