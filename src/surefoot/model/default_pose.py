"""Facts about a model in its default pose, from which defaults and checks are made."""

import numpy as np

from surefoot.errors import ModelError
from surefoot.model.checks import Floats, Integers
from surefoot.model.model import Model
from surefoot.model.pose import Pose, skew, turn_about
from surefoot.model.touching import Touching
from surefoot.model.types import JOINT_COORDINATES, LOOSE_JOINTS

STANDARD_GRAVITY = 9.81  # m/s²; defaults do not depend on a model's own gravity, which may be 0
PILED_TREES = 9  # how many others a tree is made stiff enough to carry


def body_poses(model: Model) -> list[Pose]:
    """Each body's pose in the world."""
    motions = {}
    for joint, start in enumerate(model.joint_q_start):
        kind, axis = model.joint_types[joint], model.joint_axis[joint]
        q = model.default_q[start : start + JOINT_COORDINATES[kind].q]
        position = q[:3] if kind in LOOSE_JOINTS else axis * (q[0] if kind == "prismatic" else 0)
        rotation = q[-4:] if len(q) > 3 else turn_about(axis, q[0] if kind == "revolute" else 0)
        motions[int(model.joint_body[joint])] = _pose(position, rotation)
    poses = [Pose()]
    sliding = set(model.joint_body[[kind == "translational" for kind in model.joint_types]])
    for body in range(1, model.nbody):
        placement = _pose(model.body_offset[body], model.body_orientation[body])
        pose = poses[model.body_parent[body]] @ placement
        if body in sliding:  # in world axes, however the body is turned
            pose = Pose(motions.pop(body).position, pose.rotation)
        poses.append(pose @ motions[body] if body in motions else pose)
    return poses


def _pose(position: Floats, rotation: Floats) -> Pose:
    return Pose(position, rotation / np.linalg.norm(rotation))


def body_trees(model: Model) -> Integers:
    """For each body, the first moving body on the way to it from the world; 0 if it is static."""
    trees = np.zeros(model.nbody, np.int64)
    trees[model.joint_body] = model.joint_body
    for body in range(1, model.nbody):
        trees[body] = trees[model.body_parent[body]] or trees[body]
    return trees


def loads(model: Model) -> tuple[Floats, Floats]:
    """The weight that may rest on each body, and the force or torque that it puts on each dof.

    Any part of a tree may have to carry all of it, and a static body everything that moves.
    """
    trees, poses = body_trees(model), body_poses(model)
    masses, reaches = np.zeros((2, model.nbody))
    for body in np.flatnonzero(trees):
        tree, mass = trees[body], model.body_mass[body]
        arm = np.linalg.norm(poses[body].apply(model.body_com[body]) - poses[tree].position)
        gyration = np.sqrt(np.trace(model.body_inertia[body]) / mass) if mass > 0 else 0
        masses[tree] += mass
        reaches[tree] = max(reaches[tree], arm + gyration)
    masses[0] = masses.sum()
    weight = STANDARD_GRAVITY * np.where(masses > 0, masses, 1)[trees]
    slides = np.array([kind == "prismatic" for kind in model.joint_types], bool)
    lever = np.where(slides, 1, np.where(reaches > 0, reaches, 1)[trees[model.joint_body]])
    return weight, (weight[model.joint_body] * lever)[model.dof_joint]


def piled_weights(model: Model) -> Floats:
    """For each body, the weight of the heaviest other trees that could be piled on its own."""
    trees, touching = body_trees(model), Touching(model)
    piling = np.unique(trees[model.shape_body[touching.has_partner(touching.shape_piece > 0)]])
    masses = np.bincount(trees, model.body_mass, model.nbody)
    heaviest = np.sort(masses[piling])[::-1][: PILED_TREES + 1]
    others = heaviest.sum() - np.maximum(masses[trees], heaviest.min(initial=np.inf))
    return np.asarray(STANDARD_GRAVITY * np.where(np.isin(trees, piling), others, 0))


def joints_without_inertia(model: Model) -> list[int]:
    """The joints that some motion of which meets no inertia, so that it has no acceleration.

    This is the inward sweep of the articulated-body algorithm, about each body's origin.
    """
    poses, v_start = body_poses(model), model.joint_v_start
    joint_of = {int(body): joint for joint, body in enumerate(model.joint_body)}
    inertias = np.zeros((model.nbody, 6, 6))
    found = []
    for body in range(model.nbody - 1, 0, -1):
        turn, parent = poses[body].matrix, model.body_parent[body]
        own = np.diag(np.repeat([0, model.body_mass[body]], 3))
        own[:3, :3] = turn @ model.body_inertia[body] @ turn.T
        inertia = inertias[body] + _shifted(own, turn @ model.body_com[body])
        if (joint := joint_of.get(body)) is not None:
            axes = _joint_axes(model.joint_types[joint], model.joint_axis[joint], turn)
            armature = model.joint_armature[v_start[joint] :][: axes.shape[1]]
            pivot = axes.T @ inertia @ axes + np.diag(armature)
            # Each dof is judged against the inertia of its own kind, turning or sliding.
            sizes = np.repeat([np.trace(inertia[:3, :3]), np.trace(inertia[3:, 3:])], 3)
            scale = np.sqrt(np.maximum(sizes @ axes**2 + armature, 1e-20))
            if np.linalg.eigvalsh(pivot / np.outer(scale, scale))[0] < 1e-10:
                found.append(joint)
            else:
                inertia = inertia - inertia @ axes @ np.linalg.solve(pivot, axes.T @ inertia)
        inertias[parent] += _shifted(inertia, poses[body].position - poses[parent].position)
    return found


def _shifted(inertia: Floats, offset: Floats) -> Floats:
    """A spatial inertia about the point `offset`, taken about the origin instead."""
    shift = np.eye(6)
    shift[:3, 3:] = skew(offset)
    return shift @ inertia @ shift.T


def _joint_axes(kind: str, axis: Floats, turn: Floats) -> Floats:
    """The spatial velocities, angular then linear, that span a joint's motion."""
    every = np.zeros((6, 6))
    every[:3, :3] = every[3:, 3:] = turn
    if kind == "free":
        return np.roll(every, 3, axis=1)
    if kind in ("ball", "translational"):
        return every[:, :3] if kind == "ball" else every[:, 3:]
    return (every[:, :3] if kind == "revolute" else every[:, 3:]) @ axis[:, None]


def require_inertia(model: Model) -> None:
    for joint in joints_without_inertia(model):
        body = model.body_names[model.joint_body[joint]]
        raise ModelError(
            f"joint {model.joint_names[joint]!r} can move without moving any mass; give body "
            f"{body!r} a mass and an inertia or a shape, or give the joint armature"
        )
