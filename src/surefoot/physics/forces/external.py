"""Forces on the bodies' centres of mass, which are constant over a part."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from surefoot.compiler import Array, Index, argument, function, loop, zero
from surefoot.physics.forces.element import Load
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import ZERO, Vec3
from surefoot.physics.world import World


@dataclass(slots=True)
class Centre:
    """A body's centre of mass, in the world."""

    body: Index
    position: Vec3
    velocity: Vec3
    kinematics: Kinematics  # of the same pose


Source: TypeAlias = Callable[[Centre], Force]
"""Gives a force through a body's centre of mass, and a torque."""


@dataclass
class External:
    world: World
    timing: Timing
    kinematics: Kinematics
    sources: Sequence[Source]

    @function
    def subtract_from(self, impulses: Array[Force]) -> None:
        """`impulses` are what each rigid body needs, about its origin."""
        for body, arm, impulse in self._impulses():
            impulses.add(self.world.rigid_bodies.of_body[body], -1.0 * impulse.acting_at(arm))

    def loads(self) -> Iterator[Load]:
        for body, arm, impulse in self._impulses():
            origin = self.kinematics.position[self.world.rigid_bodies.of_body[body]]
            yield Load(body.to_real(), origin + arm, impulse)

    def _impulses(self) -> Iterator[tuple[Index, Vec3, Force]]:
        """Visit each body, with its centre's arm from its rigid body's origin."""
        world, kinematics = self.world, self.kinematics
        for body in loop(1, argument("nbody")) if self.sources else ():
            rigid = world.rigid_bodies.of_body[body]
            arm = kinematics.arm(body, world.parameters["body_com"][body])
            position = kinematics.position[rigid] - kinematics.position[0] + arm
            centre = Centre(body, position, kinematics.velocity[rigid].at(arm).linear, kinematics)
            force = sum((source(centre) for source in self.sources), zero(Force))
            yield body, arm, self.timing.duration * force


def gravity_compensation(world: World, centre: Centre) -> Force:
    parameters, body = world.parameters, centre.body
    mass = parameters["body_gravity_compensation"][body] * parameters["body_mass"][body]
    return Force(ZERO, -mass * parameters["gravity"][0])
