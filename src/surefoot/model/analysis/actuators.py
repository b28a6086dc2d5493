"""A model's actuators: their strength, their dofs, and how to hold a robot's pose with them."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.checks import Floats
from surefoot.model.analysis.transmissions import actuator_geometry
from surefoot.model.default_pose import loads
from surefoot.model.model import Model

# A default servo gives its full effort at this error, in rad or m.
TURN_ERROR, SLIDE_ERROR = 0.5, 0.05
DAMPING_TIME = 0.02  # s; its kd / kp


def greatest_forces(model: Model) -> Floats:
    """Each actuator's greatest force, before its gear. It is infinite if no limit bounds it."""
    most = np.minimum(model.actuator_effort, np.abs(model.actuator_force_limits).max(axis=1))
    types = np.array(model.actuator_types, str)
    gain, bias = model.actuator_gain, model.actuator_bias
    ctrl = np.abs(model.actuator_ctrl_limits).max(axis=1)
    act = np.abs(model.actuator_act_limits).max(axis=1)
    drive = np.where(integrates(model), act, np.minimum(ctrl, act))
    is_open_loop = (types == "general") & ~np.c_[gain[:, 1:], bias[:, 1:]].any(axis=1)
    general = np.abs(gain[:, 0]) * np.where(gain[:, 0] != 0, drive, 0) + np.abs(bias[:, 0])
    asked = np.select([types == "torque", is_open_loop], [drive, general], np.inf)
    asked[types == "input"] = 0
    asked[types == "muscle"] = model.muscle_force * model.muscle_curve[:, 2]  # the active part
    return np.asarray(np.minimum(most, asked))


def transmissions(model: Model) -> Floats:
    """(nu, nv): the force on each dof for a unit force of each actuator, in the default pose."""
    return actuator_geometry(model, model.default_q)[1]


class Start(NamedTuple):
    q: Floats
    v: Floats
    act: Floats
    ctrl: Floats


def start_of(model: Model) -> Start:
    """The first keyframe, or else the default pose at rest.

    If that sets no control and no `act`, servos get those that hold its pose.
    """
    start = Start(model.default_q, np.zeros(model.nv), np.zeros(model.na), np.zeros(model.nu))
    if model.keyframe_names:
        start = Start(*(getattr(model, f"keyframe_{name}")[0] for name in Start._fields))
    if start.ctrl.any() or start.act.any():
        return start
    holding = control_per_length(model) * lengths(model, start.q)
    ctrl = np.where(integrates(model), 0, holding.clip(*model.actuator_ctrl_limits.T))
    act = holding.clip(*model.actuator_act_limits.T)[model.act_actuator]
    return start._replace(
        ctrl=ctrl, act=np.r_[np.where(setpoints(model), act, 0), np.zeros(model.na - len(act))]
    )


def steady_act(model: Model, ctrl: Floats) -> Floats:
    """(..., na): the `act` after `ctrl` has been held for long. Integrals and the rest are 0."""
    kinds, own = np.array(model.act_kinds, str), model.act_actuator
    is_past = kinds == "history"
    # The first entry of each history is a count of steps, not a past control.
    _, firsts = np.unique(own[is_past], return_index=True)
    is_past[np.flatnonzero(is_past)[firsts]] = False
    equals_ctrl = is_past | (setpoints(model) & ~integrates(model)[own])
    found = np.zeros((*ctrl.shape[:-1], model.na))
    found[..., : len(own)] = ctrl[..., own] * equals_ctrl
    return found


def setpoints(model: Model) -> NDArray[np.bool]:
    """Which of the actuators' entries of `act` stand in for a control, such as a filter's."""
    return np.isin(np.array(model.act_kinds, str), ["filter", "integrator", "muscle", "slew"])


def lengths(model: Model, q: Floats) -> Floats:
    """Each actuator's position times its gear. A rotation counts as its rotation vector."""
    return actuator_geometry(model, q)[0]


