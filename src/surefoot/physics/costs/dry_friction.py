"""Dry friction in joints and tendons."""

from surefoot.compiler import Array, Real, Variable, detach, real, scratch
from surefoot.model.checks import Integers
from surefoot.physics.costs.cost import Slope
from surefoot.physics.costs.laws import Rubbing
from surefoot.physics.costs.line_cost import LineCost, Row
from surefoot.physics.layout import Layout
from surefoot.physics.vectors import Sym3, Vec3
from surefoot.physics.world import World


def _along_x(value: Real) -> Vec3:
    return Vec3.of(value, 0, 0)


class DryFriction(LineCost):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._bound: Array[Real] = world.parameters[f"{self.on}_friction"]
        self._grip = scratch(Real, self.named("rows"))

    @classmethod
    def used_lines(cls, layout: Layout) -> Integers:
        return layout.lines_using(cls.on, "friction")

    def prepare(self) -> None:
        self._grip.clear()

    def force(self, row: Row) -> Real:
        return -Rubbing(_along_x(row.velocity)).direction.x * self._bound[row.line]

    def curvature(self, row: Row, exact: bool) -> Real:
        rubbing = Rubbing(_along_x(row.velocity))
        grip = rubbing.direction if exact else _along_x(self._grip[row.number])
        bound = self.world.clock.h * self._bound[row.line]
        return detach(rubbing.curvature(bound, grip, Sym3.scalar(real(1))).xx)

    def aim(self, quadratic: Variable[Slope]) -> None:
        super().aim(quadratic)
        for row in self.rows():
            grip, change = self._grip[row.number], self.lines.direction[row.line]
            rubbing = Rubbing(_along_x(row.velocity))
            self._grip[row.number] = rubbing.next_grip(_along_x(grip), _along_x(change)).x


class TendonFriction(DryFriction):
    on = "tendon"
