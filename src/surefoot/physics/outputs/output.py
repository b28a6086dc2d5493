"""What a kernel asks of an output."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from surefoot.compiler import Array, Index, Real, argument, index, loop, scratch, table
from surefoot.model.model import Model
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.part import Solution
from surefoot.physics.vectors import Quat, Vec3
from surefoot.physics.world import World


@dataclass(slots=True)
class Velocity:
    """A `Motion` in the order that users see, with the linear part first."""

    linear: Vec3
    angular: Vec3


_ELEMENTS: dict[tuple[int | str, ...], type] = {(): Real, (3,): Vec3, (4,): Quat, (6,): Velocity}


class Output:
    """Either adds to `values` in `observe`, for each part, or sets them in `measure`.

    `values` start as zeros.
    """

    rows: ClassVar[str | None] = None  # a size of the model
    entry: ClassVar[tuple[int | str, ...]] = ()  # of a row: numbers, and sizes of the model
    picks: ClassVar[tuple[str, ...]] = ()  # what a name after the output's own may refer to
    max_picks: ClassVar[int] = 1
    is_sum: ClassVar[bool] = False  # whether it adds up over the parts of a control
    is_of_state: ClassVar[bool] = False  # whether the state alone gives it, even in a flagged world

    def __init__(
        self, world: World, picked: tuple[int, ...] = (), is_instant: bool = False
    ) -> None:
        """`picked` has the numbers of the named bodies, sites or shapes, and leaves one row."""
        self.world, self.picked, self._is_instant = world, picked, is_instant
        self.time: Real | None = None  # s, if a clock is to read it
        self.values: Array[Any]
        if self.entry in _ELEMENTS:
            self.values = scratch(_ELEMENTS[self.entry], 1 if picked else self.rows or 1)
        else:
            self.values = scratch(Real, str(self._sizes(bool(picked))))

    @classmethod
    def shape(cls, model: Model, is_picked: bool = False) -> tuple[int, ...]:
        return tuple(x if isinstance(x, int) else getattr(model, x) for x in cls._sizes(is_picked))

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        return {str(cls._sizes(x)): math.prod(cls.shape(layout.model, x)) for x in (False, True)}

    @classmethod
    def observes(cls, sensor_types: Iterable[str]) -> bool:
        """Whether it needs the forces to be solved for."""
        return cls.is_sum

    def observe(self, solution: Solution) -> None:
        """Called when a part has been solved."""

    def measure(self) -> None:
        """Called after the last part of a control, with the kinematics up to date."""

    def _each_row(self) -> Iterator[tuple[Index, Index]]:
        """Visit each row of `values`, with the number of its body or site."""
        if self.picked:
            yield index(0), index(self.picked[0])
        else:
            yield from ((row, row) for row in loop(0, argument(str(self.rows))))

    def _per_second(self, solution: Solution) -> Real:
        """Turns impulses into mean forces."""
        if self._is_instant:
            return 1 / solution.h
        return 1 / (argument("substeps").to_real() * table("dt", Real)[0])

    @classmethod
    def _sizes(cls, is_picked: bool) -> tuple[int | str, ...]:
        return ((cls.rows,) if cls.rows and not is_picked else ()) + cls.entry
