"""How `run`, `view` and `doctor` start a robot, and how the first two drive its motors."""

import mujoco
import numpy as np
import pytest

import surefoot as sf
from mjcf_text import BALL, write_mjcf
from surefoot.model.analysis.actuators import start_of, with_servos

WORLD = f"""<body><joint name="a" ref="20"/>{BALL}<body><joint name="b" type="slide"/>{BALL}
  <body><joint name="c" type="ball"/>{BALL}</body></body></body>"""
RIGGING = """<option gravity="0 0 0"/><default><geom contype="0" conaffinity="0"/></default>
  <tendon><fixed name="t"><joint joint="a" coef="0.5"/><joint joint="b" coef="-2"/>
  </fixed></tendon>"""
POSE = 'qpos="0.6 0.1 0.8 0 0.6 0"'


def both(folder, actuators, key=""):
    path = write_mjcf(folder, WORLD, f"{RIGGING}<actuator>{actuators}</actuator>{key}")
    twin = mujoco.MjModel.from_xml_path(str(path))
    return sf.load(path), twin, mujoco.MjData(twin)


def accelerations(model, shift=0.0):
    sim, (q, v, act, ctrl) = sf.Simulator(model, dtype="float64"), start_of(model)
    return sim.acceleration(sim.state(q=q, v=v, act=act + shift), ctrl + shift)[0]


@pytest.mark.parametrize("key", ["", f"<keyframe><key {POSE}/></keyframe>"])
def test_without_controls_every_servo_holds_the_pose(tmp_path, key):
    actuators = """<position joint="a" gear="-3" timeconst="0.1"/><intvelocity joint="a"/>
      <position joint="c" gear="0 2 0"/><velocity joint="b"/><motor joint="a"/>
      <general tendon="t" gainprm="0.1" biastype="affine" biasprm="0 -7"/>"""
    model, twin, data = both(tmp_path, actuators, key)
    data.qpos, data.qvel, data.act, data.ctrl = start_of(model)
    mujoco.mj_forward(twin, data)
    assert data.qpos[0] == pytest.approx(0.6 if key else np.radians(20))
    assert np.abs(np.r_[data.actuator_force, data.act_dot]).max() < 1e-12
    assert np.abs(accelerations(with_servos(model))).max() < 1e-9


@pytest.mark.parametrize(
    ("motor", "act"),
    [
        ('<motor joint="a" gear="-30" ctrlrange="-1 0.5"/>', ""),
        ('<motor joint="b" ctrlrange="-9 9" forcerange="-2 0.1"/>', ""),
        ('<motor joint="c" gear="0 2 0" ctrlrange="-1 1"/>', ""),
        ('<motor tendon="t" ctrlrange="0 4"/>', ""),
        ('<general joint="a" gainprm="5" dyntype="filter" actrange="-1 2"/>', 'act="0.2"'),
    ],
)
def test_a_motor_as_a_servo_starts_with_its_force_and_keeps_its_range(tmp_path, motor, act):
    key = f'<keyframe><key {POSE} ctrl="0.3" {act}/></keyframe>'
    model, twin, data = both(tmp_path, motor, key)
    held = with_servos(model)
    assert held.actuator_types == ("position",)
    # The ball's servo saturates within half a turn, and would go round beyond it.
    far = 3.0 if 'joint="c"' in motor else 1e3
    for shift in (0, far, -far):
        mujoco.mj_resetDataKeyframe(twin, data, 0)
        data.ctrl += shift
        data.act = np.clip(data.act + shift, -1, 2)
        mujoco.mj_forward(twin, data)
        np.testing.assert_allclose(accelerations(held, shift), data.qacc, atol=1e-9)


def test_a_thruster_keeps_its_control(tmp_path):
    rest = """<actuator><motor joint="f" gear="0 0 1" ctrlrange="0 50"/></actuator>
      <keyframe><key ctrl="41"/></keyframe>"""
    model = sf.load(write_mjcf(tmp_path, f'<body><freejoint name="f"/>{BALL}</body>', rest))
    assert with_servos(model) is model and start_of(model).ctrl == [41]


@pytest.mark.parametrize("robot", ["quadruped", "cartpole"])
def test_a_urdfs_motors_become_its_default_servos(robot):
    held, servos = with_servos(sf.load(robot)), sf.load(robot, control="position")
    for name in ("types", "kp", "kd", "effort", "velocity_limit"):
        assert np.array_equal(*(getattr(each, f"actuator_{name}") for each in (held, servos)))
