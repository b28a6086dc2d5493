"""The laws that contacts, joints, tendons and constraints share. `docs/physics.md` derives them."""

from dataclasses import dataclass
from typing import NamedTuple

from surefoot.compiler import Mask, Real, Scalar, clip, maximum, minimum, real, table, where
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import Components

CREEP_SPEED = 1e-5  # m/s or rad/s: the default ε, at which friction has reached 1/√2 of its bound
FIRM_MASS = 5e3  # the firm ramp's mass, as a multiple of the mass that it acts on
NEVER = -1e12  # m/s or rad/s: a separating speed that nothing falls below


@dataclass(slots=True)
class Range:
    lower: Real
    upper: Real

    def clip(self, value: Real) -> Real:
        return clip(value, self.lower, self.upper)


class SpringDamper(NamedTuple):
    """Over a part, the force is the spring's at the part's pose, − damping v − slope Δv."""

    damping: Real
    slope: Real

    @staticmethod
    def of(stiffness: Real, damping: Real, mobility: Real, timing: Timing) -> "SpringDamper":
        """The spring acts at the mean of the part's two ends, and so keeps its energy."""
        damping, theta = damper(stiffness, damping, mobility, timing.h)
        return SpringDamper(
            damping + stiffness * timing.late, stiffness * timing.rest / 2 + damping * theta
        )


def damper(stiffness: Real, damping: Real, mobility: Real, h: Real) -> tuple[Real, Real]:
    """The damping to use, and the θ for which it acts on v + θ Δv. `mobility` is 1 / mass.

    θ goes from ½ to 1 as the damper stiffens, so that nothing rings from step to step.
    A spring that is too stiff for the step acts like more mass, and gets damping to match.
    """
    decay = maximum(0, h * damping * mobility)
    extra = maximum(stiffness * h - damping, 0) * (decay / (4 + decay))
    return damping + extra, (1 + decay) / (2 + decay)


@dataclass(slots=True)
class Ramp:
    """A one-sided impulse, which acts like a `mass` while the separating speed is below `speed`."""

    mass: Real
    speed: Real

    def impulse(self, separating: Real) -> Real:
        return self.mass * maximum(self.speed - separating, 0)


@dataclass(slots=True)
class Unilateral(Components[Ramp]):
    """A contact's or a stop's normal impulse. The last two ramps begin where it bottoms out.

    A ramp is pressed in by its impulse over its mass, and float32 must be able to tell that from
    zero. So the mass rises in stages, and only a great impulse meets the greatest.
    """

    soft: Ramp
    firm: Ramp
    hard: Ramp

    def impulse(self, separating: Real) -> Real:
        return sum((ramp.impulse(separating) for ramp in self), real(0))

    @property
    def onset(self) -> Real:
        """The separating speed below which it pushes."""
        return maximum(self.soft.speed, self.firm.speed)

    def pushes(self, separating: Real) -> Mask:
        return separating < self.onset

    def only_if(self, acts: Mask) -> "Unilateral":
        return Unilateral(*(Ramp(x.mass, where(acts, x.speed, NEVER)) for x in self))

    def from_speed(self, start: Real) -> "Unilateral":
        """The same law, of the change from that speed."""
        return Unilateral(*(Ramp(x.mass, x.speed - start) for x in self))


class Bottom(NamedTuple):
    """How a contact or a stop hardens once it has bottomed out."""

    mass: Real  # the mass that it acts on, times the part's share of a step
    hardest: Real | float  # the hard ramp's mass, in those units
    play: Real  # the speed between the firm ramp's onset and the hard one's

    def under(self, soft: Ramp, speed: Real) -> Unilateral:
        """The whole law, for a `soft` ramp that bottoms out at that separating `speed`."""
        firm = FIRM_MASS * self.mass
        hard = Ramp(self.hardest * self.mass, speed - self.play)
        return Unilateral(Ramp(minimum(soft.mass, firm), soft.speed), Ramp(firm, speed), hard)


def elastic(depth: Real, stiffness: Real, relaxation: Real, h: Real, horizon: Real) -> Ramp:
    """k (x′ + τ (x′ − x₊) / T)₊, for the depth x′ after the time T and a `relaxation` time τ."""
    mass = stiffness * h * (horizon + relaxation)
    return Ramp(mass, depth / (horizon + where(depth > 0, relaxation, 0)))


def release_speed(excess: Real, dissipation: Scalar, horizon: Real) -> Real:
    """The speed that leaves no `excess` depth after the horizon, but is below 1 / dissipation."""
    return excess / (horizon + dissipation * maximum(excess, 0))


def play_speed(play: Scalar, dissipation: float, horizon: Real) -> Real:
    """The speed for a depth of `play`. It must stay below the greatest `release_speed`.

    Otherwise the hard ramp could never hold anything.
    """
    return play / (horizon + 2 * dissipation * play)


def bottoming_depth(usual: Scalar, firmness: Real) -> Real:
    """The depth at which it bottoms out, which is greater if it is softer than the default.

    `firmness` is its stiffness over the default one.
    """
    share = clip(firmness, 1e-6, 1)
    return usual / (share * share)


def softness() -> Real:
    """The simulator's `softness`, by which the stiffness of contacts and stops is divided."""
    return table("softness", Real)[0]
