"""Links: pairs of points between which a cost acts, on segments that differ from world to world."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeAlias

from surefoot.compiler import Array, Mask, Real, argument, detached, lookup, loop, zero
from surefoot.physics.hessian import Progress
from surefoot.physics.spatial import ArticulatedInertia, Motion
from surefoot.physics.vectors import Mat3, Sym3, Vec3


@dataclass(slots=True)
class Link:
    """Two segments, and a point of each from its origin."""

    first_arm: Vec3
    first: Real
    second_arm: Vec3
    second: Real

    def relative(self, motions: Array[Motion]) -> Vec3:
        """The second point's velocity less the first's."""
        first = motions[self.first].at(self.first_arm)
        return motions[self.second].at(self.second_arm).linear - first.linear


Push: TypeAlias = Callable[[Link, Vec3, Sym3], None]
"""Applies an impulse to a link's second point and back on its first, and adds its curvature."""


class Coupling(ABC):
    """Takes the place of `Hessian.factorise` and `Hessian.solve`."""

    @abstractmethod
    def clear(self) -> None:
        """Forget the links' curvatures, before the residual is computed."""

    @abstractmethod
    def pushing(self, exact: bool) -> AbstractContextManager[Push]: ...

    @abstractmethod
    def factorise(self) -> Mask: ...

    @abstractmethod
    def solve(self, residual: Array[Real], accuracy: float, wanted: Mask) -> Progress:
        """For the `wanted` worlds at least, and leaving at most `accuracy` of the residual."""


def as_lookup(motions: Array[Motion]) -> Array[Motion]:
    copy = lookup(Motion, "segments")
    for segment in loop(0, argument("segments")):
        copy[segment] = motions[segment]
    return copy


def stiffening(curvature: Sym3, arm: Vec3, exact: bool) -> ArticulatedInertia:
    """What a curvature at a point adds to its segment. For the padding see `implicit_gradient`."""
    added = ArticulatedInertia(zero(Sym3), zero(Mat3), curvature).acting_at(arm)
    return detached(added.padded() if exact else added)
