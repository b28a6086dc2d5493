"""The kernel that finds what rays meet."""

from surefoot.compiler import (
    argument,
    branch,
    index,
    loop,
    real,
    where,
)
from surefoot.physics.features import Features
from surefoot.physics.rays import shading
from surefoot.physics.rays.scene import FARTHEST, Scene, Sight
from surefoot.physics.rays.spans import Ray
from surefoot.physics.vectors import Vec3
from surefoot.physics.world import World
from surefoot.runtime.arguments import Arguments, Batch, ByName, Integer
from surefoot.simulation.state import StateArrays

HIT_COLUMNS = 5


class CastArguments(Arguments):
    params: ByName
    state: StateArrays
    rays: Batch  # each one's origin and direction
    answer: Batch
    count: Integer
    shades: Integer  # whether to give colours in place of normals


def cast(args: CastArguments, features: Features) -> None:
    """For each ray: the distance, the shape, and the normal or, if it `shades`, the colour."""
    world, answer = World(features), args.answer
    for array, given in zip(StateArrays(**world.state), args.state, strict=True):
        array.copy_from(given)
    world.rigid_bodies.fuse()
    world.kinematics.update()
    world.shapes.place()
    scene, sight = Scene(world), Sight(index(-1), argument("nrigid"))
    for number in loop(0, args.count):
        ray = Ray(Vec3.at(args.rays, number * 6), Vec3.at(args.rays, number * 6 + 3))
        hit, row = scene.cast(ray, real(FARTHEST), sight), number * HIT_COLUMNS
        for k, value in enumerate((hit.distance, hit.shape, *hit.normal)):
            answer[row + k] = where(hit.exists, value, -1 if k < 2 else 0)
        with branch(args.shades > 0):
            for k, value in enumerate(shading.colour(scene, ray, hit, sight), 2):
                answer[row + k] = value
