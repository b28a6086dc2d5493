"""The taut path past a chain of circles in a plane, each of which it touches or clears.

As in `wrapping.py`, each number is a NumPy array or a traced value. A circle of radius 0 at the
path's end pads a short chain.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from surefoot.geometry.wrapping import Point, Where, extra_turns, root, winding


class Circle(NamedTuple):
    """A pulley in the plane. The path goes anticlockwise round it if its radius is positive."""

    x: Any
    y: Any
    radius: Any

    def to(self, other: "Circle | Point") -> Point:
        return Point(other.x - self.x, other.y - self.y)


class Stretch(NamedTuple):
    """The straight line on which the path leaves a circle, or passes one that it clears."""

    start: Point
    direction: Point
    length: Any
    before: Any  # the length of the path up to its start


class Chain(NamedTuple):
    start: Point
    end: Point
    circles: Sequence[Circle]
    sides: Sequence[Point]  # a point on the side to pass each circle; for a spool, its centre
    is_spool: Any  # whether the first circle is a spool, inside which the path may start
    spool_sweep: Any  # the rough angle swept round the spool, up to the second circle's centre
    where: Where
    floor: Callable[[Any], Any]

    @property
    def most_rounds(self) -> int:
        return 2 * len(self.circles)

    def improved(self, senses: Sequence[Any]) -> list[Any]:
        """Try each circle in turn against the line between those that are touched on either side.

        A sense is ±1 for one that is touched, and else 0. From all zeros, senses that this no
        longer changes are those of the taut path.
        """
        found, before = [], Circle(*self.start, 0.0)
        for k, after in enumerate(self._following(senses)[1:]):
            own, sweep = self.circles[k], self._sweep(k, before, after)
            sense = self.where(sweep > 0, 1.0, -1.0)
            own = Circle(own.x, own.y, sense * own.radius)
            square = own.radius * own.radius
            is_clear = own.to(self.start).square >= square
            is_clear = (is_clear | self.is_spool if k == 0 else is_clear) & (square > 0)
            is_clear &= own.to(self.end).square >= square
            touches = is_clear & (self._arc(before, own, after, sweep, sense) > 0)
            found.append(self.where(touches, sense, 0.0))
            before = self._either(touches, own, before)
        return found

    def path(self, senses: Sequence[Any]) -> tuple[Any, list[Stretch]]:
        """The path's length, and the `Stretch` that leaves its start and each circle."""
        following, before = self._following(senses), Circle(*self.start, 0.0)
        first = self.circles[0]
        depth = first.radius - np.sqrt(first.to(self.start).square)  # of an anchor in its spool
        stretches = [self._tangent(before, following[0], 0.0)]
        total = stretches[0].length + self.where((senses[0] != 0) & (depth > 0), depth, 0.0)
        for k, (circle, sense) in enumerate(zip(self.circles, senses, strict=True)):
            own, after = Circle(circle.x, circle.y, sense * circle.radius), following[k + 1]
            arc = self._arc(before, own, after, self._sweep(k, before, after), sense)
            stretch, touches = self._tangent(own, after, total + circle.radius * arc), sense != 0
            stretches.append(self._either(touches, stretch, stretches[-1]))
            total = self.where(touches, stretch.before + stretch.length, total)
            before = self._either(touches, own, before)
        return total, stretches

    def _following(self, senses: Sequence[Any]) -> list[Circle]:
        """The next circle that the path touches after its start, and after each circle."""
        found = [Circle(*self.end, 0.0)]
        for (x, y, radius), sense in zip(self.circles[::-1], senses[::-1], strict=True):
            found.append(self._either(sense != 0, Circle(x, y, sense * radius), found[-1]))
        return found[::-1]

    def _guide(self, k: int) -> Point:
        """Corner k of the polyline that the path must wind like: on circle k, facing its side."""
        if not 0 <= k < len(self.circles):
            return self.start if k < 0 else self.end
        own, arm = self.circles[k], self.circles[k].to(self.sides[k])
        scale = own.radius / np.sqrt(arm.square)
        return Point(own.x + scale * arm.x, own.y + scale * arm.y)

    def _sweep(self, k: int, before: Circle, after: Circle) -> Any:
        """The angle about a circle from one centre to another, with the turns of the guide."""
        own = self.circles[k]
        first, last = own.to(before), own.to(after)
        a, b, c = (own.to(self._guide(j)) for j in (k - 1, k, k + 1))
        near = winding(a, b) + winding(b, c)
        near = self.where(self.is_spool, self.spool_sweep, near) if k == 0 else near
        direct = winding(first, last)
        return direct + extra_turns(direct, winding(first, a) + near + winding(c, last), self.floor)

    def _arc(self, before: Circle, own: Circle, after: Circle, sweep: Any, sense: Any) -> Any:
        """The angle of the arc on which the path lies on `own`. It is negative if it clears it."""

        def slant(first: Circle, second: Circle) -> Any:
            """The angle of two circles' common tangent to the line of their centres."""
            offset = first.radius - second.radius
            return np.arctan2(offset, root(first.to(second).square - offset * offset, self.where))

        return sense * (sweep + slant(own, after) - slant(before, own)) - np.pi

    def _tangent(self, first: Circle, second: Circle, before: Any) -> Stretch:
        arm, offset = first.to(second), first.radius - second.radius
        length = root(arm.square - offset * offset, self.where)
        way = Point(length * arm.x - offset * arm.y, length * arm.y + offset * arm.x)
        scale = 1 / (np.sqrt(arm.square) * np.sqrt(length * length + offset * offset))
        x, y = scale * way.x, scale * way.y
        start = Point(first.x + first.radius * y, first.y - first.radius * x)
        return Stretch(start, Point(x, y), length, before)

    def _either(self, condition: Any, first: Any, second: Any) -> Any:
        """`where`, for named tuples."""
        if not isinstance(first, tuple):
            return self.where(condition, first, second)
        pairs = zip(first, second, strict=True)
        return type(first)(*(self._either(condition, *pair) for pair in pairs))
