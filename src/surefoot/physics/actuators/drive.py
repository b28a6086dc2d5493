"""What all actuators share: a gear, and limits on force and speed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from surefoot.compiler import Array, Index, Real, clip, maximum, minimum, table, where
from surefoot.physics.forces.laws import Range
from surefoot.physics.forces.scalar_force import Law, ScalarForce
from surefoot.physics.jacobians.scalars import Scalars
from surefoot.physics.timestep import Timing
from surefoot.physics.world import World

FADE = 0.05  # the last part of the speed limit, over which a motor's drive falls to nothing


def actuator_parameter(world: World, name: str, actuator: Index) -> Real:
    value: Real = world.parameters[f"actuator_{name}"][actuator]
    return value


@dataclass(slots=True)
class Drive(Law):
    """An actuator's law. Its impulses are after the gear."""

    limits: Range
    velocity: Real
    fading: Real  # by how much the drive falls for each unit of speed

    def wanted(self, change: Real) -> Real:
        """The impulse before the limits."""
        raise NotImplementedError

    def exerted(self, wanted: Real, change: Real) -> Real:
        """What the limits on force and speed leave of the `wanted` impulse."""
        wanted, velocity = self.limits.clip(wanted), self.velocity + change
        # Near the speed limit a motor stops driving, but it can always brake.
        onward = where(wanted < 0, -velocity, velocity)
        return wanted * clip(1 / FADE - self.fading * onward, 0, 1)

    def impulse(self, change: Real) -> Real:
        return self.exerted(self.wanted(change), change)


D = TypeVar("D", bound=Drive)


class Actuators(ScalarForce[D]):
    """The actuators of one family that act on dofs, or those that act on rows."""

    def __init__(
        self, family: str, world: World, timing: Timing, scalars: Scalars, law: type[D]
    ) -> None:
        super().__init__(f"{scalars.owner}_{family}", scalars, law)
        self._world, self._timing = world, timing
        self.parameter = partial(actuator_parameter, world)

    def actuators(self) -> Iterator[tuple[Index, Index, Index]]:
        """Visit each term, with its actuator and its scalar."""
        for term, scalar in self.each():
            yield term, table(f"{self._name}.actuator", Index)[term], scalar

    def before_gear(self, actuator: Index, impulse: Real) -> Real:
        gear = self.parameter("gear", actuator)
        return impulse / where(gear == 0, 1, gear)

    def advance(self, dv: Array[Real], next_act: Array[Real]) -> None:
        """Write the states that depend on Δv."""

    def _bounds(self, actuator: Index, scalar: Index) -> tuple[Range, Real, Real]:
        """The fields of `Drive`."""
        limits, effort = table("force_limits", Range)[actuator], self.parameter("effort", actuator)
        gear = self.parameter("gear", actuator)
        ends = [self._timing.duration * gear * limits.clip(end) for end in (-effort, effort)]
        fading = abs(gear) * ((1 / FADE) / self.parameter("velocity_limit", actuator))
        return Range(minimum(*ends), maximum(*ends)), self.scalars.velocity[scalar], fading
