"""The path of each span that passes several parallel cylinders, with no site between them."""

from collections.abc import Iterator

from surefoot.compiler import (
    Index,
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
    nowhere,
    real,
    scratch,
    table,
    where,
)
from surefoot.geometry.idlers import Chain, Circle
from surefoot.geometry.wrapping import Point
from surefoot.physics.jacobians.spans import SHORTEST, Idler, Piece, Plane, Span, Spans
from surefoot.physics.vectors import Vec3
from surefoot.physics.world import World


def chains() -> Iterator[tuple[Index, Span]]:
    for number, span in Spans.each():
        with branch(span.idlers > 0):
            yield number, span


@function
def route_chains(world: World, spans: Spans) -> None:
    """The code is written out for the model's longest chain, and shorter ones are padded."""
    count = world.features.longest_chain
    centres, sides = (scratch(Vec3, "padded_idlers") for _ in range(2))
    radii, senses = (scratch(Real, "padded_idlers") for _ in range(2))
    for number, span in chains():
        origin, end = spans.points[span.first_site], spans.points[span.last_site]
        slots = [span.first_slot + k for k in range(count)]
        for slot in loop(span.first_slot, span.first_slot + count):
            idler = table("idler_table", Idler)[slot]
            with branch(idler.wrap < 0):
                centres[slot], sides[slot], radii[slot] = end - origin, end - origin, 0.0
            with branch(idler.wrap > -1):
                centre = spans.point(idler.body, world.parameters["wrap_offset"][idler.wrap])
                arm, radius = centre - origin, world.parameters["wrap_radius"][idler.wrap]
                centres[slot], radii[slot] = arm, radius
                with branch(idler.side < 0):
                    sides[slot] = centre - origin
                with branch(idler.side > -1):
                    sides[slot] = spans.points[idler.side] - origin
        x, y, normal = spans.wrap_axes(table("idler_table", Idler)[span.first_slot].wrap, span.body)
        spans.planes[number] = Plane(normal, origin, real(1))

        def flat(arm: Vec3, x: Vec3 = x, y: Vec3 = y) -> Point:
            return Point(arm.dot(x), arm.dot(y))

        sweep = scratch(Real, "nspan")
        sweep[number] = spans.spool_sweep(number, span, real(0))
        chain = Chain(
            Point(real(0), real(0)),
            flat(end - origin),
            [Circle(*flat(centres[slot]), radii[slot]) for slot in slots],
            [flat(sides[slot]) for slot in slots],
            span.hinge.to_real() >= 0,
            sweep[number],
            where,
            floor,
        )
        for slot, sense in zip(slots, _search(chain), strict=True):
            senses[slot] = sense
        level, stretches = chain.path([senses[slot] for slot in slots])
        # The cylinders unroll into a plane, in which the path is straight.
        level, rise = maximum(level, SHORTEST), (end - origin).dot(normal)
        length = spans.lengths[number] = Vec3.of(level, rise, 0).length
        for k, (start, way, own, before) in enumerate(stretches):
            with branch(span.idlers > k - 1):
                direction = (1 / length) * (level * (way.x * x + way.y * y) + rise * normal)
                spans.pieces[span.first_piece + k] = Piece(direction, own * length / level)
                point = origin + start.x * x + start.y * y + (rise * before / level) * normal
                spans.points[argument("nsite") + span.first_piece + k] = point
                touches = abs(senses[slots[k]]) if k < count else real(1)
                is_last = span.idlers.to_real() == k
                spans.ends_on_wrap[span.first_piece + k] = where(is_last, 1, touches)


def _search(chain: Chain) -> list[Real]:
    """The sense in which the chain winds round each cylinder: ±1, or 0 if it clears it."""
    senses = [Variable(real(0)) for _ in chain.circles]
    for _ in loop(0, chain.most_rounds):
        has_changed = nowhere()
        for sense, better in zip(senses, chain.improved([x.get() for x in senses]), strict=True):
            has_changed |= sense.get() != better
            sense.set(detach(better))
        leave_unless(has_changed.any())
    return [sense.get() for sense in senses]
