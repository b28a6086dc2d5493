"""One shape of a model, taken out of its tables."""

import numpy as np

from surefoot.checks import Floats
from surefoot.geometry.convex import Convex
from surefoot.geometry.pose import Pose
from surefoot.model.model import Model


def placed_shape(model: Model, shape: int, body: Pose) -> Convex:
    turn = model.shape_orientation[shape]
    pose = body @ Pose(model.shape_offset[shape], turn / np.linalg.norm(turn))
    vertices = unit_vertices(model, shape)
    return Convex(model.shape_types[shape], model.shape_size[shape], vertices, pose)


def unit_vertices(model: Model, shape: int) -> Floats:
    """A hull's corners, in units of its size. Any other shape has none."""
    return model.hull_vertices[slice(*model.shape_vertex_start[shape : shape + 2])]


def unit_heights(model: Model, shape: int) -> Floats:
    """A height field's `heights[x, y]`, in units of its size. Any other shape has none."""
    grid = model.shape_grid[shape]
    return model.field_heights[model.shape_height_start[shape] :][: grid.prod()].reshape(grid)
