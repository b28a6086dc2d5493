"""Write an actuator's force law and dynamics, as an element's tag and attributes."""

import math
from typing import Any, TypeAlias

import numpy as np

from surefoot.formats.mjcf.elements.actuators.force_laws import INPUTS
from surefoot.formats.mjcf.elements.plugins import PID
from surefoot.formats.mjcf.export.document import Document, as_range, unless
from surefoot.model.model import Model
from surefoot.model.types import state_kinds

Law: TypeAlias = tuple[str, dict[str, Any]]

_INPUTS = {ours: theirs for theirs, ours in INPUTS.items()}
_OPERATING_RANGE = np.array([0.75, 1.05])  # of a muscle, in optimal lengths: MJCF's default
_LEAST = 1e-12  # stands for 0 where MJCF would take 0 to mean no state or no limit


def force_law(document: Document, rows: range) -> Law:
    """`rows` are the actuators that are its controls. A plugin's settings are under "config"."""
    model, k = document.model, rows[0]
    kind, effort = model.actuator_types[k], model.actuator_effort[k]
    lower, upper = np.clip([-effort, effort], *model.actuator_force_limits[k])
    if kind in ("dcmotor", "orientation"):  # which limit the size of their force
        if lower != -upper:
            document.lose("a range of force that is not symmetric", model.actuator_names[k])
        most = max(-lower, upper, _LEAST)
        return (_dc_motor if kind == "dcmotor" else _orientation)(document, rows, most)
    laws = {"muscle": _muscle, "pid": _pid, "pid_plugin": _plugin}
    tag, law = laws.get(kind, _plain)(document, rows)
    return tag, law | {"forcerange": as_range(lower, upper)}


def affine(model: Model, k: int) -> tuple[list[float], list[float]]:
    """The force is (gain · (1, x, v)) u + bias · (1, x, v), apart from the terms of other laws."""
    kp, kd = model.actuator_kp[k], model.actuator_kd[k]
    laws: dict[str, tuple[list[float], list[float]]] = {
        "torque": ([1, 0, 0], [0, 0, 0]),
        "velocity": ([kd, 0, 0], [0, 0, -kd]),
        "general": (model.actuator_gain[k].tolist(), model.actuator_bias[k].tolist()),
    }
    return laws.get(model.actuator_types[k], ([kp, 0, 0], [0, -kp, -kd]))


def _plain(document: Document, rows: range) -> Law:
    model, k = document.model, rows[0]
    kind, kp, kd = model.actuator_types[k], model.actuator_kp[k], model.actuator_kd[k]
    shortcuts: dict[str, Law] = {
        "torque": ("motor", {}),
        "position": ("position", {"kp": kp, "kv": unless(kd)}),
        "velocity": ("velocity", {"kv": kd}),
    }
    has_shortcut = kind in shortcuts and model.actuator_transmission[k] != "body"
    if has_shortcut and model.actuator_dynamics[k] == "none":
        return shortcuts[kind]
    gain, bias = affine(model, k)
    if gain[0] == -bias[1] and bias[2] > 0:  # MuJoCo would take that for a damping ratio
        bias[1] = bias[1] * (1 + 2**-52) or 1e-300
    return "general", {
        "gaintype": "affine" if any(gain[1:]) else None,
        "gainprm": gain,
        "biastype": "affine" if any(bias) else None,
        "biasprm": unless(bias),
        **_dynamics(document, k),
    }


def _dynamics(document: Document, k: int) -> dict[str, Any]:
    """`actearly` leads by one step: of Euler's, or of a filter's exact solution."""
    model, step = document.model, document.timestep
    kind, lead = model.actuator_dynamics[k], model.actuator_lead[k]
    time = model.actuator_time_constant[k]
    if kind == "none":
        return {}
    if kind == "filter" and not math.isclose(lead, step):
        kind, step = "filterexact", -time * math.expm1(-step / time) if time else step
    if lead and not math.isclose(lead, step):
        document.lose("a lead that is not one step", model.actuator_names[k])
    times = [time, model.actuator_deactivation_time[k], model.actuator_smoothing[k]]
    return {
        "dyntype": kind,
        "dynprm": None if kind == "integrator" else times[: 3 if kind == "muscle" else 1],
        "actrange": as_range(*model.actuator_act_limits[k]),
        "actearly": unless(bool(lead)),
    }


def _row(model: Model, k: int) -> int:
    """An actuator's row in the tables of its own type, such as the muscles'."""
    return model.actuator_types[:k].count(model.actuator_types[k])


