"""Dry friction in joints."""

from surefoot.compiler import Array, Real, detach, real, scratch
from surefoot.model.checks import Integers
from surefoot.physics.costs.joint_cost import JointCost, Row
from surefoot.physics.costs.laws import Rubbing
from surefoot.physics.layout import Layout
from surefoot.physics.vectors import Sym3, Vec3
from surefoot.physics.world import World


def _along_x(value: Real) -> Vec3:
    return Vec3.of(value, 0, 0)


class DryFriction(JointCost):
    name = "dry_friction"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._bound: Array[Real] = world.parameters["joint_friction"]
        self._grip = scratch(Real, f"{self.name}_rows")

    @classmethod
    def dofs(cls, layout: Layout) -> Integers:
        return layout.dofs_using("joint_friction")

    def prepare(self) -> None:
        self._grip.clear()

    def force(self, row: Row) -> Real:
        return -Rubbing(_along_x(row.velocity)).direction.x * self._bound[row.dof]

    def curvature(self, row: Row, exact: bool) -> Real:
        rubbing = Rubbing(_along_x(row.velocity))
        grip = rubbing.direction if exact else _along_x(self._grip[row.number])
        bound = self.world.clock.h * self._bound[row.dof]
        return detach(rubbing.curvature(bound, grip, Sym3.scalar(real(1))).xx)

    def aim(self) -> None:
        for row in self.rows():
            grip, change = self._grip[row.number], self.world.hessian.direction[row.dof]
            rubbing = Rubbing(_along_x(row.velocity))
            self._grip[row.number] = rubbing.next_grip(_along_x(grip), _along_x(change)).x