def control_per_length(model: Model) -> Floats:
    """The change of a servo's u that moves it by a unit of length. It is 0 for other actuators."""
    types, gain = np.array(model.actuator_types, str), model.actuator_gain[:, 0]
    stiffness = -model.actuator_bias[:, 1]
    is_target = (types == "position") | (np.array(model.actuator_input, str) == "position")
    is_servo = (types == "general") & (gain != 0) & (stiffness > 0)
    return np.where(is_servo, stiffness / np.where(is_servo, gain, 1), is_target)


def integrates(model: Model) -> NDArray[np.bool]:
    return np.asarray(np.array(model.actuator_dynamics, str) == "integrator")


def motors(model: Model) -> NDArray[np.bool]:
    """Which actuators are motors: their control is a force, on a robot's own joint or tendon.

    One on a free or translational joint is a thruster, and no motor.
    """
    has_force = (_motor_gains(model) != 0) & (greatest_forces(model) > 0)
    has_force &= np.array(model.actuator_transmission, str) == "direct"
    return np.asarray(has_force & (_full_errors(model) > 0) & ~integrates(model))


def with_servos(model: Model) -> Model:
    """Close a position loop round each motor, since no constant force holds a robot up.

    A motor keeps its place, name, gear, lag and range of force, and its control becomes a target.
    The start is the one keyframe that remains, and there each motor exerts what it did.
    """
    if not (is_motor := motors(model)).any():
        return model
    arms, efforts = np.abs(transmissions(model))[is_motor], greatest_forces(model)[is_motor]
    # A motor without a limit is sized for the load that its joints may have to carry.
    efforts = np.where(
        np.isfinite(efforts), efforts, arms @ loads(model)[1] / np.vecdot(arms, arms)
    )
    kp = np.ones(model.nu)
    kp[is_motor] = efforts / _full_errors(model)[is_motor]

    gain, own = np.where(is_motor, _motor_gains(model), 1), model.act_actuator
    inputs = model.actuator_ctrl_limits.T.clip(*model.actuator_act_limits.T)
    forces = np.sort(gain * inputs, axis=0).clip(*model.actuator_force_limits.T).T
    servos = {"kp": kp, "kd": DAMPING_TIME * kp, "force_limits": forces}
    servos |= dict.fromkeys(["ctrl_limits", "act_limits"], np.array([-np.inf, np.inf]))
    tables: dict[str, Any] = {}
    for name, values in servos.items():
        table = tables[f"actuator_{name}"] = getattr(model, f"actuator_{name}").copy()
        table[is_motor] = np.broadcast_to(values, table.shape)[is_motor]

    start = start_of(model)
    held, ctrl = lengths(model, start.q), start.ctrl.clip(*model.actuator_ctrl_limits.T)
    act, other_states = np.split(start.act, [len(own)])
    act = np.where(is_motor[own] & setpoints(model), held[own] + (gain / kp)[own] * act, act)
    ctrl = np.where(is_motor, held + gain / kp * ctrl, start.ctrl)
    start = start._replace(ctrl=ctrl, act=np.r_[act, other_states])
    return dataclasses.replace(
        model,
        actuator_types=tuple(np.where(is_motor, "position", model.actuator_types).tolist()),
        keyframe_names=model.keyframe_names[:1] or ("start",),
        keyframe_mocap=np.concatenate([model.keyframe_mocap, model.default_mocap[None]])[:1],
        **tables | {f"keyframe_{name}": row[None] for name, row in start._asdict().items()},
    )


def _motor_gains(model: Model) -> Floats:
    """The force for a unit of u, or 0 if anything else changes the force."""
    types, gain = np.array(model.actuator_types, str), model.actuator_gain
    is_plain = (types == "general") & ~np.c_[gain[:, 1:], model.actuator_bias].any(axis=1)
    return np.where(types == "torque", 1, is_plain * gain[:, 0])


def _full_errors(model: Model) -> Floats:
    """The error in length at which each actuator would give its full effort, as a default servo."""
    kinds = np.array(model.joint_types, str)[model.dof_joint]
    slides, turns = kinds == "prismatic", np.isin(kinds, ["revolute", "ball"])
    errors = SLIDE_ERROR * slides + TURN_ERROR * turns
    return np.asarray(np.abs(transmissions(model)) @ errors)
