"""The points at which two convex shapes meet: the corners of the overlap of their two faces.

Each point's weight is the angle that the outline turns there, in right angles. A new corner then
appears with weight zero, so the force is continuous however the faces slide and twist.

The subject's outline is a set of edges in no order. Clipping it by a side of the reference shortens
or removes edges in place and adds one, so every world uses the same slots.
"""

import math
from dataclasses import dataclass

from surefoot.compiler import (
    Index,
    Real,
    argument,
    choose,
    clip,
    detach,
    loop,
    maximum,
    minimum,
    most,
    real,
    scratch,
    sqrt,
    when,
    where,
    zero,
)
from surefoot.compiler.elementary import atan2
from surefoot.physics.collision import faces
from surefoot.physics.collision.axis import Axis
from surefoot.physics.collision.convex import Convex
from surefoot.physics.collision.faces import Outline
from surefoot.physics.features import Features
from surefoot.physics.vectors import TINY, ZERO, Mat3, Vec3

_STRAIGHT = 1e-3  # rad: a corner that turns less is none


@dataclass(slots=True)
class Spot:
    point: Vec3  # halfway between the surfaces
    depth: Real
    weight: Real


@dataclass(slots=True)
class _Heading:
    x: Real
    y: Real

    @staticmethod
    def of(vector: Vec3) -> "_Heading":
        return _Heading(vector.x, vector.y)


@dataclass(slots=True)
class _Edge:
    """In a frame whose z is the normal."""

    start: Vec3
    end: Vec3
    arrival: _Heading  # of the edge that ends at `start`
    count: Real  # 0 for an empty slot


