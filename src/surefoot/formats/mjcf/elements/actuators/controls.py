"""Put plain motors or servos in the place of a file's actuators, as the option `control` asks."""

import math
from dataclasses import replace

from surefoot.formats.adjust.motors import Motor, add_motors
from surefoot.formats.mjcf.elements.actuators.file_actuator import FileActuator
from surefoot.formats.mjcf.elements.actuators.shared_limits import greatest_efforts
from surefoot.formats.mjcf.elements.joints import Driven, force_cap
from surefoot.formats.mjcf.reading import Reading


def replace_actuators(reading: Reading, actuators: list[FileActuator], driven: Driven) -> None:
    """Give each dof that the file drives one actuator, as strong as all that drove it."""
    parts, totals = reading.parts, greatest_efforts(reading, actuators)
    efforts = {(name, dof): x for (kind, name, dof), x in totals.items() if kind == "joint"}
    names: dict[tuple[str, int | None], str] = {}
    for actuator in actuators:
        if (drive := actuator.transmission) and drive.kind == "joint":
            names.setdefault((drive.name, drive.more.get("dof")), actuator.name)
        elif drive and not drive.has_length and not actuator.is_off:
            reading.unsupported(
                actuator.attributes.element,
                "`control` has no joint to drive for it, so leave `control` out",
            )
    if not efforts:
        dofs: dict[str, list[int | None]] = {"free": [], "ball": [0, 1, 2]}
        efforts = {(n, k): 0 for n, x in parts.joints.items() for k in dofs.get(x.type, [None])}
    couplings = [
        each.members for each in parts.constraints.values() if each.type == "joint" and each.active
    ]
    mimics = {first for first, second in couplings if (second, None) in efforts}
    keys = [key for key in efforts if key in names or key[0] not in mimics]

    parts.actuators.clear()
    motors = []
    for joint, dof in keys:
        cap = force_cap(reading, driven["joint", joint])
        effort = min(efforts[joint, dof] or math.inf, max(map(abs, cap or [math.inf])))
        motors.append(Motor(joint, dof, effort, math.inf))
    add_motors(reading.builder, motors, reading.options)
    added = list(parts.actuators.values())
    parts.actuators.clear()
    for key, motor in zip(keys, added, strict=True):
        name = names.get(key) or reading.names.new("actuator", motor.name)
        parts.actuators[name] = replace(motor, name=name)
    for actuator in actuators:
        if actuator.name not in parts.actuators:
            reading.names.leave_out("actuator", actuator.name, "was replaced, as `control` asks")
    message = f"{len(keys)} of type {reading.options.control!r} replace the file's {len(actuators)}"
    parts.note("assumed", "actuators", f"{message}, and keyframes set none of them")
