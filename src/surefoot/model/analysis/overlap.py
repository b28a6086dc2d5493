"""Which convex shapes are inside one another in a model's default pose."""

import numpy as np

from surefoot.geometry.convex import LEAST_OVERLAP, overlap
from surefoot.model.analysis.default_pose import body_poses
from surefoot.model.analysis.shapes import placed_shape
from surefoot.model.analysis.touching import Touching
from surefoot.model.model import Model


def overlapping_bodies(model: Model, depth: float = LEAST_OVERLAP) -> list[tuple[int, int]]:
    """The pairs of bodies with convex shapes that may touch and that `overlap`, in order."""
    touching = Touching(model)
    shapes = np.flatnonzero(touching.has_partner(~touching.is_surface))
    if not len(shapes):
        return []
    poses = body_poses(model)
    placed = [placed_shape(model, k, poses[model.shape_body[k]]) for k in shapes.tolist()]
    low, high = np.array([each.bounds() for each in placed]).swapaxes(0, 1)
    found = set()
    for a, shape in enumerate(shapes):
        near = np.flatnonzero(((low[:a] < high[a]) & (low[a] < high[:a])).all(axis=1))
        for b in near[touching.allows(shape, shapes[near])] if len(near) else ():
            bodies = int(model.shape_body[shapes[b]]), int(model.shape_body[shape])
            if bodies not in found and overlap(placed[a], placed[b], depth):
                found.add(bodies)
    return sorted(found)
