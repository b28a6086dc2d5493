"""Seeded random programs hold the compiled code and the derivatives to the interpreter."""

import itertools
import operator
import random
from contextlib import nullcontext

import numpy as np
import pytest

from kernels import assert_same_bits, cpu, elementwise, evaluate
from surefoot import TraceError
from surefoot.compiler import (
    Cpu,
    Interpreter,
    Precision,
    Real,
    Variable,
    batch,
    branch,
    called,
    clip,
    derivative,
    elementary,
    leave_unless,
    loop,
    maximum,
    minimum,
    real,
    scratch,
    sqrt,
    trace,
    when,
    where,
)
from surefoot.compiler.ir import Op
from surefoot.compiler.values import apply, floor

OPERATIONS = [
    lambda a, b, c: a + b,
    lambda a, b, c: a - b * c,
    lambda a, b, c: -(a * b) + c,
    lambda a, b, c: 0.3 - a / 4,
    lambda a, b, c: a / (1 + b * b),
    lambda a, b, c: sqrt(0.1 + a * a) * abs(b),
    lambda a, b, c: where((a < b) & ~(c >= 0) | (a > 1), b, -c),
    lambda a, b, c: maximum(a, b + 0.1) - minimum(b, c + 0.2) + clip(c, -0.5, 0.5),
    lambda a, b, c: elementary.sin(a) * elementary.cos(b),
    lambda a, b, c: elementary.log(1 + a * a) + elementary.exp(elementary.tanh(b)),
    lambda a, b, c: elementary.atan2(a, b + 0.3),
]


def random_stage(seed, called=called):
    """Nested functions, loops, branches and masks, with values that cross their borders."""

    def stage(x, y):
        rng = random.Random(seed)

        def expression(pool):
            pool = list(pool)
            with called("expression"):
                for _ in range(4):
                    with called("operation") if len(pool) % 3 == 0 else nullcontext():
                        pool.append(rng.choice(OPERATIONS)(*rng.sample(pool, 3)))
            return pool[-1]

        outer = [x[0], x[1], x[2] * x[3]]
        chain, total = scratch(Real, 4), scratch(Real)
        chain[0], total[0] = expression(outer), 0.0
        for i in loop(1, 4):
            local = [*outer, chain[i - 1], x[i], i.to_real() + 0.37]
            chain[i] = elementary.tanh(expression(local))
            for j in loop(0, i, reverse=True):
                with when(expression(local) > 0.21), called("masked"):
                    total.add(0, expression([*local, chain[j]]))
            with branch(i.equals(2)):
                total.add(0, expression(local))
        y[0] = expression([*outer, total[0], chain[3]])
        y[1] = total[0] + chain[3]

    return stage


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(6))
def test_compiled_code_gives_the_interpreters_bits(seed, dtype):
    x = np.random.default_rng(seed).normal(size=(19, 4)).astype(dtype)
    x[5, seed % 4] = np.nan  # must not reach the neighbouring lanes
    expected = evaluate(random_stage(seed), x, 2, Interpreter())
    device = cpu(vector_bits=[64, 128, 256, 512, 1024, 256][seed])
    assert_same_bits(np.hstack(evaluate(random_stage(seed), x, 2, device, 3)), np.hstack(expected))


@pytest.mark.parametrize("seed", range(3))
def test_functions_change_no_bit(seed):
    x = np.random.default_rng(seed).normal(size=(19, 4)).astype(np.float32)
    whole = evaluate(random_stage(seed, lambda name: nullcontext()), x, 2)
    assert_same_bits(np.hstack(evaluate(random_stage(seed), x, 2)), np.hstack(whole))


