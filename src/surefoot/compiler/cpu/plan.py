"""`Plan`: a chain of launches that native code repeats on other arrays, with no help from Python.

Each block of worlds runs the whole chain on one thread, so no launch may read another block's
worlds. `xla_handler.py` has the code that runs a plan.
"""

from __future__ import annotations

import ctypes
import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from surefoot.compiler.host_memory import packed_strides

ALIGNMENT = 64  # bytes: the widest vector
# The buffers of a run. The caller's arrays follow these two, which the run allocates.
SHARED, PER_THREAD, FIRST_ARRAY = range(3)


@dataclass(frozen=True)
class Placeholder:
    """Stands for an array whose address is known only when a plan runs."""

    buffer: int
    offset: int  # in bytes, like the strides
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]

    @staticmethod
    def packed(
        buffer: int, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> Placeholder:
        return Placeholder(buffer, offset, shape, packed_strides(shape, dtype.itemsize), dtype)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def columns(self, start: int, count: int) -> Placeholder:
        """Part of the last axis."""
        offset = self.offset + start * self.strides[-1]
        return replace(self, offset=offset, shape=(*self.shape[:-1], count))

    def rows(self, start: int, count: int, step: int = 1) -> Placeholder:
        """Part of the first axis."""
        offset, stride = self.offset + start * self.strides[0], step * self.strides[0]
        shape, strides = (count, *self.shape[1:]), (stride, *self.strides[1:])
        return Placeholder(self.buffer, offset, shape, strides, self.dtype)

    def repeated(self, axis: int, count: int) -> Placeholder:
        """With a new axis, along which every entry is the same."""
        shape = *self.shape[:axis], count, *self.shape[axis:]
        return replace(self, shape=shape, strides=(*self.strides[:axis], 0, *self.strides[axis:]))


def address_of(value: Any) -> int:
    """That of a placeholder counts from the start of its buffer."""
    address: int = value.offset if isinstance(value, Placeholder) else value.ctypes.data
    return address


class PlannedLaunch(NamedTuple):
    code: int  # the address of a function that runs one block
    slots: array[int]
    patches: list[tuple[int, int]]  # a slot, and the buffer whose address is added to it
    scratch_bytes: int
    in_use: object  # keeps alive what the slots point to


class PlanRecord(ctypes.Structure):
    """What the native code reads."""

    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in (
            "blocks", "worlds", "threads",
            "shared_bytes", "thread_bytes", "slots_offset", "scratch_offset",
            "slots", "slot_count",
            "patches", "patch_count",  # pairs
            "launches", "launch_count",  # the code, its first slot, and whether it is optional
            "spare",  # the memory of the last run, or null
        )
    )  # fmt: skip


class Plan:
    """Two words steer a run. Both start as zero, and a kernel sets one by storing any other real.

    `give_up` ends the run, whose results are then void. `wants_optional` is each block's own, and
    lets it run the optional launches.
    """

    def __init__(self, worlds: int, lanes: int, threads: int, dtype: np.dtype[Any]) -> None:
        self.worlds, self.lanes, self.blocks = worlds, lanes, math.ceil(worlds / lanes)
        self._threads, self._dtype = min(threads, self.blocks), dtype
        self._bytes = {SHARED: 0, PER_THREAD: 0}
        self._launches: list[tuple[PlannedLaunch, bool]] = []
        self.give_up, self.wants_optional = (self._allocate(x, (1,), dtype) for x in self._bytes)

    def empty(self, *shape: int) -> Placeholder:
        """Reals that last for one run."""
        return self._allocate(SHARED, shape, self._dtype)

    def kept(self, size: int, dtype: np.dtype[Any]) -> Placeholder:
        """A kept buffer of `size` scalars, which lasts while its block runs the chain."""
        return self._allocate(PER_THREAD, (size,), dtype).repeated(0, self.blocks)

    def add(self, launch: PlannedLaunch, *, optional: bool = False) -> None:
        self._launches.append((launch, optional))

    def finish(self) -> PlanRecord:
        """The record is valid for as long as this plan lives."""
        slots, patches, launches = array("q"), array("q"), array("q")
        for launch, optional in self._launches:
            launches.extend((launch.code, len(slots), optional))
            for slot, buffer in launch.patches:
                patches.extend((len(slots) + slot, buffer))
            slots.extend(launch.slots)
        self._tables = slots, patches, launches
        scratch = max((launch.scratch_bytes for launch, _ in self._launches), default=0)
        offsets = [
            self._allocate(PER_THREAD, (size,), np.dtype(np.uint8)).offset
            for size in (8 * len(slots), scratch)
        ]
        return PlanRecord(
            *(self.blocks, self.worlds, self._threads, *self._bytes.values(), *offsets),
            *_extent(slots, 1), *_extent(patches, 2), *_extent(launches, 3),
        )  # fmt: skip

    def _allocate(self, buffer: int, shape: Sequence[int], dtype: np.dtype[Any]) -> Placeholder:
        new = Placeholder.packed(buffer, self._bytes[buffer], tuple(shape), dtype)
        self._bytes[buffer] += math.ceil(new.size * dtype.itemsize / ALIGNMENT) * ALIGNMENT
        return new


def _extent(table: array[int], width: int) -> tuple[int, int]:
    return table.buffer_info()[0], len(table) // width
