"""Plan a sparse factorisation: which rigid body to eliminate when, and which blocks that fills in.

Each world has its own graph, whose edges are the pairs of moving rigid bodies that a force joins.
Rigid bodies on joints go first, from the leaves in, and hand their edges to their parents. Loose
ones follow, by minimum degree, so islands stay apart. Those with too many neighbours are left over,
as the core.

Blocks are numbered: first each rigid body's own, and then two for each edge.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from surefoot.compiler import (
    Index,
    Mask,
    Real,
    Variable,
    argument,
    branch,
    function,
    leave_unless,
    lookup,
    loop,
    maximum,
    own_loop,
    real,
    scratch,
    table,
    when,
    where,
    zero,
)
from surefoot.model.types import LOOSE_JOINTS
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.own_list import OwnList

MAX_NEIGHBOURS = 10  # a loose rigid body with more is not eliminated, but solved by iterations
# That limit rises to this in a model with at most this many loose rigid bodies, and in one with a
# cable, which is too stiff to iterate on.
MAX_DIRECT = 64
_NONE, _STATIC = -1.0, 2.0


@dataclass(slots=True)
class _Node:
    degree: Real  # counting those neighbours that are not yet eliminated
    newest: Real  # half-edge
    is_eliminated: Real
    touches: Real  # _STATIC if an edge has a static end, or else 1 if it has ever had an edge


@dataclass(slots=True)
class HalfEdge:
    """An edge, as one of its ends sees it."""

    other: Real
    own_block: Real  # the impulse on this end, for the other's motion
    other_block: Real  # and the reverse
    older: Real  # the same end's half-edge before this one


@dataclass(slots=True)
class Pivot:
    """A rigid body's turn in the elimination, with the places of its neighbours and its fill."""

    rigid: Real
    first_neighbour: Real
    degree: Real
    first_fill: Real


def node_of(rigid: Real) -> Real:
    """A rigid body's node in the graph. No force moves a mocap body, so it counts as static."""
    return where(rigid > argument("nmocap").to_real(), rigid, 0)


