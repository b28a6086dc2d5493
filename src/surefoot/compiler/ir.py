"""The intermediate representation: a tree of nodes that describes the work of one world.

`interpreter.py` defines what each operation means.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple

import numpy as np

ADJOINT = "adjoint of "  # begins the name of such a function
TANGENT = "tangent of "  # likewise


class Precision(Enum):
    """An IEEE 754 format."""

    FLOAT32 = "float32"
    FLOAT64 = "float64"

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._value_)

    def dtype_of(self, kind: Kind) -> np.dtype[Any]:
        """The element type of a buffer of reals or indices."""
        return self.dtype if kind is Kind.REAL else np.dtype(np.int64)

    @property
    def bits(self) -> int:
        return 8 * self.dtype.itemsize

    @property
    def mantissa_bits(self) -> int:
        return int(np.finfo(self.dtype).nmant)

    @property
    def exponent_bias(self) -> int:
        return int(np.finfo(self.dtype).maxexp) - 1


class Kind(StrEnum):
    """The type of a node's value. Worlds that run together in a block share indices and flags."""

    REAL = auto()
    MASK = auto()
    WORD = auto()  # 32 bits for each world
    INDEX = auto()
    FLAG = auto()
    NOTHING = auto()


class Op(StrEnum):
    CONSTANT = auto()
    ARGUMENT = auto()  # an integer given at launch; data is its name

    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    FMA = auto()
    NEGATE = auto()
    ABS = auto()
    SQRT = auto()
    FLOOR = auto()
    POWER_OF_TWO = auto()
    EXPONENT = auto()
    TO_REAL = auto()
    ROW = auto()  # (row, pitch): a position of each world's own, from a whole real
    MOST = auto()  # the greatest whole real of a block's active worlds, as an index

    TO_WORD = auto()
    XOR = auto()
    ROTATE_LEFT = auto()
    SHIFT_RIGHT = auto()

    LESS = auto()
    LESS_EQUAL = auto()
    EQUAL = auto()
    AND = auto()
    OR = auto()
    NOT = auto()
    SELECT = auto()
    ANY = auto()
    INTERRUPTED = auto()  # whether the caller has given up on the launch

    # Both have the value of their first argument, and differ from it only in their derivative.
    DETACH = auto()
    WITH_SLOPE = auto()  # (value, x, slope)

    LOAD = auto()  # (*position); data is an Access
    STORE = auto()  # (*position, value)

    LOOP = auto()  # (start, stop); its value is the counter; data says whether it runs backwards
    LEAVE_UNLESS = auto()  # (flag), directly inside a loop
    BRANCH = auto()  # (flag); data says whether it runs again before it is differentiated
    MASKED = auto()  # (mask)
    CALL = auto()  # runs its body, whose values outlive it; data is the function's name


# Python 3.11 is slow to look up a member, and these are tested for every node.
_LOAD, _STORE, _WITH_SLOPE = Op.LOAD, Op.STORE, Op.WITH_SLOPE


class Storage(StrEnum):
    """Where a buffer lives, and for how long."""

    LOCAL = auto()  # registers, which start at zero
    SCRATCH = auto()  # each world's own, undefined when the world starts
    KEPT = auto()  # each world's own, in the device's layout, kept between launches
    TABLE = auto()  # read-only and shared by all worlds
    BATCH = auto()  # the caller's array, of shape (steps, worlds, columns)


@dataclass(frozen=True, eq=False)
class Buffer:
    """A flat run of reals or indices: `rows` records of `width` elements each."""

    storage: Storage
    kind: Kind
    name: str = ""  # what the caller binds, unless it is local or scratch
    rows: int | str = 1  # of local and scratch buffers; a string names an integer argument
    width: int = 1
    by_world: bool = False  # whether each world may pick a row of its own, in scratch memory

    @property
    def pitch(self) -> int:
        """The distance between rows. A device may move a world's elements four at a time."""
        return -(-self.width // 4) * 4 if self.by_world else self.width

    def size(self, arguments: Mapping[str, Any]) -> int:
        """How many elements a scratch buffer has."""
        return int(arguments[self.rows] if isinstance(self.rows, str) else self.rows) * self.pitch


class Access(NamedTuple):
    buffer: Buffer
    offset: int  # added to the last index of the position
    accumulates: bool = False  # marks both the load and the store of `buffer[i] += x`


class Node:
    """One operation. Loops and branches hold others in `body`."""

    __slots__ = ("args", "body", "data", "kind", "op")

    def __init__(self, op: Op, kind: Kind, args: tuple[Node, ...] = (), data: Any = None) -> None:
        self.op = op
        self.kind = kind
        self.args = args
        self.data = data
        self.body: list[Node] | None = None


@dataclass(frozen=True)
class Program:
    precision: Precision
    body: list[Node]


def walk(body: Sequence[Node], found: list[Node] | None = None) -> list[Node]:
    """Every node in program order, each loop or branch before its body. They add to `found`."""
    found = [] if found is None else found
    for node in body:
        found.append(node)
        if node.body is not None:
            walk(node.body, found)
    return found


def inlined(body: Sequence[Node]) -> Iterator[Node]:
    """The nodes of one block, with the body of each function in the place of its call."""
    for node in body:
        if node.op is Op.CALL:
            yield from inlined(node.body or ())
        else:
            yield node


def without_dead_code(body: Sequence[Node]) -> list[Node]:
    """Drop stores to memory that is never read, and every node that no other store depends on."""
    loads = (node.data for node in walk(body) if node.op is _LOAD)
    return _pruned(body, {access.buffer for access in loads if not access.accumulates}, set())


def _pruned(body: Sequence[Node], read: set[Buffer], used: set[Node]) -> list[Node]:
    """Loops and branches are pruned in place."""
    kept = []
    for node in reversed(body):
        if node.body is not None:
            node.body = _pruned(node.body, read, used)
            if not node.body:
                continue
        elif node.op is _STORE:
            if node.data.buffer not in read and node.data.buffer.storage is Storage.SCRATCH:
                continue
        elif node not in used and node.kind is not Kind.NOTHING:
            continue
        if node.op is _WITH_SLOPE:
            node.op, node.args = Op.DETACH, node.args[:1]
        used.update(node.args)
        kept.append(node)
    return kept[::-1]
