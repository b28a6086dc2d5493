"""How far a model's shapes reach, and its contact made soft for training."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike

from surefoot.checks import Floats
from surefoot.geometry import solids
from surefoot.geometry.pose import Pose
from surefoot.model.analysis.shapes import unit_vertices
from surefoot.model.default_pose import body_poses
from surefoot.model.model import Model


def lowest_points(model: Model, up: ArrayLike = (0, 0, 1)) -> Floats:
    """The least coordinate along `up` of each shape in the default pose. A ground's is ∞."""
    poses, lowest, up = body_poses(model), np.full(model.nshape, np.inf), np.asarray(up, float)
    for k, kind in enumerate(model.shape_types):
        if kind not in ("plane", "heightfield", "mesh"):
            local = Pose(model.shape_offset[k], model.shape_orientation[k])
            pose, vertices = poses[model.shape_body[k]] @ local, unit_vertices(model, k)
            reach = solids.support(kind, model.shape_size[k], vertices, -up @ pose.matrix)
            lowest[k] = pose.position @ up - reach
    return lowest


def softened(model: Model, stiffness: float, dissipation: float) -> Model:
    """Each contact point gets this stiffness in N/m and dissipation in s/m, and no `solref`."""
    plain = dataclasses.replace(
        model, shape_solref=0 * model.shape_solref, pair_solref=0 * model.pair_solref
    )
    # Two shapes' stiffnesses act in series.
    return plain.replace(shape_stiffness=2 * stiffness, shape_dissipation=dissipation)


def bounding_box(model: Model, shapes: ArrayLike) -> Floats:
    """(2, 3): the least and the greatest corner of these shapes' box along the world's axes."""

    def least(direction: Floats) -> float:
        return float(lowest_points(model, direction).take(np.asarray(shapes)).min())

    return np.array([[sign * least(sign * axis) for axis in np.eye(3)] for sign in (1, -1)])
