"""Newton's matrix for forces that each act on one rigid body or one dof.

It is solved by Featherstone's articulated-body algorithm, with blocks that need not be symmetric.
Those of a limb that touches nothing are, and take half the work. A block of worlds shares that
choice, so both ways give the same bits: the lower triangle is computed as the transpose's upper.
"""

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
    real,
    scratch,
    table,
    where,
    zero,
)
from surefoot.physics.multibody.joints import Joint, Loose
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force, Motion, SpatialMatrix, SymmetricMatrix
from surefoot.physics.solver.child_sums import ChildSums
from surefoot.physics.vectors import AXES, Mat3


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
        self._blocks, self._symmetric_blocks = ChildSums(SpatialMatrix), ChildSums(SymmetricMatrix)
        self._loads = ChildSums(Force)
        self._is_general = scratch(Index, "nrigid")  # whether its block may be unsymmetric
        self._sign = scratch(Real)  # of the determinant
        # The slopes of the last factorisation, if it had them only on dofs.
        self._factorised, self._is_reusable = scratch(Real, "nv"), scratch(Index)
        self._is_reusable[0] = index(0)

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

    def linear_slope(self, rigid: Index, first_dof: Index) -> Mat3:
        """What the forces have added for a node, which the sweeps leave out."""
        added = self._on_rigid.added_to(zero(SpatialMatrix), rigid)
        on_dofs = (self._on_dof[first_dof + k] * axis for k, axis in enumerate(AXES))
        return Mat3(*on_dofs) + Mat3(
            added.along_x.linear, added.along_y.linear, added.along_z.linear
        )

    @property
    def is_regular(self) -> Mask:
        """Whether the determinant is positive."""
        return self._sign[0] > 0

    def factorise(self, wanted: Mask) -> Flag:
        """Eliminate the dofs from the leaves in, if any slope has changed. Say whether one has."""
        has_changed = self._has_changed(wanted)
        with branch(has_changed):
            self._factorise()
        return has_changed

    @function
    def solve(self, residual: Array[Real], wanted: Mask) -> None:
        """Find the `direction` that the matrix takes to −residual, for the `wanted` at least."""
        for joint in self._kinematics.inward():
            self._reduce(joint, residual, self._loads.received(joint))
        self.motion[0] = zero(Motion)
        for joint in self._kinematics.outward():
            self._substitute(joint)

    @function
    def _has_changed(self, wanted: Mask) -> Flag:
        is_general, changes = self._is_general, Variable(real(0))
        for rigid in loop(0, argument("nrigid")):
            is_general[rigid] = index(0)
        for rigid in loop(1, argument("nrigid"), reverse=True):
            with branch(self._has_slope(rigid) | (is_general[rigid] > 0)):
                is_general[rigid] = is_general[table("rigid_parent", Index)[rigid]] = index(1)
        for dof in self._on_dof.each():
            changes.set(where(self._on_dof[dof] == self._factorised[dof], changes.get(), 1))
        is_stale = (self._is_reusable[0] < 1) | (is_general[0] > 0)
        self._is_reusable[0] = index(1) - is_general[0]
        return is_stale | (wanted & (changes.get() > 0)).any()

    def _has_slope(self, rigid: Index) -> Flag:
        return self._on_rigid.is_used(rigid)

    @function
    def _factorise(self) -> None:
        self._factorised.copy_from(self._on_dof)
        self._sign[0] = 1.0
        for joint in self._kinematics.inward():
            is_general = self._is_general[joint.rigid] > 0
            with branch(is_general):
                self._factorise_general(joint)
            with branch(~is_general):
                self._factorise_symmetric(joint)

    @function
    def _factorise_general(self, joint: Joint) -> None:
        self._eliminate(joint, self._own_block(joint))

    def _factorise_symmetric(self, joint: Joint) -> None:
        own = self._kinematics.inertia[joint.rigid].matrix.upper
        block = own + self._symmetric_blocks.received(joint)
        for dof, axis in reversed(list(zip(joint.dofs, joint.axes(), strict=True))):
            column = block.full @ axis
            reaction = self._response[dof] = self._pivot(dof, axis, column)
            block = (block.full + SpatialMatrix.outer(reaction, column)).upper
        if not isinstance(joint, Loose):
            with branch(joint.hangs_on_dofs):
                block = block.full.acting_at(joint.offset).upper
                with branch(is_general := self._is_general[joint.parent] > 0):
                    self._blocks.pass_up(joint, block.full)
                with branch(~is_general):
                    self._symmetric_blocks.pass_up(joint, block)

    def _oriented(self, slope: SpatialMatrix) -> SpatialMatrix:
        return detach(slope.transposed if self._is_transposed else slope)

    def _own_block(self, joint: Joint) -> SpatialMatrix:
        own = self._kinematics.inertia[joint.rigid].matrix.upper.full
        return self._on_rigid.added_to(own + self._blocks.received(joint), joint.rigid)

    def _eliminate(self, joint: Joint, block: SpatialMatrix) -> None:
        for dof, axis in reversed(list(zip(joint.dofs, joint.axes(), strict=True))):
            column, row = block @ axis, block.transposed @ axis
            reaction = self._pivot(dof, axis, column)
            response = self._response[dof] = -self._compliance[dof] * row
            block = SpatialMatrix.of_triangles(
                block + SpatialMatrix.outer(reaction, row),
                block.transposed + SpatialMatrix.outer(response, column),
            )
        if not isinstance(joint, Loose):
            with branch(joint.hangs_on_dofs):
                sides = (each.acting_at(joint.offset) for each in (block, block.transposed))
                self._blocks.pass_up(joint, SpatialMatrix.of_triangles(*sides))

    def _pivot(self, dof: Index, axis: Motion, column: Force) -> Force:
        """Returns the dof's `_reaction`."""
        pivot = self._on_dof[dof] + axis.dot(column)
        self._sign[0] = where(pivot < 0, -self._sign[0], self._sign[0])
        compliance = self._compliance[dof] = 1 / pivot
        reaction = self._reaction[dof] = -compliance * column
        return reaction

    def _reduce(self, joint: Joint, residual: Array[Real], load: Force) -> None:
        """Find each dof's rate as if its parent stood still."""
        for dof, axis in reversed(list(zip(joint.dofs, joint.axes(), strict=True))):
            excess = residual[dof] + axis.dot(load)
            self.direction[dof] = -excess * self._compliance[dof]
            load += excess * self._reaction[dof]
        if not isinstance(joint, Loose):
            self._loads.pass_up(joint, load.acting_at(joint.offset))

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

    def is_used(self, rigid: Index) -> Flag:
        return self._is_used[rigid] > 0

    def added_to(self, matrix: SpatialMatrix, rigid: Index) -> SpatialMatrix:
        total = Variable(matrix)
        with branch(self.is_used(rigid)):
            total.add(self._sums[rigid])
        return total.get()
