"""Flush boxes of one rigid body, called tiles here, make one surface with no edges inside it.

A shape that has sunk in a little, or that is listed before it touches, would be stopped by the
next tile's edge. So a normal that leans over a neighbour is replaced by that of the shared face.
The face is then widened past its seams, and each point of contact is left to the tile under it.
The corners that clipping makes at a seam go too, and the points that remain are those of one box.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Variable,
    all_of,
    clip,
    detach,
    function,
    loop,
    maximum,
    minimum,
    own_loop,
    real,
    scratch,
    table,
    when,
    where,
    zero,
)
from surefoot.compiler.trace import current_precision
from surefoot.physics.collision import faces
from surefoot.physics.collision.axis import Axis, ClosestFeature
from surefoot.physics.collision.convex import Convex, swap_if
from surefoot.physics.collision.entries import Pair
from surefoot.physics.collision.flush import GAP, NORMALS, STEP, TILT, flush_faces
from surefoot.physics.collision.hulls import Run
from surefoot.physics.features import Features
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.own_list import OwnList
from surefoot.physics.vectors import ZERO, Vec3

_GAP_AND_ROUNDING = 1.1 * GAP
_SUNK = 1e-3  # m: a shape that is deeper behind a face may be beside the tiles, and not on them
_OUTWARD = 0.02  # rad: a normal that leans further past a neighbour's border may be a true edge's


@dataclass(slots=True)
class Seam:
    """The flush face by which a pair's reference is met. All zeros stand for none."""

    exists: Real
    face: Real  # a row of `NORMALS`
    low: Vec3  # m by which the tile is widened on each side, in its own axes
    high: Vec3

    def widened(self, tile: Convex) -> Convex:
        centre = tile.centre + tile.axes @ (0.5 * (self.high - self.low))
        return replace(tile, centre=centre, extents=tile.extents + 0.5 * (self.high + self.low))


@dataclass(slots=True)
class _Shape:
    touch_class: Real  # its class in `Touching.classes`
    is_static: Real


@dataclass(slots=True)
class _Neighbour:
    row: Real
    first_rule: Real  # where its row of "seam_rules" starts
    prevails: Real  # 1 if it owns the points where the two overlap


@dataclass(slots=True)
class _Face:
    number: Real
    depth: Real  # of the other shape behind its plane


def tables(layout: Layout) -> Tables:
    tile, face, neighbour = flush_faces(layout).T
    if not len(tile):
        return {}
    shapes, (classes, allowed) = layout.paired_shapes, layout.touching.classes()
    counts = np.bincount(len(NORMALS) * tile + face, minlength=len(NORMALS) * len(shapes))
    used, rule = np.unique(classes[shapes[neighbour]], return_inverse=True)
    # The smaller prevails, so that a patch that is let into a floor keeps its material.
    rank = np.argsort(np.argsort(layout.model.shape_size[shapes].max(axis=1), kind="stable"))
    neighbours = np.c_[neighbour, rule * len(allowed), rank[neighbour] < rank[tile]]
    return {
        "seam_normals": NORMALS,
        "seam_shapes": np.c_[classes, layout.touching.shape_piece == 0][shapes].astype(float),
        "seam_runs": np.c_[np.cumsum(counts) - counts, counts].astype(float),
        "seam_neighbours": neighbours.astype(float),
        "seam_rules": allowed[used].ravel().astype(float),
    }


