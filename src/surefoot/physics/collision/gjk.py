"""Descend from a direction to the nearest one along which two shapes overlap least.

This is the algorithm of Gilbert, Johnson and Keerthi, with a target that moves. The target is the
origin if that is well outside the difference. Otherwise it is just outside, along the best normal
so far. So touching is no special case, and the simplex never needs more than a triangle.
"""

from dataclasses import dataclass
from typing import NamedTuple

from surefoot.compiler import (
    Precision,
    Real,
    Variable,
    clip,
    function,
    leave_unless,
    loop,
    maximum,
    real,
    sqrt,
    when,
    where,
)
from surefoot.compiler.trace import current_precision
from surefoot.physics.collision.difference import Difference, Overlap, SupportPoint
from surefoot.physics.vectors import TINY, ZERO, Vec3

MAX_STEPS = 128
SLIVER = 1e-5  # rad: a triangle with a smaller angle has a normal that is mere rounding


class _Accuracy(NamedTuple):
    """In units of the two shapes' size."""

    standoff: float  # how far outside the difference the target is
    tolerance: float


_ACCURACY = {Precision.FLOAT32: _Accuracy(5e-4, 4e-7), Precision.FLOAT64: _Accuracy(1e-6, 1e-12)}


@dataclass(slots=True)
class _Nearest:
    """The point of a triangle that is nearest to the target."""

    squared_distance: Real
    point: Vec3
    direction: Vec3  # towards the target
    weights: Vec3
    newest: Real  # which corner the newest point becomes


class Found(NamedTuple):
    overlap: Overlap
    corners: list[SupportPoint]
    weights: Vec3  # of the corners, at the closest point


@function
def gjk(difference: Difference, start: Vec3, widest: Real) -> Found:
    """Stop early if the shapes prove too far apart to touch, or their gap reaches `widest`."""
    standoff, tolerance = (each * difference.size for each in _ACCURACY[current_precision()])

    def target(overlap: Overlap) -> Vec3:
        return maximum(overlap.depth + standoff, 0) * overlap.normal

    def is_unsettled(overlap: Overlap, nearest: _Nearest) -> Real:
        excess = sqrt(nearest.squared_distance) - maximum(standoff, -overlap.depth)
        is_near = difference.may_touch(overlap) & (difference.gap(overlap) < widest)
        return where((excess > tolerance) & is_near, 1, 0)

    first = difference.support(start)
    overlap = Overlap(start, start.dot(first.point))
    offset = target(overlap) - first.point
    alone = _Nearest(offset.dot(offset), first.point, offset, Vec3.of(1, 0, 0), real(0))
    best, nearest, corners = Variable(overlap), Variable(alone), [Variable(first) for _ in range(3)]
    going = Variable(is_unsettled(overlap, alone))
    for _ in loop(0, MAX_STEPS):
        leave_unless((going.get() > 0).any())
        with when(going.get() > 0):
            direction, before = nearest.get().direction.normalised(), best.get()
            new = difference.support(direction)
            overlap = before.or_less(Overlap(direction, direction.dot(new.point)))
            gains = direction.dot(new.point - nearest.get().point) > tolerance
            moves = gains | (overlap.depth < before.depth - tolerance)
            best.set(overlap)
            going.set(0.0)
            with when(moves):
                found = _nearest(target(overlap), new.point, [each.get().point for each in corners])
                for number, corner in enumerate(corners):
                    corner.set(where(found.newest == number, new, corner.get()))
                nearest.set(found)
                going.set(is_unsettled(overlap, found))
    return Found(best.get(), [corner.get() for corner in corners], nearest.get().weights)


def _nearest(target: Vec3, new: Vec3, old: list[Vec3]) -> _Nearest:
    """The point nearest to `target`, on the segments and triangles from `new` to `old` points."""
    aim, spokes = target - new, [point - new for point in old]
    lengths = [spoke.dot(spoke) for spoke in spokes]

    def candidate(shares: dict[int, Real], newest: int, normal: Vec3 | None = None) -> _Nearest:
        step = ZERO
        for number, share in shares.items():
            step += share * spokes[number]
        rest = 1 - sum(shares.values(), real(0))
        weights = Vec3(*(rest if k == newest else shares.get(k, real(0)) for k in range(3)))
        miss = aim - step
        return _Nearest(miss.dot(miss), new + step, normal or miss, weights, real(newest))

    segments = [
        candidate({k: clip(aim.dot(spokes[k]) / (lengths[k] + TINY), 0, 1)}, (k + 1) % 3)
        for k in range(3)
    ]
    best = segments[0]
    for other in segments[1:]:
        best = where(other.squared_distance < best.squared_distance, other, best)
    for i, j, newest in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        normal = spokes[i].cross(spokes[j])
        area = normal.dot(normal)
        turned = (1 / (area + TINY)) * aim.cross(normal)
        u, v = -turned.dot(spokes[j]), turned.dot(spokes[i])
        inside = (u > 0) & (v > 0) & (u + v < 1) & (area > SLIVER**2 * lengths[i] * lengths[j])
        # A triangle's own normal is exact, however near the target is.
        other = candidate({i: u, j: v}, newest, where(aim.dot(normal) < 0, -1, 1) * normal)
        best = where(inside & (other.squared_distance <= best.squared_distance), other, best)
    return best
