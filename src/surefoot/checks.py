"""Turn what a user passed into arrays, or say what is wrong with it."""

import math
from collections.abc import Iterable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot import tensors
from surefoot.errors import ArgumentError, unknown_name
from surefoot.memory import require_memory

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

MAX_NUMBERS = 2**26  # in one array that describes a model, of which a build makes several copies

T = TypeVar("T")


def numbers(name: str, value: ArrayLike, most: float = MAX_NUMBERS) -> NDArray[np.number]:
    """`value` as an array of up to `most` real numbers, without copying it.

    Every user's array passes through here, so a tensor whose gradient would be lost is refused.
    """
    if (count := math.prod(shape := _shape(value))) > most:
        raise ArgumentError(f"{name} must hold at most {most:,} numbers, not be of shape {shape}")
    if isinstance(value, list | tuple | range):
        each = 48 if isinstance(value, range) else 8  # NumPy makes a list of a range first
        require_memory(f"{name}, of shape {shape},", each * count)
    if type(value) is not np.ndarray:
        tensors.require_constant(name, value)
        value = tensors.detached(name, value)
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ArgumentError(f"{name} must be an array of numbers: {error}") from None
    if array.dtype.kind not in "iuf":
        found = repr(value) if array.ndim == 0 else f"an array of {array.dtype}"
        raise ArgumentError(f"{name} must hold real numbers, not {found}")
    return array


def _shape(value: Any) -> tuple[int, ...]:
    """Guess the shape from the first entries, without expanding a vast range or repeated row."""
    lengths: list[int] = []
    while isinstance(value, list | tuple | range) and value and len(lengths) < 64:
        lengths.append(len(value))
        value = value[0]
    shape = getattr(value, "shape", ())
    return (*lengths, *(shape if isinstance(shape, tuple) else ()))


def _shown(array: NDArray[np.number]) -> object:
    return array.tolist() if array.size <= 64 else f"an array of shape {array.shape}"


def shaped(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """A float64 copy of `value`, which has this shape or is one number for every entry."""
    array = numbers(name, value)
    if array.ndim and array.shape != shape:
        raise ArgumentError(f"{name} must have shape {shape}, not {array.shape}")
    return np.array(np.broadcast_to(array, shape), np.float64, order="C")


def finite(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Floats:
    array = numbers(name, value)
    if array.shape != shape or not np.isfinite(array).all():
        wanted = f"finite and of shape {shape}" if shape else "one finite number"
        raise ArgumentError(f"{name} must be {wanted}, not {_shown(array)}")
    return array.astype(np.float64)


def non_negative(name: str, value: float) -> float:
    if finite(name, value, ()) < 0:
        raise ArgumentError(f"{name} must not be negative, but is {value}")
    return float(value)


def positive(name: str, value: float) -> float:
    if finite(name, value, ()) <= 0:
        raise ArgumentError(f"{name} must be positive, not {value}")
    return float(value)


def whole(name: str, value: object, least: int, most: int = 2**62) -> int:
    if tensors.is_traced(value):
        raise ArgumentError(f"{name} is traced by JAX; close over it, or put it in static_argnames")
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise ArgumentError(f"{name} must be a whole number, not {value!r}")
    if not least <= value <= most:
        bound = f"at least {least}" if value < least else f"at most {most}"
        raise ArgumentError(f"{name} must be {bound}, not {value}")
    return int(value)


def indices(name: str, array: NDArray[np.number], count: int) -> Integers:
    """An array from `numbers` as int64, if each entry is a whole number from 0 to `count` − 1."""
    wrong = array[~((array >= 0) & (array < count) & (np.floor(array) == array))]
    if wrong.size:
        raise ArgumentError(f"{name} must be whole numbers from 0 to {count - 1}, not {wrong[0]}")
    return array.astype(np.int64)


def instance(name: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise ArgumentError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
    return value


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool):
        raise ArgumentError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def unit(name: str, value: ArrayLike, length: int) -> Floats:
    """An axis or a quaternion, scaled to length 1."""
    array = finite(name, value, (length,))
    if not array.any():
        raise ArgumentError(f"{name} must not be zero")
    array = array / np.abs(array).max()
    return np.asarray(array / np.linalg.norm(array))


def one_of(name: str, value: object, choices: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(unknown_name(name, value, choices))
    return value


def limits(name: str, value: ArrayLike | None) -> tuple[float, float]:
    """A (lower, upper) pair, in order. None stands for no limits."""
    array = numbers(name, (-np.inf, np.inf) if value is None else value)
    if array.shape != (2,) or not array[0] <= array[1] or np.inf in (array[0], -array[1]):
        raise ArgumentError(f"{name} must be (lower, upper), in order, not {_shown(array)}")
    return float(array[0]), float(array[1])


def bound(name: str, value: float) -> float:
    """An upper bound: a positive number, or infinity."""
    return np.inf if np.array_equal(value, np.inf) else positive(name, value)


def number(name: str, value: float) -> float:
    return float(finite(name, value, ()))


def padded(name: str, value: ArrayLike, length: int) -> Floats:
    """Up to `length` finite numbers, with zeros after them."""
    array = np.atleast_1d(numbers(name, value))
    if array.ndim > 1 or len(array) > length or not np.isfinite(array).all():
        raise ArgumentError(f"{name} must be up to {length} finite numbers, not {_shown(array)}")
    return np.append(array, np.zeros(length - len(array)))


def colour(name: str, value: ArrayLike, length: int) -> Floats:
    array = finite(name, value, (length,))
    if ((array < 0) | (array > 1)).any():
        raise ArgumentError(f"{name} must be from 0 to 1, not {_shown(array)}")
    return array
