"""Plan a sparse Cholesky factorisation: which segment to eliminate when, and what that fills in.

Segments with the fewest neighbours go first. Those that never get down to `MOST_NEIGHBOURS` are
the core, whose edges stay.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Index,
    Real,
    Variable,
    argument,
    choose,
    leave_unless,
    lookup,
    loop,
    own_loop,
    real,
    scratch,
    table,
    when,
    where,
)
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.own_list import OwnList

MOST_NEIGHBOURS = 4
_NONE = -1.0


@dataclass(slots=True)
class _Node:
    neighbours: Real  # that are not yet eliminated
    newest: Real  # spoke
    rank: Real  # its place in the order, once it has one


@dataclass(slots=True)
class Spoke:
    """An edge, as one of its ends sees it."""

    edge: Real
    other: Real
    older: Real  # the same end's spoke before this one


@dataclass(slots=True)
class Edge:
    first: Real
    second: Real


@dataclass(slots=True)
class Pivot:
    segment: Real
    first_spoke: Real
    spokes: Real
    first_fill: Real


@dataclass(slots=True)
class Fill:
    """The product of two edges of a pivot is taken from a third."""

    rows: Spoke
    columns: Spoke
    target: Real


class Ordering:
    """An edge's block has the rows of whichever end is eliminated later."""

    def __init__(self) -> None:
        self._nodes, self._all_spokes = lookup(_Node, "segments"), lookup(Spoke, "spoke_room")
        self.edges, self.spokes = OwnList(Edge, "edge_room"), OwnList(Spoke, "edge_room")
        self.pivots, self.fills = OwnList(Pivot, "segments"), OwnList(Fill, "fill_room")
        self.linked, self.eliminated = scratch(Real), scratch(Real)  # counts of edges and pivots

    @staticmethod
    def tables(layout: Layout) -> Tables:
        limits = np.array([1, 2, 2, *range(3, MOST_NEIGHBOURS + 1), MOST_NEIGHBOURS], float)
        return {"rounds": len(limits), "round_limit": limits}

    @staticmethod
    def sizes(links: int, segments: int) -> Tables:
        """These hold the worst case."""
        fills = segments * MOST_NEIGHBOURS * (MOST_NEIGHBOURS - 1) // 2
        return {"fill_room": fills, "edge_room": links + fills, "spoke_room": 2 * (links + fills)}

    def clear(self) -> None:
        for segment in loop(0, argument("segments")):
            self._nodes[segment] = _Node(real(0), real(_NONE), real(_NONE))
        for each in (self.edges, self.spokes, self.pivots, self.fills):
            each.resize(0)

    def rank(self, segment: Real) -> Real:
        return self._nodes[segment].rank

    def edge(self, first: Real, second: Real) -> Real:
        """The number of the edge between two segments, which is made if there is none."""
        found = Variable(real(_NONE))
        for spoke in self._spokes_of(second):
            found.set(where(spoke.other == first, spoke.edge, found.get()))
        with when(found.get() == _NONE):
            number = self.edges.count
            self.edges.append(Edge(first, second))
            for row, (end, other) in enumerate(((first, second), (second, first))):
                node = self._nodes[end]
                self._all_spokes[2 * number + row] = Spoke(number, other, node.newest)
                self._nodes[end] = _Node(node.neighbours + 1, 2 * number + row, node.rank)
            found.set(number)
        return found.get()

    def plan(self) -> None:
        self.linked[0] = self.edges.count
        for number in loop(0, argument("rounds")):
            for segment in loop(1, argument("segments")):
                node, limit = self._nodes[segment], table("round_limit", Real)[number]
                with when((node.rank == _NONE) & (node.neighbours <= limit)):
                    self._eliminate(segment)
        self.eliminated[0] = self.pivots.count
        for segment in loop(1, argument("segments")):
            with when(self._nodes[segment].rank == _NONE):
                self._make_pivot(segment, real(0), real(0))
        for row, fill in self.fills:
            is_turned = self.rank(fill.rows.other) < self.rank(fill.columns.other)
            self.fills.entries[row] = choose(
                is_turned, Fill(fill.columns, fill.rows, fill.target), fill
            )

    def spokes_of_pivot(self, pivot: Pivot) -> Iterator[Spoke]:
        for k in own_loop(pivot.spokes):
            yield self.spokes.entries[pivot.first_spoke + k.to_real()]

    def fills_of_pivot(self, pivot: Pivot) -> Iterator[Fill]:
        for k in own_loop(pivot.spokes * (pivot.spokes - 1) / 2):
            yield self.fills.entries[pivot.first_fill + k.to_real()]

    def _eliminate(self, segment: Index) -> None:
        first = self.spokes.count
        for spoke in self._spokes_of(segment.to_real()):
            other = self._nodes[spoke.other]
            with when(other.rank == _NONE):
                self._nodes[spoke.other] = _Node(other.neighbours - 1, other.newest, other.rank)
                self.spokes.append(spoke)
        count = self.spokes.count - first
        self._make_pivot(segment, first, count)
        for i in own_loop(count):
            for j in loop(0, i):
                a, b = (self.spokes.entries[first + k.to_real()] for k in (i, j))
                self.fills.append(Fill(a, b, self.edge(a.other, b.other)))

    def _make_pivot(self, segment: Index, first_spoke: Real, spokes: Real) -> None:
        self._nodes[segment] = _Node(real(0), real(_NONE), self.pivots.count)
        self.pivots.append(Pivot(segment.to_real(), first_spoke, spokes, self.fills.count))

    def _spokes_of(self, segment: Real) -> Iterator[Spoke]:
        row = Variable(self._nodes[segment].newest)
        for _ in loop(0, argument("segments")):
            leave_unless((row.get() != _NONE).any())
            with when(row.get() != _NONE):
                spoke = self._all_spokes[row.get()]
                row.set(spoke.older)
                yield spoke