class Seams:
    def __init__(self, convex: Array[Convex], features: Features) -> None:
        self._convex, self._features = convex, features
        self.found = OwnList(Seam)  # beside the narrow phase's list of pairs
        self._claims = scratch(Real, "spots")  # per slot, since the backward pass reads them again

    @function
    def smooth(
        self, pair: Pair, first: Convex, second: Convex, axis: Axis, near: Mask
    ) -> tuple[Axis, Seam, Mask]:
        """The axis to use in place of the search's, its seam, and whether to keep the pair."""
        smoothed, seam, is_kept = Variable(axis), Variable(zero(Seam)), Variable(real(1))
        for side in loop(0, 2):
            is_second = side.to_real() > 0
            rows = _ordered(pair, is_second)
            tile, other = swap_if(is_second, first, second)
            face = self._nearest_face(rows, tile, other)
            is_static = table("seam_shapes", _Shape)[rows.first].is_static > 0
            is_reference = axis.is_swapped == side.to_real()
            # The face of a floor keeps the normal while tiles that move on it tilt.
            is_carried = ~is_reference & (axis.is_on_face > 0) & (other.reach > tile.reach)
            is_free = ~is_carried & (seam.get().exists == 0)
            with when(near & (face.number >= 0) & (is_static | is_free)):
                closest = where(is_reference, axis.reference, axis.incident)
                witness = tile.centre + tile.axes @ closest.witness.stretched(tile.extents)
                normal = where(is_reference, 1, -1) * axis.normal
                found, is_hidden = self._survey(rows, tile, other, face, witness, normal)
                is_kept.set(where(is_hidden, 0, is_kept.get()))
                with when(found.exists > 0):
                    seam.set(found)
                    smoothed.set(self._face_axis(tile, other, face.number, side.to_real()))
        return smoothed.get(), seam.get(), near & (is_kept.get() + seam.get().exists > 0)

    @function
    def owns(
        self,
        seam: Seam,
        pair: Pair,
        is_swapped: Mask,
        shapes: tuple[Convex, Convex],
        point: Vec3,
        slot: Index,
        is_wanted: Mask,
    ) -> Mask:
        """Whether the point in a manifold's `slot` is the reference's, and no neighbour's."""
        self._claims[slot] = 0.0
        with when(is_wanted & (seam.exists > 0)):
            (tile, other), rows = map(detach, shapes), _ordered(pair, is_swapped)
            up, point = _normal(tile, seam.face), detach(point)
            point -= _height(tile, up, point) * up
            outside = _beyond(tile, up, point)
            # The other shape's deepest point is not clipped, and may be anywhere.
            size = other.radius + minimum(other.reach, tile.reach)
            is_off = _beyond(seam.widened(tile), up, point) > 2 * TILT * size
            self._claims[slot] = where(is_off, 1, 0)
            for entry, box in self._neighbours(_run(rows.first, seam.face), rows.second):
                # A tile takes the gap beside it too, as far as its own pair is sure to be listed.
                rim = minimum(GAP, (other.slack + minimum(tile.slack, box.slack)) / 2)
                # The two margins differ, so that rounding cannot make both tiles give up a point.
                scale = point.length + tile.reach + box.reach
                noise = 1e-6 + 2 * 2.0 ** -current_precision().mantissa_bits * scale
                is_over = _beyond(box, up, point) < rim + noise
                is_theirs = (entry.prevails > 0) | (outside > rim + 2 * noise)
                self._claims.add(slot, where(is_over & is_theirs & _is_flush(box, up, point), 1, 0))
        return self._claims[slot] == 0

    def _neighbours(self, run: Run, other: Real) -> Iterator[tuple[_Neighbour, Convex]]:
        """Visit the neighbouring tiles in `run` that the shape in row `other` may touch."""
        touch_class = table("seam_shapes", _Shape)[other].touch_class
        for k in own_loop(run.count):
            entry = table("seam_neighbours", _Neighbour)[run.start + k.to_real()]
            may_touch = table("seam_rules", Real)[entry.first_rule + touch_class] > 0
            if self._features.has_variants:
                may_touch &= self._convex[entry.row].is_present
            with when(may_touch):
                yield entry, detach(self._convex[entry.row])

    def _nearest_face(self, rows: Pair, tile: Convex, other: Convex) -> _Face:
        """The uncovered flush face that `other` is least far behind, or the number −1 if none."""
        nearest = Variable(_Face(real(-1), real(1e30)))
        first, last = _run(rows.first, real(0)), _run(rows.first, real(len(NORMALS) - 1))
        every = Run(first.start, last.start + last.count - first.start)
        inset = Vec3(*(maximum(extent - GAP, 0) for extent in tile.extents))
        place = tile.axes.transposed @ (other.centre - tile.centre)
        place = Vec3(*map(clip, place, -inset, inset))
        for number in loop(0, len(NORMALS)):
            with when(_run(rows.first, number.to_real()).count > 0):
                face = _Face(number.to_real(), self._depth(tile, other, number.to_real()))
                with when(face.depth < nearest.get().depth):
                    # The sides inside a floor are flush too, but another tile lies against them.
                    up, point = _normal(tile, face.number), tile.centre + tile.axes @ place
                    point += (_GAP_AND_ROUNDING - _height(tile, up, point)) * up
                    covers = Variable(real(0))
                    for _, box in self._neighbours(every, rows.second):
                        covers.add(where(all_of(x < STEP for x in _excess(box, point)), 1, 0))
                    nearest.set(where(covers.get() == 0, face, nearest.get()))
        return nearest.get()

    def _survey(
        self,
        rows: Pair,
        tile: Convex,
        other: Convex,
        face: _Face,
        witness: Vec3,
        normal: Vec3,
    ) -> tuple[Seam, Mask]:
        """The seam, if the face is to give the normal, and whether a neighbour hides `witness`."""
        up, inverse = _normal(tile, face.number), tile.axes.transposed
        lean = normal - normal.dot(up) * up
        is_on_face = (lean.length < 2 * TILT) & (normal.dot(up) > 0)
        on_plane = witness - _height(tile, up, witness) * up
        exists, is_hidden = Variable(where(is_on_face, 1, 0)), Variable(real(0))
        low, high = Variable(ZERO), Variable(ZERO)
        for _, box in self._neighbours(_run(rows.first, face.number), rows.second):
            with when(_is_flush(box, up, on_plane)):
                middle, half = inverse @ (box.centre - tile.centre), ZERO
                for axis, extent in zip(box.axes, box.extents, strict=True):
                    half += extent * abs(inverse @ axis)
                away = _beyond(box, up, other.centre)
                width = where(away < other.reach + other.radius + GAP, 2 * GAP, 0)
                for side, beyond in ((low, half - middle), (high, half + middle)):
                    wanted = (where(x > GAP, width, 0) for x in beyond - tile.extents)
                    side.set(Vec3(*map(maximum, side.get(), _across(tile, up, Vec3(*wanted)))))

                over, past, gap = _split(box, witness, lean)
                is_leaning = (over > TILT) & (gap.length < _GAP_AND_ROUNDING)
                is_leaning &= gap.dot(normal) > -STEP
                exists.add(where(is_leaning & (face.depth < _SUNK), 1, 0))
                with when(is_leaning & (past < _OUTWARD) & (exists.get() == 0)):
                    exists.add(where(face.depth < self._least_depth(box, other) + 2 * STEP, 1, 0))
                # A round shape on an outer edge is nearer to the tile whose edge is under it.
                is_hidden.add(where(is_leaning & (over * other.radius > gap.length), 1, 0))
        return Seam(exists.get(), face.number, low.get(), high.get()), is_hidden.get() > 0

    def _face_axis(self, tile: Convex, other: Convex, face: Real, is_swapped: Real) -> Axis:
        up = _normal(tile, face)
        lowest = other.farthest(-up, self._features)
        shown = faces.face_towards(other, -up, lowest, self._features)
        reference = ClosestFeature(ZERO, faces.BOX_FACES + face, ZERO, ZERO)
        return Axis(up, real(1), reference, ClosestFeature(lowest, shown, ZERO, ZERO), is_swapped)

    def _least_depth(self, box: Convex, other: Convex) -> Real:
        least = Variable(real(1e30))
        for face in loop(0, len(NORMALS)):
            least.set(minimum(self._depth(box, other, face.to_real()), least.get()))
        return least.get()

    def _depth(self, box: Convex, other: Convex, face: Real) -> Real:
        """How far `other` reaches behind the plane of a face."""
        up = _normal(box, face)
        lowest = other.farthest(-up, self._features)
        return other.radius - _height(box, up, other.core_point(lowest, -up, self._features))


