"""The actuators' lengths and moment arms at a pose, in NumPy."""

import numpy as np
from numpy.typing import NDArray

from surefoot.checks import Floats
from surefoot.geometry.pose import Pose, normalised, rotation_vector
from surefoot.model.analysis.tendons import dof_axes, moving_dofs, tendon_geometry
from surefoot.model.default_pose import frames
from surefoot.model.sizes import SizedTables


def actuator_geometry(model: SizedTables, q: Floats) -> tuple[Floats, Floats]:
    """The lengths (nu,), and the force on each dof for a unit force (nu, nv), with the gear."""
    own_lengths, own_arms = tendon_geometry(model, q)
    positions = _dof_positions(model, q)
    lengths = np.r_[own_lengths, 0][model.actuator_tendon] + np.r_[positions, 0][model.actuator_dof]
    arms = np.r_[own_arms, np.zeros((1, model.nv))][model.actuator_tendon]
    arms += model.actuator_dof[:, None] == np.arange(model.nv)
    if {*model.actuator_transmission} - {"direct", "body"}:
        poses, joint_frames = frames(model, q)
        axes, moved = dof_axes(model, joint_frames), moved_dofs(model)
        for k, way in enumerate(model.actuator_transmission):
            if way.startswith("joint"):
                lengths[k], arms[k, moved[k]] = _along_joint(model, k, q)
            elif way in ("site", "slider_crank"):
                lengths[k], arms[k] = _on_sites(model, k, poses, moved[k, :, None] * axes)
    return model.actuator_gear * lengths, model.actuator_gear[:, None] * arms


def moved_dofs(model: SizedTables) -> NDArray[np.bool]:
    """(nu, nv): the dofs on which each actuator with an axis or a crank acts.

    A dof that moves both of an actuator's sites is left out.
    """
    moved = np.zeros((model.nu, model.nv), bool)
    if (model.actuator_sites >= 0).any():
        of_sites = moving_dofs(model)[np.r_[model.site_body, 0][model.actuator_sites]]
        moved = of_sites[:, 0] ^ of_sites[:, 1]
    for k in np.flatnonzero([way.startswith("joint") for way in model.actuator_transmission]):
        moved[k] = model.dof_joint == model.dof_joint[model.actuator_dof[k]]
    return moved


def _dof_positions(model: SizedTables, q: Floats) -> Floats:
    """(nv,): `q`, with each quaternion replaced by its rotation vector."""
    positions = []
    for kind, own in zip(model.joint_types, np.split(q, model.joint_q_start)[1:], strict=True):
        positions += [*own[:-4], *rotation_vector(own[-4:])] if kind in ("ball", "free") else [*own]
    return np.array(positions)


def _along_joint(model: SizedTables, actuator: int, q: Floats) -> tuple[float, Floats]:
    joint = model.dof_joint[model.actuator_dof[actuator]]
    is_free = model.joint_types[joint] == "free"
    force, torque = np.split(model.actuator_axis[actuator], 2)
    rotation = q[model.joint_q_start[joint] + 3 * is_free :][:4]
    if model.actuator_transmission[actuator] == "joint_in_parent":
        torque = torque @ Pose(rotation=rotation / np.linalg.norm(rotation)).matrix
    return (0.0, np.r_[force, torque]) if is_free else (rotation_vector(rotation) @ torque, torque)


def _on_sites(
    model: SizedTables, actuator: int, poses: list[Pose], axes: Floats
) -> tuple[float, Floats]:
    sites = [site for site in model.actuator_sites[actuator] if site >= 0]
    turns = normalised(model.site_orientation)
    own = [poses[model.site_body[k]] @ Pose(model.site_offset[k], turns[k]) for k in sites]
    relative, points = own[-1].inverse @ own[0], [each.position for each in own]
    force, torque = np.split(model.actuator_axis[actuator], 2)
    length = relative.position @ force + rotation_vector(relative.rotation) @ torque
    if model.actuator_transmission[actuator] == "slider_crank":
        across, points = relative.position[:2], [points[0]] * 2
        along = np.sqrt(max(model.actuator_rod_length[actuator] ** 2 - across @ across, 0))
        force, length = np.r_[across / (along or np.inf), 1], relative.position[2] - along
    turn = own[0 if model.actuator_types[actuator] == "orientation" else -1].matrix
    arms, moves = np.zeros(model.nv), moving_dofs(model)[model.site_body[sites]]
    for sign, point, moved in zip((1, -1), points, moves, strict=False):
        about_origin = turn @ torque + np.cross(point, turn @ force)
        arms += sign * moved * (axes @ np.r_[about_origin, turn @ force])
    return float(length), arms
