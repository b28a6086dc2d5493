"""Actuators, tendons, constraints, sensors and keyframes, against MuJoCo."""

import mujoco
import numpy as np
import pytest

import mjcf_parity
import surefoot as sf
from mjcf_text import ARM, BALL, assert_same_turns, load_both, write_mjcf
from surefoot.model.default_pose import body_poses
from urdf_text import reported

LINK = (
    '<geom type="capsule" size="0.04" fromto="0 0 0 0.3 0.1 0"/><geom size="0.05" pos="0 0.1 0.1"/>'
)
ROBOT = f"""
<body name="base" pos="0 0 1" euler="10 20 30" gravcomp="0.5"><freejoint name="root"/>{LINK}
  <site name="imu" pos="0.1 0 0" euler="0 40 0"/><camera name="eye" pos="0 0 1" euler="20 0 0"/>
  <body name="upper" pos="0.3 0 0">
    <joint name="a" axis="0 1 0" ref="10" range="-60 90" springref="30" stiffness="2"/>
    <joint name="b" type="slide" axis="1 1 0" ref="0.1" damping="3" range="-1 1"/>
    <joint name="c" axis="1 0 1" pos="0 0.1 0" armature="0.01" springdamper="0.2 0.7"/>{LINK}
    <body name="lower" pos="0.3 0 0" gravcomp="1">
      <joint name="ball" type="ball" pos="0.02 0 0" stiffness="1" damping="0.1"/>{LINK}
      <site name="tip" pos="0.3 0 0" euler="10 0 70"/></body></body></body>
<body name="wheel" pos="1 0 1" euler="0 30 0">
  <joint name="d" axis="0 1 0" ref="20" actuatorfrcrange="-1 0.5"/>
  <geom name="rim" type="box" size="0.1 0.2 0.3" pos="0.1 0 0" euler="5 6 7"/></body>"""
TENDONS = """<tendon>
  <fixed name="t" stiffness="3" damping="0.2" range="-1 2"><joint joint="a" coef="0.5"/>
    <joint joint="b" coef="-2"/></fixed>
  <fixed name="s" stiffness="1" springlength="0.3"><joint joint="c" coef="2"/></fixed></tendon>"""
ACTUATORS = """
<default><default class="servo"><position kp="7" kv="0.3" timeconst="0.1" ctrlrange="-1 0.5"/>
  <default class="critical"><position dampratio="1" timeconst="0"/></default></default>
  <default class="loose"><general gainprm="3" biasprm="0 -3 -1" biastype="affine"/></default>
</default>
<actuator>
  <motor joint="a" gear="3" ctrlrange="-1 1" forcerange="0.2 0.9"/>
  <motor joint="a" class="servo" forcerange="-0.2 0.9"/>
  <position joint="b" class="servo" gear="-2" forcerange="-4 4"/>
  <position joint="a" class="critical" gear="2"/>
  <position tendon="t" class="critical"/>
  <position joint="b" kp="5" inheritrange="0.5"/>
  <position joint="c" class="loose"/>
  <general joint="c" class="servo"/>
  <velocity joint="c" kv="0.4" class="servo"/>
  <velocity joint="d" kv="4" gear="-2" armature="0.1" damping="0.2"/>
  <intvelocity joint="a" kp="2" actrange="-2 2"/>
  <damper joint="b" kv="2" ctrlrange="0 1"/>
  <cylinder joint="b" diameter="0.5" bias="1 -2 -3" timeconst="0.3"/>
  <general tendon="s" gaintype="affine" gainprm="1 2 3" biastype="affine" biasprm="4 5 -6"
    dyntype="filter" dynprm="0.2"/>
  <general joint="a" gainprm="2 5 5" biasprm="1 1 1"/>
  <general joint="a" gainprm="-2" biasprm="0 2 0" biastype="affine"/>
  <motor joint="root" gear="0 0 2 0 0 0"/><motor joint="root" gear="0 0 0 0 -1 0"/>
  <position joint="root" gear="1 0 0 0 0 0" kp="3" kv="1"/>
  <motor joint="ball" gear="0 2 0" armature="0.1" damping="0.2"/>
  <position joint="ball" gear="0 0 1" kp="2" kv="0.1"/>
</actuator>"""


@pytest.mark.parametrize(
    "flags",
    ["", 'gravity="disable" clampctrl="disable" spring="disable"', 'actuation="disable"'],
)
def test_every_force_gives_mujocos_acceleration(tmp_path, flags):
    rest = f'<option gravity="1 0 -5"><flag {flags}/></option>{TENDONS}{ACTUATORS}'
    model, twin = load_both(write_mjcf(tmp_path, ROBOT, rest))
    assert not reported(model, "supported")
    assert mjcf_parity.acceleration_difference(model, twin) < 1e-9


