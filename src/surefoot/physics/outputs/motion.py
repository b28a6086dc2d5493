"""The outputs that describe the whole motion: the terms of its equation, and its energy."""

from surefoot.compiler import Real, argument, function, loop, real, scratch
from surefoot.physics.forces.nonlinear_springs import joint_energies, tendon_energy
from surefoot.physics.forces.springs import spring_length, spring_span
from surefoot.physics.forces.tendon_armature import TendonInertia, generalised_force
from surefoot.physics.jacobians.dof_axes import DofAxes
from surefoot.physics.jacobians.tendons import Tendons
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.outputs.output import Output
from surefoot.physics.part import Solution


class MassMatrix(Output):
    entry, is_of_state = ("nv", "nv"), True

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        return super().tables(layout) | DofAxes.tables(layout)

    def measure(self) -> None:
        armature = self.world.parameters["joint_armature"]
        DofAxes(self.world.kinematics).write_mass_matrix(armature, self.values)
        if self.world.features.has_tendon_armature:
            TendonInertia(self.world).add_to_mass_matrix(self.values)


class Bias(Output):
    """The generalised force that gravity and the velocity products take."""

    rows, is_of_state = "nv", True

    @function
    def measure(self) -> None:
        still = scratch(Real, "nv")
        still.clear()
        self.values.copy_from(generalised_force(self.world, still))


class Acceleration(Output):
    rows, is_sum = "nv", True

    @function
    def observe(self, solution: Solution) -> None:
        gain = solution.gain(self.world.kinematics.v)
        for dof in self.values.each():
            self.values.add(dof, self._per_second(solution) * gain[dof])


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
        if "joint" in self.world.features.nonlinear_springs:
            for energy in joint_energies(self.world):
                self.values.add(0, energy)
        if self.world.features.has_rows:
            self._add_tendons()
        if self.world.features.has_springs:
            for spring in loop(0, argument("nspring")):
                stretch = spring_length(spring_span(kinematics, spring))
                stretch -= parameters["spring_length"][spring]
                self.values.add(0, parameters["spring_stiffness"][spring] * stretch * stretch / 2)

    def _add_tendons(self) -> None:
        world, tendons = self.world, Tendons(self.world, self.world.kinematics)
        for tendon in tendons.lengths.each():
            excess = tendons.lengths[tendon] - world.parameters["tendon_rest"][tendon]
            if "tendon" in world.features.nonlinear_springs:
                self.values.add(0, tendon_energy(world, tendon, excess))
            else:
                self.values.add(
                    0, world.parameters["tendon_stiffness"][tendon] * excess * excess / 2
                )
        if world.features.has_tendon_armature:
            for tendon in (rates := tendons.rates()).each():
                momentum = world.parameters["tendon_armature"][tendon] * rates[tendon]
                self.values.add(0, momentum * rates[tendon] / 2)


class Parts(Output):
    is_sum = True

    def observe(self, solution: Solution) -> None:
        self.values.add(0, real(1))
