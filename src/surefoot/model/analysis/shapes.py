"""One shape of a model, taken out of its tables."""

from dataclasses import dataclass

import numpy as np

from surefoot.checks import Floats
from surefoot.geometry.pose import Pose
from surefoot.model.model import Model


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


def _unit(vector: Floats) -> Floats:
    length = np.linalg.norm(vector, axis=-1, keepdims=True)
    return np.asarray(vector / np.where(length > 0, length, 1))
