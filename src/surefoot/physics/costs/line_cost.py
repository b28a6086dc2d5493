"""The common part of costs that act on one dof or one tendon at a time."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import nullcontext
from typing import ClassVar, NamedTuple

from surefoot.compiler import (
    Index,
    Mask,
    Real,
    Variable,
    argument,
    derivative,
    detach,
    loop,
    real,
    scratch,
    table,
    when,
    where,
)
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


class Straight(NamedTuple):
    """A force that is linear in the velocity, over the one interval in which that `holds`."""

    holds: Mask
    force: Real
    damping: Real  # its fall for each unit of velocity


class LineCost(Cost):
    """A subclass gives only a force, which must not rise with the velocity."""

    on: ClassVar[str] = "joint"  # or "tendon"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.lines = world.lines[self.on]
        # Not 0 for the rows that are not straight all along the Newton direction, and for any.
        self._bends, self._any_bends = scratch(Real, self.named("rows")), scratch(Real)

    @classmethod
    def is_needed(cls, world: World) -> bool:
        return cls.on in world.lines

    @classmethod
    @abstractmethod
    def used_lines(cls, layout: Layout) -> Integers:
        """The line of each row."""

    @abstractmethod
    def force(self, row: Row) -> Real: ...

    def straight(self, row: Row) -> Straight | None:
        """A cheap form of `force` for the usual case, which also spares the line search."""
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

    def rows(self) -> Iterator[Row]:
        """Visit the rows, at the current Δv."""
        for number in loop(0, argument(self.named("rows"))):
            line = table(self.named("line"), Index)[number]
            velocity = self.lines.v[line] + self.lines.dv[line]
            yield Row(number, line, self.world.clock.h * velocity, velocity)

    def apply(self, exact: bool) -> None:
        lines, h = self.lines, self.world.clock.h
        for row in self.rows():
            if law := self.straight(row):
                with when(law.holds):
                    lines.push(row.line, h * law.force)
                    lines.stiffen(row.line, detach(h * law.damping))
            with when(~law.holds) if law else nullcontext():
                lines.push(row.line, self.impulse(row))
                lines.stiffen(row.line, self.curvature(row, exact))

    def apply_for_an_instant(self) -> None:
        self.prepare()
        for row in self.rows():
            self.lines.push(row.line, self.force(row))

    def aim(self, quadratic: Variable[Slope]) -> None:
        count = Variable(real(0))
        for row in self.rows():
            rate, bends = self.lines.direction[row.line], real(1)
            law, at_end = self.straight(row), self.straight(self._moving(row, row.velocity + rate))
            if law and at_end:
                bends = where(law.holds & at_end.holds, 0, 1)
                with when(bends == 0):
                    travel = self.world.clock.h * rate
                    quadratic.add(Slope(-law.force * travel, law.damping * rate * travel))
            self._bends[row.number] = bends
            count.add(bends)
        self._any_bends[0] = count.get()

    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        with when(self._any_bends[0] > 0):
            for start in self.rows():
                with when(self._bends[start.number] > 0):
                    rate = self.lines.direction[start.line]
                    row = self._moving(start, start.velocity + distance * rate)
                    bending = self.curvature(row, True) * rate * rate
                    slope.add(Slope(-self.impulse(row) * rate, bending))

    def _moving(self, row: Row, velocity: Real) -> Row:
        return row._replace(travel=self.world.clock.h * velocity, velocity=velocity)
