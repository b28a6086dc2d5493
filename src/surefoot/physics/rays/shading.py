"""The colour that a ray sees: matt shapes under a sun that casts shadows, and a lamp at the eye."""

import numpy as np

from surefoot.compiler import Real, detach, floor, maximum, scratch, table, when, where
from surefoot.model.geometries import Geometries
from surefoot.physics.collision.convex import Form
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.rays.scene import Hit, Scene, Sight
from surefoot.physics.rays.spans import Ray
from surefoot.physics.vectors import Vec3

_SUN = Vec3.of(3 / 13, -4 / 13, 12 / 13)
_AMBIENT, _SUNLIGHT, _LAMP = 0.42, 0.4, 0.18  # they add up to 1
_HORIZON, _ZENITH = Vec3.of(0.85, 0.89, 0.93), Vec3.of(0.45, 0.62, 0.85)
_TILE, _CONTRAST = 0.5, 0.14  # m, and the share by which every other tile of a surface is darker
_CLEAR = 15.0  # m at which tiles have half their contrast, so that distant ones do not flicker
_LIFT = 2e-3  # m off a surface, from where its shadow is sought


def tables(layout: Layout) -> Tables:
    return {"own_colour": np.r_[Geometries.of(layout.model).shape_colour, np.zeros((1, 3))]}


def colour(scene: Scene, ray: Ray, hit: Hit, sight: Sight) -> Vec3:
    """In a loop, this must be under `replayed`."""
    heading, sunlit = ray.direction.normalised(), scratch(Real)
    normal = where(hit.normal.dot(heading) > 0, -1, 1) * hit.normal
    sunlit[0] = 0.0
    with when(hit.exists & (normal.dot(_SUN) > 0)):
        to_sun = Ray(ray.at(hit.distance) + _LIFT * normal, _SUN)
        sunlit[0] = where(scene.is_blocked(detach(to_sun), sight), 0, 1)
    light = _AMBIENT + _SUNLIGHT * sunlit[0] * normal.dot(_SUN) - _LAMP * normal.dot(heading)

    is_surface = table("own_form", Real)[hit.shape] >= float(Form.PLANE)
    is_dark = (floor(hit.local.x / _TILE) + floor(hit.local.y / _TILE)) % 2 > 0
    remoteness = hit.distance / _CLEAR
    light *= 1 - where(is_surface & is_dark, _CONTRAST, 0) / (1 + remoteness * remoteness)
    sky = _HORIZON + maximum(heading.z, 0) * (_ZENITH - _HORIZON)
    return where(hit.exists, light * table("own_colour", Vec3)[scene.geometry(hit)], sky)
