"""Export a model to MuJoCo, through its `MjSpec`. This needs the extra `mujoco`."""

from dataclasses import replace
from typing import Any

import mujoco
import numpy as np
from numpy.polynomial import Polynomial

from surefoot.checks import Floats
from surefoot.errors import ArgumentError
from surefoot.geometry.pose import Pose, from_matrix, turn_about
from surefoot.geometry.solids import SIZE_MEANINGS
from surefoot.model.analysis.chosen import as_chosen
from surefoot.model.analysis.shapes import unit_heights, unit_vertices
from surefoot.model.analysis.touching import Touching
from surefoot.model.default_pose import body_poses
from surefoot.model.model import Model
from surefoot.model.softness import HARD, Softness, mixed_softness, stored_softness
from surefoot.model.types import LOOSE_JOINTS

_JOINTS = {"revolute": "HINGE", "prismatic": "SLIDE", "translational": "SLIDE"}
_GEOMS = {"hull": "MESH", "heightfield": "HFIELD"}
_LEAST = 1e-9  # MuJoCo refuses a size of zero
_FIELD_BASE = 1.0  # m of solid under a height field's lowest point
_VAST = 1e9  # stands for infinity, since MuJoCo's ranges have both ends or none


def to_mujoco(model: Model, dt: float) -> Any:
    """An `MjModel` with the same q, v and controls, in which the same pairs of shapes may touch.

    Body, geom and tendon k are body, shape and spring k. Free bodies and particles start in their
    default pose. Key 0 holds all of `default_q`, and the keyframes follow. Contacts, limits and
    constraints have their `solref` and `solimp`, or else MuJoCo's defaults, so stiffness,
    dissipation and restitution are ignored. So are the motors' speed limits, `solmix`, and sites
    and sensors. Of a list of variants it has the one that the parameters choose.
    """
    model, spec = as_chosen(model), mujoco.MjSpec()
    spec.option.timestep, spec.option.gravity = dt, model.gravity
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    bodies = _add_bodies(model, spec)
    _add_shapes(model, bodies, spec)
    _add_mechanisms(model, bodies, spec)
    _add_keys(model, spec)
    try:
        compiled = spec.compile()
    except ValueError as error:
        raise ArgumentError(f"MuJoCo cannot take model {model.name!r}: {error}") from None
    _set_spring_rests(model, compiled)
    return compiled


def _add_keys(model: Model, spec: Any) -> None:
    spec.add_key(name="" if "default" in model.keyframe_names else "default", qpos=model.default_q)
    for k, name in enumerate(model.keyframe_names):
        spec.add_key(
            name=name,
            qpos=model.keyframe_q[k],
            qvel=model.keyframe_v[k],
            ctrl=model.keyframe_ctrl[k],
            act=model.keyframe_act[k],
            mpos=model.keyframe_mocap[k, :, :3].flatten(),
            mquat=model.keyframe_mocap[k, :, 3:].flatten(),
        )


def _add_bodies(model: Model, spec: Any) -> list[Any]:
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
            mocap=bool(model.body_mocap[k]),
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
            type=getattr(mujoco.mjtJoint, f"mjJNT_{_JOINTS.get(kind, kind.upper())}"),
            axis=axis,
            ref=ref,
            pos=model.joint_anchor[k],
            damping=model.joint_damping[dof],
            armature=model.joint_armature[dof],
            frictionloss=model.joint_friction[dof],
            stiffness=model.joint_stiffness[dof],
            springref=model.joint_rest[dof],
            **_as_range(limits),
            **_as_soft(stored_softness(model, "joint_limit", dof), "_limit"),
        )


def _set_spring_rests(model: Model, compiled: Any) -> None:
    """MuJoCo would have the spring of a free or ball joint rest where the body starts."""
    for k, kind in enumerate(model.joint_types):
        if kind in ("free", "ball"):
            rest = model.joint_rest[model.dof_joint == k]
            angle = float(np.linalg.norm(rest[-3:]))
            q = np.r_[rest[:-3], turn_about(rest[-3:] / (angle or 1), angle)]
            compiled.qpos_spring[model.joint_q_start[k] :][: len(q)] = q


