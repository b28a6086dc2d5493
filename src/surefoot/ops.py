"""Functions for controllers, force fields and costs.

Each takes traced values, plain numbers, or arrays of either, so a function that uses them can also
be called and tested in ordinary Python. NumPy's `@`, `sum`, `cross` and arithmetic work as well.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from surefoot.compiler import elementary, values
from surefoot.compiler.values import Value, real
from surefoot.errors import ArgumentError
from surefoot.memory import require_memory
from surefoot.physics.vectors import Quat, Vec3
from surefoot.tensors import require_constant

__all__ = [
    "atan2", "clip", "cos", "exp", "log", "maximum", "minimum", "norm", "rotate",
    "rotation_vector", "sin", "solve", "sqrt", "stop_gradient", "tan", "tanh", "where",
]  # fmt: skip


def _require_memory(*operands: Any) -> None:
    """Refuse operands whose broadcast result would not fit. A range is measured, not expanded."""
    shapes = ((len(each),) if isinstance(each, range) else np.shape(each) for each in operands)
    shape = np.broadcast_shapes(*shapes)
    require_memory(f"a result of surefoot.ops, of shape {shape},", 8 * math.prod(shape))


def _is_traced(*operands: Any) -> bool:
    require_constant("an operand of surefoot.ops", operands)
    _require_memory(*operands)
    arrays = (np.asarray(operand) for operand in operands)
    return any(a.dtype == object and any(isinstance(x, Value) for x in a.flat) for a in arrays)


def _elementwise(traced: Callable[..., Any], plain: Callable[..., Any], *operands: Any) -> Any:
    """Call `traced` on each broadcast entry if any is traced, or else `plain` on the arrays."""
    if not _is_traced(*operands):
        return plain(*operands)
    entries = np.broadcast(*(np.asarray(operand, object) for operand in operands))
    results = np.empty(entries.shape, object)
    for position in np.ndindex(entries.shape):
        results[position] = traced(*(next(each) for each in entries.iters))
    return results[()]


def _choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    if isinstance(condition, bool | np.bool):
        return if_true if condition else if_false
    return values.where(condition, if_true, if_false)


def sin(angle: Any) -> Any:
    """The sine, entry by entry.

    Args:
        angle: In rad, of any shape.

    Returns:
        Values from −1 to 1, shaped like `angle`.
    """
    return _elementwise(elementary.sin, np.sin, angle)


def cos(angle: Any) -> Any:
    """The cosine, entry by entry.

    Args:
        angle: In rad, of any shape.

    Returns:
        Values from −1 to 1, shaped like `angle`.
    """
    return _elementwise(elementary.cos, np.cos, angle)


def tan(angle: Any) -> Any:
    """The tangent, entry by entry.

    Args:
        angle: In rad, of any shape.

    Returns:
        Values shaped like `angle`.
    """
    return _elementwise(elementary.tan, np.tan, angle)


def atan2(y: Any, x: Any) -> Any:
    """The angle from the x axis to the point (x, y). At the origin it is 0, with no gradient.

    Args:
        y: The second coordinate, of any shape.
        x: The first coordinate, in the same unit. It is broadcast with `y`.

    Returns:
        Angles in rad, from −π to π, of the arguments' broadcast shape.
    """
    return _elementwise(elementary.atan2, np.arctan2, y, x)


def exp(x: Any) -> Any:
    """The exponential, entry by entry.

    Args:
        x: The exponent, of any shape.

    Returns:
        eˣ, shaped like `x`.
    """
    return _elementwise(elementary.exp, np.exp, x)


def log(x: Any) -> Any:
    """The natural logarithm, entry by entry.

    Args:
        x: Of any shape. Zero gives −inf, and a negative entry NaN.

    Returns:
        Values shaped like `x`.
    """
    return _elementwise(elementary.log, np.log, x)


def tanh(x: Any) -> Any:
    """The hyperbolic tangent, entry by entry.

    Args:
        x: Of any shape.

    Returns:
        Values from −1 to 1, shaped like `x`.
    """
    return _elementwise(elementary.tanh, np.tanh, x)


def sqrt(x: Any) -> Any:
    """The square root, entry by entry. For the length of a vector that may be zero, use `norm`.

    Args:
        x: Of any shape. A negative entry gives NaN.

    Returns:
        Values shaped like `x`.
    """
    return _elementwise(values.sqrt, np.sqrt, x)


def minimum(a: Any, b: Any) -> Any:
    """The lesser of two values, entry by entry. Use it in place of Python's `min`.

    Args:
        a: Of any shape.
        b: Broadcast with `a`. In a tie it gets the gradient.

    Returns:
        Values of the arguments' broadcast shape.
    """
    return _elementwise(values.minimum, np.minimum, a, b)


def maximum(a: Any, b: Any) -> Any:
    """The greater of two values, entry by entry. Use it in place of Python's `max`.

    Args:
        a: Of any shape.
        b: Broadcast with `a`. In a tie it gets the gradient.

    Returns:
        Values of the arguments' broadcast shape.
    """
    return _elementwise(values.maximum, np.maximum, a, b)


def clip(x: Any, low: Any, high: Any) -> Any:
    """Limit values to a closed range, entry by entry.

    Args:
        x: Of any shape. Exactly at a limit, it still gets the gradient.
        low: The lower limit, broadcast with `x`.
        high: The upper limit, broadcast with `x`.

    Returns:
        Values of the arguments' broadcast shape.
    """
    return _elementwise(values.clip, np.clip, x, low, high)


def where(condition: Any, a: Any, b: Any) -> Any:
    """Choose between two values, entry by entry. Use it in place of Python's `if`.

    Args:
        condition: A comparison, such as `world.q[0] > 0`, or an array of them.
        a: The value where it holds, broadcast with `condition`.
        b: The value elsewhere, broadcast likewise.

    Returns:
        Values of the arguments' broadcast shape.
    """
    return _elementwise(_choose, np.where, condition, a, b)


def stop_gradient(x: Any) -> Any:
    """Treat a value as a constant when differentiating.

    Args:
        x: Of any shape.

    Returns:
        The value of `x`, through which no gradient flows.
    """
    return _elementwise(values.detach, lambda same: same, x)


def norm(vector: Any) -> Any:
    """The Euclidean length of a vector. At zero its gradient is zero.

    Args:
        vector: (n,), in any unit.

    Returns:
        One number, in that unit.
    """
    require_constant("vector", vector)
    _require_memory(vector)
    if np.ndim(vector) > 1:
        raise ArgumentError(f"norm takes a vector, not an array of shape {np.shape(vector)}")
    square = np.dot(vector, vector)
    return where(square == 0, 0.0, sqrt(square))


def solve(matrix: Any, right: Any) -> Any:
    """Solve a square linear system, by Householder's reflections, which need no pivoting.

    Args:
        matrix: (n, n). It must not be singular.
        right: (n,), or (n, k) for several right-hand sides.

    Returns:
        The x for which `matrix @ x` is `right`, in the shape of `right`.
    """
    kind = object if _is_traced(matrix) | _is_traced(right) else float
    a, b = np.array(matrix, kind), np.array(right, kind)
    if b.ndim not in (1, 2) or a.shape != (len(b), len(b)):
        raise ArgumentError(f"solve takes (n, n) and (n,) or (n, k), not {a.shape} and {b.shape}")
    both, n = np.column_stack([a, b]), len(b)
    for k in range(n - 1):
        normal, length = both[k:, k].copy(), norm(both[k:, k])
        normal[0] += where(normal[0] < 0, -length, length)
        both[k:, k:] -= np.outer(normal, normal @ both[k:, k:] * (2 / (normal @ normal)))
    for k in reversed(range(n)):
        both[k, n:] = (both[k, n:] - both[k, k + 1 : n] @ both[k + 1 :, n:]) / both[k, k]
    return both[:, n:].reshape(b.shape)


def rotate(quaternion: Any, vector: Any) -> Any:
    """Rotate a vector by a quaternion.

    Args:
        quaternion: (4,), as (w, x, y, z), of length 1.
        vector: (3,), in any unit.

    Returns:
        (3,), in that unit. A body's rotation takes a vector from its own axes to the world's.
    """
    require_constant("quaternion or vector", (quaternion, vector))
    _require_memory(quaternion)
    _require_memory(vector)
    axis = np.asarray(quaternion[1:])
    twice = 2 * np.cross(axis, vector)
    return np.asarray(vector) + twice * np.asarray(quaternion)[0] + np.cross(axis, twice)


def rotation_vector(quaternion: Any) -> Any:
    """The axis of a rotation times its angle. It is smooth at the identity.

    Args:
        quaternion: (4,), as (w, x, y, z). It is normalised first.

    Returns:
        (3,), in rad, of length at most π.
    """
    if _is_traced(quaternion):
        w, x, y, z = map(real, quaternion)
        return np.array([*Quat(w, Vec3(x, y, z)).normalised().log()], object)
    from scipy.spatial.transform import Rotation  # slow to import

    return Rotation.from_quat(np.roll(quaternion, -1)).as_rotvec()
