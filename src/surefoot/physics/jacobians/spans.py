"""The path of each span of a spatial tendon: straight, or round its sphere or cylinder.

A span runs from one site to the next.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Flag,
    Index,
    Mask,
    Real,
    Variable,
    argument,
    branch,
    detach,
    floor,
    function,
    leave_unless,
    loop,
    maximum,
    real,
    scratch,
    table,
    when,
    where,
)
from surefoot.geometry import wrapping
from surefoot.geometry.wrapping import Path, Point, Ring
from surefoot.model.analysis.tendons import Chains, Pieces, spool_sweeps
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.vectors import Mat3, Quat, Vec3
from surefoot.physics.world import World

SHORTEST = 1e-9  # m: below this length a direction fades away
_SETTLED = 1e-4  # rad: after a Newton step this small, one more leaves only rounding


@dataclass(slots=True)
class Span:
    first_site: Index
    last_site: Index
    side: Index
    wrap: Index  # its only wrap, or −1 if it has none or several
    is_sphere: Index
    hinge: Index  # the place in q of its spool's angle, or −1
    body: Index  # of the wrap, or else of the last site
    first_piece: Index  # one more follows for each wrap
    idlers: Index  # the number of its wraps if it has several, or else 0
    first_slot: Index  # of those, in the table of `Idler`

    @property
    def is_straight(self) -> Flag:
        return (self.wrap < 0) & (self.idlers < 1)


@dataclass(slots=True)
class Idler:
    wrap: Index  # −1 pads a short chain
    body: Index
    side: Index


@dataclass(slots=True)
class Piece:
    """A straight stretch of a span; `Pieces` says from where to where."""

    direction: Vec3
    length: Real


@dataclass(slots=True)
class Plane:
    """The plane in which a span goes round its wrap."""

    normal: Vec3
    centre: Vec3
    touches: Real  # 1 or 0


@dataclass(slots=True)
class _PlanarPath:
    """A span's path in its `Plane`. Both directions point away from the sites."""

    length: Real
    first: Real
    last: Real
    leaving: Vec3
    returning: Vec3
    touches: Real


def _length(vector: Vec3) -> Real:
    return maximum(vector.length, SHORTEST)


