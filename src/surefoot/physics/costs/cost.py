"""What the solver asks of a cost."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from surefoot.compiler import Array, Real, Variable
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.spatial import Force, Motion
from surefoot.physics.vectors import Vec3
from surefoot.physics.world import World


@dataclass(slots=True)
class Slope:
    """The first two derivatives of the total cost along the Newton direction."""

    first: Real
    second: Real

    def at(self, distance: Real) -> "Slope":
        """Further on, if the cost is quadratic."""
        return Slope(self.first + distance * self.second, self.second)


class Load(NamedTuple):
    """An impulse on a body, at a point in the world."""

    body: Real
    point: Vec3
    impulse: Force


class Cost(ABC):
    """A convex function of the velocity at the end of a part, given by its impulse, −∇cost."""

    def __init__(self, world: World) -> None:
        self.world = world

    @classmethod
    def is_needed(cls, world: World) -> bool:
        """Whether the kernel has this cost's code at all."""
        return True

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        """The sizes and tables that the cost reads."""
        return {}

    @classmethod
    def named(cls, name: str) -> str:
        """A name for one of those, which no other class has."""
        return f"{cls.__name__}.{name}"

    def set_up(self) -> None:  # noqa: B027
        """Compute what depends on the parameters alone, once a call."""

    def prepare(self) -> None:  # noqa: B027
        """Compute what depends on the state, once a part."""

    @abstractmethod
    def apply(self, exact: bool) -> None:
        """At the current Δv, take the impulse from the residual and add curvature to the Hessian.

        Unless `exact`, the curvature may be any that makes Newton's method converge sooner.
        """

    def aim(self, quadratic: Variable[Slope]) -> None:  # noqa: B027
        """Take note of a new Newton direction, and add any share that is quadratic all along it."""

    def probe(self, distance: Real, slope: Variable[Slope]) -> None:  # noqa: B027
        """Add the rest of this cost's share, at a `distance` of at most 1 along that direction."""

    def apply_for_an_instant(self) -> None:  # noqa: B027
        """Take the force from the residual, if it is part of the contact-free acceleration."""

    def loads(self, change: Array[Motion]) -> Iterator[Load]:
        """Visit what it puts on bodies from outside their joints, once the part is solved."""
        return iter(())
