"""Differentiate the solver's answer, and never its iterations.

With J the residual's Jacobian by Δv, solve Jᵀ λ = −adjoint, and pull the residual back along λ.
Newton's matrix lacks the velocity products, and rounding spoils it beside a sticking contact. So λ
is found in rounds. Each pulls its own correction back, which leaves in the adjoint of Δv what is
still unsolved, its own rounding included.
"""

from typing import Any

from surefoot.compiler import (
    Array,
    Mask,
    Real,
    Stage,
    Variable,
    adjoint,
    function,
    leave_unless,
    loop,
    scratch,
    when,
)
from surefoot.physics.solver.problem import Problem
from surefoot.physics.solver.refinement import MAX_ROUNDS, PLAIN_ROUNDS, Anderson, still_matters


@function
def pull_back(problem: Problem, dv: Array[Real], active: Mask, inputs: list[Array[Any]]) -> Mask:
    """Move the adjoint of `dv` to `inputs`, and say for which worlds that converged."""
    matrix = problem.new_matrix(is_transposed=True, is_for_derivative=True)
    residual = Stage(lambda: problem.linearise(dv, matrix, None))
    matrix.factorise(active)
    unsolved, seed = adjoint(dv), adjoint(residual.result.residual)
    total, anderson, unfinished = scratch(Real, "nv"), Anderson(), Variable(active)
    total.clear()
    for number in loop(0, MAX_ROUNDS):
        matrix.solve(unsolved, unfinished.get())
        with when(unfinished.get()):
            step = anderson.step(matrix.direction, number.to_real() >= PLAIN_ROUNDS)
            total.add_from(step)
            seed.copy_from(step)
            residual.pull_back([dv, *inputs])
            unfinished.set(still_matters(matrix.direction, step, total))
        leave_unless(unfinished.get().any())
    with when(active):
        unsolved.clear()
    return ~unfinished.get()
