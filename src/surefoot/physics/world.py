"""`World`: all that the stages of a step share."""

from surefoot.compiler import Real, scratch
from surefoot.physics.clock import Clock
from surefoot.physics.collision import Collision
from surefoot.physics.dynamics import Dynamics
from surefoot.physics.hessian import Hessian
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.parameters import Segments, read_parameters
from surefoot.physics.shapes import Shapes


class World:
    """Each member owns the arrays that it writes. The others only read them, or add to them."""

    def __init__(self, joint_types: frozenset[str]) -> None:
        self.parameters = read_parameters()
        self.segments = Segments(self.parameters)
        self.shapes = Shapes(self.segments, self.parameters)
        self.kinematics = Kinematics(self.segments, joint_types)
        self.clock = Clock(self.kinematics)
        self.collision = Collision(self.kinematics, self.shapes, self.clock)
        self.dynamics = Dynamics(self.kinematics, self.parameters)
        self.hessian = Hessian(self.kinematics, self.parameters["joint_armature"])
        self.ctrl = scratch(Real, "nu")
        self.dv = scratch(Real, "nv")  # the unknown: the change in v over a part

    @staticmethod
    def tables(layout: Layout) -> Tables:
        return (
            layout.tables()
            | Kinematics.tables(layout)
            | Shapes.tables(layout)
            | Collision.tables(layout)
        )
