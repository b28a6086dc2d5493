"""The rays of a lens, by OpenCV's models of distortion. A camera looks along −z, with y up."""

import numpy as np

from surefoot.checks import Floats

_ITERATIONS = 30
_WIDEST = 1e3  # the tangent of a ray's angle, where a wild distortion is cut off


def rays(projection: str, x: Floats, y: Floats, distortion: Floats) -> tuple[Floats, Floats]:
    """The origin and the direction of the ray that is imaged at each point, 1 m from the lens."""
    zeros = np.zeros_like(x)
    if projection == "orthographic":
        return np.c_[x, y, zeros], np.c_[zeros, zeros, zeros - 1]
    if projection == "fisheye":
        radius = np.maximum(np.hypot(x, y), 1e-12)
        angle = _angle(radius, distortion[:4])
        across = np.sin(angle) / radius
        return np.zeros((len(x), 3)), np.c_[across * x, across * y, -np.cos(angle)]
    if distortion.any():
        x, down = _undistorted(x, -y, distortion)
        y = -down
    return np.zeros((len(x), 3)), np.c_[x, y, zeros - 1]


def _angle(radius: Floats, coefficients: Floats) -> Floats:
    """Kannala and Brandt's angle from the axis, by Newton's method."""
    terms = np.zeros(10)
    terms[1::2] = 1, *coefficients
    imaged, angle = np.polynomial.Polynomial(terms), radius
    for _ in range(_ITERATIONS if coefficients.any() else 1):
        step = (imaged(angle) - radius) / np.maximum(imaged.deriv()(angle), 0.1)
        angle = np.clip(angle - step, 0, np.pi)
    return angle


def _undistorted(seen_x: Floats, seen_y: Floats, distortion: Floats) -> tuple[Floats, Floats]:
    """Undo Brown and Conrady's distortion, with y down, by iterating to a fixed point."""
    (k1, k2, p1, p2, k3, k4, k5, k6), x, y = distortion, seen_x, seen_y
    for _ in range(_ITERATIONS):
        square = x * x + y * y
        above, below = (np.polyval([*k, 1], square) for k in ((k3, k2, k1), (k6, k5, k4)))
        shrink = below / np.maximum(above, 1e-3)
        shifts = (
            2 * p1 * x * y + p2 * (square + 2 * x * x),
            p1 * (square + 2 * y * y) + 2 * p2 * x * y,
        )
        x, y = (
            np.clip((a - b) * shrink, -_WIDEST, _WIDEST)
            for a, b in zip((seen_x, seen_y), shifts, strict=True)
        )
    return x, y
