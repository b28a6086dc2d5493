"""`World`: one world's parameters, state and controls. The stages of a step only read it."""

import copy

from surefoot.compiler import Real, scratch
from surefoot.physics.collision.shapes import Shapes
from surefoot.physics.features import Features
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.rigid_bodies import RigidBodies, read_parameters
from surefoot.physics.state import Coordinates


class World:
    def __init__(self, features: Features) -> None:
        self.features = features
        self.parameters = read_parameters()
        self.rigid_bodies = RigidBodies(self.parameters)
        self.shapes = Shapes(self.rigid_bodies, self.parameters)
        self.coordinates = now = Coordinates.new()
        self.act, self.ctrl = scratch(Real, "na"), scratch(Real, "nu")
        self.state = {"q": now.q, "v": now.v, "act": self.act, "q_remainder": now.remainder}
        # Of the state, for outputs and users' functions. Whoever reads it updates it first.
        self.kinematics = Kinematics(self.rigid_bodies, features.joint_types, now)

    def at(self, coordinates: Coordinates) -> "World":
        """The same world, with other coordinates."""
        other = copy.copy(self)
        other.coordinates = coordinates
        other.kinematics = Kinematics(self.rigid_bodies, self.features.joint_types, coordinates)
        return other
