"""What the solver asks of a force."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from surefoot.compiler import Array, Mask, Real, Variable, derivative
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.spatial import Force, Motion
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.vectors import Vec3


@dataclass(slots=True)
class Slope:
    """The residual's component along the Newton direction, and its derivative by the distance."""

    first: Real
    second: Real

    @staticmethod
    def of(component: Callable[[Real], Real], distance: Real) -> "Slope":
        """From that component as a function of the distance along the direction."""
        return Slope(component(distance), derivative(component, distance))

    def at(self, distance: Real) -> "Slope":
        """At a further `distance`, if the forces are linear."""
        return Slope(self.first + distance * self.second, self.second)


@dataclass(slots=True)
class Line:
    """What the forces report about a Newton direction."""

    linear: Slope  # the sum over the forces that are linear all along it
    unsettled: Real  # not 0 if a full Newton step would leave the range where some slope holds


class Mode(NamedTuple):
    """How one iteration of Newton's method linearises the forces."""

    is_careful: Mask  # at the current Δv, for a line search; or else at each one's own estimate
    coupling: Real  # 1 if friction's bound follows the normal impulse, and 0 if it is held
    is_wanted: Mask  # a force may leave out the other worlds, which have finished


class Load(NamedTuple):
    """An impulse on a body, at a point in the frame of the part's `Kinematics.position`."""

    body: Real
    point: Vec3
    impulse: Force


class ForceElement(ABC):
    """An impulse that depends on Δv. All else that it needs was computed when it was made."""

    @abstractmethod
    def apply(self, balance: Balance, matrix: NewtonMatrix, mode: Mode | None) -> None:
        """Subtract the impulse from the residual, and add its slope to the matrix.

        Both are exact without a `mode`.
        """

    @abstractmethod
    def aim(self, matrix: NewtonMatrix, mode: Mode, line: Variable[Line]) -> None:
        """Project the new Newton direction onto this force, and estimate where to linearise next.

        A linear force may add its `Slope` to `line` here, and then needs no `probe`.
        """

    @abstractmethod
    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        """For the line search, add this force's `Slope` at a `distance` along that direction."""

    def release(self, matrix: NewtonMatrix, count: Variable[Real]) -> None:  # noqa: B027
        """Deactivate the contacts that the Newton direction would make pull, and count them."""

    def loads(self, dv: Array[Real], change: Array[Motion]) -> Iterator[Load]:
        """Visit what it puts on bodies from outside their joints, once the part is solved."""
        return iter(())
