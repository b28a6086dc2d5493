"""Find the triangles and the ridges of a mesh that one shape may touch.

As on a height field, each point of the shape belongs to the triangle that it faces, so a flat
stretch is one plane however it is cut. The ridges are handed on, to be met as convex shapes.
"""

from dataclasses import dataclass, replace

from surefoot.compiler import (
    Index,
    Mask,
    Real,
    Variable,
    all_of,
    function,
    maximum,
    minimum,
    nowhere,
    own_loop,
    real,
    table,
    when,
    where,
)
from surefoot.geometry.creases import FLAT_ANGLE
from surefoot.physics.collision import mesh_tree
from surefoot.physics.collision.bounds import Bounds
from surefoot.physics.collision.convex import BEHIND, Convex, Form
from surefoot.physics.collision.entries import Pair
from surefoot.physics.collision.grid import PEAK, Node, Ridge
from surefoot.physics.collision.mesh import (
    Mesh,
    Triangle,
    cone_slack,
    inner_radius,
    middle_of,
    padding_of,
    thickness_of,
    tolerance,
)
from surefoot.physics.collision.shapes import Shapes, as_real
from surefoot.physics.collision.triangle_contacts import SurfacePair, TriangleContact, core_point
from surefoot.physics.features import Features
from surefoot.physics.own_list import OwnList
from surefoot.physics.vectors import TINY, Vec3

_SUNK = 1e-3  # m: how deep a point may be in one triangle of a concave fold, and meet the other
_SHARP = -0.5  # a convex fold beyond this is an edge that a shape can hang over
_FAR = 1e30  # m


@dataclass(slots=True)
class _Nearest:
    distance: Real  # from the shape's middle
    row: Real
    is_front: Real


