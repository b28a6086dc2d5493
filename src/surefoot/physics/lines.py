"""The single coordinates that a cost can act along: the dofs of joints, and tendons."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from surefoot.compiler import Array, Index, Real, argument, detach, loop, scratch, table
from surefoot.physics.coupling.ties import TiedHessian
from surefoot.physics.dynamics import Dynamics
from surefoot.physics.hessian import Hessian
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.layout import Layout, Tables


class Lines(ABC):
    """Each array has an entry for each line."""

    size: str
    v: Array[Real]
    dv: Array[Real]
    direction: Array[Real]  # Newton's

    @abstractmethod
    def measure_errors(self, aims: Array[Real] | None, errors: Array[Real]) -> None:
        """Find how far each line is from its aim, or from zero."""

    @abstractmethod
    def push(self, line: Index, impulse: Real) -> None: ...

    @abstractmethod
    def stiffen(self, line: Index, curvature: Real) -> None: ...

    @abstractmethod
    def terms(self, line: Index) -> Iterator[tuple[Index, Real | float]]:
        """Visit the dofs that move a line, each with its coefficient."""


class Dofs(Lines):
    size = "nv"

    def __init__(
        self, kinematics: Kinematics, dynamics: Dynamics, hessian: Hessian, dv: Array[Real]
    ) -> None:
        self._kinematics, self._residual, self._hessian = kinematics, dynamics.residual, hessian
        self.v, self.dv, self.direction = kinematics.v, dv, hessian.direction

    def measure_errors(self, aims: Array[Real] | None, errors: Array[Real]) -> None:
        self._kinematics.measure_errors(aims, errors)

    def push(self, line: Index, impulse: Real) -> None:
        self._residual.add(line, -impulse)

    def stiffen(self, line: Index, curvature: Real) -> None:
        self._hessian.on_dof.add(line, curvature)

    def terms(self, line: Index) -> Iterator[tuple[Index, Real | float]]:
        yield line, 1.0


class Tendons(Lines):
    """Tendon t is row t of the ties."""

    size = "ntendon"

    def __init__(self, kinematics: Kinematics, parameters: dict[str, Array[Any]]) -> None:
        self._kinematics, self._coefficient = kinematics, parameters["term_coefficient"]
        self.length, self.v, self.dv, self.direction, self._impulse, self._curvature = (
            scratch(Real, "ntendon") for _ in range(6)
        )

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model = layout.model
        return {
            "tendon_first_term": np.searchsorted(model.term_tendon, np.arange(model.ntendon + 1)),
            "term_dof": model.term_dof,
            "term_q": model.joint_q_start[model.dof_joint[model.term_dof]],
        }

    def update(self) -> None:
        """Compute the lengths and their rates."""
        self._sum(self._kinematics.q, self.length, "term_q")
        self._sum(self._kinematics.v, self.v)

    def describe(self, hessian: TiedHessian) -> None:
        for tendon in loop(0, argument("ntendon")):
            for dof, coefficient in self.terms(tendon):
                hessian.lean(tendon, dof, coefficient)

    def begin(self, dv: Array[Real]) -> None:
        """Follow Δv, and forget what the costs have added."""
        self._sum(dv, self.dv)
        self._impulse.clear()
        self._curvature.clear()

    def finish(self, residual: Array[Real], hessian: TiedHessian) -> None:
        """Hand on what the costs have added."""
        for tendon in loop(0, argument("ntendon")):
            hessian.curvature[tendon] = detach(self._curvature[tendon])
            for dof, coefficient in self.terms(tendon):
                residual.add(dof, -coefficient * self._impulse[tendon])

    def aim(self, direction: Array[Real]) -> None:
        self._sum(direction, self.direction)

    def measure_errors(self, aims: Array[Real] | None, errors: Array[Real]) -> None:
        for tendon in errors.each():
            errors[tendon] = self.length[tendon] - (aims[tendon] if aims else 0)

    def push(self, line: Index, impulse: Real) -> None:
        self._impulse.add(line, impulse)

    def stiffen(self, line: Index, curvature: Real) -> None:
        self._curvature.add(line, curvature)

    def terms(self, line: Index, places: str = "term_dof") -> Iterator[tuple[Index, Real]]:
        first = table("tendon_first_term", Index)
        for term in loop(first[line], first[line + 1]):
            yield table(places, Index)[term], self._coefficient[term]

    def _sum(self, values: Array[Real], sums: Array[Real], places: str = "term_dof") -> None:
        for tendon in sums.each():
            sums[tendon] = 0.0
            for place, coefficient in self.terms(tendon, places):
                sums.add(tendon, coefficient * values[place])
