"""What the page's controls do, without a browser."""

import threading
from dataclasses import dataclass

import mujoco
import numpy as np
import pytest

import surefoot as sf
from deformable_scenes import CLOTH, sheet
from keyframed import motor_dog, servo_arm
from mjcf_text import ARM, write_mjcf
from robots import menagerie, random_q
from surefoot import view
from surefoot.envs import Aim, Start, make_task
from surefoot.envs.runner import Runner
from surefoot.geometry.pose import rotation_vector
from surefoot.learn.networks import Policy
from surefoot.learn.run import Run, interface_of
from surefoot.view.drag import Mobility
from surefoot.view.live_robot import LiveRobot
from surefoot.view.opening import open_source
from surefoot.view.player import Player
from surefoot.view.plots import signals
from surefoot.view.source import Slider
from surefoot.view.standing import with_standing_keyframe
from tasks import Sled


def floating_box():
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_joint(builder.add_body("box", position=(0, 0, 1)), "free")
    builder.add_shape("box", "box", (0.1, 0.15, 0.2))
    return builder.build()


def served(viewer, request=lambda: None):
    """Once the viewer's thread has served a request, and drawn what came of it."""
    for each in (request, lambda: None):
        viewer._requests.put(each)
        viewer._requests.put((done := threading.Event()).set)
        assert done.wait(120)


def test_mobility_is_that_of_the_simulator():
    sim = sf.Simulator(model := menagerie(), dtype="float64")
    state = sim.state(q=random_q(model, np.random.default_rng(0), 1))
    mobility, mass, body = Mobility(model, state.q[0]), sim.mass_matrix(state)[0], model.nbody - 1
    jacobian = sim.body_jacobian(state, model.body_names[body], model.body_com[body])[0]
    (forces := np.zeros((model.nbody, 6)))[body] = 1, 2, 3, 4, 5, 6
    answers = np.linalg.solve(mass, jacobian.T)
    np.testing.assert_allclose(mobility.acceleration(forces), answers @ forces[body], atol=1e-6)
    found = mobility.inverse_inertia(body, model.body_com[body])
    np.testing.assert_allclose(found, jacobian @ answers, atol=1e-6)


def test_a_drag_brings_the_grabbed_point_to_the_pointer_and_lets_go():
    player, corner = Player(LiveRobot(floating_box())), np.array([0.1, 0.15, 0.2])
    player.grab(1, np.add(corner, [0, 0, 1])), player.pull(target := np.array([0.5, 0.3, 1.4]))
    player.pull(np.full(3, np.nan))
    assert player.is_playing
    last = player.record(6.0)[-1]
    np.testing.assert_allclose(last.pose(1).apply(corner), target, atol=0.02)
    player.pull(np.array([5.0, 0, 1])), player.release()
    np.testing.assert_allclose(player.record(6.5)[-1].v[:3], last.v[:3], atol=1e-5)


def test_a_twist_turns_a_body_like_a_trackball_and_leaves_it_in_place():
    player, point = Player(LiveRobot(floating_box())), np.array([0, -0.15, 1])
    player.grab(1, point, eye=point - [0, 2, 0]), player.pull(np.add(point, [0.1, 0, 0]))
    pose = player.record(3.0)[-1].pose(1)
    np.testing.assert_allclose(rotation_vector(pose.rotation), [0, 0, 0.5], atol=0.01)
    np.testing.assert_allclose(pose.position, [0, 0, 1], atol=1e-5)


def test_a_drag_lifts_a_cloth_by_its_corner():
    builder = sf.Builder()
    builder.add_ground()
    builder.add_cloth("cloth", *sheet(6, 0.3, (0, 0, 0.002)), **CLOTH)
    player = Player(LiveRobot(model := builder.build()))
    corner = player.frame.poses[body := int(model.vertex_body[0]), :3]
    player.grab(body, corner), player.pull(np.add(corner, [0, 0, 0.5]))
    last = player.record(1.0)[-1]
    assert not last.flag and 0.15 < last.poses[body, 2] < 0.5


