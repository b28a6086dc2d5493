"""What the viewer shows of each source, without a browser."""

import shutil
import warnings

import mujoco
import numpy as np
import pytest

import surefoot as sf
from keyframed import motor_dog, servo_arm
from mjcf_text import ARM, write_mjcf
from paths import STORED
from robots import menagerie, random_q
from surefoot import view
from surefoot.diagnosis.trial import Trial, run_trial
from surefoot.envs import Start
from surefoot.envs.runner import Runner
from surefoot.learn.networks import Policy
from surefoot.learn.run import Run, interface_of
from surefoot.model.default_pose import body_poses
from surefoot.view import player as player_module
from surefoot.view.live_policy import LivePolicy
from surefoot.view.live_robot import LiveRobot
from surefoot.view.opening import open_source
from surefoot.view.player import Player
from surefoot.view.recordings import RecordedFailure, Recording
from tasks import Sled

STANDING = {"floating": True, "ground": True}


def play(source, world=None, loading=None, **options):
    return Player(open_source(str(source), options, loading or {}), world)


def stored_policy(folder=STORED / "training-1", world=None):
    with pytest.warns(sf.SurefootWarning, match="trained on only"):
        return play(folder, world)


def test_poses_are_those_of_the_model():
    model = menagerie()
    q = random_q(model, np.random.default_rng(0), 6).reshape(3, 2, -1)
    frames = Player(Recording(model, np.arange(3.0), q), world=1).frames
    for frame, own in zip(frames, q[:, 1], strict=True):
        for row, pose in zip(frame.poses, body_poses(model.replace(default_q=own)), strict=True):
            np.testing.assert_allclose(row, [*pose.position, *pose.rotation], atol=1e-5)


def test_a_run_holds_its_model_and_shows_its_forces(tmp_path):
    sim = sf.Simulator(model := sf.load("quadruped", control="position", **STANDING))
    trial = run_trial(sim, 3, 0.4, 0, 0.3, with_gradient=False)
    trial.save(file := tmp_path / "run")
    saved = Trial.load(file).sim.model
    assert (saved.digest, saved.visuals) == (model.digest, model.visuals)
    ctrls, state = trial.arrays["ctrl"][:, 2], sim.state()
    frames = play(file, world=2).frames
    assert len(frames) == 20 and sum(len(frame.touches.forces) for frame in frames) > 20
    for frame, ctrl in zip(frames, ctrls, strict=True):
        state, totals = sim.step(state, ctrl, 4), np.zeros((model.nbody, 3))
        np.add.at(totals, frame.touches.bodies, frame.touches.forces)
        forces = sim.measure(state, ctrl, outputs=["contact_force"]).contact_force[0]
        np.testing.assert_allclose(totals[1:], forces[1:], atol=0.01)
        assert np.abs(frame.touches.points[:, 2]).max(initial=0) < 0.01


def test_runs_of_both_versions_open():
    with pytest.raises(sf.FileError, match=r"version 1.*--robot"):
        play(STORED / "run-1.npz")
    old, new = play(STORED / "run-1.npz", 1, robot="cartpole"), play(STORED / "run-2.npz", 1)
    assert [frame.time for frame in old.frames] == pytest.approx([0.02, 0.04, 0.06, 0.08, 0.1])
    np.testing.assert_allclose(old.frames[-1].poses, new.frames[-1].poses, atol=1e-6)


def ball_on_the_ground():
    builder = sf.Builder()
    builder.add_ground()
    builder.add_particle("ball", (0, 0, 0.19), radius=0.1)
    return builder.build()


@pytest.mark.parametrize(("control", "frames"), [(3, 12), (0, 1)])
def test_a_failure_shows_what_led_up_to_it(tmp_path, control, frames):
    sim, pushes = sf.Simulator(ball_on_the_ground()), np.zeros((5, 2, 2, 6))
    pushes[control, 1, 1, 0] = np.nan
    larger = {"shape_size": 2 * sim.model.shape_size}
    with warnings.catch_warnings(action="ignore"):
        path = sim.rollout(sim.state(2), np.zeros((5, 0)), 4, forces=pushes, params=larger)
    path.final.failures[0].save(tmp_path / "failure.npz")
    player = play(tmp_path / "failure.npz")
    assert len(player.frames) == frames and "BAD_CONTROL: world 1" in player.frame.flag
    assert player.source.model.shape_size[1, 0] == pytest.approx(0.2)
    assert player.frame.touches.forces.any() == (control > 0)


def test_a_failures_impossible_size_is_not_drawn_and_that_is_said():
    sim = sf.Simulator(ball_on_the_ground())
    sizes = np.multiply.outer([1, np.nan], sim.model.shape_size)
    with warnings.catch_warnings(action="ignore"):
        (failure,) = sim.step(sim.state(2), np.zeros(0), params={"shape_size": sizes}).failures
    assert np.isnan(failure.params["shape_size"]).all() and failure.q.shape == (3,)
    with pytest.warns(sf.SurefootWarning, match="shape_size.*the model's own is drawn"):
        assert RecordedFailure(failure).model.digest == sim.model.digest


