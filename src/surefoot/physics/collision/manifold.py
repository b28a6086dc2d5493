"""The points at which two convex shapes meet: the corners of the overlap of their two faces.

Each point's weight is the angle that the outline turns there, in right angles. A new corner then
appears with weight zero, so the force is continuous however the faces slide and twist.

The reference shape's face is the *window* that clips the incident shape's outline. That outline is
a set of edges in no order. Clipping it by one side of the window shortens or removes edges in place
and adds one, so every world uses the same slots.
"""

import math
from dataclasses import dataclass

from surefoot.compiler import (
    Index,
    Mask,
    Real,
    argument,
    clip,
    detach,
    function,
    loop,
    maximum,
    minimum,
    most,
    own_loop,
    real,
    scratch,
    sqrt,
    when,
    where,
    zero,
)
from surefoot.compiler.elementary import atan2
from surefoot.compiler.trace import current_precision
from surefoot.physics.collision import faces, hulls
from surefoot.physics.collision.axis import PARALLEL, Axis
from surefoot.physics.collision.convex import Convex, Form
from surefoot.physics.collision.faces import Corner, Outline
from surefoot.physics.features import Features
from surefoot.physics.vectors import ZERO, Mat3, Vec3

_STRAIGHT = 1e-3  # rad: a corner that turns less has no weight
_NEAR = 1e-3  # m beyond touching or the nearest point, within which a hull's own vertices are used
_FADE = 20  # the deepest point fades in over this many tolerances
_SLIDE = 1e-3  # of a shape's reach: a witness that would move further may leave its edge


@dataclass(slots=True)
class Spot:
    """One point of the manifold."""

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
    is_whole: Real  # 1 while `start` is an unclipped corner of the outline


