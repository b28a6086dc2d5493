"""`NewtonMatrix`: the mass matrix plus the forces' slopes, and the solver that suits the model."""

from typing import NamedTuple

from surefoot.compiler import Array, Mask, Real, Scalar
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.solver.compression import CompressedRows
from surefoot.physics.solver.coupled import CoupledSolver
from surefoot.physics.solver.nodes.solver import Nodes, NodeSolver
from surefoot.physics.solver.ordering import Ordering
from surefoot.physics.solver.tree import TreeSolver
from surefoot.physics.solver.woodbury import Woodbury


class RowJacobian(NamedTuple):
    entries: Array[Real]  # (rows, nv)
    is_compressed: bool


class NewtonMatrix:
    """Forces add their slopes to `tree`, or to `coupled`, `rows` or `nodes` if a model has them."""

    def __init__(
        self,
        kinematics: Kinematics,
        armature: Array[Real],
        ordering: Ordering | None = None,
        row_jacobian: RowJacobian | None = None,
        nodes: Nodes | None = None,
        *,
        is_transposed: bool = False,
        is_for_derivative: bool = False,
    ) -> None:
        trees = kinematics.without_nodes() if nodes else kinematics
        given = trees, armature, is_transposed
        self.coupled = CoupledSolver(*given, ordering) if ordering else None
        self.tree = self.coupled or TreeSolver(*given)
        self.rows: Woodbury | CompressedRows | None = None
        if row_jacobian:
            solver = CompressedRows if row_jacobian.is_compressed else Woodbury
            self.rows = solver(self.tree, trees, row_jacobian.entries)
        self.nodes = nodes and NodeSolver(
            nodes, kinematics, self.tree, self._solve_trees, is_transposed, is_for_derivative
        )
        whole = self.nodes or self.tree
        self.direction, self.motion = whole.direction, whole.motion

    def clear(self) -> None:
        self.tree.clear()
        if self.rows:
            self.rows.clear()
        if self.nodes:
            self.nodes.clear()

    def factorise(self, wanted: Mask) -> Mask:
        """Say whether the determinant, without the rows and the nodes, is positive."""
        if self.nodes:
            self.nodes.factorise(wanted)
        has_changed = self.tree.factorise(wanted)
        if self.rows:
            self.rows.factorise(wanted, has_changed)
        return self.tree.is_regular

    def solve(self, residual: Array[Real], wanted: Mask, tolerance: Scalar = 0.0) -> None:
        """Find the `direction` that the matrix takes to −residual, for the `wanted` at least.

        An error below the `tolerance`, in m/s, does not matter.
        """
        if self.nodes:
            self.nodes.solve(residual, wanted, tolerance)
        else:
            self._solve_trees(residual, wanted)

    def _solve_trees(self, residual: Array[Real], wanted: Mask) -> None:
        self.tree.solve(residual, wanted)
        if self.rows:
            self.rows.correct()