@pytest.mark.parametrize("path", mjcf_parity.GYMNASIUM, ids=lambda path: path.stem)
def test_gymnasiums_models_have_mujocos_accelerations(path):
    assert mjcf_parity.differences(path)["acceleration"] < mjcf_parity.TOLERANCE


def test_servos_keep_gains_that_can_be_tuned(tmp_path):
    model, twin = load_both(write_mjcf(tmp_path, ROBOT, TENDONS + ACTUATORS))
    assert model.actuator_types[:9] == ("torque",) * 2 + ("position",) * 6 + ("velocity",)
    assert model.actuator_types[15] == "general"  # its kp is negative
    np.testing.assert_allclose(model.actuator_kp[2:8], twin.actuator_gainprm[2:8, 0])
    np.testing.assert_allclose(model.actuator_kd[2:9], -twin.actuator_biasprm[2:9, 2])
    assert model.actuator_effort[2] == 4 and model.actuator_effort[1] == np.inf
    np.testing.assert_allclose(model.actuator_time_constant[[2, 12, 13]], [0.1, 0.3, 0.2])
    assert model.actuator_dynamics[10] == "integrator"
    np.testing.assert_array_equal(model.actuator_act_limits[10], [-2, 2])
    np.testing.assert_array_equal([model.tendon_lower[0], model.tendon_upper[0]], [-1, 2])


def test_an_unsupported_actuator_keeps_its_place_and_exerts_nothing(tmp_path):
    rest = """<tendon><spatial name="cord"><site site="imu"/><site site="tip"/></spatial></tendon>
      <actuator><general name="thrust" site="imu" gaintype="user"/>
        <general name="biceps" joint="a" dyntype="user"/><motor name="pull" tendon="cord"/>
        <orientation name="aim" joint="ball"/><motor name="last" joint="b"/></actuator>
      <keyframe><key name="k" ctrl="1 2 3 4 5 6 7" act="8"/></keyframe>"""
    model, _ = load_both(path := write_mjcf(tmp_path, ROBOT, rest), unsupported="skip")
    assert (
        model.actuator_gear.tolist() == [0, 0, 1, 1, 1, 1, 1] and model.actuator_names[6] == "last"
    )
    assert model.keyframe_ctrl[0, 6] == 7 and model.keyframe_act.tolist() == [[8]]
    for name, cause in [("thrust", "gaintype"), ("biceps", "dyntype")]:
        assert reported(model, repr(name), "exerts nothing", cause)
    with pytest.raises(sf.FileError, match=r"(?s)strict=True.*'thrust': "):
        sf.load(path, strict=True, unsupported="skip")


def test_constraints_have_mujocos_residuals(tmp_path):
    rest = f"""{TENDONS}<equality>
      <joint joint1="a" joint2="d" polycoef="0.1 2 -1 0.5 0.3"/><joint joint1="b" polycoef="0.2"/>
      <tendon tendon1="s" tendon2="t" polycoef="0.1 2 3"/>
      <connect body1="lower" body2="wheel" anchor="0.1 0.2 0.3"/>
      <connect body1="base" anchor="1 0 0"/>
      <connect site1="imu" site2="tip"/><weld site1="imu" site2="tip"/>
      <weld body1="lower" body2="wheel" anchor="0.1 0.2 0.3"/><weld body1="upper"/>
      <weld body1="base" body2="wheel" anchor="0.1 0 0.3" relpose="1 2 3 4 3 2 1"/>
      <weld name="off" body1="base" active="false"/></equality><option jacobian="dense"/>"""
    model, twin = load_both(write_mjcf(tmp_path, ROBOT, rest))
    assert model.constraint_active.tolist() == twin.eq_active0.tolist() == [1] * 10 + [0]
    data = mujoco.MjData(twin)
    data.eq_active[:] = 1
    mujoco.mj_integratePos(twin, data.qpos, np.random.default_rng(0).normal(size=twin.nv), 0.3)
    mujoco.mj_fwdPosition(twin, data)
    poses = body_poses(model.replace(default_q=data.qpos))
    lengths = {"joint": data.qpos[model.joint_q_start], "tendon": data.ten_length}
    for k, kind in enumerate(model.constraint_types):
        a, b = model.constraint_members[k]
        theirs = data.efc_pos[(data.efc_type == 0) & (data.efc_id == k)]
        if kind in lengths:
            aim = np.polyval(model.constraint_coefficients[k, ::-1], lengths[kind][b])
            assert lengths[kind][a] - aim == pytest.approx(theirs[0])
            continue
        here, there = model.constraint_first_anchor[k], model.constraint_second_anchor[k]
        np.testing.assert_allclose(poses[a].apply(here) - poses[b].apply(there), theirs[:3])
        if kind == "weld":
            aim = poses[a].matrix @ mjcf_parity.matrix(model.constraint_rotation[k])
            half_sine = np.sqrt(3 - np.trace(aim.T @ poses[b].matrix)) / 2
            assert half_sine == pytest.approx(np.linalg.norm(theirs[3:]) / twin.eq_data[k, 10])


