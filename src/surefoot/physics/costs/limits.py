"""The stops at either end of a joint's range."""

import numpy as np

from surefoot.compiler import Mask, Real, scratch, where
from surefoot.model.checks import Integers
from surefoot.physics.costs.joint_cost import JointCost, Row
from surefoot.physics.costs.laws import hunt_crossley
from surefoot.physics.layout import Layout
from surefoot.physics.world import World

DISSIPATION = (
    1.0  # s/rad or s/m: a joint that starts past a stop comes back no faster than 1 / this
)


class Limits(JointCost):
    name = "limit"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._position = scratch(Real, "nv")

    @classmethod
    def dofs(cls, layout: Layout) -> Integers:
        return layout.dofs_using("joint_lower", "joint_upper", unused=np.inf)

    def prepare(self) -> None:
        self.world.kinematics.measure_errors(None, self._position)

    def is_engaged(self, row: Row) -> Mask:
        below, above = self._depths(row)
        return (below > 0) | (above > 0)

    def force(self, row: Row) -> Real:
        below, above = self._depths(row)
        inward, depth = where(below > 0, 1, -1), where(below > 0, below, above)
        stiffness = self.world.parameters["joint_limit_stiffness"][row.dof]
        return inward * hunt_crossley(stiffness, DISSIPATION, depth, inward * row.velocity)

    def _depths(self, row: Row) -> tuple[Real, Real]:
        lower: Real = self.world.parameters["joint_lower"][row.dof]
        upper: Real = self.world.parameters["joint_upper"][row.dof]
        start = self._position[row.dof]
        return lower - start - row.travel, start - upper + row.travel
