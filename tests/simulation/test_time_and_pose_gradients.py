"""The gradients by `state.time`, and those of `body_poses`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import surefoot as sf
from kernels import assert_same_bits
from robots import STANDING, quadruped
from tasks import sled

DT, MASS, CONTROLS, SUBSTEPS = 0.01, 2.0, 6, 2
TIMES = np.array([0.5, 1.25, 2.0])


def timed(device="cpu"):
    """The force is t² + 3 t, half from each function, and the cost is t³."""
    return sf.Simulator(
        sled(MASS),
        DT,
        device=device,
        controller=lambda world: [world.time**2],
        force_field=lambda world, body: [3 * world.time, 0, 0],
        cost=lambda world: world.time**3,
    )


def timed_loss(sim, time, **options):
    state = sim.state(len(TIMES)).replace(time=time)
    path = sim.rollout(state, np.zeros((CONTROLS, 1)), SUBSTEPS, **options)
    return 10 * path.final.v.sum() + path.cost.sum() + 5 * path.final.time.sum()


def timed_gradient():
    period = DT * SUBSTEPS
    starts = TIMES + period * np.arange(CONTROLS)[:, None]
    return (10 * (2 * starts + 3) * period / MASS + 3 * (starts + period) ** 2).sum(axis=0) + 5


def test_the_gradient_by_time_follows_the_closed_form():
    sim, time = timed(), torch.tensor(TIMES, requires_grad=True)
    timed_loss(sim, time).backward()
    slope = jax.grad(lambda time: timed_loss(sim, time))
    for found in (time.grad, slope(jnp.array(TIMES)), jax.jit(slope)(jnp.array(TIMES))):
        np.testing.assert_allclose(found, timed_gradient(), rtol=1e-5)


def test_a_tapes_gradient_by_time_has_the_same_bits_with_checkpoints():
    sim = timed()
    call = sim.state(3).replace(time=TIMES), np.zeros((400, 1)), SUBSTEPS
    whole, lean = (
        sim.record(*call, memory_budget=budget)[1].backward(cost=1, final={"v": 1, "time": 1})
        for budget in (None, 40_000)
    )
    assert whole.time.all()
    assert_same_bits(lean.time, whole.time)


def test_time_passes_its_gradient_from_step_to_step():
    sim, time = sf.Simulator(sf.load("cartpole")), torch.tensor(0.5, requires_grad=True)

    def end(time):
        return sim.step(sim.step(sim.state(3).replace(time=time))).time.sum()

    end(time).backward()
    assert time.grad == 3 and jax.grad(end)(0.5) == 3
    assert not sim.step(sim.state(), torch.ones(2, requires_grad=True)).time.requires_grad


def test_a_gpu_gives_the_same_gradients(gpu, torch_device):
    found = []
    for device, place in (("cpu", "cpu"), (gpu, torch_device)):
        sim = timed(device)
        time, q = (torch.tensor(x, device=place, requires_grad=True) for x in (TIMES, [0.5]))
        timed_loss(sim, time).backward()
        sim.body_poses(sim.state(3, q=q)).square().sum().backward()
        found.append(torch.cat([time.grad, q.grad]).cpu())
    assert_same_bits(*found)
    assert found[0][-1] == 3


def test_body_poses_have_the_gradient_of_finite_differences():
    model, rng = quadruped(), np.random.default_rng(0)
    sim = sf.Simulator(model, dtype="float64")

    def poses(q, offsets, turns, masses):
        params = {"body_offset": offsets, "body_orientation": turns, "body_mass": masses}
        return sim.body_poses(sim.state(2, q=q), params=params)

    values = (
        STANDING + 0.3 * rng.normal(size=(2, model.nq)),
        model.body_offset + 0.1 * rng.normal(size=(2, model.nbody, 3)),
        model.body_orientation + 0.1 * rng.normal(size=(model.nbody, 4)),
        model.body_mass,
    )
    inputs = [torch.tensor(value, requires_grad=True) for value in values]
    assert_same_bits(poses(*inputs).detach(), poses(*values))
    assert torch.autograd.gradcheck(poses, inputs, atol=1e-7, rtol=1e-6, fast_mode=True)


def test_a_flagged_world_passes_no_gradient_through_its_poses():
    sim = sf.Simulator(sled())
    q = torch.tensor([[1.0], [np.nan], [2.0]], requires_grad=True)
    with pytest.warns(sf.SurefootWarning, match="world 1"):
        poses = sim.body_poses(sim.state(q=q))
    seed = torch.ones(poses.shape)
    seed[2] = np.inf
    with pytest.warns(sf.SurefootWarning, match="world 2: its seed or gradient"):
        poses.backward(seed)
    assert q.grad.tolist() == [[1], [0], [0]]
