"""Forward mode is the transpose of reverse mode, and agrees with differences."""

import numpy as np
import pytest

from kernels import assert_same_bits, cpu, evaluate
from surefoot.compiler import (
    Cpu,
    Interpreter,
    Precision,
    Real,
    Stage,
    Variable,
    batch,
    detach,
    elementary,
    floor,
    leave_unless,
    lookup,
    loop,
    mostly_idle,
    own_loop,
    real,
    replayed,
    scratch,
    sqrt,
    tangent,
    trace,
    where,
)

from .test_programs import random_stage


def pushed(function, x, direction, outputs=2, device=None):
    """The derivative of `function` at each row of `x`, along that row of `direction`."""

    def program():
        inputs, results = scratch(Real, x.shape[1]), scratch(Real, outputs)
        inputs.copy_from(batch("x"))
        stage = Stage(lambda: function(inputs, results))
        for factor in (7, 1):  # the first leaves tangents that the second must not see
            for k in inputs.each():
                tangent(inputs)[k] = factor * batch("direction")[k]
            stage.push_forward([inputs])
        tangent(results).copy_to(batch("found"))

    found = np.empty((len(x), outputs), x.dtype)
    kernel = (device or Cpu()).compile(trace(program, Precision(x.dtype.name)))
    kernel.bind({})(len(x), {"x": x, "direction": direction, "found": found})
    return found


def reusing_memory(x, y):
    """Replayed and idle blocks, each world's own rows and counts, and a variable."""
    work, rows, total = scratch(Real, 2), lookup(Real, 4), Variable(real(0))
    terms = scratch(Real, 4)
    for i in loop(0, 4):
        with mostly_idle(terms, i), replayed():
            work[0] = elementary.sin(x[i]) * x[0]
            work[1] = work[0] * work[0] + x[1]
            terms[i] = work[0] * work[1]
        rows[i] = terms[i] * x[2]
    own = where(x[3] > 0, 3, 1)
    for i in own_loop(own):
        total.add(rows[i] * rows[own])
    y[0], y[1] = total.get() * x[3], elementary.tanh(total.get())


@pytest.mark.parametrize("stage", [*map(random_stage, range(20, 32)), reusing_memory])
def test_forward_mode_agrees_with_reverse_mode_and_differences(stage):
    x, direction = np.random.default_rng(0).normal(size=(2, 5, 4))
    found = pushed(stage, x, direction)
    _, gradient = evaluate(stage, x, 2)
    np.testing.assert_allclose(found.sum(1), (gradient * direction).sum(1), 1e-11, 1e-13)
    ahead, behind = (evaluate(stage, x + step * direction, 2)[0] for step in (1e-6, -1e-6))
    np.testing.assert_allclose(found, (ahead - behind) / 2e-6, 1e-6, 1e-7)


@pytest.mark.parametrize("stage", [random_stage(0), random_stage(1), reusing_memory])
def test_tangents_have_the_interpreters_bits(stage):
    x, direction = np.random.default_rng(1).normal(size=(2, 9, 4)).astype(np.float32)
    direction[5, 0] = np.nan  # must not reach the neighbouring lanes
    expected = pushed(stage, x, direction, device=Interpreter())
    assert np.isfinite(np.delete(expected, 5, axis=0)).all()
    assert_same_bits(pushed(stage, x, direction, device=cpu(128)), expected)


def test_an_infinite_slope_that_does_not_count_gives_no_nan():
    def stage(x, y):
        y[0] = where(x[0] > 0, sqrt(x[0]) + 1 / x[0], 3 * x[0])
        y[1] = x[0] * sqrt(x[0] * x[0])

    found = pushed(stage, np.array([[0.0], [4.0]]), np.ones((2, 1)))
    assert found.tolist() == [[3, 0], [0.25 - 1 / 16, 8]]


def test_constants_overwrite_a_tangent():
    def stage(x, y):
        y[0] = y[1] = x[0]
        y[1] = detach(x[0]) + floor(x[0])

    assert pushed(stage, np.array([[1.5]]), np.array([[2.0]])).tolist() == [[2, 0]]


def test_a_loop_that_may_be_left_early_is_refused():
    def stage(x, y):
        for _ in loop(0, 3):
            leave_unless((x[0] > 0).any())
            y[0] = x[0]

    with pytest.raises(TypeError, match="left early"):
        pushed(stage, np.ones((1, 1)), np.ones((1, 1)))
