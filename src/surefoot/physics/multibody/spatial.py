"""Spatial algebra, after Featherstone's "Rigid Body Dynamics Algorithms".

Every quantity is in world axes, about the origin of the rigid body that it belongs to. Passing one
along the tree then takes a shift and no rotation, and a light link far from the root keeps its
own inertia in float32, instead of losing it beside m r².
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from surefoot.compiler import Real
from surefoot.physics.vectors import AXES, ZERO, Components, Mat3, Sym3, Vec3


@dataclass(slots=True)
class Motion(Components[Real]):
    """A body's velocity, or a change in it."""

    angular: Vec3
    linear: Vec3

    @staticmethod
    def of(entries: Sequence[Real]) -> Motion:
        return Motion(Vec3(*entries[:3]), Vec3(*entries[3:]))

    def __iter__(self) -> Iterator[Real]:
        return iter((*self.angular, *self.linear))

    def at(self, offset: Vec3) -> Motion:
        """The same motion, about the point at `offset`."""
        return Motion(self.angular, self.linear.plus_cross(self.angular, offset))

    def dot(self, force: Force) -> Real:
        return self.angular.dot(force.angular) + self.linear.dot(force.linear)


@dataclass(slots=True)
class Force(Components[Real]):
    """A force with its torque, or an impulse or a momentum."""

    angular: Vec3
    linear: Vec3

    @staticmethod
    def of(entries: Sequence[Real]) -> Force:
        return Force(Vec3(*entries[:3]), Vec3(*entries[3:]))

    def __iter__(self) -> Iterator[Real]:
        return iter((*self.angular, *self.linear))

    def acting_at(self, offset: Vec3) -> Force:
        """This force, applied at `offset` and taken about the origin."""
        return Force(self.angular.plus_cross(offset, self.linear), self.linear)


@dataclass(slots=True)
class Inertia(Components[Any]):
    """A rigid body's inertia. It is linear in the mass, so massless ones need no special case."""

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

    def gyroscopic(self, spin: Vec3) -> Force:
        """The force that keeps it spinning so, while its origin stands still."""
        return Force(spin.cross(self.rotational @ spin), spin.cross(spin.cross(self.moment)))

    def acting_at(self, offset: Vec3) -> Inertia:
        """This inertia, placed at `offset` and taken about the origin."""
        moment = self.moment + self.mass * offset
        steiner = Sym3.scalar((moment + self.moment).dot(offset))
        steiner += Sym3.outer(-moment, offset) + Sym3.outer(-offset, self.moment)
        return Inertia(self.mass, moment, self.rotational + steiner)

    @property
    def matrix(self) -> SpatialMatrix:
        units = [Motion(axis, ZERO) for axis in AXES] + [Motion(ZERO, axis) for axis in AXES]
        return SpatialMatrix(*(self @ unit for unit in units))


@dataclass(slots=True)
class SpatialMatrix(Components[Force]):
    """Any map from motion to force, by its columns. Friction makes it unsymmetric."""

    about_x: Force
    about_y: Force
    about_z: Force
    along_x: Force
    along_y: Force
    along_z: Force

    @staticmethod
    def of(angular: Mat3, torque_by_linear: Mat3, linear: Mat3) -> SpatialMatrix:
        """From three of its 3 × 3 blocks. The fourth, the force from turning, is zero."""
        turns = (Force(column, ZERO) for column in angular)
        return SpatialMatrix(*turns, *map(Force, torque_by_linear, linear))

    @staticmethod
    def outer(column: Force, row: Force) -> SpatialMatrix:
        return SpatialMatrix(*(entry * column for entry in row))

    @staticmethod
    def of_triangles(upper: SpatialMatrix, lower: SpatialMatrix) -> SpatialMatrix:
        """The upper triangle of one, and below the diagonal the mirror image of the other's."""
        pairs = enumerate(zip(upper, lower.transposed, strict=True))
        columns = ([*above][: k + 1] + [*below][k + 1 :] for k, (above, below) in pairs)
        return SpatialMatrix(*map(Force.of, columns))

    @property
    def upper(self) -> SymmetricMatrix:
        columns = tuple(self)
        return SymmetricMatrix(
            Sym3.upper(Mat3(*(each.angular for each in columns[:3]))),
            Mat3(*(each.angular for each in columns[3:])),
            Sym3.upper(Mat3(*(each.linear for each in columns[3:]))),
        )

    def __matmul__(self, motion: Motion) -> Force:
        terms = (rate * column for rate, column in zip(motion, self, strict=True))
        return sum(terms, Force(ZERO, ZERO))

    @property
    def transposed(self) -> SpatialMatrix:
        return SpatialMatrix(*map(Force.of, zip(*self, strict=True)))

    def pushing_at(self, offset: Vec3) -> SpatialMatrix:
        """With its forces applied at `offset`, and taken about the origin."""
        return SpatialMatrix(*(column.acting_at(offset) for column in self))

    def sensing_at(self, offset: Vec3) -> SpatialMatrix:
        """For the motion of the point at `offset`, given that of the origin."""
        return self.transposed.pushing_at(offset).transposed

    def acting_at(self, offset: Vec3) -> SpatialMatrix:
        return self.sensing_at(offset).pushing_at(offset)


@dataclass(slots=True)
class SymmetricMatrix(Components[Any]):
    """A `SpatialMatrix` that equals its transpose."""

    angular: Sym3
    torque_by_linear: Mat3
    linear: Sym3

    @property
    def full(self) -> SpatialMatrix:
        turns = map(Force, self.angular.full, self.torque_by_linear.transposed)
        return SpatialMatrix(*turns, *map(Force, self.torque_by_linear, self.linear.full))


def point_bias(spin: Vec3, bias: Motion, arm: Vec3) -> Vec3:
    """The acceleration of a rigid body's point while v stays."""
    return bias.at(arm).linear.plus_cross(spin, spin.cross(arm))
