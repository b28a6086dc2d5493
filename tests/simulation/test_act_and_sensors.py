"""`act` and `sensors` through each face of the simulator."""

import jax
import numpy as np
import pytest
import torch

import surefoot as sf
from kernels import assert_same_bits
from machines import machine
from surefoot.envs import Physics, Start, Task, make_torch

pytestmark = pytest.mark.slow
SIM = sf.Simulator(machine(), dtype="float64")
CTRLS = np.random.default_rng(0).uniform(0.2, 0.7, (6, 2, 4))
START = SIM.state(2, keyframe="raised")


def test_a_keyframe_fills_what_is_left_out():
    model, state = SIM.model, SIM.state(keyframe="raised", v=0)
    assert state.q[0, model.joint_q_start[model.joint_names.index("lift")]] == 0.11
    assert state.act.tolist() == [[0.1, 0]] and not state.v.any() and START.v.sum() == 2
    assert model.keyframe_ctrl.tolist() == [[0, 2, 0, 0]]
    assert not START.reset([True, False]).act[0].any()
    with pytest.raises(sf.ArgumentError, match="did you mean 'raised'"):
        SIM.state(keyframe="raise")


def test_a_state_is_complete(tmp_path):
    whole = SIM.rollout(START, CTRLS, 2)
    SIM.rollout(START, CTRLS[:3], 2).final.save(tmp_path / "state.npz")
    rest = SIM.rollout(sf.State.load(tmp_path / "state.npz"), CTRLS[3:], 2)
    assert_same_bits(np.c_[rest.q, rest.act], np.c_[whole.q, whole.act][3:])


def test_every_gradient_is_right():
    report = sf.check_gradients(SIM, START, CTRLS, 2, outputs=["sensors"], verbose=False)
    assert report.ok and "act" in [row.input for row in report.rows], str(report)


def test_checkpoints_pytorch_and_jax_give_the_tapes_gradient():
    def of_tape(budget):
        tape = SIM.record(START, CTRLS, 2, outputs=["sensors"], memory_budget=budget)[1]
        return tape.backward(sensors={"gyro": 1.0, "touch": 1.0}, act=1.0).act

    def loss(act):
        path = SIM.rollout(START.replace(act=act), CTRLS, 2, outputs=["sensors"])
        return path.sensors["gyro"].sum() + path.sensors["touch"].sum() + path.act.sum()

    expected, act = of_tape(None), torch.tensor(START.act, requires_grad=True)
    assert_same_bits(of_tape(70_000), expected)
    assert_same_bits(torch.autograd.grad(loss(act), act)[0].numpy(), expected)
    with jax.enable_x64():
        assert_same_bits(np.asarray(jax.jit(jax.grad(loss))(START.act)), expected)


def test_linearize_includes_act():
    a, b = SIM.linearize(START, CTRLS[0])
    kept = np.exp(-SIM.dt / 0.03)
    np.testing.assert_allclose(a[0, -2:, -2:], np.diag([kept, 1]))
    np.testing.assert_allclose(b[0, -2:], [[1 - kept, 0, 0, 0], [0, 0, SIM.dt, 0]])


def test_a_bad_act_flags_its_world_and_replays(tmp_path):
    with pytest.warns(sf.SurefootWarning, match=r"actuator 'swing' was given act\[1\] = nan"):
        state = SIM.step(START.replace(act=[[0.1, 0], [0, np.nan]]), CTRLS[0])
    assert_same_bits(state.q[0], SIM.step(START, CTRLS[0]).q[0])
    assert np.isfinite(state.act).all()
    state.failures[0].save(tmp_path / "failure.npz")
    assert sf.Failure.load(tmp_path / "failure.npz").replay().is_exact


@pytest.mark.parametrize(
    ("seeds", "message"),
    [
        (1.0, "mapping by name"),
        ({"gyros": 1.0}, "did you mean 'gyro'"),
        ({"gyro": [1, 2]}, "shape"),
    ],
)
def test_a_wrong_seed_is_named(seeds, message):
    tape = SIM.record(START, CTRLS, 2, outputs=["sensors"])[1]
    with pytest.raises(sf.ArgumentError, match=message):
        tape.backward(sensors=seeds)


class Lag(Task):
    action_size, episode_steps = 1, 100

    def physics(self):
        builder = sf.Builder()
        builder.add_joint(builder.add_body("cart", mass=1), "prismatic", axis=(1, 0, 0))
        builder.add_actuator("cart", time_constant=0.1)
        return Physics(builder.build(), 0.01, 2)

    def reset(self, random):
        return Start()

    def observe(self, world):
        return {"act": world.act}

    def reward(self, world):
        return {"act": world.act[0]}


def test_a_task_carries_act_and_its_gradient():
    env, push = make_torch(Lag(), 1), torch.ones(1, 1, requires_grad=True)
    env.reset()
    for _ in range(5):
        reward = env.step(0.5 * push).reward
    assert reward.item() == pytest.approx(0.5 * (1 - np.exp(-1)), rel=1e-5)
    assert torch.autograd.grad(reward.sum(), push)[0].item() == pytest.approx(
        reward.item(), rel=1e-5
    )