def test_a_handle_moves_a_mocap_body_in_a_pause_and_in_play(tmp_path):
    world = """<body name="hand" mocap="true" pos="0 0 1"/>
      <body name="load" pos="0 0 0.8"><freejoint/><geom size="0.05"/></body>"""
    rest = """<equality><weld body1="hand" body2="load"/></equality>
      <keyframe><key mpos="0 0 1.01"/></keyframe>"""
    player = Player(LiveRobot(sf.load(write_mjcf(tmp_path, world, rest))))
    assert player.frame.poses[1, 2] == pytest.approx(1.01)
    player.move_mocap(0, np.array([0.1, 0, 1, 2, 0, 0, 0]))
    player.move_mocap(0, np.full(7, np.nan)), player.move_mocap(0, np.zeros(7))
    assert player.frame.poses[1] == pytest.approx([0.1, 0, 1, 1, 0, 0, 0])
    player.toggle(), player.move_mocap(0, np.array([0.1, 0.2, 1, 1, 0, 0, 0]))
    assert player.record(1.0)[-1].poses[2, :3] == pytest.approx([0.1, 0.2, 0.8], abs=0.005)


def test_actuators_sliders_are_the_files_own_controls(tmp_path):
    player = Player(LiveRobot(sf.load(path := servo_arm(tmp_path))))
    assert [slider[1:3] for slider in player.source.sliders[1:]] == [(-1, 1), (0, 255)]
    twin = mujoco.MjModel.from_xml_path(str(path))
    mujoco.mj_resetDataKeyframe(twin, data := mujoco.MjData(twin), 0)
    data.ctrl = 0.2, 0.5, 40
    for number, value in enumerate(data.ctrl):
        player.move_slider(number, value)
    mujoco.mj_step(twin, data, 1000)
    np.testing.assert_allclose(player.record(1.0)[-1].q, data.qpos, atol=2e-3)


def test_motors_that_are_not_held_take_their_own_controls(tmp_path):
    held = LiveRobot(sf.load(motor_dog(tmp_path)))
    assert [x[1:3] for x in held.sliders[:2]] == [(-1, 3), (32, 108)]  # the knee has a gear
    player = Player(held.holding_motors(False))
    assert [x[1:3] for x in player.source.sliders[:2]] == [(-20, 24), (-1, 0.5)]
    assert player.record(1.0)[-1].q[2] < 0.15


def test_any_keyframe_starts_with_servos_that_hold_it(tmp_path):
    rest = """<actuator><motor joint="j" ctrlrange="-50 50"/></actuator><keyframe>
      <key name="a" qpos="0.5"/><key name="b" qpos="-0.25"/></keyframe>"""
    world = '<body><joint name="j" damping="1"/><geom size="0.1" pos="0.2 0 0"/></body>'
    player = Player(LiveRobot(sf.load(write_mjcf(tmp_path, world, rest))))
    for name, q in (("b", -0.25), ("unknown", -0.25), ("a", 0.5)):
        player.choose_keyframe(name), player.restart()
        assert player.frame.q[0] == q and player.record(0.5)[-1].q[0] == pytest.approx(q, abs=1e-4)


def test_a_quadruped_that_is_freed_starts_standing_and_keeps_its_default_pose():
    options = {"floating": True, "ground": True}
    player = Player(open_source("quadruped", {}, options))
    first, last = player.frame, player.record(4.0)[-1]
    assert last.pose(1).matrix[2, 2] > 0.99
    assert last.q[:3] == pytest.approx(first.q[:3], abs=0.04) and len(last.touches.points) == 4
    player.choose_keyframe("default")
    assert player.frame.q == pytest.approx(sf.load("quadruped", **options).default_q)
    assert not with_standing_keyframe(floating_box()).keyframe_names


def test_the_arrow_keys_step_through_the_past_and_into_the_future():
    player = Player(LiveRobot(sf.load("cartpole")))
    player.toggle()
    times = []
    for frames in (-1, 1, 1, -1, 1, 1):
        player.step(frames)
        times.append(player.frame.time)
    assert times == pytest.approx([0, 0.02, 0.04, 0.02, 0.04, 0.06]) and not player.is_playing


