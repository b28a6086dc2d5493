"""What each type of joint does. A new type is one class and one line of `JOINT_TYPES`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from surefoot.compiler import Array, Index, Real, table, zero
from surefoot.physics.spatial import ArticulatedInertia, Force, Motion
from surefoot.physics.vectors import AXES, HOME, ZERO, Mat3, Pose, Quat, Vec3

Load = TypeVar("Load", Force, ArticulatedInertia)


@dataclass
class Joint(ABC):
    """The joint between a segment and its parent, as a sweep meets it."""

    dof_count: ClassVar[int]
    segment: Index
    # As `Kinematics.update` leaves them, in world axes:
    offsets: Array[Vec3]  # from the parent's origin to each segment's
    orientations: Array[Mat3]
    joint_axes: Array[Vec3]

    def __post_init__(self) -> None:
        self.parent = table("segment_parent", Index)[self.segment]
        self.first_q = table("segment_first_q", Index)[self.segment]
        first_dof = table("segment_first_dof", Index)[self.segment]
        self.dofs = [first_dof + k for k in range(self.dof_count)]

    @abstractmethod
    def pose(self, q: Array[Real]) -> Pose:
        """The segment's pose in the joint's frame."""

    @abstractmethod
    def coordinates(self, q: Array[Real]) -> Sequence[Real]:
        """A position for each dof, on which springs, servos and limits act."""

    @abstractmethod
    def moved(self, q: Array[Real], travel: Sequence[Real]) -> Sequence[Real]:
        """The joint's entries of q, after each dof has gone its `travel`."""

    @abstractmethod
    def axes(self) -> list[Motion]:
        """The segment's velocity for a unit rate of each dof."""

    def remember_axis(self, orientation: Mat3) -> None:  # noqa: B027
        """Store what `axes` needs besides the segment's orientation."""

    @property
    def offset(self) -> Vec3:
        return self.offsets[self.segment]

    def read(self, rates: Array[Real]) -> list[Real]:
        return [rates[dof] for dof in self.dofs]

    def motion(self, rates: Sequence[Real], start: Motion | None = None) -> Motion:
        """The segment's velocity relative to its parent, added to `start`."""
        terms = (rate * axis for rate, axis in zip(rates, self.axes(), strict=True))
        return sum(terms, start or zero(Motion))

    def inherit(self, motions: Array[Motion]) -> Motion:
        """The parent's motion, about this segment's origin."""
        return motions[self.parent].at(self.offset)

    def pass_up(self, loads: Array[Load], load: Load) -> None:
        loads.add(self.parent, load.acting_at(self.offset))


class _SingleAxis(Joint):
    dof_count = 1

    @property
    def local_axis(self) -> Vec3:
        return table("segment_axis", Vec3)[self.segment]

    def coordinates(self, q: Array[Real]) -> Sequence[Real]:
        return [q[self.first_q]]

    def moved(self, q: Array[Real], travel: Sequence[Real]) -> Sequence[Real]:
        return [q[self.first_q] + travel[0]]

    def remember_axis(self, orientation: Mat3) -> None:
        self.joint_axes[self.segment] = orientation @ self.local_axis


class Revolute(_SingleAxis):
    def pose(self, q: Array[Real]) -> Pose:
        return Pose(ZERO, Quat.about(self.local_axis, q[self.first_q]))

    def axes(self) -> list[Motion]:
        return [Motion(self.joint_axes[self.segment], ZERO)]


class Prismatic(_SingleAxis):
    def pose(self, q: Array[Real]) -> Pose:
        return Pose(q[self.first_q] * self.local_axis, HOME.rotation)

    def axes(self) -> list[Motion]:
        return [Motion(ZERO, self.joint_axes[self.segment])]


def _vector(q: Array[Real], first: Index) -> Vec3:
    return Vec3(q[first], q[first + 1], q[first + 2])


def _rotation(q: Array[Real], first: Index) -> Quat:
    return Quat(q[first], _vector(q, first + 1)).normalised()


class Ball(Joint):
    """q is a quaternion, and v the angular velocity in the segment's axes."""

    dof_count = 3

    def pose(self, q: Array[Real]) -> Pose:
        return Pose(ZERO, _rotation(q, self.first_q))

    def coordinates(self, q: Array[Real]) -> Sequence[Real]:
        return [*self.pose(q).rotation.log()]

    def moved(self, q: Array[Real], travel: Sequence[Real]) -> Sequence[Real]:
        return [*self.pose(q).rotation * Quat.exp(Vec3(*travel))]

    def axes(self) -> list[Motion]:
        return [Motion(axis, ZERO) for axis in self.orientations[self.segment]]


class Free(Joint):
    """A position in world axes, then a ball. Its parent is the world, and it passes nothing on."""

    dof_count = 6

    def pose(self, q: Array[Real]) -> Pose:
        return Pose(_vector(q, self.first_q), _rotation(q, self.first_q + 3))

    def coordinates(self, q: Array[Real]) -> Sequence[Real]:
        pose = self.pose(q)
        return [*pose.position, *pose.rotation.log()]

    def moved(self, q: Array[Real], travel: Sequence[Real]) -> Sequence[Real]:
        pose = self.pose(q)
        return [*pose.position + Vec3(*travel[:3]), *pose.rotation * Quat.exp(Vec3(*travel[3:]))]

    def axes(self) -> list[Motion]:
        turns = [Motion(axis, ZERO) for axis in self.orientations[self.segment]]
        return [Motion(ZERO, axis) for axis in AXES] + turns

    @property
    def offset(self) -> Vec3:
        return ZERO

    def inherit(self, motions: Array[Motion]) -> Motion:
        return zero(Motion)

    def pass_up(self, loads: Array[Load], load: Load) -> None:
        pass


JOINT_TYPES: dict[str, type[Joint]] = {
    "revolute": Revolute,
    "prismatic": Prismatic,
    "ball": Ball,
    "free": Free,
}
