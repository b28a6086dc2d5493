"""What it takes to run a program somewhere."""

from collections.abc import Hashable, Mapping
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np

from surefoot.compiler.ir import Kind, Precision, Program

Resident: TypeAlias = Any
"""An array in a device's memory.

It has NumPy's `shape`, `dtype`, `reshape` and basic indexing, and `np.asarray` brings it home.
"""

Bindings: TypeAlias = Mapping[str, Resident | int | None]
"""Arrays and integer arguments by name. None is for an array that this launch will not touch.

Names that a program does not use are ignored.
"""


class Launch(Protocol):
    """A compiled program, with its tables and sizes."""

    def __call__(
        self, worlds: int, bindings: Bindings, *, threads: int = 1, long: bool = False
    ) -> None:
        """Run the program for each world. `bindings` add to the earlier ones, or replace them.

        A `long` launch takes a little longer to start, but Ctrl-C can stop it.
        """


class Kernel(Protocol):
    """A compiled program."""

    def bind(self, bindings: Bindings) -> Launch:
        """Fix what seldom changes, which must include the sizes of all scratch arrays.

        These arrays are NumPy's, on any device.
        """


class Memory(Protocol):
    """Where a device's arrays live."""

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Resident: ...

    def put(self, array: Resident, dtype: np.dtype[Any], *, copy: bool = False) -> Resident:
        """A NumPy array, or one that is here already. An axis that was broadcast stays so."""

    def broadcast(self, array: Resident, shape: tuple[int, ...]) -> Resident: ...

    def write(self, target: Resident, source: Resident) -> None:
        """`target[...] = source`, for a source of the same type that is here or NumPy's."""


@runtime_checkable
class Device(Hashable, Protocol):
    @property
    def memory(self) -> Memory: ...

    def lanes(self, precision: Precision) -> int:
        """How many worlds make a block."""

    def effort(self, precision: Precision, worlds: int) -> int:
        """About how long `worlds` take, in units of what one takes on a core of a CPU."""

    def compile(self, program: Program) -> Kernel: ...

    def allocate(self, precision: Precision, kind: Kind, worlds: int, size: int) -> Resident:
        """Memory for a kept buffer of `size` elements. The first axis counts blocks of worlds."""
