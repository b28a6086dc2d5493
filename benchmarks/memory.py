"""Measure the memory of a long Go1 gradient, and of many short ones through PyTorch. Linux only."""

import re
import time
from pathlib import Path

import numpy as np

import scene
import surefoot as sf


def megabytes(field):
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 / 1e6


def long_gradient(sim, steps=100_000, worlds=64):
    state, ctrls = sim.state(worlds, q=scene.START), scene.targets(worlds, steps // scene.SUBSTEPS)
    # Over so long a run, random targets are chaotic and their true gradient overflows. These hold
    # the robot near its standing pose, where it stays finite and so can be checked.
    ctrls -= scene.LEGS.astype(np.float32)
    ctrls *= 0.01
    ctrls += scene.LEGS.astype(np.float32)
    sim.record(state, ctrls[:1])[1].backward(final={"q": 1.0})
    before, start = megabytes("VmRSS"), time.perf_counter()
    tape = sim.record(state, ctrls, scene.SUBSTEPS, keep="final")[1]
    grads = tape.backward(final={"q": 1.0})
    extra = megabytes("VmHWM") - before - grads.ctrl.nbytes / 1e6
    assert not grads.status.any() and grads.ctrl.any()
    print(f"{steps:,} steps of {worlds} worlds in {time.perf_counter() - start:.0f} s:", end=" ")
    print(
        f"at most {extra:.0f} MB beyond the controls and their gradient of "
        f"{ctrls.nbytes / 1e6:.0f} MB each"
    )


def torch_windows(sim, windows=2000):
    import torch

    state = sim.state(16, q=scene.START)
    ctrls = torch.tensor(scene.targets(16, 4), requires_grad=True)
    for window in range(1, windows + 1):
        final = sim.rollout(state, ctrls, scene.SUBSTEPS).final
        final.q.sum().backward()
        state = final.replace(q=final.q.detach(), v=final.v.detach())
        if window in (100, windows):
            print(f"after {window} PyTorch windows: {megabytes('VmRSS'):.1f} MB")


if __name__ == "__main__":
    simulator = sf.Simulator(
        scene.surefoot_model(scene.parser(__doc__).parse_args().urdf), scene.DT
    )
    long_gradient(simulator)
    torch_windows(simulator)
