"""Export a model's springs, tendons, actuators and equality constraints."""

from typing import Any

import mujoco
import numpy as np
from numpy.polynomial import Polynomial

from surefoot.errors import ArgumentError
from surefoot.formats.mjcf.export.arguments import as_range, as_soft
from surefoot.model.model import Model
from surefoot.model.softness import stored_softness


def add_mechanisms(model: Model, bodies: list[Any], spec: Any) -> None:
    """The joint of dof k must be named "dofk"."""
    for k in range(model.nspring):
        _add_spring(model, k, bodies, spec)
    for k in range(model.ntendon):
        _add_tendon(model, k, spec)
    for k in range(model.nu):
        _add_actuator(model, k, spec)
    for k, kind in enumerate(model.constraint_types):
        (_add_coupling if kind in ("joint", "tendon") else _add_connect_or_weld)(model, k, spec)


def _add_spring(model: Model, k: int, bodies: list[Any], spec: Any) -> None:
    tendon = spec.add_tendon(
        stiffness=model.spring_stiffness[k],
        damping=model.spring_damping[k],
        springlength=[model.spring_length[k]] * 2,
    )
    for end, body in enumerate(model.spring_bodies[k]):
        site = bodies[body].add_site(name=f"spring{k}_{end}", pos=model.spring_anchors[k, end])
        tendon.wrap_site(site.name)


def _add_tendon(model: Model, k: int, spec: Any) -> None:
    tendon = spec.add_tendon(
        name=f"tendon{k}",
        stiffness=model.tendon_stiffness[k],
        damping=model.tendon_damping[k],
        frictionloss=model.tendon_friction[k],
        springlength=[model.tendon_rest[k]] * 2,
        **as_range(np.array([model.tendon_lower[k], model.tendon_upper[k]])),
        **as_soft(stored_softness(model, "tendon_limit", k), "_limit"),
    )
    for term in np.flatnonzero(model.term_tendon == k):
        tendon.wrap_joint(f"dof{model.term_dof[term]}", model.term_coefficient[term])


def _add_actuator(model: Model, k: int, spec: Any) -> None:
    dof, kp, kd = model.actuator_dof[k], model.actuator_kp[k], model.actuator_kd[k]
    if dof >= 0 and model.joint_types[model.dof_joint[dof]] in ("free", "ball"):
        name = model.actuator_names[k]
        raise ArgumentError(f"MuJoCo cannot take {name!r}, on a free or ball joint")
    effort = max(model.actuator_effort[k], 1e-12)
    actuator = spec.add_actuator(
        target=f"dof{dof}" if dof >= 0 else f"tendon{model.actuator_tendon[k]}",
        trntype=mujoco.mjtTrn.mjTRN_JOINT if dof >= 0 else mujoco.mjtTrn.mjTRN_TENDON,
        gaintype=mujoco.mjtGain.mjGAIN_AFFINE,
        biastype=mujoco.mjtBias.mjBIAS_AFFINE,
        **as_range(model.actuator_ctrl_limits[k], "ctrl"),
        **as_range(np.clip([-effort, effort], *model.actuator_force_limits[k]), "force"),
        **as_range(model.actuator_act_limits[k], "act"),
    )
    actuator.gainprm[:3], actuator.biasprm[:3] = {
        "torque": ([1, 0, 0], [0, 0, 0]),
        "position": ([kp, 0, 0], [0, -kp, -kd]),
        "velocity": ([kd, 0, 0], [0, 0, -kd]),
        "general": (model.actuator_gain[k], model.actuator_bias[k]),
    }[model.actuator_types[k]]
    dynamics = model.actuator_dynamics[k].upper().replace("FILTER", "FILTEREXACT")
    actuator.dyntype = getattr(mujoco.mjtDyn, f"mjDYN_{dynamics}")
    actuator.gear[0], actuator.dynprm[0] = model.actuator_gear[k], model.actuator_time_constant[k]


def _add_coupling(model: Model, k: int, spec: Any) -> None:
    """MuJoCo's polynomial is of the distances from the reference positions."""
    kind, members = model.constraint_types[k], model.constraint_members[k]
    if kind == "joint":
        names = [f"dof{dof}" for dof in model.joint_v_start[members]]
        origins = model.joint_reference
    else:
        terms = model.term_coefficient * model.joint_reference[model.dof_joint[model.term_dof]]
        names = [f"tendon{each}" for each in members]
        origins = np.bincount(model.term_tendon, terms).astype(float)
    own, driver = origins[members] * (members >= 0)
    law = Polynomial(model.constraint_coefficients[k])(Polynomial([driver, 1])) - own
    equality = spec.add_equality(
        type=getattr(mujoco.mjtEq, f"mjEQ_{kind.upper()}"),
        name1=names[0],
        **as_soft(stored_softness(model, "constraint", k)),
    )
    equality.name2 = names[1] if members[1] >= 0 else ""
    equality.data[:5] = np.r_[law.coef, [0] * 4][:5]


def _add_connect_or_weld(model: Model, k: int, spec: Any) -> None:
    """Between two sites, which MuJoCo holds together whatever the reference pose."""
    anchors = model.constraint_first_anchor[k], model.constraint_second_anchor[k]
    turns = model.constraint_rotation[k], (1, 0, 0, 0)
    first, second = (
        spec.body(model.body_names[body]).add_site(
            name=f"connection{k}_{end}", pos=anchors[end], quat=turns[end]
        )
        for end, body in enumerate(model.constraint_members[k])
    )
    equality = spec.add_equality(
        type=getattr(mujoco.mjtEq, f"mjEQ_{model.constraint_types[k].upper()}"),
        objtype=mujoco.mjtObj.mjOBJ_SITE,
        name1=first.name,
        name2=second.name,
        **as_soft(stored_softness(model, "constraint", k)),
    )
    equality.data[10] = model.constraint_torque_scale[k]