def _muscle(document: Document, rows: range) -> Law:
    """The passive force has its own copy of the parameters, shifted to where it begins."""
    model, own = document.model, _row(document.model, rows[0])
    least, most, fastest = model.muscle_curve[own]
    passive, onset, width = model.muscle_passive[own]
    force, speed = model.muscle_force[own], model.muscle_max_speed[own]
    lengths = model.muscle_tendon_length[own] + model.muscle_optimal_length[own] * _OPERATING_RANGE

    def parameters(shift: float, longest: float) -> list[float]:
        return [*_OPERATING_RANGE - shift, force, 200, least, longest, speed, passive, fastest]

    return "general", {
        "gaintype": "muscle",
        "gainprm": parameters(0, most),
        "biastype": "muscle",
        "biasprm": parameters(onset - 1, 1 + 2 * width),
        "lengthrange": lengths,
        **_dynamics(document, rows[0]),
    }


def _controller(model: Model, k: int) -> tuple[float, float, float]:
    """The integral's gain and limit, and the slew limit. MJCF has 0 for none of each."""
    states, most = model.actuator_states[k].split(), model.actuator_integral_limit[k]
    return (
        max(model.actuator_ki[k], _LEAST) if "integral" in states else 0,
        max(most, _LEAST) if most < np.inf else 0,
        max(model.actuator_slew_limit[k], _LEAST) if "slew" in states else 0,
    )


def _inputs(model: Model, rows: range) -> str:
    return " ".join(_INPUTS[model.actuator_input[k]] for k in rows)


def _pid(document: Document, rows: range) -> Law:
    model, k = document.model, rows[0]
    own = dict(zip(("ki", "imax", "slewmax"), map(unless, _controller(model, k)), strict=True))
    gains = {"kp": model.actuator_kp[k], "kv": model.actuator_kd[k]}
    return "pid", {"input": _inputs(model, rows), **gains, **own}


def _plugin(document: Document, rows: range) -> Law:
    """MuJoCo's PID plugin, whose `imax` limits the integral's force and not the integral."""
    model, k = document.model, rows[0]
    ki, most, slew = _controller(model, k)
    config = {"kp": model.actuator_kp[k], "ki": ki, "kd": model.actuator_kd[k]}
    config |= {name: x for name, x in (("imax", ki * most), ("slewmax", slew)) if x}
    states = len(state_kinds(model.actuator_states[k], model.actuator_dynamics[k]))
    return "plugin", {"plugin": PID, "actdim": states, **_dynamics(document, k), "config": config}


def _orientation(document: Document, rows: range, most: float) -> Law:
    model, k = document.model, rows[0]
    gain, bias = affine(model, k)
    if np.ptp(np.c_[model.actuator_kp, model.actuator_kd][rows[:3]], axis=0).any():
        document.lose("gains for each axis, so the first serve", model.actuator_names[k])
    return "general", {
        "gaintype": "so3",
        "gainprm": gain[0],
        "biastype": "so3",
        "biasprm": bias,
        "input": "quat" if len(rows) == 4 else None,
        "forcerange": (0, most) if most < np.inf else None,
        **_dynamics(document, k),
    }


def _dc_motor(document: Document, rows: range, most: float) -> Law:
    model, k = document.model, rows[0]
    own, states = _row(model, k), model.actuator_states[k].split()
    ki, most_integral, slew = _controller(model, k)
    limits = most, model.dcmotor_current_rate_limit[own], model.dcmotor_voltage_limit[own]
    torque, rate, voltage = (max(limit, _LEAST) if limit < np.inf else 0 for limit in limits)
    gains = model.actuator_kp[k], ki, model.actuator_kd[k]
    insulation, capacity, coefficient = model.dcmotor_thermal[own]
    bristles = max(model.dcmotor_bristle_stiffness[own], _LEAST), model.dcmotor_bristle_damping[own]
    optional = {
        "inductance": ("current", [0, max(model.actuator_time_constant[k], _LEAST)]),
        "thermal": (
            "temperature",
            [insulation, capacity, 0, coefficient, 0, model.dcmotor_ambient[own]],
        ),
        "lugre": ("bristle", [*bristles, *model.dcmotor_stribeck[own]]),
    }
    return "dcmotor", {
        "input": _inputs(model, rows),
        "resistance": model.dcmotor_resistance[own],
        "motorconst": max(model.dcmotor_constant[own], _LEAST),
        "saturation": unless([torque, 0, rate]),
        "cogging": unless(model.dcmotor_cogging[own]),
        "controller": unless([*gains, slew, most_integral, voltage]),
        **{name: values for name, (state, values) in optional.items() if state in states},
    }
