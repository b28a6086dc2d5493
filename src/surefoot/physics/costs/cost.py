"""What the solver asks of a cost."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from surefoot.compiler import Real, Variable
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.world import World


@dataclass(slots=True)
class Slope:
    """The first two derivatives of the total cost along the Newton direction."""

    first: Real
    second: Real


class Cost(ABC):
    """A convex function of the velocity at the end of a part, given by its impulse, −∇cost."""

    def __init__(self, world: World) -> None:
        self.world = world

    @classmethod
    def is_needed(cls, world: World) -> bool:
        """Whether the kernel has this cost's code at all."""
        return True

    @classmethod
    @abstractmethod
    def tables(cls, layout: Layout) -> Tables:
        """The sizes and tables that the cost reads."""

    def set_up(self) -> None:  # noqa: B027
        """Compute what depends on the parameters alone, once a call."""

    def prepare(self) -> None:  # noqa: B027
        """Compute what depends on the state, once a part."""

    @abstractmethod
    def apply(self, exact: bool) -> None:
        """At the current Δv, take the impulse from the residual and add curvature to the Hessian.

        Unless `exact`, the curvature may be any that makes Newton's method converge sooner.
        """

    def aim(self) -> None:  # noqa: B027
        """Take note of a new Newton direction."""

    @abstractmethod
    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        """Add this cost's share of the slope, at `distance` along the Newton direction."""
