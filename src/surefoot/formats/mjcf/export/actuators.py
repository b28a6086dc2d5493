"""Write the actuators, in the order of the controls, and the limits that they share."""

import math
from typing import Any

import numpy as np

from surefoot.formats.mjcf.elements.plugins import PID
from surefoot.formats.mjcf.export.document import Document, as_range, unless
from surefoot.formats.mjcf.export.force_laws import affine, force_law
from surefoot.model.model import Model
from surefoot.model.types import MAX_HISTORY, SINGLE_AXIS_JOINTS

_RANGES = {"position": "posrange", "velocity": "velrange", "force": "ffrange"}


def actuator_rows(model: Model) -> list[range]:
    """For each of MuJoCo's actuators, the range of ours that are its controls."""
    found, start, types = [], 0, (*model.actuator_types, "")
    while start < model.nu:
        end = start + (3 if types[start] == "orientation" else 1)
        while types[end] == "input":
            end += 1
        found.append(range(start, start := end))
    return found


def add_actuators(document: Document) -> None:
    model = document.model
    for rows in actuator_rows(model):
        tag, law = force_law(document, rows)
        settings = law.pop("config", {})
        actuator = document.add(
            "actuator",
            tag,
            name=model.actuator_names[rows[0]],
            **_transmission(document, rows[0]),
            **law,
            **_control_ranges(document, rows),
            **_delay(document, rows[0]),
        )
        for key, value in settings.items():
            document.add(actuator, "config", key=key, value=value)
    if "pid_plugin" in model.actuator_types:
        document.add("extension", "plugin", plugin=PID)
    _add_shared_limits(document)


def _transmission(document: Document, k: int) -> dict[str, Any]:
    model, name = document.model, document.model.actuator_names[k]
    way, gear, axis = model.actuator_transmission[k], model.actuator_gear[k], model.actuator_axis[k]
    first, second = ([*model.site_names, None][site] for site in model.actuator_sites[k])
    has_gear = model.actuator_types[k] != "orientation"
    if way == "body":
        if gear != 1:
            document.lose("the gear of an adhesion actuator", name)
        return {"body": model.body_names[model.actuator_body[k]]}
    if way == "slider_crank":
        length = model.actuator_rod_length[k]
        return {"cranksite": first, "slidersite": second, "cranklength": length, "gear": gear}
    if way == "site":
        return {"site": first, "refsite": second, "gear": gear * axis if has_gear else None}
    if (dof := model.actuator_dof[k]) < 0:
        return {"tendon": model.tendon_names[model.actuator_tendon[k]], "gear": unless(gear, 1)}
    joint = document.dofs[dof].attrib
    if joint["type"] not in ("ball", "free") or not has_gear:
        return {"joint": joint["name"], "gear": unless(gear, 1)}
    if way != "direct":
        axis = axis[3:] if joint["type"] == "ball" else axis
        return {way.replace("_", ""): joint["name"], "gear": gear * axis}
    gain, bias = affine(model, k)
    if joint["type"] == "free" and (gain[1] or bias[1]):
        raise document.refusal(f"actuator {name!r}, which depends on a free joint's position")
    if model.actuator_types[k] == "position":
        document.lose("a ball joint's servos that aim together, so each acts alone", name)
    number = dof - model.joint_v_start[model.dof_joint[dof]]
    return {"joint": joint["name"], "gear": gear * np.eye(6)[number]}


def _control_ranges(document: Document, rows: range) -> dict[str, Any]:
    """Only a PID has a range for each of its controls."""
    model = document.model
    ranges = [as_range(*model.actuator_ctrl_limits[k]) for k in rows]
    if model.actuator_types[rows[0]] == "pid":
        return {_RANGES[model.actuator_input[k]]: own for k, own in zip(rows, ranges, strict=True)}
    if len({*ranges}) > 1:
        document.lose(
            "a range for each control, so the first serves", model.actuator_names[rows[0]]
        )
    return {"ctrlrange": ranges[0]}


def _delay(document: Document, k: int) -> dict[str, Any]:
    """MuJoCo keeps one past control for each step, and cannot delay by less than one."""
    model = document.model
    if not (model.actuator_history[k] and (delay := model.actuator_delay[k])):
        return {}
    steps = delay / document.timestep
    samples = min(max(model.actuator_history[k] - 1, math.ceil(steps - 1e-9)), MAX_HISTORY - 1)
    if not 1 - 1e-9 <= steps <= samples + 1e-9:
        what = f"a delay of less than one step, or of more than {MAX_HISTORY - 1}"
        document.lose(what, model.actuator_names[k])
    is_whole = abs(steps - round(steps)) < 1e-9
    return {"delay": delay, "nsample": samples, "interp": None if is_whole else "linear"}


def _add_shared_limits(document: Document) -> None:
    model = document.model
    for dof, joint in enumerate(model.dof_joint):
        limits = as_range(*model.joint_actuator_limits[dof])
        if limits and model.joint_types[joint] not in (*SINGLE_AXIS_JOINTS, "translational"):
            document.lose("a limit on a ball or free joint's actuators", model.joint_names[joint])
            limits = None
        has_gravity = unless(bool(model.joint_actuator_gravity[dof]))
        document.set(document.dofs[dof], actuatorfrcrange=limits, actuatorgravcomp=has_gravity)
    for tendon, (lower, upper) in zip(
        document.element("tendon"), model.tendon_actuator_limits, strict=False
    ):
        document.set(tendon, actuatorfrcrange=as_range(lower, upper))
