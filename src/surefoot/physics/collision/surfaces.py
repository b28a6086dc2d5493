"""Shapes against height fields, moving planes and meshes.

A shape meets each triangle at the points by which it would meet that triangle's plane. All below a
field's triangle is solid, so nothing falls through. Ridges are handed on, to be met as convex
shapes.
"""

from collections.abc import Iterator
from contextlib import nullcontext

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
from surefoot.physics.collision.bounds import Bounds
from surefoot.physics.collision.convex import Convex, Form
from surefoot.physics.collision.entries import ManifoldPoint, Pair
from surefoot.physics.collision.grid import Grid, Node
from surefoot.physics.collision.mesh import Mesh, inner_radius, middle_of, padding_of
from surefoot.physics.collision.mesh_search import MeshSearch
from surefoot.physics.collision.placed import Placed
from surefoot.physics.collision.shapes import Shapes, as_real
from surefoot.physics.collision.triangle_contacts import (
    SurfacePair,
    TriangleContact,
    centre_of,
    core_point,
)
from surefoot.physics.features import Features
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.own_list import OwnList
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import Vec3

# In cells. Triangles overlap by `_SEAM`, so that rounding leaves no crack between them. The seams
# are moved off the grid lines, where things are often put down and would be carried twice.
_SEAM, _SEAM_SHIFT = 1e-4, (3.1e-4, 7.3e-4)


