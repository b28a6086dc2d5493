"""Forces on the bodies' centres of mass. They are held for the length of a part."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from surefoot.compiler import Array, Index, Real, Variable, argument, loop, real, scratch, zero
from surefoot.physics.costs.cost import Cost, Load, Slope
from surefoot.physics.spatial import Force, Motion
from surefoot.physics.vectors import ZERO, Vec3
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
        self._force = scratch(Force, "segments")

    def prepare(self) -> None:
        self._force.clear()
        for centre, arm, force in self._forces():
            self._force.add(self.world.segments.of_body[centre.body], force.acting_at(arm))

    def apply(self, exact: bool) -> None:
        self._apply_for(self.world.clock.h)

    def apply_for_an_instant(self) -> None:
        self.prepare()
        self._apply_for(real(1))

    def aim(self, quadratic: Variable[Slope]) -> None:
        for segment in loop(1, argument("segments")):
            power = self.world.hessian.motion[segment].dot(self._force[segment])
            quadratic.add(Slope(-self.world.clock.h * power, real(0)))

    def loads(self, change: Array[Motion]) -> Iterator[Load]:
        for centre, _, force in self._forces():
            yield Load(centre.body.to_real(), centre.position, self.world.clock.h * force)

    def _apply_for(self, time: Real) -> None:
        for segment in loop(1, argument("segments")):
            self.world.dynamics.load.add(segment, -time * self._force[segment])

    def _forces(self) -> Iterator[tuple[Centre, Vec3, Force]]:
        """Visit each centre, with its arm from its segment's origin."""
        world, kinematics = self.world, self.world.kinematics
        for body in loop(1, argument("nbody")):
            segment = world.segments.of_body[body]
            arm = kinematics.arm(body, world.parameters["body_com"][body])
            velocity = kinematics.velocity[segment].at(arm).linear
            centre = Centre(body, kinematics.position[segment] + arm, velocity)
            yield centre, arm, sum((source(centre) for source in self._sources), zero(Force))


class GravityCompensation(External):
    def __init__(self, world: World) -> None:
        super().__init__(world, [self._lift])

    @classmethod
    def is_needed(cls, world: World) -> bool:
        return world.features.has_lift

    def loads(self, change: Array[Motion]) -> Iterator[Load]:
        """It stands for motors, so the joints still carry the weight."""
        return iter(())

    def _lift(self, centre: Centre) -> Force:
        parameters, body = self.world.parameters, centre.body
        mass = parameters["body_gravity_compensation"][body] * parameters["body_mass"][body]
        return Force(ZERO, -mass * parameters["gravity"][0])
