"""Where each segment is and how it moves, and the sweeps that visit the joints in order."""

from collections.abc import Iterator

import numpy as np

from surefoot.compiler import Array, Index, Real, argument, branch, loop, real, scratch, table, zero
from surefoot.physics.joints import JOINT_TYPES, Joint, Loose
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.parameters import Segments
from surefoot.physics.spatial import Inertia, Motion
from surefoot.physics.vectors import HOME, IDENTITY, Mat3, Pose, Quat, Vec3


class Kinematics:
    def __init__(self, segments: Segments, joint_types: frozenset[str]) -> None:
        self.segments = segments
        self._joint_types = joint_types
        self.q, self.v = scratch(Real, "nq"), scratch(Real, "nv")
        self.position = scratch(Vec3, "segments")
        self.rotation = scratch(Quat, "segments")
        self.orientation = scratch(Mat3, "segments")  # the same rotation
        self.velocity = scratch(Motion, "segments")
        self.inertia = scratch(Inertia, "segments")  # in world axes
        self._offset, self._joint_axis = scratch(Vec3, "segments"), scratch(Vec3, "segments")

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model, order = layout.model, list(JOINT_TYPES)
        types = np.array([order.index(kind) for kind in model.joint_types], np.int64)
        return {
            "segment_joint_type": layout.by_segment(types),
            "segment_first_q": layout.by_segment(model.joint_q_start),
            "segment_first_dof": layout.by_segment(model.joint_v_start),
            "segment_axis": layout.by_segment(model.joint_axis),
        }

    def outward(self) -> Iterator[Joint]:
        """Visit each joint after its parent's. The loop's body is compiled once for each type."""
        return self._sweep(reverse=False)

    def inward(self) -> Iterator[Joint]:
        return self._sweep(reverse=True)

    def _sweep(self, reverse: bool) -> Iterator[Joint]:
        for segment in loop(1, argument("segments"), reverse=reverse):
            for number, (name, joint_type) in enumerate(JOINT_TYPES.items()):
                if name in self._joint_types:
                    with branch(table("segment_joint_type", Index)[segment].equals(number)):
                        yield joint_type(
                            segment,
                            self._offset,
                            self.orientation,
                            self._joint_axis,
                            self.segments.placement,
                            self.segments.centre,
                        )

    def update(self) -> None:
        """Compute everything here from `q` and `v`."""
        self.position[0], self.rotation[0] = HOME.position, HOME.rotation
        self.orientation[0] = IDENTITY
        for joint in self.outward():
            self._place(joint)
        for segment in loop(0, argument("segments")):
            self.inertia[segment] = self.segments.inertia[segment].rotated(
                self.orientation[segment]
            )
        self.spread(self.v, self.velocity)

    def _place(self, joint: Joint) -> None:
        segment, parent = joint.segment, joint.parent
        pose = joint.pose(self.q)
        if not isinstance(joint, Loose):
            local = self.segments.placement[segment] @ pose
            offset = self._offset[segment] = self.orientation[parent] @ local.position
            pose = Pose(self.position[parent] + offset, self.rotation[parent] * local.rotation)
        self.position[segment], self.rotation[segment] = pose.position, pose.rotation
        orientation = self.orientation[segment] = pose.rotation.matrix
        joint.remember_axis(orientation)

    def spread(self, rates: Array[Real], motions: Array[Motion]) -> None:
        """Find each segment's motion from the rates of the dofs."""
        motions[0] = zero(Motion)
        for joint in self.outward():
            motions[joint.segment] = joint.motion(joint.read(rates), joint.inherit(motions))

    def swerve(self, accelerations: Array[Motion]) -> None:
        """Find each segment's acceleration while q moves on at the present v."""
        accelerations[0] = zero(Motion)
        for joint in self.outward():
            relative, carrying = (
                joint.motion(joint.read(self.v)),
                self.velocity[joint.parent].angular,
            )
            swept = carrying.cross(carrying.cross(joint.offset) + 2 * relative.linear)
            swing = joint.swing(self.velocity[joint.segment].angular)
            own = Motion(carrying.cross(relative.angular), swept + swing)
            accelerations[joint.segment] = joint.inherit(accelerations) + own

    def forecast(self, dv: Array[Real], h: Real, moved: Array[Pose]) -> None:
        """Find how far each segment goes and turns in the world, while q moves on at v + Δv.

        It is exact, and its rounding is relative to those small motions and not to the poses.
        """
        moved[0] = HOME
        for joint in self.outward():
            rates = [h * (v + d) for v, d in zip(joint.read(self.v), joint.read(dv), strict=True)]
            own, carried = joint.motion(rates), moved[joint.parent]
            travel = own.linear + joint.detour(own.angular)
            travel += carried.position + carried.rotation.displacement(joint.offset + own.linear)
            moved[joint.segment] = Pose(travel, carried.rotation * Quat.exp(own.angular))

    def measure_errors(self, aims: Array[Real] | None, errors: Array[Real]) -> None:
        """Find how far each dof is from its aim, or from zero."""
        for joint in self.outward():
            own = joint.read(aims) if aims else [real(0)] * joint.dof_count
            joint.write(errors, joint.errors(self.q, own))

    def arm(self, body: Index, point: Vec3) -> Vec3:
        """From the origin of a body's segment to a point of the body's frame, in world axes."""
        local = self.segments.body_pose[body].apply(point)
        return self.orientation[self.segments.of_body[body]] @ local

    def body_pose(self, body: Index | int) -> Pose:
        segment = self.segments.of_body[body]
        return Pose(self.position[segment], self.rotation[segment]) @ self.segments.body_pose[body]

    def body_velocity(self, body: Index | int) -> Motion:
        """About the origin of the body's own frame."""
        segment = self.segments.of_body[body]
        arm = self.orientation[segment] @ self.segments.body_pose[body].position
        return self.velocity[segment].at(arm)
