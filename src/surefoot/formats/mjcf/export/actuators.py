"""Write the actuators, in the order of the controls."""

from typing import Any

import numpy as np

from surefoot.formats.mjcf.export.document import Document, as_range, unless

_DYNAMICS = {"none": None, "filter": "filterexact", "integrator": "integrator"}


def add_actuators(document: Document) -> None:
    model = document.model
    for k, name in enumerate(model.actuator_names):
        tag, law = _law(document, k)
        effort = model.actuator_effort[k]
        document.add(
            "actuator",
            tag,
            name=name,
            **_transmission(document, k),
            **law,
            ctrlrange=as_range(*model.actuator_ctrl_limits[k]),
            forcerange=as_range(*np.clip([-effort, effort], *model.actuator_force_limits[k])),
        )


def _transmission(document: Document, k: int) -> dict[str, Any]:
    model = document.model
    dof, gear = model.actuator_dof[k], model.actuator_gear[k]
    if dof < 0:
        return {"tendon": model.tendon_names[model.actuator_tendon[k]], "gear": unless(gear, 1)}
    joint = document.dofs[dof].attrib
    if joint["type"] not in ("ball", "free"):
        return {"joint": joint["name"], "gear": unless(gear, 1)}
    name, (gain, bias) = model.actuator_names[k], _affine(document, k)
    if joint["type"] == "free" and (gain[1] or bias[1]):
        raise document.refusal(f"actuator {name!r}, which depends on a free joint's position")
    if model.actuator_types[k] == "position":
        document.lose("a ball joint's servos that aim together, so each acts alone", name)
    axis = dof - model.joint_v_start[model.dof_joint[dof]]
    return {"joint": joint["name"], "gear": gear * np.eye(6)[axis]}


def _affine(document: Document, k: int) -> tuple[list[float], list[float]]:
    """The force is (gain · (1, x, v)) u + bias · (1, x, v)."""
    model = document.model
    kp, kd = model.actuator_kp[k], model.actuator_kd[k]
    laws: dict[str, tuple[list[float], list[float]]] = {
        "torque": ([1, 0, 0], [0, 0, 0]),
        "position": ([kp, 0, 0], [0, -kp, -kd]),
        "velocity": ([kd, 0, 0], [0, 0, -kd]),
    }
    general = model.actuator_gain[k].tolist(), model.actuator_bias[k].tolist()
    return laws.get(model.actuator_types[k], general)


def _law(document: Document, k: int) -> tuple[str, dict[str, Any]]:
    """The element's tag, and the attributes that give its force."""
    model = document.model
    kind, dynamics = model.actuator_types[k], model.actuator_dynamics[k]
    kp, kd = model.actuator_kp[k], model.actuator_kd[k]
    shortcuts = {
        "torque": ("motor", {}),
        "position": ("position", {"kp": kp, "kv": unless(kd)}),
        "velocity": ("velocity", {"kv": kd}),
    }
    if dynamics == "none" and kind in shortcuts:
        return shortcuts[kind]
    gain, bias = _affine(document, k)
    if gain[0] == -bias[1] and bias[2] > 0:  # MuJoCo would take that for a damping ratio
        bias[1] = bias[1] * (1 + 2**-52) or 1e-300
    return "general", {
        "gaintype": "affine" if any(gain[1:]) else None,
        "gainprm": gain,
        "biastype": "affine" if any(bias) else None,
        "biasprm": unless(bias),
        "dyntype": _DYNAMICS[dynamics],
        "dynprm": model.actuator_time_constant[k] if dynamics == "filter" else None,
        "actrange": None if dynamics == "none" else as_range(*model.actuator_act_limits[k]),
    }
