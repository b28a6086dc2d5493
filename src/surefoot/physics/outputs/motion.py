"""The outputs that describe the whole motion: the terms of its equation, and its energy."""

from surefoot.compiler import Real, function, real, scratch
from surefoot.physics.energy import add_energy
from surefoot.physics.forces.tendon_armature import TendonInertia, generalised_force
from surefoot.physics.jacobians.dof_axes import DofAxes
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
        self.values[0] = 0.0
        add_energy(self.world, self.values)


class Parts(Output):
    is_sum = True

    def observe(self, solution: Solution) -> None:
        self.values.add(0, real(1))
