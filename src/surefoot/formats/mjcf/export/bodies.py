"""Write the bodies and their joints, posed so that MuJoCo's `qpos0` is `default_q`."""

from typing import Any

import numpy as np

from surefoot.formats.mjcf.elements.custom import TRACE
from surefoot.formats.mjcf.export.document import Document, as_range, placed, unless
from surefoot.formats.mjcf.export.passive import PASSIVE_TABLES, passive
from surefoot.formats.xml.parser import MAX_DEPTH
from surefoot.geometry.pose import UNTURNED, Pose, from_matrix, rotation_vector
from surefoot.geometry.principal_axes import principal_axes
from surefoot.model.default_pose import first_joints, frames
from surefoot.model.model import Model
from surefoot.model.types import JOINT_COORDINATES, LOOSE_JOINTS, SINGLE_AXIS_JOINTS

_MAX_DEPTH = 490  # of bodies; MuJoCo's parser stops at 500 elements


def qpos0(model: Model) -> Any:
    """MuJoCo's `qpos0`: `default_q`, except that a ball joint is unturned."""
    q = model.default_q.copy()
    for kind, start in zip(model.joint_types, model.joint_q_start, strict=True):
        if kind == "ball":
            q[start : start + 4] = UNTURNED
    return q


def _moved_bodies(model: Model) -> set[int]:
    """The bodies that their joints' default positions move from where they were added."""
    starts = model.default_q[model.joint_q_start]
    joints = zip(model.joint_types, model.joint_body, starts != model.joint_reference, strict=True)
    return {x for kind, x, moved in joints if kind in LOOSE_JOINTS or (kind != "ball" and moved)}


def add_bodies(document: Document) -> None:
    model, depths = document.model, [0]
    poses, moved = frames(model, qpos0(model))[0], _moved_bodies(model)
    document.bodies.append(document.element("worldbody"))
    for k, parent in enumerate(model.body_parent[1:], 1):
        name, pose = model.body_names[k], Pose(model.body_offset[k], model.body_orientation[k])
        depths.append(depths[parent] + 1)
        if depths[k] > _MAX_DEPTH:
            raise document.refusal(f"body {name!r}, which is more than {_MAX_DEPTH} bodies deep")
        if depths[k] == MAX_DEPTH - 2:
            document.lose("a tree that is shallow enough for sf.load to read, at body", name)
        pose = poses[parent].inverse @ poses[k] if k in moved else pose
        body = document.add(
            document.bodies[parent],
            "body",
            name=name,
            **placed(pose.position, pose.rotation),
            gravcomp=unless(model.body_gravity_compensation[k]),
            mocap=unless(bool(model.body_mocap[k])),
        )
        document.add(body, "inertial", **_inertial(model, k))
        document.bodies.append(body)


def _inertial(model: Model, body: int) -> dict[str, Any]:
    inertia, least = model.body_inertia[body], TRACE * (body in model.joint_body)
    moments, turn = inertia.diagonal(), np.array(UNTURNED)
    if model.fluid_density or model.fluid_viscosity:  # a box's drag depends on the choice of axes
        turn = principal_axes(inertia, model.body_principal_axes[body])
        moments = np.diag(Pose(rotation=turn).matrix.T @ inertia @ Pose(rotation=turn).matrix)
    elif np.count_nonzero(inertia - np.diag(moments)):
        moments, axes = np.linalg.eigh(inertia)
        turn = from_matrix(axes * np.linalg.det(axes))
    moments = np.maximum(moments, least)
    # MuJoCo checks the triangle inequality with no allowance for rounding.
    moments = np.minimum(moments, np.roll(moments, 1) + np.roll(moments, 2))
    mass = max(model.body_mass[body], least)
    where = {"pos": model.body_com[body], "quat": unless(turn, UNTURNED)}
    return {**where, "mass": mass, "diaginertia": moments}


def add_joints(document: Document) -> None:
    model, first = document.model, first_joints(document.model)
    (poses, joint_frames), moved = frames(model, qpos0(model)), _moved_bodies(model)
    for k, kind in enumerate(model.joint_types):
        name, body, dof = model.joint_names[k], model.joint_body[k], model.joint_v_start[k]
        _check_order(document, body, model.joint_types[first[body] : k + 1])
        axis, anchor = model.joint_axis[k], model.joint_anchor[k]
        if body in moved and first[body + 1] > k + 1:  # the later joints have moved the body
            frame = poses[body].inverse @ joint_frames[k]
            axis, anchor = frame.matrix @ axis, frame.position
        q = model.default_q[model.joint_q_start[k] :][: JOINT_COORDINATES[kind].q]
        if kind in SINGLE_AXIS_JOINTS:
            kind = "hinge" if kind == "revolute" else "slide"
            _add_single(
                document, dof, name=name, type=kind, pos=unless(anchor), axis=axis, ref=q[0]
            )
        elif kind == "translational":  # three slides along the world's axes, seen from the body
            for n, axis in enumerate(poses[body].matrix):
                own = document.new_name("joint", f"{name}_{'xyz'[n]}")
                _add_single(document, dof + n, name=own, type="slide", axis=axis, ref=q[n])
        else:
            _add_turning(document, k, q, pos=unless(anchor) if kind == "ball" else None)


def _check_order(document: Document, body: int, kinds: tuple[str, ...]) -> None:
    name = document.model.body_names[body]
    if sum(JOINT_COORDINATES[kind].v for kind in kinds) > 6:
        raise document.refusal(f"body {name!r}, whose joints have more than 6 dofs")
    if "ball" in kinds[:-1] and kinds[-1] != "prismatic":
        raise document.refusal(f"body {name!r}, which turns further after a ball joint")


def _add_single(document: Document, dof: int, ref: float, **attributes: Any) -> None:
    model = document.model
    limits = as_range(model.joint_lower[dof], model.joint_upper[dof])
    rest = unless(model.joint_rest[dof])
    _add(document, dof, 1, **attributes, ref=unless(ref), range=limits, springref=rest)


def _add_turning(document: Document, joint: int, q: Any, pos: Any) -> None:
    """Add a ball or free joint. MJCF has one value for all its dofs, and rests it at qpos0."""
    model = document.model
    name, kind, dof = model.joint_names[joint], model.joint_types[joint], model.joint_v_start[joint]
    dofs = slice(dof, dof + JOINT_COORDINATES[kind].v)
    for table in PASSIVE_TABLES:
        if np.ptp(getattr(model, f"joint_{table}")[dofs], axis=0).any():
            document.lose(f"a joint_{table} for each dof, so the first serves", name)
    start = np.r_[q[:3], rotation_vector(q[3:])] if kind == "free" else np.zeros(3)
    has_spring = model.joint_stiffness[dofs].any() or model.joint_stiffness_polynomial[dofs].any()
    if has_spring and np.abs(model.joint_rest[dofs] - start).max() > 1e-12:
        document.lose("the place at which a ball or free joint's spring rests", name)
    if kind == "ball" and q[1:].any():
        document.lose("the default rotation of a ball joint", name)
    is_limited = kind == "ball" and np.isfinite(model.joint_upper[dof])
    limits = as_range(0, model.joint_upper[dof]) if is_limited else None
    _add(document, dof, dofs.stop - dof, name=name, type=kind, pos=pos, range=limits)


def _add(document: Document, dof: int, count: int, **attributes: Any) -> None:
    model = document.model
    joint = document.add(
        document.bodies[model.joint_body[model.dof_joint[dof]]],
        "joint",
        **attributes,
        **passive(model, "joint", dof),
    )
    document.dofs += [joint] * count
