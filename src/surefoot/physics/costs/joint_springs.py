"""A spring and a damper on each joint and tendon."""

from operator import mul

from surefoot.compiler import Real, argument, branch, real, scratch
from surefoot.model.checks import Integers
from surefoot.physics.costs.line_cost import LineCost, Row, Straight
from surefoot.physics.layout import Layout
from surefoot.physics.world import World


class JointSprings(LineCost):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._pull = scratch(Real, self.lines.size)  # against each line, at the start of the part

    @classmethod
    def used_lines(cls, layout: Layout) -> Integers:
        return layout.lines_using(cls.on, "stiffness", "damping")

    def prepare(self) -> None:
        kinematics, parameters = self.world.kinematics, self.world.parameters
        with branch(argument(self.named("rows")) > 0):
            for joint in kinematics.outward():
                errors = joint.errors(kinematics.q, joint.read(parameters["joint_rest"]))
                slopes = [*map(mul, joint.read(parameters["joint_stiffness"]), errors)]
                joint.write(self._pull, joint.forces(errors, slopes))

    def straight(self, row: Row) -> Straight:
        stiffness, damping = (self.parameter(name, row.line) for name in ("stiffness", "damping"))
        return Straight(real(0) == 0, self.force(row), damping + self.world.clock.h * stiffness)

    def force(self, row: Row) -> Real:
        stiffness, damping = (self.parameter(name, row.line) for name in ("stiffness", "damping"))
        return -self._pull[row.line] - stiffness * row.travel - damping * row.velocity


class TendonSprings(JointSprings):
    on = "tendon"

    def prepare(self) -> None:
        stretch = scratch(Real, "ntendon")
        self.lines.measure_errors(self.world.parameters["tendon_rest"], stretch)
        for tendon in stretch.each():
            self._pull[tendon] = self.parameter("stiffness", tendon) * stretch[tendon]
