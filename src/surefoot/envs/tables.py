"""Large arrays that a task reads by a traced index. They are data, and no part of its kernels."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks, ops
from surefoot.checks import Floats
from surefoot.compiler import Array, Kind, Real, floor
from surefoot.compiler.ir import Buffer, Storage
from surefoot.context import temporarily
from surefoot.errors import ArgumentError, TraceError
from surefoot.tensors import require_constant

MAX_NUMBERS = 2**24  # in all of a task's tables: float32 counts exactly up to here
_NAME, PROGRESS = "task_tables", "training_progress"


@dataclass(frozen=True)
class _SharedTable(Buffer):
    """Unlike a `Buffer` it equals another of its name, so that equal tasks share their kernels."""


def shared_table(name: str) -> Array[Real]:
    return Array(Real, _SharedTable(Storage.TABLE, Kind.REAL, name))


class Table:
    """An array whose rows a task's methods can pick by a traced value.

    Neither the compile time nor a step's time grows with the number of rows. It also takes plain
    numbers, outside a task too.

    Args:
        values: (rows, ...), finite. They are copied. A task's tables hold up to 2²⁴ numbers.
    """

    def __init__(self, values: ArrayLike) -> None:
        given = checks.numbers("a table", values, MAX_NUMBERS)
        if not given.ndim or not given.size:
            raise ArgumentError(f"a table needs at least one row, but has the shape {given.shape}")
        self._values = checks.finite("a table", given, given.shape).copy()

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values.copy())

    def __getitem__(self, index: Any) -> Any:
        """The row nearest to `index`, with no gradient. Beyond either end it is the end's."""
        if isinstance(index, tuple | slice):
            raise ArgumentError("a table takes only a row's number: write table[row][column]")
        return self._each(index, lambda x: self._row(_floor(self._clipped(x) + 0.5)))

    def at(self, position: Any) -> Any:
        """Interpolate linearly between rows. Beyond either end it gives the end's.

        Args:
            position: In rows, from 0: a number, a traced value or an array of them.

        Returns:
            Values in the shape of `position`, and then of a row. They have a gradient by it.
        """

        def between(x: Any) -> Any:
            x, last = self._clipped(x), len(self) - 1
            first = ops.minimum(_floor(x), max(last - 1, 0))
            before, after = self._row(first), self._row(first + min(last, 1))
            return before + (after - before) * (x - first)

        return self._each(position, between)

    def _each(self, places: Any, read: Any) -> Any:
        require_constant("a table's index", places)
        places = np.asarray(places, object)
        rows = np.array([read(place) for place in places.flat])
        return rows.reshape((*places.shape, *self._values.shape[1:]))[()]

    def _clipped(self, x: Any) -> Any:
        """A position among the rows. A NaN becomes 0, so that no read is out of bounds."""
        return ops.where(x >= 0, ops.minimum(x, len(self) - 1), 0.0)

    def _row(self, number: Any) -> Any:
        if not isinstance(number, Real):
            return self._values[int(number)]
        if (store := _current.get(None)) is None:
            raise TraceError("a table takes a traced index only in a task's methods")
        width, numbers = self._values[0].size, shared_table(_NAME)
        first = store.start_of(self._values) + ops.stop_gradient(number) * width
        row = np.array([numbers[first + k] for k in range(width)], object)
        return row.reshape(self._values.shape[1:])[()]


def training_progress() -> Any:
    """Get how far the training has come, for a curriculum.

    Returns:
        In a task's methods, a traced value. It rises from 0 to 0.95 in twenty stages while a
        trainer runs, and is 1 everywhere else.
    """
    if (store := _current.get(None)) is None:
        return 1.0
    store.reads_progress = True
    return shared_table(PROGRESS)[0]


def _floor(x: Any) -> Any:
    return floor(x) if isinstance(x, Real) else np.floor(x)


class TableStore:
    """The tables that a task reads while it is traced, end to end."""

    def __init__(self) -> None:
        self._arrays: list[Floats] = []
        self.reads_progress = False

    def in_use(self) -> AbstractContextManager[None]:
        """Within this block, a table that is read by a traced index is added to this store."""
        return temporarily(_current, self)

    def start_of(self, values: Floats) -> int:
        """The place of a table's first number. Equal tables are stored once."""
        start = 0
        for known in self._arrays:
            if known is values or np.array_equal(known, values):
                return start
            start += known.size
        if start + values.size > MAX_NUMBERS:
            raise ArgumentError(f"a task's tables hold more than {MAX_NUMBERS:,} numbers together")
        self._arrays.append(values)
        return start

    def by_name(self) -> dict[str, Floats]:
        numbers = np.concatenate([np.zeros(0), *(each.ravel() for each in self._arrays)])
        return {_NAME: numbers} | ({PROGRESS: np.ones(1)} if self.reads_progress else {})


_current: ContextVar[TableStore] = ContextVar("tables")
