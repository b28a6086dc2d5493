"""The mass matrix plus the costs' curvature, factorised by the articulated-body algorithm."""

from dataclasses import dataclass

from surefoot.compiler import (
    Array,
    Mask,
    Real,
    Variable,
    argument,
    loop,
    maximum,
    minimum,
    real,
    scratch,
    zero,
)
from surefoot.physics.joints import Joint
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.spatial import ArticulatedInertia, Force, Motion


@dataclass(slots=True)
class Progress:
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

    def take(self, joint: Joint) -> tuple[ArticulatedInertia, list[Real]]:
        """What is on a segment and its dofs. It is reset while it is still in the nearest cache."""
        taken = self.on_segment[joint.segment], joint.read(self.on_dof)
        self.on_segment[joint.segment] = self._kinematics.inertia[joint.segment].articulated
        joint.write(self.on_dof, joint.read(self._armature))
        return taken

    def take_loose(self, joint: Joint) -> ArticulatedInertia:
        """`take`, as one inertia, for a joint whose axes are orthonormal."""
        own, on_dofs = self.take(joint)
        for axis, extra in zip(joint.axes(), on_dofs, strict=True):
            along = Force(axis.angular, axis.linear)
            own = own.plus_outer(extra * along, along)
        return own.padded()  # see `implicit_gradient`

    def factorise(self) -> Mask:
        """Eliminate the dofs from the leaves in. Say whether H is positive definite."""
        least = Variable(real(1))
        for joint in self._kinematics.inward():
            inertia, on_dofs = self.take(joint)
            for dof, axis, own in reversed(
                list(zip(joint.dofs, joint.axes(), on_dofs, strict=True))
            ):
                resistance = inertia @ axis
                pivot = axis.dot(resistance) + own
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

    def add_ties(self, rates: Array[Real], impulses: Array[Real]) -> None:
        """Add their share of H times `rates`, if there are any ties."""

    def progress(self, residual: Array[Real]) -> Progress:
        """Of any `direction`. The error is the worst segment's, so a crowd is no stricter."""
        decrement, error = Variable(real(0)), Variable(real(0))
        for joint in self._kinematics.outward():
            shares = [-self.direction[dof] * residual[dof] for dof in joint.dofs]
            decrement.add(sum(shares, real(0)))
            inverse_bulk = self._kinematics.segments.inverse_bulk[joint.dofs[0]]
            error.set(maximum(error.get(), inverse_bulk * sum(map(abs, shares), real(0))))
        return Progress(decrement.get(), error.get())
