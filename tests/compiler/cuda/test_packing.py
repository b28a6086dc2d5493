"""Records in a GPU's working memory move in vectors, and keep the CPU's bits."""

import re
from dataclasses import make_dataclass

import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits, evaluate
from ptx_on_host import PtxGpu
from surefoot.compiler import Precision, Real, argument, batch, loop, scratch, trace
from surefoot.compiler.cuda.layout import lower
from surefoot.compiler.cuda.ptx import to_ptx


def record(width):
    return make_dataclass("Record", [(f"m{k}", Real) for k in range(width)], slots=True)


def scratch_accesses(width, precision, members):
    """Of a loop that stores whole records, and one that loads their `members`."""

    def program():
        kind, rows, total = record(width), argument("rows"), batch("y")
        records = scratch(kind, "rows")
        for row in loop(0, rows):
            records[row] = kind(*[row.to_real() * (k + 2) for k in range(width)])
        for row in loop(0, rows):
            total[row] = sum(getattr(records[row], f"m{k}") for k in members)

    ptx = to_ptx(lower(trace(program, precision))[0], "sm_90")
    *found, _ = re.findall(r"(ld|st)\.global\.(?:v(\d))?", ptx)  # the last is that of the total
    return sorted((name, int(count or 1)) for name, count in found)


@pytest.mark.parametrize(
    ("width", "precision", "members", "cells"),
    [
        (7, Precision.FLOAT32, range(7), [1, 2, 4]),
        (7, Precision.FLOAT64, range(7), [1, 2, 2, 2]),
        (8, Precision.FLOAT32, [0, 3, 5, 6], [4]),  # the others are not even stored
    ],
)
def test_a_record_moves_in_the_fewest_instructions(width, precision, members, cells):
    expected = [(name, size) for name in ("ld", "st") for size in cells]
    assert scratch_accesses(width, precision, members) == expected


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("width", [2, 3, 7])
@pytest.mark.parametrize("reals", ["all", "backwards", "constant", "straddling", "some"])
def test_records_may_also_be_read_as_reals(dtype, width, reals):
    kind = record(width)

    def function(x, y):
        records = scratch(kind, 3)
        for row in loop(0, 3):
            records[row] = kind(*[x[row] * x[3 + k % 2] + k for k in range(width)])
        y.clear()
        if reals in ("all", "backwards"):
            for k in loop(0, records.size, reverse=reals == "backwards"):
                y.add(k, records.flat[k] * x[0])
                y.add(0, records.flat[k])
        elif reals == "constant":
            y[0] = records.flat[2 * width - 1] * records.flat[width]
        elif reals == "straddling":
            for row in loop(0, 2):
                y[row] = records.flat[row * width + width + 1]
        else:
            for k in loop(1, 5):
                y[k] = records.flat[k]

    x = np.random.default_rng(0).normal(size=(70, 5)).astype(dtype)
    found, expected = (evaluate(function, x, 3 * width, device) for device in (PtxGpu(), None))
    for pair in zip(found, expected, strict=True):
        assert_same_bits(*pair)


def test_the_ptx_of_a_robot_gives_the_cpus_path_and_gradient():
    model = sf.load("quadruped", floating=True, ground=True, control="position")
    ctrls = model.default_q[7:] + np.random.default_rng(0).normal(size=(12, 35, 12))

    def run(device):
        sim = sf.Simulator(model, device=device)
        path, tape = sim.record(sim.state(35), ctrls, 4)
        return path.q, tape.backward(q=1.0).ctrl

    for pair in zip(run(PtxGpu()), run("cpu"), strict=True):
        assert_same_bits(*pair)
