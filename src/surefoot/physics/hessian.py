"""The mass matrix plus the costs' curvature, factorised by the articulated-body algorithm."""

from dataclasses import dataclass

from surefoot.compiler import (
    Array,
    Mask,
    Real,
    Variable,
    maximum,
    minimum,
    real,
    scratch,
    zero,
)
from surefoot.physics.joints import Joint
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.relay import Relay
from surefoot.physics.spatial import ArticulatedInertia, Force, Motion
from surefoot.physics.stiffenings import Stiffenings


@dataclass(slots=True)
class Progress:
    """What a Newton step promises."""

    decrement: Real  # rᵀ H⁻¹ r, in J: twice the fall in cost
    error: Real  # the same with each dof's share divided by the mass that it moves, in m²/s²


class Hessian:
    """H = M + Σ Jᵀ curvature J, for costs that each act on one segment or one dof."""

    def __init__(self, kinematics: Kinematics, armature: Array[Real]) -> None:
        self._kinematics, self._armature = kinematics, armature
        self.on_segment = Stiffenings()
        self.stiffenings = [self.on_segment]  # all that `factorise` takes in
        self.on_dof = scratch(Real, "nv")
        self.direction = scratch(Real, "nv")  # what `solve` found
        self.motion = scratch(Motion, "segments")  # the same, for each segment
        self._compliance = scratch(Real, "nv")  # 1 / pivot
        self._reaction = scratch(Force, "nv")  # on the parent, for a unit impulse on the dof
        self._inertias, self._loads = Relay(ArticulatedInertia), Relay(Force)

    def reset(self) -> None:
        """Start from the mass matrix."""
        for each in self.stiffenings:
            each.clear()
        self.on_dof.copy_from(self._armature)

    def of_loose(self, joint: Joint) -> ArticulatedInertia:
        """All that is on a segment and its dofs, for a joint whose axes are orthonormal."""
        own = self._stiffened(self._kinematics.inertia[joint.segment].articulated, joint)
        for axis, extra in zip(joint.axes(), joint.read(self.on_dof), strict=True):
            along = Force(axis.angular, axis.linear)
            own = own.plus_outer(extra * along, along)
        return own.padded()  # see `implicit_gradient`

    def factorise(self) -> Mask:
        """Eliminate the dofs from the leaves in. Say whether H is positive definite."""
        least = Variable(real(1))
        for joint in self._kinematics.inward():
            self._eliminate(joint, least)
        return least.get() > 0

    def solve(self, residual: Array[Real]) -> Progress:
        """Find the `direction` for which H direction = −residual."""
        progress = Variable(zero(Progress))
        for joint in self._kinematics.inward():
            self._reduce(joint, residual, zero(Force), progress)
        self._substitute()
        return progress.get()

    def factorise_and_solve(
        self, residual: Array[Real], loads: Array[Force]
    ) -> tuple[Mask, Progress]:
        """Both in one sweep, for a residual to which the segments' `loads` have yet to be added."""
        least, progress = Variable(real(1)), Variable(zero(Progress))
        for joint in self._kinematics.inward():
            self._eliminate(joint, least)
            self._reduce(joint, residual, loads[joint.segment], progress)
        self._substitute()
        return least.get() > 0, progress.get()

    def _stiffened(self, inertia: ArticulatedInertia, joint: Joint) -> ArticulatedInertia:
        for each in self.stiffenings:
            inertia = each.added_to(inertia, joint.segment)
        return inertia

    def _eliminate(self, joint: Joint, least_pivot: Variable[Real]) -> None:
        rigid = self._kinematics.inertia[joint.segment].articulated
        inertia = self._stiffened(rigid + self._inertias.received(joint), joint)
        for dof, axis in reversed(list(zip(joint.dofs, joint.axes(), strict=True))):
            resistance = inertia @ axis
            pivot = self.on_dof[dof] + axis.dot(resistance)
            compliance = self._compliance[dof] = 1 / pivot
            reaction = self._reaction[dof] = -compliance * resistance
            inertia = inertia.plus_outer(reaction, resistance)
            least_pivot.set(minimum(pivot, least_pivot.get()))
        self._inertias.pass_up(joint, inertia)

    def _reduce(
        self, joint: Joint, residual: Array[Real], load: Force, progress: Variable[Progress]
    ) -> None:
        """Find each dof's rate as if its parent stood still."""
        load += self._loads.received(joint)
        for dof, axis in reversed(list(zip(joint.dofs, joint.axes(), strict=True))):
            excess = residual[dof] + axis.dot(load)
            alone = self.direction[dof] = -excess * self._compliance[dof]
            load += excess * self._reaction[dof]
            share = -excess * alone
            progress.add(Progress(share, share * self._kinematics.segments.inverse_moved_mass[dof]))
        self._loads.pass_up(joint, load)

    def _substitute(self) -> None:
        self.motion[0] = zero(Motion)
        for joint in self._kinematics.outward():
            motion = joint.inherit(self.motion)
            for dof, axis in zip(joint.dofs, joint.axes(), strict=True):
                rate = self.direction[dof] = self.direction[dof] + motion.dot(self._reaction[dof])
                motion = motion + rate * axis
            self.motion[joint.segment] = motion

    def add_ties(self, rates: Array[Real], impulses: Array[Real]) -> None:
        """Add their share of H times `rates`, if there are any ties."""

    def progress(self, residual: Array[Real]) -> Progress:
        """Of any `direction`. The error is the worst segment's, so a crowd is no stricter."""
        decrement, error = Variable(real(0)), Variable(real(0))
        for joint in self._kinematics.outward():
            shares = [-self.direction[dof] * residual[dof] for dof in joint.dofs]
            decrement.add(sum(shares, real(0)))
            inverse_moved_mass = self._kinematics.segments.inverse_moved_mass[joint.dofs[0]]
            error.set(maximum(error.get(), inverse_moved_mass * sum(map(abs, shares), real(0))))
        return Progress(decrement.get(), error.get())
