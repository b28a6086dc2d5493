"""Rigid poses in NumPy. Quaternions are (w, x, y, z).

SciPy's `Rotation` takes three to four times as long for each call, and 0.2 s to import.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.checks import Floats

ORIGIN = (0.0, 0.0, 0.0)
UNTURNED = (1.0, 0.0, 0.0, 0.0)


def skew(v: Floats) -> Floats:
    """The matrix of the cross product with `v`."""
    return np.array([[0, -v[2], v[1]], [v[2], 0, -v[0]], [-v[1], v[0], 0]])


def turn_about(axis: ArrayLike, angle: float) -> Floats:
    return np.append(np.cos(angle / 2), np.sin(angle / 2) * np.asarray(axis))


def rotation_vector(rotation: Floats) -> Floats:
    """The axis times the angle, the short way round, of a quaternion of any length."""
    half = np.arctan2(np.linalg.norm(rotation[1:]), abs(rotation[0]))
    ratio = np.linalg.norm(rotation) * np.sinc(half / np.pi)  # of the vector part to `half`
    return np.asarray(np.copysign(2, rotation[0]) * rotation[1:] / ratio)


def multiply(a: Floats, b: Floats) -> Floats:
    vector = a[0] * b[1:] + b[0] * a[1:] + skew(a[1:]) @ b[1:]
    return np.append(a[0] * b[0] - a[1:] @ b[1:], vector)


def from_euler(angles: Floats, sequence: str) -> Floats:
    """The quaternion of Euler angles: intrinsic for a small letter, extrinsic for a capital."""
    rotation = np.array(UNTURNED)
    for letter, angle in zip(sequence, angles, strict=True):
        turn = turn_about(np.eye(3)["xyz".index(letter.lower())], angle)
        rotation = multiply(rotation, turn) if letter.islower() else multiply(turn, rotation)
    return rotation


def from_matrix(matrix: Floats) -> Floats:
    """The quaternion q of a rotation matrix.

    Each row of 4 q qᵀ is a multiple of q. That with the largest diagonal entry is the most exact.
    """
    trace, spin = np.trace(matrix), (matrix - matrix.T)[[2, 0, 1], [1, 2, 0]]
    outer = np.empty((4, 4))
    outer[0] = outer[:, 0] = np.r_[1 + trace, spin]
    outer[1:, 1:] = matrix + matrix.T + (1 - trace) * np.eye(3)
    row = outer[outer.diagonal().argmax()]
    return np.asarray(row / np.linalg.norm(row))


@dataclass(frozen=True, eq=False)
class Pose:
    """Takes coordinates in a frame to those in its parent."""

    position: Floats = field(default_factory=lambda: np.array(ORIGIN))
    rotation: Floats = field(default_factory=lambda: np.array(UNTURNED))

    @classmethod
    def checked(cls, subject: str, position: ArrayLike, rotation: ArrayLike) -> Pose:
        return cls(
            checks.finite(f"{subject}: position", position, (3,)),
            checks.unit(f"{subject}: rotation", rotation, 4),
        )

    @classmethod
    def normalising(cls, position: Floats, rotation: Floats) -> Pose:
        """Make a pose from a quaternion of any length, such as one in a model's tables."""
        return cls(position, rotation / np.linalg.norm(rotation))

    @cached_property
    def matrix(self) -> Floats:
        cross = skew(self.rotation[1:])
        return np.asarray(np.eye(3) + 2 * (self.rotation[0] * cross + cross @ cross))

    @property
    def inverse(self) -> Pose:
        return Pose(-self.position @ self.matrix, self.rotation * [1, -1, -1, -1])

    def apply(self, point: Floats) -> Floats:
        return self.position + self.matrix @ point

    def __matmul__(self, inner: Pose) -> Pose:
        return Pose(self.apply(inner.position), multiply(self.rotation, inner.rotation))


def normalised(vectors: Floats) -> Floats:
    """Scale to length 1 along the last axis. A zero vector stays zero."""
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(length > 0, length, 1))
