"""The rollouts that are timed, each as the same work for Surefoot and for MuJoCo."""

from pathlib import Path
from typing import NamedTuple

import gymnasium
import mujoco
import numpy as np

import scene
import surefoot as sf


class Work(NamedTuple):
    model: sf.Model
    twin: mujoco.MjModel  # whose timestep is that of both
    q: np.ndarray
    ctrls: np.ndarray  # (controls, worlds, nu)
    substeps: int

    @property
    def steps(self):
        return len(self.ctrls) * self.ctrls.shape[1] * self.substeps

    def cut(self, worlds, seconds):
        controls = round(seconds / (self.twin.opt.timestep * self.substeps))
        return self._replace(ctrls=self.ctrls[:controls, :worlds])

    def with_substeps(self, count):
        """The same controls, each held for as long."""
        twin = self.twin.__copy__()
        twin.opt.timestep *= self.substeps / count
        return self._replace(twin=twin, substeps=count)


def go1(urdf, worlds=1024, self_collision=False):
    models = (make(urdf, self_collision) for make in (scene.surefoot_model, scene.mujoco_model))
    return Work(*models, scene.START, scene.targets(worlds), scene.SUBSTEPS)


def humanoid(worlds=256):
    """It falls and then writhes, for 1.5 s.

    The file asks for RK4, which is four steps' work, so MuJoCo gets the Go1's settings instead.
    """
    file = Path(gymnasium.__file__).parent / "envs/mujoco/assets/humanoid.xml"
    model, twin = sf.load(file), mujoco.MjModel.from_xml_path(str(file))
    twin.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    twin.opt.solver = mujoco.mjtSolver.mjSOL_NEWTON
    ctrls = np.random.default_rng(0).uniform(-0.4, 0.4, (100, worlds, model.nu))
    return Work(model, twin, model.default_q, ctrls, 5)


def panda(worlds=512):
    """For 1 s, its servos get new targets at 50 Hz, in the middle fifth of their ranges."""
    file, kp, kd, armature = scene.ROBOTS / "panda_description/urdf/panda.urdf", 300.0, 20.0, 0.1
    model = sf.load(file, control="position", kp=kp, kd=kd, armature=armature)
    spec = scene.mujoco_spec(file, floating=False)
    spec.option.timestep = 0.002
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    for joint in spec.joints:
        joint.armature = armature
    for name in model.actuator_names:
        servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=kp, kv=kd)
    if not spec.equalities:  # the second finger mimics the first
        fingers = {"name1": "panda_finger_joint2", "name2": "panda_finger_joint1"}
        spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, data=np.eye(11)[1], **fingers)
    middle, width = (
        (model.joint_lower + model.joint_upper) / 2,
        model.joint_upper - model.joint_lower,
    )
    ctrls = middle + width * np.random.default_rng(0).uniform(-0.1, 0.1, (50, worlds, model.nv))
    return Work(model, spec.compile(), middle, ctrls[..., model.actuator_dof], 10)


def from_file(file, worlds=16):
    """An MJCF file as it is, for 0.5 s from its first keyframe.

    About every 20 ms each control is drawn within 5% of its range of the keyframe's.
    """
    model, twin = sf.load(file), mujoco.MjModel.from_xml_path(str(file))
    q, ctrl = (twin.key_qpos[0], twin.key_ctrl[0]) if twin.nkey else (twin.qpos0, np.zeros(twin.nu))
    substeps = max(1, round(0.02 / model.timestep))
    shape = round(0.5 / (substeps * model.timestep)), worlds, model.nu
    noise = np.random.default_rng(0).uniform(-0.05, 0.05, shape)
    return Work(model, twin, q, ctrl + noise * np.ptp(twin.actuator_ctrlrange, axis=1), substeps)
