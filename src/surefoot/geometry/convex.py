"""Convex shapes at a pose, and whether two of them overlap."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefoot.checks import Floats
from surefoot.geometry.pose import Pose

LEAST_OVERLAP = 1e-5  # m; shapes that are meant to be flush miss by less
_AXES = np.r_[np.eye(3), -np.eye(3)]
_MAX_STEPS = 100  # only a point within rounding of the surface takes so many


@dataclass(frozen=True)
class Convex:
    """A shape at a pose in the world."""

    kind: str
    size: Floats
    vertices: Floats  # of a hull, in units of its size
    pose: Pose

    def furthest(self, direction: Floats) -> Floats:
        """The point that reaches furthest along `direction`, or a point for each of its rows."""
        local, size = direction @ self.pose.matrix, self.size
        if self.kind == "hull":
            point = size * self.vertices[np.argmax((size * local) @ self.vertices.T, axis=-1)]
        elif self.kind == "box":
            point = size * np.sign(local)
        elif self.kind == "ellipsoid":
            point = size * _unit(size * local)
        else:
            point = size[0] * _unit(local * [1, 1, self.kind != "cylinder"])
            point[..., 2] += 0 if self.kind == "sphere" else size[1] * np.sign(local[..., 2])
        return np.asarray(self.pose.position + point @ self.pose.matrix.T)

    def bounds(self) -> tuple[Floats, Floats]:
        """The lowest and the highest corner of the box round it, in world axes."""
        reach = np.array([axis @ self.furthest(axis) for axis in _AXES])
        return -reach[3:], reach[:3]


def overlap(one: Convex, other: Convex, depth: float = LEAST_OVERLAP) -> bool:
    """Whether they still meet when one is moved by `depth` either way along each axis.

    So it is true of shapes that are deeper in each other than `depth`, and false below depth / √3.
    """

    def furthest(direction: Floats) -> Floats:
        return one.furthest(direction) - other.furthest(-direction)

    return all(_contains(furthest, depth * axis, 1e-2 * depth) for axis in _AXES)


def _contains(furthest: Callable[[Floats], Floats], point: Floats, tolerance: float) -> bool:
    """Gilbert, Johnson and Keerthi's search for a plane between a point and a convex set."""
    from scipy.optimize import nnls  # slow to import, and few models need it

    corners, direction = np.zeros((0, 3)), point
    for _ in range(_MAX_STEPS):
        corner = furthest(direction) - point
        if corner @ direction < 0:
            return False
        corners = np.vstack([corners, corner])
        # Scaled to sum to 1, these weights give the corners' nearest mixture to the point.
        system = np.vstack([corners.T / (np.abs(corners).max() or 1), np.ones(len(corners))])
        weights = nnls(system, np.array([0.0, 0, 0, 1]), maxiter=100)[0]
        direction = -weights @ corners / weights.sum()
        if np.linalg.norm(direction) <= tolerance:
            break
        corners = corners[weights > 0]
    return True


def _unit(vector: Floats) -> Floats:
    length = np.linalg.norm(vector, axis=-1, keepdims=True)
    return np.asarray(vector / np.where(length > 0, length, 1))
