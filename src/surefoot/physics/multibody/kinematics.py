"""Where each rigid body is and how it moves, and the sweeps that visit the joints in order."""

import copy
from collections.abc import Iterator

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    Variable,
    argument,
    branch,
    floor,
    function,
    loop,
    real,
    scratch,
    table,
    zero,
)
from surefoot.model.types import LOOSE_JOINTS
from surefoot.physics.held import MocapBody
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.joints import JOINT_TYPES, Joint, Loose, Mocap
from surefoot.physics.multibody.rigid_bodies import RigidBodies
from surefoot.physics.multibody.spatial import Inertia, Motion
from surefoot.physics.state import Coordinates
from surefoot.physics.vectors import HOME, IDENTITY, ZERO, Mat3, Pose, Quat, Vec3

_GRID = 4.0  # m: the spacing of the points that a local origin can be


class Kinematics:
    """Each rigid body's pose, velocity and inertia at some coordinates, once `update` has run."""

    _swept = "nrigid"  # how many rigid bodies the sweeps visit

    def __init__(
        self,
        rigid_bodies: RigidBodies,
        joint_types: frozenset[str],
        coordinates: Coordinates,
        mocap: Array[MocapBody],
    ) -> None:
        self.rigid_bodies, self.joint_types, self.mocap = rigid_bodies, joint_types, mocap
        self.q, self._remainder, self.v = coordinates
        self.position = scratch(Vec3, "nrigid")
        self.rotation = scratch(Quat, "nrigid")
        self.orientation = scratch(Mat3, "nrigid")  # the same rotation
        self.velocity = scratch(Motion, "nrigid")
        self.inertia = scratch(Inertia, "nrigid")  # in world axes
        self._offset, self._joint_axis = scratch(Vec3, "nrigid"), scratch(Vec3, "nrigid")

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model, order = layout.model, list(JOINT_TYPES)
        types = np.array([order.index(kind) for kind in model.joint_types], np.int64)
        loose = model.joint_q_start[np.isin(np.array(model.joint_types, str), LOOSE_JOINTS)]
        return {
            "first_loose_q": int(loose[0]) if len(loose) else -1,
            "rigid_joint_type": layout.by_rigid(types, mocap=order.index("mocap")),
            "rigid_first_q": layout.by_rigid(model.joint_q_start),
            "rigid_first_dof": layout.by_rigid(model.joint_v_start),
            "rigid_axis": layout.by_rigid(model.joint_axis),
        }

    def without_nodes(self) -> "Kinematics":
        """The same, but its sweeps leave out the free vertices of cloth and solids."""
        (other := copy.copy(self))._swept = "tree_bodies"
        return other

    def outward(self) -> Iterator[Joint]:
        """Visit each joint after its parent's. The loop's body is compiled once for each type."""
        return self._sweep(reverse=False)

    def inward(self) -> Iterator[Joint]:
        return self._sweep(reverse=True)

    def _sweep(self, reverse: bool) -> Iterator[Joint]:
        for rigid in loop(1, argument(self._swept), reverse=reverse):
            for number, (name, joint_type) in enumerate(JOINT_TYPES.items()):
                if name in self.joint_types:
                    with branch(table("rigid_joint_type", Index)[rigid].equals(number)):
                        yield joint_type(
                            rigid,
                            self._offset,
                            self.orientation,
                            self._joint_axis,
                            self.rigid_bodies.placement,
                            self.rigid_bodies.centre,
                            self.mocap,
                        )

    @function
    def update(self, *, is_local: bool = False) -> None:
        """Compute everything here from `q` and `v`.

        If it `is_local`, positions are from a point near the first loose body. Depths then keep
        their digits far from the world's origin, which is at `position[0]`.
        """
        self.position[0] = -self._local_origin() if is_local else ZERO
        self.rotation[0], self.orientation[0] = HOME.rotation, IDENTITY
        for joint in self.outward():
            if is_local:
                self._place(joint, joint.exact_pose(self.q, self._remainder, -self.position[0]))
            else:
                self._place(joint, joint.pose(self.q))
        for rigid in loop(0, argument("nrigid")):
            self.inertia[rigid] = self.rigid_bodies.inertia[rigid].rotated(self.orientation[rigid])
        self.propagate(self.v, self.velocity, is_driven=True)

    def _local_origin(self) -> Vec3:
        first, origin = argument("first_loose_q"), Variable(ZERO)
        with branch(first > -1):
            origin.set(Vec3(*(_GRID * floor(self.q[first + k] / _GRID + 0.5) for k in range(3))))
        return origin.get()

    def _place(self, joint: Joint, pose: Pose) -> None:
        rigid, parent = joint.rigid, joint.parent
        if not isinstance(joint, Loose):
            local = self.rigid_bodies.placement[rigid] @ pose
            offset = self._offset[rigid] = self.orientation[parent] @ local.position
            pose = Pose(self.position[parent] + offset, self.rotation[parent] * local.rotation)
        self.position[rigid], self.rotation[rigid] = pose.position, pose.rotation
        orientation = self.orientation[rigid] = pose.rotation.matrix
        joint.remember_axis(orientation)

    @function
    def propagate(
        self, rates: Array[Real], motions: Array[Motion], *, is_driven: bool = False
    ) -> None:
        """Find each rigid body's motion from the dofs' rates. Mocap bodies move if `is_driven`."""
        motions[0] = zero(Motion)
        for joint in self.outward():
            motion = joint.motion(joint.read(rates), joint.inherit(motions))
            motions[joint.rigid] = motion + joint.driven if is_driven else motion

    @function
    def carry(self, of_mocap: Array[Motion]) -> Array[Motion]:
        """Each rigid body's motion, if the mocap bodies have these and no joint moves."""
        motions = scratch(Motion, "nrigid")
        motions[0] = zero(Motion)
        for joint in self.outward():
            is_mocap = isinstance(joint, Mocap)
            motions[joint.rigid] = of_mocap[joint.rigid - 1] if is_mocap else joint.inherit(motions)
        return motions

    def measure_errors(self, aims: Array[Real] | None, errors: Array[Real]) -> None:
        """Find how far each dof is from its aim, or from zero."""
        for joint in self.outward():
            own = joint.read(aims) if aims else [real(0)] * joint.dof_count
            joint.write(errors, joint.errors(self.q, own))

    def arm(self, body: Index, point: Vec3) -> Vec3:
        """From the origin of a body's rigid body to a point of the body's frame, in world axes."""
        local = self.rigid_bodies.body_pose[body].apply(point)
        return self.orientation[self.rigid_bodies.of_body[body]] @ local

    def body_pose(self, body: Index | int) -> Pose:
        rigid = self.rigid_bodies.of_body[body]
        in_world = Pose(self.position[rigid] - self.position[0], self.rotation[rigid])
        return in_world @ self.rigid_bodies.body_pose[body]

    def body_velocity(self, body: Index | int) -> Motion:
        """About the origin of the body's own frame."""
        rigid = self.rigid_bodies.of_body[body]
        arm = self.orientation[rigid] @ self.rigid_bodies.body_pose[body].position
        return self.velocity[rigid].at(arm)
