"""`slots`: the array of 64-bit integers through which a kernel gets its sizes and addresses."""

from __future__ import annotations

from array import array
from bisect import bisect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from surefoot.compiler.device import Bindings
from surefoot.compiler.ir import Buffer, Precision, Storage

K = TypeVar("K")
# How many strides, in bytes, follow an array's address: by block; by step, world and column.
STRIDES = {Storage.TABLE: 0, Storage.KEPT: 1, Storage.BATCH: 3}


class Signature:
    """Which slots hold what.

    Each function has a run of its own and counts from that run's start, so that its code does not
    depend on the rest of the kernel. What several functions use has a slot in each of their runs.
    """

    def __init__(self, precision: Precision) -> None:
        self.precision, self.size = precision, 0
        self.arguments: dict[str, list[int]] = {}
        self.arrays: dict[str, list[int]] = {}
        self.buffers: dict[str, Buffer] = {}  # of the arrays
        self.scratch: dict[Buffer, list[int]] = {}  # each holds an offset
        # Two slots for each callee: its address, and how many slots its run is past its caller's.
        self.calls: dict[int, list[int]] = {}
        self.starts = [0]  # of each function's run, up to that which is being lowered

    def end_function(self) -> None:
        self.starts.append(self.size)

    def argument(self, name: str) -> int:
        return self._slot(self.arguments, name, 1)

    def call(self, callee: int) -> int:
        return self._slot(self.calls, callee, 2)

    def first_slot(self, buffer: Buffer) -> int:
        if buffer.storage is Storage.SCRATCH:
            return self._slot(self.scratch, buffer, 1)
        self.buffers.setdefault(buffer.name, buffer)
        return self._slot(self.arrays, buffer.name, 1 + STRIDES[buffer.storage])

    def _slot(self, known: dict[K, list[int]], key: K, count: int) -> int:
        slots = known.setdefault(key, [])
        if not slots or slots[-1] < self.starts[-1]:
            slots.append(self.size)
            self.size += count
        return slots[-1] - self.starts[-1]

    def linked(self, addresses: Sequence[int]) -> array[int]:
        """Slots that hold only what it takes to call the functions at these addresses."""
        values = array("q", bytes(8 * self.size))
        for callee, (slot,) in self.calls.items():
            caller = self.starts[bisect(self.starts, slot) - 1]
            values[slot], values[slot + 1] = addresses[callee], self.starts[callee] - caller
        return values


class Slots:
    """The slots of a kernel, with what seldom changes filled in."""

    def __init__(
        self,
        signature: Signature,
        bindings: Bindings,
        address_of: Callable[[Any], int],
        functions: Sequence[int],
    ) -> None:
        self._signature, self._address_of = signature, address_of
        self.bound = dict(bindings)  # keeps the arrays alive
        self._unbound = {*signature.arguments, *signature.arrays} - bindings.keys()
        self._values = signature.linked(functions)
        self.fill(self._values, bindings)

    def place_scratch(self, extent: Callable[[Buffer], int]) -> int:
        """Lay the scratch buffers end to end, in any unit, and return their whole extent."""
        offset = 0
        for buffer, slots in self._signature.scratch.items():
            for slot in slots:
                self._values[slot] = offset
            offset += extent(buffer)
        return offset

    def complete(self, bindings: Bindings) -> array[int]:
        if missing := self._unbound - bindings.keys():
            raise TypeError(f"the kernel needs {sorted(missing)}")
        values = self._values[:]
        self.fill(values, bindings)
        return values

    def fill(self, values: array[int], bindings: Bindings) -> None:
        signature = self._signature
        value: Any
        for name, value in bindings.items():
            if name in signature.arguments:
                for slot in signature.arguments[name]:
                    values[slot] = value  # which refuses all but integers
            elif value is not None and name in signature.arrays:
                buffer, address = signature.buffers[name], self._address_of(value)
                if value.dtype != signature.precision.dtype_of(buffer.kind):
                    raise TypeError(f"{name} has the wrong element type, {value.dtype}")
                strides = value.strides
                if buffer.storage is Storage.BATCH:
                    words = array("q", (address, *(0, 0, *strides)[-3:]))
                elif value.shape[-1] > 1 and value.size and strides[-1] != value.itemsize:
                    raise TypeError(f"{name} is not contiguous")
                else:
                    words = array("q", (address, *strides[: STRIDES[buffer.storage]]))
                for slot in signature.arrays[name]:
                    values[slot : slot + len(words)] = words
