"""Arrays in a GPU's memory, and copies to and from it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler.cuda.driver import Driver
from surefoot.compiler.host_memory import HOST, packed_strides, without_repeats


@dataclass(frozen=True, eq=False)
class GpuArray:
    """A view, with as much of NumPy's interface as takes no arithmetic."""

    driver: Driver
    owner: object  # keeps the memory alive
    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes, and never negative

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def is_packed(self) -> bool:
        axes = zip(self.shape, self.strides, packed_strides(self.shape, self.itemsize), strict=True)
        return not self.size or all(length == 1 or own == packed for length, own, packed in axes)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: int | slice | tuple[int | slice | None, ...] | None) -> GpuArray:
        address, axes, kept = self.address, list(zip(self.shape, self.strides, strict=True)), []
        for part in key if isinstance(key, tuple) else (key,):
            if part is None:
                kept.append((1, 0))
                continue
            length, stride = axes.pop(0)
            chosen = range(length)[part]
            if isinstance(chosen, range):
                kept.append((len(chosen), stride * chosen.step))
            address += stride * (chosen.start if isinstance(chosen, range) else chosen)
        shape, strides = (tuple(axis[k] for axis in kept + axes) for k in (0, 1))
        return replace(self, address=address, shape=shape, strides=strides)

    def reshape(self, shape: tuple[int, ...]) -> GpuArray:
        """Only the axes after those that stay as they are have to be packed."""
        same = 0
        while same < min(self.ndim, len(shape)) and self.shape[same] == shape[same]:
            same += 1
        rest = replace(self, shape=self.shape[same:], strides=self.strides[same:])
        if math.prod(shape) != self.size or (any(rest.strides) and not rest.is_packed):
            raise TypeError(f"no view with strides {self.strides} turns {self.shape} into {shape}")
        strides = packed_strides(shape[same:], self.itemsize if any(rest.strides) else 0)
        return replace(self, shape=shape, strides=self.strides[:same] + strides)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """Wait for the stream, and copy to the host."""
        if not self.size:
            return np.empty(self.shape, dtype or self.dtype)
        last = sum((n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True))
        span = np.empty(last + self.itemsize, np.uint8)
        self.driver.download(span, self.address)
        return np.asarray(np.ndarray(self.shape, self.dtype, span, 0, self.strides), dtype)


@dataclass(frozen=True)
class GpuMemory:
    driver: Driver

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> GpuArray:
        memory = self.driver.allocate(math.prod(shape) * dtype.itemsize)
        strides = packed_strides(shape, dtype.itemsize)
        return GpuArray(self.driver, memory, memory.address, dtype, shape, strides)

    def put(self, array: Any, dtype: np.dtype[Any], *, copy: bool = False) -> GpuArray:
        if isinstance(array, GpuArray) and array.dtype == dtype and not copy:
            return array
        compact = without_repeats(array)
        target = self.empty(compact.shape, dtype)
        self.write(target, compact if isinstance(array, GpuArray) else HOST.put(compact, dtype))
        return self.broadcast(target, array.shape)

    def broadcast(self, array: GpuArray, shape: tuple[int, ...]) -> GpuArray:
        if np.broadcast_shapes(array.shape, shape) != shape:
            raise TypeError(f"{array.shape} cannot be broadcast to {shape}")
        array = array[(None,) * (len(shape) - array.ndim)]
        axes = zip(array.shape, shape, array.strides, strict=True)
        strides = tuple(stride if own == wanted else 0 for own, wanted, stride in axes)
        return replace(array, shape=shape, strides=strides)

    def write(self, target: GpuArray, source: Any) -> None:
        is_here = isinstance(source, GpuArray)
        is_alike = (target.shape, target.dtype) == (source.shape, source.dtype)
        if not (is_alike and target.is_packed and (not is_here or source.is_packed)):
            raise TypeError("a copy on a GPU needs two packed arrays of one shape and type")
        if target.size and is_here:
            self.driver.copy(target.address, source.address, target.nbytes)
        elif target.size:
            self.driver.upload(target.address, np.ascontiguousarray(source))
