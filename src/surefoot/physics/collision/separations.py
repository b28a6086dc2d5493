"""Lower bounds of the gap between two shapes, which take no search."""

from dataclasses import dataclass
from functools import reduce

from surefoot.compiler import Index, Mask, Real, lookup, maximum, scratch, when
from surefoot.physics.collision.convex import Convex
from surefoot.physics.vectors import Mat3, Vec3


@dataclass(slots=True)
class _Separation:
    """A direction from the first shape to the second, in the axes of each."""

    in_first: Vec3
    width: Real  # the distance between their centres along it, less their gap
    in_second: Vec3


class Separations:
    """A separating-axis cache: the direction that last kept each pair of the table apart.

    It bounds the gap at any later pose. It lasts while the parameters do, and is not in the state.
    """

    def __init__(self) -> None:
        self._is_known, self._last = scratch(Real, "tried"), lookup(_Separation, "tried")

    def forget(self) -> None:
        self._is_known.clear()

    def expect(self, number: Index) -> None:
        """Note that a search of this pair follows, which calls `remember`."""
        self._is_known[number] = 1.0

    def is_known(self, number: Index) -> Mask:
        return self._is_known[number] > 0

    def remember(
        self, number: Real, first: Convex, second: Convex, normal: Vec3, gap: Real
    ) -> None:
        """`normal` is in world axes. A pair that is not in the table has the `number` −1."""
        with when(number >= 0):
            one, other = (shape.axes.transposed @ normal for shape in (first, second))
            width = normal.dot(second.centre - first.centre) - gap
            self._last[number] = _Separation(one, width, other)

    def least_gap(self, number: Index, first: Convex, second: Convex) -> Real:
        """The gap along the remembered direction, turned with one shape or with the other.

        The shape that it turns with keeps its width. The other's grows no faster than its box's.
        """
        last, apart = self._last[number], second.centre - first.centre
        one, other = first.axes @ last.in_first, second.axes @ last.in_second
        gaps = (
            normal.dot(apart) - abs(shape.axes.transposed @ (one - other)).dot(shape.extents)
            for normal, shape in ((one, second), (other, first))
        )
        return maximum(*gaps) - last.width


def gap_of_boxes(a: Convex, b: Convex) -> Real:
    """A lower bound on the gap, from the six face normals of the two cores' boxes."""
    apart, tilt = b.centre - a.centre, Mat3(*(abs(a.axes.transposed @ axis) for axis in b.axes))
    gaps: tuple[Real, ...] = (
        *abs(a.axes.transposed @ apart) - a.extents - tilt @ b.extents,
        *abs(b.axes.transposed @ apart) - b.extents - tilt.transposed @ a.extents,
    )
    return reduce(maximum, gaps) - (a.radius + b.radius)
