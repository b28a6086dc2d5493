import pickle
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import DictInfoToList
from stable_baselines3.common import env_checker
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

import surefoot as sf
from kernels import assert_same_bits
from surefoot import envs
from surefoot.envs.adapters import gymnasium_env
from surefoot.envs.registry import BUILT_IN
from tasks import Sled

SLED, WALK = "tests/Sled-v0", "surefoot/QuadrupedWalk-v0"
envs.register(SLED, Sled, reach=0.8, masses=(1, 3))
ACTIONS = np.random.default_rng(0).uniform(-1, 1, (30, 5, 1)).astype("f4")


# Stable-Baselines3 warns of any observation that has two axes.
@pytest.mark.filterwarnings("error", "ignore:.*depth has an unconventional shape")
@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.slow
def test_both_libraries_checkers_pass(name):
    id = f"surefoot/{BUILT_IN[name].partition(':')[2]}-v0"
    check_env(gymnasium.make(id).unwrapped)
    env_checker.check_env(gymnasium.make(id))


@pytest.mark.parametrize("mode", AutoresetMode)
def test_each_autoreset_mode_equals_gymnasiums_own(mode):
    native = gymnasium.make_vec(SLED, 5, autoreset_mode=mode)
    reference = SyncVectorEnv([partial(gymnasium.make, SLED)] * 5, autoreset_mode=mode)
    assert isinstance(native, gymnasium_env.TaskVectorEnv)
    assert_same_bits(*(env.reset(seed=[3, 4, 5, 6, 7])[0] for env in (native, reference)))
    ends = np.zeros(2)
    for action in ACTIONS:
        (*found, info), (*expected, expected_info) = native.step(action), reference.step(action)
        for a, b in zip(found, expected, strict=True):
            np.testing.assert_array_equal(a, b)
        for ours, theirs in (
            (info, expected_info),
            (info.get("final_info"), expected_info.get("final_info")),
        ):
            if theirs and (mask := theirs.get("_reward/near")) is not None:
                assert np.array_equal(ours["_reward/near"], mask)
                assert np.array_equal(ours["reward/near"][mask], theirs["reward/near"][mask])
        assert data_equivalence(info.get("final_obs"), expected_info.get("final_obs"))
        ends += found[2].any(), found[3].any()
        if mode is AutoresetMode.DISABLED and (ended := found[2] | found[3]).any():
            with pytest.raises(sf.SurefootError, match="reset_mask"):
                native.step(action)
            assert_same_bits(
                *(e.reset(options={"reset_mask": ended})[0] for e in (native, reference))
            )
    assert ends.all()


def test_the_native_vecenv_equals_stable_baselines_own():
    makers = [partial(gymnasium.make, SLED, first_world=world) for world in range(5)]
    native, reference = envs.make_sb3(SLED, 5), DummyVecEnv(makers)
    native.seed(7)
    reference._seeds = [7] * 5
    assert_same_bits(native.reset(), reference.reset())
    returns, kinds = np.zeros(5), set()
    for action in ACTIONS:
        (*found, infos), (*expected, expected_infos) = native.step(action), reference.step(action)
        for a, b in zip(found, expected, strict=True):
            assert_same_bits(a, b)
        returns += found[1]
        for world in np.flatnonzero(found[2]):
            for key in ("terminal_observation", "TimeLimit.truncated"):
                assert np.array_equal(infos[world][key], expected_infos[world][key])
            assert infos[world]["episode"]["r"] == pytest.approx(returns[world])
            assert infos[world]["episode"].keys() == {"r", "l", "t"}
            returns[world] = 0
            kinds.add(infos[world]["TimeLimit.truncated"])
    assert kinds == {True, False}


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_gymnasiums_wrapper_finds_the_same_infos(mode):
    def keys(env):
        env = DictInfoToList(env)
        env.reset(seed=[3, 4, 5, 6, 7])
        return [[info.keys() for info in env.step(action)[4]] for action in ACTIONS]

    reference = SyncVectorEnv([partial(gymnasium.make, SLED)] * 5, autoreset_mode=mode)
    assert keys(gymnasium.make_vec(SLED, 5, autoreset_mode=mode)) == keys(reference)


@pytest.mark.filterwarnings("error:.*Monitor")
def test_an_evaluation_gives_the_true_returns_when_rewards_are_normalised():
    class Idle:
        def predict(self, observation, **_):
            return np.zeros((2, 1)), None

    def score(env):
        env.seed(0)
        return evaluate_policy(Idle(), env)

    assert score(VecNormalize(envs.make_sb3(SLED, 2))) == score(envs.make_sb3(SLED, 2))