def test_a_recording_loops_and_ignores_nonsense():
    player = play(STORED / "run-2.npz")
    player.pass_time(0.131)
    assert player.index == 1
    for nonsense in (np.nan, np.inf):
        player.scrub(nonsense), player.choose_world(nonsense), player.move_slider(0, nonsense)
    assert (player.index, player.world, player.is_playing) == (1, 0, True)
    player.scrub(1e30), player.choose_world(7), player.pass_time(0.05)
    assert (player.index, player.world, player.is_playing) == (4, 1, False)


def test_a_joints_slider_poses_followers_too_and_an_actuators_drives_them():
    builder = sf.Builder(gravity=(0, 0, 0))
    for name in ("last", "middle", "first"):
        builder.add_body(name, mass=1, inertia=(1, 1, 1))
        builder.add_joint(name, "prismatic", limits=(-1, 1) if name == "first" else None)
    builder.add_coupling("last", "middle", (0, 3))
    builder.add_coupling("middle", "first", (0, 2))
    builder.add_actuator("first", "position", kp=4000, kd=400, gear=2)
    player = Player(LiveRobot(builder.build()))
    assert player.source.joint_sliders == {2: ("first", -1, 1, 0.01)}
    assert player.source.sliders == [("first", -2, 2, 0.01)]  # through its gear
    player.pose_joint(2, 50), player.pose_joint(2, np.nan), player.move_slider(0, np.nan)
    assert player.frame.poses[1:, 2].tolist() == [6, 2, 1]
    assert player.source.slider_values.tolist() == [2]
    player.toggle(), player.move_slider(0, 0.5)
    assert player.frame.poses[3, 2] == 1
    assert player.record(2.0)[-1].poses[3, 2] == pytest.approx(0.25, abs=0.01)


def test_a_live_history_is_bounded_and_branches(monkeypatch):
    monkeypatch.setattr(player_module, "MAX_LIVE_FRAMES", 6)
    player = play("cartpole")
    player.toggle(), player.pass_time(0.081), player.pass_time(0.08)
    assert (len(player.frames), player.frame.time) == (6, pytest.approx(0.16))
    player.scrub(1), player.toggle(), player.pass_time(0.02)
    assert (len(player.frames), player.frame.time) == (3, pytest.approx(0.1))


def test_a_live_world_stops_when_it_is_flagged():
    player = Player(LiveRobot(sf.load("cartpole").replace(gravity=[1e14, 0, 0])))
    player.toggle(), player.pass_time(0.1)
    assert player.frame.flag and not player.is_playing and np.isfinite(player.frame.poses).all()
    player.restart()
    assert not player.frame.flag


@pytest.mark.parametrize("command", [(0.6, 0), (0, -0.3)])
def test_a_policy_follows_its_sliders(command):
    player = stored_policy()
    for number, value in enumerate((*command, 0)):
        player.move_slider(number, value)
    frames, model = player.record(3.0), player.source.model
    travel = (frames[-1].poses - frames[50].poses)[model.joint_body[0], :2]
    np.testing.assert_allclose(travel / 2.0, command, atol=0.15)
    lift = np.mean([x.touches.forces[:, 2].sum() for x in frames[50:]])
    assert lift == pytest.approx(9.81 * model.body_mass.sum(), rel=0.1)


class ObedientSled(Sled):
    def randomise(self, random):
        return {"body_offset": [[0, 0, 0], [0, random.uniform(0, 1), 0]]}

    def reset(self, random):
        return Start(memory={"effort": 0.0, "command": random.uniform(2, 3, 1)})

    def act(self, world, action):
        return 200 * (world.memory["command"] - world.q) - 40 * world.v


def test_any_task_with_a_command_gets_sliders_and_what_may_mislead_is_said(tmp_path):
    task = ObedientSled(episode_steps=200)
    tensors = {f"policy.{name}": x for name, x in Policy(2, [4], 1).state_dict().items()}
    settings, interface = {"policy_layers": [4], "samples": 9}, interface_of(Runner(task))
    Run("sled", {}, "ppo", 0, settings, interface, tensors=tensors).save(tmp_path)
    with (
        pytest.warns(sf.SurefootWarning, match="trained on only 0 of its 9 samples"),
        pytest.warns(sf.SurefootWarning, match="randomises body_offset, but the model's own"),
    ):
        player = play(tmp_path, task=task)
    (slider,) = player.source.sliders
    assert (slider.lower, slider.upper) == pytest.approx((2, 3), abs=0.05)
    player.move_slider(0, 2.25)
    assert player.record(2.0)[-1].poses[1, 0] == pytest.approx(2.25, abs=0.01)


def test_a_training_folder_may_have_a_built_in_robots_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cartpole").mkdir()
    assert play("cartpole").source.model.name == "cartpole"
    shutil.copytree(STORED / "training-1", tmp_path / "cartpole", dirs_exist_ok=True)
    assert isinstance(stored_policy("cartpole").source, LivePolicy)