class MeshSearch:
    """The shape is in the mesh's frame, and nothing here is differentiated."""

    def __init__(
        self,
        rows: SurfacePair,
        field: Convex,
        shape: Convex,
        geometry: Index | Real,
        features: Features,
    ) -> None:
        self._rows, self._mesh, self._features = rows, Mesh(field), features
        self._shape = replace(shape, radius=shape.radius + padding_of(shape))
        self._geometry = geometry
        self._middle, turn = middle_of(shape), field.axes.transposed @ shape.turn
        self._shape.turn = turn
        self._travel = shape.travel + turn.cross(self._middle - shape.centre)  # of the middle

    @function
    def run(
        self, on_triangles: OwnList[TriangleContact], ridges: OwnList[Pair], lead: Real
    ) -> Real:
        """Add to both lists, and return the share of the shape's travel that the part may last.

        The shape has come the share `lead` of that travel since the part began.
        """
        mesh, thickness, share = self._mesh, thickness_of(self._shape), Variable(real(1e9))
        with when(self._travel.length > thickness / 4):
            # The middle's own path is enough, with room for the solve to bend it.
            start, end = self._middle - lead * self._travel, self._middle + self._travel
            near = mesh_tree.near_segment(start, end, thickness + self._travel.length / 2)
            for row in mesh_tree.rows(mesh.roots.triangles, mesh.field.extents, near):
                own = self._share_before(mesh.triangle(row), start, thickness)
                share.set(minimum(own, share.get()))
        self._shape.travel = minimum(share.get(), 1) * self._shape.travel
        with when(self._search_triangles(on_triangles)):
            self._search_ridges(ridges)
        return share.get()

    def _swept_box(self) -> mesh_tree.BoxTest:
        """A test of whether a box meets the moving shape, on the mesh's axes and the shape's."""
        shape, bounds = self._shape, Bounds.swept_by(self._shape)
        middle = shape.centre + ((1 - BEHIND) / 2) * shape.travel
        padding = shape.radius + shape.slack + tolerance(shape.centre)
        sweeps = ((1 + BEHIND) / 2) * abs(shape.axes.transposed @ shape.travel)
        widths = shape.extents + sweeps + Vec3(padding, padding, padding)

        def test(centre: Vec3, half: Vec3) -> Mask:
            return bounds.overlaps(Bounds(centre - half, centre + half)) & all_of(
                abs(axis.dot(centre - middle)) <= abs(axis).dot(half) + width
                for axis, width in zip(shape.axes, widths, strict=True)
            )

        return test

    def _share_before(self, triangle: Triangle, start: Vec3, thickness: Real) -> Real:
        """The share of the travel for which the shape's middle stays on its side of a triangle.

        The middle decides which side the shape touches, so it must not cross within a part.
        """
        height, normal = triangle.height(start), triangle.normal
        closing = where(height < 0, 1, -1) * normal.dot(self._travel)
        support = self._support(normal)
        allowed = maximum(abs(height) - support / 2, maximum(abs(height) / 2, thickness / 4))
        return allowed / maximum(closing, 1e-12)

    def _search_triangles(self, on_triangles: OwnList[TriangleContact]) -> Mask:
        """List the shape's points on triangles, and return where any triangle is near."""
        shape, mesh, start = self._shape, self._mesh, on_triangles.count
        nearest = Variable(_Nearest(real(_FAR), real(0), real(0)))
        widest = shape.slack + shape.travel.length
        for row in mesh_tree.rows(mesh.roots.triangles, mesh.field.extents, self._swept_box()):
            triangle = mesh.triangle(row)
            above = triangle.height(self._middle)
            with when(abs(triangle.height(shape.centre)) - self._support(triangle.normal) < widest):
                distance = Vec3.of(above, triangle.outside(self._middle), 0).length
                own = _Nearest(distance, row, where(above < 0, 0, 1))
                nearest.set(where(distance < nearest.get().distance, own, nearest.get()))
                folds = mesh.folds(row, above >= 0)
                for point in Shapes.points(self._geometry):
                    found, unit = self._contact(as_real(point), own), table("points", Vec3)[point]
                    self._try(found, unit, triangle, folds, on_triangles, start)
        # In a deep overlap a ridge may admit no normal. The inner ball then supports the shape.
        with when((nearest.get().distance < inner_radius(shape)) & ~shape.is_a(Form.SPHERE)):
            on_triangles.append(self._contact(real(-1), nearest.get()))
        return nearest.get().distance < _FAR

    def _contact(self, point: Real, on: _Nearest) -> TriangleContact:
        return TriangleContact(*self._rows.to_reals(), point, on.is_front, Node(on.row, real(0)))

    def _try(
        self,
        found: TriangleContact,
        unit: Vec3,
        triangle: Triangle,
        folds: Vec3,
        on_triangles: OwnList[TriangleContact],
        start: Real,
    ) -> None:
        """List `found` if the triangle holds the point and no coplanar one has listed it already.

        This shape's earlier entries begin at row `start`.
        """
        shape, mesh, above = self._shape, self._mesh, abs(triangle.height(self._middle))
        normal, base = (2 * found.is_upper - 1) * triangle.normal, triangle.corners.x
        core = core_point(shape, unit, base, normal, self._features)
        height = normal.dot(core - base)
        with when(height - shape.radius < shape.advance(-normal)):
            # A buried point belongs to the triangle that it went through, as seen from the middle.
            back = (height / minimum(height - above, -TINY)) * (self._middle - core)
            place = core + where(height < 0, back, -height * normal)
            with when(self._holds(triangle, folds, place, height)):
                is_known = Variable(nowhere())
                for k in own_loop(on_triangles.count - start):
                    earlier = on_triangles.entries[start + k.to_real()]
                    with when((earlier.point == found.point) & ~is_known.get()):
                        other = mesh.triangle(earlier.cell.i)
                        is_level = abs(other.height(place)) < 2 * tolerance(place)
                        is_known.set(is_level & (other.normal.cross(normal).length < FLAT_ANGLE))
                with when(~is_known.get()):  # noqa: SIM117
                    with when(~mesh.hides(triangle.well_inside(place), self._middle)):
                        on_triangles.append(found)

    def _support(self, direction: Vec3) -> Real:
        """An upper bound on how far the shape reaches from its centre along `direction`."""
        shape = self._shape
        return shape.radius + abs(shape.axes.transposed @ direction).dot(shape.extents)

    def _holds(self, triangle: Triangle, folds: Vec3, place: Vec3, height: Real) -> Mask:
        """Whether `place` is on the triangle. Triangles overlap, so rounding leaves no crack."""
        shape = self._shape
        seam = tolerance(place) + FLAT_ANGLE * abs(height)
        # A triangle goes on behind a concave fold, for a point that is in both or on its way.
        behind = _SUNK + where(height < shape.radius, maximum(-height, 0), 2 * shape.travel.length)
        # Just under a sharp edge, the way out is past that edge, and its ridge gives the contact.
        under = maximum(-height - _SUNK / 2, 0) / 10
        is_held = all_of(
            inset + seam + maximum(fold, 0) * behind > where(fold < _SHARP, under, 0)
            for inset, fold in zip(triangle.insets(place), folds, strict=True)
        )
        # Edges that are moved outwards would meet far beyond the tip of a sliver.
        found = Variable(nowhere())
        with when(is_held):
            most = maximum(maximum(folds.x, folds.y), maximum(folds.z, 0))
            found.set(triangle.outside(place) < 2 * (seam + most * behind))
        return found.get()

    def _search_ridges(self, ridges: OwnList[Pair]) -> None:
        mesh, is_near = self._mesh, self._swept_box()
        for row in mesh_tree.rows(mesh.roots.ridges, mesh.field.extents, is_near):
            start, span = mesh.ridge(row)
            with when(is_near(start + 0.5 * span, 0.5 * abs(span))):  # noqa: SIM117
                with when(self._faces(row, start, span)):
                    ends = self._rows.to_reals()
                    number = where(span.dot(span) > 0, 0, PEAK)
                    ridges.append(Pair(*ends, real(-1), Ridge(Node(row, real(0)), number)))

    def _faces(self, row: Real, start: Vec3, span: Vec3) -> Mask:
        """Whether the core reaches into the ridge's Voronoi region, as `Mesh.admits` will ask."""
        shape, along = self._shape, span.normalised()
        apart = shape.centre - start
        widest = shape.radius + shape.slack + shape.travel.length
        slack = 2 * (cone_slack(shape, shape.travel.length) * widest + tolerance(start))

        def least(way: Vec3) -> Real:
            return way.dot(apart) - abs(shape.axes.transposed @ way).dot(shape.extents)

        is_facing = (least(-along) < slack) & (least(along) < span.length + slack)
        for vertex in self._mesh.neighbours(row):
            away = vertex - start - along.dot(vertex - start) * along
            is_facing &= least(away) < slack * away.length
        return is_facing
