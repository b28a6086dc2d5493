"""PyTorch's and JAX's arrays stay on the GPU, and get the values and gradients of the CPU."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import surefoot as sf
from emulated_gpu import EmulatedGpu, host_driver
from jax_calls import assert_same_trees, general_calls
from kernels import assert_same_bits
from surefoot.simulation.housekeeping import has_faults

MODEL = sf.load("quadruped", floating=True, ground=True, control="position")
CTRLS = (MODEL.default_q[7:] + np.random.default_rng(0).normal(size=(6, 40, 12))).astype("f4")
MASSES = MODEL.body_mass.astype("f4")


def on_cpu():
    sim = sf.Simulator(MODEL)
    path, tape = sim.record(sim.state(40), CTRLS, 2, params={"body_mass": MASSES})
    grads = tape.backward(q=1.0)
    return path.q, grads.ctrl, grads.params["body_mass"]


def through_torch(sim, place):
    ctrls, masses = (torch.tensor(x, device=place, requires_grad=True) for x in (CTRLS, MASSES))
    q = sim.rollout(sim.state(40), ctrls, 2, params={"body_mass": masses}).q
    q.sum().backward()
    assert q.device == ctrls.device
    return [each.detach().cpu().numpy() for each in (q, ctrls.grad, masses.grad)]


@pytest.mark.parametrize("where", ["gpu", "cpu"])
def test_torch(gpu, torch_device, where):
    found = through_torch(
        sf.Simulator(MODEL, device=gpu), torch_device if where == "gpu" else "cpu"
    )
    for each, expected in zip(found, on_cpu(), strict=True):
        assert_same_bits(each, expected)


def test_steps_chain_and_reset_with_strided_tensors_of_another_type(gpu, torch_device):
    def run(device, place):
        sim = sf.Simulator(MODEL, device=device)
        ctrls = torch.tensor(CTRLS.T.copy(), dtype=torch.float64, device=place, requires_grad=True)
        state = sim.state(40)
        for t in range(6):
            state = sim.step(state, ctrls[:, :, t].T).reset(np.arange(40) == t)
        state.v.sum().backward()
        assert state.status.device == state.q.device == ctrls.device
        return state.q.detach().cpu(), state.time.cpu(), ctrls.grad.cpu()

    for found, expected in zip(run(gpu, torch_device), run("cpu", "cpu"), strict=True):
        assert_same_bits(found, expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_screen_finds_just_the_faults_that_the_rules_name(gpu, dtype):
    launcher = sf.Simulator(MODEL, dtype=dtype, device=gpu).engine
    for name, rules in sf.PARAMETERS.items():
        for value in (0, 1e-20, 1, -1e-5, -1, 1e15, -1e15, 1e16, np.inf, -np.inf, np.nan):
            for part in (np.s_[-1:], np.s_[-2:-1], np.s_[-4:]):
                values = np.array([getattr(MODEL, name)] * 2, dtype)
                values.reshape(2, -1)[1, part] = value
                expected = any(wrong.any() for wrong in rules.faults(values).values())
                assert has_faults(launcher, rules, launcher.put(values.reshape(2, -1))) == expected


def test_a_bad_parameter_on_the_gpu_flags_its_world(gpu, torch_device):
    sim, masses = sf.Simulator(MODEL, device=gpu), np.tile(MASSES, (3, 1))
    masses[1, 2] = -1
    params = {
        "body_mass": masses,
        "joint_upper": np.outer([1, 1, -9], np.ones(18)),
        "shape_friction": 0.5,
    }
    params = {name: torch.tensor(value, device=torch_device) for name, value in params.items()}
    params["joint_lower"] = np.full(18, -3.0)
    with pytest.warns(sf.SurefootWarning, match="world 1.*body_mass"):
        status = sim.step(sim.state(3), params=params).status
    assert status.tolist() == [0, sf.Status.BAD_PARAMETER, sf.Status.BAD_PARAMETER]


def test_only_bookkeeping_leaves_the_gpu():
    sim, api = sf.Simulator(MODEL, device=EmulatedGpu()), host_driver()[1]
    before = api.downloaded
    through_torch(sim, "cpu")
    assert 0 < api.downloaded - before <= 40 * 4 * 12  # a dozen numbers for each world
    held = len(api.allocations)
    through_torch(sim, "cpu")
    assert len(api.allocations) <= held


def test_jax(gpu):
    if jax.default_backend() != gpu.platform:
        pytest.skip(f"JAX computes on the {jax.default_backend()}")
    sim = sf.Simulator(MODEL, device=gpu)

    def loss(ctrls, masses):
        q = sim.rollout(sim.state(40), ctrls, 2, params={"body_mass": masses}).q
        return q.sum(), q

    differentiate = jax.grad(loss, (0, 1), has_aux=True)
    for function in (differentiate, jax.jit(differentiate)):
        gradients, q = function(jnp.asarray(CTRLS), jnp.asarray(MASSES))
        assert {device.platform for device in q.devices()} == {gpu.platform}
        for found, expected in zip((q, *gradients), on_cpu(), strict=True):
            assert_same_bits(found, expected)


def test_jax_vmap_and_jvp(gpu):
    if jax.default_backend() != gpu.platform:
        pytest.skip(f"JAX computes on the {jax.default_backend()}")

    def positions(sim, ctrls, masses):
        def one(own):
            return sim.rollout(sim.state().squeeze(), own, 2, params={"body_mass": masses}).q

        return jax.vmap(one, 1, 1)(ctrls)

    on_gpu, inputs = partial(positions, sf.Simulator(MODEL, device=gpu)), (CTRLS, MASSES)
    with general_calls() as modes:
        q, pull = jax.vjp(jax.jit(on_gpu), *inputs)
        assert_same_trees((q, *pull(jnp.ones_like(q))), on_cpu())
    assert modes == ["RECORD", "PULL_BACK", "EVALUATE"]  # the last sums over the worlds
    expected = jax.jvp(partial(positions, sf.Simulator(MODEL)), inputs, inputs)
    assert_same_trees(jax.jvp(jax.jit(on_gpu), inputs, inputs), expected)


@pytest.mark.gpu
def test_work_is_queued_on_the_callers_stream():
    sim = sf.Simulator(MODEL, device="cuda")
    source, ctrls = torch.tensor(CTRLS, device="cuda"), torch.zeros(CTRLS.shape, device="cuda")
    sim.rollout(sim.state(40), ctrls, 2)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**9)  # on any other stream the kernel would start now, and read zeros
        ctrls.copy_(source)
        q = sim.rollout(sim.state(40), ctrls, 2).q.cpu()
    assert_same_bits(q, on_cpu()[0])


@pytest.mark.gpu
def test_a_tensor_on_another_device_is_refused():
    ctrl, sim = torch.zeros(12, device="cuda"), sf.Simulator(MODEL)
    with pytest.raises(sf.ArgumentError, match="on cuda:0, but the simulator is on the CPU"):
        sim.step(sim.state(), ctrl)
    with pytest.raises(sf.ArgumentError, match="q is on cpu, but ctrl on cuda:0"):
        sim.step(sim.state(q=torch.tensor(MODEL.default_q)), ctrl)


def test_a_lazily_negated_tensor_has_its_sign(gpu, torch_device):
    sim, ones = sf.Simulator(sf.load("cartpole"), device=gpu), torch.ones(1, 2, device=torch_device)
    assert torch.equal(*(sim.step(sim.state(), ctrl).v for ctrl in (torch._neg_view(ones), -ones)))
