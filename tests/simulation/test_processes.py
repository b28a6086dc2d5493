"""The same bits in other processes and floating-point modes, and stopping when asked."""

import ctypes
import ctypes.util
import multiprocessing
import pickle
import platform
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

import bouncing
import surefoot as sf
from kernels import assert_same_bits
from robots import STANDING, leg_targets, quadruped, slider


def gradient(sim):
    state, params = sim.state(40, q=STANDING), {"body_mass": sim.model.body_mass}
    grads = sim.record(state, leg_targets(10, 40), 4, params=params)[1].backward(q=1)
    return np.r_[grads.ctrl.ravel(), grads.params["body_mass"]]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_used_simulator_works_in_another_process(method):
    sim = sf.Simulator(quadruped(), threads=2)
    state, ctrls = sim.state(40, q=STANDING), leg_targets(10, 40)
    expected = sim.rollout(state, ctrls, 4)  # this starts the threads, which a child lacks
    with multiprocessing.get_context(method).Pool(1) as pool:
        path = pool.apply_async(sim.rollout, (state, ctrls, 4)).get(timeout=120)
    assert_same_bits(path.q, expected.q)
    assert_same_bits(gradient(pickle.loads(pickle.dumps(sim))), gradient(sim))


def test_flushing_subnormals_in_the_host_changes_nothing():
    sim = sf.Simulator(slider(), threads=1)

    def run():
        path, tape = sim.record(sim.state(3, v=[1e-39]), np.zeros((2, 0)), params={"gravity": 0})
        pushed = sim.step(sim.state(), substeps=20, forces=np.full((sim.model.nbody, 6), 1e-38))
        return np.r_[path.q.ravel(), tape.backward(q=1e-39).params["gravity"], pushed.v[0]]

    expected = run()
    assert expected.all()
    assert torch.set_flush_denormal(True)
    try:
        found = run()
        assert np.float32(1e-30) * np.float32(1e-10) == 0  # the host's mode was put back
    finally:
        torch.set_flush_denormal(False)
    assert_same_bits(found, expected)


def test_rounding_upwards_in_the_host_changes_nothing():
    upward = {"x86_64": 0x800}.get(platform.machine(), 0x400000)
    model, set_rounding = quadruped(), ctypes.CDLL(ctypes.util.find_library("m")).fesetround
    ctrls = leg_targets(10, 40)

    def run():
        sim = sf.Simulator(model, dt=0.003)
        path, tape = sim.record(sim.state(40, q=STANDING), ctrls, 4, params={"actuator_kp": 35.1})
        return path.q, path.final.time, tape.backward(q=0.1).params["actuator_kp"]

    expected = run()
    assert set_rounding(upward) == 0
    try:
        found = run()
    finally:
        set_rounding(0)
    for ours, theirs in zip(found, expected, strict=True):
        assert_same_bits(ours, theirs)


def test_ctrl_c_stops_a_step_that_would_take_hours():
    script = """
import signal, surefoot as sf
signal.signal(signal.SIGINT, signal.default_int_handler)
sim = sf.Simulator(sf.load("quadruped", floating=True, ground=True))
before = sim.step(sim.state(999)).q
try:
    print(flush=True)
    sim.step(sim.state(999), substeps=2**24)
except KeyboardInterrupt:
    print((sim.step(sim.state(999)).q == before).all())
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            time.sleep(0.5)  # so that it is in the kernel
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == b"True\n"
        finally:
            child.kill()


@pytest.mark.slow
def test_an_optimisation_through_thirty_bounces_repeats_in_five_processes():
    history, bounces = bouncing.optimise_a_bouncing_particle()
    assert bounces >= 30 and history[-1, 0] < 1e-6 * history[0, 0]
    for _ in range(4):
        assert subprocess.check_output([sys.executable, bouncing.__file__]) == history.tobytes()


def test_threads_make_their_first_call_together():
    program = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import surefoot as sf

builder = sf.Builder()
builder.add_body("stone", mass=2.0, inertia=(1, 1, 1))
builder.add_joint("stone", "prismatic", axis=(0, 0, 1))
sim = sf.Simulator(builder.build(), dt=0.001, dtype="float64")
state = sim.state()
with ThreadPoolExecutor(4) as pool:
    paths = list(pool.map(lambda _: sim.rollout(state, np.zeros((10, 0))), range(8)))
paths.append(sim.rollout(state, np.zeros((10, 0))))
np.testing.assert_allclose([path.v[-1] for path in paths], -0.0981, rtol=1e-9)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
