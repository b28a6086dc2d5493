"""Spatial algebra, after Featherstone's "Rigid Body Dynamics Algorithms".

Every quantity is in world axes, about the origin of the segment that it belongs to. Passing one
along the tree then takes a shift and no rotation, and a light link far from the root keeps its
own inertia in float32, instead of losing it beside m r².
"""

from __future__ import annotations

from dataclasses import dataclass

from surefoot.compiler import Real, Scalar
from surefoot.compiler.trace import current_precision
from surefoot.physics.vectors import IDENTITY, Mat3, Sym3, Vec3


@dataclass(slots=True)
class Motion:
    """A body's velocity, or a change in it."""

    angular: Vec3
    linear: Vec3

    def __add__(self, other: Motion) -> Motion:
        return Motion(self.angular + other.angular, self.linear + other.linear)

    def __rmul__(self, factor: Scalar) -> Motion:
        return Motion(factor * self.angular, factor * self.linear)

    def at(self, offset: Vec3) -> Motion:
        """The same motion, about the point at `offset`."""
        return Motion(self.angular, self.linear.plus_cross(self.angular, offset))

    def dot(self, force: Force) -> Real:
        return self.angular.dot(force.angular) + self.linear.dot(force.linear)


@dataclass(slots=True)
class Force:
    """A force with its torque, or an impulse or a momentum."""

    angular: Vec3
    linear: Vec3

    def __add__(self, other: Force) -> Force:
        return Force(self.angular + other.angular, self.linear + other.linear)

    def __rmul__(self, factor: Scalar) -> Force:
        return Force(factor * self.angular, factor * self.linear)

    def acting_at(self, offset: Vec3) -> Force:
        """This force, applied at `offset` and taken about the origin."""
        return Force(self.angular.plus_cross(offset, self.linear), self.linear)


@dataclass(slots=True)
class Inertia:
    """A rigid body's. It is linear in the mass, so massless bodies need no special case."""

    mass: Real
    moment: Vec3  # mass times centre of mass
    rotational: Sym3  # about the origin

    @staticmethod
    def about_com(mass: Real, com: Vec3, rotational: Sym3) -> Inertia:
        moment = mass * com
        steiner = Sym3.scalar(moment.dot(com)) + Sym3.outer(-moment, com)
        return Inertia(mass, moment, rotational + steiner)

    def rotated(self, rotation: Mat3) -> Inertia:
        return Inertia(self.mass, rotation @ self.moment, self.rotational.rotated(rotation))

    def __matmul__(self, motion: Motion) -> Force:
        return Force(
            (self.rotational @ motion.angular).plus_cross(self.moment, motion.linear),
            motion.angular.cross(self.moment) + self.mass * motion.linear,
        )

    def along(self, motion: Motion) -> Real:
        """Twice the kinetic energy."""
        spin, speed = motion.angular, motion.linear
        linear = spin.cross(self.moment).dot(speed) * 2 + self.mass * speed.dot(speed)
        return linear + spin.dot(self.rotational @ spin)

    def needs(self, gain: Motion, spin: Vec3, turn: Vec3) -> Force:
        """The impulse for that `gain`, over a time in which its `spin` makes that `turn`."""
        impulse = self @ gain
        return Force(
            impulse.angular.plus_cross(turn, self.rotational @ spin),
            impulse.linear.plus_cross(turn, spin.cross(self.moment)),
        )

    @property
    def articulated(self) -> ArticulatedInertia:
        return ArticulatedInertia(
            self.rotational, IDENTITY.crossed(self.moment), Sym3.scalar(self.mass)
        )


@dataclass(slots=True)
class ArticulatedInertia:
    """Any symmetric map from motion to force."""

    angular: Sym3
    coupling: Mat3  # torque from linear motion
    linear: Sym3

    def __matmul__(self, motion: Motion) -> Force:
        return Force(
            self.angular @ motion.angular + self.coupling @ motion.linear,
            self.coupling.transposed @ motion.angular + self.linear @ motion.linear,
        )

    def __add__(self, other: ArticulatedInertia) -> ArticulatedInertia:
        return ArticulatedInertia(
            self.angular + other.angular, self.coupling + other.coupling, self.linear + other.linear
        )

    def plus_outer(self, a: Force, b: Force) -> ArticulatedInertia:
        """This plus a bᵀ, for parallel a and b."""
        return ArticulatedInertia(
            self.angular + Sym3.outer(a.angular, b.angular),
            self.coupling + Mat3.outer(a.angular, b.linear),
            self.linear + Sym3.outer(a.linear, b.linear),
        )

    def acting_at(self, offset: Vec3) -> ArticulatedInertia:
        """This inertia, placed at `offset` and taken about the origin."""
        columns = zip(self.coupling, self.linear.full, strict=True)
        coupling = Mat3(*(own.plus_cross(offset, linear) for own, linear in columns))
        # Of each sum only the upper triangle is used, and so computed.
        rows = zip(self.angular.full, self.coupling.transposed, strict=True)
        half = Mat3(*(own.plus_cross(offset, row) for own, row in rows))
        rows = zip(half.transposed, coupling.transposed, strict=True)
        angular = Mat3(*(own.plus_cross(offset, row) for own, row in rows))
        return ArticulatedInertia(Sym3.upper(angular), coupling, self.linear)

    def padded(self) -> ArticulatedInertia:
        """With a few roundings added to its diagonal, so that eliminating it leaves no deficit."""
        share = 4 * 2.0 ** -current_precision().mantissa_bits
        angular, linear = (
            block + Sym3.scalar(share * (block.xx + block.yy + block.zz))
            for block in (self.angular, self.linear)
        )
        return ArticulatedInertia(angular, self.coupling, linear)
