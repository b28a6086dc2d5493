"""The stops at either end of a joint's or a tendon's range."""

import numpy as np

from surefoot.compiler import Real, real, scratch, where
from surefoot.model.checks import Integers
from surefoot.physics.costs.laws import hunt_crossley
from surefoot.physics.costs.line_cost import LineCost, Row, Straight
from surefoot.physics.layout import Layout
from surefoot.physics.world import World

# s/rad or s/m: a joint that starts past a stop comes back no faster than 1 / this.
DISSIPATION = 1.0


class Limits(LineCost):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._position = scratch(Real, self.lines.size)

    @classmethod
    def used_lines(cls, layout: Layout) -> Integers:
        return layout.lines_using(cls.on, "lower", "upper", unused=np.inf)

    def prepare(self) -> None:
        self.lines.measure_errors(None, self._position)

    def apply_for_an_instant(self) -> None:
        """A stop counts as a contact."""

    def straight(self, row: Row) -> Straight:
        below, above = self._depths(row)
        return Straight(~((below > 0) | (above > 0)), real(0), real(0))

    def force(self, row: Row) -> Real:
        below, above = self._depths(row)
        inward, depth = where(below > 0, 1, -1), where(below > 0, below, above)
        stiffness = self.parameter("limit_stiffness", row.line)
        return inward * hunt_crossley(stiffness, DISSIPATION, depth, inward * row.velocity)

    def _depths(self, row: Row) -> tuple[Real, Real]:
        lower, upper = self.parameter("lower", row.line), self.parameter("upper", row.line)
        start = self._position[row.line]
        return lower - start - row.travel, start - upper + row.travel


class TendonLimits(Limits):
    on = "tendon"
