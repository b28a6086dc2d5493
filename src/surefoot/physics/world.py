"""`World`: all that the stages of a step share."""

from surefoot.compiler import Array, Mask, Real, scratch
from surefoot.physics.bounce import Bounce
from surefoot.physics.clock import Clock
from surefoot.physics.collision.detection import Collision
from surefoot.physics.collision.shapes import Shapes
from surefoot.physics.coupling.dense import Dense
from surefoot.physics.coupling.iterative import Iterative
from surefoot.physics.dynamics import Dynamics
from surefoot.physics.features import Features
from surefoot.physics.hessian import Hessian, Progress
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.parameters import Segments, read_parameters


class World:
    """Each member owns the arrays that it writes. The others only read them, or add to them."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.parameters = read_parameters()
        self.segments = Segments(self.parameters)
        self.shapes = Shapes(self.segments, self.parameters)
        self.kinematics = Kinematics(self.segments, features.joint_types)
        self.clock = Clock(self.kinematics)
        self.collision = Collision(self.kinematics, self.shapes, self.clock, features)
        self.dynamics = Dynamics(self.kinematics, self.parameters)
        self.hessian = Hessian(self.kinematics, self.parameters["joint_armature"])
        self.coupling = None
        if features.is_coupled:
            method = Dense if features.is_dense else Iterative
            self.coupling = method(self.hessian, self.kinematics, self.dynamics)
        gravity = self.parameters["gravity"]
        self.bounce = Bounce(self.kinematics, self.clock, gravity) if features.bounces else None
        self.ctrl = scratch(Real, "nu")
        self.dv = scratch(Real, "nv")  # the unknown: the change in v over a part

    @staticmethod
    def tables(layout: Layout) -> Tables:
        return (
            layout.tables()
            | Kinematics.tables(layout)
            | Collision.tables(layout)
            | Dense.tables(layout)
        )

    def factorise(self) -> Mask:
        return (self.coupling or self.hessian).factorise()

    def solve(self, residual: Array[Real], accuracy: float, wanted: Mask) -> Progress:
        """Find `hessian.direction`. Only coupled worlds need the `accuracy`; others are exact."""
        if self.coupling:
            return self.coupling.solve(residual, accuracy, wanted)
        return self.hessian.solve(residual)