def test_sensors_read_as_mujocos(tmp_path):
    frames = [("site", "tip"), ("xbody", "lower"), ("body", "wheel"), ("geom", "rim")]
    sensors = "".join(
        f'<frame{what} objtype="{kind}" objname="{name}" {relative}/>'
        for what in ("pos", "xaxis", "yaxis", "zaxis", "linvel", "angvel")
        for kind, name in frames
        for relative in ("", 'reftype="camera" refname="eye"')
    )
    sensors += """<jointpos joint="a"/><jointvel joint="b" cutoff="0.01"/><ballquat joint="ball"/>
      <ballangvel joint="ball"/><tendonpos tendon="t"/><tendonvel tendon="t"/><gyro site="imu"/>
      <velocimeter site="tip"/><subtreecom body="upper"/><subtreelinvel body="upper"/>
      <framequat objtype="xbody" objname="lower"/>"""
    rest = f'<option><flag contact="disable"/></option>{TENDONS}<sensor>{sensors}</sensor>'
    model, twin = load_both(write_mjcf(tmp_path, ROBOT, rest))
    assert model.site_names[:2] == ("imu", "tip")
    sim, data = sf.Simulator(model, dtype="float64"), mujoco.MjData(twin)
    start = sim.state(v=np.random.default_rng(0).normal(size=model.nv))
    path = sim.rollout(start, np.zeros((1, 0)), outputs=["sensors"])
    data.qpos, data.qvel = path.q[0, 0], path.v[0, 0]
    mujoco.mj_forward(twin, data)
    ours = np.concatenate([path.sensors[name][0, 0] for name in model.sensor_names])
    np.testing.assert_allclose(ours[:-4], data.sensordata[:-4], atol=1e-9)
    assert_same_turns([ours[-4:]], [data.sensordata[-4:]])


def test_sensors_of_force_are_put_on_their_sites_and_others_are_reported(tmp_path):
    rest = """<actuator><motor name="m" joint="a"/></actuator><sensor><accelerometer site="imu"/>
      <plugin name="range" plugin="mujoco.sensor.touch_grid" objtype="site" objname="imu"/>
      <touch site="tip"/><force site="tip"/>
      <torque site="imu" noise="0.1"/><actuatorfrc actuator="m"/></sensor>"""
    model = sf.load(write_mjcf(tmp_path, ROBOT, rest))
    assert model.sensor_types == ("accelerometer", "touch", "force", "torque", "actuator_force")
    assert model.sensor_target.tolist() == [0, 1, 1, 0, 0]
    assert reported(model, "'range'", "mujoco.sensor.touch_grid") and reported(model, "'noise'")


def test_keyframes(tmp_path):
    rest = """<actuator><position joint="j" timeconst="1"/><motor joint="j"/></actuator><keyframe>
      <key name="home" qpos="0.5 1 2 3 0 2 0 0" qvel="1 2 3 4 5 6 7" ctrl="1 2" act="3"/>
      <key qpos="0.25"/><key qpos="0.1 4 5" qvel="1 2"/></keyframe>"""
    world = f'{ARM}<body pos="0 0 1"><freejoint/>{BALL}</body>'
    model, twin = load_both(write_mjcf(tmp_path, world, rest))
    assert model.keyframe_names == ("home", "key1", "key2")
    for ours, theirs in [("q", "qpos"), ("v", "qvel"), ("ctrl", "ctrl"), ("act", "act")]:
        np.testing.assert_array_equal(
            getattr(model, f"keyframe_{ours}"), getattr(twin, f"key_{theirs}")
        )


def test_strict_lets_the_solvers_settings_and_the_looks_pass(tmp_path):
    rest = """<option timestep="0.004" solver="CG"/><visual/>
      <default><geom rgba="1 1 1 1"/></default>"""
    model = sf.load(write_mjcf(tmp_path, ARM, rest), strict=True)
    assert model.timestep == 0.004 and reported(model, "'solver'")
    assert reported(model, "<visual>") and not reported(model, "rgba")
