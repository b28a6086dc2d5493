"""`Problem`: the equations that Newton's method solves, and that the gradient goes through."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from surefoot.compiler import Array, Real
from surefoot.physics.forces.element import ForceElement, Mode
from surefoot.physics.multibody.dynamics import Balance, Dynamics
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.timestep import Timing


class Problem(NamedTuple):
    """The equations of one part."""

    timing: Timing
    kinematics: Kinematics
    armature: Array[Real]
    dynamics: Dynamics
    elements: Sequence[ForceElement]
    new_matrix: Callable[..., NewtonMatrix]

    def linearise(self, dv: Array[Real], matrix: NewtonMatrix, mode: Mode | None) -> Balance:
        """The residual at Δv. It also fills `matrix`; `ForceElement.apply` says how."""
        matrix.clear()
        balance = self.dynamics.balance(dv, self.timing.h)
        for element in self.elements:
            element.apply(balance, matrix, mode)
        self.dynamics.finish(balance)
        return balance
