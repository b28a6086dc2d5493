"""The outputs that are mean forces over a control."""

from collections.abc import Iterator

from surefoot.compiler import Index, Real, argument, function, lookup, loop, scratch
from surefoot.physics.multibody.dynamics import momentum
from surefoot.physics.outputs.output import Output
from surefoot.physics.part import Solution
from surefoot.physics.vectors import ZERO, Vec3


class ContactForce(Output):
    rows, entry, is_sum = "nbody", (3,), True

    @function
    def observe(self, solution: Solution) -> None:
        totals = lookup(Vec3, "nbody")
        totals.clear()
        for load in solution.contact_loads():
            totals.add(load.body, load.impulse.linear)
        for body in loop(0, argument("nbody")):
            self.values.add(body, self._per_second * totals[body])


class ContactTorque(Output):
    """About the origin of each body's frame."""

    rows, entry, is_sum = "nbody", (3,), True

    @function
    def observe(self, solution: Solution) -> None:
        kinematics, origins, totals = (
            solution.kinematics,
            lookup(Vec3, "nbody"),
            lookup(Vec3, "nbody"),
        )
        totals.clear()
        for body in loop(0, argument("nbody")):
            rigid = self.world.rigid_bodies.of_body[body]
            origins[body] = kinematics.position[rigid] + kinematics.arm(body, ZERO)
        for load in solution.contact_loads():
            totals.add(load.body, load.impulse.acting_at(load.point - origins[load.body]).angular)
        for body in loop(0, argument("nbody")):
            self.values.add(body, self._per_second * totals[body])


class ActuatorForce(Output):
    rows, is_sum = "nu", True

    @function
    def observe(self, solution: Solution) -> None:
        for actuator, impulse in actuator_impulses(solution):
            self.values.add(actuator, self._per_second * impulse)


def actuator_impulses(solution: Solution) -> Iterator[tuple[Index, Real]]:
    for actuators in solution.part.forces.actuators:
        yield from actuators.own_impulses(solution.dv)


class JointForce(Output):
    """M Δv / h: every generalised force, gravity included."""

    rows, is_sum = "nv", True

    @function
    def observe(self, solution: Solution) -> None:
        gain, start, middle = scratch(Real, "nv"), self.world.kinematics.v, solution.kinematics.v
        for dof in gain.each():
            # Each drift adds a little for a free joint, and nothing for any other.
            first, second = (
                middle[dof] - start[dof],
                solution.end.v[dof] - (middle[dof] + solution.dv[dof]),
            )
            gain[dof] = solution.dv[dof] + first + second
        impulses = momentum(solution.kinematics, self.world.parameters["joint_armature"], gain)
        for dof in self.values.each():
            self.values.add(dof, self._per_second * impulses[dof])
