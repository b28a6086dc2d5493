"""The tendons at a pose: their lengths and rates, their Jacobians, and what they put on bodies."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import (
    Array,
    Index,
    Real,
    argument,
    branch,
    function,
    loop,
    maximum,
    scratch,
    table,
    where,
)
from surefoot.model.analysis.tendons import Pieces, moving_dofs
from surefoot.physics.forces.element import Load
from surefoot.physics.jacobians.chains import chains, route_chains
from surefoot.physics.jacobians.spans import SHORTEST, Span, Spans
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force, Motion, point_bias
from surefoot.physics.vectors import ZERO, Vec3
from surefoot.physics.world import World

_SHARPEST = 1e-4  # m: a shorter piece curves the length no more than this one does


@dataclass(slots=True)
class _Ends:
    """The ends of a `Piece`."""

    span: Index
    point: Index  # where it begins
    near_body: Index
    far_body: Index
    first_entry: Index  # of the dofs that move only one of those
    end_entry: Index


class Tendons:
    def __init__(self, world: World, kinematics: Kinematics) -> None:
        self._world, self.kinematics = world, kinematics
        self.lengths = self._sums(kinematics.q, "term_q")
        self.has_spans = world.features.has_spans
        self._spans = Spans(world, kinematics) if self.has_spans else None
        if self._spans:
            if world.features.longest_chain:
                route_chains(world, self._spans)
            for number, _ in Spans.each():
                length = self._spans.lengths[number] / world.parameters["span_divisor"][number]
                self.lengths.add(table("span_tendon", Index)[number], length)

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model, tendons = layout.model, np.arange(layout.model.ntendon + 1)
        signs = _signs(layout, pieces := Pieces.of(model))
        points = np.where(pieces.site < 0, model.nsite + np.arange(len(signs)), pieces.site)
        starts = np.cumsum(np.r_[0, np.count_nonzero(signs, axis=1)])
        # Only stops, constraints and armature ask how a length accelerates.
        held = model.constraint_members[np.array(model.constraint_types, str) == "tendon"]
        limited = layout.scalars_using("tendon", "lower", "upper", unused=np.inf)
        asked = np.r_[held.ravel(), limited, layout.scalars_using("tendon", "armature")]
        return Spans.tables(layout) | {
            "tendon_first_term": np.searchsorted(model.term_tendon, tendons),
            "term_dof": model.term_dof,
            "term_q": model.joint_q_start[model.dof_joint[model.term_dof]],
            "pieces_and_spans": len(signs) + model.nspan,
            "span_tendon": model.span_tendon,
            "span_has_bias": np.isin(model.span_tendon, asked).astype(np.int64),
            "piece_ends": np.c_[
                pieces.span, points, pieces.near, pieces.far, starts[:-1], starts[1:]
            ],
            "piece_entry_dof": np.nonzero(signs)[1],
            "piece_entry_sign": signs[signs != 0].astype(float),
        }

    @staticmethod
    def pattern(layout: Layout) -> NDArray[np.bool]:
        """(ntendon, nv): where the Jacobian may differ from zero."""
        model, pieces = layout.model, Pieces.of(layout.model)
        pattern = np.zeros((model.ntendon, model.nv), bool)
        pattern[model.term_tendon, model.term_dof] = True
        np.logical_or.at(pattern, model.span_tendon[pieces.span], _signs(layout, pieces) != 0)
        return pattern

    def rates(self) -> Array[Real]:
        rates = self._sums(self.kinematics.v, "term_dof")
        self.add_spatial_rates(self.kinematics.velocity, rates)
        return rates

    def add_spatial_rates(self, motions: Array[Motion], rates: Array[Real]) -> None:
        """Add to the spatial tendons' `rates` what these motions of the rigid bodies give."""
        for tendon, ends, point, line in self._lines():
            near, far = (self._at(motions, x, point) for x in (ends.near_body, ends.far_body))
            rates.add(tendon, line.dot(far.linear - near.linear))

    def terms(self, tendon: Index, places: str = "term_dof") -> Iterator[tuple[Index, Real]]:
        """Visit a fixed tendon's coefficients, each with its dof or its place in q."""
        first = table("tendon_first_term", Index)
        for term in loop(first[tendon], first[tendon + 1]):
            yield table(places, Index)[term], self._world.parameters["term_coefficient"][term]

    def entries(self) -> Iterator[tuple[Index, Index, Real]]:
        """Visit what each term and each piece adds to the Jacobian, with its tendon and its dof."""
        for tendon in self.lengths.each():
            for dof, coefficient in self.terms(tendon):
                yield tendon, dof, coefficient
        if not self._spans:
            return
        axes = scratch(Motion, "nv")
        for joint in self.kinematics.outward():
            for dof, axis in zip(joint.dofs, joint.axes(), strict=True):
                axes[dof] = axis
        for tendon, ends, point, line in self._lines():
            for entry in loop(ends.first_entry, ends.end_entry):
                dof = table("piece_entry_dof", Index)[entry]
                lever = point - self.kinematics.position[table("dof_rigid", Index)[dof]]
                sign = table("piece_entry_sign", Real)[entry]
                yield tendon, dof, sign * line.dot(axes[dof].at(lever).linear)

    def loads(self, impulses: Array[Real]) -> Iterator[Load]:
        """Visit what these impulses along the tendons put on the bodies that they pass."""
        for tendon, ends, point, line in self._lines():
            for body, sign in ((ends.near_body, -1.0), (ends.far_body, 1.0)):
                yield Load(body.to_real(), point, Force(ZERO, (sign * impulses[tendon]) * line))

    @function
    def add_biases(self, velocity: Array[Motion], bias: Array[Motion], found: Array[Real]) -> None:
        """How each length accelerates while v stays, given how the rigid bodies then move."""
        spans = self._spans
        assert spans

        def seen(site: Index, span: Span) -> tuple[Vec3, Vec3]:
            """The site's velocity and acceleration, to one who moves with the span's body."""
            point, bodies = spans.points[site], (table("path_site_body", Index)[site], span.body)
            own, frame = (self._at(velocity, body, point) for body in bodies)
            gain, carried = (
                point_bias(motion.angular, bias[self._rigid(body)], self._arm(body, point))
                for motion, body in zip((own, frame), bodies, strict=True)
            )
            speed = own.linear - frame.linear
            return speed, gain - carried - 2 * frame.angular.cross(speed)

        for number, span in Spans.each():
            with branch((table("span_has_bias", Index)[number] > 0) & (span.idlers < 1)):
                tendon = table("span_tendon", Index)[number]
                share = 1 / self._world.parameters["span_divisor"][number]
                (first, gain), piece = seen(span.first_site, span), spans.pieces[span.first_piece]
                found.add(tendon, -share * piece.direction.dot(gain))
                with branch(span.wrap < 0):
                    found.add(tendon, share * _swing(piece.direction, first, piece.length))
                if self._world.features.has_wraps:
                    with branch(span.wrap > -1):
                        last, gain = seen(span.last_site, span)
                        along = spans.pieces[span.first_piece + 1].direction.dot(gain)
                        curving = _curving(spans, number, span, first, last)
                        found.add(tendon, share * (curving - along))
        if self._world.features.longest_chain:
            for number, span in chains():
                with branch(table("span_has_bias", Index)[number] > 0):
                    share = 1 / self._world.parameters["span_divisor"][number]
                    for term in self._chain_biases(spans, number, span, velocity, bias):
                        found.add(table("span_tendon", Index)[number], share * term)

    def _chain_biases(
        self, spans: Spans, number: Index, span: Span, velocity: Array[Motion], bias: Array[Motion]
    ) -> Iterator[Real]:
        """Visit a chain's terms. In its plane, each piece is a line between two bodies' points."""
        normal, carried = spans.planes[number].normal, scratch(Vec3, "pieces_and_spans")
        carried[span.first_piece + number] = ZERO  # the relative velocity, past cleared idlers
        for k in loop(span.first_piece, span.first_piece + span.idlers + 1):
            ends, piece = table("piece_ends", _Ends)[k], spans.pieces[k]
            way, length = piece.direction, piece.length
            point, bodies = spans.points[ends.point], (ends.near_body, ends.far_body)
            near, far = (self._at(velocity, body, point) for body in bodies)
            first, second = (
                point_bias(motion.angular, bias[self._rigid(body)], self._arm(body, point))
                for motion, body in zip((near, far), bodies, strict=True)
            )
            relative = carried[k + number] + far.linear - near.linear
            is_end = spans.ends_on_wrap[k] > 0
            carried[k + number + 1] = where(is_end, ZERO, relative)
            swing, across = far.angular.cross(way), way.cross(normal).normalised()
            shift, turn = relative.dot(across), swing.dot(across)
            curving = shift * (shift / maximum(length, _SHARPEST) + 2 * turn)
            curving += length * (turn * turn - swing.dot(swing))
            yield way.dot(second - first) + where(is_end, curving, 0)
        start, end = (
            self._at(velocity, table("path_site_body", Index)[site], spans.points[site]).linear
            for site in (span.first_site, span.last_site)
        )
        rise = (end - start).dot(normal)
        yield rise * rise / maximum(spans.lengths[number], _SHARPEST)

    def _sums(self, values: Array[Real], places: str) -> Array[Real]:
        sums = scratch(Real, "ntendon")
        for tendon in sums.each():
            sums[tendon] = 0.0
            for place, coefficient in self.terms(tendon, places):
                sums.add(tendon, coefficient * values[place])
        return sums

    def _lines(self) -> Iterator[tuple[Index, _Ends, Vec3, Vec3]]:
        """Visit each piece's tendon, ends, first point, and direction over its divisor."""
        if not self._spans:
            return
        for piece in loop(0, argument("pieces")):
            ends = table("piece_ends", _Ends)[piece]
            share = 1 / self._world.parameters["span_divisor"][ends.span]
            line = share * self._spans.pieces[piece].direction
            yield table("span_tendon", Index)[ends.span], ends, self._spans.points[ends.point], line

    def _rigid(self, body: Index) -> Index:
        return self.kinematics.rigid_bodies.of_body[body]

    def _arm(self, body: Index, point: Vec3) -> Vec3:
        return point - self.kinematics.position[self._rigid(body)]

    def _at(self, motions: Array[Motion], body: Index, point: Vec3) -> Motion:
        return motions[self._rigid(body)].at(self._arm(body, point))