def _add_shapes(model: Model, bodies: list[Any], spec: Any) -> None:
    """Add the shapes as geoms, so that the same pairs may touch, with the same softness."""
    no_pairs = {name: x[:0] for name, x in vars(model).items() if name.startswith("pair_")}
    touching = Touching(replace(model, **no_pairs))
    for shape in np.flatnonzero(touching.is_surface & touching.has_dofs):
        kind, body = model.shape_types[shape], model.body_names[model.shape_body[shape]]
        raise ArgumentError(f"MuJoCo cannot take the {kind} on body {body!r}, because it moves")
    is_touched = Touching(model).has_partner(np.ones(model.nshape, bool))
    for body in model.shape_body[touching.is_mesh & is_touched]:
        raise ArgumentError(
            f"MuJoCo cannot take the concave mesh on body {model.body_names[body]!r}, since it "
            "would collide as its hull; load it with decompose=True, or with convex=True"
        )
    if model.shape_impratio.any():
        spec.option.impratio = model.shape_impratio.max()
    elif model.shape_solref.any() or model.pair_solref.any():
        spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    geoms = [_add_shape(model, k, bodies[body], spec) for k, body in enumerate(model.shape_body)]
    _add_filter(model, touching, geoms, spec)
    for k, (a, b) in enumerate(model.pair_shapes):
        spec.add_pair(
            geomname1=f"shape{a}",
            geomname2=f"shape{b}",
            condim=_condim(model.pair_friction[k]),
            friction=model.pair_friction[k, [0, 0, 1, 2, 2]],
            margin=model.pair_margin[k],
            **_as_soft(stored_softness(model, "pair", k)),
        )


def _add_shape(model: Model, k: int, body: Any, spec: Any) -> Any:
    kind, size, turn = model.shape_types[k], model.shape_size[k], model.shape_orientation[k]
    kind = "box" if kind == "mesh" else kind  # it touches nothing, and only keeps its number
    pose = Pose(model.shape_offset[k], turn / np.linalg.norm(turn))
    is_used = np.arange(3) < len(SIZE_MEANINGS[kind])
    names = "friction", "torsional_friction", "rolling_friction"
    friction = np.array([getattr(model, f"shape_{name}")[k] for name in names])
    geom = body.add_geom(
        name=f"shape{k}",
        type=getattr(mujoco.mjtGeom, f"mjGEOM_{_GEOMS.get(kind, kind.upper())}"),
        size=[0, 0, 1] if kind == "plane" else np.maximum(size, _LEAST) * is_used,
        pos=pose.position,
        quat=pose.rotation,
        friction=friction,
        condim=model.shape_condim[k] or _condim(friction),
        priority=model.shape_priority[k],
        margin=model.shape_margin[k],
        **_as_soft(stored_softness(model, "shape", k)),
    )
    if kind == "hull":
        vertices = size * unit_vertices(model, k)
        if np.linalg.matrix_rank(vertices - vertices[0]) < 3:
            raise ArgumentError(f"MuJoCo cannot take the flat hull on body {body.name!r}")
        geom.meshname = spec.add_mesh(name=f"hull{k}", uservert=vertices.flatten()).name
    elif kind == "heightfield":
        heights = size[2] * unit_heights(model, k)
        geom.hfieldname = _add_field(f"field{k}", size, heights, spec)
        geom.pos = pose.apply(np.array([0, 0, heights.min()]))
    return geom


def _condim(friction: Floats) -> int:
    return 6 if friction[2] else 4 if friction[1] else 3


def _add_field(name: str, size: Floats, heights: Floats, spec: Any) -> str:
    """MuJoCo's rows run along x, and its heights from 0 to 1. It splits cells as we do."""
    span = max(np.ptp(heights), _LEAST)
    spec.add_hfield(
        name=name,
        size=[*size[:2], span, _FIELD_BASE],
        ncol=heights.shape[0],
        nrow=heights.shape[1],
        userdata=((heights - heights.min()) / span).T.flatten(),
    )
    return name


