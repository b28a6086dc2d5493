"""The quantities of rigid-body dynamics that have calls of their own."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from surefoot.compiler import (
    Array,
    Real,
    Stage,
    adjoint,
    argument,
    index,
    loop,
    most,
    nowhere,
    real,
    scratch,
    tangent,
)
from surefoot.compiler.memory import repeated_scratch
from surefoot.physics.forces.assembly import assemble_forces
from surefoot.physics.forces.tendon_armature import TendonInertia, generalised_force
from surefoot.physics.jacobians.dof_axes import DofAxes
from surefoot.physics.multibody.dynamics import Dynamics, momentum
from surefoot.physics.outputs import OUTPUTS
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.solver.ordering import Ordering
from surefoot.physics.timestep import Instant
from surefoot.physics.vectors import Pose, Vec3
from surefoot.physics.world import World
from surefoot.simulation.kernels.control import Control
from surefoot.simulation.kernels.quantities import Computed, Quantity


@dataclass(frozen=True)
class BodyPoses(Quantity):
    name = "poses"

    def compute(self, control: Control, vector: Array[Real], constants: Array[Real]) -> Computed:
        kinematics, poses = control.world.kinematics, scratch(Pose, "nbody")

        def place() -> None:
            for body in loop(0, argument("nbody")):
                poses[body] = kinematics.body_pose(body)

        return Computed(Stage(kinematics.update, place), [poses])


@dataclass(frozen=True)
class MassMatrix(Quantity):
    name = "mass matrices"

    def compute(self, control: Control, vector: Array[Real], constants: Array[Real]) -> Computed:
        (output := OUTPUTS["mass_matrix"](control.world)).values.clear()
        return Computed(Stage(control.world.kinematics.update, output.measure), [output.values])


@dataclass(frozen=True)
class PointJacobian(Quantity):
    """Its vector is a point of the body whose number is the one constant."""

    name, vector_size = "Jacobians", 3

    def compute(self, control: Control, vector: Array[Real], constants: Array[Real]) -> Computed:
        kinematics, jacobian = control.world.kinematics, repeated_scratch("nv", 6)
        jacobian.clear()

        def fill() -> None:
            body = most(constants[0])
            rigid = kinematics.rigid_bodies.of_body[body]
            arm = kinematics.arm(body, Vec3.at(vector, 0))
            DofAxes(kinematics).write_jacobian(rigid, arm, jacobian, index(0))

        return Computed(Stage(kinematics.update, fill), [jacobian])


@dataclass(frozen=True)
class InverseDynamics(Quantity):
    name, vector_size = "generalised forces", "nv"

    def compute(self, control: Control, vector: Array[Real], constants: Array[Real]) -> Computed:
        world = control.world
        stage = Stage(world.kinematics.update, lambda: generalised_force(world, vector))
        return Computed(stage, [stage.result])


@dataclass(frozen=True)
class SmoothAcceleration(Quantity):
    """Without contact, limits or constraints. Its vector is the control."""

    name, vector_size = "accelerations", "nu"

    def compute(self, control: Control, vector: Array[Real], constants: Array[Real]) -> Computed:
        solve = _ForwardDynamics(control.world, vector)
        return Computed(solve, [solve.acceleration])


class _ForwardDynamics:
    """The a at which the residual M a + bias − forces is zero, with implicit derivatives."""

    def __init__(self, world: World, ctrl: Array[Real]) -> None:
        kinematics, armature = world.kinematics, world.parameters["joint_armature"]
        self.acceleration = scratch(Real, "nv")
        self._without_inertia = Stage(kinematics.update, lambda: _imbalance(world, ctrl))
        tendons = TendonInertia(world) if world.features.has_tendon_armature else None
        self._mass = NewtonMatrix(kinematics, armature, None, tendons.rows if tendons else None)
        self._mass.clear()
        if tendons:
            tendons.add_to_slopes(self._mass)
        self._mass.factorise(~nowhere())
        self.acceleration.copy_from(self._solved(self._without_inertia.result))
        self._inertia = Stage(lambda: _momentum(world, self.acceleration))

    def pull_back(self, inputs: Iterable[Array[Any]]) -> None:
        seed, known = self._solved(adjoint(self.acceleration)), list(inputs)
        for term in (self._inertia, self._without_inertia):
            adjoint(term.result).copy_from(seed)
        self._inertia.pull_back(self._without_inertia.dependents(known))
        self._without_inertia.pull_back(known)

    def push_forward(self, inputs: Iterable[Array[Any]]) -> None:
        self._without_inertia.push_forward(known := list(inputs))
        self._inertia.push_forward(self._without_inertia.dependents(known))
        (residual := tangent(self._inertia.result)).add_from(tangent(self._without_inertia.result))
        tangent(self.acceleration).copy_from(self._solved(residual))

    def _solved(self, residual: Array[Real]) -> Array[Real]:
        """−M⁻¹ times the `residual`."""
        self._mass.solve(residual, ~nowhere())
        return self._mass.direction


def _momentum(world: World, rates: Array[Real]) -> Array[Real]:
    found = momentum(world.kinematics, world.parameters["joint_armature"], rates)
    if world.features.has_tendon_armature:
        TendonInertia(world).add_force(rates, found, with_bias=False)
    return found


def _imbalance(world: World, ctrl: Array[Real]) -> Array[Real]:
    """The bias, less the smooth forces."""
    kinematics, features, still = world.kinematics, world.features, scratch(Real, "nv")
    world.ctrl.copy_from(ctrl)
    still.clear()
    dynamics = Dynamics(kinematics, world.parameters, is_instant=True)
    dynamics.prepare(1.0)
    has_edges = features.has_springs or "cable" in features.deformables
    ordering = Ordering(features.joint_types) if has_edges else None
    forces = assemble_forces(world, Instant(real(1)), kinematics, dynamics, ordering)
    armature = world.parameters["joint_armature"]
    unused = NewtonMatrix(kinematics, armature, ordering, forces.row_jacobian)
    balance = dynamics.balance(still, 1.0)
    for element in forces.smooth:
        element.apply(balance, unused, None)
    return dynamics.finish(balance)
