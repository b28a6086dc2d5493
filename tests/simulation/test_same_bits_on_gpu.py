"""A GPU gives the CPU's bits. Each test runs on the emulated GPU, and on a real one if it can."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits, elementwise
from surefoot.compiler import elementary, values
from surefoot.diagnosis import selfcheck

WORLDS = 70  # more than the emulated GPU's threads, and no whole number of warps


def quadruped(device):
    model = sf.load("quadruped", floating=True, ground=True, control="position")
    sim, random = sf.Simulator(model, device=device), np.random.default_rng(0)
    state = sim.state(v=random.normal(size=(WORLDS, model.nv)))
    return sim, state, model.default_q[7:] + random.normal(size=(12, WORLDS, model.nu))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("scene", selfcheck.SCENES)
def test_reference_digests(scene, dtype):
    assert selfcheck.scene_digest(scene, dtype, "cuda") == selfcheck.recorded(scene, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arithmetic_on_awkward_numbers(gpu, dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 1e-20, 0.5, 1, 3, 100, 1e20, info.max, np.inf]
    numbers = np.array([*sizes, *np.negative(sizes), np.nan], dtype)
    a, b = (each.ravel() for each in np.meshgrid(numbers, numbers))
    for function in (
        lambda x, y: x / y,
        lambda x, y: values.sqrt(x) * y + x,
        lambda x, y: values.maximum(x, 0) * values.minimum(y, 1),
        lambda x, y: values.maximum(0, x) * values.minimum(x, y),
        lambda x, y: elementary.exp(x) * elementary.log(y),
        lambda x, y: elementary.sin(x) * elementary.atan2(x, y),
    ):
        on_gpu, on_cpu = elementwise(function, a, b, device=gpu), elementwise(function, a, b)
        for found, expected in zip(on_gpu, on_cpu, strict=True):
            assert_same_bits(found, expected)


def test_tapes_with_checkpoints_and_shared_inputs(gpu):
    def run(device, budget):
        sim, state, ctrls = quadruped(device)
        params = {"body_mass": sim.model.body_mass, "shape_friction": 0.7}
        path, tape = sim.record(state, ctrls[:, 0], 2, params=params, memory_budget=budget)
        grads = tape.backward(q=1.0, final={"v": path.final.v})
        return path.q, grads.q, grads.v, grads.ctrl, *grads.params.values()

    for budget in (None, 440_000):
        for found, expected in zip(run(gpu, budget), run("cpu", None), strict=True):
            assert np.abs(expected).max() > 0
            assert_same_bits(found, expected)


def test_questions_about_an_instant(gpu):
    def run(device):
        sim, state, ctrls = quadruped(device)
        return sim.mass_matrix(state), sim.acceleration(state, ctrls[0]), *sim.linearize(state)

    for found, expected in zip(run(gpu), run("cpu"), strict=True):
        assert_same_bits(found, expected)


def test_a_failure_on_the_gpu_replays_on_the_cpu(gpu, tmp_path):
    def run(device):
        sim, state, ctrls = quadruped(device)
        ctrls[5, 66, 2], state.v[3, 0] = np.nan, np.inf
        with pytest.warns(sf.SurefootWarning, match="2 of 70 worlds"):
            return sim.rollout(state, ctrls, 2)

    found, expected = run(gpu), run("cpu")
    assert_same_bits(found.q, expected.q)
    assert_same_bits(found.final.status, expected.final.status)
    found.final.failures[1].save(tmp_path / "failure.npz")
    failure = sf.Failure.load(tmp_path / "failure.npz")
    assert failure.world == 66 and failure.replay().is_exact


def test_threads_can_share_a_gpu(gpu):
    sim, state, ctrls = quadruped(gpu)
    with ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(lambda k: sim.rollout(state, ctrls[k : k + 4]).q, range(8)))
    for k, path in enumerate(paths):
        assert_same_bits(path, sim.rollout(state, ctrls[k : k + 4]).q)


@pytest.mark.gpu
def test_more_worlds_than_threads():
    (gpu, state, ctrls), (cpu, *_) = quadruped("cuda"), quadruped("cpu")
    copies = 2500
    many = gpu.state(v=np.tile(state.v, (copies, 1)))
    path, tape = gpu.record(many, np.tile(ctrls[:3], (1, copies, 1)), 2)
    few, own = cpu.record(state, ctrls[:3], 2)
    assert_same_bits(path.q, np.tile(few.q, (1, copies, 1)))
    assert_same_bits(tape.backward(q=1.0).v, np.tile(own.backward(q=1.0).v, (copies, 1)))