class Ordering:
    def __init__(self, joint_types: frozenset[str]) -> None:
        self.has_loose = not joint_types.isdisjoint(LOOSE_JOINTS)
        self._nodes, self.halves = lookup(_Node, "nrigid"), OwnList(HalfEdge, "half_edge_capacity")
        self._neighbours = OwnList(HalfEdge, "half_edge_capacity")
        self._fills = OwnList(Real, "fill_capacity")
        self.jointed, self.loose = scratch(Pivot, "nrigid"), OwnList(Pivot, "nrigid")
        self.edge_count = scratch(Real)  # counts those with a static end too
        self._touches = scratch(Real, "nrigid")  # as in `_Node`
        self.is_coupled = scratch(Real, "nrigid")  # 1 for each rigid body that is in `loose`
        self.given_halves, self.eliminated = scratch(Real), scratch(Real)  # counts
        for rigid in loop(0, argument("nrigid")):
            self._nodes[rigid] = _Node(real(0), real(_NONE), real(0), real(0))
        for each in (self.halves, self._neighbours, self._fills, self.loose):
            each.resize(0)
        self.edge_count[0] = 0.0

    @staticmethod
    def tables(layout: Layout) -> Tables:
        # The greatest degree that each round eliminates, which stands in for a sort by degree.
        limits = [1, 2, 2, 3, 4, 6, 8, MAX_NEIGHBOURS, MAX_NEIGHBOURS]
        if layout.rigid_is_loose.sum() <= MAX_DIRECT or layout.model.njunction:
            limits += [2 * MAX_NEIGHBOURS, MAX_DIRECT]
        return {
            "rounds": len(limits),
            "round_limit": np.array(limits, float),
            "rigid_is_loose": layout.rigid_is_loose.astype(np.int64),
        }

    @staticmethod
    def sizes(edge_count: int, rigid_bodies: int) -> Tables:
        """The lists' capacities. A world that needs more is tried again with more edges."""
        halves = 4 * edge_count + 8 * rigid_bodies
        sizes = {
            "half_edge_capacity": halves,
            "edge_capacity": halves // 2,
            "fill_capacity": 8 * halves,
        }
        return {
            **sizes,
            "block_capacity": rigid_bodies + halves,
            "neighbour_dof_capacity": 3 * halves,
        }

    @property
    def overflowed(self) -> Mask:
        return self.halves.overflowed | self._neighbours.overflowed | self._fills.overflowed

    def connect(self, first: Real, second: Real) -> Real:
        """Note a force between two rigid bodies, with `first` < `second`.

        Returns its edge, unless the first is static.
        """
        first, second = node_of(first), node_of(second)
        self.edge_count.add(0, real(1))
        with when(first == 0):
            self._nodes[second] = replace(self._nodes[second], touches=real(_STATIC))
        block = Variable(real(0))
        with when((first > 0) & (first < second)):
            block.set(self._block(first, second) - argument("nrigid").to_real())
        return block.get() / 2

    @function
    def plan(self) -> None:
        is_loose = table("rigid_is_loose", Index)
        self.given_halves[0] = self.halves.count
        self._touches.clear()
        self.is_coupled.clear()
        for rigid in loop(1, argument("tree_bodies"), reverse=True):
            with branch(is_loose[rigid].equals(0)):
                self.jointed[rigid] = zero(Pivot)
                with when(self.given_halves[0] > 0):
                    self._eliminate_jointed(rigid)
        if self.has_loose:
            self.eliminated[0] = 0.0
            with when(self.given_halves[0] > 0):
                self._plan_loose()
        with when(self.edge_count[0] > 0):
            for rigid in loop(1, argument("nrigid")):
                self._touches[rigid] = self._nodes[rigid].touches
        with when(self.overflowed):  # so that nothing reads past the end of a list
            self.loose.resize(0)
            self.jointed.clear()
            self.is_coupled.clear()
            self.given_halves[0] = self.eliminated[0] = 0.0

    def has_block(self, rigid: Index, uses_edges: Mask) -> Mask:
        """Whether a force adds to its own block. `uses_edges` is where edges are in use."""
        return self._touches[rigid] > where(uses_edges, 0, 1)

    def neighbours(self, pivot: Pivot) -> Iterator[tuple[Real, HalfEdge]]:
        """Visit those that are eliminated later, each with its place among them."""
        for k in own_loop(pivot.degree):
            yield k.to_real(), self._neighbours.entries[pivot.first_neighbour + k.to_real()]

    def fill(self, pivot: Pivot, row: Real, column: Real) -> Real:
        """The block between two neighbours. Rows `degree` and one more are for the parent."""
        return self._fills.entries[pivot.first_fill + row * pivot.degree + column]

    @function
    def _plan_loose(self) -> None:
        """Order the loose rigid bodies. One with no neighbours left is eliminated like a joint."""
        for rigid in loop(1, argument("nrigid")):
            with branch(table("rigid_is_loose", Index)[rigid] > 0):
                self.is_coupled[rigid] = where(self._nodes[rigid].degree > 0, 1, 0)
        for number in loop(0, argument("rounds")):
            limit = table("round_limit", Real)[number]
            for rigid in self._loose_left():
                with when(self._nodes[rigid].degree <= limit):
                    self.loose.append(self._eliminate(rigid))
        self.eliminated[0] = self.loose.count
        for rigid in self._loose_left():
            self.loose.append(self._list_neighbours(rigid))

    def _loose_left(self) -> Iterator[Index]:
        for rigid in loop(1, argument("tree_bodies")):
            with when(self.is_coupled[rigid] > 0):  # noqa: SIM117
                with when(self._nodes[rigid].is_eliminated == 0):
                    yield rigid

    def _eliminate_jointed(self, rigid: Index) -> None:
        pivot = self.jointed[rigid] = self._eliminate(rigid)
        parent = table("rigid_parent", Index)[rigid]
        for side in loop(0, 2):
            for _, half in self.neighbours(pivot):
                with branch(parent > argument("nmocap")):
                    ends, is_first = (parent.to_real(), half.other), side.to_real() == 0
                    self._fills.append(
                        self._block(where(is_first, *ends), where(is_first, *ends[::-1]))
                    )

    def _eliminate(self, rigid: Index) -> Pivot:
        pivot = self._list_neighbours(rigid)
        self._nodes[rigid] = _Node(real(0), real(_NONE), real(1), self._nodes[rigid].touches)
        for _, half in self.neighbours(pivot):
            node = self._nodes[half.other]
            self._nodes[half.other] = replace(node, degree=node.degree - 1)
            for _, across in self.neighbours(pivot):
                self._fills.append(self._block(half.other, across.other))
        return pivot

    def _list_neighbours(self, rigid: Index) -> Pivot:
        first = self._neighbours.count
        for half in self._halves_of(rigid.to_real()):
            with when(self._nodes[half.other].is_eliminated == 0):
                self._neighbours.append(half)
        return Pivot(rigid.to_real(), first, self._neighbours.count - first, self._fills.count)

    @function
    def _block(self, row: Real, column: Real) -> Real:
        """The block for the impulse on one rigid body by another's motion, made if need be."""
        found = Variable(where(row == column, row, _NONE))
        with when(row != column):
            for half in self._halves_of(row):
                found.set(where(half.other == column, half.own_block, found.get()))
        with when(found.get() == _NONE):
            number = self.halves.count
            block, fits = argument("nrigid").to_real() + number, self.halves.has_capacity_for(2)
            for k, (end, other) in enumerate(((row, column), (column, row))):
                node = self._nodes[end]
                self.halves.append(HalfEdge(other, block + k, block + (1 - k), node.newest))
                with when(fits):
                    self._nodes[end] = _Node(
                        node.degree + 1, number + k, node.is_eliminated, maximum(node.touches, 1)
                    )
            found.set(where(fits, block, argument("nrigid").to_real()))
        return found.get()

    def _halves_of(self, rigid: Real) -> Iterator[HalfEdge]:
        row = Variable(self._nodes[rigid].newest)
        for _ in loop(0, argument("nrigid")):
            leave_unless((row.get() != _NONE).any())
            with when(row.get() != _NONE):
                half = self.halves.entries[row.get()]
                row.set(half.older)
                yield half
