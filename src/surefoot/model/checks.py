"""Turn what a user passed into arrays, or say what is wrong with it."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot.errors import ArgumentError, unknown_name

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]


def numbers(name: str, value: ArrayLike) -> NDArray[np.number]:
    """`value` as an array of real numbers, without copying it."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        if isinstance(error, RuntimeError) or "Tracer" in type(error).__name__:
            raise ArgumentError(
                f"{name} cannot carry a gradient like this: stack a list into one tensor, pass "
                "parameters through params=, and use neither torch.func nor batched backward passes"
            ) from error
        raise ArgumentError(f"{name} must be an array of numbers: {error}") from None
    if array.dtype.kind not in "iuf":
        found = repr(value) if array.ndim == 0 else f"an array of {array.dtype}"
        raise ArgumentError(f"{name} must hold real numbers, not {found}")
    return array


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
        raise ArgumentError(f"{name} must be {wanted}, not {array.tolist()}")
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
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise ArgumentError(f"{name} must be a whole number, not {value!r}")
    if not least <= value <= most:
        bound = f"at least {least}" if value < least else f"at most {most}"
        raise ArgumentError(f"{name} must be {bound}, not {value}")
    return int(value)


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
    """None is no limits."""
    array = numbers(name, (-np.inf, np.inf) if value is None else value)
    if array.shape != (2,) or not array[0] <= array[1] or np.inf in (array[0], -array[1]):
        raise ArgumentError(f"{name} must be (lower, upper), in order, not {array.tolist()}")
    return float(array[0]), float(array[1])


def bound(name: str, value: float) -> float:
    """Positive, and perhaps infinite."""
    return np.inf if np.array_equal(value, np.inf) else positive(name, value)


def number(name: str, value: float) -> float:
    return float(finite(name, value, ()))


def padded(name: str, value: ArrayLike, length: int) -> Floats:
    """Up to `length` finite numbers, with zeros after them."""
    array = np.atleast_1d(numbers(name, value))
    if array.ndim > 1 or len(array) > length or not np.isfinite(array).all():
        raise ArgumentError(f"{name} must be up to {length} finite numbers, not {array.tolist()}")
    return np.append(array, np.zeros(length - len(array)))


def colour(name: str, value: ArrayLike, length: int) -> Floats:
    array = finite(name, value, (length,))
    if ((array < 0) | (array > 1)).any():
        raise ArgumentError(f"{name} must be from 0 to 1, not {array.tolist()}")
    return array
