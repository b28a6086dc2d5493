"""The Newton-Euler equations: what impulse it takes to change the velocity by Δv."""

from typing import Any

from surefoot.compiler import Array, Real, Scalar, scratch, zero
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.spatial import Force, Inertia, Motion
from surefoot.physics.vectors import ZERO, Vec3


class Dynamics:
    """Computes the residual M Δv + h bias − Σ impulses.

    `begin` finds the first two terms. Costs then subtract their impulses from `load` and
    `residual`, and `finish` carries the loads to the joints.
    """

    def __init__(self, kinematics: Kinematics, parameters: dict[str, Array[Any]]) -> None:
        self._kinematics = kinematics
        self._gravity, self._armature = parameters["gravity"], parameters["joint_armature"]
        self.change = scratch(Motion, "segments")  # what Δv adds to each segment's velocity
        self.inertial = scratch(Force, "segments")  # the impulse that each segment itself needs
        self.load = scratch(Force, "segments")
        self.residual = scratch(Real, "nv")
        self.gain = scratch(Motion, "segments")  # h times each segment's acceleration
        self.spin = scratch(Vec3, "segments")  # at the midpoint

    def begin(self, dv: Array[Real], h: Scalar, *, is_instant: bool = False) -> None:
        """Velocity products are taken at the midpoint, v + Δv/2, where they add no energy.

        For an instant, Δv is an acceleration, h is 1, and they are taken at v.
        """
        kinematics, lead = self._kinematics, 0.0 if is_instant else 0.5
        self.change[0] = self.gain[0] = zero(Motion)
        self.spin[0], self.load[0] = ZERO, zero(Force)
        for joint in kinematics.outward():
            segment, changes = joint.segment, joint.read(dv)
            rates = [v + lead * d for v, d in zip(joint.read(kinematics.v), changes, strict=True)]
            relative, carrying = joint.motion(rates), self.spin[joint.parent]
            # The parent's turning carries the joint's axes and its offset round with it.
            swept = carrying.cross(joint.offset) + 2 * relative.linear
            turn = h * carrying
            spin = carrying + relative.angular
            swing = ZERO if is_instant else h * joint.swing(spin)
            gain = joint.motion(changes, joint.inherit(self.gain))
            gain = Motion(
                gain.angular.plus_cross(turn, relative.angular),
                (gain.linear + swing).plus_cross(turn, swept),
            )
            self.change[segment] = joint.motion(changes, joint.inherit(self.change))
            self.gain[segment], self.spin[segment] = gain, spin

            needed = self.needed(kinematics.inertia[segment], gain, spin, h)
            self.inertial[segment] = self.load[segment] = needed
            for dof, change in zip(joint.dofs, changes, strict=True):
                self.residual[dof] = self._armature[dof] * change

    def needed(self, inertia: Inertia, gain: Motion, spin: Vec3, h: Scalar) -> Force:
        """The impulse, besides its weight, that gives a body of this `inertia` that `gain`."""
        felt = Motion(gain.angular, gain.linear - h * self._gravity[0])
        return inertia.needs(felt, spin, h * spin)

    def finish(self) -> None:
        for joint in self._kinematics.inward():
            load = self.load[joint.segment]
            for dof, axis in zip(joint.dofs, joint.axes(), strict=True):
                self.residual.add(dof, axis.dot(load))
            joint.pass_up(self.load, load)
