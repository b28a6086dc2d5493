"""What it takes to run a program somewhere."""

from collections.abc import Hashable, Mapping
from typing import Any, Protocol, TypeAlias, runtime_checkable

from numpy.typing import NDArray

from surefoot.compiler.ir import Kind, Precision, Program

Bindings: TypeAlias = Mapping[str, NDArray[Any] | int | None]
"""Arrays and integer arguments by name. None is for an array that this launch will not touch.

Names that a program does not use are ignored.
"""


class Launcher(Protocol):
    """A compiled program, with its tables and sizes."""

    def __call__(
        self, worlds: int, bindings: Bindings, *, threads: int = 1, long: bool = False
    ) -> None:
        """Run the program for each world. `bindings` add to the earlier ones, or replace them.

        A `long` launch takes a little longer to start, but Ctrl-C can stop it.
        """


class Kernel(Protocol):
    """A compiled program."""

    def bind(self, bindings: Bindings) -> Launcher:
        """Fix what seldom changes, which must include the sizes of all scratch arrays."""


@runtime_checkable
class Device(Hashable, Protocol):
    def lanes(self, precision: Precision) -> int:
        """How many worlds make a block."""

    def compile(self, program: Program) -> Kernel: ...

    def allocate(self, precision: Precision, kind: Kind, worlds: int, size: int) -> NDArray[Any]:
        """Memory for a kept buffer of `size` elements. The first axis counts blocks of worlds."""
