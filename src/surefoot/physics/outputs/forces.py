"""The outputs that are mean forces over a control."""

from collections.abc import Iterator

from surefoot.compiler import Index, Real, argument, lookup, loop, scratch
from surefoot.physics.costs.actuators import Actuators
from surefoot.physics.costs.contact import Contact
from surefoot.physics.costs.spin_friction import SpinFriction
from surefoot.physics.dynamics import Dynamics
from surefoot.physics.outputs.output import Output
from surefoot.physics.spatial import Motion
from surefoot.physics.step import Step
from surefoot.physics.vectors import Vec3


class ContactForce(Output):
    rows, entry, is_sum = "nbody", (3,), True

    def observe(self) -> None:
        change, totals = scratch(Motion, "segments"), lookup(Vec3, "nbody")
        self.world.kinematics.spread(self.world.dv, change)
        totals.clear()
        for contacts in self._step.contacts:
            for load in contacts.loads(change):
                totals.add(load.body, load.impulse.linear)
        for body in loop(0, argument("nbody")):
            self.values.add(body, self._per_second * totals[body])


class ContactTorque(Output):
    """About the origin of each body's frame."""

    rows, entry, is_sum = "nbody", (3,), True

    def observe(self) -> None:
        kinematics, change = self.world.kinematics, scratch(Motion, "segments")
        origins, totals = lookup(Vec3, "nbody"), lookup(Vec3, "nbody")
        kinematics.spread(self.world.dv, change)
        totals.clear()
        for body in loop(0, argument("nbody")):
            origins[body] = kinematics.body_pose(body).position
        for cost in self._step.costs:
            for load in cost.loads(change) if isinstance(cost, Contact | SpinFriction) else ():
                totals.add(
                    load.body, load.impulse.acting_at(load.point - origins[load.body]).angular
                )
        for body in loop(0, argument("nbody")):
            self.values.add(body, self._per_second * totals[body])


class ActuatorForce(Output):
    rows, is_sum = "nu", True

    def observe(self) -> None:
        for actuator, impulse in actuator_impulses(self._step):
            self.values.add(actuator, self._per_second * impulse)


def actuator_impulses(step: Step) -> Iterator[tuple[Index, Real]]:
    for cost in step.costs:
        if isinstance(cost, Actuators):
            yield from cost.own_impulses()


class JointForce(Output):
    """M Δv / h: every generalised force, gravity included."""

    rows, is_sum = "nv", True

    def observe(self) -> None:
        dynamics = Dynamics(self.world.kinematics, self.world.parameters)
        dynamics.begin(self._step.velocity_change, h=0.0)
        dynamics.finish()
        for dof in self.values.each():
            self.values.add(dof, self._per_second * dynamics.residual[dof])
