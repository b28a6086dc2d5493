"""The mass matrix plus the costs' curvature, factorised by the articulated-body algorithm."""

from typing import NamedTuple

from surefoot.compiler import (
    Array,
    Mask,
    Real,
    Variable,
    argument,
    loop,
    minimum,
    real,
    scratch,
    zero,
)
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.spatial import ArticulatedInertia, Force, Motion


class Progress(NamedTuple):
    """What a Newton step promises."""

    decrement: Real  # rᵀ H⁻¹ r, in J: twice the fall in cost
    error: Real  # the same with each dof's share divided by the mass that it moves, in m²/s²


class Hessian:
    """H = M + Σ Jᵀ curvature J, for costs that each act on one segment or one dof."""

    def __init__(self, kinematics: Kinematics, armature: Array[Real]) -> None:
        self._kinematics, self._armature = kinematics, armature
        self.on_segment = scratch(ArticulatedInertia, "segments")
        self.on_dof = scratch(Real, "nv")
        self.direction = scratch(Real, "nv")  # what `solve` found
        self.motion = scratch(Motion, "segments")  # the same, for each segment
        self._compliance = scratch(Real, "nv")  # 1 / pivot
        self._reaction = scratch(Force, "nv")  # on the parent, for a unit impulse on the dof
        self._load = scratch(Force, "segments")

    def reset(self) -> None:
        """Start from the mass matrix. Needed once after the kinematics have changed."""
        for segment in loop(0, argument("segments")):
            self._load[segment] = zero(Force)
            self.on_segment[segment] = self._kinematics.inertia[segment].articulated
        self.on_dof.copy_from(self._armature)

    def factorise(self) -> Mask:
        """Eliminate the dofs from the leaves in. Say whether H is positive definite.

        Each curvature is reset as it is used, while its memory is still in the nearest cache.
        """
        least = Variable(real(1))
        for joint in self._kinematics.inward():
            inertia = self.on_segment[joint.segment]
            self.on_segment[joint.segment] = self._kinematics.inertia[joint.segment].articulated
            for dof, axis in reversed(list(zip(joint.dofs, joint.axes(), strict=True))):
                resistance = inertia @ axis
                pivot = axis.dot(resistance) + self.on_dof[dof]
                self.on_dof[dof] = self._armature[dof]
                compliance = self._compliance[dof] = 1 / pivot
                reaction = self._reaction[dof] = -compliance * resistance
                inertia = inertia.plus_outer(reaction, resistance)
                least.set(minimum(pivot, least.get()))
            joint.pass_up(self.on_segment, inertia)
        return least.get() > 0

    def solve(self, residual: Array[Real]) -> Progress:
        """Find the `direction` for which H direction = −residual."""
        kinematics = self._kinematics
        decrement, error = Variable(real(0)), Variable(real(0))
        for joint in kinematics.inward():
            load, self._load[joint.segment] = self._load[joint.segment], zero(Force)
            for dof, axis in reversed(list(zip(joint.dofs, joint.axes(), strict=True))):
                excess = residual[dof] + axis.dot(load)
                alone = self.direction[dof] = -excess * self._compliance[dof]
                load = load + excess * self._reaction[dof]
                decrement.add(share := -excess * alone)
                error.add(share * kinematics.segments.inverse_bulk[dof])
            joint.pass_up(self._load, load)
        self.motion[0] = zero(Motion)
        for joint in kinematics.outward():
            motion = joint.inherit(self.motion)
            for dof, axis in zip(joint.dofs, joint.axes(), strict=True):
                rate = self.direction[dof] = self.direction[dof] + motion.dot(self._reaction[dof])
                motion = motion + rate * axis
            self.motion[joint.segment] = motion
        return Progress(decrement.get(), error.get())
