"""What each type of joint does. A new type is one class and one line of `JOINT_TYPES`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from surefoot.compiler import (
    Array,
    Flag,
    Index,
    Real,
    argument,
    maximum,
    real,
    sqrt,
    table,
    where,
    zero,
)
from surefoot.compiler.elementary import tan, within_two_turns
from surefoot.physics.held import MocapBody
from surefoot.physics.multibody.spatial import Force, Inertia, Motion
from surefoot.physics.vectors import AXES, HOME, ZERO, Mat3, Pose, Quat, Vec3

Carried = TypeVar("Carried", Force, Inertia)


@dataclass
class Joint(ABC):
    """The joint between a rigid body and its parent, as a sweep meets it."""

    dof_count: ClassVar[int]
    rigid: Index
    # As `Kinematics.update` leaves them, in world axes:
    offsets: Array[Vec3]  # from the parent's origin to each rigid body's
    orientations: Array[Mat3]
    joint_axes: Array[Vec3]
    # As `RigidBodies` has them:
    placements: Array[Pose]
    centres: Array[Vec3]
    mocap: Array[MocapBody]  # at the same instant

    def __post_init__(self) -> None:
        self.parent = table("rigid_parent", Index)[self.rigid]
        self.first_q = table("rigid_first_q", Index)[self.rigid]
        first_dof = table("rigid_first_dof", Index)[self.rigid]
        self.dofs = [first_dof + k for k in range(self.dof_count)]

    @abstractmethod
    def pose(self, q: Array[Real]) -> Pose:
        """The rigid body's pose in the joint's frame."""

    def exact_pose(self, q: Array[Real], remainder: Array[Real], origin: Vec3) -> Pose:
        """`pose`, to more digits where q is large. A loose joint's is from `origin`."""
        return self.pose(q)

    @abstractmethod
    def errors(self, q: Array[Real], aims: Sequence[Real]) -> list[Real]:
        """How far each dof is from its aim. A rotation's aim and error are rotation vectors."""

    def forces(self, errors: Sequence[Real], slopes: Sequence[Real]) -> list[Real]:
        """A potential's derivatives along the dofs, given its `slopes` by the `errors`."""
        return list(slopes)

    def travel(self, q: Array[Real], rates: Sequence[Real], h: Real) -> list[Real]:
        """How far the joint's entries of q move in a time `h`, all but its quaternion."""
        return [h * rate for rate in rates]

    def turned(self, q: Array[Real], rates: Sequence[Real], h: Real) -> list[Real]:
        """Its quaternion after that time, if it has one."""
        return []

    def spins(self, v: Array[Real]) -> list[Real]:
        """Those of its rates that turn the rigid body, which come last."""
        return []

    def carried(self, q: Array[Real], rates: Sequence[Real], h: Real) -> list[Real]:
        """What the drift itself adds to the rates in that time, with no impulse."""
        return [real(0)] * self.dof_count

    def swing(self, spin: Vec3) -> Vec3:
        """The acceleration of the rigid body's origin that `carried` accounts for."""
        return ZERO

    @abstractmethod
    def axes(self) -> list[Motion]:
        """The rigid body's velocity for a unit rate of each dof."""

    @property
    def driven(self) -> Motion:
        """The velocity that the rigid body has from no dof."""
        return zero(Motion)

    @property
    def hangs_on_dofs(self) -> Flag:
        """Whether a force can move its parent, which is then neither static nor a mocap body."""
        return self.parent > argument("nmocap")

    def remember_axis(self, orientation: Mat3) -> None:  # noqa: B027
        """Store what `axes` needs besides the rigid body's orientation."""

    @property
    def offset(self) -> Vec3:
        return self.offsets[self.rigid]

    def read(self, rates: Array[Real]) -> list[Real]:
        return [rates[dof] for dof in self.dofs]

    def write(self, target: Array[Real], values: Sequence[Real]) -> None:
        for dof, value in zip(self.dofs, values, strict=True):
            target[dof] = value

    def motion(self, rates: Sequence[Real], start: Motion | None = None) -> Motion:
        """The rigid body's velocity relative to its parent, added to `start`."""
        terms = (rate * axis for rate, axis in zip(rates, self.axes(), strict=True))
        return sum(terms, start or zero(Motion))

    def inherit(self, motions: Array[Motion]) -> Motion:
        """The parent's motion, about this rigid body's origin."""
        return motions[self.parent].at(self.offset)

    def pass_up(self, loads: Array[Carried], load: Carried) -> None:
        loads.add(self.parent, load.acting_at(self.offset))


class _SingleAxis(Joint):
    dof_count = 1

    @property
    def local_axis(self) -> Vec3:
        return table("rigid_axis", Vec3)[self.rigid]

    def errors(self, q: Array[Real], aims: Sequence[Real]) -> list[Real]:
        return [q[self.first_q] - aims[0]]

    def remember_axis(self, orientation: Mat3) -> None:
        self.joint_axes[self.rigid] = orientation @ self.local_axis


class Revolute(_SingleAxis):
    def pose(self, q: Array[Real]) -> Pose:
        return Pose(ZERO, Quat.about(self.local_axis, q[self.first_q]))

    def exact_pose(self, q: Array[Real], remainder: Array[Real], origin: Vec3) -> Pose:
        angle = within_two_turns(q[self.first_q]) + remainder[self.first_q]
        return Pose(ZERO, Quat.about(self.local_axis, angle))

    def spins(self, v: Array[Real]) -> list[Real]:
        return self.read(v)

    def axes(self) -> list[Motion]:
        return [Motion(self.joint_axes[self.rigid], ZERO)]


