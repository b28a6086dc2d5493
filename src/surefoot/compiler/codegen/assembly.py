"""Write the text of an LLVM function for one world. A device with lanes widens the types."""

import itertools
import struct

import numpy as np

from surefoot.compiler.ir import Kind, Precision


class Assembly:
    def __init__(self, precision: Precision, index: str) -> None:
        self.precision, self.index = precision, index
        self.scalar = "float" if precision is Precision.FLOAT32 else "double"
        self.real, self.mask = self.each(self.scalar), self.each("i1")
        self.types = {
            Kind.REAL: self.real,
            Kind.MASK: self.mask,
            Kind.WORD: self.each("i32"),
            Kind.INDEX: index,
            Kind.FLAG: "i1",
        }
        self.entry: list[str] = []
        self.lines: list[str] = []
        self._counter = itertools.count()
        self._constants: dict[str, str] = {}

    def each(self, element: str) -> str:
        """The type that holds one `element` for each world of a block."""
        return element

    def literal(self, element: str, value: object) -> str:
        """A constant of the type `each(element)`."""
        return str(value)

    def splat(self, element: str, value: str) -> str:
        """One `value` for every world of a block."""
        return value

    def any(self, mask: str) -> str:
        return mask

    def most(self, words: str) -> str:
        """The greatest of a block's words, as an index."""
        return words

    def stores_under(self, mask: str) -> str | None:
        """The mask that stores need in a branch which was taken because `any(mask)` held."""
        return None

    def emit(self, instruction: str, *, at_entry: bool = False) -> str:
        """Append an instruction that has a value, and return that value's name."""
        name = f"%t{next(self._counter)}"
        (self.entry if at_entry else self.lines).append(f"{name} = {instruction}")
        return name

    def labels(self, count: int) -> list[str]:
        return [f"b{next(self._counter)}" for _ in range(count)]

    def constant(self, value: float) -> str:
        key = value.hex()
        if key not in self._constants:
            with np.errstate(over="ignore"):
                rounded = float(self.precision.dtype.type(value))
            (bits,) = struct.unpack("<Q", struct.pack("<d", rounded))
            self._constants[key] = self.literal(self.scalar, f"0x{bits:016X}")
        return self._constants[key]
