"""A Cholesky factorisation of the whole Hessian, for a few free bodies that only touch.

It works on the bodies' motions in world axes, in blocks of 6 × 6. A block that is zero for all the
worlds that run together is skipped, which changes no sum.
"""

from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Variable,
    argument,
    branch,
    index,
    lookup,
    loop,
    maximum,
    minimum,
    real,
    scratch,
    table,
    zero,
)
from surefoot.physics.coupling import blocks
from surefoot.physics.coupling.blocks import Matrix, as_motion, entries
from surefoot.physics.coupling.links import Coupling, Link, stiffening, turn_stiffening
from surefoot.physics.dynamics import Dynamics
from surefoot.physics.hessian import Hessian, Progress
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.spatial import ArticulatedInertia, Force, Motion
from surefoot.physics.vectors import Sym3

_SIX = range(6)


@dataclass(slots=True)
class _Joining:
    """The sum of the contacts between two segments, about the origin of the later one."""

    count: Real
    curvature: ArticulatedInertia


class Dense(Coupling):
    """A link's two points must be one."""

    def __init__(self, hessian: Hessian, kinematics: Kinematics, dynamics: Dynamics) -> None:
        super().__init__(hessian, kinematics, dynamics)
        # The lower triangle by blocks, each by rows. On the diagonal, 1 / L is kept for L.
        self._matrix, self._is_used = scratch(Real, "dense_entries"), scratch(Index, "dense_blocks")
        self._joinings = lookup(_Joining, "dense_blocks")

    @staticmethod
    def tables(layout: Layout) -> Tables:
        rows = np.cumsum(np.arange(layout.segments + 1))
        count = int(rows[-1])
        return {"dense_row": rows, "dense_blocks": count, "dense_entries": 36 * count}

    def clear(self) -> None:
        self._joinings.clear()

    def connect(self, first: Real, second: Real) -> Real:
        return second * (second + 1) / 2 + first

    def _stiffen(self, link: Link, curvature: Sym3, exact: bool) -> None:
        added = stiffening(curvature, link.second_arm, exact=False)
        self._joinings.add(link.row, _Joining(real(1), added))

    def _stiffen_turn(self, link: Link, curvature: Sym3) -> None:
        self._joinings.add(link.row, _Joining(real(1), turn_stiffening(curvature)))

    def factorise(self) -> Mask:
        self._assemble()
        least, segments = Variable(real(1)), argument("segments")
        for column in loop(1, segments):
            for row in loop(column, segments):
                self._reduce(row, column)
                with branch(row.equals(column)):
                    root, smallest = blocks.cholesky(self._get(self._block(row, row)))
                    self._put(self._block(row, row), root)
                    least.set(minimum(smallest, least.get()))
        return least.get() > 0

    def solve(self, residual: Array[Real], accuracy: float, wanted: Mask) -> Progress:
        kinematics, motion = self._kinematics, self._hessian.motion
        decrement, error = Variable(real(0)), Variable(real(0))
        for joint in kinematics.outward():
            total = Variable(joint.motion([-each for each in joint.read(residual)]))
            for earlier in loop(1, joint.segment):
                block = self._block(joint.segment, earlier)
                with branch(self._is_used[block] > 0):
                    total.set(self._less(total.get(), block, motion[earlier], transposed=False))
            half = blocks.forwards(self._root(joint.segment), entries(total.get()))
            motion[joint.segment] = as_motion(half)
            decrement.add(share := sum((each * each for each in half), real(0)))
            error.set(
                maximum(error.get(), share * kinematics.segments.inverse_moved_mass[joint.dofs[0]])
            )
        motion[0] = zero(Motion)
        for joint in kinematics.inward():
            total = Variable(motion[joint.segment])
            for later in loop(joint.segment + 1, argument("segments")):
                block = self._block(later, joint.segment)
                with branch(self._is_used[block] > 0):
                    total.set(self._less(total.get(), block, motion[later], transposed=True))
            found = blocks.backwards(self._root(joint.segment), entries(total.get()))
            whole = motion[joint.segment] = as_motion(found)
            along = Force(whole.angular, whole.linear)  # a free joint's axes are orthonormal
            joint.write(self._hessian.direction, [axis.dot(along) for axis in joint.axes()])
        return Progress(decrement.get(), error.get())

    def _assemble(self) -> None:
        hessian, position = self._hessian, self._kinematics.position
        for later in loop(1, argument("segments")):
            for earlier in loop(0, later):
                block = self._block(later, earlier)
                self._is_used[block] = index(0)
                with branch((self._joinings[block].count > 0).any()):
                    curvature = self._joinings[block].curvature
                    hessian.on_segment.add(later, curvature)
                    with branch(earlier > 0):
                        offset = position[later] - position[earlier]
                        hessian.on_segment.add(earlier, curvature.acting_at(offset))
                        self._put(block, blocks.between(curvature, offset))
        for joint in self._kinematics.outward():
            own = hessian.of_loose(joint)
            self._put(self._block(joint.segment, joint.segment), blocks.matrix_of(own.__matmul__))

    def _reduce(self, row: Index, column: Index) -> None:
        """Take the earlier columns from a block, and divide it by its own column's root."""
        block, count = self._block(row, column), Variable(index(0))
        terms = scratch(Index, "segments")
        for earlier in loop(1, column):
            one, other = self._block(row, earlier), self._block(column, earlier)
            both = self._is_used[one] * self._is_used[other]
            terms[count.get()] = earlier
            count.set(count.get() + both)
        with branch((count.get() > 0) & self._is_used[block].equals(0)):
            self._put(block, [[real(0)] * 6] * 6)
        with branch(self._is_used[block] > 0):
            # Two rows at a time are twelve sums, which fit in the registers.
            for half in loop(0, 3):
                start = block * 36 + half * 12
                sums = [Variable(self._matrix[start + k]) for k in range(12)]
                for term in loop(0, count.get()):
                    mine, theirs = self._block(row, terms[term]), self._block(column, terms[term])
                    for k in _SIX:
                        upper, lower = (
                            self._matrix[mine * 36 + half * 12 + (r + k)] for r in (0, 6)
                        )
                        for j in _SIX:
                            factor = self._at(theirs, j, k)
                            sums[j].set(sums[j].get() - upper * factor)
                            sums[6 + j].set(sums[6 + j].get() - lower * factor)
                with branch(row > column):
                    for first in (0, 6):
                        own = sums[first : first + 6]
                        divided = blocks.forwards(self._root(column), [x.get() for x in own])
                        for total, value in zip(own, divided, strict=True):
                            total.set(value)
                for k, total in enumerate(sums):
                    self._matrix[start + k] = total.get()

    def _less(self, total: Motion, block: Index, motion: Motion, *, transposed: bool) -> Motion:
        rows = blocks.transposed(self._get(block)) if transposed else self._get(block)
        pairs = zip(entries(total), rows, strict=True)
        return as_motion([blocks.less(own, row, entries(motion)) for own, row in pairs])

    def _root(self, segment: Index) -> Matrix:
        return blocks.lower(self._get(self._block(segment, segment)))

    def _get(self, block: Index) -> Matrix:
        return [[self._at(block, i, j) for j in _SIX] for i in _SIX]

    def _put(self, block: Index, matrix: Matrix) -> None:
        self._is_used[block] = index(1)
        for i, row in enumerate(matrix):
            for j, value in enumerate(row):
                self._matrix[block * 36 + (6 * i + j)] = value

    def _at(self, block: Index, row: int, column: int) -> Real:
        return self._matrix[block * 36 + (6 * row + column)]

    @staticmethod
    def _block(row: Index, column: Index) -> Index:
        return table("dense_row", Index)[row] + column
