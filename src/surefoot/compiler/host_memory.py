"""The memory of the devices that work on NumPy's arrays."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.memory import require_memory


def packed_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def without_repeats(array: Any) -> Any:
    """A view in which each axis that was broadcast has length 1."""
    key = tuple(slice(None if stride else 1) for stride in array.strides)
    return array[key] if key else array


class HostMemory:
    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        return np.empty(shape, dtype)

    def put(self, array: Any, dtype: np.dtype[Any], *, copy: bool = False) -> NDArray[Any]:
        if array.dtype == dtype and array.flags.aligned and not copy:
            return np.asarray(array)
        source = without_repeats(array)
        require_memory("a copy of an input", source.size * dtype.itemsize)
        with np.errstate(over="ignore", invalid="ignore"):  # infinity flags the world, by name
            compact = np.array(source, dtype)
        return compact if compact.shape == array.shape else np.broadcast_to(compact, array.shape)

    def broadcast(self, array: Any, shape: tuple[int, ...]) -> NDArray[Any]:
        return np.broadcast_to(array, shape)

    def write(self, target: Any, source: Any) -> None:
        target[...] = source


HOST = HostMemory()
