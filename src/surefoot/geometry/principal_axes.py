"""The principal axes of an inertia, pointing the ways that MuJoCo's do."""

import math

import numpy as np

from surefoot.checks import Floats

_TOLERANCE = 1e-12  # relative to the largest entry: a smaller product or difference counts as 0
_MAX_TURNS = 100
_PLANES = (1, 2), (0, 2), (0, 1)  # across each axis


def principal_axes(inertia: Floats, start: Floats | None = None) -> Floats:
    """The quaternion of the axes of a 3×3 inertia, with the largest moment's first.

    Jacobi's method turns away the largest product of inertia by the least angle, until none is
    left. Quarter turns then sort the moments. That settles the axes' signs, and the choice between
    equal moments. It takes only correctly rounded arithmetic, so every machine finds the same bits.
    The search begins at the quaternion `start`, if there is one.
    """
    rotation, matrix = [1.0, 0.0, 0.0, 0.0], np.array(inertia, np.float64)
    if start is not None:
        rotation = (start / math.sqrt(math.fsum(start * start))).tolist()
        w, x, y, z = rotation
        axes = np.eye(3) + 2 * np.array([
            [-y * y - z * z, x * y - w * z, x * z + w * y],
            [x * y + w * z, -x * x - z * z, y * z - w * x],
            [x * z - w * y, y * z + w * x, -x * x - y * y],
        ])  # fmt: skip
        for _ in range(2):  # axesᵀ matrix axes, without a library's own order of summation
            terms = [*map(np.outer, matrix, axes)]
            matrix = terms[0] + terms[1] + terms[2]
    least = _TOLERANCE * np.abs(matrix).max()

    def turn(axis: int, tangent: float | None) -> None:
        """Rotate about an axis by the angle with this tangent, or by a quarter turn for None."""
        cosine = 0.0 if tangent is None else 1 / math.sqrt(1 + tangent * tangent)
        sine = 1.0 if tangent is None else tangent * cosine
        i, j = (axis + 1) % 3, (axis + 2) % 3
        for rows in (matrix, matrix.T):
            rows[i], rows[j] = cosine * rows[i] + sine * rows[j], cosine * rows[j] - sine * rows[i]
        c = math.sqrt((1 + cosine) / 2)
        s = sine / (2 * c)
        for a, b in ((0, axis + 1), (j + 1, i + 1)):
            first, second = rotation[a], rotation[b]
            rotation[a], rotation[b] = c * first - s * second, c * second + s * first

    for _ in range(_MAX_TURNS):
        axis = int(np.argmax([abs(matrix[plane]) for plane in _PLANES]))
        row, column = _PLANES[axis]
        if abs(matrix[row, column]) <= least:
            break
        ratio = float((matrix[column, column] - matrix[row, row]) / (2 * matrix[row, column]))
        tangent = (1 if ratio >= 0 else -1) / (abs(ratio) + math.sqrt(1 + ratio * ratio))
        turn(axis, tangent if axis == 1 else -tangent)
    for first in (0, 1, 0):
        if matrix[first, first] + least < matrix[first + 1, first + 1]:
            turn((first + 2) % 3, None)
    return np.array(rotation)