class Manifold:
    def __init__(self, features: Features) -> None:
        self._features = features
        self.spots = scratch(Spot, "outline_slots")
        self._edges = scratch(_Edge, "outline_rows")  # a row of slots after each side
        self._heading = scratch(_Heading, "outline_slots")
        self._cut = scratch(_Edge, "most_corners")
        self._deepest = scratch(Real)

    def find(self, reference: Convex, subject: Convex, axis: Axis, normal: Vec3) -> Index:
        """Fill `spots`, and return how many there are. Some have no weight."""
        has_outline = axis.subject.face > faces.POINT
        own_face = faces.as_window(axis.reference.face, axis.is_on_face > 0)
        sideways = normal.perpendicular()
        frame = Mat3(sideways, normal.cross(sideways), normal)

        def seen(outline: Outline) -> Outline:
            inverse = frame.transposed
            return Outline(
                inverse @ (outline.centre - subject.centre),
                Mat3(*(inverse @ column for column in outline.chart)),
                inverse @ outline.normal,
                outline.first_corner,
                where(has_outline, outline.corners, 0),
            )

        window = seen(faces.outline(reference, own_face, normal, subject))
        shown = seen(faces.outline(subject, axis.subject.face, -normal, reference))
        first_cut, sides = most(shown.corners), most(window.corners)
        slots, radii = first_cut + sides, reference.radius + subject.radius
        smaller, larger = (pick(reference.reach, subject.reach) for pick in (minimum, maximum))
        tolerance = detach(2e-4 * smaller + 1e-6 * larger)
        self._deepest[0] = -1e30
        for slot in loop(0, slots):
            self.spots[slot] = zero(Spot)
        with when(has_outline):
            self._start(shown, first_cut)
            for side in loop(0, sides):
                self._clip(window, side, first_cut, tolerance)
            # A segment turns by two right angles at each end, and is as stiff there as a sphere.
            per_radian = where(axis.subject.face == faces.SEGMENT, 1, 2) / math.pi
            anchor, slope = window.bend(real(0)).here, (1 / window.normal.z) * window.normal
            for slot in loop(0, slots):
                edge, heading = self._edges[self._row(sides, slot)], self._heading[slot]
                with when(edge.count > 0):
                    depth = radii + slope.dot(anchor - edge.start)
                    point = edge.start + Vec3.of(0, 0, depth / 2 - subject.radius)
                    weight = per_radian * maximum(_angle(edge.arrival, heading) - _STRAIGHT, 0)
                    self.spots[slot] = Spot(subject.centre + frame @ point, depth, weight)
                    with when(weight > 0):
                        self._deepest[0] = maximum(detach(depth), self._deepest[0])

        # The deepest point of all is the only one of a round subject. Outlines may miss it too.
        point = subject.core_point(axis.subject.witness, -normal, self._features)
        base = reference.core_point(axis.reference.witness, normal, self._features)
        base = choose(axis.is_on_face > 0, self._on_face(reference, subject, axis, normal), base)
        depth = radii + normal.dot(base - point)
        middle = point + (depth / 2 - subject.radius) * normal
        self.spots[slots] = Spot(middle, depth, where(depth > self._deepest[0] + tolerance, 1, 0))
        return slots + 1

    @staticmethod
    def _on_face(reference: Convex, subject: Convex, axis: Axis, normal: Vec3) -> Vec3:
        return faces.outline(reference, axis.reference.face, normal, subject).bend(real(0)).here

    @staticmethod
    def _row(side: Index, slot: Index) -> Index:
        return side * argument("outline_slots") + slot

    def _start(self, shown: Outline, slots: Index) -> None:
        """The subject's face looks the other way, so its corners are taken backwards."""
        for slot in loop(0, slots):
            bend = shown.bend(slot.to_real())
            count = where(slot.to_real() < shown.corners, 1, 0)
            arrival = _Heading.of(bend.here - bend.after)
            self._edges[slot] = _Edge(bend.here, bend.before, arrival, count)
            self._heading[slot] = _Heading.of(bend.before - bend.here)

    def _clip(self, window: Outline, side: Index, first_cut: Index, tolerance: Real) -> None:
        """A corner within `tolerance` of the side stays, so that equal faces keep their own."""
        bend, exists = window.bend(side.to_real()), side.to_real() < window.corners
        along = _Heading.of(bend.after - bend.here)
        scale = 1 / sqrt(along.x * along.x + along.y * along.y + TINY)
        inward = scale * Vec3.of(-along.y, along.x, 0)
        self._cut[side] = zero(_Edge)
        for slot in loop(0, first_cut + side):
            edge = self._edges[self._row(side, slot)]
            before, after = (inward.dot(point - bend.here) for point in (edge.start, edge.end))
            starts_out, ends_out = (exists & (each < -tolerance) for each in (before, after))
            enters = (edge.count > 0) & starts_out & ~ends_out
            leaves = (edge.count > 0) & ends_out & ~starts_out
            share = clip(before / where(enters | leaves, before - after, 1), 0, 1)
            crossing = edge.start + share * (edge.end - edge.start)
            self._edges[self._row(side + 1, slot)] = _Edge(
                choose(enters, crossing, edge.start),
                choose(leaves, crossing, edge.end),
                choose(enters, along, edge.arrival),
                where(starts_out & ends_out, 0, edge.count),
            )
            arrival = choose(leaves, self._heading[slot], zero(_Heading))
            ends = choose(leaves, crossing, ZERO), choose(enters, crossing, ZERO)
            self._cut.add(side, _Edge(*ends, arrival, where(leaves, 1, 0)))
        cut, slot = self._cut[side], first_cut + side
        mean = 1 / maximum(cut.count, 1)  # only rounding makes an outline leave twice
        count = minimum(cut.count, 1)
        self._edges[self._row(side + 1, slot)] = _Edge(
            mean * cut.start, mean * cut.end, cut.arrival, count
        )
        self._heading[slot] = along


def _angle(a: _Heading, b: _Heading) -> Real:
    return abs(atan2(a.x * b.y - a.y * b.x, a.x * b.x + a.y * b.y))
