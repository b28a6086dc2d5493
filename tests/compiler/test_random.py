import jax.extend
import numpy as np
import pytest
from scipy import stats

from kernels import assert_same_bits, evaluate
from surefoot.compiler import Interpreter
from surefoot.compiler.random import normals, threefry, uniform, word

INPUTS = np.random.default_rng(0).integers(0, 2**24, (20, 4))


def halves(x, y):
    """Each word's upper and lower 16 bits."""
    a, b, c, d = (word(x[k]) for k in range(4))
    for k, bits in enumerate(threefry((a, b.rotated(8)), (c, d + 0xF0000000))):
        y[2 * k], y[2 * k + 1] = bits.top(16), bits.rotated(16).top(16)


@pytest.mark.parametrize("device", [None, Interpreter()])
def test_threefry_equals_jaxs(device):
    found = evaluate(halves, INPUTS.astype("f4"), 4, device)[0].astype(np.uint32)
    for (a, b, c, d), row in zip(INPUTS, found, strict=True):
        key, counter = np.uint32([a, b << 8]), np.uint32([c, d + 0xF0000000])
        expected = jax.extend.random.threefry_2x32(key, counter)
        assert_same_bits(row[::2] << 16 | row[1::2], expected)


def test_distributions_and_both_precisions():
    def draw(x, y):
        bits = threefry((word(1), word(2)), (word(x[0]), word(0)))
        y[0], y[1] = normals(bits)
        y[2] = uniform(bits[0])

    counters = np.arange(20_000.0)[:, None]
    single, double = (evaluate(draw, counters.astype(dtype), 3)[0] for dtype in ("f4", "f8"))
    for column, name in enumerate(("norm", "norm", "uniform")):
        assert stats.kstest(single[:, column], name).pvalue > 0.01
    assert abs(np.corrcoef(single[:, 0], single[:, 1])[0, 1]) < 0.02
    assert np.array_equal(single[:, 2], double[:, 2])
