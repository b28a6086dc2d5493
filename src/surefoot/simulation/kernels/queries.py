"""The rigid-body quantities of one instant, its contacts, and what rays meet."""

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


class QueryArguments(Arguments):
    params: ByName
    state: StateArrays
    given: Batch  # the query's own input, if it has one
    answer: Batch
    number: Integer  # the body of `body_jacobian`, rays of `cast`, or capacity of `contacts`
    shades: Integer  # for `cast`: whether to give colours in place of normals


def _instant(args: QueryArguments, features: Features) -> World:
    world = World(features)
    world.rigid_bodies.fuse()
    world.kinematics.q.copy_from(args.state.q)
    world.kinematics.v.copy_from(args.state.v)
    world.kinematics.update()
    return world


def cast(args: QueryArguments, features: Features) -> None:
    """For each ray: the distance, the shape, and the normal or, if it `shades`, the colour."""
    world, answer = _instant(args, features), args.answer
    world.shapes.place()
    scene, sight = Scene(world), Sight(index(-1), argument("nrigid"))
    for number in loop(0, args.number):
        ray = Ray(Vec3.at(args.given, number * 6), Vec3.at(args.given, number * 6 + 3))
        hit, row = scene.cast(ray, real(FARTHEST), sight), number * HIT_COLUMNS
        for k, value in enumerate((hit.distance, hit.shape, *hit.normal)):
            answer[row + k] = where(hit.exists, value, -1 if k < 2 else 0)
        with branch(args.shades > 0):
            for k, value in enumerate(shading.colour(scene, ray, hit, sight), 2):
                answer[row + k] = value
