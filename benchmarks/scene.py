"""The Go1 scene, for Surefoot and for MuJoCo, and the means to time the two in turn."""

import argparse
import statistics
import sysconfig
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import surefoot as sf

DT, SUBSTEPS, CONTROLS = 0.005, 4, 100
KP, KD, ARMATURE, FRICTION = 35.0, 0.5, 0.005, 0.8
LEGS = np.tile([0.0, 0.9, -1.8], 4)
START = np.r_[0, 0, 0.3, 1, 0, 0, 0, LEGS]
ROBOTS = Path(sysconfig.get_path("purelib")) / "cmeel.prefix/share/example-robot-data/robots"
PACKAGED_GO1 = ROBOTS / "go1_description/urdf/go1.urdf"


def parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--urdf",
        type=Path,
        default=PACKAGED_GO1,
        help="go1.urdf from unitree_ros; by default the older copy in example-robot-data",
    )
    return parser


def surefoot_model(urdf, self_collision=False):
    return sf.load(
        urdf,
        floating=True,
        ground=True,
        self_collision=self_collision,
        control="position",
        kp=KP,
        kd=KD,
        armature=ARMATURE,
        friction=FRICTION,
    )


def mujoco_spec(urdf, floating):
    """A robot with fixed links fused, without meshes. Its shapes touch only the ground."""
    import mujoco

    mujoco.set_mju_user_warning(lambda text: None)
    robot = ElementTree.parse(urdf).getroot()
    for link in robot.findall("link"):
        for part in link.findall("visual") + link.findall("collision/geometry/mesh/../.."):
            link.remove(part)
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, "unicode"))
    spec.compiler.fusestatic = spec.compiler.balanceinertia = True
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for body in spec.bodies:
        if 0 < body.mass <= 1e-6:  # MuJoCo refuses the singular inertias of some dummy links
            body.fullinertia[3:] = 0
    for geom in spec.geoms:
        geom.contype, geom.conaffinity, geom.friction[0] = 0, 1, FRICTION
    if floating:
        if not any(joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in spec.joints):
            spec.worldbody.first_body().add_freejoint()
        plane = mujoco.mjtGeom.mjGEOM_PLANE
        spec.worldbody.add_geom(type=plane, size=[0, 0, 1], friction=[FRICTION, 0, 0])
    return spec


def mujoco_model(urdf, self_collision=False):
    import mujoco

    spec = mujoco_spec(urdf, floating=True)
    spec.option.timestep = DT
    for geom in spec.geoms if self_collision else ():
        geom.contype = 1
    for joint in spec.joints:
        if joint.type == mujoco.mjtJoint.mjJNT_HINGE:
            joint.armature = ARMATURE
            servo = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            servo.set_to_position(kp=KP, kv=KD)
    return spec.compile()


def targets(worlds, controls=CONTROLS):
    """New targets within 0.3 rad of the standing pose, for each control and world."""
    noise = np.random.default_rng(0).random((controls, worlds, 12), np.float32)
    noise *= 0.6
    noise += (LEGS - 0.3).astype(np.float32)
    return noise


def time_in_turn(jobs, rounds, clock=time.perf_counter):
    """Seconds for each job in each round. Taking turns spreads the machine's noise over all."""
    seconds = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            start = clock()
            job()
            seconds[name].append(clock() - start)
    return {name: np.array(times) for name, times in seconds.items()}


def spread(values, form=".2f"):
    """The median, with the least and the greatest."""
    if len(values) == 1:
        return f"{values[0]:{form}}"
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"
