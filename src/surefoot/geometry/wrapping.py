"""The shortest path between two points of a plane, round or through a circle about its origin.

Each number is a NumPy array or a traced value, and `where` is the function that suits it. So a
model's defaults and its kernels come from one source. Every result is finite for any input.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Where: TypeAlias = Callable[[Any, Any, Any], Any]

MAX_NEWTON_STEPS = 24
_TINY = 1e-18  # m²: the floor on a squared length, before a division or a square root


class Point(NamedTuple):
    x: Any
    y: Any

    @property
    def square(self) -> Any:
        return self.x * self.x + self.y * self.y + _TINY


class Path(NamedTuple):
    """Straight to the circle, along it, and straight on. Only one that `touches` is valid."""

    touches: Any
    length: Any
    first: Any  # the lengths of the two straight pieces
    last: Any
    leaving: Point  # and their directions
    arriving: Point


def winding(start: Point, end: Point) -> Any:
    """The angle that a straight line sweeps about the origin, in (−π, π]."""
    return np.arctan2(start.x * end.y - start.y * end.x + 0.0, start.x * end.x + start.y * end.y)


def root(square: Any, where: Where) -> Any:
    return np.sqrt(where(square > _TINY, square, _TINY))


def _are_outside(start: Point, end: Point, radius: Any) -> Any:
    return (start.square >= radius * radius) & (end.square >= radius * radius) & (radius > 0)


def extra_turns(sweep: Any, near: Any, floor: Callable[[Any], Any]) -> Any:
    """The multiple of 2π that brings the angle `sweep` closest to `near`."""
    return 2 * np.pi * floor((near - sweep) / (2 * np.pi) + 0.5)


def round_circle(
    start: Point, end: Point, radius: Any, sweep: Any, where: Where, is_spool: Any = None
) -> Path:
    """The path that sweeps this angle about the circle, which may be more than a turn.

    On a spool the path may start inside the circle, and then goes straight out to the rim.
    """
    first, last = (root(point.square - radius * radius, where) for point in (start, end))
    arc = abs(sweep) - np.arctan2(first, radius) - np.arctan2(last, radius)
    across = where(sweep > 0, radius, -radius)

    def tangent(point: Point, outward: Any) -> Point:
        x, y = outward * point.x - across * point.y, outward * point.y + across * point.x
        return Point(x / point.square, y / point.square)

    is_clear, length = _are_outside(start, end, radius), first + last + radius * arc
    if is_spool is not None:
        is_sunk = is_spool & (start.square < radius * radius)
        is_clear = is_clear | (is_sunk & _are_outside(end, end, radius))
        length = length + where(is_sunk, radius - np.sqrt(start.square), 0)
    leaving, arriving = tangent(start, -first), tangent(end, last)
    return Path((arc > 0) & is_clear, length, first, last, leaving, arriving)


class Ring(NamedTuple):
    """A circle that the path must pass through. Where it is pulled aside it reflects off the rim.

    That is Alhazen's problem. The unknown is the angle between the path and the rim's normal.
    """

    start: Point
    end: Point
    radius: Any
    where: Where

    def first_guess(self) -> Any:
        """A grazing angle. The error is concave, so Newton's steps from here do not overshoot."""
        return self.where(winding(self.start, self.end) > 0, np.pi / 2, -np.pi / 2)

    def newton_step(self, incidence: Any) -> Any:
        (first, first_slope), (last, last_slope) = (
            self._swept(point, incidence) for point in (self.start, self.end)
        )
        slope = first_slope + last_slope
        error = first + last - winding(self.start, self.end)
        return -error / self.where(slope > 1e-6, slope, 1e-6)

    def is_touched(self) -> Any:
        """Whether the straight line would miss the circle."""
        start, end, radius, where = self
        crosses = round_circle(start, end, radius, winding(start, end), where).touches
        return ~crosses & _are_outside(start, end, radius)

    def path(self, incidence: Any) -> Path:
        (start, end, radius, _), angle = self, self._swept(self.start, incidence)[0]
        scale = radius / np.sqrt(start.square)
        cosine, sine = scale * np.cos(angle), scale * np.sin(angle)
        x, y = cosine * start.x - sine * start.y, sine * start.x + cosine * start.y
        leaving, arriving = Point(x - start.x, y - start.y), Point(end.x - x, end.y - y)
        first, last = np.sqrt(leaving.square), np.sqrt(arriving.square)
        return Path(
            self.is_touched(),
            first + last,
            first,
            last,
            Point(leaving.x / first, leaving.y / first),
            Point(arriving.x / last, arriving.y / last),
        )

    def _swept(self, point: Point, incidence: Any) -> tuple[Any, Any]:
        """The angle about the origin between a point and the reflection, and its slope."""
        miss = self.radius * np.sin(incidence)  # from the origin to the path's line
        along = root(point.square - miss * miss, self.where)
        return incidence - np.arctan2(miss, along), 1 - self.radius * np.cos(incidence) / along
