"""Coulomb friction, and the estimates by which the solver finds where it sticks.

The true slope is huge while sticking and nil while sliding, which sends plain Newton steps far past
the answer. Full steps therefore linearise at a `resolved` slip that suits the last force too, as in
Alart and Curnier's method. Steps with a line search keep the true slip, but take the slope with a
dual direction inside the unit ball, as in Chan, Golub and Mulet's.
"""

from surefoot.compiler import Mask, Real, Scalar, maximum, minimum, sqrt, table
from surefoot.physics.vectors import Mat3, Vec3

_TRUSTED = 0.2  # of a slip: the change over which friction keeps its slope
# A tangent is as good as the law if its impulse is within this share of the bound, and if the
# difference changes a speed by less than the tolerance squared times the second number, in s/m.
# That is about the error which a last Newton step of the tolerance leaves anyway.
_EXACT_SHARE, _NEWTON_ERROR = 1e-3, 4
_CREEPING = 0.9  # (impulse / bound)² at three times the creep speed, below which a contact sticks
_BREAKAWAY = 1.6  # scales the guess of the slip between sticking and sliding; any near 1 converges


class Friction:
    """−bound × slip / √(|slip|² + ε² + (compliance × bound)²)."""

    def __init__(
        self, slip: Vec3, bound: Real, compliance: Scalar = 0.0, creep_squared: Real | None = None
    ) -> None:
        self._slip, self._bound, self._give = slip, bound, compliance * bound
        usual = table("creep_squared", Real)[0] if creep_squared is None else creep_squared
        self._creep = usual + self._give * self._give
        self._slowness = 1 / sqrt(slip.dot(slip) + self._creep)
        self.direction = self._slowness * slip

    @property
    def impulse(self) -> Vec3:
        return -self._bound * self.direction

    @property
    def creeps(self) -> Mask:
        """Whether it sticks, so that the impulse still varies with the size of the slip."""
        return self.direction.dot(self.direction) < _CREEPING

    def extrapolated(self, slip: Vec3, bound_change: Scalar = 0.0) -> Vec3:
        """The impulse at another slip and bound, by the tangent here."""
        turn = self._turn(self.direction, slip - self._slip)
        return self.impulse - self._bound * turn - bound_change * self.by_bound(self.direction)

    def slope(self, dual: Vec3, slidable: Mat3) -> Mat3:
        """Exact where `dual` is `direction`. `slidable` projects onto the directions of slip."""
        half = -0.5 * dual
        projection = slidable + Mat3.outer(half, self.direction) + Mat3.outer(self.direction, half)
        return (self._bound * self._slowness) * projection

    def by_bound(self, dual: Vec3) -> Vec3:
        """How the impulse falls as the bound grows. It too is exact at `direction`."""
        given = self._give * self._slowness
        return (1 - given * given) * dual

    def along(self, heading: Vec3, bound_change: Scalar = 0.0) -> tuple[Real, Real]:
        """−impulse · heading, and its derivative along `heading`."""
        drag = self.direction.dot(heading)
        bending = self._bound * self._slowness * (heading.dot(heading) - drag * drag)
        return self._bound * drag, bending + bound_change * drag

    def holds_at(self, slip: Vec3) -> Mask:
        """Whether the tangent here is still accurate enough at that slip."""
        change = slip - self._slip
        bound, slowness = self._bound, self._slowness
        return bound * (change.dot(change) * slowness * slowness - _TRUSTED**2) <= 0

    def agrees_with(self, impulse: Vec3, mass: Real) -> Mask:
        """Whether `impulse` is this one, as a force and as the speed that it gives a `mass`."""
        error, tolerance = impulse - self.impulse, table("tolerance", Real)[0]
        as_force = _EXACT_SHARE * (self._bound + mass * sqrt(self._creep))
        most = minimum(_NEWTON_ERROR * tolerance * tolerance * mass, as_force)
        return error.dot(error) <= most * most

    def next_dual(self, dual: Vec3, slip: Vec3) -> Vec3:
        """The dual direction after a step to `slip`, projected into the unit ball."""
        dual = self.direction + self._turn(dual, slip - self._slip)
        return (1 / sqrt(maximum(dual.dot(dual), 1))) * dual

    def resolved(self, impulse: Vec3, mass: Real) -> Vec3:
        """Friction's proximal step: about the s with mass × (s − slip) = law(s) − `impulse`."""
        trial, bound = mass * self._slip - impulse, maximum(self._bound, 0)
        size, creep = trial.length, sqrt(self._creep)
        # The speed s solves bound × s / √(s² + creep²) + mass × s = size. Guess, and improve once.
        breakaway = _BREAKAWAY * creep * sqrt(sqrt(bound / (mass * creep)))
        stuck = creep * size / sqrt(maximum(bound * bound - size * size, 1e-30))
        speed = maximum(size - bound, 0) / mass + minimum(stuck, breakaway)
        slowness = 1 / sqrt(speed * speed + self._creep)
        slope = bound * slowness * (self._creep * slowness * slowness) + mass
        better = speed - ((bound * slowness + mass) * speed - size) / slope
        return (maximum(better, speed / 3) / size) * trial  # that step may overshoot zero

    def _turn(self, dual: Vec3, change: Vec3) -> Vec3:
        return self._slowness * (change - self.direction.dot(change) * dual)