def test_a_vecenvs_options_are_for_one_reset():
    env = envs.make_sb3(SLED, 2)
    env.set_options({"a": 1})
    with pytest.raises(sf.ArgumentError, match="does not take the options"):
        env.reset()
    env.reset()


@pytest.mark.filterwarnings("ignore:.*render_mode")
@pytest.mark.slow
def test_subprocesses():
    env = make_vec_env(f"surefoot.envs:{WALK}", 2, seed=4, vec_env_cls=SubprocVecEnv)
    try:
        assert_same_bits(env.reset()[1], gymnasium.make(WALK).reset(seed=5)[0])
        assert np.isfinite(env.step(np.zeros((2, 12)))[1]).all()
    finally:
        env.close()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_flagged_world_is_truncated_and_reset_and_the_others_keep_their_bits(bad):
    def run(actions):
        env = gymnasium.make_vec(WALK, 8)
        env.reset(seed=0)
        return [env.step(action) for action in actions]

    actions = np.zeros((5, 8, 12))
    clean = run(actions)
    actions[2, 3, 0] = bad
    spoilt, others = run(actions), np.arange(8) != 3
    observation, reward, terminated, truncated, info = spoilt[2]
    assert truncated.tolist() == (~others).tolist() and not terminated.any() and reward[3] == 0
    assert info["status"][3] == sf.Status.BAD_CONTROL and "control" in info["failure"][3]
    assert_same_bits(observation[3], spoilt[1][0][3])
    assert not spoilt[3][3].any() and spoilt[4][1][3] != 0
    for step, expected in zip(spoilt, clean, strict=True):
        assert np.isfinite(step[0]).all() and np.isfinite(step[1]).all()
        assert_same_bits(step[0][others], expected[0][others])


def test_a_reward_that_is_not_finite_is_flagged_on_every_face():
    class Singular(Sled):
        def reward(self, world):
            return {"inverse": 1 / world.action[0]}

    single, batched = gymnasium_env.TaskEnv(Singular), envs.make_sb3(Singular, 2)
    single.reset(seed=0)
    _, reward, terminated, truncated, info = single.step(np.zeros(1))
    assert (reward, terminated, truncated, info["status"]) == (0, False, True, sf.Status.BAD_OUTPUT)
    batched.reset()
    _, rewards, dones, infos = batched.step(np.array([[0.0], [0.5]]))
    assert (rewards.tolist(), dones.tolist()) == ([0, 2], [True, False])
    assert infos[0]["TimeLimit.truncated"] and "not finite" in infos[0]["failure"]


@pytest.mark.parametrize(("most", "length"), [(3, 3), (50, 6)])
def test_max_episode_steps_only_shortens(most, length):
    env = gymnasium.make_vec(SLED, 1, reach=99.0, max_episode_steps=most)
    env.reset(seed=0)
    assert [env.step(ACTIONS[0, :1])[3][0] for _ in range(8)].index(True) == length - 1


def test_a_pickled_environment_goes_on_with_the_same_bits():
    env = gymnasium.make_vec(SLED, 5)
    env.reset(seed=0)
    env.step(ACTIONS[0])
    copy = pickle.loads(pickle.dumps(env))
    for action in ACTIONS:
        assert_same_bits(copy.step(action)[0], env.step(action)[0])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: gymnasium.make_vec(SLED, 2).step(ACTIONS[0, :2]), "call reset before step"),
        (lambda: gymnasium.make_vec(SLED, 2).step(ACTIONS[0]), r"must have shape \(2, 1\)"),
        (lambda: gymnasium.make_vec(SLED, 2).reset(seed=[1]), "must have 2 entries"),
        (lambda: gymnasium.make_vec(SLED, 2).reset(seed=-1), "seed must be at least 0"),
        (lambda: gymnasium.make_vec(SLED, 2).reset(options={"a": 1}), "does not take the options"),
        (lambda: gymnasium.make_vec(SLED, 2, autoreset_mode="next"), "unknown autoreset_mode"),
        (lambda: gymnasium.make_vec(SLED, 2, raech=1), "did you mean 'reach'"),
        (lambda: gymnasium.make_vec(SLED, 2, render_mode="human"), "unknown render_mode"),
        (lambda: envs.make_sb3(SLED, 0), "num_envs must be at least 1"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(sf.SurefootError, match=message):
        mistake()
