"""The inertia of a tendon's length, which adds Jᵀ armature J to the mass matrix."""

from collections.abc import Iterator

from surefoot.compiler import Array, Index, Real, argument, function, loop, scratch
from surefoot.physics.forces.joint_springs import Linear
from surefoot.physics.forces.scalar_force import ScalarForce, scalar_tables
from surefoot.physics.jacobians.scalars import Rows
from surefoot.physics.jacobians.tendons import Tendons
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.dynamics import Balance, Dynamics, inverse_dynamics
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.solver.matrix import NewtonMatrix, RowJacobian
from surefoot.physics.solver.woodbury import row_dofs
from surefoot.physics.timestep import Instant, Timing
from surefoot.physics.world import World


def tables(layout: Layout) -> Tables:
    return scalar_tables("tendon_armature", layout.scalars_using("tendon", "armature"))


class TendonArmature(ScalarForce[Linear]):
    @function
    def __init__(self, world: World, timing: Timing, dynamics: Dynamics, rows: Rows) -> None:
        super().__init__("tendon_armature", rows, Linear)
        self._timing, self._dynamics, self._rows = timing, dynamics, rows
        self._curves = world.features.has_spans and not isinstance(timing, Instant)
        for term, tendon in self.each():
            mass = world.parameters["tendon_armature"][tendon]
            self.laws[term] = Linear(-timing.duration * mass * rows.bias(tendon), mass)

    def _follow(self, dv: Array[Real], balance: Balance | None, changes: Array[Real]) -> None:
        """As for the bodies, the bias is the mean of its values at v and at v + Δv."""
        super()._follow(dv, balance, changes)
        if not self._curves:
            return
        balance, tendons = balance or self._dynamics.balance(dv, self._timing.h), self._rows.tendons
        velocity, biases = scratch(Motion, "nrigid"), scratch(Real, "ntendon")
        for rigid in loop(0, argument("nrigid")):
            velocity[rigid] = tendons.kinematics.velocity[rigid] + balance.change[rigid]
        biases.clear()
        tendons.add_biases(velocity, balance.bias, biases)
        for term, tendon in self.each():
            changes.add(term, self._timing.h / 2 * (biases[tendon] - self._rows.bias(tendon)))


class TendonInertia:
    """The tendons' armature at the state's own pose, for the terms of the equation of motion."""

    def __init__(self, world: World) -> None:
        self._world, self._tendons = world, Tendons(world, world.kinematics)
        self._armature = world.parameters["tendon_armature"]
        self._jacobian = scratch(Real, "row_entries")
        self._jacobian.clear()
        self.rows = RowJacobian(self._jacobian, world.features.compresses_rows)
        for tendon, dof, coefficient in self._tendons.entries():
            self._jacobian.add(tendon * argument("nv") + dof, coefficient)

    def add_to_mass_matrix(self, matrix: Array[Real]) -> None:
        for tendon in self._armature.each():
            for dof, first in self._row(tendon):
                for other, second in self._row(tendon):
                    term = self._armature[tendon] * (first * second)
                    matrix.add(dof * argument("nv") + other, term)

    def add_to_slopes(self, matrix: NewtonMatrix) -> None:
        assert matrix.rows
        for tendon in self._armature.each():
            matrix.rows.add(tendon, self._armature[tendon])

    def add_force(self, acceleration: Array[Real], found: Array[Real], *, with_bias: bool) -> None:
        """Add the generalised force that gives the tendons' inertia this acceleration."""
        world, gains = self._world, scratch(Real, "ntendon")
        gains.clear()
        if with_bias and world.features.has_spans:
            bias = Dynamics(world.kinematics, world.parameters, is_instant=True).bias
            self._tendons.add_biases(world.kinematics.velocity, bias, gains)
        for tendon in gains.each():
            for dof, coefficient in self._row(tendon):
                gains.add(tendon, coefficient * acceleration[dof])
            for dof, coefficient in self._row(tendon):
                found.add(dof, coefficient * self._armature[tendon] * gains[tendon])

    def _row(self, tendon: Index) -> Iterator[tuple[Index, Real]]:
        for dof in row_dofs(tendon):
            yield dof, self._jacobian[tendon * argument("nv") + dof]


def generalised_force(world: World, acceleration: Array[Real]) -> Array[Real]:
    """M a + bias at the state, of the bodies and the tendons together."""
    found = inverse_dynamics(world.kinematics, world.parameters, acceleration)
    if world.features.has_tendon_armature:
        TendonInertia(world).add_force(acceleration, found, with_bias=True)
    return found
