"""`World`: one world's parameters, state and controls. The stages of a step only read it."""

from surefoot.compiler import Real, scratch
from surefoot.physics.collision.shapes import Shapes
from surefoot.physics.features import Features
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.segments import Segments, read_parameters
from surefoot.physics.state import Coordinates


class World:
    def __init__(self, features: Features) -> None:
        self.features = features
        self.parameters = read_parameters()
        self.segments = Segments(self.parameters)
        self.shapes = Shapes(self.segments, self.parameters)
        self.coordinates = now = Coordinates.new()
        self.act, self.ctrl = scratch(Real, "na"), scratch(Real, "nu")
        self.state = {"q": now.q, "v": now.v, "act": self.act, "q_remainder": now.remainder}
        # Of the state, for outputs and users' functions. Whoever reads it updates it first.
        self.kinematics = Kinematics(self.segments, features.joint_types, now)
