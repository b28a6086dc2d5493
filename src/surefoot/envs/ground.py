"""The height of the ground, for a task's traced methods."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cached_property, reduce
from typing import Any

import numpy as np

from surefoot.checks import Floats
from surefoot.compiler import Mask, Real, floor, maximum, minimum, real, where
from surefoot.context import temporarily
from surefoot.envs.tables import shared_table
from surefoot.errors import ArgumentError, TraceError
from surefoot.geometry.pose import Pose
from surefoot.model.analysis.shapes import placed_shape
from surefoot.model.default_pose import body_poses
from surefoot.model.model import Model
from surefoot.physics.collision import grid
from surefoot.physics.layout import Layout
from surefoot.simulation.functions import traced_inputs

_NOWHERE = -1e30  # the height of a field beyond its border
_LEVEL = 1e-6  # rad by which a wall or an upright field may be off
_HEIGHTS, _EXTENTS = shared_table("grid_heights"), shared_table("grid_extents")


class Ground:
    """A model's static height fields, its static planes that face up, and its soil as z = 0."""

    def __init__(self, model: Model) -> None:
        self._model, self._is_read = model, False
        self._has_variants = bool(model.nspare or model.shape_geometry.any())

    def in_use(self) -> AbstractContextManager[None]:
        """Within this block, `ground_height` reads this ground."""
        return temporarily(_current, self)

    def height(self, x: Real, y: Real) -> Real:
        self._is_read = True
        surfaces = [self._surface_height(shape, x, y) for shape in self._poses]
        heights, covering = zip(*surfaces, *[(real(0), real(0))] * self._model.nsoil, strict=True)
        if len(heights) == 1:
            return real(heights[0])
        highest = reduce(maximum, covering)
        return where(highest > _NOWHERE, real(highest), real(reduce(maximum, heights)))

    def require_unmoved(self, randomised: Collection[str]) -> None:
        """Refuse a randomised parameter that would move the ground without `height` following.

        It follows a surface's `shape_offset` and `shape_size`, and the choice among variants.
        """
        if not self._is_read:
            return
        fixed = ["shape_orientation", *["shape_geometry"] * (not self._has_variants)]
        if self._model.shape_body[list(self._poses)].any():
            fixed += ["body_offset", "body_orientation"]
        for name in (name for name in fixed if name in randomised):
            raise ArgumentError(f"ground_height cannot follow a randomised {name}")

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self._model)

    @cached_property
    def _poses(self) -> dict[int, tuple[Pose, Pose]]:
        """For each surface, the pose of its body and its own."""
        model, touching, bodies = self._model, self._layout.touching, body_poses(self._model)
        is_touched = touching.has_partner(np.ones(model.nshape, bool))
        poses = {}
        for shape in np.flatnonzero(touching.is_ground & is_touched):
            body = bodies[model.shape_body[shape]]
            pose = placed_shape(model, int(shape), body).pose
            up = pose.matrix[:, 2]
            if model.shape_types[shape] == "heightfield" and np.abs(up - [0, 0, 1]).max() > _LEVEL:
                raise ArgumentError(
                    f"ground_height needs upright height fields, but shape {shape} is tilted; "
                    "add a slope to its heights instead"
                )
            if up[2] > _LEVEL:
                poses[int(shape)] = body, pose
        if not poses and not model.nsoil:
            raise ArgumentError(
                f"ground_height finds no static plane or height field to stand on in {model.name!r}"
            )
        return poses

    @cached_property
    def _extents(self) -> Floats:
        """For each geometry: where it begins in `_HEIGHTS`, and its cells along x and y."""
        return np.asarray(grid.tables(self._layout)["grid_extents"])[:, :3]

    def _grid(self, shape: int) -> tuple[Any, Mask | None]:
        """The `_extents` of a surface's geometry in this world, and whether the world lacks it."""
        model = self._model
        if not self._has_variants:
            return self._extents[shape].tolist(), None
        choice = floor(traced_inputs("params", (model.nshape,), "shape_geometry")[shape] + 0.5)
        row = where((choice > 0) & (choice <= model.nspare), model.nshape - 1 + choice, shape)
        first, across, along, is_field = (_EXTENTS[4 * row + k] for k in range(4))
        is_own_type = (is_field > 0) if model.shape_types[shape] == "heightfield" else is_field == 0
        return (first, across, along), (choice < 0) | (choice > model.nspare) | ~is_own_type

    def _surface_height(self, shape: int, x: Real, y: Real) -> tuple[Real, ...]:
        """One surface's height in two forms. Beyond its border: the edge's, and `_NOWHERE`."""
        extents, is_absent = self._grid(shape)
        found = self._if_present(shape, x, y, extents)
        return found if is_absent is None else tuple(where(is_absent, _NOWHERE, x) for x in found)

    def _if_present(self, shape: int, x: Real, y: Real, extents: Any) -> tuple[Real, Real]:
        model, (body, pose) = self._model, self._poses[shape]
        offset, size = (
            traced_inputs("params", (model.nshape, 3), name)[shape]
            for name in ("shape_offset", "shape_size")
        )
        origin = body.position + body.matrix @ offset
        local = np.array([x - origin[0], y - origin[1]]) @ pose.matrix[:2]
        if model.shape_types[shape] == "plane":
            height = origin[2] - local[2] / pose.matrix[2, 2]
            return height, height
        # Clipped so that even a NaN picks one of this field's rows.
        start, nx, ny = extents[0], extents[1] + 1, extents[2] + 1
        i, j = (
            minimum(maximum((local[k] / size[k] + 1) * (cells / 2), 0), cells)
            for k, cells in enumerate((nx - 1, ny - 1))
        )
        first_i, first_j = minimum(floor(i), nx - 2), minimum(floor(j), ny - 2)
        u, v, row = i - first_i, j - first_j, start + first_i * ny + first_j
        is_upper = v > u
        first, side, last = (_HEIGHTS[row + step] for step in (0, where(is_upper, 1, ny), ny + 1))
        rise = where(is_upper, v, u) * (side - first) + where(is_upper, u, v) * (last - side)
        height = origin[2] + size[2] * (first + rise)
        is_inside = (abs(local[0]) <= size[0]) & (abs(local[1]) <= size[1])
        return height, where(is_inside, height, _NOWHERE)


_current: ContextVar[Ground] = ContextVar("ground")


def ground_height(x: Any, y: Any) -> Any:
    """Get the height of the highest ground at a point, with its gradient.

    It works in a task's `reset`, and in its methods that take a world. Beyond the edge of a height
    field, and with no other ground, it gives the height at that edge.

    Args:
        x: In m, in the world's frame: a number, a traced value or an array of them.
        y: Likewise. It broadcasts against `x`.

    Returns:
        The world z in m, in the shape of `x` and `y`.
    """
    if (ground := _current.get(None)) is None:
        raise TraceError(
            "ground_height works only in a task's reset and in its methods that take a world; "
            "elsewhere use Terrain.height"
        )
    return np.frompyfunc(lambda *point: ground.height(*map(real, point)), 2, 1)(x, y)
