"""`NewtonMatrix`: the mass matrix plus the forces' slopes, and the solver that suits the model."""

from typing import NamedTuple

from surefoot.compiler import Array, Mask, Real
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.solver.compression import CompressedRows
from surefoot.physics.solver.coupled import CoupledSolver
from surefoot.physics.solver.ordering import Ordering
from surefoot.physics.solver.tree import TreeSolver
from surefoot.physics.solver.woodbury import Woodbury


class RowJacobian(NamedTuple):
    entries: Array[Real]  # (rows, nv)
    is_compressed: bool


class NewtonMatrix:
    """Forces add their slopes to `tree`, `coupled` or `rows`. A model may have only the first."""

    def __init__(
        self,
        kinematics: Kinematics,
        armature: Array[Real],
        ordering: Ordering | None = None,
        row_jacobian: RowJacobian | None = None,
        *,
        is_transposed: bool = False,
    ) -> None:
        given = kinematics, armature, is_transposed
        self.coupled = CoupledSolver(*given, ordering) if ordering else None
        self.tree = self.coupled or TreeSolver(*given)
        self.rows: Woodbury | CompressedRows | None = None
        if row_jacobian:
            solver = CompressedRows if row_jacobian.is_compressed else Woodbury
            self.rows = solver(self.tree, kinematics, row_jacobian.entries)
        self.direction, self.motion = self.tree.direction, self.tree.motion

    def clear(self) -> None:
        self.tree.clear()
        if self.rows:
            self.rows.clear()

    def factorise(self, wanted: Mask) -> Mask:
        """Say whether the determinant, without the rows, is positive."""
        has_changed = self.tree.factorise(wanted)
        if self.rows:
            self.rows.factorise(wanted, has_changed)
        return self.tree.is_regular

    def solve(self, residual: Array[Real], wanted: Mask) -> None:
        """Find the `direction` that the matrix takes to −residual, for the `wanted` at least."""
        self.tree.solve(residual, wanted)
        if self.rows:
            self.rows.correct()