class Surfaces:
    def __init__(
        self, placed: Placed, kinematics: Kinematics, timing: Timing, features: Features
    ) -> None:
        self._placed, self._convex, self._kinematics = placed, placed.convex, kinematics
        self._timing, self._features = timing, features
        self._has_fields = not features.families.isdisjoint({"plane", "heightfield"})
        self._has_meshes = "mesh" in features.families
        self.on_triangles = OwnList(TriangleContact)
        self.time_limit = scratch(Real)  # s, until a shape may have gone beyond the cells searched

    @staticmethod
    def tables(layout: Layout) -> Tables:
        rows, touching = layout.paired_shapes, layout.touching
        surfaces = np.flatnonzero(touching.is_surface[rows])
        surfaces = surfaces[np.argsort(is_mesh := touching.is_mesh[rows[surfaces]], kind="stable")]
        which, shape = np.nonzero(touching.allows(rows[surfaces, None], rows))
        return {
            "surface_pairs": len(shape),
            "field_pairs": int((which < (~is_mesh).sum()).sum()),  # those of meshes follow
            "surface_table": np.c_[surfaces[which], shape],
        }

    @staticmethod
    def rows() -> Iterator[Index]:
        """Visit the rows of `Placed` that the search reads."""
        for number in loop(0, argument("surface_pairs") * 2):
            yield table("surface_table", Index)[number]

    @function
    def search(self, ridges: OwnList[Pair]) -> None:
        fields, meshes = argument("field_pairs"), argument("surface_pairs")
        for rows, field in self._pairs(0, fields) if self._has_fields else ():
            self._search_field(rows, field, ridges)
        for rows, field in self._pairs(fields, meshes) if self._has_meshes else ():
            self._search_mesh(rows, field, ridges)

    def _pairs(self, start: Index | int, stop: Index) -> Iterator[tuple[SurfacePair, Convex]]:
        """Visit each pair and its surface, for the worlds that have both shapes."""
        for number in loop(start, stop):
            rows = table("surface_table", SurfacePair)[number]
            has_both = self._convex[rows.surface].is_present & self._convex[rows.shape].is_present
            with when(has_both) if self._features.has_variants else nullcontext():
                yield rows, detach(self._convex[rows.surface])

    @function
    def measure(self, contacts: OwnList[ManifoldPoint]) -> None:
        """Start the list of contacts with those on triangles."""
        contacts.resize(self.on_triangles.count)
        for row, contact in self.on_triangles:
            field = self._convex[contact.surface]
            shape = self._convex[contact.shape].seen_from(field)
            base, normal = self._plane(field, contact)
            unit = table("points", Vec3)[maximum(contact.point, 0)]
            core, radius = core_point(shape, unit, base, normal, self._features), shape.radius
            if self._has_meshes:
                radius += where(field.is_a(Form.MESH), padding_of(shape), 0)
                core = where(contact.point < 0, middle_of(shape), core)
                radius = where(contact.point < 0, inner_radius(shape), radius)
            depth = radius - normal.dot(core - base)
            if self._has_meshes:  # a mesh has a far side, so it is met halfway like a convex shape
                radius -= where(field.is_a(Form.MESH), depth / 2, 0)
            point = field.centre + field.axes @ (core - radius * normal)
            contacts.entries[row] = ManifoldPoint(
                point, depth, field.axes @ normal, real(1), contact.surface, contact.shape
            )

    def _plane(self, field: Convex, contact: TriangleContact) -> tuple[Vec3, Vec3]:
        """A point and the normal of a contact's triangle."""
        if not self._has_meshes:
            return Grid(field).triangle(contact.cell, contact.is_upper > 0)
        is_mesh = field.is_a(Form.MESH)
        triangle = Mesh(field).triangle(where(is_mesh, contact.cell.i, 0))
        base, normal = triangle.corners.x, (2 * contact.is_upper - 1) * triangle.normal
        if not self._has_fields:
            return base, normal
        of_grid = Grid(field).triangle(contact.cell, contact.is_upper > 0)
        return where(is_mesh, base, of_grid[0]), where(is_mesh, normal, of_grid[1])

    def _relative(self, rows: SurfacePair, field: Convex) -> Convex:
        """The shape in the field's frame. Its slack grows to cover the field's own motion."""
        shape, h = detach(self._convex[rows.shape]).seen_from(field), detach(self._timing.reach)
        rigid = table("placed_rigid", Index)[rows.surface]
        spin = detach(self._kinematics.velocity[rigid].angular).length
        drift = field.slack + field.travel.length
        shape.slack += drift + h * spin * (shape.centre.length + shape.reach)
        return shape

    def _limit_time(self, share: Real, most: Real | float) -> None:
        """Limit the part to this `share` of the time of a shape's travel, if below `most`."""
        limit = minimum(share * detach(self._timing.reach), self.time_limit[0])
        self.time_limit[0] = where(share < most, limit, self.time_limit[0])

    def _search_mesh(self, rows: SurfacePair, field: Convex, ridges: OwnList[Pair]) -> None:
        shape, geometry = self._relative(rows, field), self._placed.geometry(rows.shape)
        search = MeshSearch(rows, field, shape, geometry, self._features)
        timing = self._timing
        lead, planned, reach = map(detach, (timing.lead, timing.planned, timing.reach))
        reach = maximum(reach, 1e-12)
        share = search.run(self.on_triangles, ridges, lead / reach)
        self._limit_time(share, maximum(planned / reach, 1))

    def _search_field(self, rows: SurfacePair, field: Convex, ridges: OwnList[Pair]) -> None:
        grid, shape = Grid(field), self._relative(rows, field)
        # A point is listed with the triangles round it, so it must not go far beyond them.
        clearance = shape.centre.z - shape.reach - shape.radius - field.extents.z
        stride = maximum(maximum(minimum(grid.cell.i, grid.cell.j), shape.radius), clearance)
        distance = shape.travel.length
        share = where(grid.is_bounded & (distance > stride), stride / distance, 1)
        self._limit_time(share, 1)
        shape.travel = share * shape.travel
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

    def _search_points(self, rows: SurfacePair, grid: Grid, shape: Convex, top: Real) -> None:
        x, y, z = shape.semi_axes(self._features)
        margin = shape.travel.length + shape.slack
        spread = maximum(maximum(x, y), z) + shape.radius + margin
        around = Vec3(spread, spread, spread)
        for point in Shapes.points(self._placed.geometry(rows.shape)):
            unit = table("points", Vec3)[point]
            centre = centre_of(shape, unit, self._features)
            with when(centre.z - spread < top):
                for cell in grid.nodes(centre - around, centre + around, as_cells=True):
                    for half in loop(0, 2):
                        is_upper = half.to_real() > 0
                        with when(self._holds(grid, shape, unit, cell, is_upper)):
                            ends = rows.to_reals()
                            found = TriangleContact(*ends, as_real(point), half.to_real(), cell)
                            self.on_triangles.append(found)

    def _holds(self, grid: Grid, shape: Convex, unit: Vec3, cell: Node, is_upper: Mask) -> Mask:
        """Whether a shape's point is over this triangle, and may reach it in the part."""
        base, normal = grid.triangle(cell, is_upper)
        core = core_point(shape, unit, base, normal, self._features)
        height = normal.dot(core - base)
        # A point belongs to the triangle that it faces. Once a shape is buried, all triangles must
        # agree on where it is, and it belongs to the one above.
        centre = centre_of(shape, unit, self._features)
        facing = core - maximum(height, 0) * normal
        place = grid.place(where(normal.dot(centre - base) < 0, centre, facing))
        u, v = place.i - cell.i + _SEAM_SHIFT[0], place.j - cell.j + _SEAM_SHIFT[1]
        less, more = where(is_upper, u, v), where(is_upper, v, u)
        inside = (less > -_SEAM) & (less < more + _SEAM) & (more < 1 + _SEAM)
        inside = (inside & grid.is_bounded) | (is_upper & ~grid.is_bounded)
        return inside & (height - shape.radius < shape.advance(-normal))

    def _search_ridges(
        self, rows: SurfacePair, grid: Grid, low: Vec3, high: Vec3, ridges: OwnList[Pair]
    ) -> None:
        for node in grid.nodes(low, high, as_cells=False):
            for ridge, is_convex in grid.ridges(node):
                with when(is_convex):
                    start, end = grid.ends(ridge)
                    near = maximum(start.z, end.z) > low.z
                    near = near & (start.x < high.x) & (start.y < high.y)
                    with when(near & (end.x > low.x) & (end.y > low.y)):
                        ridges.append(Pair(*rows.to_reals(), real(-1), ridge))
