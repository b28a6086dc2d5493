"""Our elementary functions against NumPy's, computed in a wider format."""

import numpy as np
import pytest

from kernels import elementwise
from surefoot.compiler import elementary

rng = np.random.default_rng(0)
WIDE = rng.choice([-1, 1], 4000) * 10 ** rng.uniform(-30, 5, 4000)
MODERATE = np.concatenate([rng.uniform(-80, 80, 2000), WIDE[abs(WIDE) < 80]])
POSITIVE = np.concatenate([10 ** rng.uniform(-37, 38, 2000), 1 + rng.uniform(-0.5, 1, 2000) ** 5])

CASES = {
    "sin": (elementary.sin, np.sin, np.cos, WIDE),
    "cos": (elementary.cos, np.cos, lambda x: -np.sin(x), WIDE),
    "tan": (elementary.tan, np.tan, lambda x: np.cos(x) ** -2, MODERATE),
    "exp": (elementary.exp, np.exp, np.exp, MODERATE),
    "log": (elementary.log, np.log, np.reciprocal, POSITIVE),
    "tanh": (elementary.tanh, np.tanh, lambda x: np.cosh(x) ** -2, MODERATE),
    "cube": (lambda x: elementary.power(x, 3), lambda x: x**3, lambda x: 3 * x**2, MODERATE[:99]),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", CASES)
def test_values_and_slopes(name, dtype):
    ours, exact, slope, x = CASES[name]
    x = x.astype(dtype)
    value, gradient = elementwise(ours, x)
    eps = np.finfo(dtype).eps
    np.testing.assert_allclose(value, exact(x.astype(np.longdouble)), rtol=3 * eps)
    np.testing.assert_allclose(gradient[:, 0], slope(x.astype(np.longdouble)), 6 * eps, 3 * eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_atan2(dtype):
    y, x = np.random.default_rng(1).normal(size=(2, 4000)).astype(dtype)
    y[:4], x[:4] = [0, 0, 1, -1], [1, -1, 0, 0]
    value, gradient = elementwise(elementary.atan2, y, x)
    eps = np.finfo(dtype).eps
    np.testing.assert_allclose(value, np.arctan2(y.astype(np.longdouble), x), rtol=3 * eps)
    np.testing.assert_allclose(gradient, np.c_[x, -y] / (x * x + y * y)[:, None], rtol=4 * eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_ends_of_the_range(dtype):
    info = np.finfo(dtype)
    x = np.array([0, np.inf, -np.inf, np.nan, -1, info.max, -info.max, info.tiny / 8], dtype)
    for name in ("exp", "log", "tanh"):
        with np.errstate(all="ignore"):
            expected = getattr(np, name)(x)
        np.testing.assert_allclose(elementwise(CASES[name][0], x)[0], expected, rtol=4 * info.eps)
    assert abs(elementwise(elementary.sin, x[5:7])[0]).max() <= 1


def test_fractional_power_at_zero():
    value, gradient = elementwise(lambda x: elementary.power(x, 1.5), np.array([0.0, 4.0]))
    np.testing.assert_allclose([value, gradient[:, 0]], [[0, 8], [0, 3]], rtol=1e-14)
