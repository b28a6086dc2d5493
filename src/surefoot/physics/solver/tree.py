"""Newton's matrix for forces that each act on one rigid body or one dof.

It is solved by Featherstone's articulated-body algorithm, with blocks that need not be symmetric.
"""

from surefoot.compiler import (
    Array,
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
    real,
    scratch,
    where,
    zero,
)
from surefoot.physics.multibody.joints import Joint
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force, Motion, SpatialMatrix
from surefoot.physics.solver.child_sums import ChildSums


class TreeSolver:
    """For M + Σ Jᵀ slope J, or for its transpose. A slope is an impulse's fall with velocity."""

    def __init__(self, kinematics: Kinematics, armature: Array[Real], is_transposed: bool) -> None:
        self._kinematics, self._armature, self._is_transposed = kinematics, armature, is_transposed
        self.direction = scratch(Real, "nv")  # what `solve` found
        self.motion = scratch(Motion, "nrigid")  # the same, for each rigid body
        self._on_dof, self._on_rigid = scratch(Real, "nv"), _SparseSums()
        self._compliance = scratch(Real, "nv")  # 1 / pivot
        self._reaction = scratch(Force, "nv")  # on the parent, for a unit impulse on the dof
        self._response = scratch(Force, "nv")  # of the dof, to the parent's motion
        self._blocks, self._loads = ChildSums(SpatialMatrix), ChildSums(Force)

    def clear(self) -> None:
        """Start from the mass matrix."""
        self._on_rigid.clear()
        for dof in self._on_dof.each():
            self._on_dof[dof] = detach(self._armature[dof])

    def add_on_dof(self, dof: Index, slope: Real) -> None:
        self._on_dof.add(dof, detach(slope))

    def add_on_rigid(self, rigid: Index, slope: SpatialMatrix) -> None:
        """The slope is about the rigid body's origin."""
        self._on_rigid.add(rigid, self._oriented(slope))

    @function
    def factorise(self) -> Mask:
        """Eliminate the dofs from the leaves in. Say whether the determinant is positive."""
        sign = Variable(real(1))
        for joint in self._kinematics.inward():
            self._eliminate(joint, self._own_block(joint), sign)
        return sign.get() > 0

    @function
    def solve(self, residual: Array[Real], wanted: Mask) -> None:
        """Find the `direction` that the matrix takes to −residual, for the `wanted` at least."""
        for joint in self._kinematics.inward():
            self._reduce(joint, residual, self._loads.received(joint))
        self.motion[0] = zero(Motion)
        for joint in self._kinematics.outward():
            self._substitute(joint)

    def _oriented(self, slope: SpatialMatrix) -> SpatialMatrix:
        return detach(slope.transposed if self._is_transposed else slope)

    def _own_block(self, joint: Joint) -> SpatialMatrix:
        own = self._kinematics.inertia[joint.rigid].matrix
        return self._on_rigid.added_to(own + self._blocks.received(joint), joint.rigid)

    def _eliminate(self, joint: Joint, block: SpatialMatrix, sign: Variable[Real]) -> None:
        for dof, axis in reversed(list(zip(joint.dofs, joint.axes(), strict=True))):
            column, row = block @ axis, block.transposed @ axis
            pivot = self._on_dof[dof] + axis.dot(column)
            compliance = self._compliance[dof] = 1 / pivot
            reaction = self._reaction[dof] = -compliance * column
            self._response[dof] = -compliance * row
            block += SpatialMatrix.outer(reaction, row)
            sign.set(where(pivot < 0, -sign.get(), sign.get()))
        self._blocks.pass_up(joint, block)

    def _reduce(self, joint: Joint, residual: Array[Real], load: Force) -> None:
        """Find each dof's rate as if its parent stood still."""
        for dof, axis in reversed(list(zip(joint.dofs, joint.axes(), strict=True))):
            excess = residual[dof] + axis.dot(load)
            self.direction[dof] = -excess * self._compliance[dof]
            load += excess * self._reaction[dof]
        self._loads.pass_up(joint, load)

    def _substitute(self, joint: Joint) -> None:
        motion = joint.inherit(self.motion)
        for dof, axis in zip(joint.dofs, joint.axes(), strict=True):
            rate = self.direction[dof] = self.direction[dof] + motion.dot(self._response[dof])
            motion += rate * axis
        self.motion[joint.rigid] = motion


class _SparseSums:
    """A matrix for each rigid body. A block of worlds skips those to which none of them has added.

    A world that has added nothing holds −0, the one number whose addition changes no bit.
    """

    def __init__(self) -> None:
        self._sums = scratch(SpatialMatrix, "nrigid")
        self._is_used = scratch(Index, "nrigid")
        for rigid in loop(0, argument("nrigid")):
            self._is_used[rigid] = index(1)

    def clear(self) -> None:
        """For every world of the block, so it must not be under `when`."""
        width = self._sums.buffer.width
        for rigid in loop(0, argument("nrigid")):
            with branch(self._is_used[rigid] > 0):
                for k in range(width):
                    self._sums.flat[rigid * width + k] = -0.0
                self._is_used[rigid] = index(0)

    def add(self, rigid: Index, matrix: SpatialMatrix) -> None:
        self._sums.add(rigid, matrix)
        self._is_used[rigid] = index(1)

    def added_to(self, matrix: SpatialMatrix, rigid: Index) -> SpatialMatrix:
        total = Variable(matrix)
        with branch(self._is_used[rigid] > 0):
            total.add(self._sums[rigid])
        return total.get()