def _height(box: Convex, up: Vec3, point: Vec3) -> Real:
    """The height of a point over the face whose normal is `up`."""
    half = box.extents - _across(box, up, box.extents)
    return up.dot(point - box.centre) - (half.x + half.y + half.z)


def _ordered(pair: Pair, is_swapped: Mask) -> Pair:
    return where(is_swapped, replace(pair, first=pair.second, second=pair.first), pair)


def _run(row: Real, face: Real) -> Run:
    return table("seam_runs", Run)[len(NORMALS) * row + face]


def _normal(box: Convex, face: Real) -> Vec3:
    return box.axes @ table("seam_normals", Vec3)[face]


def _beyond(box: Convex, up: Vec3, point: Vec3) -> Real:
    """How far a point is outside the border of a box that is seen along `up`, or zero."""
    x, y, z = _across(box, up, _excess(box, point))
    return maximum(maximum(x, y), z)


def _excess(box: Convex, point: Vec3) -> Vec3:
    """How far a point is outside a box along each of the box's axes."""
    return abs(box.axes.transposed @ (point - box.centre)) - box.extents


def _across(box: Convex, up: Vec3, local: Vec3) -> Vec3:
    """A vector in a box's axes, without its part along the axis that is nearest to `up`."""
    return local.stretched(Vec3(*(where(abs(axis.dot(up)) < 0.5, 1, 0) for axis in box.axes)))


def _is_flush(box: Convex, up: Vec3, point: Vec3) -> Mask:
    """Whether a face of the box looks along `up`, and its plane holds the point."""
    local, excess = box.axes.transposed @ up, _excess(box, point)
    is_level = (excess - _across(box, up, excess)).length < STEP
    return is_level & (_across(box, up, local).length < TILT) & (up.dot(point - box.centre) > -STEP)


def _split(box: Convex, point: Vec3, lean: Vec3) -> tuple[Real, Real, Vec3]:
    """Split a `lean` at a point into the part over a box and the part past its border.

    Return the length of each, and the vector from the point to the box.
    """
    place, local = box.axes.transposed @ (point - box.centre), box.axes.transposed @ lean
    over, gap = [], []
    for x, step, extent in zip(place, local, box.extents, strict=True):
        over.append(where(where(step < 0, -x, x) < extent - GAP, step, 0))
        gap.append(clip(x, -extent, extent) - x)
    return Vec3(*over).length, (local - Vec3(*over)).length, box.axes @ Vec3(*gap)
