"""Find the Δv at which the residual is zero, by Newton's method.

It first takes whole steps, in which each force estimates which piece of its law will hold. Those
are quick, but can go round in circles, so a solve that drags on goes on carefully, with a line
search. Friction grows with the normal impulse, so the residual is the gradient of no cost. The
search looks for a zero of its component along the direction.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from surefoot.compiler import (
    Array,
    Mask,
    Real,
    Variable,
    argument,
    function,
    leave_unless,
    loop,
    maximum,
    real,
    table,
    when,
    where,
    zero,
)
from surefoot.compiler.trace import current_precision
from surefoot.physics.forces.element import ForceElement, Line, Mode, Slope
from surefoot.physics.multibody.dynamics import Balance, Dynamics
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.timestep import Timing

WHOLE_STEPS, MAX_ITERATIONS = 4, 200
MAX_PROBES = 24
# A line search ends when the slope is this fraction of what it began as. A rough one is cheaper
# but can go round in circles too, so a solve that drags on changes to the fine one.
ROUGH_SLOPE, FINE_SLOPE, ROUGH_ITERATIONS = 0.3, 0.02, 24
# After so many iterations a small step is enough, since rounding may keep a force from settling.
SETTLING_ITERATIONS = 16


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


@dataclass(slots=True)
class _Bracket:
    distance: Real
    low: Real
    high: Real


@function
def solve(problem: Problem, dv: Array[Real], active: Mask) -> Mask:
    """Improve `dv` in place, and say for which worlds it converged."""
    matrix, tolerance = problem.new_matrix(), table("tolerance", Real)[0]
    unfinished, converged = Variable(active), Variable(active & ~active)
    is_careful, coupling = Variable(active & ~active), Variable(real(1))
    has_restarted = Variable(active & ~active)
    for iteration in loop(0, MAX_ITERATIONS):
        mode, count = Mode(is_careful.get(), coupling.get()), iteration.to_real()
        balance = problem.linearise(dv, matrix, mode)
        # With frozen bounds the matrix is positive, and only rounding can say otherwise.
        is_frozen = mode.coupling == 0
        is_regular = matrix.factorise(unfinished.get()) | is_frozen
        matrix.solve(balance.residual, unfinished.get() & is_regular)
        decrement, error = _progress(problem.kinematics, balance, matrix.direction)
        is_small = error <= tolerance * tolerance
        is_downhill = is_small | (decrement > 0) | ~mode.is_careful | is_frozen
        going = unfinished.get() & is_regular & is_downhill & (error < math.inf)

        line = Variable(Line(zero(Slope), real(0)))
        with when(going):
            for element in problem.elements:
                element.aim(matrix, mode, line)
            bound = where(count < ROUGH_ITERATIONS, ROUGH_SLOPE, FINE_SLOPE) * decrement
            searching = mode.is_careful & ~is_small & (decrement > 0)
            distance = _search(problem, balance, matrix, line.get().linear, searching, bound)
            for dof in dv.each():  # the last step is taken too, so the error ends far below it
                dv.add(dof, distance * matrix.direction[dof])
        is_done = going & is_small & ((line.get().unsettled == 0) | (count >= SETTLING_ITERATIONS))
        converged.set(converged.get() | is_done)

        # Friction that jams makes the direction go uphill. The next one then freezes its bounds.
        is_jammed, has_failed = ~going & ~is_frozen, ~going & is_frozen
        coupling.set(where(is_jammed, 0, 1))
        unfinished.set(unfinished.get() & ~is_done & ~(has_failed & has_restarted.get()))
        leave_unless(unfinished.get().any())
        is_careful.set(mode.is_careful | has_failed | (count + 1 >= WHOLE_STEPS))
        has_restarted.set(has_restarted.get() | has_failed)
        with when(unfinished.get() & has_failed):  # whole steps may have led it far astray
            dv.clear()
    return converged.get()


@function
def _progress(
    kinematics: Kinematics, balance: Balance, direction: Array[Real]
) -> tuple[Real, Real]:
    """The work that a step promises, in J, and the worst joint's share for each kg it moves."""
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


def _search(
    problem: Problem,
    balance: Balance,
    matrix: NewtonMatrix,
    linear: Slope,
    searching: Mask,
    bound: Real,
) -> Real:
    """How far to go along the direction: Newton's method on the slope, kept in a bracket."""
    bracket = Variable(_Bracket(real(1), real(0), real(1)))
    with when(searching):
        known, unfinished = Variable(linear), Variable(searching)
        _add_inertial_slope(problem, balance, matrix, known)
        for _ in loop(0, MAX_PROBES):
            now = bracket.get()
            total = Variable(known.get().at(now.distance))
            for element in problem.elements:
                element.probe(now.distance, total)
            slope = total.get()
            stopped_short = (slope.first < -bound) & (now.distance < 1)
            going = unfinished.get() & ((slope.first > bound) | stopped_short)
            low = where(slope.first < 0, now.distance, now.low)
            high = where(slope.first < 0, now.high, now.distance)
            guess = now.distance - slope.first / slope.second
            guess = where((guess > low) & (guess < high), guess, (low + high) / 2)
            bracket.set(where(going, _Bracket(guess, low, high), now))
            unfinished.set(going)
            leave_unless(going.any())
    return bracket.get().distance


def _add_inertial_slope(
    problem: Problem, balance: Balance, matrix: NewtonMatrix, slope: Variable[Slope]
) -> None:
    for rigid in loop(1, argument("nrigid")):
        motion, inertia = matrix.motion[rigid], problem.kinematics.inertia[rigid]
        slope.add(Slope(motion.dot(balance.inertial[rigid]), inertia.along(motion)))
    for dof in balance.dv.each():
        rate = matrix.direction[dof]
        momentum_of_rotor = problem.armature[dof] * rate
        slope.add(Slope(momentum_of_rotor * balance.dv[dof], momentum_of_rotor * rate))
