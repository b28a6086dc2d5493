"""The mass and the momentum of each body with all that hangs on it."""

from dataclasses import dataclass

from surefoot.compiler import Array, Index, Real, argument, loop, maximum, scratch, table
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force
from surefoot.physics.vectors import Vec3
from surefoot.physics.world import World

DUST = 1e-15  # kg: what a massless body counts as, so that it has a centre


@dataclass(slots=True)
class Matter:
    mass: Real
    moment: Vec3  # the mass times the centre of mass
    momentum: Vec3

    @property
    def position(self) -> Vec3:
        return (1 / maximum(self.mass, DUST)) * self.moment

    @property
    def velocity(self) -> Vec3:
        return (1 / maximum(self.mass, DUST)) * self.momentum


def subtree_matter(world: World, kinematics: Kinematics | None = None) -> Array[Matter]:
    """Each subtree's totals, by default at the world's own state."""
    kinematics, totals = kinematics or world.kinematics, scratch(Matter, "nbody")
    totals.clear()
    for body in loop(1, argument("nbody"), reverse=True):
        rigid, mass = world.rigid_bodies.of_body[body], world.parameters["body_mass"][body]
        mass += DUST
        arm = kinematics.arm(body, world.parameters["body_com"][body])
        velocity = kinematics.velocity[rigid].at(arm).linear
        totals.add(body, Matter(mass, mass * (kinematics.position[rigid] + arm), mass * velocity))
        totals.add(table("body_parent", Index)[body], totals[body])
    return totals


def subtree_momenta(world: World) -> Array[Force]:
    """Each subtree's spatial momentum, about the origin of its root's rigid body."""
    kinematics, rigid_of = world.kinematics, world.rigid_bodies.of_body
    totals = scratch(Force, "nbody")
    totals.clear()
    for body in loop(1, argument("nbody"), reverse=True):
        rigid, parent = rigid_of[body], table("body_parent", Index)[body]
        inertia = world.rigid_bodies.body_inertia[body].rotated(kinematics.orientation[rigid])
        totals.add(body, inertia @ kinematics.velocity[rigid])
        offset = kinematics.position[rigid] - kinematics.position[rigid_of[parent]]
        totals.add(parent, totals[body].acting_at(offset))
    return totals
