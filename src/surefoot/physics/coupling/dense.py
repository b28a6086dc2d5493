"""A Cholesky factorisation of the whole Hessian, for a few free bodies that only touch.

It works on the bodies' motions in world axes, in blocks of 6 × 6. A block that is zero for all the
worlds that run together is skipped, which changes no sum.
"""

from collections.abc import Iterator
from contextlib import contextmanager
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
    sqrt,
    table,
    zero,
)
from surefoot.physics.coupling.links import Coupling, Link, Push, stiffening
from surefoot.physics.dynamics import Dynamics
from surefoot.physics.hessian import Hessian, Progress
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.spatial import ArticulatedInertia, Force, Motion
from surefoot.physics.vectors import AXES, ZERO, Sym3, Vec3

_UNITS = [Motion(axis, ZERO) for axis in AXES] + [Motion(ZERO, axis) for axis in AXES]
_SIX = range(6)


@dataclass(slots=True)
class _Joining:
    """The sum of the contacts between two segments, about the origin of the later one."""

    count: Real
    curvature: ArticulatedInertia


def _entries(vector: Force | Motion) -> list[Real]:
    return [*vector.angular, *vector.linear]


def _motion(entries: list[Real]) -> Motion:
    return Motion(Vec3(*entries[:3]), Vec3(*entries[3:]))


class Dense(Coupling):
    """A link's two points must be one, and its second segment the later."""

    def __init__(self, hessian: Hessian, kinematics: Kinematics, dynamics: Dynamics) -> None:
        self._hessian, self._kinematics, self._dynamics = hessian, kinematics, dynamics
        # The lower triangle by blocks, each by rows. On the diagonal, 1 / L is kept for L.
        self._matrix, self._is_used = scratch(Real, "dense_entries"), scratch(Index, "dense_blocks")
        self._joinings = lookup(_Joining, "dense_blocks")

    @staticmethod
    def tables(layout: Layout) -> Tables:
        rows = np.cumsum(np.arange(layout.segments + 1))
        blocks = int(rows[-1])
        return {"dense_row": rows, "dense_blocks": blocks, "dense_entries": 36 * blocks}

    def clear(self) -> None:
        self._joinings.clear()

    @contextmanager
    def pushing(self, exact: bool) -> Iterator[Push]:
        impulses, position = lookup(Force, "dense_blocks"), self._kinematics.position
        impulses.clear()

        def push(link: Link, impulse: Vec3, curvature: Sym3) -> None:
            block, arm = link.second * (link.second + 1) / 2 + link.first, link.second_arm
            impulses.add(block, Force(ZERO, impulse).acting_at(arm))
            self._joinings.add(block, _Joining(real(1), stiffening(curvature, arm, exact=False)))

        yield push
        for later in loop(1, argument("segments")):
            for earlier in loop(0, later):
                impulse = impulses[self._block(later, earlier)]
                self._dynamics.load.add(later, -1.0 * impulse)
                self._dynamics.load.add(
                    earlier, impulse.acting_at(position[later] - position[earlier])
                )

    def factorise(self) -> Mask:
        self._assemble()
        least, segments = Variable(real(1)), argument("segments")
        for column in loop(1, segments):
            for row in loop(column, segments):
                self._reduce(row, column)
                with branch(row.equals(column)):
                    least.set(minimum(self._root(self._block(row, row)), least.get()))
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
            half = self._forwards(_entries(total.get()), self._block(joint.segment, joint.segment))
            motion[joint.segment] = _motion(half)
            decrement.add(share := sum((each * each for each in half), real(0)))
            error.set(maximum(share * kinematics.segments.inverse_bulk[joint.dofs[0]], error.get()))
        motion[0] = zero(Motion)
        for joint in kinematics.inward():
            total = Variable(motion[joint.segment])
            for later in loop(joint.segment + 1, argument("segments")):
                block = self._block(later, joint.segment)
                with branch(self._is_used[block] > 0):
                    total.set(self._less(total.get(), block, motion[later], transposed=True))
            found, block = _entries(total.get()), self._block(joint.segment, joint.segment)
            for k in reversed(_SIX):
                for j in range(k + 1, 6):
                    found[k] -= self._at(block, j, k) * found[j]
                found[k] *= self._at(block, k, k)
            whole = motion[joint.segment] = _motion(found)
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
                        self._put(block, [-1.0 * (curvature @ unit.at(offset)) for unit in _UNITS])
        for joint in self._kinematics.outward():
            own, on_dofs = hessian.take(joint)
            for axis, extra in zip(joint.axes(), on_dofs, strict=True):
                along = Force(axis.angular, axis.linear)
                own = own.plus_outer(extra * along, along)
            own = own.padded()  # as in `implicit_gradient`
            self._put(self._block(joint.segment, joint.segment), [own @ unit for unit in _UNITS])

    def _reduce(self, row: Index, column: Index) -> None:
        """Take the earlier columns from a block, and divide it by its own column's root."""
        block, count = self._block(row, column), Variable(index(0))
        terms = scratch(Index, "segments")
        for k in loop(1, column):
            both = self._is_used[self._block(row, k)] * self._is_used[self._block(column, k)]
            terms[count.get()] = k
            count.set(count.get() + both)
        with branch((count.get() > 0) & self._is_used[block].equals(0)):
            self._put(block, [zero(Force)] * 6)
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
                        divided = self._forwards(
                            [x.get() for x in own], self._block(column, column)
                        )
                        for total, value in zip(own, divided, strict=True):
                            total.set(value)
                for k, total in enumerate(sums):
                    self._matrix[start + k] = total.get()

    def _root(self, block: Index) -> Real:
        """Factorise a block of the diagonal, and return its least pivot."""
        root: dict[tuple[int, int], Real] = {}
        least = real(1)
        for j in _SIX:
            for i in range(j, 6):
                left = self._at(block, i, j)
                for k in range(j):
                    left -= root[i, k] * root[j, k]
                least = minimum(left, least) if i == j else least
                root[i, j] = 1 / sqrt(left) if i == j else left * root[j, j]
                self._matrix[block * 36 + (6 * i + j)] = root[i, j]
        return least

    def _forwards(self, values: list[Real], diagonal: Index) -> list[Real]:
        found: list[Real] = []
        for k, value in enumerate(values):
            for j in range(k):
                value -= self._at(diagonal, k, j) * found[j]
            found.append(value * self._at(diagonal, k, k))
        return found

    def _less(self, total: Motion, block: Index, motion: Motion, *, transposed: bool) -> Motion:
        sums = _entries(total)
        for j, value in enumerate(_entries(motion)):
            for i in _SIX:
                sums[i] -= (self._at(block, j, i) if transposed else self._at(block, i, j)) * value
        return _motion(sums)

    def _put(self, block: Index, columns: list[Force]) -> None:
        self._is_used[block] = index(1)
        for j, column in enumerate(columns):
            for i, value in enumerate(_entries(column)):
                self._matrix[block * 36 + (6 * i + j)] = value

    def _at(self, block: Index, row: int, column: int) -> Real:
        return self._matrix[block * 36 + (6 * row + column)]

    @staticmethod
    def _block(row: Index, column: Index) -> Index:
        return table("dense_row", Index)[row] + column
