"""Conjugate gradients on the core: the segments that are too tangled to eliminate.

With each one's own block divided out, the matrix is the identity plus the blocks of the edges.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from surefoot.compiler import (
    Index,
    Real,
    Variable,
    leave_unless,
    loop,
    maximum,
    own_loop,
    real,
    when,
    where,
)
from surefoot.compiler.elementary import power_of_two_below
from surefoot.physics.coupling import blocks
from surefoot.physics.coupling.blocks import Matrices, Vector
from surefoot.physics.coupling.iterative import MOST_ITERATIONS
from surefoot.physics.coupling.ordering import Ordering
from surefoot.physics.own_list import OwnList

_CAUTION = 0.3  # a stiff block hides some of the residual, so the accuracy is this much finer


@dataclass(slots=True)
class _Tie:
    """Two places in the core."""

    rows: Real
    columns: Real


class Core:
    def __init__(self, ordering: Ordering, size: int) -> None:
        self._ordering, self._size = ordering, size
        self._ties, self._blocks = OwnList(_Tie, "edge_room"), Matrices([size] * size, "edge_room")
        self._unsolved, self._total, self._heading, self._product = (
            Matrices([size], "segments") for _ in range(4)
        )

    @property
    def _count(self) -> Real:
        return self._ordering.pivots.count - self._ordering.eliminated[0]

    def gather(self, roots: Matrices, edge_blocks: Matrices) -> None:
        ordering, first = self._ordering, self._ordering.eliminated[0]
        self._ties.resize(0)
        with when(self._count > 0):
            for number, edge in ordering.edges:
                a, b = (ordering.rank(end) - first for end in (edge.first, edge.second))
                with when((a >= 0) & (b >= 0)):
                    later, earlier = (
                        where(a > b, edge.first, edge.second),
                        where(a > b, edge.second, edge.first),
                    )
                    left, right = roots[later], roots[earlier]
                    half = [blocks.forwards(right, row) for row in edge_blocks[number]]
                    columns = [blocks.forwards(left, column) for column in blocks.transposed(half)]
                    self._blocks[self._ties.count] = blocks.transposed(columns)
                    self._ties.append(_Tie(where(a > b, a, b), where(a > b, b, a)))

    def solve(self, vectors: Matrices, accuracy: float) -> None:
        """In place, in the core's rows of `vectors`."""
        with when(self._count > 0):
            largest = Variable(
                real(1e-30)
            )  # a gradient's squares may be beyond the range of floats
            for _, segment in self._members():
                for value in vectors[segment][0]:
                    largest.set(maximum(abs(value), largest.get()))
            scale, square = power_of_two_below(largest.get()), Variable(real(0))
            for place, segment in self._members():
                own = [value * (1 / scale) for value in vectors[segment][0]]
                self._unsolved[place] = self._heading[place] = self._product[place] = [own]
                self._total[place] = [[real(0)] * self._size]
                square.add(_dot(own, own))
            self._iterate(square, (_CAUTION * accuracy) ** 2 * square.get())
            for place, segment in self._members():
                vectors[segment] = [[scale * value for value in self._total[place][0]]]

    def _iterate(self, square: Variable[Real], goal: Real) -> None:
        going, own_square = Variable(square.get() > 0), Variable(square.get())
        for _ in loop(0, MOST_ITERATIONS):
            leave_unless(going.get().any())
            with when(going.get()):
                curvature = own_square.get() + self._multiply()
                distance, before = where(curvature > 0, square.get() / curvature, 0), square.get()
                square.set(0.0)
                for place in own_loop(self._count):
                    self._total.add(place, [[distance * x for x in self._heading[place][0]]])
                    left = _plus(self._unsolved[place][0], -distance, self._product[place][0])
                    self._unsolved[place] = [left]
                    square.add(_dot(left, left))
                kept = square.get() / before
                own_square.set(0.0)
                for place in own_loop(self._count):
                    heading = _plus(self._unsolved[place][0], kept, self._heading[place][0])
                    self._heading[place] = self._product[place] = [heading]
                    own_square.add(_dot(heading, heading))
                going.set((square.get() > goal) & (curvature > 0))

    def _multiply(self) -> Real:
        """Add the edges' share to the product, and return their share of the curvature."""
        total = Variable(real(0))
        for number, tie in self._ties:
            block, (x,), (y,) = (
                self._blocks[number],
                self._heading[tie.rows],
                self._heading[tie.columns],
            )
            on_rows = [_dot(row, y) for row in block]
            self._product.add(tie.rows, [on_rows])
            self._product.add(
                tie.columns, [[_dot(column, x) for column in blocks.transposed(block)]]
            )
            total.add(2 * _dot(on_rows, x))
        return total.get()

    def _members(self) -> Iterator[tuple[Index, Real]]:
        ordering = self._ordering
        for place in own_loop(self._count):
            yield place, ordering.pivots.entries[ordering.eliminated[0] + place.to_real()].segment


def _dot(a: Vector, b: Vector) -> Real:
    return sum((x * y for x, y in zip(a, b, strict=True)), real(0))


def _plus(a: Vector, factor: Real, b: Vector) -> Vector:
    return [x + factor * y for x, y in zip(a, b, strict=True)]
