"""Ties: the rows of tendons and constraints, each of which joins several dofs.

H = P + Aᵀ A, where the articulated-body algorithm solves P and a row of A is a tie's Jacobian times
the root of its curvature. Woodbury's identity then leaves one small dense system, I + A P⁻¹ Aᵀ,
which a stiffer tie makes no harder.
"""

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Scalar,
    Variable,
    argument,
    detach,
    loop,
    maximum,
    real,
    scratch,
    sqrt,
    when,
)
from surefoot.compiler.trace import current_precision
from surefoot.model.checks import Integers
from surefoot.physics.hessian import Hessian, Progress
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.layout import Layout, Tables

_ROWS = {"joint": 1, "tendon": 1, "connect": 3, "weld": 6}
# The second pass takes out the first one's rounding, which a stiff tie would magnify.
_PASSES = 2


def first_rows(layout: Layout) -> Integers:
    """Of each constraint, and then the count of all rows. The tendons' come first."""
    model = layout.model
    return np.cumsum([model.ntendon, *(_ROWS[kind] for kind in model.constraint_types)])


class TiedHessian(Hessian):
    def __init__(self, kinematics: Kinematics, armature: Array[Real]) -> None:
        super().__init__(kinematics, armature)
        self.curvature = scratch(Real, "ties")
        self._jacobian = scratch(Real, "tie_entries")
        self._response = scratch(Real, "tie_entries")  # the rows of −A P⁻¹
        self._scale = scratch(Real, "ties")
        self._root = scratch(Real, "tie_pairs")  # L of the dense system, with 1 / L on its diagonal

    @staticmethod
    def tables(layout: Layout) -> Tables:
        ties = int(first_rows(layout)[-1])
        return {"ties": ties, "tie_entries": ties * layout.model.nv, "tie_pairs": ties * ties}

    def forget_ties(self) -> None:
        self._jacobian.clear()

    def lean(self, tie: Index, dof: Index, slope: Scalar) -> None:
        """Add to an entry of a tie's Jacobian."""
        self._jacobian.add(tie * argument("nv") + dof, detach(real(slope)))

    def rate(self, tie: Index, rates: Array[Real], start: Index | int = 0) -> Real:
        """A tie's velocity, if the dofs have the `rates` from `start` on."""
        total, row = Variable(real(0)), tie * argument("nv")
        for dof in loop(0, argument("nv")):
            total.add(self._jacobian[row + dof] * rates[dof + start])
        return total.get()

    def add_ties(self, rates: Array[Real], impulses: Array[Real]) -> None:
        for tie in loop(0, argument("ties")):
            pull = self.curvature[tie] * self.rate(tie, rates)
            for dof in impulses.each():
                impulses.add(dof, pull * self._jacobian[tie * argument("nv") + dof])

    def factorise(self) -> Mask:
        is_definite, load = super().factorise(), scratch(Real, "nv")
        for tie in loop(0, argument("ties")):
            scale = self._scale[tie] = sqrt(maximum(self.curvature[tie], 0))
            row = tie * argument("nv")
            self.direction.clear()
            with when(scale > 0):
                for dof in load.each():
                    load[dof] = scale * self._jacobian[row + dof]
                super().solve(load)
            self.direction.copy_to(self._response, row)
            self._extend_root(tie)
        return is_definite

    def _extend_root(self, tie: Index) -> None:
        ties, root = argument("ties"), self._root
        for other in loop(0, tie + 1):
            entry = self._scale[other] * self.rate(other, self._response, tie * argument("nv"))
            root[tie * ties + other] = -entry
        # Rows that repeat one another leave a pivot of 1, beside the rounding of far larger terms.
        own = root[tie * ties + tie]
        least = 1 + 32 * 2.0 ** -current_precision().mantissa_bits * abs(own)
        pivot = Variable(least + own)
        for other in loop(0, tie):
            left = Variable(root[tie * ties + other])
            for k in loop(0, other):
                left.add(-root[tie * ties + k] * root[other * ties + k])
            entry = root[tie * ties + other] = left.get() * root[other * ties + other]
            pivot.add(-entry * entry)
        root[tie * ties + tie] = 1 / sqrt(maximum(pivot.get(), least))

    def solve(self, residual: Array[Real]) -> Progress:
        super().solve(residual)
        pull, extra = scratch(Real, "ties"), scratch(Real, "ties")  # A direction, and what it lacks
        pull.clear()
        for _ in loop(0, _PASSES):
            for tie in extra.each():
                extra[tie] = self._scale[tie] * self.rate(tie, self.direction) - pull[tie]
            self._solve_dense(extra)
            for tie in extra.each():
                pull.add(tie, extra[tie])
                for dof in self.direction.each():
                    self.direction.add(dof, extra[tie] * self._response[tie * argument("nv") + dof])
        self._kinematics.spread(self.direction, self.motion)
        return self.progress(residual)

    def _solve_dense(self, vector: Array[Real]) -> None:
        ties, root = argument("ties"), self._root
        for tie in loop(0, ties):
            for k in loop(0, tie):
                vector.add(tie, -root[tie * ties + k] * vector[k])
            vector[tie] = vector[tie] * root[tie * ties + tie]
        for tie in loop(0, ties, reverse=True):
            for k in loop(tie + 1, ties):
                vector.add(tie, -root[k * ties + tie] * vector[k])
            vector[tie] = vector[tie] * root[tie * ties + tie]
