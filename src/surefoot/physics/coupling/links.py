"""Links: pairs of points between which a cost acts, on segments that differ from world to world."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    argument,
    detached,
    lookup,
    loop,
    real,
    zero,
)
from surefoot.physics.dynamics import Dynamics
from surefoot.physics.hessian import Hessian, Progress
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.spatial import ArticulatedInertia, Force, Motion
from surefoot.physics.vectors import ZERO, Mat3, Sym3, Vec3


@dataclass(slots=True)
class Link:
    """Two segments in order, and a point of each from its origin."""

    first_arm: Vec3
    first: Real
    second_arm: Vec3
    second: Real
    row: Real  # what `Coupling.connect` gave for them

    def relative(self, motions: Array[Motion]) -> Vec3:
        """The second point's velocity less the first's."""
        first = motions[self.first].at(self.first_arm)
        return motions[self.second].at(self.second_arm).linear - first.linear


Push: TypeAlias = Callable[[Link, Vec3, Sym3], None]
"""Applies an impulse to a link's second point and back on its first, and adds its curvature."""

Reader: TypeAlias = Callable[[Index, Link], Vec3]
"""Gives `Link.relative` of the link that has this row in its cost."""


class Coupling(ABC):
    """Takes the place of `Hessian.factorise` and `Hessian.solve`.

    For each part it is told to `forget_links`, to `connect` each new one, and then to `plan`.
    """

    def __init__(self, hessian: Hessian, kinematics: Kinematics, dynamics: Dynamics) -> None:
        self._hessian, self._kinematics, self._dynamics = hessian, kinematics, dynamics

    def forget_links(self) -> None:  # noqa: B027
        pass

    def connect(self, first: Real, second: Real) -> Real:
        return real(0)

    def plan(self) -> None:  # noqa: B027
        pass

    @abstractmethod
    def clear(self) -> None:
        """Forget the links' curvatures, before the residual is computed."""

    def reading(self, motions: Array[Motion], room: str) -> Reader:
        copy = as_lookup(motions)
        return lambda row, link: link.relative(copy)

    @contextmanager
    def pushing(self, exact: bool) -> Iterator[Push]:
        def push(link: Link, impulse: Vec3, curvature: Sym3) -> None:
            load(link.first, Force(ZERO, impulse).acting_at(link.first_arm))
            load(link.second, Force(ZERO, -impulse).acting_at(link.second_arm))
            self._stiffen(detached(link), detached(curvature), exact)

        with self._loading() as load:
            yield push

    @contextmanager
    def turning(self) -> Iterator[Push]:
        """`pushing`, for angular impulses on links that have been pushed."""

        def turn(link: Link, impulse: Vec3, curvature: Sym3) -> None:
            load(link.first, Force(impulse, ZERO))
            load(link.second, Force(-impulse, ZERO))
            self._stiffen_turn(detached(link), detached(curvature))

        with self._loading() as load:
            yield turn

    @contextmanager
    def _loading(self) -> Iterator[Callable[[Real, Force], None]]:
        loads = lookup(Force, "segments")
        loads.clear()
        yield loads.add
        for segment in loop(1, argument("segments")):
            self._dynamics.load.add(segment, loads[segment])

    @abstractmethod
    def _stiffen(self, link: Link, curvature: Sym3, exact: bool) -> None:
        """A method that always pads its blocks has no use for `exact`."""

    @abstractmethod
    def _stiffen_turn(self, link: Link, curvature: Sym3) -> None: ...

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


def turn_stiffening(curvature: Sym3) -> ArticulatedInertia:
    return detached(ArticulatedInertia(curvature, zero(Mat3), zero(Sym3)).padded())
