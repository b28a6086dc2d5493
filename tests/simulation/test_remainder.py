"""Small motions of a large coordinate add up in float32, however a run is cut into calls."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import surefoot as sf
from kernels import assert_same_bits
from paths import STORED
from surefoot import envs
from surefoot.simulation.state import FIELDS
from tasks import Sled


def one_body(joint, **options):
    builder = sf.Builder(gravity=[0, 0, 0])
    builder.add_body("body", mass=1.0, inertia=[0.1, 0.1, 0.1])
    builder.add_joint("body", joint, **options)
    return builder.build()


WHEEL = sf.Simulator(one_body("revolute", axis=[0, 0, 1]), dt=0.001)
START = WHEEL.state(q=[[5000.0], [-9e4], [1.0]], v=[[0.01], [3.0], [0.1]])
NOTHING = np.zeros((30, 0), np.float32)


@pytest.fixture
def end():
    final = WHEEL.rollout(START, NOTHING).final
    assert final.q_remainder[:2].all() and not final.q_remainder[2].any()
    return final


def assert_same_motion(a, b):
    for name in ("q", "v", "q_remainder"):
        assert_same_bits(getattr(a, name), getattr(b, name))


def test_a_wheel_keeps_its_speed_for_an_hour():
    state = WHEEL.step(WHEEL.state(v=10.0), substeps=3_590_000)
    later = WHEEL.step(state, substeps=10_000)
    assert later.q.item() == pytest.approx(36_000, rel=1e-6)
    assert (later.q - state.q).item() == pytest.approx(100, rel=1e-4)


@pytest.mark.parametrize("dt", [0.001, 0.005])
def test_a_slow_body_moves_far_from_the_origin(dt):
    sim, place = sf.Simulator(one_body("free"), dt), np.array([5000, -300, 1.0])
    state = sim.state(q=[*place, 5, 0, 0, 0], v=[0.01, 0.01, 0.01, 0, 1, 0])
    for _ in range(round(2 / dt)):
        state = sim.step(state)
    travel = state.q[0, :3] - place + state.q_remainder[0, :3]
    np.testing.assert_allclose(travel[:2], 0.02, rtol=1e-3)
    assert np.abs(state.q_remainder[0]).max() <= np.spacing(np.float32(5000)) / 2
    assert not state.q_remainder[0, 2:].any()


def test_no_cut_of_a_run_changes_a_bit(end, tmp_path):
    def saved(state):
        state.save(tmp_path / "state")
        return sf.State.load(tmp_path / "state")

    for between in (lambda state: state, saved, lambda state: pickle.loads(pickle.dumps(state))):
        state = START
        for _ in NOTHING:
            state = between(WHEEL.step(state))
        assert_same_motion(state, end)
    assert_same_motion(WHEEL.step(START, substeps=30), end)


def test_a_tape_carries_it_through_checkpoints_and_gives_it_no_gradient():
    sim = sf.Simulator(sf.load("cartpole"))
    state, ctrls = sim.state(q=[0, 5000.0], v=[0, 1]), np.ones((400, 2))
    path, whole = sim.record(state, ctrls)
    lean_path, lean = sim.record(state, ctrls, memory_budget=whole.nbytes // 4)
    assert lean.nbytes < whole.nbytes / 4 and path.final.q_remainder.any()
    assert_same_motion(lean_path.final, sim.rollout(state, ctrls).final)
    assert_same_bits(lean.backward(q=1.0).ctrl, whole.backward(q=1.0).ctrl)
    assert path.series.keys() == {"q", "v", "act"}
    with pytest.raises(sf.ArgumentError, match="q_remainder has no gradient"):
        whole.backward(final={"q_remainder": 1.0})


def test_gradients_are_right_with_a_remainder(end):
    a, _ = WHEEL.linearize(end, substeps=10)
    np.testing.assert_allclose(a, [[[1, 0.01], [0, 1]]] * 3, atol=1e-6)
    report = sf.check_gradients(WHEEL, end, NOTHING, verbose=False)
    assert report.ok and "remainder" not in str(report)


def test_pytorch_carries_it(end):
    state = START.replace(v=(v := torch.tensor(START.v, requires_grad=True)))
    for _ in NOTHING:
        state = WHEEL.step(state)
    assert_same_bits(state.q_remainder, end.q_remainder)
    state.q.sum().backward()
    np.testing.assert_allclose(v.grad, 0.03, rtol=1e-5)
    with pytest.raises(sf.ArgumentError, match="q_remainder needs a gradient"):
        WHEEL.step(state.replace(q_remainder=0 * v))


def test_jax_carries_it(end):
    def run(v):
        state = jax.tree.map(jnp.asarray, START.replace(v=v))
        return jax.lax.scan(lambda now, ctrl: (WHEEL.step(now, ctrl), None), state, NOTHING)[0]

    assert_same_motion(jax.jit(run)(START.v), end)
    both = jax.vmap(run)(jnp.stack([-START.v, START.v]))
    assert_same_motion(jax.tree.map(lambda x: x[1], both), end)
    gradient = jax.grad(lambda v: (run(v).q + run(v).q_remainder).sum())(jnp.asarray(START.v))
    np.testing.assert_allclose(gradient, 0.03, rtol=1e-5)


def test_a_new_q_clears_it(end):
    assert not end.replace(q=end.q).q_remainder.any()
    assert_same_motion(end.replace(q=end.q, q_remainder=end.q_remainder), end)
    assert_same_motion(end.replace(v=end.v), end)
    left = end.reset([True, False, False], q=7000.0).q_remainder
    assert left[:, 0].tolist() == [0, end.q_remainder[1, 0], 0]


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e30])
def test_a_bad_one_flags_its_world_alone(value, end):
    WHEEL.step(end)  # so that the next tries the short cut
    bad = end.replace(q_remainder=np.r_[[[value]], end.q_remainder[1:]])
    with pytest.warns(sf.SurefootWarning, match=r"joint .* was given q_remainder\[0\]"):
        after = WHEEL.step(bad)
    assert after.status.tolist() == [sf.Status.BAD_STATE, 0, 0] and after.q_remainder[0] == 0
    for name in FIELDS:
        assert_same_bits(getattr(after, name)[1:], getattr(WHEEL.step(end), name)[1:])


def test_a_failure_replays_from_a_remainder(tmp_path):
    sim, ctrls = sf.Simulator(sf.load("cartpole")), np.ones((260, 2))
    ctrls[250] = np.nan
    with pytest.warns(sf.SurefootWarning):
        path = sim.rollout(sim.state(q=[0, 5000.0]), ctrls)
    path.final.failures[0].save(tmp_path / "failure")
    replay = sf.Failure.load(tmp_path / "failure").replay()
    assert replay.is_exact
    assert_same_bits(replay.series["q"], path.q[51:250, 0])


def test_stored_states_open_with_theirs():
    old, new = (sf.State.load(STORED / f"state-{version}.npz") for version in (1, 2))
    assert_same_bits(old.q_remainder, np.zeros_like(old.q))
    assert (new.q_remainder != 0).tolist() == [[False, False], [False, True]]


class FarSled(Sled):
    def reset(self, random):
        return envs.Start(q=5000.0, v=0.01, memory={"effort": 0.0})


def test_an_environment_carries_it_until_a_reset():
    env, still = envs.make_torch(FarSled, 2, episode_steps=101, reach=1e4), torch.zeros(2, 1)
    env.reset(0)
    for _ in range(100):
        env.restore(env.snapshot())
        env.step(still)
    sim = sf.Simulator(env.runner.physics.model, env.runner.physics.dt)
    expected = sim.step(sim.state(2, q=5000.0, v=0.01), substeps=200)
    parts = env.runner.traced.state.split(env.snapshot()["state"])
    assert parts["q"][0, 0] == pytest.approx(5000.02, abs=2.5e-4)
    assert_same_bits(parts["q_remainder"], expected.q_remainder)

    stored = env.snapshot()
    env.step(still)
    assert not env.snapshot()["state"][:, -1].any()
    env.restore(stored | {"state": stored["state"][:, :-1]})  # as a checkpoint of version 1 has it
    assert_same_bits(env.snapshot()["state"], np.pad(stored["state"][:, :-1], [(0, 0), (0, 1)]))
