"""The tasks on Gymnasium's models, against Gymnasium's own environments."""

import warnings
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import mujoco
import numpy as np
import pytest
import torch

import surefoot as sf
import surefoot.envs
from surefoot.envs.tasks.hopper import Hopper

NAMES = ["Ant", "Hopper", "HalfCheetah", "Humanoid"]
pytestmark = pytest.mark.filterwarnings("ignore:.*settotalmass")


@pytest.fixture(scope="module", params=NAMES)
def pair(request):
    return gymnasium.make(f"surefoot/{request.param}-v0"), gymnasium.make(f"{request.param}-v5")


def ours_by_name(env, array):
    traced = env.unwrapped.batch.runner.traced
    return traced.state.split(
        np.asarray(env.unwrapped.batch.worlds.state)[0]
    ), traced.observation.split(array)


def test_the_models_load_whole_and_without_a_warning(pair):
    ours, theirs = (env.unwrapped for env in pair)
    with warnings.catch_warnings(action="error"):
        model = sf.load(Path(theirs.fullpath), strict=True, contact="mujoco")
    assert model.digest == ours.task.model.digest


def test_the_same_spaces_period_and_starts(pair):
    ours, theirs = pair
    assert ours.observation_space.shape == theirs.observation_space.shape
    assert ours.action_space.shape == theirs.action_space.shape
    assert ours.unwrapped.dt == pytest.approx(theirs.unwrapped.dt)
    motion = slice(5, ours.unwrapped.task.model.nq + ours.unwrapped.task.model.nv - 2)
    one, other = (np.array([env.reset(seed=k)[0][motion] for k in range(200)]) for env in pair)
    np.testing.assert_allclose(one.std(axis=0), other.std(axis=0), rtol=0.3)
    assert (np.abs(one.mean(axis=0) - other.mean(axis=0)) < 0.5 * other.std(axis=0)).all()


def test_gymnasium_sees_and_pays_the_same_for_our_states(pair):
    """Its formulas are given our state and our contact forces."""
    ours, theirs, rng = pair[0], pair[1].unwrapped, np.random.default_rng(0)
    ours.reset(seed=0), theirs.reset(seed=0)
    endings = 0
    for _ in range(400):
        action = rng.uniform(-1, 1, ours.action_space.shape).astype(np.float32)
        observation, reward, terminated, _, info = ours.step(action)
        state, parts = ours_by_name(ours, observation)
        theirs.data.ctrl = ctrl = action * theirs.action_space.high
        theirs.set_state(state["q"].astype(float), state["v"].astype(float))
        theirs.data.cfrc_ext[1:] = parts.get("contact", 0)
        np.testing.assert_allclose(observation, theirs._get_obs(), atol=2e-4, rtol=1e-4)
        assert reward == pytest.approx(theirs._get_rew(info["metric/speed"], ctrl)[0], abs=1e-4)
        assert terminated == (not getattr(theirs, "is_healthy", True))
        if terminated:
            endings, _ = endings + 1, ours.reset()
    assert endings or type(theirs).__name__ == "HalfCheetahEnv"


def test_the_speed_is_that_of_the_step(pair):
    ours, theirs, places = pair[0], pair[1].unwrapped, []
    ours.reset(seed=1)
    for _ in range(3):
        observation, *_, info = ours.step(np.ones(ours.action_space.shape))
        state = ours_by_name(ours, observation)[0]
        theirs.set_state(state["q"].astype(float), state["v"].astype(float))
        is_humanoid = type(theirs).__name__ == "HumanoidEnv"
        places.append(theirs.data.subtree_com[1, 0] if is_humanoid else state["q"][0])
    assert info["metric/speed"] == pytest.approx((places[2] - places[1]) / theirs.dt, abs=1e-4)


def test_a_standing_humanoids_contacts_are_as_mujoco_states_them():
    ours, theirs = gymnasium.make("surefoot/Humanoid-v0"), gymnasium.make("Humanoid-v5").unwrapped
    ours.reset(seed=0)
    for _ in range(14):
        observation = ours.step(np.zeros(17))[0]
    state, parts = ours_by_name(ours, observation)
    theirs.set_state(state["q"].astype(float), state["v"].astype(float))
    mujoco.mj_rnePostConstraint(theirs.model, theirs.data)
    touching = np.flatnonzero(parts["contact"].any(axis=1))
    assert touching.tolist() == np.flatnonzero(theirs.data.cfrc_ext[1:].any(axis=1)).tolist() != []
    for body in touching:  # the foot's one point gives the torque from the force
        sole = theirs.data.geom_xpos[theirs.model.body_geomadr[body + 1]] * [1, 1, 0]
        torque = np.cross(sole - theirs.data.subtree_com[1], parts["contact"][body, 3:])
        np.testing.assert_allclose(
            parts["contact"][body, :3], torque, atol=0.02 * np.abs(torque).max()
        )


@pytest.mark.parametrize("name", NAMES)
def test_only_training_disturbs_the_robot(name):
    plain = gymnasium.make(f"surefoot/{name}-v0").unwrapped.task
    ends = []
    for task in plain, plain.for_training():
        env = surefoot.envs.make_torch(task, 4)
        env.reset(seed=0)
        for _ in range(3):
            env.step(torch.zeros(4, env.action_size))
        ends.append(env.observation.numpy())
    assert not plain.robust and np.abs(ends[0] - ends[1]).max(axis=1).min() > 1e-3


def test_a_hopper_in_training_gains_nothing_by_sprinting():
    def forward_reward(task):
        task.speed = lambda world: 5.0
        return float(
            task.reward(SimpleNamespace(q=np.ones(6), v=np.ones(6), ctrl=np.ones(3)))["forward"]
        )

    assert (forward_reward(Hopper()), forward_reward(Hopper().for_training())) == (5.0, 2.0)
