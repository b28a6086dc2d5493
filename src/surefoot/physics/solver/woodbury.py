"""Newton's matrix with the rows of tendons and constraints, each of which joins several dofs.

It is P + Aᵀ A, where another solver takes P, and a row of A is a Jacobian times the root of its
slope. Woodbury's identity then leaves one small dense system, I + A P⁻¹ Aᵀ, which a stiffer row
makes no harder.
"""

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Variable,
    argument,
    detach,
    function,
    loop,
    maximum,
    real,
    scratch,
    sqrt,
    when,
)
from surefoot.compiler.trace import current_precision
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.solver.tree import TreeSolver

# The second pass takes out the first one's rounding, which a stiff row would magnify.
_PASSES = 2


class Woodbury:
    def __init__(self, inner: TreeSolver, kinematics: Kinematics, jacobian: Array[Real]) -> None:
        self._inner, self._kinematics, self._jacobian = inner, kinematics, jacobian
        self._slope, self._scale = scratch(Real, "rows"), scratch(Real, "rows")
        self._response = scratch(Real, "row_entries")  # the columns of −P⁻¹ Aᵀ
        self._factors = scratch(Real, "row_pairs")  # L and U, with 1 / U on the diagonal

    def clear(self) -> None:
        self._slope.clear()

    def add(self, row: Index, slope: Real) -> None:
        self._slope.add(row, detach(slope))

    @function
    def factorise(self, wanted: Mask) -> None:
        """The inner solver must be factorised."""
        inner, load, nv = self._inner, scratch(Real, "nv"), argument("nv")
        for row in self._scale.each():
            self._scale[row] = sqrt(maximum(self._slope[row], 0))
        for column in self._scale.each():
            scale = self._scale[column]
            inner.direction.clear()
            with when(scale > 0):
                for dof in load.each():
                    load[dof] = scale * self._jacobian[column * nv + dof]
                inner.solve(load, wanted)
            inner.direction.copy_to(self._response, column * nv)
            self._add_column(column)

    @function
    def correct(self) -> None:
        """Turn the inner solver's direction into that for the whole matrix."""
        direction = self._inner.direction
        pull, extra = scratch(Real, "rows"), scratch(Real, "rows")  # A direction, and what it lacks
        pull.clear()
        for _ in loop(0, _PASSES):
            for row in extra.each():
                extra[row] = self._rate(row) - pull[row]
            self._solve_dense(extra)
            for row in extra.each():
                pull.add(row, extra[row])
                for dof in direction.each():
                    direction.add(dof, extra[row] * self._response[row * argument("nv") + dof])
        self._kinematics.spread(direction, self._inner.motion)

    def _rate(self, row: Index) -> Real:
        """An entry of A times the inner solver's direction."""
        total = Variable(real(0))
        for dof in loop(0, argument("nv")):
            total.add(self._jacobian[row * argument("nv") + dof] * self._inner.direction[dof])
        return self._scale[row] * total.get()

    def _add_column(self, column: Index) -> None:
        """One column of Doolittle's factorisation."""
        rows, factors = argument("rows"), self._factors
        for row in loop(0, rows):
            factors[row * rows + column] = -self._rate(row)
        # Rows that repeat one another leave a pivot of 1, beside the rounding of far larger terms.
        # A few dozen roundings more keep it positive.
        diagonal = column * rows + column
        padded = 1 + 32 * 2.0 ** -current_precision().mantissa_bits * abs(factors[diagonal])
        factors.add(diagonal, padded)
        for k in loop(0, column):
            for row in loop(k + 1, rows):
                taken = factors[row * rows + k] * factors[k * rows + column]
                factors.add(row * rows + column, -taken)
        inverse = factors[diagonal] = 1 / factors[diagonal]
        for row in loop(column + 1, rows):
            factors[row * rows + column] = inverse * factors[row * rows + column]

    def _solve_dense(self, vector: Array[Real]) -> None:
        rows, factors = argument("rows"), self._factors
        for row in loop(0, rows):
            for k in loop(0, row):
                vector.add(row, -factors[row * rows + k] * vector[k])
        for row in loop(0, rows, reverse=True):
            for k in loop(row + 1, rows):
                vector.add(row, -factors[row * rows + k] * vector[k])
            vector[row] = vector[row] * factors[row * rows + row]
