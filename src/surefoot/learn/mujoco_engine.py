"""Step a task with MuJoCo's physics, to see whether a policy depends on Surefoot's."""

from typing import Any

import mujoco
import numpy as np
from mujoco import rollout

from surefoot.envs.runner import Runner, Transition, Worlds
from surefoot.envs.tracing import TERM
from surefoot.errors import ArgumentError
from surefoot.model.model import Model
from surefoot.simulation.status import Status

LONGEST_STEP = 0.002  # s, which is MuJoCo's default
_JOINTS = {"free": "FREE", "ball": "BALL", "revolute": "HINGE", "prismatic": "SLIDE"}


class MujocoEngine:
    """The task's own kernel does the rest, by taking no substeps from MuJoCo's state."""

    def __init__(self, runner: Runner) -> None:
        traced = runner.traced
        if traced.randomised.size:
            raise ArgumentError(
                "MuJoCo takes one model for all episodes, so nothing may be randomised"
            )
        for name, part in traced.results_that_read_forces():
            if name not in ("privileged", "reward") and not part.startswith(TERM):
                raise ArgumentError(f"MuJoCo's forces are not passed on, and {part!r} needs them")
        self._runner, self._substeps = runner, int(np.ceil(runner.period / LONGEST_STEP - 1e-9))
        self._model = to_mujoco(runner.physics.model, runner.period / self._substeps)
        self._data = [mujoco.MjData(self._model) for _ in range(runner.engine.threads)]

    def step(self, worlds: Worlds, action: Any) -> Transition:
        runner, state = self._runner, np.array(worlds.state)
        size = self._model.nq + self._model.nv
        held = runner.controls(worlds, action)[:, None].repeat(self._substeps, axis=1)
        start = np.c_[np.zeros(len(state)), state[:, :size]]
        end = rollout.rollout(self._model, self._data, start, held)[0][:, -1]
        state[:, :size] = end[:, 1:]
        taken = runner.step(worlds._replace(state=runner.engine.put(state)), action, substeps=0)
        # When MuJoCo diverges it starts again, with its clock at zero.
        diverged = ~np.isclose(end[:, 0], runner.period)
        status = taken.status | np.where(diverged, Status.DIVERGED, 0)
        return taken._replace(status=status, truncated=taken.truncated | diverged)


def to_mujoco(model: Model, dt: float) -> Any:
    """With MuJoCo's default contact and limits, and without the motors' speed limits."""
    spec = mujoco.MjSpec()
    spec.option.timestep, spec.option.gravity = dt, model.gravity
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.compiler.degree, spec.compiler.balanceinertia = False, True
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    spec.compiler.boundmass = spec.compiler.boundinertia = 1e-9
    bodies = [spec.worldbody]
    for k in range(1, model.nbody):
        moments, axes = np.linalg.eigh(model.body_inertia[k])
        turn = np.zeros(4)
        mujoco.mju_mat2Quat(turn, (axes * np.linalg.det(axes)).flatten())
        body = bodies[model.body_parent[k]].add_body(
            pos=model.body_offset[k],
            quat=model.body_orientation[k],
            mass=model.body_mass[k],
            ipos=model.body_com[k],
            iquat=turn,
            inertia=np.maximum(moments, 0),
            explicitinertial=True,
        )
        bodies.append(body)
    for k in range(len(model.joint_names)):
        _add_joint(model, k, bodies[model.joint_body[k]])
    for k in range(model.nshape):
        _add_shape(model, k, bodies[model.shape_body[k]], spec)
    for k in range(model.nu):
        _add_actuator(model, k, spec)
    return spec.compile()


def _add_joint(model: Model, k: int, body: Any) -> None:
    dof, kind = (
        model.joint_v_start[k],
        getattr(mujoco.mjtJoint, f"mjJNT_{_JOINTS[model.joint_types[k]]}"),
    )
    limits = np.array([model.joint_lower[dof], model.joint_upper[dof]])
    body.add_joint(
        name=f"joint{k}",
        type=kind,
        axis=model.joint_axis[k],
        limited=bool(np.isfinite(limits).any()),
        range=limits.clip(-1e9, 1e9),
        damping=model.joint_damping[dof],
        armature=model.joint_armature[dof],
        frictionloss=model.joint_friction[dof],
        stiffness=model.joint_stiffness[dof],
        springref=model.joint_rest[dof],
    )


def _add_shape(model: Model, k: int, body: Any, spec: Any) -> None:
    kind, size = model.shape_types[k], model.shape_size[k]
    shape = body.add_geom(
        type=getattr(mujoco.mjtGeom, f"mjGEOM_{'MESH' if kind == 'hull' else kind.upper()}"),
        size=[0, 0, 1] if kind == "plane" else size,
        pos=model.shape_offset[k],
        quat=model.shape_orientation[k],
        friction=[model.shape_friction[k], 0, 0],
        contype=int(kind == "plane"),  # so that shapes touch planes only
        conaffinity=int(kind != "plane"),
    )
    if kind == "hull":
        vertices = size * model.hull_vertices[slice(*model.shape_vertex_start[k : k + 2])]
        shape.meshname = spec.add_mesh(name=f"hull{k}", uservert=vertices.flatten()).name


def _add_actuator(model: Model, k: int, spec: Any) -> None:
    joint, kind = model.dof_joint[model.actuator_dof[k]], model.actuator_types[k]
    if model.joint_types[joint] in ("free", "ball"):
        raise ArgumentError(
            f"MuJoCo cannot take {model.actuator_names[k]!r}, on a free or ball joint"
        )
    actuator = spec.add_actuator(target=f"joint{joint}", trntype=mujoco.mjtTrn.mjTRN_JOINT)
    if kind == "position":
        actuator.set_to_position(kp=model.actuator_kp[k], kv=model.actuator_kd[k])
    elif kind == "velocity":
        actuator.set_to_velocity(kv=model.actuator_kd[k])
    if np.isfinite(effort := model.actuator_effort[k]):
        actuator.forcelimited, actuator.forcerange = True, [-max(effort, 1e-12), max(effort, 1e-12)]
