"""A spring and a damper on each joint."""

from operator import mul

from surefoot.compiler import Real, argument, branch, scratch
from surefoot.model.checks import Integers
from surefoot.physics.costs.joint_cost import JointCost, Row
from surefoot.physics.layout import Layout
from surefoot.physics.world import World


class JointSprings(JointCost):
    name = "joint_spring"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._pull = scratch(Real, "nv")  # against each dof, at the start of the part

    @classmethod
    def dofs(cls, layout: Layout) -> Integers:
        return layout.dofs_using("joint_stiffness", "joint_damping")

    def prepare(self) -> None:
        kinematics, parameters = self.world.kinematics, self.world.parameters
        with branch(argument(f"{self.name}_rows") > 0):
            for joint in kinematics.outward():
                errors = joint.errors(kinematics.q, joint.read(parameters["joint_rest"]))
                slopes = [*map(mul, joint.read(parameters["joint_stiffness"]), errors)]
                joint.write(self._pull, joint.forces(errors, slopes))

    def force(self, row: Row) -> Real:
        stiffness: Real = self.world.parameters["joint_stiffness"][row.dof]
        damping: Real = self.world.parameters["joint_damping"][row.dof]
        return -self._pull[row.dof] - stiffness * row.travel - damping * row.velocity
