"""`LazyFailures`: the failures of a call that returns before they are known."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.failures.failure import Failure


class LazyFailures(Sequence[Failure]):
    """Acts as a tuple of failures, but finds them again each time that it is used."""

    @abstractmethod
    def __iter__(self) -> Iterator[Failure]: ...

    @abstractmethod
    def with_status(self, status: AnyArray) -> "LazyFailures":
        """Those of a copy of the state, in which some flags may have been cleared."""

    def __getitem__(self, key: Any) -> Any:
        return tuple(iter(self))[key]

    def __eq__(self, other: object) -> bool:
        return self is other or tuple(iter(self)) == other

    def __repr__(self) -> str:
        return repr(tuple(iter(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(iter(self)),)
