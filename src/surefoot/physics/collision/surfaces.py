"""Shapes against height fields and moving planes.

A shape meets each triangle at the points by which it would meet that triangle's plane. All below a
triangle is solid, so nothing falls through. Ridges are handed on, to be met as convex shapes.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Index,
    Mask,
    Real,
    Variable,
    argument,
    detach,
    function,
    loop,
    maximum,
    minimum,
    real,
    scratch,
    table,
    when,
    where,
)
from surefoot.physics.collision import shapes
from surefoot.physics.collision.bounds import Bounds
from surefoot.physics.collision.convex import Convex, Form
from surefoot.physics.collision.entries import ManifoldPoint, Pair
from surefoot.physics.collision.grid import Grid, Node
from surefoot.physics.collision.placed import Placed
from surefoot.physics.collision.shapes import Height, Shapes
from surefoot.physics.features import Features
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.own_list import OwnList
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import Vec3

# In cells. Triangles overlap by `_SEAM`, so that rounding leaves no crack between them. The seams
# are moved off the grid lines, where things are often put down and would be carried twice.
_SEAM, _SEAM_SHIFT = 1e-4, (3.1e-4, 7.3e-4)


@dataclass(slots=True)
class _Rows:
    surface: Index
    shape: Index


@dataclass(slots=True)
class _Foothold:
    surface: Real
    shape: Real
    point: Real  # a row of the table "points"
    is_upper: Real
    cell: Node


class Surfaces:
    def __init__(
        self, placed: Placed, kinematics: Kinematics, timing: Timing, features: Features
    ) -> None:
        self._convex, self._kinematics = placed.convex, kinematics
        self._timing, self._features = timing, features
        self.footholds = OwnList(_Foothold)
        self.time_limit = scratch(Real)  # s, until a shape may have gone beyond the cells searched

    @staticmethod
    def tables(layout: Layout) -> Tables:
        rows, touching = layout.paired_shapes, layout.touching
        surfaces = np.flatnonzero(touching.is_surface[rows])
        which, shape = np.nonzero(touching.allows(rows[surfaces, None], rows))
        return {"surface_pairs": len(shape), "surface_table": np.c_[surfaces[which], shape]}

    @staticmethod
    def rows() -> Iterator[Index]:
        """Visit those of `Placed` that it reads."""
        for number in loop(0, argument("surface_pairs") * 2):
            yield table("surface_table", Index)[number]

    @function
    def search(self, ridges: OwnList[Pair]) -> None:
        for number in loop(0, argument("surface_pairs")):
            rows = table("surface_table", _Rows)[number]
            field = detach(self._convex[rows.surface])
            grid = Grid(field, rows.surface.to_real())
            shape = self._relative(rows, grid)
            bounds = Bounds.swept_by(shape)
            low, high = bounds.low, bounds.high
            with when(low.z < field.extents.z):
                top = Variable(real(-1e30))
                for node in grid.nodes(low, high, as_cells=False):
                    top.set(maximum(grid.point(node).z, top.get()))
                with when(low.z < top.get()):
                    self._search_points(rows, grid, shape, top.get())
                    if "heightfield" in self._features.families:
                        self._search_ridges(rows, grid, low, high, ridges)

    @function
    def measure(self, contacts: OwnList[ManifoldPoint]) -> None:
        """Begin the list of contacts."""
        contacts.resize(self.footholds.count)
        for row, foothold in self.footholds:
            field = self._convex[foothold.surface]
            shape = self._convex[foothold.shape].seen_from(field)
            base, normal = Grid(field, foothold.surface).triangle(
                foothold.cell, foothold.is_upper > 0
            )
            core = self._core_point(shape, table("points", Vec3)[foothold.point], base, normal)
            depth = shape.radius - normal.dot(core - base)
            point = field.centre + field.axes @ (core - shape.radius * normal)
            contacts.entries[row] = ManifoldPoint(
                point, depth, field.axes @ normal, real(1), foothold.surface, foothold.shape
            )

    def _relative(self, rows: _Rows, grid: Grid) -> Convex:
        """The shape in the field's frame, with the field's motion, for as far as it may go."""
        field, h = grid.field, detach(self._timing.reach)
        shape = detach(self._convex[rows.shape]).seen_from(field)
        rigid = table("placed_rigid", Index)[rows.surface]
        spin = detach(self._kinematics.velocity[rigid].angular).length
        shape.slack += (
            field.slack + field.travel.length + h * spin * (shape.centre.length + shape.reach)
        )
        # A point is listed with the triangles round it, so it must not go far beyond them.
        clearance = shape.centre.z - shape.reach - shape.radius - field.extents.z
        stride = maximum(maximum(minimum(grid.cell.i, grid.cell.j), shape.radius), clearance)
        distance = shape.travel.length
        share = where(grid.is_bounded & (distance > stride), stride / distance, 1)
        self.time_limit[0] = where(
            share < 1, minimum(share * h, self.time_limit[0]), self.time_limit[0]
        )
        shape.travel = share * shape.travel
        return shape

    def _search_points(self, rows: _Rows, grid: Grid, shape: Convex, top: Real) -> None:
        # A curved shape's points lie somewhere round a centre, depending on the triangle.
        semi_axes = shape.semi_axes(self._features)
        margin = shape.travel.length + shape.slack
        spread = maximum(maximum(semi_axes.x, semi_axes.y), semi_axes.z) + shape.radius + margin
        around = Vec3(spread, spread, spread)
        for point in Shapes.points(table("placed_shape", Index)[rows.shape]):
            unit = table("points", Vec3)[point]
            centre = shape.centre + shape.axes @ shape.span(unit, self._features)
            with when(centre.z - spread < top):
                for cell in grid.nodes(centre - around, centre + around, as_cells=True):
                    for half in loop(0, 2):
                        is_upper = half.to_real() > 0
                        with when(self._holds(grid, shape, unit, cell, is_upper)):
                            surface, own = rows.surface.to_real(), rows.shape.to_real()
                            found = _Foothold(surface, own, point.to_real(), half.to_real(), cell)
                            self.footholds.append(found)

    def _holds(self, grid: Grid, shape: Convex, unit: Vec3, cell: Node, is_upper: Mask) -> Mask:
        base, normal = grid.triangle(cell, is_upper)
        core = self._core_point(shape, unit, base, normal)
        height = normal.dot(core - base)
        # A point belongs to the triangle that it faces. Once a shape is buried, all triangles must
        # agree on where it is, and it belongs to the one above.
        centre = shape.centre + shape.axes @ shape.span(unit, self._features)
        facing = core - maximum(height, 0) * normal
        place = grid.place(where(normal.dot(centre - base) < 0, centre, facing))
        u, v = place.i - cell.i + _SEAM_SHIFT[0], place.j - cell.j + _SEAM_SHIFT[1]
        less, more = where(is_upper, u, v), where(is_upper, v, u)
        inside = (less > -_SEAM) & (less < more + _SEAM) & (more < 1 + _SEAM)
        inside = (inside & grid.is_bounded) | (is_upper & ~grid.is_bounded)
        return inside & (height - shape.radius < shape.advance(-normal))

    def _search_ridges(
        self, rows: _Rows, grid: Grid, low: Vec3, high: Vec3, ridges: OwnList[Pair]
    ) -> None:
        for node in grid.nodes(low, high, as_cells=False):
            for ridge, is_convex in grid.ridges(node):
                with when(is_convex):
                    start, end = grid.ends(ridge)
                    near = (
                        (maximum(start.z, end.z) > low.z) & (start.x < high.x) & (start.y < high.y)
                    )
                    with when(near & (end.x > low.x) & (end.y > low.y)):
                        ends = rows.surface.to_real(), rows.shape.to_real()
                        ridges.append(Pair(*ends, real(-1), ridge))

    def _core_point(self, shape: Convex, unit: Vec3, base: Vec3, normal: Vec3) -> Vec3:
        local = unit.stretched(shape.extents)
        if "curved" in self._features.families:
            height = Height(normal.dot(shape.centre - base), shape.axes.transposed @ normal)
            local = where(
                shape.is_a(Form.CYLINDER), shapes.on_cap(unit, shape.extents, height), local
            )
            local = where(
                shape.is_a(Form.ELLIPSOID), shapes.on_ellipsoid(shape.extents, height), local
            )
        return shape.centre + shape.axes @ local
