"""The rollouts that are timed, each as the same work for Surefoot and for MuJoCo."""

import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import gymnasium
import mujoco
import numpy as np

import engines
import scene
import surefoot as sf

MENAGERIE = {
    "go2": "unitree_go2/scene.xml",
    "g1_mjx": "unitree_g1/scene_mjx.xml",
    "panda": "franka_emika_panda/scene.xml",
    "cassie": "agility_cassie/scene.xml",
    "aloha": "aloha/scene.xml",
    "barkour": "google_barkour_vb/scene.xml",
    "lite6": "ufactory_lite6/scene.xml",
    "2f85": "robotiq_2f85/2f85.xml",
    "leap": "leap_hand/scene_right.xml",
    "shadow": "shadow_hand/scene_right.xml",
    "g1": "unitree_g1/scene.xml",
}


class Work(NamedTuple):
    model: sf.Model
    twin: mujoco.MjModel  # whose timestep is that of both
    q: np.ndarray
    ctrls: np.ndarray  # (controls, worlds, nu)
    substeps: int
    file: Path | None = None  # the MJCF that both models are of, for other engines

    @property
    def steps(self):
        return len(self.ctrls) * self.ctrls.shape[1] * self.substeps

    @property
    def seconds(self):
        return len(self.ctrls) * self.substeps * self.twin.opt.timestep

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
    try:
        twin = mujoco.MjModel.from_xml_path(str(file))
    except ValueError as error:
        raise engines.Refusal("MuJoCo", f"refuses the file: {error}") from error
    q, ctrl = (twin.key_qpos[0], twin.key_ctrl[0]) if twin.nkey else (twin.qpos0, np.zeros(twin.nu))
    return _around(file, twin, q, ctrl, worlds)


def _around(file, twin, q, ctrl, worlds):
    model = sf.load(file)
    substeps = max(1, round(0.02 / model.timestep))
    shape = round(0.5 / (substeps * model.timestep)), worlds, model.nu
    noise = np.random.default_rng(0).uniform(-0.05, 0.05, shape)
    ctrls = ctrl + noise * np.ptp(twin.actuator_ctrlrange, axis=1)
    return Work(model, twin, q, ctrls, substeps, Path(file))


def wild(work):
    """The same, with each control drawn anywhere in its range."""
    lower, upper = work.twin.actuator_ctrlrange.T
    ctrls = np.random.default_rng(0).uniform(lower, upper, work.ctrls.shape)
    return work._replace(ctrls=np.where(lower < upper, ctrls, work.ctrls))  # some have no range


@cache
def _scratch():
    """A folder that lasts as long as the process."""
    return tempfile.TemporaryDirectory()


def _with_cube(file, half_extent, place, ctrl, worlds):
    """The robot of `file` closes on a cube in MuJoCo. The work starts where the two come to rest.

    The cube's seven coordinates are the last of q.
    """
    folder = shutil.copytree(file.parent, tempfile.mkdtemp(dir=_scratch().name), dirs_exist_ok=True)
    Path(folder).chmod(0o700)  # the original may be read-only
    held = Path(folder) / "with_cube.xml"
    held.write_text(
        f"""<mujoco>
          <include file="{file.name}"/>
          <worldbody>
            <body name="cube" pos="{" ".join(map(str, place))}">
              <freejoint/>
              <geom type="box" size="{half_extent} {half_extent} {half_extent}" density="500"/>
            </body>
          </worldbody>
        </mujoco>"""
    )
    twin = mujoco.MjModel.from_xml_path(str(held))
    data = mujoco.MjData(twin)
    if twin.nkey:
        data.qpos[:-7], data.ctrl[:] = twin.key_qpos[0, :-7], twin.key_ctrl[0]
    cube, second = twin.body("cube"), round(1 / twin.opt.timestep)
    data.xfrc_applied[cube.id, :3] = -cube.mass * twin.opt.gravity  # until the fingers have it
    for closer in np.linspace(data.ctrl, ctrl, second):
        data.ctrl[:] = closer
        mujoco.mj_step(twin, data)
    data.xfrc_applied[:] = 0
    mujoco.mj_step(twin, data, second)
    return _around(held, twin, data.qpos.copy(), np.array(ctrl, float), worlds)


def holds_cube(work, q):
    """Whether the cube is within 2 mm of two bodies of the robot, and not of the floor."""
    twin, data, reach = work.twin, mujoco.MjData(work.twin), 0.002
    data.qpos[:] = q
    mujoco.mj_kinematics(twin, data)
    cube = twin.body("cube").geomadr[0]
    near = {
        twin.geom_bodyid[geom]
        for geom in np.flatnonzero(twin.geom_contype | twin.geom_conaffinity)
        if geom != cube and mujoco.mj_geomDistance(twin, data, cube, geom, 2 * reach, None) < reach
    }
    return len(near) >= 2 and 0 not in near


def leap_cube(menagerie, worlds=16):
    """The LEAP hand, palm up, curls its fingers round a cube of 7 cm."""
    ctrl = [1.0, 0, 1.0, 0.8] * 3 + [1.6, 0, 0, 0.8]
    return _with_cube(
        Path(menagerie) / MENAGERIE["leap"], 0.035, (-0.025, 0.035, 0.17), ctrl, worlds
    )


def gripper_cube(menagerie, worlds=16):
    """The 2F-85 grips a cube of 4 cm between its pads.

    The motor is just short of its limit. Beyond it, the controls would change nothing.
    """
    return _with_cube(Path(menagerie) / MENAGERIE["2f85"], 0.02, (0, 0, 0.15), [158], worlds)


def panda_cube(menagerie, worlds=16):
    """The Panda, in its home pose, grips a cube of 4 cm."""
    ctrl = [0, 0, 0, -1.57079, 0, 1.57079, -0.7853, 0]
    return _with_cube(Path(menagerie) / MENAGERIE["panda"], 0.02, (0.5545, 0, 0.521), ctrl, worlds)
