"""A function is compiled once, by this process or by a worker, and kernels link it."""

import sys
from collections import deque

import numpy as np
import pytest

import surefoot as sf
from surefoot.compiler import (
    Cpu,
    Fragment,
    Precision,
    Target,
    batch,
    fragment_input,
    function,
    trace,
)
from surefoot.compiler.cpu import linking, workers
from surefoot.compiler.cpu.layout import lower


@pytest.fixture
def compiled(monkeypatch):
    """Notes each module that no cache holds."""
    modules = []
    linking.entry_address("run")

    def compile_all(target, missing):
        modules.extend(missing)
        return workers.compile_all(target, missing)

    monkeypatch.setattr(linking, "compile_all", compile_all)
    return modules


def cubic_kernel(*calls):
    @function
    def cubic(x, name):
        return x * x * x + 0.0625 * batch(name)[1]

    def program():
        for column, name in enumerate(calls):
            batch("y")[column] = cubic(batch("x")[column], name)

    return trace(program, Precision.FLOAT64)


def test_kernels_share_a_function_whatever_they_bind_to_it(compiled, tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFOOT_CACHE_DIR", str(tmp_path))
    x, a, b = np.arange(18.0).reshape(3, 3, 2)
    y, arrays = np.zeros((3, 2)), {"x": x, "a": a, "b": b}
    first = Cpu().compile(cubic_kernel("a"))
    assert len(compiled) == 2
    second = Cpu().compile(cubic_kernel("b", "a"))
    assert len(compiled) == 3
    second.bind({})(3, {**arrays, "y": y})
    assert y.tolist() == (x**3 + np.c_[b[:, 1], a[:, 1]] / 16).tolist()
    del first, second
    Cpu().compile(cubic_kernel("b", "a"))
    assert len(compiled) == 3


def test_another_output_reuses_the_step():
    sim = sf.Simulator(sf.load("quadruped", floating=True, ground=True))
    ctrl = np.zeros((1, sim.model.nu))
    sim.rollout(sim.state(), ctrl)
    before = set(linking._loaded)
    sim.rollout(sim.state(), ctrl, outputs=["actuator_force", "parts"])
    new = set(linking._loaded) - before
    assert 0 < len(new) <= 2  # the kernel's own function, and the output's


@pytest.mark.parametrize("interpreter", [sys.executable, "", "/no/such/python"])
def test_workers_give_the_same_code_and_may_be_missing(interpreter, monkeypatch):
    target = Target.host()
    modules = list(set(lower(cubic_kernel("a", "b"), 4)[0]))
    expected = {module: target.compile(module) for module in modules}
    monkeypatch.setattr(sys, "executable", interpreter)
    delegated = workers._delegate(target, deque(modules))
    assert delegated == (expected if interpreter not in ("", "/no/such/python") else {})

    monkeypatch.setattr(workers, "_WORTH_A_PROCESS", 1)
    monkeypatch.setattr(workers, "available_cores", lambda: 3)
    assert dict(workers.compile_all(target, modules)) == expected


def test_user_functions_that_differ_in_the_sign_of_a_zero_are_not_the_same_key():
    def over(zero):
        return Fragment.record(lambda: [fragment_input("x") / zero], Precision.FLOAT64)

    assert len({over(0.0), over(0.0), over(-0.0)}) == 2
