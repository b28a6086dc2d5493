"""The tangent of the solver's answer: the change in Δv that keeps the residual at zero.

Like the adjoint, it is found in rounds. The first ones push the inputs and Δv forward together, so
that a stiff force's two large shares cancel before they are rounded into the residual. Later ones
push only their own correction. They converge even where the answer is smaller than that rounding.
"""

from typing import Any

from surefoot.compiler import (
    Array,
    Mask,
    Real,
    Stage,
    Variable,
    branch,
    function,
    leave_unless,
    loop,
    scratch,
    tangent,
    when,
)
from surefoot.physics.solver.problem import Problem
from surefoot.physics.solver.refinement import MAX_ROUNDS, PLAIN_ROUNDS, Anderson, still_matters


@function
def push_forward(problem: Problem, dv: Array[Real], active: Mask, inputs: list[Array[Any]]) -> Mask:
    """Find the tangent of `dv` from those of `inputs`, and say for which worlds that converged."""
    matrix = problem.new_matrix(is_for_derivative=True)
    residual = Stage(lambda: problem.linearise(dv, matrix, None))
    matrix.factorise(active)
    pushed = tangent(residual.result.residual)
    total, unsolved, step = (scratch(Real, "nv") for _ in range(3))
    anderson, unfinished = Anderson(), Variable(active)
    total.clear()
    for number in loop(0, MAX_ROUNDS):
        with when(unfinished.get()):
            with branch(is_plain := number < PLAIN_ROUNDS):
                tangent(dv).copy_from(total)
                residual.push_forward([dv, *inputs])
                unsolved.copy_from(pushed)
            with branch(~is_plain):
                tangent(dv).copy_from(step)
                residual.push_forward([dv])
                unsolved.add_from(pushed)
        matrix.solve(unsolved, unfinished.get())
        with when(unfinished.get()):
            step.copy_from(anderson.step(matrix.direction, number.to_real() >= PLAIN_ROUNDS))
            total.add_from(step)
            unfinished.set(still_matters(matrix.direction, step, total))
        leave_unless(unfinished.get().any())
    tangent(dv).copy_from(total)
    return ~unfinished.get()
