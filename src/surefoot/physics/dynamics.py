"""The Newton-Euler equations: what impulse it takes to change the velocity by Δv."""

from typing import Any

from surefoot.compiler import Array, Real, Scalar, scratch, zero
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.spatial import Force, Motion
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
        self._gain = scratch(Motion, "segments")  # h times each segment's acceleration
        self._spin = scratch(Vec3, "segments")

    def begin(self, dv: Array[Real], h: Scalar, *, is_instant: bool = False) -> None:
        """Velocity products are taken at the midpoint, v + Δv/2, where they add no energy.

        For an instant, Δv is an acceleration, h is 1, and they are taken at v.
        """
        kinematics, lead = self._kinematics, 0.0 if is_instant else 0.5
        self.change[0] = self._gain[0] = zero(Motion)
        self._spin[0], self.load[0] = ZERO, zero(Force)
        for joint in kinematics.outward():
            segment, changes = joint.segment, joint.read(dv)
            rates = [v + lead * d for v, d in zip(joint.read(kinematics.v), changes, strict=True)]
            relative, carrying = joint.motion(rates), self._spin[joint.parent]
            # The parent's turning carries the joint's axes and its offset round with it.
            swept = carrying.cross(joint.offset) + 2 * relative.linear
            turn = h * carrying
            spin = carrying + relative.angular
            swing = ZERO if is_instant else h * joint.swing(spin)
            products = Motion(turn.cross(relative.angular), turn.cross(swept) + swing)
            gain = joint.motion(changes, joint.inherit(self._gain) + products)
            self.change[segment] = joint.motion(changes, joint.inherit(self.change))
            self._gain[segment], self._spin[segment] = gain, spin

            inertia = kinematics.inertia[segment]
            felt = Motion(gain.angular, gain.linear - h * self._gravity[0])
            needed = inertia @ felt + h * inertia.gyroscopic(spin)
            self.inertial[segment] = self.load[segment] = needed
            for dof, change in zip(joint.dofs, changes, strict=True):
                self.residual[dof] = self._armature[dof] * change

    def finish(self) -> None:
        for joint in self._kinematics.inward():
            load = self.load[joint.segment]
            for dof, axis in zip(joint.dofs, joint.axes(), strict=True):
                self.residual.add(dof, axis.dot(load))
            joint.pass_up(self.load, load)
