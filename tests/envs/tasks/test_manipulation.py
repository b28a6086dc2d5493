"""What is worked out from an arm and from a hand, and the tasks that take them."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import surefoot as sf
from surefoot.envs import make_task, make_torch
from surefoot.envs.robots.default_arm import default_arm
from surefoot.envs.robots.default_hand import default_hand
from surefoot.envs.robots.hand import Hand
from surefoot.envs.runner import Runner
from surefoot.learn.mujoco_engine import MujocoEngine


def exported(builder, tmp_path):
    builder.build().export(path := tmp_path / "robot.xml")
    return path


def test_an_arms_file_gives_its_gripper_and_a_pose_that_points_down(tmp_path):
    arm = make_task("pick", robot=exported(default_arm(), tmp_path)).arm
    assert (arm.hand, arm.opened[-1], arm.closed[-1]) == ("hand", 0.04, 0)
    assert arm.opening == pytest.approx(0.08, abs=1e-3)
    np.testing.assert_allclose(arm.grip.position, [0, 0, 0.05 + 0.056 - 0.016], atol=1e-3)
    sim = sf.Simulator(arm.model, dtype="float64")
    now = sim.measure(sim.state(), outputs=["body_position:hand", "body_rotation:hand"])
    np.testing.assert_allclose(now["body_position:hand"][0, :2], arm.centre, atol=1e-3)
    assert sf.ops.rotate(now["body_rotation:hand"][0], [0, 0, 1])[2] < -0.9999


def test_robots_that_do_not_suit_are_refused(tmp_path):
    with pytest.raises(sf.ModelError, match="a single arm"):
        make_task("pick", robot=exported(default_hand(), tmp_path))
    with pytest.raises(sf.ModelError, match="only revolute joints"):
        make_task("spin", robot="cartpole")
    with pytest.raises(sf.ModelError, match="must end with a free joint 'box'"):
        make_task("pick", robot=default_arm().build())
    with pytest.raises(sf.ArgumentError, match="a Model stays as it is"):
        make_task("spin", robot=make_task("spin").robot, rotation=(0, 1, 0, 0))
    with pytest.raises(sf.ModelError, match="turn its palm up"):
        make_task("spin", rotation=(0, 1, 0, 0))


def scripted_pick(parts, steps):
    """Hover over the box and turn to it, go down, close, and carry it."""
    action, (cos, sin) = np.zeros((len(parts["grip"]), 5)), parts["box_turn"].T
    if steps < 22:
        action[:, :3] = 15 * (parts["grip_to_box"] + [0, 0, 0.08 * (steps < 9)])
        action[:, 3] = 0.5 * np.arctan2(sin, cos)
    else:
        action[:, :3] = (15 * parts["box_to_target"]).clip(-0.7, 0.7)
    action[:, 4] = 1 if steps < 18 else -1
    return action.clip(-1, 1)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["surefoot", "mujoco"])
def test_a_script_picks_boxes_of_every_size_in_both_engines(engine):
    runner = Runner(make_task("pick", noise=0.0, episode_steps=45))
    worlds = runner.begin(runner.identities(0, 12))
    sizes = (
        2
        * runner.parameters(worlds)["shape_size"][:, runner.physics.model.shape_names.index("box")]
    )
    assert sizes.min() > 0.03 and sizes.max() < 0.052 and np.ptp(sizes, axis=0).min() > 0.01
    step = MujocoEngine(runner, worlds).step if engine == "mujoco" else runner.step
    for steps in range(45):
        taken = step(
            worlds,
            scripted_pick(runner.traced.observation.split(np.asarray(worlds.observation)), steps),
        )
        worlds, report = taken.after, runner.traced.report.split(np.asarray(taken.report))
        assert (report["weight/success_rate"] == (steps == 44)).all()
        assert steps > 20 or not report["metric/success_rate"].any()
    q = runner.traced.state.split(np.asarray(worlds.state))["q"]
    assert np.linalg.norm(q[:, -10:-7] - q[:, -3:], axis=1).max() < 0.01 and q[:, -8].min() > 0.1
    assert report["metric/success_rate"].all()


def thrown(env, spin, rotations=None):
    """Take a step with the cube in the air just above its place, and give the step."""
    env.reset(0)
    start = env.snapshot()
    parts = env.runner.traced.state.split(start["state"])
    parts["q"][:, -5] += 0.025
    parts["v"][:, -3:] = spin
    if rotations is not None:
        parts["q"][:, -4:] = np.roll(rotations.as_quat(), 1, axis=1)
    if "memory/goal" in parts:
        parts["memory/goal"][:] = [1, 0, 0, 0]
    env.restore(start)
    return env.step(torch.zeros(env.num_envs, env.action_size))


@pytest.mark.slow
def test_turns_are_counted_about_the_vertical_and_a_cubes_24_rotations_look_alike():
    env = make_torch("spin", 24, noise=0.0, pushes=0.0, randomisation=0.0)
    rotations = Rotation.from_euler("z", 0.3) * Rotation.create_group("O")
    step = thrown(env, rotations.inv().apply([0, 0, 2.0]), rotations)
    np.testing.assert_allclose(
        env.info(step.report)["metric/turns"], 2 * 0.05 / (2 * np.pi), rtol=1e-3
    )
    shape = env.runner.traced.observation.split(step.observation)["cube_shape"].numpy()
    assert np.ptp(shape, axis=0).max() < 1e-4
    assert shape[0, 0] == pytest.approx(np.cos(0.4) ** 4 + np.sin(0.4) ** 4, abs=1e-4)


@pytest.mark.slow
def test_a_goal_that_is_reached_counts_and_is_replaced():
    env = make_torch("spin", 2, goal="pose", noise=0.0, pushes=0.0, randomisation=0.0)
    step = thrown(env, 0.0, Rotation.from_rotvec([[0, 0, 0.35], [0, 0, 0.45]]))
    assert env.info(step.report)["metric/goals_reached"].tolist() == [1, 0]
    errors = env.runner.traced.observation.split(step.observation)["goal_error"].numpy()
    assert np.linalg.norm(errors[0]) > 0.5
    np.testing.assert_allclose(errors[1], [0, 0, -0.45], atol=1e-4)


def test_a_finger_touches_the_others_by_its_bulk_and_not_by_a_wide_thin_plate():
    builder = default_hand()
    tilted = {"rotation": (0.9, 0.3, 0.3, 0), "position": (0, 0, 0.02)}
    builder.add_shape("finger1_tip", "box", (0.025, 0.025, 0.001), name="plate", **tilted)
    builder.add_particle("held", (0, 0, 1))
    model = Hand(builder.build(), 12).with_few_pairs()
    plate, (tip, palm) = (
        model.shape("plate").id,
        (
            np.flatnonzero(model.shape_body == model.body(name).id)[0]
            for name in ("finger1_tip", "palm")
        ),
    )
    touch = (model.shape_group[:, None] & model.shape_mask) > 0
    touch |= touch.T
    assert np.flatnonzero(touch[plate]).tolist() == [model.nshape - 1]
    assert touch[tip, palm] and touch[tip].sum() == 8 + 2
