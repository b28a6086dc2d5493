"""The kernels that find what rays meet, and its colour."""

from collections.abc import Iterator

from surefoot.compiler import (
    Variable,
    argument,
    branch,
    index,
    leave_unless,
    loop,
    real,
    scratch,
    when,
    where,
    zero,
)
from surefoot.compiler.records import leaf_types
from surefoot.physics.features import Features
from surefoot.physics.rays import shading
from surefoot.physics.rays.scene import FARTHEST, Scene, Sight
from surefoot.physics.rays.shading import Light
from surefoot.physics.rays.spans import Ray
from surefoot.physics.vectors import Vec3
from surefoot.physics.world import World
from surefoot.runtime.arguments import Arguments, Batch, ByName, Integer
from surefoot.simulation.state import StateArrays

HIT_COLUMNS = 5
_PAST = 1e-4  # in lengths of its direction: how far outside a shape a ray is cast again


class CastArguments(Arguments):
    params: ByName
    state: StateArrays
    rays: Batch  # each one's origin and direction
    answer: Batch
    count: Integer


class ShadeArguments(CastArguments):
    lighting: Batch  # the ambient light, and then each `Light`
    lights: Integer  # or −1 for the sun
    layers: Integer  # how often a ray may be cast: once, and again after each shape that it leaves


def cast(args: CastArguments, features: Features) -> None:
    """For each ray: the distance, the shape and the normal."""
    scene, sight = _scene(args, features), Sight(index(-1), argument("nrigid"))
    for number in loop(0, args.count):
        ray = Ray(Vec3.at(args.rays, number * 6), Vec3.at(args.rays, number * 6 + 3))
        hit, row = scene.cast(ray, real(FARTHEST), sight), number * HIT_COLUMNS
        for k, value in enumerate((hit.distance, hit.shape, *hit.normal)):
            args.answer[row + k] = where(hit.exists, value, -1 if k < 2 else 0)


def shade(args: ShadeArguments, features: Features) -> None:
    """For each ray: red, green and blue."""
    width = len(leaf_types(Light))
    scene, sight = _scene(args, features), Sight(index(-1), argument("nrigid"), index(1))

    def lights() -> Iterator[Light]:
        light = scratch(Light)
        for number in loop(0, args.lights):
            for k in range(width):
                light.flat[k] = args.lighting[number * width + 3 + k]
            yield light[0]

    for number in loop(0, args.count):
        start, direction = (Vec3.at(args.rays, number * 6 + k) for k in (0, 3))
        origin, going, colour = Variable(start), Variable(real(1)), Variable(zero(Vec3))
        for layer in loop(0, args.layers):
            leave_unless((going.get() > 0).any())
            with when(going.get() > 0):
                ray = Ray(origin.get(), direction)
                hit = scene.cast(ray, real(FARTHEST), sight)
                is_inside = hit.exists & (hit.normal.dot(direction) > 0)
                going.set(where(is_inside & (layer.to_real() + 1 < args.layers.to_real()), 1, 0))
                origin.set(ray.at(hit.distance + _PAST))
                with when(going.get() == 0):
                    with branch(args.lights < 0):
                        colour.set(shading.colour(scene, ray, hit, sight))
                    with branch(args.lights > -1):
                        ambient = Vec3.at(args.lighting, 0)
                        colour.set(shading.lit_colour(scene, ray, hit, sight, ambient, lights()))
        for k, value in enumerate(colour.get()):
            args.answer[number * 3 + k] = value


def _scene(args: CastArguments, features: Features) -> Scene:
    world = World(features)
    args.state.copy_into(world)
    world.set_up()
    world.kinematics.update()
    return Scene(world)
