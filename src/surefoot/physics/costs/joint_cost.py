"""The common part of costs that act on one dof at a time."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from surefoot.compiler import Index, Mask, Real, Variable, argument, derivative, loop, table, when
from surefoot.model.checks import Integers
from surefoot.physics.costs.cost import Cost, Slope
from surefoot.physics.layout import Layout, Tables


class Row(NamedTuple):
    """One term of a cost."""

    number: Index
    dof: Index
    # How far the dof goes in the part. Added to its position, it would round to noise in a stiff
    # force, so each cost subtracts the position from its own reference first.
    travel: Real
    velocity: Real


class JointCost(Cost):
    """A subclass gives only a force, which must not rise with the velocity."""

    name: ClassVar[str]

    @classmethod
    @abstractmethod
    def dofs(cls, layout: Layout) -> Integers:
        """The dof of each row."""

    @abstractmethod
    def force(self, row: Row) -> Real: ...

    def is_engaged(self, row: Row) -> Mask | None:
        """Where the force can be other than zero, if that is seldom."""
        return None

    def curvature(self, row: Row, exact: bool) -> Real:
        return -derivative(lambda v: self.impulse(self._moving(row, v)), row.velocity)[1]

    def impulse(self, row: Row) -> Real:
        return self.world.clock.h * self.force(row)

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        dofs = cls.dofs(layout)
        return {f"{cls.name}_rows": len(dofs), f"{cls.name}_dof": dofs}

    def rows(self, distance: Real | float = 0.0) -> Iterator[Row]:
        """Visit the engaged rows, at the current Δv or at `distance` along the Newton direction."""
        world = self.world
        for number in loop(0, argument(f"{self.name}_rows")):
            dof = table(f"{self.name}_dof", Index)[number]
            velocity = world.kinematics.v[dof] + world.dv[dof]
            velocity += distance * world.hessian.direction[dof]
            row = Row(number, dof, world.clock.h * velocity, velocity)
            if (engaged := self.is_engaged(row)) is None:
                yield row
            else:
                with when(engaged):
                    yield row

    def apply(self, exact: bool) -> None:
        for row in self.rows():
            self.world.dynamics.residual.add(row.dof, -self.impulse(row))
            self.world.hessian.on_dof.add(row.dof, self.curvature(row, exact))

    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        for row in self.rows(distance):
            rate = self.world.hessian.direction[row.dof]
            slope.add(Slope(-self.impulse(row) * rate, self.curvature(row, True) * rate * rate))

    def _moving(self, row: Row, velocity: Real) -> Row:
        return row._replace(travel=self.world.clock.h * velocity, velocity=velocity)
