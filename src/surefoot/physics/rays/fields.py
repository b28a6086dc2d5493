"""A ray over a height field, followed from cell to cell.

Its height above the surface is linear between the cells' borders and diagonals. Each value is
carried on to the next stretch, so that no ray slips through a seam.
"""

from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Index,
    Mask,
    Real,
    Variable,
    argument,
    clip,
    floor,
    leave_unless,
    loop,
    maximum,
    minimum,
    real,
    table,
    when,
    where,
)
from surefoot.model.geometries import Geometries
from surefoot.physics.layout import Tables
from surefoot.physics.rays import spans
from surefoot.physics.rays.spans import MISS, NOWHERE, THINNEST, Crossing, Ray
from surefoot.physics.vectors import AXES, Vec3

_HEADROOM = 1e-3  # m above and below all heights, where the walk begins and ends


@dataclass(slots=True)
class _Grid:
    first_height: Real
    cells_x: Real
    cells_y: Real


@dataclass(slots=True)
class _Walk:
    i: Real
    j: Real
    distance: Real
    above: Real  # the ray's height over the surface


def tables(forms: Geometries) -> Tables:
    return {
        "field_grids": np.c_[forms.height_start, forms.shape_grid - 1].astype(float),
        "field_heights": forms.field_heights,
        "max_cells_crossed": int(forms.shape_grid.sum(axis=1).max(initial=0)),
    }


def crossing(ray: Ray, geometry: Index | Real, extents: Vec3, far: Real) -> Crossing:
    """Where the ray first goes into the field, which is solid all the way down."""
    top, field = extents.z + _HEADROOM, _Field(ray, table("field_grids", _Grid)[geometry], extents)
    inside = spans.slab(ray, 0, extents.x).within(spans.slab(ray, 1, extents.y))
    inside = inside.within(spans.behind(ray, AXES[2], top))
    start, last = maximum(inside.start.distance, 0), minimum(inside.end.distance, far)
    found = Variable(MISS)
    with when(start <= last):
        walk = Variable(field.begin(start))
        is_side = (inside.start.distance > 0) & (walk.get().above <= 0)
        found.set(where(is_side, inside.start, MISS))
        going = Variable(~is_side)
        for _ in loop(0, argument("max_cells_crossed")):
            leave_unless(going.get().any())
            with when(going.get()):
                hit, onward = field.cross_cell(walk.get(), last)
                found.set(hit)
                walk.set(onward)
                is_buried = (ray.at(onward.distance).z < -top) & (ray.direction.z <= 0)
                has_more = (onward.distance < last) & field.holds(onward) & ~is_buried
                going.set((hit.distance == NOWHERE) & has_more)
    return found.get()


class _Field:
    """A height field, with a ray whose x and y are in cells from the first node."""

    def __init__(self, ray: Ray, grid: _Grid, extents: Vec3) -> None:
        self._grid, self._height = grid, extents.z
        x, y = (2 * maximum(half, THINNEST) for half in (extents.x, extents.y))
        self._per_metre = Vec3.of(grid.cells_x / x, grid.cells_y / y, 1)
        corner = Vec3.of(extents.x, extents.y, 0)
        self._ray = Ray(ray.origin + corner, ray.direction).stretched(self._per_metre)

    def holds(self, walk: _Walk) -> Mask:
        grid = self._grid
        return (walk.i >= 0) & (walk.i < grid.cells_x) & (walk.j >= 0) & (walk.j < grid.cells_y)

    def begin(self, distance: Real) -> _Walk:
        point, grid = self._ray.at(distance), self._grid
        i, j = floor(_within(point.x, grid.cells_x - 1)), floor(_within(point.y, grid.cells_y - 1))
        walk = _Walk(i, j, distance, real(0))
        return _Walk(i, j, distance, self._above(walk, self._corners(walk), distance)[0])

    def cross_cell(self, walk: _Walk, last: Real) -> tuple[Crossing, _Walk]:
        (x, y, _), (dx, dy, _), corners = self._ray.origin, self._ray.direction, self._corners(walk)
        to_x, to_y = (
            where(rate == 0, NOWHERE, (cell + where(rate > 0, 1, 0) - place) / rate)
            for cell, place, rate in ((walk.i, x, dx), (walk.j, y, dy))
        )
        end = maximum(minimum(minimum(to_x, to_y), last), walk.distance)
        diagonal = where(dx == dy, end, ((y - walk.j) - (x - walk.i)) / (dx - dy))
        middle = clip(diagonal, walk.distance, end)
        marks = [(walk.distance, walk.above)]
        marks += [(each, self._above(walk, corners, each)[0]) for each in (middle, end)]
        hit = MISS
        for (before, high), (after, low) in (marks[1:], marks[:2]):  # so that the first one wins
            distance = before + (after - before) * (high / (high - low))
            flat = self._above(walk, corners, (before + after) / 2)[1]
            hit = where((high > 0) & (low <= 0), Crossing(distance, flat), hit)
        i = walk.i + where(to_x <= to_y, where(dx > 0, 1, -1), 0)
        j = walk.j + where(to_x <= to_y, 0, where(dy > 0, 1, -1))
        return hit, _Walk(i, j, *marks[2])

    def _corners(self, walk: _Walk) -> list[Real]:
        """A cell's heights at (i, j), (i, j + 1), (i + 1, j) and (i + 1, j + 1)."""
        pitch, heights = self._grid.cells_y + 1, table("field_heights", Real)
        row = self._grid.first_height + walk.i * pitch + walk.j
        return [self._height * heights[first + k] for first in (row, row + pitch) for k in (0, 1)]

    def _above(self, walk: _Walk, corners: list[Real], distance: Real) -> tuple[Real, Vec3]:
        """How far the ray is above the cell's surface there, and that surface's normal."""
        point, (first, left, right, last) = self._ray.at(distance), corners
        u, v = point.x - walk.i, point.y - walk.j
        rise_x = where(v > u, last - left, right - first)
        rise_y = where(v > u, left - first, last - right)
        normal = Vec3.of(-rise_x, -rise_y, 1).stretched(self._per_metre)
        return point.z - first - u * rise_x - v * rise_y, normal


def _within(place: Real, most: Real) -> Real:
    """From 0 to `most`, even for a NaN."""
    return where(place > 0, minimum(place, most), 0)
