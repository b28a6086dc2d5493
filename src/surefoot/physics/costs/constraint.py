"""The common part of constraints, which are very stiff springs with dampers.

Each is evaluated at the very pose that the part ends in, and pushes along its direction at the
start. As in the SHAKE method, it then neither drifts nor takes energy from the motion it allows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from surefoot.compiler import Index, Real, Variable, argument, detach, loop, scratch, table
from surefoot.model.checks import Integers
from surefoot.physics.costs.cost import Cost, Slope
from surefoot.physics.coupling.ties import first_rows
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.world import World

RECOVERY = 0.02  # s: damping over stiffness, and so the time in which a violation falls by 1 / e


@dataclass(slots=True)
class Entry:
    constraint: Index
    first_tie: Index
    end_tie: Index


class Constraint(Cost):
    types: ClassVar[tuple[str, ...]]

    def __init__(self, world: World) -> None:
        super().__init__(world)
        assert world.ties
        self.ties = world.ties
        self._impulse = scratch(Real, "ties")  # at the current Δv

    @classmethod
    def is_needed(cls, world: World) -> bool:
        return not world.features.constraint_types.isdisjoint(cls.types)

    @classmethod
    def own(cls, layout: Layout) -> Integers:
        """Its constraints, among the model's."""
        return np.flatnonzero([kind in cls.types for kind in layout.model.constraint_types])

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        own, rows = cls.own(layout), first_rows(layout)
        return {
            cls.named("count"): len(own),
            cls.named("entries"): np.c_[own, rows[own], rows[own + 1]],
        }

    def each(self) -> Iterator[tuple[Index, Entry]]:
        for number in loop(0, argument(self.named("count"))):
            yield number, table(self.named("entries"), Entry)[number]

    def stiffness(self, entry: Entry) -> Real:
        value: Real = self.world.parameters["constraint_stiffness"][entry.constraint]
        return value

    def pull(self, tie: Index, stiffness: Real, error: Real, change: Real) -> Real:
        """The impulse along a tie, whose `error` will `change` in the part."""
        h = self.world.clock.h
        impulse = -stiffness * (h * error + (h + RECOVERY) * change)
        self._impulse[tie] = detach(impulse)
        self.ties.curvature[tie] = detach(stiffness * h * (h + RECOVERY))
        return impulse

    def aim(self, quadratic: Variable[Slope]) -> None:
        for _, entry in self.each():
            for tie in loop(entry.first_tie, entry.end_tie):
                rate, curvature = self.ties.rate(tie, self.ties.direction), self.ties.curvature[tie]
                quadratic.add(Slope(-self._impulse[tie] * rate, curvature * rate * rate))
