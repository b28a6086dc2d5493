"""The arm that pushes a box."""

import gymnasium
import numpy as np
import pytest

import surefoot as sf
from surefoot.envs import make_task
from surefoot.envs.tasks.push import FINGER_STEP, PUSH_LENGTHS

WORLDS, STEPS = 32, 80


@pytest.fixture(scope="module")
def env():
    return gymnasium.make_vec("surefoot/ArmPush-v0", WORLDS, threads=1)


def lengths(vectors):
    return np.linalg.norm(vectors, axis=1, keepdims=True)


def play(env, controller):
    """The last observation and info of one episode, in which no world may be flagged."""
    observation, _ = env.reset(seed=0)
    for _ in range(STEPS):
        observation, _, _, truncated, info = env.step(controller(observation))
        assert not np.any(info.get("status", 0))
    assert truncated.all()
    return observation, info


def circle_and_push(observation):
    """Go round the box until it is between the finger and the target, and then close in."""
    to_box, miss = observation[:, 2:4] @ [1, 1j], observation[:, 4:6] @ [1, 1j]
    astray = np.angle(miss / to_box)
    radius = np.where(abs(astray) < 0.5, 0.03, 0.08)
    aim = to_box - radius * to_box / abs(to_box) * np.exp(1j * (1.5 * astray).clip(-0.5, 0.5))
    action = np.where(abs(miss) < 0.012, 0, 0.6 * aim / FINGER_STEP)
    return np.c_[action.real, action.imag]


def test_episodes_start_apart_and_in_every_direction(env):
    observation, _ = env.reset(seed=0)
    assert observation.shape == (WORLDS, 12) and env.single_action_space.shape == (2,)
    to_box, miss = observation[:, 2:4], observation[:, 4:6]
    assert lengths(to_box).min() > 0.079 and lengths(to_box).max() < 0.121
    assert PUSH_LENGTHS[0] <= lengths(miss).min() and lengths(miss).max() <= PUSH_LENGTHS[1]
    assert len(np.unique(miss > 0, axis=0)) == len(np.unique(to_box > 0, axis=0)) == 4


def test_an_arm_at_rest_moves_nothing_and_fails(env):
    first, _ = env.reset(seed=0)
    last, info = play(env, lambda _: np.zeros((WORLDS, 2)))
    assert last[:, :6] == pytest.approx(first[:, :6], abs=1e-3)
    assert not info["metric/success_rate"].any()


def test_random_actions_flag_no_world_and_leave_the_target_in_place(env):
    generator, (first, _) = np.random.default_rng(0), env.reset(seed=0)
    last, _ = play(env, lambda _: generator.choice([-1.0, 1.0], (WORLDS, 2)))
    before, after = (each[:, :6].reshape(-1, 3, 2).sum(axis=1) for each in (first, last))
    assert after == pytest.approx(before, abs=1e-5)


def test_a_scripted_controller_succeeds(env):
    observation, info = play(env, circle_and_push)
    assert info["metric/success_rate"].mean() > 0.9
    assert info["metric/final_distance"] == pytest.approx(lengths(observation[:, 4:6])[:, 0])


def test_a_tolerance_must_be_positive():
    with pytest.raises(sf.ArgumentError, match="tolerance"):
        make_task("push", tolerance=0)
