"""A height field's triangles. A plane that moves is a field of one flat triangle without bounds.

A cell is split along the diagonal from node (i, j) to node (i + 1, j + 1).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from surefoot.checks import Floats
from surefoot.compiler import (
    Mask,
    Real,
    Variable,
    floor,
    loop,
    maximum,
    minimum,
    own_loop,
    table,
    where,
)
from surefoot.model.geometries import Geometries
from surefoot.physics.collision.convex import Convex, Form
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.vectors import ZERO, Components, Mat3, Vec3

# A node's ridges go to these nodes. The last one has no length, and is the node as a peak.
_RIDGES = ((1, 0), (0, 1), (1, 1), (0, 0))
PEAK = len(_RIDGES) - 1
_AROUND = ((1, 0), (1, 1), (0, 1), (-1, 0), (-1, -1), (0, -1))
_SIDES = (((1, 1), (0, -1)), ((1, 1), (-1, 0)), ((1, 0), (0, 1)))  # of the first three ridges
_FLAT = 1e-6  # as a share of the greatest height: a smaller fold is only rounding
CONE_SLACK = 0.02  # rad by which a ridge's normal may lean over a neighbouring triangle


@dataclass(slots=True)
class Node(Components[Real]):
    i: Real
    j: Real


@dataclass(slots=True)
class Ridge:
    """A convex edge or a peak, which can poke into a shape between the shape's points."""

    node: Node  # that of a mesh has its row in `i`
    number: Real  # of `_RIDGES`, or −1 for no ridge

    @property
    def is_edge(self) -> Mask:
        return self.number < PEAK

    def as_capsule(self, field: Convex, start: Vec3, end: Vec3) -> Convex:
        """As a capsule of radius zero, in the world. Its ends are in the field's frame."""
        is_edge = self.is_edge
        z = where(is_edge, field.axes @ (end - start).normalised(), field.axes.z)
        x, half = z.perpendicular(), where(is_edge, (end - start).length / 2, 0)
        return replace(
            field,
            centre=field.centre + field.axes @ (0.5 * (start + end)),
            extents=Vec3.of(0, 0, half),
            form=where(is_edge, float(Form.CAPSULE), float(Form.SPHERE)),
            axes=Mat3(x, z.cross(x), z),
            reach=half,
        )


@dataclass(slots=True)
class _Extent:
    first_height: Real
    last: Node
    is_bounded: Real


def tables(layout: Layout) -> Tables:
    forms = Geometries.of(layout.model)
    extents = np.tile([0.0, 1, 1, 0], (max(1, len(forms)), 1))
    folds = [np.zeros(4)]  # the flat cell comes first
    for shape in np.flatnonzero(forms.shape_grid[:, 0]):
        start, counts = forms.height_start[shape], forms.shape_grid[shape]
        extents[shape] = 4 + start, *(counts - 1), 1
        folds.append(_folds(forms.field_heights[start : start + counts.prod()].reshape(counts)))
    return {
        "grid_extents": extents,
        "grid_heights": np.r_[np.zeros(4), forms.field_heights],
        "grid_folds": np.concatenate(folds),
        "ridge_ends": np.array(_RIDGES, float),
        "ridge_sides": np.array([*(sides * 3 for sides in _SIDES), _AROUND], float),
    }


def _folds(heights: Floats) -> Floats:
    """For each node, a bit for each of its ridges that is convex. The border has none."""
    padded, (nx, ny) = np.pad(heights, 1, constant_values=np.nan), heights.shape

    def at(i: int, j: int) -> Floats:
        return padded[1 + i : 1 + i + nx, 1 + j : 1 + j + ny]

    ends = zip(_RIDGES, _SIDES, strict=False)
    convex = [heights + at(*end) - at(*left) - at(*right) > _FLAT for end, (left, right) in ends]
    arriving = [np.roll(each, end, (0, 1)) for each, end in zip(convex, _RIDGES, strict=False)]
    bits = [*convex, np.sum(convex + arriving, axis=0) > 2]
    return np.ravel(np.sum([2.0**k * bit for k, bit in enumerate(bits)], axis=0))


