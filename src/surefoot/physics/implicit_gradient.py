"""Differentiate the solver's answer, and never its iterations.

With J the residual's Jacobian by Δv, solve Jᵀ λ = −adjoint, and pull the residual back
along λ. The midpoint terms make J differ a little from H, so H only preconditions: each
round pulls its correction back to Δv, which leaves in that adjoint what is still unsolved.
An H that is too stiff only slows that down, while one that is too soft makes it diverge.
"""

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
    leave_unless,
    loop,
    real,
    scratch,
    table,
    when,
    where,
)
from surefoot.model.default_pose import body_trees
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.solver import Solver
from surefoot.physics.world import World

MOST_ROUNDS = 200
ROUND_ACCURACY = 1e-3  # the share of what is unsolved that a round may leave, by coupling


class ImplicitGradient:
    def __init__(self, world: World, solver: Solver) -> None:
        self._world, self._solver = world, solver

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model = layout.model
        roots, trees = np.unique(body_trees(model)[model.joint_body], return_inverse=True)
        return {"trees": len(roots), "dof_tree": trees[model.dof_joint]}

    def pull_back(self, active: Mask, inputs: list[Array[Any]]) -> Mask:
        """Move the adjoint of `world.dv` to `inputs`, and say for which worlds that converged."""
        world, hessian = self._world, self._world.hessian
        residual = Stage(self._solver.evaluate)
        definite = world.factorise()
        unsolved, seed = adjoint(world.dv), adjoint(world.dynamics.residual)
        multiplier, before = scratch(Real, "nv"), scratch(Real, "nv")
        multiplier.clear()
        unfinished = Variable(active)
        for _ in loop(0, MOST_ROUNDS):
            decrement = world.solve(unsolved, ROUND_ACCURACY, unfinished.get()).decrement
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
            share = abs(correction[dof]) - self._solver.tolerance[0] * abs(total[dof])
            excess.add(table("dof_tree", Index)[dof], share)
        matters = Variable(real(0))
        for tree in excess.each():
            matters.set(where(excess[tree] > 0, 1, matters.get()))
        return matters.get() > 0
