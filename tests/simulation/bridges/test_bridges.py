"""PyTorch tensors and JAX arrays pass through as ordinary differentiable operations."""

import gc
import subprocess
import sys
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch.autograd.graph import saved_tensors_hooks
from torch.utils.checkpoint import checkpoint

import surefoot as sf
from kernels import assert_same_bits
from robots import STANDING, leg_targets, quadruped
from surefoot.simulation.rollout import Rollout

MODEL = quadruped()
SIM = sf.Simulator(MODEL)
STATE, CTRLS = SIM.state(3, q=STANDING), leg_targets(6, 3).astype(np.float32)
MASSES = MODEL.body_mass.astype(np.float32)
PATH, TAPE = SIM.record(STATE, CTRLS, 4, params={"body_mass": MASSES}, outputs=["energy"])


def recordings():
    return sum(type(each) is Rollout for each in gc.get_objects())


def test_neither_library_is_imported_unless_it_is_used():
    script = """
import sys, surefoot as sf
sim = sf.Simulator(sf.load("cartpole"))
sim.record(sim.step(sim.state()), [[0, 0]])[1].backward(q=1)
assert not {"torch", "jax"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_torch_gives_the_tapes_bits_as_often_as_asked():
    q, ctrls, masses = (torch.tensor(a, requires_grad=True) for a in (STATE.q, CTRLS, MASSES))
    path = SIM.rollout(
        STATE.replace(q=q), ctrls, 4, params={"body_mass": masses}, outputs=["energy"]
    )
    assert_same_bits(path.q.detach(), PATH.q)
    assert all(
        isinstance(getattr(path.final, name), torch.Tensor) for name in ("act", "time", "status")
    )
    with torch.no_grad():
        ctrls.zero_()
    for name in ("energy", "v", "energy"):
        found = torch.autograd.grad(
            getattr(path, name).sum(), (q, ctrls, masses), retain_graph=True
        )
        grads = TAPE.backward(**{name: 1})
        for ours, expected in zip(
            found, (grads.q, grads.ctrl, grads.params["body_mass"]), strict=True
        ):
            assert_same_bits(ours, expected)


def test_torch_through_steps_and_a_reset():
    ctrls, state = torch.tensor(CTRLS, requires_grad=True), STATE
    for t, ctrl in enumerate(ctrls):
        state = SIM.step(state, ctrl, 4).reset(torch.tensor([False, t == 2, False]), q=STANDING)
    state.v.sum().backward()
    assert_same_bits(ctrls.grad[:, ::2], TAPE.backward(final={"v": 1}).ctrl[:, ::2])
    assert not ctrls.grad[:3, 1].any() and ctrls.grad[3:, 1].any()


def test_torch_gradcheck():
    sim = sf.Simulator(sf.load("cartpole"), dtype="float64")

    def function(q, ctrls, masses, forces):
        options = {"params": {"body_mass": masses}, "forces": forces, "outputs": ["joint_force"]}
        path = sim.rollout(sim.state(2, q=q), ctrls, 2, **options)
        return path.q, path.joint_force, path.final.v

    rng = np.random.default_rng(0)
    values = [0.1, 2.0], rng.normal(size=(3, 2, 2)), sim.model.body_mass, rng.normal(size=(3, 4, 6))
    inputs = [torch.tensor(value, dtype=torch.float64, requires_grad=True) for value in values]
    assert torch.autograd.gradcheck(function, inputs)


def test_torch_windows_hold_on_to_no_recording():
    sim = sf.Simulator(sf.load("cartpole"))
    state, ctrl = sim.state(2), torch.ones(2, requires_grad=True)

    gc.collect()
    before, losses = recordings(), []
    gc.disable()  # reference counts alone must free them
    try:
        for _ in range(2000):
            state = sim.step(state.replace(q=state.q[:].tolist(), v=0), ctrl)
            losses.append(state.q.sum())
            losses[-1].backward()
        assert recordings() <= before
    finally:
        gc.enable()


def test_torch_frees_an_input_that_is_overwritten_with_a_result():
    ctrl = torch.tensor(CTRLS[0], requires_grad=True).clone()
    ctrl += SIM.step(STATE, ctrl).v.sum()
    watched = weakref.ref(ctrl)
    del ctrl
    assert watched() is None


def test_torch_under_checkpoints_and_hooks():
    ctrls, expected = torch.tensor(CTRLS, requires_grad=True), TAPE.backward(v=1).ctrl

    def loss(ctrls):
        return SIM.rollout(STATE, ctrls, 4, params={"body_mass": MASSES}).v.sum()

    gc.collect()
    before, losses = recordings(), [checkpoint(loss, ctrls, use_reentrant=False)]
    assert recordings() == before
    with saved_tensors_hooks(torch.detach, lambda tensor: tensor):
        losses.append(loss(ctrls))
    for each in losses:
        assert_same_bits(torch.autograd.grad(each, ctrls)[0], expected)
    with saved_tensors_hooks(lambda tensor: tensor.detach().clone(), lambda tensor: tensor):
        copied = loss(ctrls)
    with pytest.raises(sf.SurefootError, match="outside saved_tensors_hooks"):
        copied.backward()


def test_second_derivatives_are_refused():
    ctrl = torch.tensor(CTRLS[0], requires_grad=True)
    loss = SIM.step(STATE, ctrl).v.sum() + ctrl.square().sum()
    (gradient,) = torch.autograd.grad(loss, ctrl, create_graph=True)
    with pytest.raises(sf.SurefootError, match="first derivatives only"):
        torch.autograd.grad(gradient.sum(), ctrl)

    slope = jax.grad(lambda x: SIM.step(STATE, x * CTRLS[0]).v.sum())
    for second in (jax.grad(slope), jax.jit(jax.grad(slope)), jax.jacfwd(slope)):
        with pytest.raises(sf.SurefootError, match="first derivatives only"):
            second(1.0)


@pytest.mark.parametrize("wrap", [lambda function: function, jax.jit])
def test_jax_gives_the_tapes_bits(wrap):
    def loss(q, ctrls, masses):
        options = {"params": {"body_mass": masses}, "outputs": ["energy", "parts"]}
        path = SIM.rollout(STATE.replace(q=q), ctrls, 4, **options)
        return path.energy.sum(), path

    found, path = wrap(jax.grad(loss, (0, 1, 2), has_aux=True))(STATE.q, CTRLS, MASSES)
    assert isinstance(path.final.q, jax.Array)
    assert_same_bits(path.q, PATH.q)
    grads = TAPE.backward(energy=1)
    for ours, expected in zip(found, (grads.q, grads.ctrl, grads.params["body_mass"]), strict=True):
        assert_same_bits(ours, expected)


def test_jax_scan_inside_grad_inside_vmap():
    def loss(ctrls):
        final, _ = jax.lax.scan(
            lambda state, u: (SIM.step(state, u, 4), None), SIM.state(q=STANDING), ctrls
        )
        return final.v.sum()

    found = jax.jit(jax.vmap(jax.grad(loss), 1, 1))(jnp.asarray(CTRLS))
    assert_same_bits(found, TAPE.backward(final={"v": 1}).ctrl)


def test_jax_mistakes_are_named():
    with pytest.raises(sf.ArgumentError, match="jax_enable_x64"):
        sf.Simulator(MODEL, dtype="float64").step(STATE, jnp.zeros(12))
    with pytest.raises(sf.ArgumentError, match="ctrl must have shape"):
        jax.jit(SIM.step)(STATE, jnp.zeros(11))
    with pytest.raises(sf.ArgumentError, match="cannot be mixed"):
        SIM.step(STATE, jnp.zeros(12), params={"gravity": torch.zeros(3)})


def test_jax_is_not_fooled_by_a_reused_numpy_array():
    raw = np.zeros(CTRLS.size + 16, np.float32)
    aligned = raw[-raw.ctypes.data % 64 // 4 :][: CTRLS.size].reshape(CTRLS.shape)
    aligned[:] = CTRLS
    _, pull = jax.vjp(
        lambda m: SIM.rollout(STATE, aligned, 4, params={"body_mass": m}).v, jnp.array(MASSES)
    )
    aligned[:] = 0
    assert_same_bits(pull(jnp.ones(PATH.v.shape))[0], TAPE.backward(v=1).params["body_mass"])


@pytest.mark.parametrize("make", [torch.tensor, jnp.array])
def test_whole_numbers_do_not_change_a_states_type(make):
    state = sf.Simulator(sf.load("cartpole")).state(q=make([0, 3]))
    assert state.replace(q=[0.5, 2.75]).q.tolist() == [[0.5, 2.75]]


def test_torch_refuses_what_would_lose_a_gradient():
    forward_ad, ctrl = torch.autograd.forward_ad, torch.tensor(CTRLS[0])
    with forward_ad.dual_level(), pytest.raises(sf.ArgumentError, match="carries a tangent"):
        SIM.record(STATE, forward_ad.make_dual(ctrl, ctrl)[None])
    with pytest.raises(sf.ArgumentError, match="so stack it into one array"):
        SIM.step(STATE, params={"gravity": [0, 0, torch.tensor(-9.0, requires_grad=True)]})
