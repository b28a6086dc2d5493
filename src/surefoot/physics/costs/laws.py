"""The laws of pressing and of rubbing, which contacts and joints share."""

from surefoot.compiler import Real, Scalar, maximum, sqrt, table
from surefoot.physics.vectors import Sym3, Vec3

CREEP_SPEED = 1e-3  # m/s or rad/s: the default ε, at which friction has reached 1/√2 of its bound


def hunt_crossley(stiffness: Real, dissipation: Scalar, depth: Real, separating: Real) -> Real:
    """k x₊ (1 − d u)₊. It is continuous at touchdown, and never pulls."""
    return stiffness * maximum(depth, 0) * maximum(1 - dissipation * separating, 0)


class Rubbing:
    """Friction, smoothed to −bound × slip / √(|slip|² + ε²).

    Its true curvature is huge while sticking and nil while sliding, which sends plain Newton steps
    far past the answer. So the solver carries a `grip`, its own estimate of `direction` inside the
    unit ball, and takes primal-dual steps (Chan, Golub and Mulet's method for total variation).
    """

    def __init__(self, slip: Vec3) -> None:
        self._slowness = 1 / sqrt(slip.dot(slip) + table("creep_squared", Real)[0])
        self.direction = self._slowness * slip

    def curvature(self, bound: Real, grip: Vec3, slidable: Sym3) -> Sym3:
        """Exact where `grip` is `direction`. `slidable` projects onto the directions of slip."""
        half = -0.5 * grip
        lean = slidable + Sym3.outer(half, self.direction) + Sym3.outer(self.direction, half)
        return (bound * self._slowness) * lean

    def along(self, heading: Vec3) -> tuple[Real, Real]:
        """The first two derivatives of the cost along `heading`, for a bound of 1."""
        drag = self.direction.dot(heading)
        return drag, self._slowness * (heading.dot(heading) - drag * drag)

    def next_grip(self, grip: Vec3, slip_change: Vec3) -> Vec3:
        turn = slip_change - self.direction.dot(slip_change) * grip
        grip = self.direction + self._slowness * turn
        return (1 / sqrt(maximum(grip.dot(grip), 1))) * grip
