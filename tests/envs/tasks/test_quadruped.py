import sysconfig
from pathlib import Path

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import surefoot as sf
from surefoot.envs import make_task
from surefoot.envs.runner import Runner
from surefoot.envs.tasks.quadruped import QuadrupedWalk

ROBOTS = Path(sysconfig.get_path("purelib")) / "cmeel.prefix/share/example-robot-data/robots"
GO1, SOLO = ROBOTS / "go1_description/urdf/go1.urdf", ROBOTS / "solo_description/robots/solo12.urdf"
KNEES_INWARD = [0, 0.8, -1.6] * 2 + [0, -0.8, 1.6] * 2

REPAIRED = pytest.mark.filterwarnings("ignore:.*was repaired")


def test_the_go1s_anatomy_is_found_with_one_warning_of_its_repairs():
    with pytest.warns(sf.SurefootWarning, match="was repaired") as warnings:
        task = make_task("quadruped", robot=GO1)
    anatomy = make_task("quadruped", **task.options()).for_evaluation().anatomy
    assert len(warnings) == 1
    assert [foot.body for foot in anatomy.feet] == ["FR_foot", "FL_foot", "RR_foot", "RL_foot"]
    assert anatomy.diagonals.tolist() == [-1, 1, 1, -1]
    assert anatomy.splay_joints == [0, 3, 6, 9]
    thigh = np.arccos(0.68)  # two equal links, with the foot under the hip
    np.testing.assert_allclose(anatomy.pose, [0, thigh, -2 * thigh] * 4, atol=2e-3)
    assert anatomy.height == pytest.approx(0.68 * 0.426 + 0.02, abs=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"robot": SOLO, "pose": KNEES_INWARD},
        {"robot": ROBOTS / "hyq_description/robots/hyq_no_sensors.urdf"},
    ],
)
@REPAIRED
def test_the_gains_hold_a_robot_up_on_its_feet_alone(options):
    anatomy = make_task("quadruped", **options).anatomy
    model, sim = anatomy.model, sf.Simulator(anatomy.model)
    path = sim.rollout(sim.state(), np.tile(anatomy.pose, (150, 1)), 4, outputs=["contact_force"])
    assert 0.85 * anatomy.height < path.q[-1, 0, 2] < anatomy.height
    feet = [model.body_names.index(foot.body) for foot in anatomy.feet]
    assert path.contact_force[-1, 0, feet, 2].sum() == pytest.approx(anatomy.weight, rel=0.02)


def test_every_choice_can_be_overridden():
    feet = ["RL_foot", "RR_foot", "FL_foot", "FR_foot"]
    task = make_task("quadruped", pose=[0, 0.9, -1.8], feet=feet, kp=50, kd=2, armature=0.02)
    model = task.physics().model
    assert model.default_q[7:].tolist() == [0, 0.9, -1.8] * 4
    assert {*model.actuator_kp, *model.actuator_kd, *model.joint_armature} == {50, 2, 0.02, 0}
    assert task.describe()["feet"] == ", ".join(feet)
    assert make_task("quadruped", **task.options()).physics().model.digest == model.digest


def test_the_policy_sees_only_what_a_robot_can_sense():
    """Another place, height, heading and linear velocity look the same."""
    runner = Runner(make_task("quadruped", noise=0), dtype="float64")
    worlds, random = runner.begin(runner.identities([0, 0], 2)), np.random.default_rng(0)
    state, tilt = runner.traced.state.split(worlds.state), Rotation.from_rotvec([0.2, -0.3, 0.1])
    state["v"][:] = random.normal(size=18)
    state["v"][1, :3], state["q"][1, :3] = random.normal(size=(2, 3))
    for world, heading in enumerate((0, 2.0)):
        turn = Rotation.from_rotvec([0, 0, heading]) * tilt
        state["q"][world, 3:7] = turn.as_quat(scalar_first=True)
    after = runner.step(worlds, np.zeros((2, 12)), substeps=0).after
    np.testing.assert_allclose(*after.observation, atol=1e-12)
    seen = runner.traced.observation.split(after.observation[0])
    np.testing.assert_allclose(seen["gravity_direction"], tilt.inv().apply([0, 0, -1]))
    np.testing.assert_array_equal(seen["angular_velocity"], state["v"][0, 3:6])


def test_randomisation_spans_the_documented_ranges_about_the_models_values():
    class Open(QuadrupedWalk):
        def privileged(self, world):
            names = "shape_friction", "actuator_kp", "actuator_kd"
            trunk = world.params["body_mass"][self.anatomy.trunk]
            return {"values": [*(world.params[name][1] for name in names), trunk]}

    robot = sf.load("quadruped", floating=True, ground=True, control="position", friction=0.3)
    runner = Runner(Open(robot, kp=10, kd=1))
    values = runner.begin(runner.identities(0, 2000)).privileged / [
        0.3,
        10,
        1,
        robot.body_mass.max(),
    ]
    expected = [[0.64, 0.90, 0.82, 0.78], [1.57, 1.11, 1.22, 1.28]]
    np.testing.assert_allclose([values.min(0), values.max(0)], expected, atol=0.01)


