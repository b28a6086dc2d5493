"""Forces from outside the model. They are held for the length of a part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from surefoot.compiler import Index, Real, Variable, argument, loop, real, scratch, zero
from surefoot.physics.costs.cost import Cost, Slope
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.spatial import Force
from surefoot.physics.vectors import Vec3
from surefoot.physics.world import World


@dataclass(slots=True)
class Centre:
    """A body's centre of mass, in world axes."""

    body: Index
    position: Vec3
    velocity: Vec3


class External(Cost):
    """Each source gives a force through a body's centre of mass, and a torque."""

    def __init__(self, world: World, sources: Sequence[Callable[[Centre], Force]]) -> None:
        super().__init__(world)
        self._sources = sources
        self._impulse = scratch(Force, "segments")

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        return {}

    def prepare(self) -> None:
        world, kinematics = self.world, self.world.kinematics
        self._impulse.clear()
        for body in loop(1, argument("nbody")):
            segment = world.segments.of_body[body]
            local = world.segments.body_pose[body].apply(world.parameters["body_com"][body])
            arm = kinematics.orientation[segment] @ local
            velocity = kinematics.velocity[segment].at(arm).linear
            centre = Centre(body, kinematics.position[segment] + arm, velocity)
            force = sum((source(centre) for source in self._sources), zero(Force))
            self._impulse.add(segment, world.clock.h * force.acting_at(arm))

    def apply(self, exact: bool) -> None:
        for segment in loop(1, argument("segments")):
            self.world.dynamics.load.add(segment, -1.0 * self._impulse[segment])

    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        for segment in loop(1, argument("segments")):
            work = self.world.hessian.motion[segment].dot(self._impulse[segment])
            slope.add(Slope(-work, real(0)))