@pytest.mark.parametrize("seed", range(6, 18))
def test_adjoint_matches_differences_of_the_interpreter(seed):
    rng = np.random.default_rng(seed)
    x, direction = rng.normal(size=(2, 4, 4))
    _, gradient = evaluate(random_stage(seed), x, 2)
    ahead, behind = (
        evaluate(random_stage(seed), x + step * direction, 2, Interpreter())[0].sum(axis=1)
        for step in (1e-6, -1e-6)
    )
    np.testing.assert_allclose((gradient * direction).sum(1), (ahead - behind) / 2e-6, 1e-6, 1e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_operation_on_special_values(dtype):
    info = np.finfo(dtype)
    special = [0.0, -0.0, 1 + info.eps, -2.5, np.inf, -np.inf, np.nan, info.max, info.tiny / 4]
    x = np.array(list(itertools.product(special, repeat=3)), dtype)
    binary = [operator.add, operator.sub, operator.mul, operator.truediv, maximum, minimum]
    tests = [operator.lt, operator.le, operator.eq, operator.ne]
    unary = [operator.neg, abs, sqrt, floor, elementary.exp, elementary.log, elementary.sin]

    def stage(x, y):
        a, b, c = x[0], x[1], x[2]
        values = [f(a, b) for f in binary] + [where(f(a, b), c, 7) for f in tests]
        for k, value in enumerate([*values, *(f(a) for f in unary), a * b + c]):
            y[k] = value

    assert_same_bits(evaluate(stage, x, 18)[0], evaluate(stage, x, 18, Interpreter())[0])


@pytest.mark.parametrize("device", [None, Interpreter()])
def test_fma_rounds_once(device):
    # The exact sum lies just below a tie, which rounding to a double first would hide.
    a, b, c = np.float32([[1 + 2.0**-23], [2.0**-24 - 2.0**-47], [1 + 2.0**-23]])
    value, _ = elementwise(lambda *abc: apply(Op.FMA, *abc), a, b, c, device=device)
    assert value[0] == c[0]


@pytest.mark.parametrize("device", [None, Interpreter()])
def test_a_loop_runs_until_every_world_is_done(device):
    def halvings(x):
        left, count = Variable(x), Variable(real(0))
        for _ in loop(0, 6):
            busy = left.get() > 1
            leave_unless(busy.any())
            with when(busy), called("halve"):
                left.set(left.get() / 2)
                with called("count"):
                    count.add(real(1))
        return count.get()

    def program():
        batch("y")[0] = halvings(batch("x")[0])

    x, y = np.array([[0.5], [3.0], [16.0], [1e9]]), np.empty((4, 1))
    (device or Cpu()).compile(trace(program, Precision.FLOAT64)).bind({})(4, {"x": x, "y": y})
    assert y[:, 0].tolist() == [0, 2, 4, 6]


def test_the_choice_not_taken_sends_no_nan():
    x = np.array([0.0, 4.0])
    _, gradient = elementwise(lambda x: where(x > 0, sqrt(x) + 1 / x, 3 * x), x)
    assert gradient[:, 0].tolist() == [3, 0.25 - 1 / 16]


def test_derivative_ignores_other_uses_of_its_argument():
    slope, _ = elementwise(lambda x: derivative(lambda u: u * u * x, x), np.array([3.0]))
    assert slope[0] == 18


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda x: x if x > 0 else -x, "where"),
        (lambda x: x if x == 0 else -x, "where"),
        (lambda x: max(x, 0), "maximum"),
        (float, "`math` module"),
        (lambda x: where(True, x, 0), "traced comparison"),
        (lambda x: x > 0, "where\\(condition, 1, 0\\)"),
    ],
)
def test_python_cannot_look_at_a_traced_value(function, advice):
    with pytest.raises(TraceError, match=advice):
        elementwise(function, np.ones(1))


def test_a_value_cannot_leave_its_loop_or_its_trace():
    leaked = []

    def leak(x):
        leaked.extend(x * i.to_real() for i in loop(0, 2))
        return leaked[-1]

    with pytest.raises(TraceError, match="outside the function or loop"):
        elementwise(leak, np.ones(1))
    with pytest.raises(TraceError, match="after its function"):
        leaked[0] + 1
