"""`World`: one world's parameters, state and controls. The stages of a step only read it."""

import copy

from surefoot.compiler import Array, Index, Real, argument, loop, scratch, table
from surefoot.physics.collision.shapes import Shapes
from surefoot.physics.deformable.materials import weigh, with_own_masses
from surefoot.physics.features import Features
from surefoot.physics.held import MocapBody, mocap_bodies
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.rigid_bodies import RigidBodies, read_parameters
from surefoot.physics.state import Coordinates
from surefoot.physics.vectors import ZERO, Pose


class World:
    def __init__(self, features: Features) -> None:
        self.features = features
        self.given_parameters = given = read_parameters()
        self.parameters = with_own_masses(given) if features.deformables else given
        self.rigid_bodies = RigidBodies(self.parameters)
        self.shapes = Shapes(self.rigid_bodies, self.parameters)
        self.coordinates = now = Coordinates.new()
        self.act, self.ctrl = scratch(Real, "na"), scratch(Real, "nu")
        self.held = scratch(Real, "nheld")  # see `held.py`
        self.state = {"q": now.q, "v": now.v, "act": self.act, "held": self.held}
        self.state["q_remainder"] = now.remainder
        # At the state's own pose, for outputs and users' functions. Call its `update` first.
        self.kinematics = self.new_kinematics(now, mocap_bodies(self.held))

    def set_up(self) -> None:
        """Compute all that depends on the parameters alone."""
        self.set_up_masses()
        self.shapes.place()

    def set_up_masses(self) -> None:
        if self.features.deformables:
            weigh(self.given_parameters, self.parameters)
        self.rigid_bodies.fuse()

    def new_kinematics(self, coordinates: Coordinates, mocap: Array[MocapBody]) -> Kinematics:
        return Kinematics(self.rigid_bodies, self.features.joint_types, coordinates, mocap)

    def at(self, coordinates: Coordinates) -> "World":
        """The same world, with other coordinates."""
        other = copy.copy(self)
        other.coordinates = coordinates
        other.kinematics = self.new_kinematics(coordinates, mocap_bodies(self.held))
        return other

    def hold_defaults(self) -> None:
        """Set `held` to the model's switches, with mocap bodies at rest in their default poses."""
        self.held.copy_from(table("default_held", Real))
        for number in loop(0, argument("nmocap")):
            body = table("mocap_body", Index)[number]
            pose = Pose(
                *(self.parameters[name][body] for name in ("body_offset", "body_orientation"))
            )
            mocap_bodies(self.held)[number] = MocapBody(pose, ZERO, ZERO)
