"""What a kernel asks of an output."""

from typing import ClassVar

from surefoot.compiler import Array, Real, argument, scratch, table
from surefoot.model.model import Model
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.part import Solution
from surefoot.physics.vectors import Quat, Vec3
from surefoot.physics.world import World


class Output:
    """Either adds to `values` in `observe`, for each part, or sets them in `measure`."""

    rows: ClassVar[str | None] = None  # a size of the model
    entry: ClassVar[tuple[int, ...]] = ()
    is_sum: ClassVar[bool] = False  # over the parts of a control
    is_of_state: ClassVar[bool] = False  # alone, so that a flagged world still has a value

    def __init__(self, world: World) -> None:
        self.world = world
        element = {(): Real, (3,): Vec3, (4,): Quat}[self.entry]
        self.values: Array[Real | Vec3 | Quat] = scratch(element, self.rows or 1)

    @classmethod
    def shape(cls, model: Model) -> tuple[int, ...]:
        return ((getattr(model, cls.rows),) if cls.rows else ()) + cls.entry

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        return {}

    def observe(self, solution: Solution) -> None:
        """Called when a part has been solved."""

    def measure(self) -> None:
        """Called after the last part of a control, with the kinematics up to date."""

    @property
    def _per_second(self) -> Real:
        """Turns impulses into mean forces over a control."""
        return 1 / (argument("substeps").to_real() * table("dt", Real)[0])
