"""Convert a `<dcmotor>`'s data sheet to a `<general>`'s parameters, and those to the builder's."""

import math
from collections.abc import Sequence
from typing import Any

from surefoot.formats.mjcf.parse.attributes import Attributes


def dc_motor_parameters(
    motor: Attributes, damping: float
) -> tuple[list[float], list[float], list[float], float]:
    """Its gainprm, biasprm and dynprm, and its greatest torque or else 0."""

    def given(name: str, count: int) -> list[float]:
        return list(motor.leading(name, [0] * count).tolist())

    resistance, (per_current, per_speed) = motor.number("resistance", 0), given("motorconst", 2)
    voltage, stall, free_speed = given("nominal", 3)
    if voltage > 0 and free_speed > 0 and per_speed <= 0:
        per_speed = _back_emf(voltage / free_speed, resistance, damping, voltage, stall)
    both = min(per_current, per_speed) > 0
    constant = math.sqrt(per_current * per_speed) if both else max(per_current, per_speed)
    if not resistance and stall > 0:
        resistance = constant * voltage / stall
    if resistance <= 0 or (constant <= 0 and motor.text("input", "").strip() != "none"):
        raise motor.error(
            "needs a positive resistance and motorconst, or a nominal that gives them"
        )

    kp, ki, kd, slew, most_integral, most_voltage = given("controller", 6)
    torque, current, current_rate = given("saturation", 3)
    inductance, lag = given("inductance", 2)
    insulation, capacity, time, coefficient, reference, ambient = given("thermal", 6)
    if time > 0 and max(insulation, capacity) > 0:
        insulation = insulation or time / capacity
        capacity = time / insulation
    if max(insulation, capacity, time) > 0 and min(insulation, capacity) <= 0:
        raise motor.error("thermal needs two of the resistance, the capacitance and the time")
    stiffness, drag, *stribeck = given("lugre", 5)
    lag = inductance / resistance if inductance else lag
    return (
        [resistance, constant, coefficient, reference, kp, ki, kd, most_voltage],
        [*given("cogging", 3), *stribeck],
        [lag, current_rate, insulation, capacity, ambient, stiffness, drag, slew, most_integral],
        torque or constant * current,
    )


def _back_emf(
    ideal: float, resistance: float, damping: float, voltage: float, stall: float
) -> float:
    """The constant that gives the speed without load, against the motor's own damping."""
    if damping > 0 and resistance > 0:
        square = ideal * ideal - 4 * resistance * damping
        return (ideal + math.sqrt(square)) / 2 if square > 0 else ideal
    loss = voltage * damping / stall if stall > 0 else 0
    return ideal - loss if 0 < loss < ideal else ideal


def dc_motor_arguments(
    gain: Sequence[float], bias: Sequence[float], dynprm: Sequence[float]
) -> dict[str, Any]:
    resistance, constant, coefficient, reference, kp, ki, kd, most_voltage = gain[:8]
    lag, current_rate, insulation, capacity, ambient, stiffness, drag, slew, most = dynprm[:9]
    found: dict[str, Any] = {"resistance": resistance, "constant": constant, "cogging": bias[:3]}
    found |= {"kp": kp, "ki": ki, "kd": kd, "time_constant": lag}
    limits = {"voltage": most_voltage, "current_rate": current_rate, "slew": slew, "integral": most}
    found |= {f"{name}_limit": limit for name, limit in limits.items() if limit > 0}
    if insulation > 0:
        found |= {"thermal": (insulation, capacity, coefficient), "ambient": ambient - reference}
    if stiffness > 0:
        found |= {"bristle_stiffness": stiffness, "bristle_damping": drag, "stribeck": bias[3:6]}
    return found