def _add_filter(model: Model, touching: Touching, geoms: list[Any], spec: Any) -> None:
    """Say which geoms may touch. MuJoCo itself keeps apart those that are rigidly joined."""
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_FILTERPARENT)
    classes, allowed = touching.classes()
    _, firsts, kinds = np.unique(allowed, axis=0, return_index=True, return_inverse=True)
    if len(firsts) <= 32:  # a bit for each kind of shape says it all, and is MuJoCo's fastest way
        bits, kinds = 1 << np.arange(len(firsts)), kinds.reshape(-1)[classes]
        groups, masks = bits[kinds], (allowed[np.ix_(firsts, firsts)] @ bits)[kinds]
    else:
        groups, masks = model.shape_group, model.shape_mask
        _add_exceptions(model, touching, spec)
    for geom, *both in zip(geoms, groups, masks, strict=True):
        geom.contype, geom.conaffinity = np.array(both, np.uint32).view(np.int32).tolist()


def _add_exceptions(model: Model, touching: Touching, spec: Any) -> None:
    """Exclude the pairs of bodies that groups and masks alone would let touch."""
    classes, allowed = touching.classes()
    shapes, body = np.unique(classes, return_index=True)[1], model.shape_body
    matches = (model.shape_group[shapes, None] & model.shape_mask[shapes]) != 0
    is_surface, piece = touching.is_surface[shapes], touching.shape_piece[shapes]
    wrong = (matches | matches.T) & ~allowed & ~(is_surface[:, None] & is_surface)
    pairs = body[shapes[np.argwhere(wrong & (piece[:, None] < piece))]]
    for one, other in np.unique(pairs, axis=0):
        spec.add_exclude(bodyname1=model.body_names[one], bodyname2=model.body_names[other])
        # A robot passes through its own static base, but not through a surface on that base.
        for a in np.flatnonzero(touching.is_surface & (body == one)):
            others = np.flatnonzero(body == other)
            for b in others[touching.allows(a, others)]:
                friction = [*[model.shape_friction[[a, b]].max()] * 2, 0, 0, 0]
                softness = mixed_softness(
                    [stored_softness(model, "shape", int(each)) for each in (a, b)],
                    model.shape_priority[[a, b]].tolist(),
                )
                spec.add_pair(
                    geomname1=f"shape{a}",
                    geomname2=f"shape{b}",
                    friction=friction,
                    margin=model.shape_margin[[a, b]].sum(),
                    **_as_soft(softness),
                )


def _add_mechanisms(model: Model, bodies: list[Any], spec: Any) -> None:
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
        **_as_range(np.array([model.tendon_lower[k], model.tendon_upper[k]])),
        **_as_soft(stored_softness(model, "tendon_limit", k), "_limit"),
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
        **_as_range(model.actuator_ctrl_limits[k], "ctrl"),
        **_as_range(np.clip([-effort, effort], *model.actuator_force_limits[k]), "force"),
        **_as_range(model.actuator_act_limits[k], "act"),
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
        active=bool(model.constraint_active[k]),
        **_as_soft(stored_softness(model, "constraint", k)),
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
        active=bool(model.constraint_active[k]),
        **_as_soft(stored_softness(model, "constraint", k)),
    )
    equality.data[10] = model.constraint_torque_scale[k]


def _as_range(limits: Floats, prefix: str = "") -> dict[str, Any]:
    return {
        f"{prefix}limited": bool(np.isfinite(limits).any()),
        f"{prefix}range": limits.clip(-_VAST, _VAST),
    }


def _as_soft(softness: Softness, suffix: str = "") -> dict[str, Any]:
    """What is hard gets MuJoCo's defaults."""
    return {} if softness == HARD else {n + suffix: x for n, x in softness._asdict().items()}
