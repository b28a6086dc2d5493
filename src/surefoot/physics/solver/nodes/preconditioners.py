"""Two approximate inverses of the matrix among the nodes: a quick one, and an exact one.

Each `solve` writes the nodes' rows of `found`. The quick one also adds to `image` the matrix times
those, less the `given` vector; for the exact one that is zero. This never takes a product with a
diagonal block, whose stiff contacts would round the rest away.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from surefoot.compiler import (
    Array,
    Index,
    Variable,
    argument,
    branch,
    function,
    loop,
    scratch,
    table,
    zero,
)
from surefoot.physics.solver import blocks
from surefoot.physics.solver.nodes.stiffness import Ends
from surefoot.physics.vectors import ZERO, Mat3, Vec3

Blocks: TypeAlias = Callable[[Index], Mat3]


def each_node(*, reverse: bool = False) -> Iterator[Index]:
    for node in loop(0, argument("nodes"), reverse=reverse):
        yield table("node_vertex", Index)[node]


def add_both_ways(number: Index, block: Mat3, rates: Array[Vec3], impulses: Array[Vec3]) -> None:
    """The products of a block and of its transpose."""
    ends = Ends.of(number)
    impulses.add(ends.row, block @ rates[ends.column])
    impulses.add(ends.column, block.transposed @ rates[ends.row])


def _factors(matrix: Mat3) -> Mat3:
    """The LU factors. An explicit inverse would lose a node's mass beside its contact."""
    return Mat3(*(Vec3(*row) for row in blocks.factorise([[*row] for row in matrix.transposed])[0]))


def _divided(vector: Vec3, factors: Mat3) -> Vec3:
    return Vec3(*blocks.solve([[*row] for row in factors], [*vector]))


def _less(total: Vec3, matrix: Mat3, vector: Vec3) -> Vec3:
    return Vec3(
        *(blocks.less(x, row, vector) for x, row in zip(total, matrix.transposed, strict=True))
    )


class GaussSeidel:
    """One symmetric sweep, (D + U) D⁻¹ (D + L), over the nodes that share an element."""

    def __init__(self, diagonal: Array[Mat3], off_diagonal: Blocks, far: Blocks) -> None:
        """`far` are the blocks that only bending has, which no tension changes."""
        self._diagonal, self._block, self._far = diagonal, off_diagonal, far
        self._factors = scratch(Mat3, "nvertex")

    @function
    def factorise(self) -> None:
        for vertex in each_node():
            self._factors[vertex] = _factors(self._diagonal[vertex])

    @function
    def solve(self, given: Array[Vec3], found: Array[Vec3], image: Array[Vec3]) -> None:
        for vertex in each_node(reverse=True):
            left = Variable(given[vertex])
            for block, column in self._row(vertex):
                left.set(_less(left.get(), block, found[column]))
            found[vertex] = _divided(left.get(), self._factors[vertex])
        for vertex in each_node():  # the second visit to a column finds it in the cache
            left = Variable(ZERO)
            for block, row in self._column(vertex):
                left.set(_less(left.get(), block.transposed, found[row]))
            own = _divided(left.get(), self._factors[vertex])
            found.add(vertex, own)
            for block, row in self._column(vertex):
                image[row] = _less(image[row], block, -own)
        for number in loop(argument("first_far_block"), argument("first_outer_block")):
            add_both_ways(number, self._far(number), found, image)

    def _row(self, vertex: Index) -> Iterator[tuple[Mat3, Index]]:
        first = table("row_first_block", Index)
        for number in loop(first[vertex], first[vertex + 1]):
            yield self._block(number), Ends.of(number).column

    def _column(self, vertex: Index) -> Iterator[tuple[Mat3, Index]]:
        first = table("column_first_entry", Index)
        for entry in loop(first[vertex], first[vertex + 1]):
            number = table("column_block", Index)[entry]
            yield self._block(number), Ends.of(number).row


class SparseLu:
    """An LU factorisation by blocks, in the order and with the fill that `pattern.py` plans."""

    def __init__(self, diagonal: Array[Mat3], off_diagonal: Blocks) -> None:
        self._diagonal, self._block = diagonal, off_diagonal
        # Those after a row's diagonal block are divided by it.
        self._factors = scratch(Mat3, "factor_blocks")
        self._first, self._middle, self._column, self._vertex = (
            table(f"factor_{name}", Index) for name in ("first", "diagonal", "column", "vertex")
        )

    @function
    def factorise(self) -> None:
        factors, place = self._factors, scratch(Index, "factor_rows")
        for row in loop(0, argument("factor_rows")):
            for entry in loop(self._first[row], self._first[row + 1]):
                place[self._column[entry]], source = entry, table("factor_source", Index)[entry]
                with branch(source.equals(0)):
                    factors[entry] = zero(Mat3)
                with branch(source > 0):
                    factors[entry] = self._block(source)
                with branch(source < 0):
                    factors[entry] = self._block(source * -1).transposed
            factors[self._middle[row]] = self._diagonal[self._vertex[row]]
            for entry in self._before(row):
                left = factors[entry]
                for other in self._after(self._column[entry]):
                    target = place[self._column[other]]
                    columns = zip(factors[target], factors[other], strict=True)
                    factors[target] = Mat3(*(_less(own, left, x) for own, x in columns))
            pivot = factors[self._middle[row]] = _factors(factors[self._middle[row]])
            for entry in self._after(row):
                factors[entry] = Mat3(*(_divided(x, pivot) for x in factors[entry]))

    @function
    def solve(self, given: Array[Vec3], found: Array[Vec3]) -> None:
        def reduced(start: Vec3, entries: Iterator[Index]) -> Vec3:
            left = Variable(start)
            for entry in entries:
                total, block = left.get(), self._factors[entry]
                left.set(_less(total, block, found[self._vertex[self._column[entry]]]))
            return left.get()

        for row in loop(0, argument("factor_rows")):
            left = reduced(given[self._vertex[row]], self._before(row))
            found[self._vertex[row]] = _divided(left, self._factors[self._middle[row]])
        for row in loop(0, argument("factor_rows"), reverse=True):
            found[self._vertex[row]] = reduced(found[self._vertex[row]], self._after(row))

    def _before(self, row: Index) -> Iterator[Index]:
        return loop(self._first[row], self._middle[row])

    def _after(self, row: Index) -> Iterator[Index]:
        return loop(self._middle[row] + 1, self._first[row + 1])
