"""Dry friction in joints and tendons."""

from dataclasses import dataclass

from surefoot.compiler import (
    Index,
    Mask,
    Real,
    Variable,
    function,
    maximum,
    scratch,
    when,
    where,
)
from surefoot.physics.forces.element import Line, Mode
from surefoot.physics.forces.friction import Friction
from surefoot.physics.forces.scalar_force import Law, ScalarForce
from surefoot.physics.jacobians.scalars import Scalars
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import IDENTITY, Vec3
from surefoot.physics.world import World

PARAMETERS = ("friction",)
_FAIR = 0.1  # of a slip: the most by which the error in its impulse may change it


def _along_x(value: Real) -> Vec3:
    return Vec3.of(value, 0, 0)


@dataclass(slots=True)
class _Coulomb(Law):
    bound: Real
    velocity: Real
    mass: Real

    def at(self, change: Real) -> Friction:
        return Friction(_along_x(self.velocity + change), self.bound)

    def impulse(self, change: Real) -> Real:
        return self.at(change).impulse.x

    def estimate(self, before: Real, change: Real) -> Real:
        tangent, there, slip = self.at(before), self.at(change), _along_x(self.velocity + change)
        impulse = tangent.extrapolated(slip)
        # Where it goes on sliding the same way, the tangent's impulse is all but the true one.
        is_fair = tangent.holds_at(slip)
        is_fair |= abs(impulse.x - there.impulse.x) < _FAIR * self.mass * abs(slip.x)
        found = Variable(change)
        with when(~is_fair):
            found.set(there.resolved(impulse, self.mass).x - self.velocity)
        return found.get()

    def is_exact(self, before: Real, change: Real) -> Mask:
        impulse = self.at(before).extrapolated(_along_x(self.velocity + change))
        return self.at(change).agrees_with(impulse, self.mass)


class DryFriction(ScalarForce[_Coulomb]):
    @function
    def __init__(self, name: str, world: World, timing: Timing, scalars: Scalars) -> None:
        super().__init__(name, scalars, _Coulomb)
        self._dual = scratch(Real, self.count)
        for term, scalar in self.each():
            bound = timing.duration * world.parameters[f"{scalars.owner}_friction"][scalar]
            mass, velocity = 1 / maximum(scalars.mobility[scalar], 1e-15), scalars.velocity[scalar]
            self.laws[term], self._dual[term] = _Coulomb(bound, velocity, mass), 0.0

    def aim(self, matrix: NewtonMatrix, mode: Mode, line: Variable[Line]) -> None:
        super().aim(matrix, mode, line)
        with when(mode.is_careful):
            for term, _ in self.each():
                law, change = self.laws[term], self._change[term]
                slip = _along_x(law.velocity + change + self._heading[term])
                self._dual[term] = law.at(change).next_dual(_along_x(self._dual[term]), slip).x

    def _slope(self, term: Index, point: Real, mode: Mode | None) -> Real:
        friction = self.laws[term].at(point)
        dual = friction.direction
        if mode:
            dual = _along_x(where(mode.is_careful, self._dual[term], dual.x))
        return friction.slope(dual, IDENTITY).x.x


force = DryFriction
