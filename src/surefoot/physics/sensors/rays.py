"""The sensors that cast rays. They share one loop, and so one copy of the search."""

from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    argument,
    branch,
    clip,
    loop,
    replayed,
    scratch,
    table,
    where,
)
from surefoot.model.subjects import sensed_bodies
from surefoot.model.types import RAY_SENSOR_TYPES
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.rays import shading
from surefoot.physics.rays.scene import FARTHEST, Hit, Scene, Sight
from surefoot.physics.rays.spans import Ray
from surefoot.physics.sensors.cameras import Sites
from surefoot.physics.sensors.mounts import Readings, chosen_fields
from surefoot.physics.vectors import AXES, ZERO, Mat3, Vec3
from surefoot.physics.world import World

_KINDS = list(RAY_SENSOR_TYPES)


@dataclass(slots=True)
class _Mount:
    kind: Index
    site: Index
    first_ray: Index
    rays: Index
    start: Index  # among the readings
    width: Index  # how many each ray has
    sight: Sight


@dataclass(slots=True)
class _Reach:
    """In m."""

    lift: Real  # a height scan starts so far above its site
    far: Real
    miss: Real
    cutoff: Real  # on the size of a reading


def tables(layout: Layout) -> Tables:
    model, own = layout.model, layout.model.sensor_rays > 0
    kinds = np.array(
        [_KINDS.index(kind) for kind in np.compress(own, model.sensor_types)], np.int64
    )
    sites, far = model.sensor_target[own], model.sensor_cutoff[own]
    is_scan, is_rangefinder = (
        kinds == _KINDS.index(kind) for kind in ("height_scan", "rangefinder")
    )
    # MuJoCo's ray goes on beyond the cutoff, which then clips the reading.
    far, cutoff = np.where(is_rangefinder, np.inf, far), np.where(is_rangefinder, far, np.inf)
    first_ray, start = (np.cumsum(n)[own] - n[own] for n in (model.sensor_rays, model.sensor_sizes))
    bodies = sensed_bodies(model)[model.site_body[sites]]
    ignored = np.where(is_scan | ((bodies == 0) & ~is_rangefinder), -1, bodies)
    rigid_bodies, reach = np.where(is_scan, 1, layout.rigid_bodies), far.clip(max=FARTHEST)
    rays = model.sensor_rays[own]
    width, sight = model.sensor_sizes[own] // rays, (ignored, rigid_bodies, is_rangefinder)
    tables: Tables = {
        "ray_sensors": len(kinds),
        "ray_mounts": np.c_[kinds, sites, first_ray, rays, start, width, *sight],
        "ray_reach": np.c_[is_scan * reach, reach, np.where(np.isinf(far), -1, reach), cutoff],
        "rays": np.c_[model.ray_origins, model.ray_directions],
    }
    return Scene.tables(layout) | shading.tables(layout) | tables


def readings(world: World) -> Readings:
    scene, sites = Scene(world), Sites(world)
    for number in loop(0, argument("ray_sensors")):
        mount, reach = table("ray_mounts", _Mount)[number], table("ray_reach", _Reach)[number]
        pose = sites.frame(mount.site).pose
        axes = where(reach.lift > 0, _level(pose.rotation.matrix), pose.rotation.matrix)
        origin = pose.position + reach.lift * AXES[2]
        is_colour, is_label, is_rangefinder = (
            mount.kind.equals(_KINDS.index(k)) for k in ("colour", "segmentation", "rangefinder")
        )
        for k in loop(0, mount.rays):
            with replayed():
                own = table("rays", Ray)[mount.first_ray + k]
                ray = Ray(origin + axes @ own.origin, axes @ own.direction)
                hit = scene.cast(ray, reach.lift + reach.far, mount.sight)
                with branch(is_colour):
                    for channel, value in enumerate(shading.colour(scene, ray, hit, mount.sight)):
                        yield mount.start + k * 3 + channel, value
                with branch(is_label):
                    yield mount.start + k, where(hit.exists, hit.shape, -1)
                with branch(~is_colour & ~is_label & ~is_rangefinder):
                    distance = where(hit.exists, hit.distance - reach.lift, reach.miss)
                    yield mount.start + k, distance
                if "rangefinder" in world.features.sensor_types:
                    with branch(is_rangefinder):
                        fields, start = _fields(ray, own, hit), mount.start + k * mount.width
                        for place, value in chosen_fields(fields, start, mount.width):
                            yield place, clip(value, -reach.cutoff, reach.cutoff)


def _fields(ray: Ray, own: Ray, hit: Hit) -> Array[Real]:
    """A rangefinder's `SENSOR_FIELDS`. `own` is the ray in its site's frame."""
    way, point, normal = (
        where(hit.exists, x, ZERO) for x in (ray.direction, ray.at(hit.distance), hit.normal)
    )
    distance, depth = (where(hit.exists, hit.distance * x, -1) for x in (1, abs(own.direction.z)))
    fields = scratch(Real, len(values := [distance, *way, *ray.origin, *point, *normal, depth]))
    for k, value in enumerate(values):
        fields[k] = value
    return fields


def _level(axes: Mat3) -> Mat3:
    """The axes with the same heading of x, and z straight up."""
    heading = Vec3.of(axes.x.x, axes.x.y, 0).normalised()
    return Mat3(heading, AXES[2].cross(heading), AXES[2])