class Grid:
    """Everything is in the field's own frame, unless stated otherwise."""

    def __init__(self, field: Convex) -> None:
        self.field, self._extent = field, table("grid_extents", _Extent)[field.hull]
        self.is_bounded = self._extent.is_bounded > 0
        self._half = Vec3(*(where(self.is_bounded, maximum(x, 1e-9), 1) for x in field.extents))
        last = self._extent.last
        self.cell = Node(2 * self._half.x / last.i, 2 * self._half.y / last.j)

    def place(self, point: Vec3) -> Node:
        """Where a point is, in cells from the first node."""
        return Node((point.x + self._half.x) / self.cell.i, (point.y + self._half.y) / self.cell.j)

    def point(self, node: Node) -> Vec3:
        height = table("grid_heights", Real)[self._row(node)] * self.field.extents.z
        x, y = node.i * self.cell.i - self._half.x, node.j * self.cell.j - self._half.y
        return Vec3(x, y, height)

    def nodes(self, low: Vec3, high: Vec3, *, as_cells: bool) -> Iterator[Node]:
        """Visit the cells under a box, by their first nodes, or else all of those cells' nodes."""
        first, last, end = self.place(low), self.place(high), self._extent.last

        def span(start: Real, stop: Real, cells: Real) -> tuple[Real, Real]:
            start, stop = floor(maximum(start, 0)), floor(minimum(stop, cells - 1))
            count = where(stop >= start, stop - start + (1 if as_cells else 2), 0)
            return where(self.is_bounded, start, 0), where(self.is_bounded, count, 1)

        (i, across), (j, along) = span(first.i, last.i, end.i), span(first.j, last.j, end.j)
        for di in own_loop(across):
            for dj in own_loop(along):
                yield Node(i + di.to_real(), j + dj.to_real())

    def triangle(self, cell: Node, is_upper: Mask) -> tuple[Vec3, Vec3]:
        """A point and the normal of one half of a cell. In the upper half j exceeds i."""
        a, c = self.point(cell), self.point(Node(cell.i + 1, cell.j + 1))
        b = self.point(Node(cell.i + where(is_upper, 0, 1), cell.j + where(is_upper, 1, 0)))
        rise_x = where(is_upper, c.z - b.z, b.z - a.z)
        rise_y = where(is_upper, b.z - a.z, c.z - b.z)
        return a, Vec3.of(-rise_x / self.cell.i, -rise_y / self.cell.j, 1).normalised()

    def ridges(self, node: Node) -> Iterator[tuple[Ridge, Mask]]:
        bits = Variable(table("grid_folds", Real)[self._row(node)])
        for number in loop(0, len(_RIDGES)):
            is_convex = bits.get() % 2 > 0
            bits.set(floor(bits.get() / 2))
            yield Ridge(node, number.to_real()), is_convex

    def ends(self, ridge: Ridge) -> tuple[Vec3, Vec3]:
        step = table("ridge_ends", Node)[maximum(ridge.number, 0)]
        return self.point(ridge.node), self.point(ridge.node + step)

    def admits(self, ridge: Ridge, normal: Vec3) -> Mask:
        """Whether the ridge is the field's highest part nearby along `normal`, in world axes."""
        local, (start, end) = self.field.axes.transposed @ normal, self.ends(ridge)
        along = where(ridge.is_edge, (end - start).normalised(), ZERO)
        admitted = abs(local.dot(along)) < CONE_SLACK
        for k in range(len(_AROUND)):
            step = table("ridge_sides", Node)[len(_AROUND) * maximum(ridge.number, 0) + k]
            away = self.point(ridge.node + step) - start
            admitted &= local.dot((away - away.dot(along) * along).normalised()) < CONE_SLACK
        return admitted

    def _row(self, node: Node) -> Real:
        """A node's row in the tables. It is always within this field's, even for a NaN."""
        last = self._extent.last
        i, j = minimum(maximum(node.i, 0), last.i), minimum(maximum(node.j, 0), last.j)
        return self._extent.first_height + i * (last.j + 1) + j
