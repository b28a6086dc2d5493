"""Seeds mean what they do in Gymnasium's own `SyncVectorEnv`."""

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import surefoot as sf
import surefoot.envs

TASK = "surefoot/CartPoleSwingUp-v0"
MASK = np.array([True, False, True])


def both():
    return [gymnasium.make_vec(TASK, 3, mode) for mode in ("vector_entry_point", "sync")]


def test_each_kind_of_seed_gives_the_episodes_of_single_environments():
    ours, theirs = both()
    for seed, mask in [
        (7, None),
        (None, None),
        ([3, None, 3], None),
        (20, MASK),
        ([None, 1, 2], MASK),
        ([None] * 3, None),
    ]:
        found, expected = (
            env.reset(seed=seed, options=None if mask is None else {"reset_mask": mask})[0]
            for env in (ours, theirs)
        )
        assert_array_equal(found, expected)
        assert_array_equal(
            *(env.step(np.ones(env.action_space.shape))[0] for env in (ours, theirs))
        )


def test_stable_baselines_and_a_later_first_world_count_seeds_alike():
    expected = both()[1].reset(seed=5)[0]
    env = surefoot.envs.make_sb3(TASK, 3)
    env.seed(5)
    assert_array_equal(env.reset(), expected)
    later = gymnasium.make_vec(TASK, 2, first_world=1)
    assert_array_equal(later.reset(seed=np.int64(5))[0], expected[1:])


def test_a_first_list_draws_a_seed_for_each_none():
    one, other = (both()[0].reset(seed=[4, None, None])[0] for _ in range(2))
    assert_array_equal(one[0], other[0])
    assert len(np.unique([*one[1:], *other[1:]], axis=0)) == 4


@pytest.mark.parametrize("make", [gymnasium.make, lambda task: gymnasium.make_vec(task, 3)])
def test_episodes_follow_np_random(make):
    env = make(TASK)
    first, second = env.reset()[0], env.reset()[0]
    assert (first != second).any()
    assert_array_equal(env.reset(seed=env.np_random_seed)[0], first)
    assert_array_equal(env.reset()[0], second)

    def after_assigning(seed):
        env.np_random = np.random.default_rng(seed)
        return np.array([env.reset()[0] for _ in range(2)])

    assert_array_equal(after_assigning(1), after_assigning(1))
    assert (after_assigning(1) != after_assigning(2)).any()
    env.reset(seed=9)
    assert env.np_random.random() == np.random.default_rng(9).random()


def test_every_world_follows_an_assigned_generator_at_its_own_next_reset():
    def run(seed):
        env = both()[0]
        env.reset(seed=0)
        env.np_random = np.random.default_rng(seed)
        env.reset(options={"reset_mask": MASK})
        return env.reset(seed=[None] * 3)[0]

    assert_array_equal(run(1), run(1))
    assert (run(1) != run(2)).any(axis=1).all()


def test_worlds_stay_those_of_single_environments_across_autoresets():
    envs = [gymnasium.make_vec(TASK, 3, m, episode_steps=3) for m in ("vector_entry_point", "sync")]
    assert_array_equal(*(env.reset(seed=4)[0] for env in envs))
    for actions in np.random.default_rng(0).uniform(-1, 1, (9, *envs[0].action_space.shape)):
        assert_array_equal(*(env.step(actions)[0] for env in envs))


@pytest.mark.parametrize(
    ("seed", "message"),
    [([1, None], "must have 3 entries"), (-1, "seed"), ([1, None, 0.5], "seed"), ("123", "seed")],
)
def test_a_bad_seed_is_refused_and_changes_nothing(seed, message):
    env, twin = both()
    for each in (env, twin):
        each.reset(seed=0)
    with pytest.raises(sf.ArgumentError, match=message):
        env.reset(seed=seed)
    assert_array_equal(env.reset()[0], twin.reset()[0])
