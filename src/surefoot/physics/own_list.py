"""A list whose length and content differ from world to world."""

from collections.abc import Iterator
from typing import Generic, TypeVar

from surefoot.compiler import Index, Mask, Real, lookup, minimum, own_loop, scratch, when

T = TypeVar("T")


class OwnList(Generic[T]):
    """Entries beyond its capacity are only counted, and the caller tries again with more."""

    def __init__(self, element: type[T], capacity: str = "capacity") -> None:
        self.entries = lookup(element, capacity)
        self._wanted = scratch(Real)

    @property
    def count(self) -> Real:
        return minimum(self._wanted[0], self.entries.rows.to_real())

    @property
    def overflowed(self) -> Mask:
        return self._wanted[0] > self.entries.rows.to_real()

    def has_capacity_for(self, count: Real | int) -> Mask:
        return self._wanted[0] + count <= self.entries.rows.to_real()

    def resize(self, count: Real | float) -> None:
        self._wanted[0] = count

    def put(self, row: Real, entry: T) -> None:
        with when(row < self.entries.rows.to_real()):
            self.entries[row] = entry

    def append(self, entry: T) -> None:
        """Only for values without a gradient, since the backward pass cannot find the row again."""
        row = self._wanted[0]
        self.put(row, entry)
        self.resize(row + 1)

    def __iter__(self) -> Iterator[tuple[Index, T]]:
        for row in own_loop(self.count):
            yield row, self.entries[row]
