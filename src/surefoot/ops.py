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
    "rotation_vector", "sin", "sqrt", "stop_gradient", "tan", "tanh", "where",
]  # fmt: skip


def _require_room(*operands: Any) -> None:
    """For a result of their joint shape. A range is not made into an array to find its own."""
    shapes = ((len(each),) if isinstance(each, range) else np.shape(each) for each in operands)
    shape = np.broadcast_shapes(*shapes)
    require_memory(f"a result of surefoot.ops, of shape {shape},", 8 * math.prod(shape))


def _is_traced(*operands: Any) -> bool:
    require_constant("an operand of surefoot.ops", operands)
    _require_room(*operands)
    arrays = (np.asarray(operand) for operand in operands)
    return any(a.dtype == object and any(isinstance(x, Value) for x in a.flat) for a in arrays)


def _elementwise(traced: Callable[..., Any], plain: Callable[..., Any]) -> Callable[..., Any]:
    def function(*operands: Any) -> Any:
        if not _is_traced(*operands):
            return plain(*operands)
        entries = np.broadcast(*(np.asarray(operand, object) for operand in operands))
        results = np.empty(entries.shape, object)
        for position in np.ndindex(entries.shape):
            results[position] = traced(*(next(each) for each in entries.iters))
        return results[()]

    return function


def _choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    if isinstance(condition, bool | np.bool):
        return if_true if condition else if_false
    return values.where(condition, if_true, if_false)


sin = _elementwise(elementary.sin, np.sin)
cos = _elementwise(elementary.cos, np.cos)
tan = _elementwise(elementary.tan, np.tan)
atan2 = _elementwise(elementary.atan2, np.arctan2)
exp = _elementwise(elementary.exp, np.exp)
log = _elementwise(elementary.log, np.log)
tanh = _elementwise(elementary.tanh, np.tanh)
sqrt = _elementwise(values.sqrt, np.sqrt)
minimum = _elementwise(values.minimum, np.minimum)
maximum = _elementwise(values.maximum, np.maximum)
clip = _elementwise(values.clip, np.clip)
where = _elementwise(_choose, np.where)
stop_gradient = _elementwise(values.detach, lambda x: x)


def norm(vector: Any) -> Any:
    """The length of a vector. At zero its gradient is zero."""
    require_constant("vector", vector)
    _require_room(vector)
    if np.ndim(vector) > 1:
        raise ArgumentError(f"norm takes a vector, not an array of shape {np.shape(vector)}")
    square = np.dot(vector, vector)
    return where(square == 0, 0.0, sqrt(square))


def rotate(quaternion: Any, vector: Any) -> Any:
    """`vector` turned by a unit quaternion (w, x, y, z)."""
    require_constant("quaternion or vector", (quaternion, vector))
    _require_room(quaternion)
    _require_room(vector)
    axis = np.asarray(quaternion[1:])
    twice = 2 * np.cross(axis, vector)
    return np.asarray(vector) + twice * np.asarray(quaternion)[0] + np.cross(axis, twice)


def rotation_vector(quaternion: Any) -> Any:
    """The axis times the angle, at most π, of a quaternion. It is smooth at the identity."""
    if _is_traced(quaternion):
        w, x, y, z = map(real, quaternion)
        return np.array([*Quat(w, Vec3(x, y, z)).normalised().log()], object)
    from scipy.spatial.transform import Rotation  # slow to import

    return Rotation.from_quat(np.roll(quaternion, -1)).as_rotvec()
