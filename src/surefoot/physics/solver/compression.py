"""Newton's matrix with more rows than the dofs that they touch, as a body with muscles has.

The rows add Aᵀ A, and Woodbury's identity would cost the cube of their number. Givens rotations
turn A into a triangle R with the same Rᵀ R, which has one row for each of those dofs. Unlike
Cholesky's method they square nothing, so a stiff row does not drown a soft one.
"""

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import (
    Array,
    Flag,
    Index,
    Mask,
    Real,
    Variable,
    argument,
    branch,
    detach,
    function,
    index,
    loop,
    maximum,
    nowhere,
    real,
    scratch,
    sqrt,
    table,
    when,
    where,
)
from surefoot.physics.layout import Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.solver.tree import TreeSolver
from surefoot.physics.solver.woodbury import Woodbury, row_dofs, row_tables

_PREFIX = "triangle_"
_NEGLIGIBLE = 1e-15  # √kg: an entry of A whose square float32 can only just hold


def tables(pattern: NDArray[np.bool]) -> Tables:
    """`pattern` is (rows, nv). Later dofs are eliminated first, so a limb fills in only its own."""
    dofs = np.flatnonzero(pattern.any(axis=0))
    triangle = np.diag(np.ones(pattern.shape[1], bool))
    for row in pattern[pattern.any(axis=1)]:
        triangle[np.flatnonzero(row)[-1]] |= row
    for dof in dofs[::-1]:
        if len(above := np.flatnonzero(triangle[dof, :dof])):
            triangle[above[-1], :dof] |= triangle[dof, :dof]
    # A row is rotated into the rows of R on the way from its last dof to the root.
    visits: list[list[int]] = [[] for _ in pattern]
    for own, row in zip(visits, pattern, strict=True):
        left = np.flatnonzero(row)
        while len(left):
            own.append(int(np.searchsorted(dofs, left[-1])))
            left = np.flatnonzero(triangle[left[-1], : left[-1]])
    return row_tables(triangle[dofs], prefix=_PREFIX) | {
        "triangle_dof": dofs,
        "row_first_visit": np.cumsum([0, *map(len, visits)]),
        "row_visit": np.array([k for own in visits for k in own], np.int64),
    }


class CompressedRows:
    """A replacement for `Woodbury`, which applies it to the rows of R."""

    def __init__(self, inner: TreeSolver, kinematics: Kinematics, jacobian: Array[Real]) -> None:
        self._jacobian, self._triangle = jacobian, scratch(Real, f"{_PREFIX}row_entries")
        self._slope, self._factorised = scratch(Real, "rows"), scratch(Real, "rows")
        self._is_new = scratch(Index)
        self._is_new[0] = index(1)
        self._woodbury = Woodbury(inner, kinematics, self._triangle, _PREFIX)
        self.correct = self._woodbury.correct

    def clear(self) -> None:
        self._slope.clear()

    def add(self, row: Index, slope: Real) -> None:
        self._slope.add(row, detach(slope))

    def factorise(self, wanted: Mask, has_changed: Flag) -> None:
        is_same = Variable(~nowhere())
        for row in self._slope.each():
            is_same.set(is_same.get() & (self._slope[row] == self._factorised[row]))
        is_stale = (self._is_new[0] > 0) | (wanted & ~is_same.get()).any()
        with branch(is_stale):
            self._compress()
        self._woodbury.factorise(wanted, has_changed | is_stale)

    @function
    def _compress(self) -> None:
        triangle, rest, nv = self._triangle, scratch(Real, "nv"), argument("nv")
        self._is_new[0], first = index(0), table("row_first_visit", Index)
        self._factorised.copy_from(self._slope)
        triangle.clear()
        rest.clear()
        for row in self._slope.each():
            with when(self._slope[row] > 0):
                scale = sqrt(maximum(self._slope[row], 0))
                for dof in row_dofs(row):
                    rest[dof] = scale * self._jacobian[row * nv + dof]
                for visit in loop(first[row], first[row + 1]):
                    self._rotate(table("row_visit", Index)[visit], rest)
        self._woodbury.clear()
        for row in loop(0, argument(f"{_PREFIX}rows")):
            diagonal = triangle[row * nv + table("triangle_dof", Index)[row]]
            self._woodbury.add(row, where(diagonal > 0, 1, 0))

    def _rotate(self, row: Index, rest: Array[Real]) -> None:
        """Move the last entry of what is left of a row into the row of R that ends there."""
        start, last = row * argument("nv"), table("triangle_dof", Index)[row]
        a, b = self._triangle[start + last], rest[last]
        with when(abs(b) > _NEGLIGIBLE):
            inverse = 1 / sqrt(a * a + b * b)
            cosine, sine = a * inverse, b * inverse
            for dof in row_dofs(row, _PREFIX):
                kept, left = self._triangle[start + dof], rest[dof]
                self._triangle[start + dof] = cosine * kept + sine * left
                rest[dof] = cosine * left - sine * kept
        rest[last] = real(0)
