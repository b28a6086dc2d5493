"""The definition of each operation: a slow device that runs one world at a time."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler.device import Bindings
from surefoot.compiler.host_memory import HOST, HostMemory
from surefoot.compiler.ir import Buffer, Kind, Node, Op, Precision, Program, Storage


def _fma(a: Any, b: Any, c: Any) -> Any:
    """a b + c, rounded once."""
    if not (math.isfinite(a) and math.isfinite(b)) or a == 0 or b == 0:
        return a * b + c
    if not math.isfinite(c):
        return c
    if isinstance(a, np.float32):
        # The product is exact as a double. Rounding the sum to an odd one makes the second
        # rounding, to float32, harmless.
        rounded = (product := float(a) * float(b)) + float(c)
        error = math.fsum((product, c, -rounded))
        if error and rounded / math.ulp(rounded) % 2 == 0:
            rounded = math.nextafter(rounded, math.copysign(math.inf, error))
        return np.float32(rounded)
    exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    try:
        return np.float64(exact)
    except OverflowError:
        return np.float64(math.inf if exact > 0 else -math.inf)


def _power_of_two(n: Any) -> Any:
    """2ⁿ, for a whole n in the range of normal numbers. For any other n it is unspecified."""
    return np.ldexp(type(n)(1), int(n)) if abs(n) < 2048 else type(n)(np.nan)


def _exponent(x: Any) -> Any:
    """⌊log₂ x⌋, for a positive normal x. For any other x it is unspecified."""
    return type(x)(np.frexp(x)[1] - 1)


_MEANING: dict[Op, Callable[..., Any]] = {
    Op.ADD: operator.add,
    Op.SUBTRACT: operator.sub,
    Op.MULTIPLY: operator.mul,
    Op.DIVIDE: operator.truediv,
    Op.FMA: _fma,
    Op.NEGATE: operator.neg,
    Op.ABS: abs,
    Op.SQRT: np.sqrt,
    Op.FLOOR: np.floor,
    Op.POWER_OF_TWO: _power_of_two,
    Op.EXPONENT: _exponent,
    Op.TO_WORD: np.uint32,
    Op.ROW: lambda row, pitch: int(row) * pitch,
    Op.MOST: int,
    Op.XOR: operator.xor,
    Op.ROTATE_LEFT: lambda x, places: x << places | x >> (32 - places),
    Op.SHIFT_RIGHT: operator.rshift,
    Op.LESS: operator.lt,
    Op.LESS_EQUAL: operator.le,
    Op.EQUAL: operator.eq,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.NOT: operator.not_,
    Op.SELECT: lambda condition, a, b: a if condition else b,
    Op.ANY: bool,
    Op.INTERRUPTED: lambda: False,
    Op.DETACH: lambda x: x,
}


@dataclass
class _World:
    number: int
    real: Callable[[Any], Any]
    bindings: dict[str, Any]
    values: dict[Node, Any] = field(default_factory=dict)
    memory: dict[Buffer, NDArray[Any]] = field(default_factory=dict)

    def run(self, body: Sequence[Node]) -> bool:
        """Run a block, and say whether it reached its end."""
        values = self.values
        for node in body:
            args = [values[arg] if arg in values else self._constant(arg) for arg in node.args]
            if meaning := _MEANING.get(node.op):
                values[node] = meaning(*args)
            elif node.body is None and node.kind is not Kind.NOTHING:
                values[node] = self._evaluate(node, args)
            elif node.op is Op.STORE:
                row, column = self._locate(node, args[:-1])
                row[column] = args[-1]
            elif node.op is Op.LOOP:
                counts = range(*args)
                for count in reversed(counts) if node.data else counts:
                    self.values[node] = count
                    if not self.run(node.body or ()):
                        break
            elif node.op is Op.LEAVE_UNLESS:
                if not args[0]:
                    return False
            elif all(args):  # a branch, or a function
                self.run(node.body or ())
        return True

    def _constant(self, node: Node) -> Any:
        assert node.op is Op.CONSTANT, "a value was used before it was computed"
        convert = {Kind.WORD: np.uint32, Kind.REAL: self.real, Kind.INDEX: int}[node.kind]
        return self.values.setdefault(node, convert(node.data))

    def _evaluate(self, node: Node, args: list[Any]) -> Any:
        """A load, an argument, or a conversion to a real."""
        if node.op is Op.LOAD:
            row, column = self._locate(node, args)
            return row[column]
        return self.bindings[node.data] if node.op is Op.ARGUMENT else self.real(args[0])

    def _locate(self, node: Node, position: list[int]) -> tuple[NDArray[Any], int]:
        buffer, column = node.data.buffer, position[-1] + node.data.offset
        if min(position) < 0:
            raise IndexError(f"negative index into {buffer}")
        if buffer in self.memory:
            return self.memory[buffer], column
        if buffer.storage is Storage.TABLE:
            return self.bindings[buffer.name].reshape(-1), column
        if buffer.storage is Storage.KEPT:
            return self.bindings[buffer.name][self.number], column
        if buffer.storage is Storage.BATCH:
            array = self.bindings[buffer.name]
            rows = array[position[0]] if array.ndim == 3 else array
            return rows[self.number] if rows.ndim == 2 else rows, column
        # Undefined memory is poisoned, so that tests notice when it is read.
        poison = self.real(np.nan) if buffer.kind is Kind.REAL else -1
        first = type(poison)(0) if buffer.storage is Storage.LOCAL else poison
        self.memory[buffer] = np.full(buffer.size(self.bindings), first)
        return self.memory[buffer], column


@dataclass(frozen=True)
class _Interpreted:
    program: Program
    bound: Bindings

    def bind(self, bindings: Bindings) -> _Interpreted:
        return _Interpreted(self.program, bindings)

    def __call__(
        self, worlds: int, bindings: Bindings, *, threads: int = 1, long: bool = False
    ) -> None:
        real = self.program.precision.dtype.type
        with np.errstate(all="ignore"):
            for number in range(worlds):
                _World(number, real, {**self.bound, **bindings}).run(self.program.body)


@dataclass(frozen=True)
class Interpreter:
    """The reference device. Compiled code must give its bits."""

    @property
    def memory(self) -> HostMemory:
        return HOST

    def lanes(self, precision: Precision) -> int:
        return 1

    def effort(self, precision: Precision, worlds: int) -> int:
        return worlds

    def compile(self, program: Program) -> _Interpreted:
        return _Interpreted(program, {})

    def allocate(self, precision: Precision, kind: Kind, worlds: int, size: int) -> NDArray[Any]:
        return np.zeros((worlds, size), precision.dtype_of(kind))
