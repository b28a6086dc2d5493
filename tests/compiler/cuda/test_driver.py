"""Each way for a GPU to be unusable ends in an error that says so, and never on the CPU."""

import pickle
import re
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from cuda.bindings.driver import CUresult

import surefoot as sf
from emulated_gpu import EmulatedGpu, HostApi
from surefoot.compiler import Cuda
from surefoot.compiler.cuda.driver import Driver, driver_of
from surefoot.simulation.bridges.torch_exchange import torch_device
from surefoot.simulation.devices import trusted


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    with pytest.raises(sf.DeviceError, match=r"extra 'cuda'; .*pip install"):
        driver_of.__wrapped__(0)


def test_a_gpu_that_is_not_there_is_an_error():
    with pytest.raises(sf.DeviceError, match=r"NVIDIA's driver|no cuda:999|cuInit failed"):
        sf.Simulator(sf.load("cartpole"), device="cuda:999")
    with pytest.raises(sf.ArgumentError, match='device must be "cpu", "cuda"'):
        sf.Simulator(sf.load("cartpole"), device="gpu")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"version": 11080}, "too old: it supports CUDA 11.8"),
        ({"version": 12040}, "cuda-bindings<13"),
        ({"capability": (6, 1)}, "sm_61"),
    ],
)
def test_old_drivers_and_gpus_are_refused(options, message):
    with pytest.raises(sf.DeviceError, match=message):
        Driver(HostApi(**options), 0)


def test_a_newer_gpu_gets_the_newest_code():
    assert Driver(HostApi(capability=(12, 0)), 0).architecture == "sm_90"


def test_a_failed_call_is_named():
    api = HostApi()
    api.cuStreamSynchronize = lambda _: (CUresult.CUDA_ERROR_ILLEGAL_ADDRESS,)
    with pytest.raises(sf.DeviceError, match="cuStreamSynchronize failed with CUDA_ERROR_ILLEGAL"):
        Driver(api, 0).wait()


def test_exhausted_memory_is_an_error_that_the_simulator_survives(gpu):
    sim = sf.Simulator(sf.load("cartpole"), device=gpu)
    state = sim.state(4096)
    with pytest.raises(sf.DeviceMemoryError, match=r"out of memory.*fewer worlds"):
        sim.rollout(state, np.broadcast_to(np.float32(0), (10**8, 2)))
    assert sim.step(state, [1, 0]).v[0, 0] > 0


@dataclass(frozen=True)
class Sloppy(EmulatedGpu):
    def translate(self, kernel_text):
        """It may leave a multiplication and an addition unfused."""
        fma = r"(%t\d+) = call float @llvm.fma\(float (\S+), float (\S+), float (\S+)\)"
        unfused = re.sub(fma, r"\1.p = fmul float \2, \3\n\1 = fadd float \1.p, \4", kernel_text)
        return super().translate(unfused)


def test_a_gpu_with_other_bits_is_refused(gpu, monkeypatch):
    monkeypatch.setattr("surefoot.simulation.devices.cached", lambda key, check: check(key))
    assert trusted.__wrapped__(gpu) == gpu
    if not isinstance(gpu, EmulatedGpu):
        assert sf.Simulator(sf.load("cartpole"), device="cuda").engine.device == Cuda(0)
        return
    with pytest.raises(sf.DeviceError, match="does not give the CPU's bits"):
        trusted(Sloppy())


def test_an_unpickled_simulator_looks_for_its_gpu_again():
    sim = sf.Simulator(sf.load("cartpole"))
    sim.engine.device = Cuda(999)
    with pytest.raises(sf.DeviceError):
        pickle.loads(pickle.dumps(sim))


def test_a_pytorch_without_cuda_is_named(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(sf.DeviceError, match="cannot use cuda:0: it needs a build for CUDA"):
        torch_device("cuda:0")


def test_more_substeps_than_a_gpu_can_count_are_refused():
    sim = sf.Simulator(sf.load("cartpole"), device=EmulatedGpu())
    with pytest.raises(sf.ArgumentError, match="substeps must be at most 1048576"):
        sim.step(sim.state(), substeps=2**21)
