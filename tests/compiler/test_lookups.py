"""Rows that each world picks for itself, against NumPy's indexing and against the interpreter."""

from dataclasses import dataclass

import numpy as np
import pytest

from emulated_gpu import EmulatedGpu
from kernels import assert_same_bits, cpu, evaluate
from surefoot.compiler import (
    Cpu,
    Interpreter,
    Precision,
    Real,
    batch,
    detach,
    index,
    lookup,
    loop,
    mostly_idle,
    own_loop,
    replayed,
    scratch,
    table,
    trace,
    when,
    where,
)
from surefoot.physics.vectors import IDENTITY, Mat3, Sym3, Vec3

DEVICES = [cpu(64), cpu(128), cpu(256), cpu(512), EmulatedGpu()]


@dataclass(slots=True)
class Wide:
    matrix: Sym3
    number: Real


@dataclass(slots=True)
class Mat3Pair:
    first: Mat3
    second: Mat3


def shuffle_and_add(x, y):
    """x is a count, five rows and five values. Each value goes to two rows, which may be one."""
    bins = lookup(Wide, 4)
    bins.clear()
    for k in own_loop(detach(x[0])):
        row, value = detach(x[k + 1]), x[k + 6]
        with when(value > -0.5):
            bins.add(row, Wide(Sym3.outer(*[Vec3(value, 2 * value, value + 1)] * 2), value))
            bins.add(detach(x[1]), Wide(Sym3.scalar(value), value * value))
    for k in loop(0, 4):
        y[k] = bins[k].number + bins[3 - k.to_real()].matrix.xz


def inputs(dtype):
    rng = np.random.default_rng(0)
    columns = rng.integers(0, 6, (37, 1)), rng.integers(0, 4, (37, 5)), rng.uniform(-1, 1, (37, 5))
    x = np.hstack(columns).astype(dtype)
    x[:, 2:6][np.arange(1, 5) >= x[:, :1]] = np.nan  # rows that no world should use
    return x


def test_scattered_sums_and_their_gradient():
    x = inputs("float64")
    y, gradient = evaluate(shuffle_and_add, x, 4)
    expected, slopes = np.zeros((37, 4)), np.zeros_like(x)
    for world, (count, *rest) in enumerate(x):
        for k in range(int(count)):
            if (value := rest[5 + k]) > -0.5:
                expected[world, int(rest[k])] += value
                expected[world, int(rest[0])] += value**2
                expected[world, 3 - int(rest[k])] += value * (value + 1)
                slopes[world, 6 + k] = 2 + 4 * value
    np.testing.assert_allclose(y, expected, atol=1e-14)
    np.testing.assert_allclose(gradient, slopes, atol=1e-14)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("device", DEVICES)
def test_every_device_gives_the_interpreters_bits(device, dtype):
    x = inputs(dtype)
    found = evaluate(shuffle_and_add, x, 4, device)
    for ours, theirs in zip(found, evaluate(shuffle_and_add, x, 4, Interpreter()), strict=True):
        assert_same_bits(ours, theirs)


@pytest.mark.parametrize("device", [Interpreter(), *DEVICES])
def test_each_world_adds_to_its_own_row(device):
    def squares(x, y):
        sums = lookup(Real, 4)
        sums.clear()
        for k in own_loop(detach(x[0])):
            sums.add(detach(x[k + 1]), x[k + 6] * x[k + 6])
        for row in loop(0, 4):
            y[row] = sums[row]

    x = inputs("float64")
    is_used = np.arange(5) < x[:, :1]
    is_in_row = is_used[..., None] & (x[:, 1:6, None] == np.arange(4))
    y, gradient = evaluate(squares, x, 4, device)
    np.testing.assert_allclose(y, (is_in_row * x[:, 6:, None] ** 2).sum(axis=1), atol=1e-14)
    np.testing.assert_array_equal(gradient[:, 6:], 2 * is_used * x[:, 6:])


@pytest.mark.parametrize("precision", Precision)
@pytest.mark.parametrize(("element", "width"), [(Real, 1), (Vec3, 3), (Sym3, 6)])
def test_rows_of_a_table(element, width, precision):
    def program():
        record = table("rows", element)[batch("row")[0]]
        for k, value in enumerate([record] if element is Real else record):
            batch("found")[k] = value

    rows = np.arange(5 * width, dtype=precision.dtype).reshape(5, width)
    picks, found = np.arange(21) * 3 % 5, np.empty((21, width), precision.dtype)
    launch = Cpu().compile(trace(program, precision)).bind({"rows": rows})
    launch(21, {"row": picks[:, None].astype(precision.dtype), "found": found})
    np.testing.assert_array_equal(found, rows[picks])


def test_a_replayed_body_may_reuse_its_memory():
    def powers(x, y):
        chain = scratch(Real, 4)
        for k in loop(0, 2):
            base = x[k]
            with replayed():
                chain[0] = base
                for power in loop(0, 3):
                    chain[power + 1] = chain[power] * base
                y[k] = chain[3]

    x = np.random.default_rng(0).normal(size=(9, 2))
    np.testing.assert_allclose(evaluate(powers, x, 2)[1], 4 * x**3)


@pytest.mark.parametrize("device", DEVICES, ids=str)
@pytest.mark.parametrize("rows", [1, 3, 40])
def test_wide_rows_under_a_mask_however_many_a_block_picks(device, rows):
    def swap(x, y):
        records = lookup(Mat3Pair, 40)
        for row in loop(0, 40):
            records[row] = Mat3Pair(*[row.to_real() * IDENTITY] * 2)
        with when(x[2] > 0):
            one, other = records[x[0]], records[x[1]]
            records[x[0]], records[x[1]] = other, Mat3Pair(x[2] * one.first, one.second)
        for row in loop(0, 40):
            y[row] = records[row].first.z.z

    rng = np.random.default_rng(0)
    x = np.c_[rng.integers(rows, size=(37, 2)), rng.normal(size=37)]
    expected = np.tile(np.arange(40.0), (37, 1))
    for own, (one, other, factor) in zip(expected, x, strict=True):
        if factor > 0:
            own[int(one)], own[int(other)] = other, factor * one
    np.testing.assert_array_equal(evaluate(swap, x, 40, device=device)[0], expected)


def test_a_mostly_idle_block_is_pulled_back_only_where_its_rows_have_an_adjoint():
    def used_if_positive(x, y):
        powers = scratch(Real, 2)
        with mostly_idle(powers, index(0), 2):
            powers[0], powers[1] = x[0] * x[0], x[0] * x[1]
        y[0] = where(x[0] > 0, powers[1], 0)

    x = np.random.default_rng(0).normal(size=(9, 2))
    x[x[:, 0] < 0, 1] = np.inf  # which would make a NaN of an adjoint of zero
    expected = np.where(x[:, :1] > 0, x[:, ::-1], 0)
    np.testing.assert_array_equal(evaluate(used_if_positive, x, 1)[1], expected)


def test_plain_scratch_has_no_rows_to_pick():
    with pytest.raises(TypeError, match="only a lookup"):
        trace(lambda: scratch(Real, 3)[batch("x")[0]], Precision.FLOAT32)