def _signs(layout: Layout, pieces: Pieces) -> NDArray[np.int8]:
    """(pieces, nv): ±1 for each dof that moves only one of a piece's bodies."""
    moves = moving_dofs(layout.model).astype(np.int8)
    return np.asarray(moves[pieces.far] - moves[pieces.near])


def _swing(direction: Vec3, velocity: Vec3, length: Real) -> Real:
    """The acceleration of a straight line's length, while one end keeps its velocity."""
    across = velocity.cross(direction)
    return across.dot(across) / maximum(length, _SHARPEST)


def _curving(spans: Spans, number: Index, span: Span, first: Vec3, last: Vec3) -> Real:
    """`_swing` for a span with a wrap, whose sites have these velocities.

    Where the path passes through a wrap, this leaves out that it slides along the rim.
    """
    plane, length = spans.planes[number], spans.lengths[number]
    pieces = [spans.pieces[span.first_piece + k] for k in range(2)]
    within, rises = [], []  # the shares of the plane, and the speeds out of it
    for piece, velocity in zip(pieces, (first, last), strict=True):
        across = piece.direction.cross(plane.normal)
        across = (1 / maximum(across.length, SHORTEST)) * across
        speed = velocity.dot(across)
        within.append(speed * speed / maximum(piece.length, _SHARPEST))
        rises.append(velocity.dot(across.cross(piece.direction)))
    rise = rises[0] - rises[1]
    on_cylinder = rise * rise / maximum(length, _SHARPEST)
    # On a sphere the length depends on the sites' distances, and on the angle between them.
    arms = [spans.points[site] - plane.centre for site in (span.first_site, span.last_site)]
    sizes = [maximum(arm.length, _SHARPEST) for arm in arms]
    a, b = (each / size for each, size in zip(rises, sizes, strict=True))
    sine, cosine = (
        x / (sizes[0] * sizes[1])
        for x in (arms[0].cross(arms[1]).dot(plane.normal), arms[0].dot(arms[1]))
    )
    lever = arms[0].cross(pieces[0].direction).dot(plane.normal)
    opening = ((a * a + b * b) * cosine - 2 * a * b) * sine / (sine * sine + 1e-6)
    on_sphere = lever * opening - sum(
        x * x * arm.dot(piece.direction) for x, arm, piece in zip((a, b), arms, pieces, strict=True)
    )
    wrapped = within[0] + within[1] + where(span.is_sphere.to_real() > 0, on_sphere, on_cylinder)
    return where(plane.touches > 0, wrapped, _swing(pieces[0].direction, last - first, length))
