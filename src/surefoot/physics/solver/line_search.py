"""How far to go along a Newton direction.

Friction grows with the normal impulse, so the residual is the gradient of no cost. The search looks
for a zero of its component along the direction, by Newton's method kept in a bracket.
"""

from dataclasses import dataclass

from surefoot.compiler import (
    Mask,
    Real,
    Variable,
    argument,
    leave_unless,
    loop,
    minimum,
    real,
    when,
    where,
)
from surefoot.physics.forces.element import Slope
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.solver.problem import Problem

MAX_PROBES = 24


@dataclass(slots=True)
class _Bracket:
    distance: Real
    low: Real
    high: Real


def search(
    problem: Problem,
    balance: Balance,
    matrix: NewtonMatrix,
    searching: Mask,
    *,
    linear: Slope,
    bound: Real,
    reach: Real,
) -> Real:
    """The distance, in Newton steps, at which the slope is within `bound`; 1 if not `searching`.

    `linear` is the forces' share that needs no probe. `reach` is the greatest distance, and a
    negative one searches backwards.
    """
    sign, bracket = where(reach < 0, -1, 1), Variable(_Bracket(real(1), real(0), abs(reach)))
    with when(searching):
        known, unfinished = Variable(linear), Variable(searching)
        _add_inertial_slope(problem, balance, matrix, known)
        for _ in loop(0, MAX_PROBES):
            now = bracket.get()
            total = Variable(known.get().at(sign * now.distance))
            for element in problem.elements:
                element.probe(sign * now.distance, total)
            slope = Slope(sign * total.get().first, total.get().second)
            stopped_short = (slope.first < -bound) & (now.distance < abs(reach))
            going = unfinished.get() & ((slope.first > bound) | stopped_short)
            low = where(slope.first < 0, now.distance, now.low)
            high = where(slope.first < 0, now.high, now.distance)
            guess = now.distance - slope.first / slope.second
            middle = minimum((low + high) / 2, 1 + 3 * low)  # a long reach is tried by degrees
            guess = where((guess > low) & (guess < high), guess, middle)
            bracket.set(where(going, _Bracket(guess, low, high), now))
            unfinished.set(going)
            leave_unless(going.any())
    return sign * bracket.get().distance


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
