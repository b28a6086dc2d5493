"""Connects and welds, which hold two bodies together and so can close a loop."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import Array, Index, Real, argument, branch, scratch, table, where
from surefoot.compiler.values import Flag
from surefoot.physics.costs.constraint import Constraint, Entry
from surefoot.physics.costs.cost import Load
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.spatial import Force, Motion
from surefoot.physics.vectors import ZERO, Pose, Quat, Vec3
from surefoot.physics.world import World


@dataclass(slots=True)
class _Bodies:
    first: Index
    second: Index


@dataclass(slots=True)
class _Moves:
    """1 if a joint moves that body, and else 0."""

    first: Real
    second: Real


@dataclass(slots=True)
class _Gap:
    """In world axes, at the start of the part."""

    first_arm: Vec3  # from its segment's origin
    second_arm: Vec3
    span: Vec3  # from the first anchor to the second
    twist: Quat  # from how the second body should be turned to how it is


class Closures(Constraint):
    types = ("connect", "weld")

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._gap = scratch(_Gap, self.named("count"))

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        model, own = layout.model, cls.own(layout)
        moves = np.zeros((len(own), layout.segments, 2))
        for (number, end), body in np.ndenumerate(model.constraint_members[own]):
            segment = layout.body_segment[body]
            while segment:
                moves[number, segment, end], segment = 1, layout.segment_parent[segment]
        return super().tables(layout) | {
            "closure_bodies": model.constraint_members[own],
            "closure_moves": moves,
            "closure_rotation": model.constraint_rotation[own],
            "closure_reach": model.constraint_reach[own],
        }

    def prepare(self) -> None:
        kinematics, parameters = self.world.kinematics, self.world.parameters
        for number, entry in self.each():
            bodies, (one, other) = self._bodies(number), self._segments(number)
            first_arm, second_arm = (
                kinematics.arm(body, parameters[f"constraint_{end}_anchor"][entry.constraint])
                for body, end in ((bodies.first, "first"), (bodies.second, "second"))
            )
            span = kinematics.position[other] - kinematics.position[one] + (second_arm - first_arm)
            aim = (
                kinematics.body_pose(bodies.first).rotation
                * table("closure_rotation", Quat)[number]
            )
            twist = kinematics.body_pose(bodies.second).rotation * aim.inverse
            short = Quat(abs(twist.w), where(twist.w < 0, -1, 1) * twist.vector)
            self._gap[number] = _Gap(first_arm, second_arm, span, short)
            self._describe(number, entry)

    def _describe(self, number: Index, entry: Entry) -> None:
        position, (one, other) = self.world.kinematics.position, self._segments(number)
        for joint in self.world.kinematics.outward():
            moves = table("closure_moves", _Moves)[number * argument("segments") + joint.segment]
            gap, origin = self._gap[number], position[joint.segment]
            lever = moves.second * (position[other] - origin + gap.second_arm)
            lever -= moves.first * (position[one] - origin + gap.first_arm)
            for dof, axis in zip(joint.dofs, joint.axes(), strict=True):
                own = (moves.second - moves.first) * axis
                for k, slope in enumerate(own.linear + axis.angular.cross(lever)):
                    self.ties.lean(entry.first_tie + k, dof, slope)
                with branch(_is_weld(entry)):
                    for k, slope in enumerate(own.angular):
                        self.ties.lean(entry.first_tie + (3 + k), dof, slope)

    def apply(self, exact: bool) -> None:
        load = self.world.dynamics.load
        for number, impulse in self._impulses():
            gap, (one, other) = self._gap[number], self._segments(number)
            load.add(one, impulse.acting_at(gap.first_arm))
            load.add(other, -1.0 * impulse.acting_at(gap.second_arm))

    def loads(self, change: Array[Motion]) -> Iterator[Load]:
        position = self.world.kinematics.position
        for number, impulse in self._impulses():
            gap, bodies, (one, other) = (
                self._gap[number],
                self._bodies(number),
                self._segments(number),
            )
            yield Load(bodies.first.to_real(), position[one] + gap.first_arm, -1.0 * impulse)
            yield Load(bodies.second.to_real(), position[other] + gap.second_arm, impulse)

    def _impulses(self) -> Iterator[tuple[Index, Force]]:
        """On the second anchor. A weld is visited twice: for its force, and for its torque."""
        world, moved = self.world, scratch(Pose, "segments")
        world.kinematics.forecast(world.dv, world.clock.h, moved)
        for number, entry in self.each():
            gap, stiffness = self._gap[number], self.stiffness(entry)
            first, second = (moved[segment] for segment in self._segments(number))
            change = second.position + second.rotation.displacement(gap.second_arm)
            change -= first.position + first.rotation.displacement(gap.first_arm)
            yield number, Force(ZERO, self._pulls(entry.first_tie, stiffness, gap.span, change))
            with branch(_is_weld(entry)):
                twist = second.rotation * gap.twist * first.rotation.inverse
                error, reach = 2 * gap.twist.vector, table("closure_reach", Real)[number]
                stiffness *= reach * reach
                torque = self._pulls(
                    entry.first_tie + 3, stiffness, error, 2 * twist.vector - error
                )
                yield number, Force(torque, ZERO)

    def _pulls(self, first_tie: Index, stiffness: Real, error: Vec3, change: Vec3) -> Vec3:
        return Vec3(*(self.pull(first_tie + k, stiffness, error[k], change[k]) for k in range(3)))

    def _bodies(self, number: Index) -> _Bodies:
        return table("closure_bodies", _Bodies)[number]

    def _segments(self, number: Index) -> tuple[Index, Index]:
        bodies, segment_of = self._bodies(number), self.world.segments.of_body
        return segment_of[bodies.first], segment_of[bodies.second]


def _is_weld(entry: Entry) -> Flag:
    return entry.end_tie > entry.first_tie + 3
