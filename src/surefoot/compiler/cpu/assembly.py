"""Write the text of an LLVM function whose values are vectors of lanes."""

import itertools
import struct

import numpy as np

from surefoot.compiler.ir import Kind, Precision


class Assembly:
    def __init__(self, precision: Precision, lanes: int) -> None:
        self.precision, self.lanes = precision, lanes
        self.scalar = "float" if precision is Precision.FLOAT32 else "double"
        self.real, self.mask = self.vector(self.scalar), self.vector("i1")
        self.types = {
            Kind.REAL: self.real,
            Kind.MASK: self.mask,
            Kind.INDEX: "i64",
            Kind.FLAG: "i1",
        }
        self.entry: list[str] = []
        self.lines: list[str] = []
        self._counter = itertools.count()
        self._constants: dict[str, str] = {}

    def vector(self, element: str) -> str:
        return f"<{self.lanes} x {element}>"

    def emit(self, instruction: str, *, at_entry: bool = False) -> str:
        """Append an instruction that has a value, and return that value's name."""
        name = f"%t{next(self._counter)}"
        (self.entry if at_entry else self.lines).append(f"{name} = {instruction}")
        return name

    def labels(self, count: int) -> list[str]:
        return [f"b{next(self._counter)}" for _ in range(count)]

    def splat(self, element: str, value: str) -> str:
        vector = self.vector(element)
        first = self.emit(f"insertelement {vector} poison, {element} {value}, i64 0")
        order = f"{self.vector('i32')} zeroinitializer"
        return self.emit(f"shufflevector {vector} {first}, {vector} poison, {order}")

    def constant(self, value: float) -> str:
        key = value.hex()
        if key not in self._constants:
            with np.errstate(over="ignore"):
                rounded = float(self.precision.dtype.type(value))
            (bits,) = struct.unpack("<Q", struct.pack("<d", rounded))
            self._constants[key] = f"splat ({self.scalar} 0x{bits:016X})"
        return self._constants[key]
