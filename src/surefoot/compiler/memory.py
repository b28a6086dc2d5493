"""Typed arrays of compiled code. An element is a `Real`, an `Index` or a dataclass of either."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, Generic, TypeAlias, TypeVar

from surefoot.compiler.control import called, loop
from surefoot.compiler.ir import Access, Buffer, Kind, Node, Op, Storage
from surefoot.compiler.records import assemble, leaf_types, leaves
from surefoot.compiler.trace import emit
from surefoot.compiler.values import Index, Real, argument, index, is_zero, real

T = TypeVar("T")
Row: TypeAlias = Index | int | Real


def load(access: Access, position: tuple[Node, ...]) -> Node:
    return emit(Op.LOAD, access.buffer.kind, position, access)


def store(access: Access, position: tuple[Node, ...], value: Node) -> None:
    emit(Op.STORE, Kind.NOTHING, (*position, value), access)


def accumulate(buffer: Buffer, offset: int, position: tuple[Node, ...], value: Real) -> None:
    if not is_zero(value):
        access = Access(buffer, offset, accumulates=True)
        store(access, position, (Real(load(access, position)) + value).node)


class Array(Generic[T]):
    """Records in a buffer, at an index that the worlds of a block share.

    A table or a lookup also takes a whole `Real`, which is each world's own row.
    """

    def __init__(self, element: type[T], buffer: Buffer, step: Index | None = None) -> None:
        self.element = element
        self.buffer = buffer
        self._step = () if step is None else (step.node,)
        self._width = len(leaf_types(element))

    def _position(self, row: Row) -> tuple[Node, ...]:
        pitch = self.buffer.pitch if self.buffer.by_world else self._width
        if not isinstance(row, Real):
            return (*self._step, index(row * pitch).node)
        is_table = self.buffer.storage is Storage.TABLE and self.buffer.kind is Kind.REAL
        if not (is_table or self.buffer.by_world or isinstance(self, _Picked)):
            raise TypeError("only a lookup or a table of reals has rows for each world to pick")
        return (emit(Op.ROW, Kind.WORD, (row.node, index(pitch).node)),)

    def __getitem__(self, row: Row) -> T:
        position = self._position(row)
        accesses = (Access(self.buffer, offset) for offset in range(self._width))
        return assemble(self.element, (load(access, position) for access in accesses))

    def __setitem__(self, row: Row, value: T | float) -> None:
        position = self._position(row)
        for offset, leaf in enumerate(leaves(self.element, value)):
            store(Access(self.buffer, offset), position, leaf)

    def add(self, row: Row, value: T) -> None:
        """Add `value` to a record."""
        position = self._position(row)
        for offset, leaf in enumerate(leaves(self.element, value)):
            accumulate(self.buffer, offset, position, Real(leaf))

    @property
    def flat(self) -> Array[Real]:
        """The same memory, one real at a time."""
        if self.buffer.by_world:
            raise TypeError("a lookup is read and written in whole records")
        return Array(Real, self.buffer, *map(Index, self._step))

    @property
    def picked(self) -> Array[Real]:
        """`flat`, where each world picks its own entry of an array of reals.

        On a CPU the worlds that pick different ones take turns, so it suits a few accesses to an
        array that is too large to copy into a `lookup`.
        """
        assert self.buffer.storage is Storage.SCRATCH and self.buffer.pitch == 1
        return _Picked(Real, self.buffer)

    @property
    def rows(self) -> Index:
        """How many records a scratch array holds."""
        rows = self.buffer.rows
        return argument(rows) if isinstance(rows, str) else index(rows)

    @property
    def size(self) -> Index:
        """How many reals a scratch array holds."""
        return self.rows * self.buffer.width

    def each(self) -> Iterator[Index]:
        """Loop over the indices of `flat`."""
        return loop(0, self.size)

    def clear(self) -> None:
        if self.buffer.by_world:
            for row in loop(0, self.rows):
                position = self._position(row)
                for offset in range(self.buffer.width):
                    store(Access(self.buffer, offset), position, real(0).node)
        else:
            for k in self.each():
                self.flat[k] = 0.0

    def copy_from(self, source: Array[Any], start: Index | int = 0) -> None:
        """Fill this scratch array with the reals of `source` from `start` on."""
        size = self.size
        with _apart_if_slow(source):
            for k in loop(0, size):
                self.flat[k] = source.flat[k + start]

    def copy_to(self, target: Array[Any], start: Index | int = 0) -> None:
        """Write this scratch array to the reals of `target` from `start` on."""
        size = self.size
        with _apart_if_slow(target):
            for k in loop(0, size):
                target.flat[k + start] = self.flat[k]

    def add_from(self, source: Array[Any]) -> None:
        for k in self.each():
            self.flat.add(k, source.flat[k])


class _Picked(Array[Real]):
    pass


def _apart_if_slow(array: Array[Any]) -> AbstractContextManager[None]:
    """Copies to and from the caller's layout take much code, which as functions they all share."""
    return called("copy") if array.buffer.storage is Storage.BATCH else nullcontext()


def _declare(element: type, storage: Storage, name: str = "", rows: int | str = 1) -> Buffer:
    members = leaf_types(element)
    (member,) = set(members)
    if member.kind is Kind.MASK and storage is not Storage.LOCAL:
        raise TypeError("only a Variable can hold a mask")
    return Buffer(storage, member.kind, name, rows, len(members))


def scratch(element: type[T], rows: int | str = 1) -> Array[T]:
    """Working memory. `rows` may name an integer argument, so that size is data."""
    return Array(element, _declare(element, Storage.SCRATCH, rows=rows))


def repeated_scratch(rows: int | str, times: int) -> Array[Real]:
    """Working memory for so many `times` as many reals as `rows` says."""
    return Array(Real, Buffer(Storage.SCRATCH, Kind.REAL, "", rows, times))


def lookup(element: type[T], rows: int | str) -> Array[T]:
    """Working memory in which each world can pick a row of its own. It needs at least one row.

    On a CPU an access costs a few times what one to `scratch` does, and more for a wide record if
    the worlds of a block pick many different rows.
    """
    return Array(element, replace(_declare(element, Storage.SCRATCH, rows=rows), by_world=True))


def table(name: str, element: type[T]) -> Array[T]:
    """Read-only data that all worlds share."""
    return Array(element, _declare(element, Storage.TABLE, name))


def kept(name: str, element: type[T]) -> Array[T]:
    """Memory that outlives a launch, from `Device.allocate`."""
    return Array(element, _declare(element, Storage.KEPT, name))


def batch(name: str, step: Index | int = 0) -> Array[Real]:
    """This world's row at `step` of the caller's (steps, worlds, columns) array.

    An array with fewer axes is the same at every step, and then for every world.
    """
    return Array(Real, _declare(Real, Storage.BATCH, name), index(step))


class Variable(Generic[T]):
    """A value that lives in registers, and that loops and branches may change."""

    def __init__(self, initial: T) -> None:
        element = type(initial)
        self._array = Array(element, _declare(element, Storage.LOCAL))
        self.set(initial)

    def get(self) -> T:
        return self._array[0]

    def set(self, value: T | float) -> None:
        self._array[0] = value

    def add(self, value: T) -> None:
        self._array.add(0, value)
