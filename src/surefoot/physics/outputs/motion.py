"""The outputs that describe the motion."""

from surefoot.compiler import Real, argument, function, loop, real, scratch
from surefoot.physics.forces.springs import spring_length, spring_span
from surefoot.physics.jacobians.scalars import tendon_sums
from surefoot.physics.outputs.output import Output
from surefoot.physics.part import Solution
from surefoot.physics.sensors.mounts import Frame


class BodyPosition(Output):
    rows, entry, is_of_state = "nbody", (3,), True

    @function
    def measure(self) -> None:
        for body in loop(0, argument("nbody")):
            self.values[body] = self.world.kinematics.body_pose(body).position


class BodyRotation(Output):
    rows, entry, is_of_state = "nbody", (4,), True

    @function
    def measure(self) -> None:
        for body in loop(0, argument("nbody")):
            self.values[body] = self.world.kinematics.body_pose(body).rotation


class SitePosition(Output):
    rows, entry, is_of_state = "nsite", (3,), True

    @function
    def measure(self) -> None:
        for site in loop(0, argument("nsite")):
            self.values[site] = Frame.of(self.world, site).pose.position


class SiteRotation(Output):
    rows, entry, is_of_state = "nsite", (4,), True

    @function
    def measure(self) -> None:
        for site in loop(0, argument("nsite")):
            self.values[site] = Frame.of(self.world, site).pose.rotation


class Energy(Output):
    """Kinetic energy, with the potential of gravity and of all springs."""

    is_of_state = True

    @function
    def measure(self) -> None:
        kinematics, parameters = self.world.kinematics, self.world.parameters
        self.values[0] = 0.0
        for rigid in loop(1, argument("nrigid")):
            inertia, velocity = kinematics.inertia[rigid], kinematics.velocity[rigid]
            moment = inertia.moment + inertia.mass * kinematics.position[rigid]
            kinetic = velocity.dot(inertia @ velocity) / 2
            self.values.add(0, kinetic - moment.dot(parameters["gravity"][0]))
        stretches = scratch(Real, "nv")
        kinematics.measure_errors(parameters["joint_rest"], stretches)
        for dof in kinematics.v.each():
            rate, stretch = kinematics.v[dof], stretches[dof]
            rotor = parameters["joint_armature"][dof] * rate * rate
            self.values.add(0, (rotor + parameters["joint_stiffness"][dof] * stretch * stretch) / 2)
        if self.world.features.has_rows:
            lengths = tendon_sums(parameters, kinematics.q, "term_q")
            for tendon in lengths.each():
                stretch = lengths[tendon] - parameters["tendon_rest"][tendon]
                self.values.add(0, parameters["tendon_stiffness"][tendon] * stretch * stretch / 2)
        if self.world.features.has_springs:
            for spring in loop(0, argument("nspring")):
                stretch = spring_length(spring_span(kinematics, spring))
                stretch -= parameters["spring_length"][spring]
                self.values.add(0, parameters["spring_stiffness"][spring] * stretch * stretch / 2)


class Parts(Output):
    is_sum = True

    def observe(self, solution: Solution) -> None:
        self.values.add(0, real(1))
