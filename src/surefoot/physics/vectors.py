"""Vectors, matrices and rotations of traced values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import factorial
from typing import Any, ClassVar, Generic, Self, TypeVar

from surefoot.compiler import Array, Index, Real, Scalar, real, sqrt, where
from surefoot.compiler.elementary import atan2, series, sincos

TINY = 1e-30  # added to a square that may be zero; any other square swamps it

T = TypeVar("T")


class Components(Generic[T]):
    """A dataclass that adds and scales field by field, and iterates over its fields."""

    __slots__ = ()
    __match_args__: ClassVar[Any]

    def __iter__(self) -> Iterator[T]:
        return iter(self._fields())

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(operator.add, self._fields(), other._fields()))

    def __sub__(self, other: Self) -> Self:
        return type(self)(*map(operator.sub, self._fields(), other._fields()))

    def __neg__(self) -> Self:
        return type(self)(*map(operator.neg, self._fields()))

    def __rmul__(self, factor: Scalar) -> Self:
        # The operands' order sets that of the sums in a gradient, and so its bits.
        return type(self)(*[x * factor if type(x) is Real else factor * x for x in self._fields()])

    def _fields(self) -> list[Any]:
        return [getattr(self, name) for name in self.__match_args__]


@dataclass(slots=True)
class Vec3(Components[Real]):
    x: Real
    y: Real
    z: Real

    @staticmethod
    def of(x: Scalar, y: Scalar, z: Scalar) -> Vec3:
        return Vec3(real(x), real(y), real(z))

    @staticmethod
    def at(values: Array[Real], first: Index | int) -> Vec3:
        return Vec3(values[first], values[first + 1], values[first + 2])

    def __getitem__(self, axis: int) -> Real:
        return (self.x, self.y, self.z)[axis]

    def __abs__(self) -> Vec3:
        return Vec3(abs(self.x), abs(self.y), abs(self.z))

    def stretched(self, factors: Vec3) -> Vec3:
        """The elementwise product."""
        return Vec3(self.x * factors.x, self.y * factors.y, self.z * factors.z)

    def dot(self, other: Vec3) -> Real:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def cross(self, other: Vec3) -> Vec3:
        return Vec3(
            self.y * other.z - self.z * other.y,
            self.z * other.x - self.x * other.z,
            self.x * other.y - self.y * other.x,
        )

    def across(self, unit: Vec3) -> Vec3:
        """Its component perpendicular to a unit vector."""
        return self - unit.dot(self) * unit

    def plus_cross(self, a: Vec3, b: Vec3) -> Vec3:
        """This plus a × b, in six fused operations instead of nine."""
        return Vec3(
            self.x + a.y * b.z - a.z * b.y,
            self.y + a.z * b.x - a.x * b.z,
            self.z + a.x * b.y - a.y * b.x,
        )

    @property
    def length(self) -> Real:
        return sqrt(self.dot(self) + TINY)

    @property
    def inverse_length(self) -> Real:
        return 1 / self.length

    def normalised(self) -> Vec3:
        """The unit vector, or zero for a zero vector."""
        return self.inverse_length * self

    def perpendicular(self) -> Vec3:
        """Some unit vector perpendicular to this unit one."""
        x, y, z = self
        return where(abs(z) < 0.7, Vec3.of(-y, x, 0), Vec3.of(0, -z, y)).normalised()

    @property
    def cofactors(self) -> Vec3:
        """How normals are stretched when points are stretched by this."""
        return Vec3(self.y * self.z, self.z * self.x, self.x * self.y)


ZERO = Vec3.of(0, 0, 0)
AXES = Vec3.of(1, 0, 0), Vec3.of(0, 1, 0), Vec3.of(0, 0, 1)


@dataclass(slots=True)
class Mat3(Components[Vec3]):
    """A matrix, by its columns. Those of a rotation are the turned axes."""

    x: Vec3
    y: Vec3
    z: Vec3

    @property
    def transposed(self) -> Mat3:
        return Mat3(*map(Vec3, self.x, self.y, self.z))

    def __matmul__(self, vector: Vec3) -> Vec3:
        return vector.x * self.x + vector.y * self.y + vector.z * self.z

    @staticmethod
    def outer(column: Vec3, row: Vec3) -> Mat3:
        return Mat3(*(entry * column for entry in row))


IDENTITY = Mat3(*AXES)


@dataclass(slots=True)
class Sym3(Components[Real]):
    """A symmetric matrix."""

    xx: Real
    xy: Real
    xz: Real
    yy: Real
    yz: Real
    zz: Real

    @staticmethod
    def of(entry: Callable[[int, int], Real]) -> Sym3:
        return Sym3(*(entry(row, column) for row in range(3) for column in range(row, 3)))

    @staticmethod
    def outer(a: Vec3, b: Vec3) -> Sym3:
        """The upper triangle of a bᵀ. That is enough if it is symmetric, or its sum will be."""
        return Sym3.of(lambda row, column: a[row] * b[column])

    @staticmethod
    def upper(matrix: Mat3) -> Sym3:
        columns = tuple(matrix)
        return Sym3.of(lambda row, column: columns[column][row])

    @staticmethod
    def scalar(value: Real) -> Sym3:
        return Sym3.of(lambda row, column: value if row == column else real(0))

    @property
    def full(self) -> Mat3:
        xx, xy, xz, yy, yz, zz = self
        return Mat3(Vec3(xx, xy, xz), Vec3(xy, yy, yz), Vec3(xz, yz, zz))

    def __matmul__(self, vector: Vec3) -> Vec3:
        return self.full @ vector

    def rotated(self, rotation: Mat3) -> Sym3:
        """R S Rᵀ."""
        rows = tuple(rotation.transposed)
        images = [self @ row for row in rows]
        return Sym3.of(lambda row, column: rows[row].dot(images[column]))


@dataclass(slots=True)
class Quat:
    w: Real
    vector: Vec3

    @staticmethod
    def about(axis: Vec3, angle: Real) -> Quat:
        sine, cosine = sincos(angle / 2)
        return Quat(cosine, sine * axis)

    @staticmethod
    def exp(turn: Vec3) -> Quat:
        """The rotation by a vector of at most 2 rad. As a series, it is smooth at zero."""
        square = turn.dot(turn) / 4
        cosine = series(square, lambda k: (-1) ** k / factorial(2 * k), (6, 10))
        sinc = series(square, lambda k: (-1) ** k / factorial(2 * k + 1) / 2, (6, 10))
        return Quat(cosine, sinc * turn)

    @staticmethod
    def of_rotation_vector(turn: Vec3) -> Quat:
        """`exp`, for a vector of any length."""
        is_small = turn.dot(turn) < 1
        angle = sqrt(where(is_small, 1, turn.dot(turn)))
        large = Quat.about((1 / angle) * turn, angle)
        return where(is_small, Quat.exp(where(is_small, turn, ZERO)), large)

    @property
    def inverse(self) -> Quat:
        return Quat(self.w, -self.vector)

    def displacement(self, point: Vec3) -> Vec3:
        """How far the rotation moves `point`: exactly zero for the identity."""
        twice = 2 * self.vector.cross(point)
        return self.w * twice + self.vector.cross(twice)

    def log(self) -> Vec3:
        """The shortest rotation vector of a unit quaternion, smooth at the identity."""
        square = self.vector.dot(self.vector)
        sine = sqrt(square)
        near_identity = 1 + square * (1 / 6 + square * (3 / 40))  # of arcsin(s) / s
        ratio = where(
            square < 1e-6, near_identity, atan2(sine, abs(self.w)) / where(sine > 0, sine, 1)
        )
        return where(self.w < 0, -2, 2) * ratio * self.vector

    def __iter__(self) -> Iterator[Real]:
        return iter((self.w, *self.vector))

    def __mul__(self, other: Quat) -> Quat:
        w = self.w * other.w - self.vector.dot(other.vector)
        cross = self.vector.cross(other.vector)
        return Quat(w, cross + self.w * other.vector + other.w * self.vector)

    def normalised(self) -> Quat:
        scale = 1 / sqrt(self.w * self.w + self.vector.dot(self.vector))
        return Quat(scale * self.w, scale * self.vector)

    @property
    def matrix(self) -> Mat3:
        w, x, y, z = self
        x2, y2, z2 = 2 * self.vector
        return Mat3(
            Vec3(1 - y * y2 - z * z2, x * y2 + w * z2, x * z2 - w * y2),
            Vec3(x * y2 - w * z2, 1 - x * x2 - z * z2, y * z2 + w * x2),
            Vec3(x * z2 + w * y2, y * z2 - w * x2, 1 - x * x2 - y * y2),
        )


@dataclass(slots=True)
class Pose:
    """Takes coordinates in a frame to those in its parent."""

    position: Vec3
    rotation: Quat

    def apply(self, point: Vec3) -> Vec3:
        return self.position + self.rotation.matrix @ point

    def __matmul__(self, inner: Pose) -> Pose:
        return Pose(self.apply(inner.position), self.rotation * inner.rotation)


HOME = Pose(ZERO, Quat(real(1), ZERO))
