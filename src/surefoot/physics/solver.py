"""Find the Δv at which the residual is zero, and differentiate that answer.

The residual is the gradient of ½ Δvᵀ M Δv + h biasᵀ Δv + Σ costs, which is convex while the bias is
held still. Each iteration refreshes the bias and takes one Newton step with a line search.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Stage,
    Variable,
    adjoint,
    argument,
    branch,
    choose,
    leave_unless,
    loop,
    real,
    scratch,
    table,
    when,
    where,
)
from surefoot.model.default_pose import body_trees
from surefoot.physics.costs.cost import Cost, Slope
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.world import World

MOST_ITERATIONS = 40
MOST_PROBES = 24
# A line search ends when the slope is this fraction of what it began as. A rough one is cheaper
# but can go round in circles, so a solve that drags on changes to the careful one.
ROUGH_SLOPE, CAREFUL_SLOPE, ROUGH_ITERATIONS = 0.3, 0.02, 12
MOST_ADJOINT_ITERATIONS = 200


@dataclass(slots=True)
class _Bracket:
    distance: Real
    low: Real
    high: Real


class Solver:
    def __init__(self, world: World, costs: Sequence[Cost]) -> None:
        self._world, self._costs = world, costs
        self._tolerance = table("tolerance", Real)

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model = layout.model
        roots, trees = np.unique(body_trees(model)[model.joint_body], return_inverse=True)
        return {"trees": len(roots), "dof_tree": trees[model.dof_joint]}

    def solve(self, active: Mask) -> Mask:
        """Find `world.dv`, and say for which worlds it converged."""
        world = self._world
        world.dv.clear()
        unfinished, converged = Variable(active), Variable(active & ~active)
        world.hessian.reset()
        for iteration in loop(0, MOST_ITERATIONS):
            self._evaluate(exact=False)
            going = unfinished.get() & world.hessian.factorise()
            progress = world.hessian.solve(world.dynamics.residual)
            # The step that is found small enough is still taken, so the error ends far below it.
            bound = self._tolerance[0] * self._tolerance[0]
            searching = going & (progress.error > bound)
            flat = where(iteration.to_real() < ROUGH_ITERATIONS, ROUGH_SLOPE, CAREFUL_SLOPE)
            distance = self._search(searching, flat * progress.decrement)
            with when(going):
                for dof in world.dv.each():
                    world.dv.add(dof, distance * world.hessian.direction[dof])
                converged.set(progress.error <= bound)
            unfinished.set(searching)
            leave_unless(searching.any())
        return converged.get()

    def _evaluate(self, exact: bool) -> None:
        """Compute the residual at `world.dv`, and add the costs' curvature to the Hessian."""
        world = self._world
        world.dynamics.begin(world.dv, world.clock.h)
        for cost in self._costs:
            cost.apply(exact)
        world.dynamics.finish()

    def _search(self, searching: Mask, flat: Real) -> Real:
        """How far to go along the direction: Newton's method on the slope, kept in a bracket."""
        bracket = Variable(_Bracket(real(1), real(0), real(1)))
        unfinished = Variable(searching)
        with branch(searching.any()):
            for cost in self._costs:
                cost.aim()
            inertial = self._inertial_slope()
            for _ in loop(0, MOST_PROBES):
                now = bracket.get()
                total = Variable(
                    Slope(inertial.first + now.distance * inertial.second, inertial.second)
                )
                for cost in self._costs:
                    cost.probe(now.distance, total)
                slope = total.get()
                stopped_short = (slope.first < -flat) & (now.distance < 1)
                going = unfinished.get() & ((slope.first > flat) | stopped_short)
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
            momentum = world.kinematics.inertia[segment] @ motion
            slope.add(Slope(motion.dot(world.dynamics.inertial[segment]), motion.dot(momentum)))
        for dof in world.dv.each():
            rate = world.hessian.direction[dof]
            momentum_of_rotor = world.parameters["joint_armature"][dof] * rate
            slope.add(Slope(momentum_of_rotor * world.dv[dof], momentum_of_rotor * rate))
        return slope.get()

    def pull_back(self, active: Mask, inputs: list[Array[Any]]) -> Mask:
        """Move the adjoint of `world.dv` to `inputs`, and say for which worlds that converged.

        With J the residual's Jacobian by Δv, solve Jᵀ λ = −adjoint, and pull the residual back
        along λ. The midpoint terms make J differ a little from H, so H only preconditions: each
        round pulls its correction back to Δv, which leaves in that adjoint what is still unsolved.
        An H that is too stiff only slows that down, while one that is too soft makes it diverge.
        """
        world, hessian = self._world, self._world.hessian
        hessian.reset()
        residual = Stage(lambda: self._evaluate(exact=True))
        definite = hessian.factorise()
        unsolved, seed = adjoint(world.dv), adjoint(world.dynamics.residual)
        multiplier, before = scratch(Real, "nv"), scratch(Real, "nv")
        multiplier.clear()
        unfinished = Variable(active)
        for _ in loop(0, MOST_ADJOINT_ITERATIONS):
            decrement = hessian.solve(unsolved).decrement
            with when(unfinished.get()):
                multiplier.add_from(hessian.direction)
                unfinished.set(self._still_matters(hessian.direction, multiplier))
            leave_unless(unfinished.get().any())
            with when(unfinished.get()):
                before.copy_from(unsolved)
                seed.copy_from(hessian.direction)
                residual.pull_back([world.dv])
                extra = self._misjudged(decrement, unsolved)
                for dof in multiplier.each():
                    multiplier.add(dof, extra * hessian.direction[dof])
                    unsolved.add(dof, extra * (unsolved[dof] - before[dof]))
        with when(active):
            unsolved.clear()
            seed.copy_from(multiplier)
            residual.pull_back(inputs)
        return definite & ~unfinished.get()

    def _misjudged(self, decrement: Real, unsolved: Array[Real]) -> Real:
        """The fraction to take back of a correction that went much too far, as a negative number.

        That happens only if rounding has spoilt the factorisation, as a light link's hard landing
        can in float32. An exact line search then keeps the rounds from diverging.
        """
        overshoot = Variable(real(0))
        for dof in unsolved.each():
            overshoot.add(self._world.hessian.direction[dof] * unsolved[dof])
        extra = -overshoot.get() / (decrement + overshoot.get())
        return where((extra > -1) & (extra < -0.25), extra, 0)

    def _still_matters(self, correction: Array[Real], total: Array[Real]) -> Mask:
        """Whether any tree's correction exceeds the tolerance, as a fraction of its total."""
        excess = scratch(Real, "trees")
        excess.clear()
        for dof in total.each():
            share = abs(correction[dof]) - self._tolerance[0] * abs(total[dof])
            excess.add(table("dof_tree", Index)[dof], share)
        matters = Variable(real(0))
        for tree in excess.each():
            matters.set(where(excess[tree] > 0, 1, matters.get()))
        return matters.get() > 0
