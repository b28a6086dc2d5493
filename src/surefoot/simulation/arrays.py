"""Tell NumPy arrays from those of PyTorch and JAX, without importing either library."""

import importlib
import math
import sys
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot import checks, tensors
from surefoot.errors import ArgumentError

AnyArray: TypeAlias = Any
"""A NumPy array, a PyTorch tensor or a JAX array."""

Library: TypeAlias = Literal["numpy", "torch", "jax"]
Reals: TypeAlias = NDArray[np.floating[Any]]


def library_of(values: Iterable[object]) -> Library:
    """The library that made any of `values`, or else "numpy". It must be imported already."""
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    found: set[Library] = set()
    for value in values:
        if torch and isinstance(value, torch.Tensor):
            found.add("torch")
        elif jax and isinstance(value, jax.Array):
            found.add("jax")
    if len(found) > 1:
        raise ArgumentError("PyTorch tensors and JAX arrays cannot be mixed in one call")
    return found.pop() if found else "numpy"


def as_array(name: str, value: object) -> AnyArray:
    """`value` itself if PyTorch or JAX made it, and else a NumPy array of numbers."""
    is_foreign = type(value) is not np.ndarray and library_of([value]) != "numpy"
    return value if is_foreign else constant(name, value)


def constant(name: str, value: Any) -> NDArray[Any]:
    """A NumPy array of numbers. A value that needs a gradient is an error."""
    return checks.numbers(name, value, math.inf)


def to_numpy(name: str, value: object) -> NDArray[Any]:
    """Like `constant`, but a tensor that needs a gradient is detached instead of refused.

    Use it only where no gradient can be lost: in a bridge, which passes the gradient on itself, or
    for a file, a picture or a report.
    """
    return constant(name, tensors.detached(name, value))


def bridge(library: Library) -> Any:
    """The module that makes calls differentiable in PyTorch or JAX."""
    return importlib.import_module(f"surefoot.simulation.bridges.{library}_bridge")


def convert(array: AnyArray, others: list[AnyArray]) -> AnyArray:
    """`array` as one of the library that made `others`, on their device."""
    library = library_of(others)
    if library == "torch" and isinstance(array, np.ndarray):
        tensor = next(each for each in others if library_of([each]) == "torch")
        return sys.modules["torch"].from_numpy(array.copy()).to(tensor.device)
    return sys.modules["jax"].numpy.asarray(array) if library == "jax" else array


def retype(array: AnyArray, dtype: np.dtype[Any]) -> AnyArray:
    """A tensor or a JAX array with another element type, differentiably."""
    if library_of([array]) == "torch":
        return array.to(getattr(sys.modules["torch"], dtype.name))
    return array.astype(sys.modules["jax"].dtypes.canonicalize_dtype(dtype))


def namespace(library: Library) -> Any:
    """The module with the library's `where` and `broadcast_to`."""
    return sys.modules["jax"].numpy if library == "jax" else sys.modules[library]


def require_shape(name: str, array: AnyArray, *shapes: tuple[int | str, ...]) -> None:
    """Raise unless `array` has one of the `shapes`, in which a string stands for any length."""
    if (actual := tuple(array.shape)) in shapes:
        return
    for shape in shapes:
        pairs = zip(actual, shape, strict=False)
        if len(shape) == len(actual) and all(a == b or isinstance(b, str) for a, b in pairs):
            return
    wanted = " or ".join(str(shape).replace("'", "") for shape in shapes)
    raise ArgumentError(f"{name} must have shape {wanted}, not {actual}")


def flatten(array: NDArray[Any], entry: tuple[int, ...]) -> NDArray[Any]:
    """Join the last axes, those of `entry`, into the columns that a kernel reads."""
    return array.reshape((*array.shape[: array.ndim - len(entry)], math.prod(entry)))
