"""A spring and a damper on each joint."""

from surefoot.compiler import Real
from surefoot.model.checks import Integers
from surefoot.physics.costs.joint_cost import JointCost, Row
from surefoot.physics.layout import Layout


class Springs(JointCost):
    name = "spring"

    @classmethod
    def dofs(cls, layout: Layout) -> Integers:
        return layout.dofs_using("joint_stiffness", "joint_damping")

    def force(self, row: Row) -> Real:
        stiffness: Real = self.world.parameters["joint_stiffness"][row.dof]
        damping: Real = self.world.parameters["joint_damping"][row.dof]
        rest: Real = self.world.parameters["joint_rest"][row.dof]
        return stiffness * (rest - row.start - row.travel) - damping * row.velocity