def test_the_real_time_factor_falls_when_physics_cannot_keep_up():
    player = Player(LiveRobot(sf.load("cartpole")))
    player.toggle()
    for seconds, factor in ((0.04, 1.0), (0.4, 0.25)):  # it takes at most 5 frames at once
        for _ in range(20):
            player.pass_time(seconds)
        assert player.real_time_factor == pytest.approx(factor, rel=0.05)


@pytest.mark.parametrize(
    ("ends", "expected"),
    [((-0.993, 0.993), (-1, 1, 0.01)), ((0, 0.04), (0, 0.04, 1e-4)), ((2, 2), (2, 2, 0.01))],
)
def test_a_slider_ends_at_round_numbers(ends, expected):
    assert Slider.spanning("x", *ends)[1:] == expected


def test_a_reload_shows_the_changed_file_or_keeps_the_old_one(tmp_path):
    keys = '<keyframe><key name="a" qpos="0.1"/><key name="b" qpos="{}"/></keyframe>'
    path = write_mjcf(tmp_path, ARM, keys.format(0.25))
    with view.Viewer(Player(open_source(str(path), {}, {})), "visual", "127.0.0.1", 0) as viewer:

        def reload():
            viewer._panel._reload(viewer._player.source.reopen())

        served(viewer, lambda: viewer._player.choose_keyframe("b"))
        write_mjcf(tmp_path, ARM, keys.format(0.5))
        served(viewer, reload)
        assert viewer._player.frame.q[0] == 0.5
        path.write_text("<mujoco><worldbody>")
        served(viewer, reload)
        assert viewer._player.frame.q[0] == 0.5


def test_a_reload_keeps_the_camera_while_the_file_has_it(tmp_path):
    path = write_mjcf(tmp_path, f'<camera name="eye"/>{ARM}')
    with view.Viewer(Player(open_source(str(path), {}, {})), "visual", "127.0.0.1", 0) as viewer:
        viewer._display.camera = "eye"
        for expected in ("eye", "(free)"):
            served(viewer, lambda: viewer._panel._reload(viewer._player.source.reopen()))
            assert viewer._scene._cameras._shown == expected
            write_mjcf(tmp_path, ARM)


def test_joints_and_sensors_can_be_plotted(tmp_path):
    world = '<body><joint name="j" type="slide"/><geom size="0.1"/><site name="s"/></body>'
    rest = '<sensor><velocimeter name="speed" site="s"/></sensor>'
    player = Player(LiveRobot(sf.load(write_mjcf(tmp_path, world, rest))))
    last = player.record(1.0)[-1]
    found = {label: read(last).tolist() for label, read in signals(player.source, last).items()}
    assert found == {
        "sensor: speed": pytest.approx([0, 0, -9.81], abs=1e-3),
        "position: j": pytest.approx([-9.81 / 2], abs=0.02),
        "velocity: j": pytest.approx([-9.81], abs=1e-3),
    }


@dataclass
class AimingSled(Sled):
    radius = 0.1

    def reset(self, random):
        return Start(v=[1.0], memory={"effort": 0.0, "goal": np.array([2.0, 0, 0])})

    def act(self, world, action):
        return 0 * action

    def reward(self, world):
        return {"one": 1.0, "place": world.q[0]}

    def terminated(self, world):
        return world.time > 0.19

    def aim(self, q, memory, steps):
        return Aim(memory["goal"], self.radius, q=[steps])


def test_a_policy_shows_its_aim_its_reward_terms_and_why_it_ended(tmp_path):
    task = AimingSled(episode_steps=200)
    tensors = {f"policy.{name}": x for name, x in Policy(2, [4], 1).state_dict().items()}
    settings, interface = {"policy_layers": [4], "samples": 0}, interface_of(Runner(task))
    Run("sled", {}, "ppo", 0, settings, interface, tensors=tensors).save(tmp_path)
    player = Player(open_source(str(tmp_path), {"task": task}, {}))
    frames = player.record(0.3)
    assert frames[3].aim.position.tolist() == [2, 0, 0] and frames[3].aim_poses[1, 0] == 3
    read = signals(player.source, frames[0])
    assert read["reward: place"](frames[3]) == frames[3].q > 0
    assert read["reward"](frames[3]) == pytest.approx(1 + frames[3].q)
    assert "Episode 1 ended after 0.2 s: the task terminated it" in frames[-1].note
    task.radius = -1
    with pytest.raises(sf.ArgumentError, match="aim's radius must be positive"):
        player.restart()


