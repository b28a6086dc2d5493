"""The colour that a ray sees: matt shapes, under a sun and a lamp at the eye or given lights."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Real,
    Variable,
    detach,
    floor,
    maximum,
    minimum,
    real,
    scratch,
    table,
    when,
    where,
)
from surefoot.model.geometries import Geometries
from surefoot.model.soil import SOIL_COLOUR
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.rays.scene import FARTHEST, Hit, Scene, Sight
from surefoot.physics.rays.spans import Ray
from surefoot.physics.vectors import Vec3

_SUN = Vec3.of(3 / 13, -4 / 13, 12 / 13)
_AMBIENT, _SUNLIGHT, _LAMP = 0.42, 0.4, 0.18  # they add up to 1
_HORIZON, _ZENITH = Vec3.of(0.85, 0.89, 0.93), Vec3.of(0.45, 0.62, 0.85)
_TILE, _CONTRAST = 0.5, 0.14  # m, and the share by which every other tile of a surface is darker
_CLEAR = 15.0  # m at which tiles have half their contrast, so that distant ones do not flicker
_LIFT = 2e-3  # m off a surface, from where its shadow is sought
_FAINT = 1e-3  # the share of a light that is not worth a shadow's ray


def tables(layout: Layout) -> Tables:
    of_shapes = Geometries.of(layout.model).shape_colour
    return {"geometry_colour": np.r_[of_shapes, layout.model.deformable_colour, [SOIL_COLOUR]]}


@dataclass(slots=True)
class Light:
    """One of the model's lights, in the world."""

    position: Vec3
    direction: Vec3
    diffuse: Vec3
    attenuation: Vec3  # the factors on 1, the distance and its square
    is_distant: Real  # then its direction alone counts
    least_cosine: Real  # of its cone
    exponent: Real
    casts_shadows: Real


def colour(scene: Scene, ray: Ray, hit: Hit, sight: Sight) -> Vec3:
    """The colour under the default sun. In a loop, this must be under `replayed`."""
    heading, sunlit = ray.direction.normalised(), scratch(Real)
    normal = where(hit.normal.dot(heading) > 0, -1, 1) * hit.normal
    sunlit[0] = 0.0
    with when(hit.exists & (normal.dot(_SUN) > 0)):
        to_sun = Ray(ray.at(hit.distance) + _LIFT * normal, _SUN)
        sunlit[0] = where(scene.is_blocked(detach(to_sun), real(FARTHEST), sight), 0, 1)
    light = _AMBIENT + _SUNLIGHT * sunlit[0] * normal.dot(_SUN) - _LAMP * normal.dot(heading)
    return _seen(hit, heading, light)


def lit_colour(
    scene: Scene, ray: Ray, hit: Hit, sight: Sight, ambient: Vec3, lights: Iterator[Light]
) -> Vec3:
    """Under the model's own lights, by the diffuse part of Phong's model. It has no derivative."""
    heading, total = ray.direction.normalised(), Variable(ambient)
    normal = where(hit.normal.dot(heading) > 0, -1, 1) * hit.normal
    point = ray.at(hit.distance) + _LIFT * normal
    for light in lights:
        is_distant, offset = light.is_distant > 0, light.position - point
        way = where(is_distant, -light.direction, offset.normalised())
        far, cosine = where(is_distant, FARTHEST, offset.length), -way.dot(light.direction)
        fading = light.attenuation.dot(Vec3(real(1), far, far * far))
        cone = where(light.exponent > 0, maximum(cosine, 1e-3) ** light.exponent, 1)
        share = Variable(normal.dot(way) * where(is_distant, 1, cone / maximum(fading, 1e-6)))
        with when(hit.exists & (share.get() > _FAINT) & (cosine >= light.least_cosine)):
            with when(light.casts_shadows > 0):
                share.set(where(scene.is_blocked(Ray(point, way), far, sight), 0, share.get()))
            total.add(share.get() * light.diffuse)
    # As OpenGL does for a texture, the light is capped before it meets the colour.
    surface = _seen(hit, heading, real(1))
    capped = Vec3(*(minimum(x, 1) for x in total.get()))
    return where(hit.exists, surface.stretched(capped), surface)


def _seen(hit: Hit, heading: Vec3, light: Real) -> Vec3:
    is_dark = (floor(hit.local.x / _TILE) + floor(hit.local.y / _TILE)) % 2 > 0
    remoteness = hit.distance / _CLEAR
    light *= 1 - where(hit.is_ground & is_dark, _CONTRAST, 0) / (1 + remoteness * remoteness)
    sky = _HORIZON + maximum(heading.z, 0) * (_ZENITH - _HORIZON)
    return where(hit.exists, (light * hit.tint) * table("geometry_colour", Vec3)[hit.look], sky)
