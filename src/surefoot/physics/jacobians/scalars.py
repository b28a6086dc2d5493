"""Scalar Jacobians: the dofs themselves, and rows of coefficients over them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from surefoot.checks import Integers
from surefoot.compiler import Array, Index, Real, argument, real, scratch
from surefoot.physics.forces.element import Load
from surefoot.physics.jacobians.tendons import Tendons
from surefoot.physics.layout import Layout
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.solver.woodbury import row_dofs

CONSTRAINT_ROWS = {"joint": 1, "tendon": 1, "connect": 3, "weld": 6}


class Scalars(ABC):
    """The dofs or the rows. Each array has an entry for each of them, at the part's pose."""

    owner: str  # the prefix of their parameters: "joint" or "tendon"
    size: str  # names their number
    position: Array[Real]  # or a constraint's error
    velocity: Array[Real]  # at v
    mobility: Array[Real]  # about one over the mass that it moves

    @abstractmethod
    def bias(self, scalar: Index) -> Real:
        """Its acceleration while v stays."""

    @abstractmethod
    def entries(self, scalar: Index) -> Iterator[tuple[Index, Real]]:
        """Visit its dofs, each with its coefficient."""

    @abstractmethod
    def errors(self, aims: Array[Real]) -> Array[Real]:
        """How far each is from its aim."""

    @abstractmethod
    def project(self, scalar: Index, rates: Array[Real], found: Array[Real], row: Index) -> None:
        """Set a `row` of `found` to the scalar's rate, if the dofs have these `rates`."""

    @abstractmethod
    def push(
        self, scalar: Index, impulse: Real, slope: Real, balance: Balance, matrix: NewtonMatrix
    ) -> None: ...

    def loads(self, impulses: Iterator[tuple[Index, Real]]) -> Iterator[Load]:
        """Visit what the impulses along some of them put on bodies, from outside their joints."""
        return iter(())


class Dofs(Scalars):
    owner, size = "joint", "nv"

    def __init__(self, kinematics: Kinematics, mobility: Array[Real]) -> None:
        self.kinematics, self.velocity, self.mobility = kinematics, kinematics.v, mobility
        self.position = scratch(Real, "nv")
        kinematics.measure_errors(None, self.position)

    def bias(self, scalar: Index) -> Real:
        return real(0)

    def entries(self, scalar: Index) -> Iterator[tuple[Index, Real]]:
        yield scalar, real(1)

    def errors(self, aims: Array[Real]) -> Array[Real]:
        self.kinematics.measure_errors(aims, errors := scratch(Real, "nv"))
        return errors

    def project(self, scalar: Index, rates: Array[Real], found: Array[Real], row: Index) -> None:
        found[row] = rates[scalar]

    def push(
        self, scalar: Index, impulse: Real, slope: Real, balance: Balance, matrix: NewtonMatrix
    ) -> None:
        balance.residual.add(scalar, -impulse)
        matrix.tree.add_on_dof(scalar, slope)


class Rows(Scalars):
    """The tendons, the constraints' rows, limited ball joints' angles, and then transmissions.

    `jacobians/rows.py` describes each, and `finish` computes the rest.
    """

    owner, size = "tendon", "rows"

    def __init__(self, tendons: Tendons) -> None:
        self.tendons = tendons
        self.jacobian = scratch(Real, "row_entries")
        self.position, self.velocity, self.mobility, self.biases = (
            scratch(Real, "rows") for _ in range(4)
        )
        for array in (self.jacobian, self.biases, self.mobility):
            array.clear()

    def add(self, row: Index, dof: Index, coefficient: Real) -> None:
        self.jacobian.add(row * argument("nv") + dof, coefficient)

    def finish(self, dofs: Dofs) -> None:
        for row in self.velocity.each():
            self.project(row, dofs.velocity, self.velocity, row)
            for dof, coefficient in self.entries(row):
                self.mobility.add(row, coefficient * coefficient * dofs.mobility[dof])

    def bias(self, scalar: Index) -> Real:
        return self.biases[scalar]

    def errors(self, aims: Array[Real]) -> Array[Real]:
        errors = scratch(Real, "rows")
        for row in errors.each():
            errors[row] = self.position[row] - aims[row]
        return errors

    def project(self, scalar: Index, rates: Array[Real], found: Array[Real], row: Index) -> None:
        found[row] = 0.0
        for dof, coefficient in self.entries(scalar):
            found.add(row, coefficient * rates[dof])

    def push(
        self, scalar: Index, impulse: Real, slope: Real, balance: Balance, matrix: NewtonMatrix
    ) -> None:
        assert matrix.rows
        matrix.rows.add(scalar, slope)
        for dof, coefficient in self.entries(scalar):
            balance.residual.add(dof, -impulse * coefficient)

    def loads(self, impulses: Iterator[tuple[Index, Real]]) -> Iterator[Load]:
        if self.tendons.has_spans:
            totals = scratch(Real, "rows")
            totals.clear()
            for row, impulse in impulses:
                totals.add(row, impulse)
            yield from self.tendons.loads(totals)

    def entries(self, row: Index) -> Iterator[tuple[Index, Real]]:
        for dof in row_dofs(row):
            yield dof, self.jacobian[row * argument("nv") + dof]


def first_rows(layout: Layout) -> Integers:
    """The first row of each constraint, and then that of the ball joints' angles."""
    model = layout.model
    return np.cumsum([model.ntendon, *(CONSTRAINT_ROWS[kind] for kind in model.constraint_types)])
