"""Facts about a model in its default pose, from which defaults and checks are made."""

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.errors import ModelError
from surefoot.geometry.pose import Pose, skew, turn_about
from surefoot.model.sizes import SizedTables
from surefoot.model.types import LOOSE_JOINTS, SINGLE_AXIS_JOINTS

STANDARD_GRAVITY = 9.81  # m/s²; defaults do not depend on a model's own gravity, which may be 0


def body_poses(model: SizedTables) -> list[Pose]:
    """Each body's pose in the world."""
    return frames(model, model.default_q)[0]


def reference_q(model: SizedTables) -> Floats:
    """The default position, but with every hinge and slide at its reference: MuJoCo's `qpos0`."""
    q, is_single = model.default_q.copy(), np.isin(model.joint_types, SINGLE_AXIS_JOINTS)
    q[model.joint_q_start[is_single]] = model.joint_reference[is_single]
    return q


def frames(model: SizedTables, position: Floats) -> tuple[list[Pose], list[Pose]]:
    """The world poses of each body, and of each joint's anchor after that joint has moved."""
    poses, joint_frames, first = [Pose()], [], first_joints(model)
    positions = np.split(position, model.joint_q_start[1:])
    for body in range(1, model.nbody):
        placement = Pose.normalising(model.body_offset[body], model.body_orientation[body])
        pose = poses[model.body_parent[body]] @ placement
        for joint in range(first[body], first[body + 1]):
            kind, axis, q = model.joint_types[joint], model.joint_axis[joint], positions[joint]
            anchor, travel = model.joint_anchor[joint], q[0] - model.joint_reference[joint]
            if kind in LOOSE_JOINTS:  # a translational body keeps its rotation
                pose = Pose.normalising(q[:3], q[3:] if kind == "free" else pose.rotation)
            elif kind == "prismatic":
                pose = pose @ Pose(anchor + travel * axis)
            else:
                rotation = q if kind == "ball" else turn_about(axis, travel)
                pose = pose @ Pose.normalising(anchor, rotation)
            joint_frames.append(pose)
            pose = pose @ Pose(-anchor) if anchor.any() else pose
        poses.append(pose)
    return poses, joint_frames


def first_joints(model: SizedTables) -> Integers:
    """The joints of body b are those from entry b up to entry b + 1."""
    return np.searchsorted(model.joint_body, np.arange(model.nbody + 1)).astype(np.int64)


def body_trees(model: SizedTables) -> Integers:
    """For each body, the first moving body on the way to it from the world; 0 if it is static."""
    trees = np.zeros(model.nbody, np.int64)
    trees[model.joint_body] = model.joint_body
    for body in range(1, model.nbody):
        trees[body] = trees[model.body_parent[body]] or trees[body]
    return trees


def weights_and_reaches(model: SizedTables) -> tuple[Floats, Floats]:
    """For each body, the weight that may rest on it, and how far its tree's mass reaches.

    Any part of a tree may have to carry all of it, and a static body everything that moves.
    """
    trees, (poses, joint_frames) = body_trees(model), frames(model, model.default_q)
    (masses, reaches), first = np.zeros((2, model.nbody)), first_joints(model)
    for body in np.flatnonzero(trees):
        tree, mass = trees[body], model.body_mass[body]
        pivot = joint_frames[first[tree]].position
        arm = np.linalg.norm(poses[body].apply(model.body_com[body]) - pivot)
        gyration = np.sqrt(np.trace(model.body_inertia[body]) / mass) if mass > 0 else 0
        masses[tree] += mass
        reaches[tree] = max(reaches[tree], arm + gyration)
    masses[0] = masses.sum()
    weights = STANDARD_GRAVITY * np.where(masses > 0, masses, 1)
    return weights[trees], np.where(reaches > 0, reaches, 1)[trees]


