"""Find the Δv at which the residual is zero, by Newton's method.

It first takes full steps, in which each force estimates which piece of its law will hold. Those are
quick but can cycle, so later iterations are "careful": they use a line search.

Friction can jam, as in Painlevé's paradox. The matrix then has a negative determinant, or its
direction goes uphill, and the next step freezes friction's bounds. If the jam lasts, the step after
that follows the jammed direction, whichever way is downhill.
"""

import math

from surefoot.compiler import (
    Array,
    Mask,
    Real,
    Variable,
    function,
    leave_unless,
    loop,
    maximum,
    nowhere,
    real,
    table,
    when,
    where,
    zero,
)
from surefoot.compiler.trace import current_precision
from surefoot.physics.forces.element import Line, Mode, Slope
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.solver.line_search import search
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.solver.problem import Problem

FULL_STEPS, MAX_ITERATIONS = 4, 200
LARGE_STEP = 0.07  # rad or m, that a full step would add to a coordinate over the part
# A line search ends when the slope is this fraction of what it began as. A rough one is cheaper
# but can cycle too, so after `ROUGH_ITERATIONS` the solve changes to the fine one.
ROUGH_SLOPE, FINE_SLOPE, ROUGH_ITERATIONS = 0.3, 0.02, 24
# After so many iterations a small step is enough, since rounding may keep a force from settling.
SETTLING_ITERATIONS = 16
JAM_ITERATIONS = 8  # after which a jam is taken to last
JAM_REACH = 256  # full steps: how far a search may go in a jam, where each is far too short
RESTART_ITERATIONS = 12  # after which a solve that is worse off than at its start begins again


@function
def solve(problem: Problem, dv: Array[Real], active: Mask) -> Mask:
    """Improve `dv` in place, and say for which worlds it converged."""
    matrix, tolerance = problem.new_matrix(), table("tolerance", Real)[0]
    unfinished, coupling = Variable(active), Variable(real(1))
    first_error = Variable(real(math.inf))
    converged, is_careful, was_frozen, has_restarted = (Variable(nowhere()) for _ in range(4))
    steps = Variable(real(0))
    for iteration in loop(0, MAX_ITERATIONS):
        mode, count = Mode(is_careful.get(), coupling.get(), unfinished.get()), iteration.to_real()
        balance = problem.linearise(dv, matrix, mode)
        # With frozen bounds the matrix is positive, and only rounding can say otherwise.
        is_frozen = mode.coupling == 0
        is_regular = matrix.factorise(mode.is_wanted) | is_frozen
        may_escape = was_frozen.get() & ~is_frozen & (count >= JAM_ITERATIONS)
        is_solved = mode.is_wanted & (is_regular | may_escape)
        matrix.solve(balance.residual, is_solved, tolerance)
        decrement, error = _progress(problem.kinematics, balance, matrix.direction)
        # Any other world's direction depends on its neighbours in the block, and must not be used.
        error = where(is_solved, error, math.inf)
        first_error.set(where(first_error.get() < math.inf, first_error.get(), error))

        is_small = error <= tolerance * tolerance
        if matrix.nodes:
            is_small &= matrix.nodes.is_accurate
        is_sound = is_regular & (is_small | (decrement > 0) | ~mode.is_careful | is_frozen)
        escapes = may_escape & ~is_sound & ~is_small
        is_diverging = is_regular & (count >= RESTART_ITERATIONS) & (error > first_error.get())
        is_diverging &= ~has_restarted.get() & ~is_small
        going = is_solved & (is_sound | escapes) & (error < math.inf) & ~is_diverging

        has_released = _release(problem, matrix, going & ~mode.is_careful)
        line = Variable(Line(zero(Slope), real(0)))
        with when(going & ~has_released):
            for element in problem.elements:
                element.aim(matrix, mode, line)
            reach = where(is_frozen | escapes, JAM_REACH, 1)
            distance = search(
                problem,
                balance,
                matrix,
                mode.is_careful & ~is_small & ((decrement > 0) | escapes),
                linear=line.get().linear,
                bound=where(count < ROUGH_ITERATIONS, ROUGH_SLOPE, FINE_SLOPE) * abs(decrement),
                reach=where(escapes & (decrement < 0), -reach, reach),
            )
            for dof in dv.each():  # the last step is taken too, so the error ends far below it
                dv.add(dof, distance * matrix.direction[dof])
        is_settled = (line.get().unsettled == 0) | (count >= SETTLING_ITERATIONS)
        is_done = going & ~has_released & is_small & is_settled
        converged.set(converged.get() | is_done)

        has_failed = (~going & is_frozen) | is_diverging
        coupling.set(where(going | is_frozen, 1, 0))
        was_frozen.set(is_frozen)
        unfinished.set(mode.is_wanted & ~is_done & ~(has_failed & has_restarted.get()))
        leave_unless(unfinished.get().any())
        steps.add(where(has_released, 0, 1))
        is_slow = (steps.get() >= FULL_STEPS) | (count + 1 >= JAM_ITERATIONS)
        is_careful.set(mode.is_careful | has_failed | is_slow | is_small)
        has_restarted.set(has_restarted.get() | has_failed)
        with when(unfinished.get() & has_failed):  # full steps may have led it far astray
            dv.clear()
    return converged.get()


def _release(problem: Problem, matrix: NewtonMatrix, wanted: Mask) -> Mask:
    """Where a full step would be large, release the contacts that pull, and say where any did.

    Points of one body that are all taken to push can only agree by spinning it. Estimates made
    after such a step would be worthless, so it is not taken.
    """
    fastest, released = Variable(real(0)), Variable(real(0))
    for dof in matrix.direction.each():
        fastest.set(maximum(abs(matrix.direction[dof]), fastest.get()))
    with when(wanted & (fastest.get() * problem.timing.h > LARGE_STEP)):
        for element in problem.elements:
            element.release(matrix, released)
    return released.get() > 0


@function
def _progress(
    kinematics: Kinematics, balance: Balance, direction: Array[Real]
) -> tuple[Real, Real]:
    """The Newton decrement, in J, and the error: the worst joint's share for each kg it moves."""
    largest, decrement, error = (Variable(real(0)) for _ in range(3))
    for dof in direction.each():
        largest.set(maximum(abs(balance.dv[dof]), largest.get()))
    rounding = 2.0 ** -current_precision().mantissa_bits * largest.get()  # no step can be smaller
    for joint in kinematics.outward():
        share = real(0)
        for dof in joint.dofs:
            rate, residual = direction[dof], balance.residual[dof]
            decrement.add(-rate * residual)
            weight = kinematics.rigid_bodies.inverse_moved_mass[dof]
            share += maximum(0, abs(rate) - rounding) * abs(residual) * weight
        error.set(maximum(error.get(), share))
    return decrement.get(), where(abs(decrement.get()) < math.inf, error.get(), math.inf)
