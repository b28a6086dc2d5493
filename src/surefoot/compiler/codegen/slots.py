"""`slots`: the array of 64-bit integers through which a kernel gets its sizes and addresses."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from surefoot.compiler.device import Bindings
from surefoot.compiler.ir import Buffer, Precision, Storage

# How many strides, in bytes, follow an array's address: by block; by step, world and column.
STRIDES = {Storage.TABLE: 0, Storage.KEPT: 1, Storage.BATCH: 3}


@dataclass
class Signature:
    """Which slot holds what."""

    precision: Precision
    size: int = 0
    arguments: dict[str, int] = field(default_factory=dict)
    arrays: dict[str, tuple[Buffer, int]] = field(default_factory=dict)
    scratch: dict[Buffer, int] = field(default_factory=dict)  # holds an offset

    def argument(self, name: str) -> int:
        if name not in self.arguments:
            self.arguments[name] = self._reserve(1)
        return self.arguments[name]

    def first_slot(self, buffer: Buffer) -> int:
        if buffer.storage is Storage.SCRATCH:
            if buffer not in self.scratch:
                self.scratch[buffer] = self._reserve(1)
            return self.scratch[buffer]
        if buffer.name not in self.arrays:
            self.arrays[buffer.name] = buffer, self._reserve(1 + STRIDES[buffer.storage])
        return self.arrays[buffer.name][1]

    def _reserve(self, count: int) -> int:
        self.size += count
        return self.size - count


class Slots:
    """The slots of a kernel, with what seldom changes filled in."""

    def __init__(
        self, signature: Signature, bindings: Bindings, address_of: Callable[[Any], int]
    ) -> None:
        self._signature, self._address_of = signature, address_of
        self.bound = dict(bindings)  # keeps the arrays alive
        self._unbound = {*signature.arguments, *signature.arrays} - bindings.keys()
        self._values = [0] * signature.size
        self.fill(self._values, bindings)

    def place_scratch(self, extent: Callable[[Buffer], int]) -> int:
        """Lay the scratch buffers end to end, in any unit, and return their whole extent."""
        offset = 0
        for buffer, slot in self._signature.scratch.items():
            self._values[slot] = offset
            offset += extent(buffer)
        return offset

    def complete(self, bindings: Bindings) -> list[int]:
        if missing := self._unbound - bindings.keys():
            raise TypeError(f"the kernel needs {sorted(missing)}")
        values = self._values.copy()
        self.fill(values, bindings)
        return values

    def fill(self, values: list[int], bindings: Bindings) -> None:
        signature = self._signature
        for name, value in bindings.items():
            if isinstance(value, int):
                if name in signature.arguments:
                    values[signature.arguments[name]] = value
            elif value is not None and name in signature.arrays:
                buffer, slot = signature.arrays[name]
                if value.dtype != signature.precision.dtype_of(buffer.kind):
                    raise TypeError(f"{name} has the wrong element type, {value.dtype}")
                values[slot] = self._address_of(value)
                if buffer.storage is Storage.BATCH:
                    values[slot + 1 : slot + 4] = (0, 0, *value.strides)[-3:]
                elif value.shape[-1] > 1 and value.size and value.strides[-1] != value.itemsize:
                    raise TypeError(f"{name} is not contiguous")
                elif buffer.storage is Storage.KEPT:
                    values[slot + 1] = value.strides[0]