def loads(model: SizedTables) -> tuple[Floats, Floats]:
    """The weight that may rest on each body, and the force or torque that it puts on each dof."""
    weight, reach = weights_and_reaches(model)
    slides = np.array([kind == "prismatic" for kind in model.joint_types], bool)
    lever = np.where(slides, 1, reach[model.joint_body])
    return weight, (weight[model.joint_body] * lever)[model.dof_joint]


def along_tendons(model: SizedTables, stiffness: Floats) -> Floats:
    """For each fixed tendon, the softest of its dofs' `stiffness`, as the tendon feels it."""
    felt = stiffness[model.term_dof] / np.maximum(model.term_coefficient**2, 1e-8)
    softest = np.full(model.ntendon, np.inf)
    np.minimum.at(softest, model.term_tendon, felt)
    return softest


def joints_without_inertia(model: SizedTables) -> list[int]:
    """The joints that can move without moving any mass, so that their acceleration is undefined.

    This is the inward sweep of the articulated-body algorithm, about each body's origin.
    """
    poses, joint_frames = frames(model, model.default_q)
    v_start, first = model.joint_v_start, first_joints(model)
    inertias = np.zeros((model.nbody, 6, 6))
    found = []
    for body in range(model.nbody - 1, 0, -1):
        origin, parent = poses[body].position, model.body_parent[body]
        centre = poses[body].matrix @ model.body_com[body]
        inertia = inertias[body] + spatial_inertia(model, body, poses[body], centre)
        for joint in reversed(range(first[body], first[body + 1])):
            frame = joint_frames[joint]
            inertia, origin = _shifted(inertia, origin - frame.position), frame.position
            axes = joint_axes(model.joint_types[joint], model.joint_axis[joint], frame.matrix)
            armature = model.joint_armature[v_start[joint] :][: axes.shape[1]]
            pivot = axes.T @ inertia @ axes + np.diag(armature)
            # Each dof is judged against the inertia of its own kind, turning or sliding.
            sizes = np.repeat([np.trace(inertia[:3, :3]), np.trace(inertia[3:, 3:])], 3)
            scale = np.sqrt(np.maximum(sizes @ axes**2 + armature, 1e-20))
            if np.linalg.eigvalsh(pivot / np.outer(scale, scale))[0] < 1e-10:
                found.append(joint)
            else:
                inertia = inertia - inertia @ axes @ np.linalg.solve(pivot, axes.T @ inertia)
        inertias[parent] += _shifted(inertia, origin - poses[parent].position)
    return found


def spatial_inertia(model: SizedTables, body: int, pose: Pose, centre: Floats) -> Floats:
    """A body's 6×6 inertia in world axes, about a point that has its centre of mass at `centre`."""
    own = np.diag(np.repeat([0, model.body_mass[body]], 3))
    own[:3, :3] = pose.matrix @ model.body_inertia[body] @ pose.matrix.T
    return _shifted(own, centre)


def _shifted(inertia: Floats, offset: Floats) -> Floats:
    """A spatial inertia about the point `offset`, taken about the origin instead."""
    shift = np.eye(6)
    shift[:3, 3:] = skew(offset)
    return shift @ inertia @ shift.T


def joint_axes(kind: str, axis: Floats, turn: Floats) -> Floats:
    """The spatial velocities, angular then linear, that span a joint's motion."""
    every = np.zeros((6, 6))
    every[:3, :3] = every[3:, 3:] = turn
    if kind == "free":
        return np.roll(every, 3, axis=1)
    if kind in ("ball", "translational"):
        return every[:, :3] if kind == "ball" else every[:, 3:]
    return (every[:, :3] if kind == "revolute" else every[:, 3:]) @ axis[:, None]


def require_inertia(model: SizedTables) -> None:
    for joint in joints_without_inertia(model):
        body = model.body_names[model.joint_body[joint]]
        raise ModelError(
            f"joint {model.joint_names[joint]!r} can move without moving any mass; give body "
            f"{body!r} a mass and an inertia or a shape, or give the joint armature"
        )
