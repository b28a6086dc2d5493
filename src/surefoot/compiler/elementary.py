"""Elementary functions from correctly rounded operations, so that every target gives the same bits.

Each reduces its argument to a small range and sums a Taylor series there, to within a few units
in the last place. Derivatives are the mathematical ones, not those of the series.
"""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from surefoot.compiler.ir import Op, Precision
from surefoot.compiler.trace import current_precision
from surefoot.compiler.values import (
    ELEMENTARY,
    Real,
    Scalar,
    apply,
    clip,
    detach,
    floor,
    maximum,
    minimum,
    real,
    sqrt,
    where,
    with_slope,
)

_HALF_PI = Fraction("1.570796326794896619231321691639751442098584699687552910487")
_LOG_TWO = Fraction("0.693147180559945309417232121458176568075500134360255254121")


def series(x: Real, coefficient: Callable[[int], float], terms: tuple[int, int]) -> Real:
    """Σ coefficient(k) xᵏ by Horner's rule. `terms` are the counts for float32 and float64."""
    total = real(0)
    for k in reversed(range(terms[current_precision() is Precision.FLOAT64])):
        total = total * x + coefficient(k)
    return total


def _remainder(x: Real, multiple: Real, unit: Fraction, pieces: int) -> Real:
    """x − multiple × unit, with `unit` split into floats so that no digit cancels away."""
    for _ in range(pieces):
        piece = float(current_precision().dtype.type(float(unit)))
        x = apply(Op.FMA, multiple, -piece, x)
        unit -= Fraction(piece)
    return x


def within_two_turns(angle: Real) -> Real:
    """The angle less the nearest multiple of 4π, which leaves a quaternion as it is."""
    return _remainder(angle, floor(angle * (0.25 / math.pi) + 0.5), 8 * _HALF_PI, pieces=3)


def sincos(angle: Scalar) -> tuple[Real, Real]:
    """The sine and cosine: accurate up to 10⁵ rad in float32 and 10⁹ in float64, always bounded."""
    x = real(angle)
    quarters = floor(x * (2 / math.pi) + 0.5)
    r = clip(_remainder(x, quarters, _HALF_PI, pieces=3), -1, 1)
    square = r * r
    s = r + r * square * series(square, lambda k: -((-1) ** k) / math.factorial(2 * k + 3), (4, 8))
    c = series(square, lambda k: (-1) ** k / math.factorial(2 * k), (6, 10))

    quadrant = quarters - 4 * floor(quarters / 4)
    odd = abs(quadrant - 2) == 1
    s, c = where(odd, c, s), where(odd, s, c)
    sine = detach(where(quadrant > 1, -s, s))
    cosine = detach(where(abs(quadrant - 1.5) < 1, -c, c))
    return with_slope(sine, x, cosine), with_slope(cosine, x, -sine)


def sin(angle: Scalar) -> Real:
    return sincos(angle)[0]


def cos(angle: Scalar) -> Real:
    return sincos(angle)[1]


def tan(angle: Scalar) -> Real:
    sine, cosine = sincos(angle)
    return sine / cosine


def _split_exponential(x: Real) -> tuple[Real, Real]:
    """Return n and p such that eˣ = 2ⁿ (1 + p)."""
    n = floor(x * float(1 / _LOG_TWO) + 0.5)
    r = _remainder(x, n, _LOG_TWO, pieces=2)
    return n, r + r * r * series(r, lambda k: 1 / math.factorial(k + 2), (6, 12))


def exp(exponent: Scalar) -> Real:
    x = real(exponent)
    beyond_range = float(current_precision().exponent_bias)
    n, p = _split_exponential(clip(x, -beyond_range, beyond_range))
    # Two factors, each a normal number, let the result overflow and underflow as it should.
    half = floor(n / 2)
    value = detach((1 + p) * apply(Op.POWER_OF_TWO, half) * apply(Op.POWER_OF_TWO, n - half))
    return with_slope(value, x, value)


def tanh(argument: Scalar) -> Real:
    x = real(argument)
    n, p = _split_exponential(2 * minimum(20, abs(x)))
    scale = apply(Op.POWER_OF_TWO, n)
    grown = scale * p + (scale - 1)  # e^2|x| − 1, without cancellation near 0
    magnitude = grown / (grown + 2)
    value = detach(where(x < 0, -magnitude, magnitude))
    return with_slope(value, x, 1 - value * value)


def log(argument: Scalar) -> Real:
    x = real(argument)
    # Scale towards 1 first, which makes subnormal numbers normal and keeps 2⁻ⁿ in range.
    shift = where(x < 1, 60, -60)
    scaled = x * apply(Op.POWER_OF_TWO, shift)
    n = apply(Op.EXPONENT, scaled * math.sqrt(2))
    mantissa = detach(scaled * apply(Op.POWER_OF_TWO, -n))
    s = (mantissa - 1) / (mantissa + 1)
    value = 2 * (s + s * (s * s) * series(s * s, lambda k: 1 / (2 * k + 3), (4, 10)))
    value = _remainder(value, shift - n, _LOG_TWO, pieces=2)
    special = where(x == 0, -np.inf, where(x > 0, np.inf, np.nan))
    return with_slope(detach(where((x > 0) & (x < np.inf), value, special)), x, 1 / x)


def power_of_two_below(x: Real) -> Real:
    """The largest power of two that does not exceed a positive, normal `x`."""
    return apply(Op.POWER_OF_TWO, apply(Op.EXPONENT, x))


def atan2(rise: Scalar, run: Scalar) -> Real:
    """The angle of the point (run, rise), in (−π, π]. At the origin it is 0, with no slope."""
    y, x = real(rise), real(run)
    steep = abs(y) > abs(x)
    small, large = where(steep, abs(x), abs(y)), where(steep, abs(y), abs(x))
    folded = small > large * (math.sqrt(2) - 1)  # then measure from the diagonal
    divisor = where(folded, small + large, large)
    t = where(folded, small - large, small) / where(divisor == 0, 1, divisor)
    angle = t + t * (t * t) * series(t * t, lambda k: -((-1) ** k) / (2 * k + 3), (8, 20))
    angle = where(folded, angle + math.pi / 4, angle)
    angle = where(steep, math.pi / 2 - angle, angle)
    angle = where(x < 0, math.pi - angle, angle)
    value = detach(where(y < 0, -angle, angle))
    square = maximum(float(np.finfo(current_precision().dtype).tiny), x * x + y * y)
    return with_slope(with_slope(value, y, x / square), x, -y / square)


def power(base: Scalar, exponent: Scalar) -> Real:
    """`base ** exponent`. Only a constant whole exponent takes a negative base."""
    x = real(base)
    if isinstance(exponent, Real):
        return exp(exponent * log(x))
    if exponent < 0:
        return 1 / power(x, -exponent)
    if exponent == 0.5:
        return sqrt(x)
    if not float(exponent).is_integer():
        value = detach(exp(exponent * log(x)))
        return with_slope(value, x, exponent * exp((exponent - 1) * log(x)))
    if exponent == 0:
        return real(1)
    root = power(x, exponent // 2)
    return root * root * (x if exponent % 2 else 1)


ELEMENTARY.update(
    {f.__name__: f for f in (sin, cos, tan, exp, log, tanh, sqrt, power)}, arctan2=atan2
)
