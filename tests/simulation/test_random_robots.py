"""Seeded random robots, batches and thread counts: each world keeps its bits."""

import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits
from precision import random_robot
from robots import loose_body, random_q


# Some scenes start with robots jammed in each other, where a gradient may overflow.
@pytest.mark.filterwarnings("ignore:.*gradient was NaN or too large")
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_a_worlds_bits_are_its_own(seed):
    rng = np.random.default_rng(seed)
    model, dt = random_robot(rng), rng.uniform(0.001, 0.025)
    v, ctrls = 2 * rng.normal(size=(23, model.nv)), rng.uniform(-1, 1, (30, 23, model.nu))

    def run(worlds, threads):
        sim = sf.Simulator(model, dt, threads=threads)
        params = {"body_mass": model.body_mass}
        path, tape = sim.record(sim.state(v=v[worlds]), ctrls[:, worlds], 2, params=params)
        grads = tape.backward(q=1)
        return np.concatenate([path.q, path.v, grads.ctrl], axis=2), grads.params["body_mass"]

    whole, shared = run(np.arange(23), 1)
    assert_same_bits(run(np.arange(23), 3)[1], shared)
    for count in (1, rng.integers(2, 70)):
        worlds = rng.integers(23, size=count)
        assert_same_bits(run(worlds, int(rng.integers(1, 6)))[0], whole[:, worlds])


def test_random_drops_permuted_alone_and_in_batches():
    model, rng = loose_body("box", (0.1, 0.15, 0.2), position=(0, 0, 1.3)), np.random.default_rng(0)
    sim, q, v = sf.Simulator(model), random_q(model, rng, 32), 3 * rng.normal(size=(32, 6))

    def drop(worlds):
        state = sim.step(sim.state(q=q[worlds], v=v[worlds]), substeps=1000)
        return np.c_[state.q, state.v]

    expected = drop(np.arange(32))
    for worlds in [
        rng.permutation(32),
        *np.arange(32)[:, None],
        np.arange(7),
        np.arange(4096) % 32,
    ]:
        assert_same_bits(drop(worlds), expected[worlds])


def test_no_contact_is_dropped_however_many_there_are():
    angles = np.linspace(0, 2 * np.pi, 1500, endpoint=False)
    rim = np.c_[np.cos(angles), np.sin(angles), 0 * angles]
    model = loose_body("hull", vertices=np.r_[rim, [[0, 0, 1]]])
    sim, (k1, k2) = sf.Simulator(model, dtype="float64"), model.shape_stiffness
    depth = -sim.step(sim.state(), substeps=400).q[0, 2]
    assert depth == pytest.approx(9.81 / 1500 * (1 / k1 + 1 / k2), rel=1e-6)