class Prismatic(_SingleAxis):
    def pose(self, q: Array[Real]) -> Pose:
        return Pose(q[self.first_q] * self.local_axis, HOME.rotation)

    def axes(self) -> list[Motion]:
        return [Motion(ZERO, self.joint_axes[self.rigid])]


def _rotation(q: Array[Real], first: Index) -> Quat:
    return Quat(q[first], Vec3.at(q, first + 1)).normalised()


class Ball(Joint):
    """q is a quaternion, and v the angular velocity in the rigid body's axes."""

    dof_count = 3

    def pose(self, q: Array[Real]) -> Pose:
        return Pose(ZERO, _rotation(q, self.first_q))

    def errors(self, q: Array[Real], aims: Sequence[Real]) -> list[Real]:
        return [*(Quat.of_rotation_vector(Vec3(*aims[-3:])).inverse * self.pose(q).rotation).log()]

    def forces(self, errors: Sequence[Real], slopes: Sequence[Real]) -> list[Real]:
        """Apply the transposed inverse of SO(3)'s right Jacobian, so a spring does no net work."""
        error, slope = Vec3(*errors[-3:]), Vec3(*slopes[-3:])
        square = error.dot(error)
        large = maximum(square, 0.01)
        half = sqrt(large) / 2
        near_zero = 1 / 12 + square * (1 / 720 + square * (1 / 30240))
        bend = where(square < 0.01, near_zero, (1 - half / tan(half)) / large)
        twist = error.cross(slope)
        return [*slopes[:-3], *slope - 0.5 * twist + bend * error.cross(twist)]

    def travel(self, q: Array[Real], rates: Sequence[Real], h: Real) -> list[Real]:
        return []

    def turned(self, q: Array[Real], rates: Sequence[Real], h: Real) -> list[Real]:
        return [*self.pose(q).rotation * Quat.exp(h * Vec3(*rates[-3:]))]

    def spins(self, v: Array[Real]) -> list[Real]:
        return self.read(v)[-3:]

    def axes(self) -> list[Motion]:
        return [Motion(axis, ZERO) for axis in self.orientations[self.rigid]]


class Loose(Joint):
    """A joint whose parent is the world and whose pose is in the world. It passes no load on."""

    def exact_pose(self, q: Array[Real], remainder: Array[Real], origin: Vec3) -> Pose:
        pose = self.pose(q)
        return Pose(pose.position - origin + Vec3.at(remainder, self.first_q), pose.rotation)

    @property
    def offset(self) -> Vec3:
        return ZERO

    def inherit(self, motions: Array[Motion]) -> Motion:
        return zero(Motion)

    def pass_up(self, loads: Array[Carried], load: Carried) -> None:
        pass


class Translational(Loose):
    """q is a position, and v its rate."""

    dof_count = 3

    def pose(self, q: Array[Real]) -> Pose:
        return Pose(Vec3.at(q, self.first_q), self.placements[self.rigid].rotation)

    def errors(self, q: Array[Real], aims: Sequence[Real]) -> list[Real]:
        return [*Vec3.at(q, self.first_q) - Vec3(*aims)]

    def axes(self) -> list[Motion]:
        return [Motion(ZERO, axis) for axis in AXES]


class Free(Loose, Ball):
    """A position in world axes, then a ball.

    Within a part it is the centre of mass that goes straight, and the origin swings round it. So
    the motion does not depend on where a file happens to put the origin.
    """

    dof_count = 6

    def pose(self, q: Array[Real]) -> Pose:
        return Pose(Vec3.at(q, self.first_q), _rotation(q, self.first_q + 3))

    def errors(self, q: Array[Real], aims: Sequence[Real]) -> list[Real]:
        return [*self.pose(q).position - Vec3(*aims[:3]), *super().errors(q, aims)]

    def travel(self, q: Array[Real], rates: Sequence[Real], h: Real) -> list[Real]:
        turn, centre = h * Vec3(*rates[3:]), self.centres[self.rigid]
        curve = turn.cross(centre) - Quat.exp(turn).displacement(centre)
        return [*h * Vec3(*rates[:3]) + self.pose(q).rotation.matrix @ curve]

    def carried(self, q: Array[Real], rates: Sequence[Real], h: Real) -> list[Real]:
        spin = Vec3(*rates[3:])
        displacement = Quat.exp(h * spin).displacement(self.centres[self.rigid])
        return [*self.pose(q).rotation.matrix @ displacement.cross(spin), *ZERO]

    def swing(self, spin: Vec3) -> Vec3:
        arm = self.orientations[self.rigid] @ self.centres[self.rigid]
        return spin.cross(arm.cross(spin))

    def axes(self) -> list[Motion]:
        return [Motion(ZERO, axis) for axis in AXES] + super().axes()


class Mocap(Loose):
    """It has no dofs, and no entries in q. Its rigid body follows the static one, in order."""

    dof_count = 0

    def pose(self, q: Array[Real]) -> Pose:
        own = self.mocap[self.rigid - 1].pose
        return Pose(own.position, own.rotation.normalised())

    def exact_pose(self, q: Array[Real], remainder: Array[Real], origin: Vec3) -> Pose:
        pose = self.pose(q)
        return Pose(pose.position - origin, pose.rotation)

    def errors(self, q: Array[Real], aims: Sequence[Real]) -> list[Real]:
        return []

    def axes(self) -> list[Motion]:
        return []

    @property
    def driven(self) -> Motion:
        own = self.mocap[self.rigid - 1]
        return Motion(own.angular, own.linear)


JOINT_TYPES: dict[str, type[Joint]] = {
    "revolute": Revolute,
    "prismatic": Prismatic,
    "ball": Ball,
    "free": Free,
    "translational": Translational,
    "mocap": Mocap,
}
