"""`make_jax` has the bits of the other adapters, and the conventions of Brax."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import surefoot as sf
from emulated_gpu import EmulatedGpu
from jax_calls import assert_same_trees, natively
from kernels import assert_same_bits
from surefoot import envs
from surefoot.envs import randomness
from surefoot.envs.adapters import jax_seeds
from surefoot.envs.adapters.gymnasium_env import TaskVectorEnv
from tasks import PERIOD, Sled

OPTIONS = {"masses": (1.0, 3.0), "reach": 0.9, "noise": 0.1, "action_delay": (0.0, 0.03)}
ENV, WORLDS = envs.make_jax(Sled, threads=2, **OPTIONS), 40
KEYS = jax.vmap(jax.random.key)(7 + np.arange(WORLDS))
ACTIONS = np.random.default_rng(0).uniform(-1.2, 1.2, (15, WORLDS, 1)).astype("f4")


def episode(key, actions, env=ENV):
    def advance(state, action):
        return (state := env.step(state, action)), state

    return jax.lax.scan(advance, env.reset(key), actions)[1]


def test_a_key_is_hashed_as_its_seed_is():
    seeds = [0, 9, 10, 2**32, 10**19, 2**64 - 1, *(3**k for k in range(41))]
    words = np.array([divmod(seed, 2**32) for seed in seeds], np.uint32)
    expected = [randomness.seed_halves(seed) for seed in seeds]
    np.testing.assert_array_equal(jax_seeds.seed_halves(words), expected)


def test_episodes_have_gymnasiums_bits():
    found = natively(jax.vmap(episode, (0, 1), 1), KEYS, ACTIONS)
    mode = gymnasium.vector.AutoresetMode.SAME_STEP
    other = TaskVectorEnv(Sled, WORLDS, autoreset_mode=mode, **OPTIONS)
    assert_same_bits(ENV.reset(KEYS).obs, other.reset(seed=7)[0])
    for t, action in enumerate(ACTIONS):
        observation, reward, terminated, truncated, info = other.step(action)
        assert_same_trees((found.obs[t], found.reward[t]), (observation, reward.astype("f4")))
        assert_same_bits(found.done[t], (ended := terminated | truncated).astype("f4"))
        assert_same_bits(found.info["truncation"][t], (truncated & ~terminated).astype("f4"))
        for world in range(WORLDS):
            last = info["final_obs"][world] if ended[world] else observation[world]
            assert_same_bits(found.info["final_obs"][t, world], last)
            own = info["final_info"] if ended[world] else info
            assert {n: x[t, world] for n, x in found.metrics.items()} == {
                name: own[name][world] for name in found.metrics
            }
    assert 0 < found.info["truncation"].sum() < found.done.sum() and len(found.metrics) == 4
    assert (found.info["steps"][found.info["truncation"] > 0] == 6).all()


def test_a_batch_needs_no_vmap_and_no_jit():
    expected = natively(jax.vmap(episode, (0, 1), 1), KEYS, ACTIONS)
    assert_same_trees(natively(episode, KEYS, ACTIONS), expected)
    state = ENV.reset(jax.random.PRNGKey(9))
    for action in ACTIONS[:, 2]:
        state = ENV.step(state, action)
    assert_same_trees(state, jax.tree.map(lambda x: x[-1, 2], expected))
    assert (ENV.observation_size, ENV.action_size, ENV.dt) == (2, 1, PERIOD)
    starts = ENV.reset(jax.random.split(jax.random.key(0, impl="rbg"), (2, 3))).obs
    assert len(np.unique(starts[..., 0])) == 6


def test_gradients_are_pytorchs_and_stop_at_a_reset():
    def total(actions, key):
        states = episode(key, actions)
        return states.reward.sum() + states.obs[-1].sum()

    found = natively(jax.vmap(jax.grad(total), (1, 0), 1), ACTIONS, KEYS)
    outside = jax.grad(lambda x: jax.vmap(total, (1, 0))(x, KEYS).sum())
    assert_same_bits(natively(outside, ACTIONS), found)
    other = envs.make_torch(Sled, 1, **OPTIONS)
    for world in range(WORLDS):
        other.reset(seed=7 + world)
        actions = torch.tensor(ACTIONS[:, world], requires_grad=True)
        steps = [other.step(action[None]) for action in actions]
        (sum(step.reward for step in steps) + steps[-1].observation.sum()).backward()
        np.testing.assert_array_equal(found[:, world], actions.grad)
    forwards = jax.jacfwd(total)(ACTIONS[:, 1], KEYS[1])
    np.testing.assert_allclose(forwards, found[:, 1], rtol=1e-4, atol=1e-8)
    assert found[:, 1].any()


def test_a_quadruped_that_reads_its_contact_forces():
    env, other = envs.make_jax("quadruped", soft=True), envs.make_torch("quadruped", 1, soft=True)
    actions = np.random.default_rng(0).uniform(-1, 1, (12, 12)).astype("f4")

    def total(actions):
        states = episode(jax.random.key(3), actions, env)
        return states.reward.sum(), states.obs

    other.reset(seed=3)
    tensor = torch.tensor(actions, requires_grad=True)
    steps = [other.step(action[None]) for action in tensor]
    sum(step.reward for step in steps).backward()
    observations = torch.cat([step.observation for step in steps]).detach()
    assert_same_trees(natively(jax.grad(total, has_aux=True), actions), (tensor.grad, observations))


def test_without_auto_reset_an_episode_goes_on():
    env = envs.make_jax(type("Named", (Sled,), {"observes_by_name": True}), auto_reset=False)
    states = natively(lambda x: episode(KEYS[0], x, env), np.ones((8, 1), "f4"))
    assert states.done.tolist() == [0] * 5 + [1] * 3
    np.testing.assert_allclose(states.obs["v"][:, 0], 5 * PERIOD * np.arange(1, 9), rtol=1e-5)
    assert env.observation_size == {"q": (1,), "v": (1,)}
    assert env.unpack(states).keys() == {"q", "v", "memory/effort"}
    assert_same_bits(env.unpack(states)["q"], states.obs["q"])


def test_a_wrappers_own_entries_are_passed_on():
    state = ENV.reset(KEYS[0])
    own = state.replace(obs=None, info=state.info | {"a": 1}, metrics=state.metrics | {"b": 2})
    following = ENV.step(own, [0.5])
    assert (following.info["a"], following.metrics["b"]) == (1, 2)
    assert_same_bits(following.obs, ENV.step(state, [0.5]).obs)


def test_a_flagged_world_is_truncated_with_a_warning():
    state, action = ENV.reset(KEYS), ACTIONS[0].copy()
    action[21] = np.nan
    with pytest.warns(sf.SurefootWarning, match="world 21: its control"):
        found = jax.block_until_ready(jax.jit(jax.vmap(ENV.step))(state, action))
    assert found.info["status"][21] == sf.Status.BAD_CONTROL
    assert (found.done[21], found.info["truncation"][21], found.reward[21]) == (1, 1, 0)
    assert_same_bits(found.obs[:21], ENV.step(state, ACTIONS[0]).obs[:21])


def test_mistakes_are_named():
    for key in (0, None, jnp.arange(3, dtype="uint32"), np.zeros(2)):
        with pytest.raises(sf.ArgumentError, match=r"reset takes a key, such as jax\.random"):
            ENV.reset(key)
    with pytest.raises(sf.ArgumentError, match=r"action must have shape \(1,\)"):
        jax.jit(jax.vmap(ENV.step))(ENV.reset(KEYS), jnp.zeros((WORLDS, 2)))
    with pytest.raises(sf.ArgumentError, match="must come from reset"):
        ENV.step(None, [0.0])
    with pytest.raises(sf.ArgumentError, match=r"jax\.vmap"):
        envs.make_jax(Sled, num_envs=4)
    with pytest.raises(sf.ArgumentError, match="jax_enable_x64"):
        envs.make_jax(Sled, dtype="float64")
    with pytest.raises(jax.errors.JaxRuntimeError, match="cannot start an episode"):
        jax.block_until_ready(jax.jit(envs.make_jax(Sled, masses=(-2.0, -1.0)).reset)(KEYS[0]))


def test_a_gpu_gives_the_same_bits():
    def run(env):
        def total(actions):
            states = jax.vmap(lambda *x: episode(*x, env), (0, 1))(KEYS, actions)
            return states.reward.sum(), states

        return jax.jit(jax.grad(total, has_aux=True))(ACTIONS[:8])

    assert_same_trees(run(envs.make_jax(Sled, device=EmulatedGpu(), **OPTIONS)), run(ENV))
