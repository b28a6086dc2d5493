"""Find the Δv at which the residual is zero.

The residual is the gradient of ½ Δvᵀ M Δv + h biasᵀ Δv + Σ costs, which is convex while the bias is
held still. Each iteration refreshes the bias and takes one Newton step with a line search.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from surefoot.compiler import (
    Mask,
    Precision,
    Real,
    Variable,
    argument,
    branch,
    choose,
    leave_unless,
    loop,
    real,
    table,
    when,
    where,
)
from surefoot.compiler.trace import current_precision
from surefoot.physics.costs.cost import Cost, Slope
from surefoot.physics.world import World

MOST_ITERATIONS = 40
MOST_PROBES = 24
# The share of the residual that a Newton direction may leave. The last one leaves it for good.
DIRECTION_ACCURACY = {Precision.FLOAT32: 0.1, Precision.FLOAT64: 0.01}
# A line search ends when the slope is this fraction of what it began as. A rough one is cheaper
# but can go round in circles, so a solve that drags on changes to the careful one.
ROUGH_SLOPE, CAREFUL_SLOPE, ROUGH_ITERATIONS = 0.3, 0.02, 12


@dataclass(slots=True)
class _Bracket:
    distance: Real
    low: Real
    high: Real


class Solver:
    def __init__(self, world: World, costs: Sequence[Cost]) -> None:
        self._world, self._costs = world, costs
        self.tolerance = table("tolerance", Real)

    def solve(self, active: Mask) -> Mask:
        """Find `world.dv`, starting from what it holds, and say for which worlds it converged."""
        world = self._world
        unfinished, converged = Variable(active), Variable(active & ~active)
        for iteration in loop(0, MOST_ITERATIONS):
            self._apply_costs(exact=False)
            accuracy = DIRECTION_ACCURACY[current_precision()]
            is_definite, progress = world.find_direction(accuracy, unfinished.get())
            going = unfinished.get() & is_definite
            # The step that is found small enough is still taken, so the error ends far below it.
            bound = self.tolerance[0] * self.tolerance[0]
            searching = going & (progress.error > bound)
            slope_share = where(iteration.to_real() < ROUGH_ITERATIONS, ROUGH_SLOPE, CAREFUL_SLOPE)
            distance = self._search(searching, slope_share * progress.decrement)
            with when(going):
                for dof in world.dv.each():
                    world.dv.add(dof, distance * world.hessian.direction[dof])
                converged.set(progress.error <= bound)
            unfinished.set(searching)
            leave_unless(searching.any())
        return converged.get()

    def evaluate(self) -> None:
        """Compute the residual and the exact Hessian at `world.dv`."""
        self._apply_costs(exact=True)
        self._world.finish_residual()

    def _apply_costs(self, exact: bool) -> None:
        self._world.begin_residual(self._world.clock.h)
        for cost in self._costs:
            cost.apply(exact)

    def _search(self, searching: Mask, slope_bound: Real) -> Real:
        """How far to go along the direction: Newton's method on the slope, kept in a bracket."""
        bracket = Variable(_Bracket(real(1), real(0), real(1)))
        unfinished = Variable(searching)
        with branch(searching.any()):
            if tendons := self._world.tendons:
                tendons.aim(self._world.hessian.direction)
            quadratic = Variable(self._inertial_slope())
            for cost in self._costs:
                cost.aim(quadratic)
            for _ in loop(0, MOST_PROBES):
                now = bracket.get()
                total = Variable(quadratic.get().at(now.distance))
                for cost in self._costs:
                    cost.probe(now.distance, total)
                slope = total.get()
                stopped_short = (slope.first < -slope_bound) & (now.distance < 1)
                going = unfinished.get() & ((slope.first > slope_bound) | stopped_short)
                low = where(slope.first < 0, now.distance, now.low)
                high = where(slope.first < 0, now.high, now.distance)
                guess = now.distance - slope.first / slope.second
                guess = where((guess > low) & (guess < high), guess, (low + high) / 2)
                bracket.set(choose(going, _Bracket(guess, low, high), now))
                unfinished.set(going)
                leave_unless(going.any())
        return bracket.get().distance

    def _inertial_slope(self) -> Slope:
        world = self._world
        slope = Variable(Slope(real(0), real(0)))
        for segment in loop(1, argument("segments")):
            motion = world.hessian.motion[segment]
            work = motion.dot(world.dynamics.inertial[segment])
            slope.add(Slope(work, world.kinematics.inertia[segment].along(motion)))
        for dof in world.dv.each():
            rate = world.hessian.direction[dof]
            momentum_of_rotor = world.parameters["joint_armature"][dof] * rate
            slope.add(Slope(momentum_of_rotor * world.dv[dof], momentum_of_rotor * rate))
        return slope.get()
