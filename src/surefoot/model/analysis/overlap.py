"""Which convex shapes are inside one another in a model's default pose."""

from collections.abc import Callable

import numpy as np

from surefoot.checks import Floats
from surefoot.model.analysis.default_pose import body_poses
from surefoot.model.analysis.shapes import Convex, placed_shape
from surefoot.model.analysis.touching import Touching
from surefoot.model.model import Model

LEAST_OVERLAP = 1e-5  # m; shapes that are meant to be flush miss by less
_AXES = np.r_[np.eye(3), -np.eye(3)]
_MAX_STEPS = 100  # only a point within rounding of the surface takes so many


def overlapping_bodies(model: Model, depth: float = LEAST_OVERLAP) -> list[tuple[int, int]]:
    """The pairs of bodies with convex shapes that may touch and that `overlap`, in order."""
    touching = Touching(model)
    shapes = np.flatnonzero(touching.has_partner(~touching.is_surface))
    if not len(shapes):
        return []
    poses = body_poses(model)
    placed = [placed_shape(model, k, poses[model.shape_body[k]]) for k in shapes.tolist()]
    reach = np.array([[axis @ each.furthest(axis) for axis in _AXES] for each in placed])
    high, low = reach[:, :3], -reach[:, 3:]
    found = set()
    for a, shape in enumerate(shapes):
        near = np.flatnonzero(((low[:a] < high[a]) & (low[a] < high[:a])).all(axis=1))
        for b in near[touching.allows(shape, shapes[near])] if len(near) else ():
            bodies = int(model.shape_body[shapes[b]]), int(model.shape_body[shape])
            if bodies not in found and overlap(placed[a], placed[b], depth):
                found.add(bodies)
    return sorted(found)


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
