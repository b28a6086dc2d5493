"""What a rollout can report besides the state. A new one is a class and a line of `OUTPUTS`."""

from typing import ClassVar, TypeVar

from surefoot.compiler import Array, Real, argument, lookup, loop, real, scratch, table
from surefoot.model.model import Model
from surefoot.physics.costs.actuators import Actuators
from surefoot.physics.costs.cost import Cost
from surefoot.physics.costs.springs import spring_span
from surefoot.physics.dynamics import Dynamics
from surefoot.physics.spatial import Motion
from surefoot.physics.step import Step
from surefoot.physics.vectors import Quat, Vec3

C = TypeVar("C", bound=Cost)


class Output:
    """Either adds to `values` in `observe`, for each part, or sets them in `measure`."""

    rows: ClassVar[str | None] = None  # a size of the model
    entry: ClassVar[tuple[int, ...]] = ()
    is_sum: ClassVar[bool] = False  # over the parts of a control
    is_of_state: ClassVar[bool] = False  # alone, so that a flagged world still has a value

    def __init__(self, step: Step) -> None:
        self.world, self._step = step.world, step
        element = {(): Real, (3,): Vec3, (4,): Quat}[self.entry]
        self.values: Array[Real | Vec3 | Quat] = scratch(element, self.rows or 1)

    @classmethod
    def shape(cls, model: Model) -> tuple[int, ...]:
        return ((getattr(model, cls.rows),) if cls.rows else ()) + cls.entry

    def observe(self) -> None:
        """Called when a part has been solved."""

    def measure(self) -> None:
        """Called after the last part of a control, with the kinematics up to date."""

    def _cost(self, kind: type[C]) -> C:
        return next(cost for cost in self._step.costs if isinstance(cost, kind))

    @property
    def _per_second(self) -> Real:
        """Turns impulses into mean forces over a control."""
        return 1 / (argument("substeps").to_real() * self.world.clock.dt)


class BodyPosition(Output):
    rows, entry, is_of_state = "nbody", (3,), True

    def measure(self) -> None:
        for body in loop(0, argument("nbody")):
            self.values[body] = self.world.kinematics.body_pose(body).position


class BodyRotation(Output):
    rows, entry, is_of_state = "nbody", (4,), True

    def measure(self) -> None:
        for body in loop(0, argument("nbody")):
            self.values[body] = self.world.kinematics.body_pose(body).rotation


class Energy(Output):
    """Kinetic energy, with the potential of gravity and of all springs."""

    is_of_state = True

    def measure(self) -> None:
        kinematics, parameters = self.world.kinematics, self.world.parameters
        self.values[0] = 0.0
        for segment in loop(1, argument("segments")):
            inertia, velocity = kinematics.inertia[segment], kinematics.velocity[segment]
            moment = inertia.moment + inertia.mass * kinematics.position[segment]
            kinetic = velocity.dot(inertia @ velocity) / 2
            self.values.add(0, kinetic - moment.dot(parameters["gravity"][0]))
        stretches = scratch(Real, "nv")
        kinematics.measure_errors(parameters["joint_rest"], stretches)
        for dof in kinematics.v.each():
            rate, stretch = kinematics.v[dof], stretches[dof]
            rotor = parameters["joint_armature"][dof] * rate * rate
            self.values.add(0, (rotor + parameters["joint_stiffness"][dof] * stretch * stretch) / 2)
        if self.world.features.has_springs:
            for spring in loop(0, argument("nspring")):
                stretch = spring_span(self.world, spring)[1] - parameters["spring_length"][spring]
                self.values.add(0, parameters["spring_stiffness"][spring] * stretch * stretch / 2)


class ContactForce(Output):
    rows, entry, is_sum = "nbody", (3,), True

    def observe(self) -> None:
        change, totals = scratch(Motion, "segments"), lookup(Vec3, "nbody")
        self.world.kinematics.spread(self.world.dv, change)
        totals.clear()
        body_of = table("shape_body_number", Real)
        for contacts in self._step.contacts:
            for contact, impulse in contacts.impulses(change):
                first, second, _ = contacts.where_is(contact)
                totals.add(body_of[second], impulse)
                totals.add(body_of[first], -impulse)
        for body in loop(0, argument("nbody")):
            self.values.add(body, self._per_second * totals[body])


class ActuatorForce(Output):
    rows, is_sum = "nu", True

    def observe(self) -> None:
        actuators = self._cost(Actuators)
        for row in actuators.rows():
            self.values.add(row.number, self._per_second * actuators.impulse(row))


class JointForce(Output):
    """M Δv / h: every generalised force, gravity included."""

    rows, is_sum = "nv", True

    def observe(self) -> None:
        dynamics = Dynamics(self.world.kinematics, self.world.parameters)
        dynamics.begin(self._step.velocity_change, h=0.0)
        dynamics.finish()
        for dof in self.values.each():
            self.values.add(dof, self._per_second * dynamics.residual[dof])


class Parts(Output):
    is_sum = True

    def observe(self) -> None:
        self.values.add(0, real(1))


OUTPUTS: dict[str, type[Output]] = {
    "body_position": BodyPosition,
    "body_rotation": BodyRotation,
    "energy": Energy,
    "contact_force": ContactForce,
    "actuator_force": ActuatorForce,
    "joint_force": JointForce,
    "parts": Parts,
}


def output_type(name: str) -> type[Output]:
    """The cost is a plain number, which the user's function sets."""
    return Output if name == "cost" else OUTPUTS[name]
