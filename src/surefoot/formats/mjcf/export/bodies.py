"""Export a model's bodies and joints."""

from typing import Any

import mujoco
import numpy as np

from surefoot.formats.mjcf.export.arguments import as_range, as_soft
from surefoot.geometry.pose import Pose, from_matrix, turn_about
from surefoot.model.analysis.default_pose import body_poses
from surefoot.model.model import Model
from surefoot.model.softness import stored_softness
from surefoot.model.types import LOOSE_JOINTS

_JOINTS = {
    "free": "FREE",
    "ball": "BALL",
    "revolute": "HINGE",
    "prismatic": "SLIDE",
    "translational": "SLIDE",
}


def add_bodies(model: Model, spec: Any) -> list[Any]:
    """Add the bodies and their joints, and return the bodies. The joint of dof k is "dofk"."""
    spec.compiler.degree, spec.compiler.balanceinertia = False, True
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    spec.compiler.boundmass = spec.compiler.boundinertia = 1e-9  # MuJoCo refuses zeros
    loose = set(model.joint_body[[kind in LOOSE_JOINTS for kind in model.joint_types]])
    bodies, poses = [spec.worldbody], body_poses(model)
    for k in range(1, model.nbody):
        moments, axes = np.linalg.eigh(model.body_inertia[k])
        pose = poses[k] if k in loose else Pose(model.body_offset[k], model.body_orientation[k])
        body = bodies[model.body_parent[k]].add_body(
            name=model.body_names[k],
            pos=pose.position,
            quat=pose.rotation,
            mass=model.body_mass[k],
            ipos=model.body_com[k],
            iquat=from_matrix(axes * np.linalg.det(axes)),
            inertia=np.maximum(moments, 0),
            explicitinertial=True,
            gravcomp=model.body_gravity_compensation[k],
        )
        bodies.append(body)
    for k, body in enumerate(model.joint_body):
        _add_joint(model, k, bodies[body])
    return bodies


def _add_joint(model: Model, k: int, body: Any) -> None:
    kind, axes = model.joint_types[k], model.joint_axis[k : k + 1]
    references = model.joint_reference[k : k + 1]
    if kind == "translational":  # three slides along the world's axes, seen from the body
        axes, references = Pose(rotation=np.array(body.quat)).matrix, np.array(body.pos)
    for dof, (axis, ref) in enumerate(zip(axes, references, strict=True), model.joint_v_start[k]):
        limits = np.array([model.joint_lower[dof], model.joint_upper[dof]])
        if kind == "ball" and np.isfinite(limits[1]):
            limits[0] = 0
        body.add_joint(
            name=f"dof{dof}",
            type=getattr(mujoco.mjtJoint, f"mjJNT_{_JOINTS[kind]}"),
            axis=axis,
            ref=ref,
            pos=model.joint_anchor[k],
            damping=model.joint_damping[dof],
            armature=model.joint_armature[dof],
            frictionloss=model.joint_friction[dof],
            stiffness=model.joint_stiffness[dof],
            springref=model.joint_rest[dof],
            **as_range(limits),
            **as_soft(stored_softness(model, "joint_limit", dof), "_limit"),
        )


def set_spring_rests(model: Model, compiled: Any) -> None:
    """MuJoCo would have the spring of a free or ball joint rest where the body starts."""
    for k, kind in enumerate(model.joint_types):
        if kind in ("free", "ball"):
            rest = model.joint_rest[model.dof_joint == k]
            angle = float(np.linalg.norm(rest[-3:]))
            q = np.r_[rest[:-3], turn_about(rest[-3:] / (angle or 1), angle)]
            compiled.qpos_spring[model.joint_q_start[k] :][: len(q)] = q
