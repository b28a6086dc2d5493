"""The Newton-Euler equations: what impulse it takes to change the velocity by Δv."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Scalar,
    Variable,
    argument,
    clip,
    detach,
    function,
    loop,
    maximum,
    real,
    scratch,
    table,
    zero,
)
from surefoot.physics.multibody.joints import Joint
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force, Inertia, Motion
from surefoot.physics.vectors import ZERO, Vec3

INERTIA_CHANGE = 0.03  # the greatest relative change in a part, for a freely swinging mechanism
# rad: the velocity products ignore a Δv that turns a joint further in a part. No such part is
# accepted, but Newton's matrix lacks those terms, and an iterate that wild would diverge.
WILDEST_TURN = 0.5
WORK_RATIO = 64  # the forces' work in a part, over the error in energy that it excuses


@dataclass(slots=True)
class _Energies:
    """The energies of one tree over a part, in J."""

    kinetic: Real
    shift: Real  # what the change of pose alone adds to that
    work: Real  # of all forces but gravity
    effort: Real  # the sum of the sizes of its actuators' works, which may cancel in `work`


class Balance(NamedTuple):
    """The residual M Δv + h bias − Σ impulses, while the forces subtract their impulses from it."""

    dv: Array[Real]
    change: Array[Motion]  # what Δv adds to each rigid body's velocity
    spin: Array[Vec3]  # at v + Δv
    bias: Array[Motion]  # likewise; see `Dynamics.bias`
    inertial: Array[Force]  # the impulse that each rigid body itself needs
    load: Array[Force]  # that, less the impulses on the rigid body
    residual: Array[Real]


class Dynamics:
    """The equations of motion at one pose.

    The velocity products are the mean of their values at v and at v + Δv. Their value at v + Δv/2
    is as accurate, but does not keep momentum.
    """

    @function
    def __init__(
        self,
        kinematics: Kinematics,
        parameters: dict[str, Array[Any]],
        jumps: Array[Motion] | None = None,
        *,
        is_instant: bool = False,
    ) -> None:
        """For an instant, the velocity products are at v.

        `jumps` are what the mocap bodies' velocities have just gained. What hangs on them must be
        given its share.
        """
        self.jump = jumps and kinematics.carry(jumps)
        self._kinematics, self._is_instant = kinematics, is_instant
        self._gravity, self._armature = parameters["gravity"], parameters["joint_armature"]
        self.bias = scratch(Motion, "nrigid")  # each rigid body's acceleration while v stays
        self.fixed = scratch(Force, "nrigid")  # the share of `inertial` that Δv does not change
        self.bias[0] = zero(Motion)
        for joint in kinematics.outward():
            carrying = kinematics.velocity[joint.parent].angular
            _, self.bias[joint.rigid] = self._bias(
                joint, joint.read(kinematics.v), carrying, self.bias
            )

    @function
    def prepare(self, h: Scalar) -> None:
        """Compute `fixed`, once the length of the part is known."""
        for rigid in loop(0, argument("nrigid")):
            self.fixed[rigid] = self._first_half(self._kinematics.inertia[rigid], rigid, h)

    @function
    def balance(self, dv: Array[Real], h: Scalar) -> Balance:
        """Start the residual at `dv` with the inertial terms and gravity."""
        kinematics = self._kinematics
        types: list[Any] = [Motion, Vec3, Motion, Force, Force]
        change, spin, bias, inertial, load = (scratch(each, "nrigid") for each in types)
        balance = Balance(dv, change, spin, bias, inertial, load, scratch(Real, "nv"))
        change[0], spin[0], bias[0], load[0] = zero(Motion), ZERO, zero(Motion), zero(Force)
        wildest = detach(WILDEST_TURN / maximum(h, 1e-15))
        for joint in kinematics.outward():
            rigid, rates, changes = joint.rigid, joint.read(kinematics.v), joint.read(dv)
            if not self._is_instant:
                spins = [clip(x, -wildest, wildest) for x in joint.spins(dv)]
                bounded = changes[: len(changes) - len(spins)] + spins
                rates = [v + d for v, d in zip(rates, bounded, strict=True)]
            spin[rigid], bias[rigid] = self._bias(joint, rates, spin[joint.parent], bias)
            change[rigid] = joint.motion(changes, joint.inherit(change))
            needed = _second_half(kinematics.inertia[rigid], rigid, balance, h)
            inertial[rigid] = load[rigid] = self.fixed[rigid] + needed
            for dof, own in zip(joint.dofs, changes, strict=True):
                balance.residual[dof] = self._armature[dof] * own
        return balance

    def finish(self, balance: Balance) -> Array[Real]:
        """Carry the loads to the joints, and return the residual."""
        return add_loads(self._kinematics, balance.load, balance.residual)

    def needed(self, inertia: Inertia, rigid: Index, balance: Balance, h: Scalar) -> Force:
        """The impulse, besides its weight, that moves this `inertia` with a rigid body."""
        return self._first_half(inertia, rigid, h) + _second_half(inertia, rigid, balance, h)

    @function
    def whips(
        self, dv: Array[Real], change: Array[Motion], h: Real, drives: Iterator[tuple[Index, Real]]
    ) -> Mask:
        """Whether a tree's inertia along v changes so much in a part that the energy will be off.

        That error goes with the square of the change. Beside the forces' own work it does no harm.
        `drives` visits each actuator's dof and impulse.
        """
        kinematics, trees = self._kinematics, scratch(_Energies, "trees")
        tree_of = table("dof_tree", Index)
        trees.clear()
        for rigid in loop(argument("nmocap") + 1, argument("nrigid")):
            inertia, velocity = kinematics.inertia[rigid], kinematics.velocity[rigid]
            momentum, bias = inertia @ velocity, self.bias[rigid]
            shift = h * (bias.dot(momentum) + velocity.dot(inertia.gyroscopic(velocity.angular)))
            gained = change[rigid].dot(momentum) + inertia.along(change[rigid]) / 2
            work = shift + gained - h * self._gravity[0].dot(momentum.linear)
            own = _Energies(velocity.dot(momentum) / 2, shift, work, real(0))
            trees.add(tree_of[table("rigid_first_dof", Index)[rigid]], own)
        for dof in dv.each():
            of_rotor = self._armature[dof] * kinematics.v[dof]
            own = _Energies(of_rotor * kinematics.v[dof] / 2, real(0), of_rotor * dv[dof], real(0))
            trees.add(tree_of[dof], own)
        for dof, impulse in drives:
            effort = abs(impulse * (kinematics.v[dof] + dv[dof] / 2))
            trees.add(tree_of[dof], replace(zero(_Energies), effort=effort))
        excess = Variable(real(0))
        for tree in loop(0, trees.rows):
            own = trees[tree]
            work = maximum(abs(own.work), own.effort)
            allowed = own.kinetic * (INERTIA_CHANGE**2 * own.kinetic + work / WORK_RATIO)
            excess.set(maximum(own.shift * own.shift - allowed, excess.get()))
        return excess.get() > 1e-30

    def _bias(
        self, joint: Joint, rates: Sequence[Real], carrying: Vec3, biases: Array[Motion]
    ) -> tuple[Vec3, Motion]:
        """A rigid body's spin and its acceleration at constant rates, given its parent's."""
        relative, inherited = joint.motion(rates), joint.inherit(biases)
        spin = carrying + relative.angular + joint.driven.angular
        # The parent's turning carries the joint's axes and its offset round with it.
        swept = carrying.cross(joint.offset) + 2 * relative.linear
        swing = ZERO if self._is_instant else joint.swing(spin)
        linear = (inherited.linear + swing).plus_cross(carrying, swept)
        return spin, Motion(inherited.angular.plus_cross(carrying, relative.angular), linear)

    def _first_half(self, inertia: Inertia, rigid: Index, h: Scalar) -> Force:
        bias, spin = self.bias[rigid], self._kinematics.velocity[rigid].angular
        felt = Motion(bias.angular, bias.linear - 2 * self._gravity[0])
        impulse = (0.5 * h) * (inertia @ felt + inertia.gyroscopic(spin))
        return impulse + inertia @ self.jump[rigid] if self.jump else impulse


def _second_half(inertia: Inertia, rigid: Index, balance: Balance, h: Scalar) -> Force:
    gain = balance.change[rigid] + (0.5 * h) * balance.bias[rigid]
    return inertia @ gain + (0.5 * h) * inertia.gyroscopic(balance.spin[rigid])


def inverse_dynamics(
    kinematics: Kinematics, parameters: dict[str, Array[Any]], acceleration: Array[Real]
) -> Array[Real]:
    """M a + bias."""
    dynamics = Dynamics(kinematics, parameters, is_instant=True)
    dynamics.prepare(1.0)
    return dynamics.finish(dynamics.balance(acceleration, 1.0))


def momentum(kinematics: Kinematics, armature: Array[Real], rates: Array[Real]) -> Array[Real]:
    """M times `rates`."""
    motions, loads = scratch(Motion, "nrigid"), scratch(Force, "nrigid")
    kinematics.propagate(rates, motions)
    for rigid in loop(0, argument("nrigid")):
        loads[rigid] = kinematics.inertia[rigid] @ motions[rigid]
    found = scratch(Real, "nv")
    for dof in found.each():
        found[dof] = armature[dof] * rates[dof]
    return add_loads(kinematics, loads, found)


@function
def add_loads(kinematics: Kinematics, loads: Array[Force], on_dofs: Array[Real]) -> Array[Real]:
    """Add Jᵀ `loads` to `on_dofs`, and return that. It overwrites `loads`."""
    for joint in kinematics.inward():
        load = loads[joint.rigid]
        for dof, axis in zip(joint.dofs, joint.axes(), strict=True):
            on_dofs.add(dof, axis.dot(load))
        joint.pass_up(loads, load)
    return on_dofs


@function
def mobilities(kinematics: Kinematics, armature: Array[Real]) -> Array[Real]:
    """One over each diagonal entry of the mass matrix, by composite rigid bodies."""
    composite, found = scratch(Inertia, "nrigid"), scratch(Real, "nv")
    for rigid in loop(0, argument("nrigid")):
        composite[rigid] = kinematics.inertia[rigid]
    for joint in kinematics.inward():
        whole = composite[joint.rigid]
        for dof, axis in zip(joint.dofs, joint.axes(), strict=True):
            found[dof] = 1 / (abs(whole.along(axis) + armature[dof]) + 1e-15)
        joint.pass_up(composite, whole)
    return found
