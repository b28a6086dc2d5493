"""The common part of costs that act on one dof or one tendon at a time."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from surefoot.compiler import Index, Mask, Real, Variable, argument, derivative, loop, table, when
from surefoot.model.checks import Integers
from surefoot.physics.costs.cost import Cost, Slope
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.world import World


class Row(NamedTuple):
    """One term of a cost."""

    number: Index
    line: Index
    # How far the line goes in the part. Added to its position, it would round to noise in a stiff
    # force, so each cost subtracts the position from its own reference first.
    travel: Real
    velocity: Real


class LineCost(Cost):
    """A subclass gives only a force, which must not rise with the velocity."""

    on: ClassVar[str] = "joint"  # or "tendon"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.lines = world.lines[self.on]

    @classmethod
    def is_needed(cls, world: World) -> bool:
        return cls.on in world.lines

    @classmethod
    @abstractmethod
    def used_lines(cls, layout: Layout) -> Integers:
        """The line of each row."""

    @abstractmethod
    def force(self, row: Row) -> Real: ...

    def is_engaged(self, row: Row) -> Mask | None:
        """Where the force can be other than zero, if that is seldom."""
        return None

    def curvature(self, row: Row, exact: bool) -> Real:
        return -derivative(lambda v: self.impulse(self._moving(row, v)), row.velocity)[1]

    def impulse(self, row: Row) -> Real:
        return self.world.clock.h * self.force(row)

    def parameter(self, quantity: str, line: Index) -> Real:
        value: Real = self.world.parameters[f"{self.on}_{quantity}"][line]
        return value

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        lines = cls.used_lines(layout)
        return {cls.named("rows"): len(lines), cls.named("line"): lines}

    def rows(self, distance: Real | float = 0.0) -> Iterator[Row]:
        """Visit the engaged rows, at the current Δv or at `distance` along the Newton direction."""
        lines = self.lines
        for number in loop(0, argument(self.named("rows"))):
            line = table(self.named("line"), Index)[number]
            velocity = lines.v[line] + lines.dv[line]
            velocity += distance * lines.direction[line]
            row = Row(number, line, self.world.clock.h * velocity, velocity)
            if (engaged := self.is_engaged(row)) is None:
                yield row
            else:
                with when(engaged):
                    yield row

    def apply(self, exact: bool) -> None:
        for row in self.rows():
            self.lines.push(row.line, self.impulse(row))
            self.lines.stiffen(row.line, self.curvature(row, exact))

    def apply_for_an_instant(self) -> None:
        self.prepare()
        for row in self.rows():
            self.lines.push(row.line, self.force(row))

    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        for row in self.rows(distance):
            rate = self.lines.direction[row.line]
            slope.add(Slope(-self.impulse(row) * rate, self.curvature(row, True) * rate * rate))

    def _moving(self, row: Row, velocity: Real) -> Row:
        return row._replace(travel=self.world.clock.h * velocity, velocity=velocity)