def test_the_built_in_tasks_say_what_they_aim_at():
    def aim_of(name, memory, steps=0, **options):
        task = make_task(name, **options)
        return task, task.aim(task.physics().model.default_q, memory, steps)

    assert list(aim_of("drone", {"waypoint": np.array([1, 2, 3])})[1].position) == [1, 2, 3]
    assert list(aim_of("rover", {"waypoint": np.array([4, 8])})[1].position[:2]) == [4, 8]
    task, aim = aim_of("track", {"first_frame": 10.0}, 5)
    assert aim.q.tolist() == task.constants()["clip_q"][15]
    goal = np.array([0.0, 1, 0, 0])
    assert aim_of("spin", {"goal": goal}, goal="pose")[1].q[-4:].tolist() == goal.tolist()
    assert aim_of("spin", {})[1] is None


def test_a_loop_of_ones_own_is_shown_and_feels_a_drag():
    sim = sf.Simulator(floating_box())
    state = sim.state(2)
    with view.launch_passive(sim, state, real_time=False, world=1, port=0) as viewer:
        player, target = viewer._player, np.array([0.3, 0, 1])
        player.grab(1, np.array([0.0, 0, 1])), player.pull(target)
        for _ in range(400):
            state = sim.step(state, forces=viewer.forces)
            viewer.sync(state, plots={"height": state.q[1, 2]})
        np.testing.assert_allclose(state.q[:, :3], [[0, 0, 1], target], atol=1e-3)
        assert player.catch_up() and player.frame.time == pytest.approx(2.0)
        assert signals(player.source, player.frame)["height"](player.frame) == pytest.approx([1])
    assert not viewer.is_running


def test_a_loops_plot_begins_with_its_first_reading():
    sim = sf.Simulator(floating_box())
    with view.launch_passive(sim, state := sim.state(), real_time=False, port=0) as viewer:
        viewer.sync(sim.step(state), plots={"height": 3.0})
        served(viewer, viewer._player.catch_up)
        served(viewer, lambda: viewer._panel.plots.add("height"))
        times, heights = viewer._panel.plots._plots["height"][1].data
        assert times == pytest.approx([sim.dt]) and heights.tolist() == [3]


def test_forces_that_a_loop_adds_last_for_one_step():
    sim = sf.Simulator(floating_box())
    with view.launch_passive(sim, state := sim.state(), real_time=False, port=0) as viewer:
        viewer.forces += 1
        viewer.sync(state)
        assert not viewer.forces.any()


def test_a_paused_page_holds_the_loop_until_a_step_or_the_end():
    sim = sf.Simulator(floating_box())
    with view.launch_passive(sim, state := sim.state().squeeze(), port=0) as viewer:
        viewer._player.step(1)
        viewer.sync(state)
        (loop := threading.Thread(target=viewer.sync, args=[state])).start()
        served(viewer)
        assert loop.is_alive()
    loop.join(60)
    assert not loop.is_alive()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"state": np.zeros(7)}, "state must be a State"),
        ({"state": sf.Simulator(sf.load("cartpole")).state()}, "not one of the model"),
        ({"state": sf.Simulator(floating_box()).state(3)}, "began with 1 worlds, not 3"),
        ({"ctrl": [1, 2]}, "ctrl must have shape"),
        ({"plots": [1]}, "plots must be a dict"),
        ({"plots": {"a": "b"}}, r"plots\['a'\]"),
    ],
)
def test_sync_names_a_wrong_argument(arguments, message):
    sim = sf.Simulator(floating_box())
    with (
        view.launch_passive(sim, sim.state(), port=0) as viewer,
        pytest.raises(sf.ArgumentError, match=message),
    ):
        viewer.sync(**{"state": sim.state()} | arguments)