@REPAIRED
def test_commands_fill_their_ranges():
    runner = Runner(make_task("quadruped", robot=GO1).for_evaluation())
    first = runner.begin(runner.identities(0, 2000)).observation
    commands = runner.traced.observation.split(first)["command"]
    np.testing.assert_allclose([commands.max(0), -commands.min(0)], [[1, 0.5, 1]] * 2, atol=0.01)
    np.testing.assert_allclose(np.abs(commands).mean(0), [0.5, 0.25, 0.5], atol=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"robot": SOLO}, "imply no standing pose.*either way.*--pose.*FL_HAA"),
        ({"robot": "cartpole"}, "revolute joints"),
        ({"robot": ROBOTS / "ur_description/urdf/ur5_robot.urdf"}, "a quadruped needs 4"),
        ({"pose": [0, 1]}, "an angle for each joint of one leg"),
        ({"pose": [0, 1, 1]}, "'FR_calf_joint' at 1, outside its limits"),
        ({"pose": [0, 0.5, -1] + [0, 1.2, -2.4] * 3}, "cannot stand in that pose"),
        ({"feet": ["FR_foot"] * 4}, "feet must end 4 legs"),
        ({"feet": ["FR_fot"]}, "did you mean 'FR_foot'"),
        ({"feet": 3}, "unknown foot 3"),
        ({"standing_share": 5}, "at most 1"),
        ({"kp": -1}, "kp"),
        ({"pushes": -1}, "pushes must not be negative"),
    ],
)
@REPAIRED
def test_mistakes_are_named(options, message):
    with pytest.raises(sf.SurefootError, match=message):
        make_task("quadruped", **options)


def write_dog(folder, motor='<motor name="{0}" joint="{0}_joint"/>', rest=""):
    """An MJCF quadruped whose actuators are not named as their joints are."""
    legs = motors = ""
    for leg, place in {"a": ".2 .1", "b": ".2 -.1", "c": "-.2 .1", "d": "-.2 -.1"}.items():
        legs += f"""<body name="{leg}_thigh" pos="{place} 0"><geom size=".02"/>
          <joint name="{leg}_hip_joint" axis="0 1 0"/>
          <body name="{leg}_calf" pos="0 0 -.2"><joint name="{leg}_knee_joint" axis="0 1 0"/>
            <geom size=".02" pos="0 0 -.2"/></body></body>"""
        motors += motor.format(f"{leg}_hip") + motor.format(f"{leg}_knee")
    (path := folder / "dog.xml").write_text(f"""<mujoco>{rest}
      <worldbody><body pos="0 0 .5"><freejoint/><geom size=".1"/>{legs}</body></worldbody>
      <actuator>{motors}</actuator></mujoco>""")
    return path


def test_constants_name_joints_and_not_actuators(tmp_path):
    task = make_task("quadruped", robot=(path := write_dog(tmp_path)), pose=[0.5, -1])
    twin = mujoco.MjModel.from_xml_path(str(path))
    driven = [twin.joint(joint).name for joint in twin.actuator_trnid[:, 0]]
    assert task.constants()["joints"] == driven and driven[0] == "a_hip_joint"
    assert task.describe()["joints"] == ", ".join(driven)
    assert [twin.body(foot).name[2:] for foot in task.constants()["feet"]] == ["calf"] * 4


def test_constants_hold_the_limits_that_the_servos_put_on_their_targets(tmp_path):
    servo = '<position joint="{0}_joint" kp="20" ctrlrange="-1.5 1"/>'
    robot = sf.load(write_dog(tmp_path, servo), ground=True)
    limits = make_task("quadruped", robot=robot, pose=[0.5, -1]).constants()["target_limits"]
    np.testing.assert_allclose(limits, [[-0.3, 1], [-1.5, -0.2]] * 4)


def test_a_robot_with_an_unsupported_force_is_taken_only_when_told_to_skip_it(tmp_path):
    path = write_dog(tmp_path, rest='<option collision="dynamic"/>')
    with pytest.raises(sf.FileError, match='unsupported="skip"'):
        make_task("quadruped", robot=path, pose=[0.5, -1])
    task = make_task("quadruped", robot=path, pose=[0.5, -1], unsupported="skip")
    assert any(
        entry.action == "ignored" and "collision" in str(entry) for entry in task.robot.report
    )
