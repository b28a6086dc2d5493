"""Kinetic energy, and the potential of gravity, of all springs and of all that deforms."""

from surefoot.compiler import Array, Real, argument, loop, real, scratch
from surefoot.physics.deformable import elasticity, rods
from surefoot.physics.deformable.vertices import Vertices
from surefoot.physics.forces.nonlinear_springs import joint_energies, tendon_energies
from surefoot.physics.forces.springs import spring_length, spring_span
from surefoot.physics.jacobians.tendons import Tendons
from surefoot.physics.timestep import Instant
from surefoot.physics.world import World


def add_energy(world: World, total: Array[Real], kinetic: int = 1, potential: int = 1) -> None:
    """Add the energy, in J, to `total[0]`.

    `kinetic` and `potential` are 1 to count that kind, or 0 to leave it and its code out.
    """
    kinematics, parameters = world.kinematics, world.parameters
    for rigid in loop(1, argument("nrigid")):
        inertia, velocity = kinematics.inertia[rigid], kinematics.velocity[rigid]
        moment = inertia.moment + inertia.mass * kinematics.position[rigid]
        moving = velocity.dot(inertia @ velocity) / 2
        total.add(0, kinetic * moving - potential * moment.dot(parameters["gravity"][0]))
    stretches = scratch(Real, "nv")
    linear = 0 if "joint" in world.features.nonlinear_springs else potential
    kinematics.measure_errors(parameters["joint_rest"], stretches)
    for dof in kinematics.v.each():
        rate, stretch = kinematics.v[dof], stretches[dof]
        rotor = kinetic * parameters["joint_armature"][dof] * rate * rate
        total.add(0, (rotor + linear * parameters["joint_stiffness"][dof] * stretch * stretch) / 2)
    if potential and not linear:
        for energy in joint_energies(world):
            total.add(0, energy)
    if world.features.has_rows:
        _add_tendons(world, total, kinetic, potential)
    if potential and world.features.has_springs:
        for spring in loop(0, argument("nspring")):
            stretch = spring_length(spring_span(kinematics, spring))
            stretch -= parameters["spring_length"][spring]
            total.add(0, parameters["spring_stiffness"][spring] * stretch * stretch / 2)
    if potential and "cable" in world.features.deformables:
        for energy in rods.energies(world):
            total.add(0, energy)
    if potential and world.features.has_meshes:
        for kind in elasticity.elements_of(world, Instant(real(1)), Vertices(kinematics)):
            for energy in kind.energies():
                total.add(0, energy)


def _add_tendons(world: World, total: Array[Real], kinetic: int, potential: int) -> None:
    tendons = Tendons(world, world.kinematics)
    if potential and "tendon" in world.features.nonlinear_springs:
        for energy in tendon_energies(world, tendons.lengths):
            total.add(0, energy)
    elif potential:
        for tendon in tendons.lengths.each():
            excess = tendons.lengths[tendon] - world.parameters["tendon_rest"][tendon]
            total.add(0, world.parameters["tendon_stiffness"][tendon] * excess * excess / 2)
    if kinetic and world.features.has_tendon_armature:
        for tendon in (rates := tendons.rates()).each():
            momentum = world.parameters["tendon_armature"][tendon] * rates[tendon]
            total.add(0, momentum * rates[tendon] / 2)
