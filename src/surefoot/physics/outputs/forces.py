"""The outputs that are mean forces over a control."""

from collections.abc import Iterator

from surefoot.compiler import Index, Real, argument, function, lookup, loop, real, table, where
from surefoot.physics.multibody.dynamics import momentum
from surefoot.physics.outputs.output import Output
from surefoot.physics.part import Solution
from surefoot.physics.vectors import ZERO, Vec3


class ContactForce(Output):
    """The contact force on each body.

    With names it is that on one body or shape, from all others or from a second one.
    """

    rows, entry, is_sum = "nbody", (3,), True
    picks, max_picks = ("body", "shape"), 2

    @function
    def observe(self, solution: Solution) -> None:
        if self.picked:
            self._observe_picked(solution)
            return
        totals = lookup(Vec3, "nbody")
        totals.clear()
        for load in solution.contact_loads():
            totals.add(load.body, load.impulse.linear)
        for body in loop(0, argument("nbody")):
            self.values.add(body, self._per_second(solution) * totals[body])

    def _observe_picked(self, solution: Solution) -> None:
        for forces in solution.part.contacts:
            for contact, impulse in forces.impulses(solution.change):
                first, second, _ = forces.contacts.where_is(contact)
                sign = self._is_between(second, first) - self._is_between(first, second)
                self.values.add(0, (sign * self._per_second(solution)) * impulse.linear)

    def _is_between(self, *shapes: Real) -> Real:
        """1 if the shapes match those picked, in order, and else 0. Shape k is picked as ~k."""
        found, body_of = real(1), table("shape_body_number", Real)
        for shape, part in zip(shapes, self.picked, strict=False):
            found = where(shape == ~part if part < 0 else body_of[shape] == part, found, 0)
        return found


class ContactTorque(Output):
    """The contact torque on each body, about the origin of its frame."""

    rows, entry, is_sum, picks = "nbody", (3,), True, ("body",)

    @function
    def observe(self, solution: Solution) -> None:
        kinematics = solution.kinematics
        origins, totals = lookup(Vec3, "nbody"), lookup(Vec3, "nbody")
        totals.clear()
        for body in loop(0, argument("nbody")):
            rigid = self.world.rigid_bodies.of_body[body]
            origins[body] = kinematics.position[rigid] + kinematics.arm(body, ZERO)
        for load in solution.contact_loads():
            totals.add(load.body, load.impulse.acting_at(load.point - origins[load.body]).angular)
        for row, body in self._each_row():
            self.values.add(row, self._per_second(solution) * totals[body])


class ActuatorForce(Output):
    rows, is_sum = "nu", True

    @function
    def observe(self, solution: Solution) -> None:
        for actuator, impulse in actuator_impulses(solution):
            self.values.add(actuator, self._per_second(solution) * impulse)


def actuator_impulses(solution: Solution) -> Iterator[tuple[Index, Real]]:
    impulses = solution.part.forces.actuation.impulses(solution.dv)
    if adhesion := solution.part.adhesion:
        impulses.add_from(adhesion)
    return ((actuator, impulses[actuator]) for actuator in impulses.each())


class JointForce(Output):
    """M Δv / h: every generalised force, gravity included."""

    rows, is_sum = "nv", True

    @function
    def observe(self, solution: Solution) -> None:
        gain = solution.gain(self.world.kinematics.v)
        impulses = momentum(solution.kinematics, self.world.parameters["joint_armature"], gain)
        for dof in self.values.each():
            self.values.add(dof, self._per_second(solution) * impulses[dof])
