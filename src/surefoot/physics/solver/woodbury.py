"""Newton's matrix with the rows of tendons and constraints, each of which joins several dofs.

It is P + Aᵀ A, where another solver takes P, and a row of A is a Jacobian times the root of its
slope. Woodbury's identity then leaves one small dense system, I + A P⁻¹ Aᵀ, which a stiffer row
makes no harder.
"""

from collections.abc import Iterator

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
)
from surefoot.compiler.trace import current_precision
from surefoot.physics.layout import Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.solver.tree import TreeSolver

# The second pass takes out the first one's rounding, which a stiff row would magnify.
_PASSES = 2


def row_tables(
    pattern: NDArray[np.bool], is_triple: NDArray[np.bool] | None = None, prefix: str = ""
) -> Tables:
    """`pattern` has each row's dofs. The rows that `is_triple` marks share theirs in threes."""
    is_triple = np.zeros(len(pattern), bool) if is_triple is None else is_triple
    singles, triples = np.flatnonzero(~is_triple), np.flatnonzero(is_triple)[::3]
    found: Tables = {
        "rows": len(pattern),
        "row_entries": pattern.size,
        "row_pairs": len(pattern) ** 2,
        "row_first_entry": np.r_[0, np.cumsum(pattern.sum(axis=1))],
        "row_entry_dof": np.nonzero(pattern)[1],
        "single_rows": len(singles),
        "single_rows.first": singles,
        "triple_rows": len(triples),
        "triple_rows.first": triples,
    }
    return {prefix + name: value for name, value in found.items()}


def row_dofs(row: Index, prefix: str = "") -> Iterator[Index]:
    """Visit the dofs at which a row's Jacobian may differ from zero."""
    first = table(f"{prefix}row_first_entry", Index)
    for entry in loop(first[row], first[row + 1]):
        yield table(f"{prefix}row_entry_dof", Index)[entry]


class Woodbury:
    def __init__(
        self, inner: TreeSolver, kinematics: Kinematics, jacobian: Array[Real], prefix: str = ""
    ) -> None:
        """`prefix` is that of the `row_tables`."""
        self._inner, self._kinematics, self._jacobian = inner, kinematics, jacobian
        self._prefix, self._rows, pairs = prefix, f"{prefix}rows", f"{prefix}row_pairs"
        self._slope, self._scale = scratch(Real, self._rows), scratch(Real, self._rows)
        self._response = scratch(Real, f"{prefix}row_entries")  # −P⁻¹ times each row's Jacobian
        self._coupling = scratch(Real, pairs)  # each row's rate under each one's response
        self._is_known = scratch(Index, self._rows)  # whether those two are of the present P
        self._factors = scratch(Real, pairs)  # L and U, with 1 / U on the diagonal

    def clear(self) -> None:
        self._slope.clear()

    def add(self, row: Index, slope: Real) -> None:
        self._slope.add(row, detach(slope))

    @function
    def factorise(self, wanted: Mask, has_changed: Flag) -> None:
        """The inner solver must be factorised. Unless it `has_changed`, its responses are kept."""
        is_same = Variable(~nowhere())
        for row in self._scale.each():
            scale = sqrt(maximum(self._slope[row], 0))
            is_same.set(is_same.get() & (scale == self._scale[row]))
            self._scale[row] = scale
            with branch(has_changed):
                self._is_known[row] = index(0)
        with branch(has_changed | (wanted & ~is_same.get()).any()):
            for column in self._scale.each():
                with branch(self._is_known[column] < 1):
                    self._respond(column, wanted)
                self._add_column(column)

    def _respond(self, column: Index, wanted: Mask) -> None:
        """Find one row's `_response` and its column of `_coupling`."""
        inner, load, nv = self._inner, scratch(Real, "nv"), argument("nv")
        with branch(is_idle := ~(wanted & (self._scale[column] > 0)).any()):
            inner.direction.clear()
        with branch(~is_idle):
            load.copy_from(self._jacobian, column * nv)
            inner.solve(load, wanted)
            self._is_known[column] = index(1)
        inner.direction.copy_to(self._response, column * nv)
        for row, rate in self._rates():
            self._coupling[row * argument(self._rows) + column] = rate

    @function
    def correct(self) -> None:
        """Turn the inner solver's direction into that for the whole matrix."""
        direction = self._inner.direction
        # The dense system's solution so far, and one pass's correction to it.
        pull, extra = scratch(Real, self._rows), scratch(Real, self._rows)
        pull.clear()
        for _ in loop(0, _PASSES):
            for row, rate in self._rates():
                extra[row] = self._scale[row] * rate - pull[row]
            self._solve_dense(extra)
            for row in extra.each():
                pull.add(row, extra[row])
                extra[row] = self._scale[row] * extra[row]
            for dof in direction.each():
                total = Variable(direction[dof])
                for row in extra.each():
                    total.add(extra[row] * self._response[row * argument("nv") + dof])
                direction[dof] = total.get()
        self._kinematics.propagate(direction, self._inner.motion)

    def _rates(self) -> Iterator[tuple[Index, Real]]:
        """Visit each row's rate under the inner solver's direction. A point's three go together."""
        for name, count in ((f"{self._prefix}single_rows", 1), (f"{self._prefix}triple_rows", 3)):
            for number in loop(0, argument(name)):
                rows = [table(f"{name}.first", Index)[number] + k for k in range(count)]
                totals = [Variable(real(0)) for _ in rows]
                for dof in row_dofs(rows[0], self._prefix):
                    for row, total in zip(rows, totals, strict=True):
                        entry = self._jacobian[row * argument("nv") + dof]
                        total.add(entry * self._inner.direction[dof])
                yield from zip(rows, (total.get() for total in totals), strict=True)

    def _add_column(self, column: Index) -> None:
        """One column of Doolittle's factorisation."""
        rows, factors = argument(self._rows), self._factors
        for row in loop(0, rows):
            scale = self._scale[row] * self._scale[column]
            factors[row * rows + column] = -scale * self._coupling[row * rows + column]
        # Rows that repeat one another leave a pivot of 1, beside the rounding of far larger terms.
        # A few dozen roundings more keep it positive.
        diagonal = column * rows + column
        padded = 1 + 32 * 2.0 ** -current_precision().mantissa_bits * abs(factors[diagonal])
        factors.add(diagonal, padded)
        for row in loop(1, rows):
            total, known = Variable(factors[row * rows + column]), Variable(column)
            with branch(row < column):
                known.set(row)
            for k in loop(0, known.get()):
                total.add(-factors[row * rows + k] * factors[k * rows + column])
            factors[row * rows + column] = total.get()
        inverse = factors[diagonal] = 1 / factors[diagonal]
        for row in loop(column + 1, rows):
            factors[row * rows + column] = inverse * factors[row * rows + column]

    def _solve_dense(self, vector: Array[Real]) -> None:
        rows, factors = argument(self._rows), self._factors

        def reduced(row: Index, start: Index | int, stop: Index) -> Real:
            total = Variable(vector[row])
            for k in loop(start, stop):
                total.add(-factors[row * rows + k] * vector[k])
            return total.get()

        for row in loop(0, rows):
            vector[row] = reduced(row, 0, row)
        for row in loop(0, rows, reverse=True):
            vector[row] = reduced(row, row + 1, rows) * factors[row * rows + row]