class Spans:
    @function
    def __init__(self, world: World, kinematics: Kinematics) -> None:
        self._parameters, self._kinematics = world.parameters, kinematics
        self._has_spools = world.features.has_spools
        # The sites, and then where the pieces of chains begin. They are in the frame of
        # `Kinematics.position`.
        self.points = scratch(Vec3, "path_points")
        self.ends_on_wrap = scratch(Real, "pieces")  # of chains: 0 if its line goes straight on
        self.lengths, self.pieces = scratch(Real, "nspan"), scratch(Piece, "pieces")
        self.planes = scratch(Plane, "nspan")
        for number in loop(0, argument("path_sites")):
            site = table("path_site", Index)[number]
            body = table("path_site_body", Index)[site]
            self.points[site] = self.point(body, world.parameters["site_offset"][site])
        for number, span in self.each():
            with branch(span.is_straight):
                chord = self.points[span.last_site] - self.points[span.first_site]
                length = self.lengths[number] = _length(chord)
                self.pieces[span.first_piece] = Piece((1 / length) * chord, length)
        if world.features.has_wraps:
            self._wrap()

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model, pieces, chains = layout.model, Pieces.of(layout.model), Chains.of(layout.model)
        sites = np.unique(np.r_[model.span_sites.ravel(), model.span_side, model.idler_side])
        is_sphere = np.append(np.array(model.wrap_types, str) == "sphere", False)[model.span_wrap]
        hinges = np.append(model.joint_q_start, -1)[model.span_spool]
        is_chain = model.span_idlers > 0
        wraps = np.where(is_chain, -1, model.span_wrap), is_sphere, hinges, pieces.far[pieces.first]
        slots = (
            (model.span_idlers + 1) * is_chain,
            (np.cumsum(is_chain) - 1) * chains.wraps.shape[1],
        )
        idlers = chains.wraps, np.append(model.wrap_body, 0)[chains.wraps], chains.sides
        return {
            "spool_sweeps": spool_sweeps(model),
            "pieces": len(pieces.span),
            "path_sites": len(sites[sites >= 0]),
            "path_site": sites[sites >= 0],
            "path_site_body": model.site_body,
            "span_table": np.c_[model.span_sites, model.span_side, *wraps, pieces.first, *slots],
            "padded_idlers": chains.wraps.size,
            "idler_table": np.stack(idlers, axis=2).reshape(-1, 3),
            "path_points": model.nsite + len(pieces.span) * bool(model.nidler),
        }

    @staticmethod
    def each() -> Iterator[tuple[Index, Span]]:
        for number in loop(0, argument("nspan")):
            yield number, table("span_table", Span)[number]

    def point(self, body: Index, offset: Vec3) -> Vec3:
        rigid = self._kinematics.rigid_bodies.of_body[body]
        return self._kinematics.position[rigid] + self._kinematics.arm(body, offset)

    def wrap_axes(self, wrap: Index, body: Index) -> Mat3:
        own: Quat = self._parameters["wrap_orientation"][wrap].normalised()
        return (self._kinematics.body_pose(body).rotation * own).matrix

    @function
    def _wrap(self) -> None:
        axes, ways = (scratch(Vec3, "nspan"), scratch(Vec3, "nspan")), scratch(_PlanarPath, "nspan")
        for number, span in self.each():
            with branch(span.wrap > -1):
                centre = self.point(span.body, self._parameters["wrap_offset"][span.wrap])
                start, end = (self.points[x] - centre for x in (span.first_site, span.last_site))
                with branch(span.is_sphere > 0):
                    axes[0][number], axes[1][number] = _plane_through(start, end)
                with branch(span.is_sphere < 1):
                    turn = self.wrap_axes(span.wrap, span.body)
                    axes[0][number], axes[1][number] = turn.x, turn.y
                x, y = axes[0][number], axes[1][number]
                for way in self._planar_paths(number, span, centre, x, y):
                    ways[number] = way
                self._unroll(number, span, ways[number], Plane(x.cross(y), centre, real(0)))

    def _planar_paths(
        self, number: Index, span: Span, centre: Vec3, x: Vec3, y: Vec3
    ) -> Iterator[_PlanarPath]:
        """Visit the path that holds in each world: round the circle, or through it."""

        def flat(site: Index) -> Point:
            arm = self.points[site] - centre
            return Point(arm.dot(x), arm.dot(y))

        def way(path: Path) -> _PlanarPath:
            leaving, arriving = (p.x * x + p.y * y for p in (path.leaving, path.arriving))
            touches = where(path.touches, 1, 0)
            return _PlanarPath(path.length, path.first, path.last, leaving, -arriving, touches)

        start, end = flat(span.first_site), flat(span.last_site)
        radius = self._parameters["wrap_radius"][span.wrap]
        direct = wrapping.winding(start, end)
        # About the angle that it sweeps, and whether its side site is inside. Neither has a slope.
        near, is_ring = scratch(Real, "nspan"), scratch(Real, "nspan")
        with branch(span.side < 0):
            near[number], is_ring[number] = detach(self.spool_sweep(number, span, direct)), 0.0
        with branch(span.side > -1):
            side, arm = flat(span.side), self.points[span.side] - centre
            near[number] = detach(wrapping.winding(start, side) + wrapping.winding(side, end))
            is_ring[number] = where(arm.dot(arm) < radius * radius, 1, 0)
        with when(is_ring[number] == 0):
            sweep = direct + wrapping.extra_turns(direct, near[number], floor)
            is_spool = span.hinge.to_real() >= 0 if self._has_spools else None
            yield way(wrapping.round_circle(start, end, radius, sweep, where, is_spool))
        with when(is_ring[number] > 0):
            ring, rough = Ring(start, end, radius, where), scratch(Real, "nspan")
            fixed = Ring(_detached(start), _detached(end), detach(radius), where)
            rough[number] = _incidence(fixed)
            # Only this last step is differentiated, which gives the root's own derivative.
            step = where(ring.is_touched(), ring.newton_step(rough[number]), 0)
            yield way(ring.path(rough[number] + step))

    def spool_sweep(self, number: Index, span: Span, direct: Real) -> Real:
        """Without a side site a span goes the shorter way, or as far as its spool has turned."""
        if not self._has_spools:
            return direct
        sweep, line = Variable(detach(direct)), table("spool_sweeps", Real)
        with branch(span.hinge > -1):
            sweep.set(
                line[number * 2] + line[number * 2 + 1] * detach(self._kinematics.q[span.hinge])
            )
        return sweep.get()

    def _unroll(self, number: Index, span: Span, way: _PlanarPath, plane: Plane) -> None:
        """A cylinder unrolls into a plane, in which the path is straight."""
        chord = self.points[span.last_site] - self.points[span.first_site]
        rise, touches = chord.dot(plane.normal) * plane.normal, way.touches > 0
        flat = maximum(way.length, SHORTEST)
        length = _length(where(touches, Vec3.of(flat, chord.dot(plane.normal), 0), chord))
        self.lengths[number] = length
        self.planes[number] = Plane(plane.normal, plane.centre, way.touches)
        ends = (way.leaving, way.first, 1.0), (way.returning, way.last, -1.0)
        for k, (heading, part, sign) in enumerate(ends):
            direction = where(touches, flat * heading + sign * rise, sign * chord)
            share = where(touches, part / flat, 0.5)
            self.pieces[span.first_piece + k] = Piece((1 / length) * direction, share * length)


def _plane_through(start: Vec3, end: Vec3) -> tuple[Vec3, Vec3]:
    """Two axes of the plane through the origin and both points, or of any such plane."""
    x = (1 / _length(start)) * start
    normal = x.cross(end)
    is_plain: Mask = normal.dot(normal) > 1e-12 * end.dot(end) + SHORTEST**2
    across = where(is_plain, normal, x.perpendicular()).cross(x)
    return x, (1 / _length(across)) * across


def _detached(point: Point) -> Point:
    return Point(detach(point.x), detach(point.y))


def _incidence(ring: Ring) -> Real:
    """The angle at which a path through a ring touches it, by Newton's method."""
    angle, is_open = Variable[Real](ring.first_guess()), Variable[Mask](ring.is_touched())
    for _ in loop(0, wrapping.MAX_NEWTON_STEPS):
        step = where(is_open.get(), ring.newton_step(angle.get()), 0)
        angle.add(step)
        is_open.set(abs(step) > _SETTLED)
        leave_unless(is_open.get().any())
    return angle.get()
