"""Muscles, with MuJoCo's curves of force against length and speed, and a tendon that is rigid."""

from dataclasses import dataclass

from surefoot.compiler import Index, Real, clip, function, maximum, minimum, table, where
from surefoot.physics.actuators.activation import Activation
from surefoot.physics.actuators.drive import Actuators, Drive
from surefoot.physics.forces.laws import SpringDamper, damper
from surefoot.physics.jacobians.scalars import Scalars
from surefoot.physics.timestep import Timing
from surefoot.physics.world import World

_NARROWEST = 1e-9  # the least width of a curve's piece, which is divided by


@dataclass(slots=True)
class _Muscle(Drive):
    passive: Real  # the passive impulse at Δv = 0
    slope: Real  # its rise for a unit of Δv
    active: Real  # the isometric active impulse
    speed: Real  # as a share of the greatest
    rate: Real  # the rise in that share for a unit of Δv
    excess: Real  # how far the force at fast lengthening exceeds the isometric, as a share of it

    def wanted(self, change: Real) -> Real:
        speed = self.speed + self.rate * change
        shortening, lacking = maximum(1 + speed, 0), maximum(self.excess - speed, 0)
        lengthening = 1 + self.excess - lacking * lacking / maximum(self.excess, _NARROWEST)
        share = where(speed > 0, lengthening, shortening * shortening)
        return -self.passive - self.slope * change - self.active * share


def _active_share(length: Real, least: Real, most: Real) -> Real:
    """Two parabolas on each side join 0 at the ends to 1 at the optimal length."""
    reach = maximum(where(length < 1, 1 - least, most - 1), _NARROWEST)
    x = minimum(abs(length - 1) / reach, 1)
    return where(x < 0.5, 1 - 2 * x * x, 2 * (1 - x) * (1 - x))


class Muscles(Actuators[_Muscle]):
    @function
    def __init__(self, world: World, timing: Timing, scalars: Scalars, acts: Activation) -> None:
        super().__init__("muscles", world, timing, scalars, _Muscle)
        for term, actuator, scalar in self.actuators():
            self.laws[term] = self._law(actuator, scalar, acts.drive[actuator])

    def _law(self, actuator: Index, scalar: Index, act: Real) -> _Muscle:
        muscle, timing = table("actuator_law", Index)[actuator], self._timing
        names = "force", "optimal_length", "tendon_length", "max_speed", "curve", "passive"
        force, optimal, tendon, fastest, (least, most, greatest), (passive, onset, width) = (
            self._world.parameters[f"muscle_{name}"][muscle] for name in names
        )
        gear, velocity = self.parameter("gear", actuator), self.scalars.velocity[scalar]
        length = (gear * self.scalars.position[scalar] - tendon) / optimal
        width, per_speed = maximum(width, _NARROWEST), gear / (optimal * fastest)
        stretch, strength = (length - onset) / width, gear * force
        curved = clip(stretch, 0, 1)
        pull = strength * passive * curved * (stretch - curved / 2)
        stiffness = maximum(strength * passive * curved * gear / (optimal * width), 0)
        active = strength * act * _active_share(length, least, most)
        mobility = self.scalars.mobility[scalar]
        spring = SpringDamper.of(stiffness, 0 * stiffness, mobility, timing)
        _, theta = damper(stiffness, 2 * active * per_speed, mobility, timing.h)
        return _Muscle(
            *self._bounds(actuator, scalar),
            timing.duration * (pull + spring.damping * velocity),
            timing.h * spring.slope,
            timing.duration * active,
            per_speed * velocity,
            where(timing.h > 0, per_speed * theta, 0),
            greatest - 1,
        )
