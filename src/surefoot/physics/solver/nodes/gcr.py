"""Generalised conjugate residuals (Eisenstat, Elman and Schultz, 1983), preconditioned flexibly.

It minimises the true residual, as the speed that it would give each unknown's own mass. No
stiffness can then hide an error, as it would in the preconditioned residual. Unlike BiCGStab, it
does not break down in float32 where a vertex sticks to a body.
"""

from collections.abc import Callable

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Precision,
    Real,
    Scalar,
    Variable,
    leave_unless,
    loop,
    maximum,
    real,
    scratch,
    sqrt,
    when,
)
from surefoot.compiler.elementary import power_of_two_below
from surefoot.compiler.trace import current_precision
from surefoot.physics.solver.krylov import ratio

DIRECTIONS = 48  # how many it keeps before it restarts
# An iteration has stalled if it gains less than this share of the squared residual. This follows
# Jiránek and Rozložník (2010).
_STALLED = 0.2
_ROUNDING = {Precision.FLOAT32: 1e-4, Precision.FLOAT64: 1e-12}  # of the first residual
# The residual that may be left, as a share of Newton's tolerance. It is small, since that residual
# is smooth and would act as a steady force.
_NEGLIGIBLE = 0.04


def solve(
    apply: Callable[[Array[Real], Array[Real], Array[Real], Mask], None],
    given: Array[Real],
    mobility: Array[Real],
    radii: Array[Real],
    answer: Array[Real],
    wanted: Mask,
    accuracy: float,
    starts: int,
    tolerance: Scalar,
) -> Mask:
    """Solve A `answer` = `given`, and say where that converged. It overwrites `given`.

    `apply(y, z, w, where)` finds the preconditioner's answer z for y, and the matrix times z.
    `mobility` turns each residual into m/s, and `radii` each unknown. `accuracy` is the error that
    may be left, as a share of the answer.
    """
    residual, step, image, masses = (scratch(Real, "unknowns") for _ in range(4))
    steps, images = scratch(Real, "directions"), scratch(Real, "directions")
    inverse_squares, size = scratch(Real, DIRECTIONS), given.size
    largest = Variable(real(1e-30))  # a gradient's squares may be beyond the range of floats
    for k in given.each():
        largest.set(maximum(abs(given[k] * mobility[k]), largest.get()))
    scale = power_of_two_below(largest.get())
    least = _NEGLIGIBLE * tolerance / maximum(scale, 1e-15)
    floor = Variable(least * least * size.to_real())
    for k in given.each():
        own = given[k] = given[k] * (1 / scale)
        own = residual[k] = own * mobility[k]
        answer[k], masses[k] = 0.0, 1 / maximum(mobility[k], 1e-30)
        floor.add(_ROUNDING[current_precision()] ** 2 * own * own)

    def advance(count: Index) -> Mask:
        """Put the next vector to precondition in `given`, and say where one is needed."""
        # Each pass of Gram and Schmidt's method also finds the next one's overlap.
        start, overlap = count * size, Variable(real(0))
        for k in given.each():
            own = images[start + k] = image[k] * mobility[k]
            overlap.add(own * images[k])
        for earlier in loop(0, count):
            share = overlap.get() * inverse_squares[earlier]
            overlap.set(0.0)
            for k in given.each():
                own = images[start + k] = images[start + k] - share * images[earlier * size + k]
                step[k] -= share * steps[earlier * size + k]
                overlap.add(own * images[(earlier + 1) * size + k])
        square, gain, error, total = overlap, *(Variable(real(0)) for _ in range(3))
        for k in given.each():
            gain.add(images[start + k] * residual[k])
        inverse = inverse_squares[count] = ratio(real(1), square.get())
        distance = gain.get() * inverse
        for k in given.each():
            own = residual[k] = residual[k] - distance * images[start + k]
            steps[start + k], given[k] = step[k], own * masses[k]
            found = answer[k] = answer[k] + distance * step[k]
            error.add(own * own)
            total.add((found * radii[k]) * (found * radii[k]))
        # A residual that has hardly changed would give the same direction again.
        is_stalled = distance * gain.get() < _STALLED * error.get()
        with when(is_stalled & (count.to_real() < DIRECTIONS - 1)):
            length = sqrt(inverse)
            for k in given.each():
                given[k] = length * images[start + k] * masses[k]
        return ~(error.get() <= accuracy**2 * total.get() + floor.get())

    unsolved = Variable(wanted & ~(largest.get() <= 1e-30))
    for _ in loop(0, starts):
        leave_unless(unsolved.get().any())
        for count in loop(0, DIRECTIONS):
            leave_unless(unsolved.get().any())
            apply(given, step, image, unsolved.get())
            with when(unsolved.get()):
                unsolved.set(advance(count))
    for k in answer.each():
        answer[k] = scale * answer[k]
    return ~unsolved.get()