class Manifold:
    def __init__(self, features: Features) -> None:
        self._features = features
        self.spots = scratch(Spot, "spots")
        self._edges = scratch(_Edge, "outline_rows")  # a row of slots after each side
        self._heading = scratch(_Heading, "outline_slots")
        self._cut = scratch(_Edge, "max_corners")
        self._deepest = scratch(Real, "spots")  # of the spots before each slot
        self._sides_missed = scratch(Real, "spots")

    @function
    def find(self, reference: Convex, incident: Convex, axis: Axis, normal: Vec3) -> Index:
        """Fill `spots`, and return how many there are. Some have no weight."""
        has_outline = axis.incident.face > faces.POINT
        own_face = faces.as_window(axis.reference.face, axis.is_on_face > 0)
        sideways = normal.perpendicular()
        frame = Mat3(sideways, normal.cross(sideways), normal)

        def seen(outline: Outline) -> Outline:
            inverse = frame.transposed
            return Outline(
                inverse @ (outline.centre - incident.centre),
                Mat3(*(inverse @ column for column in outline.basis)),
                inverse @ outline.normal,
                inverse @ (outline.anchor - incident.centre),
                outline.first_corner,
                where(has_outline, outline.corners, 0),
            )

        face = faces.outline(reference, own_face, normal, incident)
        window = seen(face)
        shown = seen(faces.outline(incident, axis.incident.face, -normal, reference))
        first_cut, sides = most(shown.corners), most(window.corners)
        slots, radii = first_cut + sides, reference.radius + incident.radius
        # About the smaller reach and the larger, but smooth, since weights depend on them.
        one, other = reference.extents.length, incident.extents.length
        larger = sqrt((one * one + other * other) / 2)
        tolerance = 2e-4 * one * (other / larger) + 1e-6 * larger + 1e-9

        tip = incident.core_point(axis.incident.witness, -normal, self._features)
        base = reference.core_point(axis.reference.witness, normal, self._features)
        deepest = radii + normal.dot(where(axis.is_on_face > 0, face.anchor, base) - tip)
        # A hull's face is not quite flat, and its plane may lie a little outside it.
        is_rough = (own_face >= faces.HULL_FACES) & (axis.is_on_face == 0)
        noise = 10 * 2.0 ** -current_precision().mantissa_bits * larger + 1e-9
        # A hull's near vertices count, as on a plane. Else it would rock between small faces.
        is_hull, vertices = has_outline & incident.is_a(Form.HULL), hulls.Run(real(0), real(0))
        # Their weights are for the pose at which depths are next measured.
        outward = incident.facing(normal, incident.turn - reference.turn)
        if has_hulls := "hull" in self._features.families:
            own = hulls.weighted(where(is_hull, incident.hull, 0), outward, incident.extents)
            vertices = where(is_hull, own, vertices)
        near = minimum(deepest, 0) - _NEAR

        def spot(place: Vec3, weight: Real) -> Spot:
            depth = radii + window.normal.dot(window.anchor - place) / window.normal.z
            depth = where(is_rough & (depth > deepest + noise), deepest, depth)
            point = place + Vec3.of(0, 0, depth / 2 - incident.radius)
            return Spot(incident.centre + frame @ point, depth, weight)

        count = slots + most(vertices.count)
        for slot in loop(0, count):
            self.spots[slot] = zero(Spot)
        with when(has_outline):
            self._start(shown, first_cut)
            for side in loop(0, sides):
                self._clip(window, side, first_cut, detach(tolerance))
            # A segment turns by two right angles at each end, and is as stiff there as a sphere.
            per_radian = where(axis.incident.face == faces.SEGMENT, 1, 2) / math.pi
            for slot in loop(0, slots):
                edge, heading = self._edges[self._row(sides, slot)], self._heading[slot]
                with when(edge.count > 0):
                    turn = maximum(_angle(edge.arrival, heading) - _STRAIGHT, 0)
                    corner = spot(edge.start, per_radian * turn)
                    with when(~(is_hull & (edge.is_whole > 0) & (corner.depth > near))):
                        self.spots[slot] = corner
        for k, vertex in hulls.entries(vertices) if has_hulls else ():
            place = shown.centre + shown.basis @ vertex.vector
            weight = hulls.weight(vertex.row, outward, incident.extents)
            with when(weight > 0):  # noqa: SIM117
                with when(self._is_within(window, detach(place), detach(tolerance), k)):
                    self.spots[slots + k] = spot(place, weight)

        # The deepest point of all is the only one of a round shape. It fades in where an
        # outline falls short of it.
        shortfall = deepest - self._deepest_spot(count)
        weight = clip((shortfall - tolerance) / (_FADE * tolerance), 0, 1)
        tip += self._slide(reference, incident, axis, normal, base - tip)
        self.spots[count] = Spot(tip + (deepest / 2 - incident.radius) * normal, deepest, weight)
        return count + 1

    def _slide(
        self, reference: Convex, incident: Convex, axis: Axis, normal: Vec3, to_base: Vec3
    ) -> Vec3:
        """How far the incident witness must move on its edge or triangle to face the other.

        The distance is only the search's error, but it gives the witness its derivative.
        """
        theirs, own = (
            (shape.axes @ shape.span(closest.edge, self._features)).normalised()
            for shape, closest in ((reference, axis.reference), (incident, axis.incident))
        )
        across = own - own.dot(theirs) * theirs
        crosses = across.dot(own) > PARALLEL[current_precision()] ** 2
        slide = (where(crosses, to_base.dot(across), 0) / where(crosses, across.dot(own), 1)) * own
        is_held = axis.is_on_face == 0
        if "hull" in self._features.families:
            slide = where(axis.incident.is_triangle, to_base - to_base.dot(normal) * normal, slide)
            # A face that gives the normal may yet be met at its border.
            is_held |= axis.reference.face >= faces.BOX_FACES
            is_held &= ~axis.reference.is_triangle
        slide = where(is_held, slide, ZERO)
        is_small = slide.dot(slide) < (_SLIDE * incident.reach) * (_SLIDE * incident.reach)
        return where(is_small, slide, slide - detach(slide))

    def _is_within(self, window: Outline, place: Vec3, tolerance: Real, number: Index) -> Mask:
        self._sides_missed[number] = 0.0
        for side in own_loop(window.corners):
            corner = detach(window.corner(side.to_real()))
            is_out = _inward(corner).dot(place - corner.here) < -tolerance
            self._sides_missed.add(number, where(is_out, 1, 0))
        return self._sides_missed[number] == 0

    def _deepest_spot(self, slots: Index) -> Real:
        self._deepest[0] = -1e9
        for slot in loop(0, slots):
            spot, before = self.spots[slot], self._deepest[slot]
            self._deepest[slot + 1] = where(spot.weight > 0, maximum(spot.depth, before), before)
        return self._deepest[slots]

    @staticmethod
    def _row(side: Index, slot: Index) -> Index:
        return side * argument("outline_slots") + slot

    def _start(self, shown: Outline, slots: Index) -> None:
        """Load the incident outline. It faces the other way, so its corners are taken backwards."""
        for slot in loop(0, slots):
            corner = shown.corner(slot.to_real())
            count = where(slot.to_real() < shown.corners, 1, 0)
            arrival = _Heading.of(corner.here - corner.after)
            self._edges[slot] = _Edge(corner.here, corner.before, arrival, count, real(1))
            self._heading[slot] = _Heading.of(corner.before - corner.here)

    def _clip(self, window: Outline, side: Index, first_cut: Index, tolerance: Real) -> None:
        """A corner within `tolerance` of the side stays, so that equal faces keep their own."""
        corner, exists = window.corner(side.to_real()), side.to_real() < window.corners
        along, inward = _Heading.of(corner.after - corner.here), _inward(corner)
        self._cut[side] = zero(_Edge)
        for slot in loop(0, first_cut + side):
            edge = self._edges[self._row(side, slot)]
            before, after = (inward.dot(point - corner.here) for point in (edge.start, edge.end))
            starts_out, ends_out = (exists & (each < -tolerance) for each in (before, after))
            enters = (edge.count > 0) & starts_out & ~ends_out
            leaves = (edge.count > 0) & ends_out & ~starts_out
            share = clip(before / where(enters | leaves, before - after, 1), 0, 1)
            crossing = edge.start + share * (edge.end - edge.start)
            self._edges[self._row(side + 1, slot)] = _Edge(
                where(enters, crossing, edge.start),
                where(leaves, crossing, edge.end),
                where(enters, along, edge.arrival),
                where(starts_out & ends_out, 0, edge.count),
                where(enters, 0, edge.is_whole),
            )
            arrival = where(leaves, self._heading[slot], zero(_Heading))
            ends = where(leaves, crossing, ZERO), where(enters, crossing, ZERO)
            self._cut.add(side, _Edge(*ends, arrival, where(leaves, 1, 0), real(0)))
        cut, slot = self._cut[side], first_cut + side
        mean = 1 / maximum(cut.count, 1)  # only rounding makes an outline leave twice
        count = minimum(cut.count, 1)
        self._edges[self._row(side + 1, slot)] = _Edge(
            mean * cut.start, mean * cut.end, cut.arrival, count, real(0)
        )
        self._heading[slot] = along


def _inward(corner: Corner) -> Vec3:
    """The unit inward normal of the side that starts at this corner."""
    along = corner.after - corner.here
    return Vec3.of(-along.y, along.x, 0).normalised()


def _angle(a: _Heading, b: _Heading) -> Real:
    return abs(atan2(a.x * b.y - a.y * b.x, a.x * b.x + a.y * b.y))
