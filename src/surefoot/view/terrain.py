"""How a height field is drawn, in its own frame."""

import numpy as np
from scipy.ndimage import map_coordinates

from surefoot.checks import Floats, Integers
from surefoot.model.analysis.shapes import unit_heights
from surefoot.model.model import Model

_MAX_ROWS = 700  # of the drawn surface, along each axis, which makes a million triangles
_GRID_LINES = 33  # along each axis
_LIFT = 0.002  # m, so that the surface does not hide the grid lines


def surface(model: Model, shape: int) -> tuple[Floats, Integers]:
    """A height field's vertices, in m, and its triangles."""
    heights = unit_heights(model, shape)
    points = _points(heights, _needed_rows(heights), _needed_rows(heights.T))
    triangles = grid_triangles(*points.shape[:2])
    return points.reshape(-1, 3) * model.shape_size[shape], triangles.reshape(-1, 3)


def grid_triangles(count: int, width: int) -> Integers:
    """(cells, 2, 3). Each cell is cut from its first corner to its last, as in the physics."""
    corners = np.arange(count * width).reshape(count, width)[:-1, :-1].reshape(-1, 1, 1)
    return np.asarray(corners + np.array([[0, width, width + 1], [0, width + 1, 1]]))


def grid_lines(model: Model, shape: int) -> Floats:
    """The segments, (count, 2, 3), of a grid on it, without which a slope would show no motion."""
    heights = unit_heights(model, shape)
    rows, columns = (np.linspace(0, n - 1, _GRID_LINES) for n in heights.shape)
    along_y = _points(heights, rows, _needed_rows(heights.T))
    along_x = _points(heights, _needed_rows(heights), columns).swapaxes(0, 1)
    segments = [np.stack([x[:, :-1], x[:, 1:]], 2).reshape(-1, 2, 3) for x in (along_x, along_y)]
    return np.asarray(np.concatenate(segments) * model.shape_size[shape] + [0, 0, _LIFT])


def _needed_rows(heights: Floats) -> Floats:
    """A row that equals both its neighbours adds nothing, and most rows of stairs do."""
    changes = np.r_[True, np.diff(heights, axis=0).any(axis=1), True]
    rows = np.flatnonzero(changes[:-1] | changes[1:])
    chosen = np.linspace(0, len(rows) - 1, min(len(rows), _MAX_ROWS))
    return np.asarray(rows[chosen.round().astype(int)], float)


def _points(heights: Floats, rows: Floats, columns: Floats) -> Floats:
    """The surface's points at these fractional rows and columns, in units of the shape's size."""
    places = np.array(np.meshgrid(rows, columns, indexing="ij"))
    x, y = (2 * place / (n - 1) - 1 for place, n in zip(places, heights.shape, strict=True))
    return np.stack([x, y, map_coordinates(heights, places, order=1, mode="nearest")], axis=-1)
