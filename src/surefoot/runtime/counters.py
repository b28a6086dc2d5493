"""What a kernel that takes steps reports for each world, as the named columns of one array."""

import inspect
from dataclasses import dataclass
from typing import Any, ClassVar


@dataclass
class Counter:
    number: int

    def __get__(self, counters: "Counters", owner: object = None) -> Any:
        return counters.columns[self.number]

    def __set__(self, counters: "Counters", value: Any) -> None:
        counters.columns[self.number] = value


class Counters:
    """A subclass lists all its columns in order, and these two must be among them."""

    status: Counter  # the world's `Status` flags
    records: Counter  # how many its block made, even if they did not fit
    size: ClassVar[int]

    def __init_subclass__(cls) -> None:
        names = inspect.get_annotations(cls)
        cls.size = len(names)
        for number, name in enumerate(names):
            setattr(cls, name, Counter(number))

    def __init__(self, columns: Any) -> None:
        """`columns` is the world's traced row in a kernel, and (size, worlds) on the host."""
        self.columns = columns
