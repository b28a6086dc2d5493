"""Pairs of points on two rigid bodies, which may differ from world to world."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from surefoot.compiler import Array, Real, argument, lookup, loop
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.spatial import Force, Motion
from surefoot.physics.vectors import Vec3


@dataclass(slots=True)
class Edge:
    """Two rigid bodies in order, and a point of each from its origin."""

    first_arm: Vec3
    first: Real
    second_arm: Vec3
    second: Real
    number: Real  # what `Ordering.connect` gave for them

    @property
    def arms(self) -> tuple[Vec3, Vec3]:
        return self.first_arm, self.second_arm

    def relative(self, motions: Array[Motion]) -> Motion:
        """The second point's motion less the first's."""
        return motions[self.second].at(self.second_arm) - motions[self.first].at(self.first_arm)


def as_lookup(motions: Array[Motion]) -> Array[Motion]:
    """A copy of the rigid bodies' motions, in which each world can pick its own row."""
    copy = lookup(Motion, "nrigid")
    for rigid in loop(0, argument("nrigid")):
        copy[rigid] = motions[rigid]
    return copy


@contextmanager
def pushing(balance: Balance) -> Iterator[Callable[[Edge, Force], None]]:
    """Gives a function that applies an impulse to an edge's second point, and back on its first."""
    loads = lookup(Force, "nrigid")
    loads.clear()

    def push(edge: Edge, impulse: Force) -> None:
        loads.add(edge.first, impulse.acting_at(edge.first_arm))
        loads.add(edge.second, -1.0 * impulse.acting_at(edge.second_arm))

    yield push
    for rigid in loop(1, argument("nrigid")):
        balance.load.add(rigid, loads[rigid])