def test_a_robot_starts_in_its_first_keyframe_and_takes_its_timestep(tmp_path):
    keys = '<key name="first" qpos="0.5" qvel="-2"/><key name="home" qpos="0.1"/>'
    player = play(
        write_mjcf(tmp_path, ARM, f'<option timestep="0.003"/><keyframe>{keys}</keyframe>')
    )
    assert player.frame.q[0] == 0.5 and player.source.period == pytest.approx(0.021)
    # It has no actuator, so nothing holds it.
    assert player.record(0.21)[-1].memory.q[0, 0] == pytest.approx(0.5 - 2 * 0.21, abs=1e-5)


def test_a_keyframe_that_breaks_a_coupling_is_not_changed():
    builder = sf.Builder()
    for name in ("follower", "leader"):
        builder.add_joint(builder.add_body(name, mass=1), "prismatic")
    builder.add_coupling("follower", "leader")
    builder.add_keyframe("apart", q={"follower": 0.5, "leader": 0.25})
    assert Player(LiveRobot(builder.build())).frame.poses[1:, 2].tolist() == [
        0.5,
        0.25,
    ]


def played_beside_mujoco(path, seconds, player=None):
    """The worst difference in q, with MuJoCo holding the controls of the first keyframe."""
    twin = mujoco.MjModel.from_xml_path(str(path))
    mujoco.mj_resetDataKeyframe(twin, data := mujoco.MjData(twin), 0)
    worst = 0
    for frame in (player or play(path)).record(seconds):
        while data.time < frame.time - 1e-9:
            mujoco.mj_step(twin, data)
        worst = max(worst, np.abs(frame.memory.q[0] - data.qpos).max())
    return worst


def test_an_arm_plays_with_its_own_servos_and_its_keyframes_controls(tmp_path):
    path = servo_arm(tmp_path)
    assert played_beside_mujoco(path, 1.0) < 2e-3
    sf.load(path).save(tmp_path / "arm.npz")
    assert played_beside_mujoco(path, 1.0, play(tmp_path / "arm.npz")) < 2e-3


def test_posing_moves_the_targets_through_gears_tendons_ranges_and_integrators(tmp_path):
    player = play(servo_arm(tmp_path))
    rest = player.record(1.0)[-1].memory.q[0]
    for joint, value in enumerate(np.add(rest, [-0.6, 0.3, -0.02, -0.02])):
        player.pose_joint(joint, value)
    moved = player.record(3.0)[-1].memory.q[0] - rest
    assert moved == pytest.approx([-0.6, 0.3, -0.02, -0.02], rel=0.03)


@pytest.mark.parametrize("entry", ["command", "python"])
def test_a_robot_with_motors_stands_in_its_keyframe(tmp_path, entry):
    path = motor_dog(tmp_path)
    player = play(path) if entry == "command" else Player(view._source(sf.load(path), None, 0.02))
    q = np.array([frame.memory.q[0] for frame in player.record(2.0)])
    assert q[0] == pytest.approx(sf.load(path).keyframe_q[0])
    assert np.abs(q - q[0])[:, :7].max() < 0.03


def test_control_replaces_the_actuators(tmp_path):
    path = motor_dog(tmp_path)
    heights = [
        play(path, loading={"control": control}).record(1.0)[-1].memory.q[0, 2]
        for control in ("position", "torque")
    ]
    assert heights[0] > 0.25 and heights[1] < 0.15


def test_a_policy_goes_on_into_its_next_episode():
    player = stored_policy(world=3)
    frames = player.record(20.1)
    reach = [frames[k].poses[player.source.model.joint_body[0], :2] for k in (1000, 1001)]
    assert np.linalg.norm(reach[0]) > 3 and np.linalg.norm(reach[1]) == 0
    ending = "Episode 1 ended after 20.0 s: its time was up."
    assert [frames[k].note for k in (500, 1000)] == ["Episode 1, 10.0 of 20 s.", ending]
    assert frames[-1].note == f"Episode 2, 0.1 of 20 s. {ending}"


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (STORED / "state-1.npz", {}, "holds a state"),
        (STORED, {}, "the folder that `surefoot train` wrote"),
        ("walk.html", {}, "is a web page.*open it in a browser"),
        ("walk.gif", {}, "is a picture or a film"),
        ("gone.npz", {}, "cannot read gone.npz"),
        ("quadrupde", {}, "built-in robot"),
        ("cartpole", {"task": "x"}, "--task has no meaning"),
        ("cartpole", {"world": 1}, "world must be"),
        (STORED / "run-2.npz", {"loading": {"ground": True}}, "--ground has no meaning"),
        (STORED / "run-2.npz", {"robot": "cartpole"}, "holds its own model"),
        (STORED / "run-1.npz", {"robot": "quadruped"}, r"shape \(T, worlds, 12\)"),
    ],
)
def test_a_wrong_source_is_refused(source, options, message):
    with pytest.raises(sf.SurefootError, match=message):
        play(source, **options)


@pytest.mark.parametrize("name", ["q", "time", "ctrl", "model/body_mass"])
def test_a_damaged_run_is_refused(tmp_path, name):
    with np.load(STORED / "run-2.npz") as good:
        np.savez(tmp_path / "bad.npz", **{**good, name: good[name][1:]})
    with pytest.raises(sf.FileError, match="damaged"):
        play(tmp_path / "bad.npz")
