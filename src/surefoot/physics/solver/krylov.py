"""Van der Vorst's BiCGStab on the core: the loose rigid bodies with too many neighbours.

With each one's own block divided out, the equations are x − R x = y, where R holds the edges.
"""

from collections.abc import Iterator

from surefoot.compiler import (
    Precision,
    Real,
    Variable,
    function,
    leave_unless,
    loop,
    maximum,
    own_loop,
    real,
    when,
    where,
)
from surefoot.compiler.elementary import power_of_two_below
from surefoot.compiler.trace import current_precision
from surefoot.physics.solver.blocks import Matrices, Vector, Vectors, dot, less
from surefoot.physics.solver.ordering import Ordering, Pivot

MAX_ITERATIONS = 300
ACCURACY = {Precision.FLOAT32: 1e-3, Precision.FLOAT64: 1e-6}  # the share of y that may be left


@function
def solve_core(ordering: Ordering, matrix: Matrices, vectors: Vectors, size: int) -> None:
    """The core's rows of `vectors` hold y, and afterwards x."""
    # In the usual notation these are r, r̂₀, p, v and t.
    residual, shadow, direction, image, second_image = (Vectors(size, "nrigid") for _ in range(5))

    def members() -> Iterator[Pivot]:
        for k in own_loop(ordering.loose.count - ordering.eliminated[0]):
            yield ordering.loose.entries[ordering.eliminated[0] + k.to_real()]

    def multiplied(source: Vectors) -> Iterator[tuple[Real, Vector]]:
        for pivot in members():
            totals = [Variable(value) for value in source[pivot.rigid]]
            for _, half in ordering.neighbours(pivot):
                other = source[half.other]
                for total, row in zip(totals, matrix[half.own_block], strict=True):
                    total.set(less(total.get(), row, other))
            yield pivot.rigid, [total.get() for total in totals]

    largest = Variable(real(1e-30))  # a gradient's squares may be beyond the range of floats
    for pivot in members():
        for value in vectors[pivot.rigid]:
            largest.set(maximum(abs(value), largest.get()))
    scale, rho = power_of_two_below(largest.get()), Variable(real(0))
    for pivot in members():
        own = [value * (1 / scale) for value in vectors[pivot.rigid]]
        residual[pivot.rigid] = shadow[pivot.rigid] = direction[pivot.rigid] = own
        vectors[pivot.rigid] = [real(0)] * size
        rho.add(dot(own, own))
    goal, going = ACCURACY[current_precision()] ** 2 * rho.get(), Variable(rho.get() > 0)

    for _ in loop(0, MAX_ITERATIONS):
        leave_unless(going.get().any())
        with when(going.get()):
            before = rho.get()
            along, projection, square, unsolved = (Variable(real(0)) for _ in range(4))
            for rigid, product in multiplied(direction):
                image[rigid] = product
                along.add(dot(shadow[rigid], product))
            alpha = ratio(before, along.get())
            for pivot in members():
                residual.add(pivot.rigid, [-alpha * x for x in image[pivot.rigid]])
            for rigid, product in multiplied(residual):
                second_image[rigid] = product
                projection.add(dot(product, residual[rigid]))
                square.add(dot(product, product))
            omega = ratio(projection.get(), square.get())
            rho.set(0.0)
            for pivot in members():
                at = pivot.rigid
                step = _plus([alpha * x for x in direction[at]], omega, residual[at])
                vectors.add(at, [scale * x for x in step])
                own = residual[at] = _plus(residual[at], -omega, second_image[at])
                rho.add(dot(shadow[at], own))
                unsolved.add(dot(own, own))
            beta = ratio(rho.get(), before) * ratio(alpha, omega)
            for pivot in members():
                at = pivot.rigid
                direction[at] = _plus(residual[at], beta, _plus(direction[at], -omega, image[at]))
            going.set((unsolved.get() > goal) & (beta != 0))


def ratio(a: Real, b: Real) -> Real:
    return where(abs(b) > 1e-30, a / b, 0)


def _plus(a: Vector, factor: Real, b: Vector) -> Vector:
    return [x + factor * y for x, y in zip(a, b, strict=True)]
