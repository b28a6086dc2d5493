"""The sensors that measure between convex shapes and sites, however far apart they are.

A search finds the nearest pair, and is not differentiated. The reading is a closed form of the
parts of the two shapes that it names.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    Variable,
    argument,
    branch,
    detach,
    function,
    leave_unless,
    lookup,
    loop,
    real,
    replayed,
    scratch,
    table,
    when,
    where,
    zero,
)
from surefoot.compiler.trace import current_precision
from surefoot.model.subjects import sensed_shapes, sensed_sites
from surefoot.model.types import CONVEX_SENSORS, DISTANCE_SENSORS
from surefoot.physics.collision.axis import PARALLEL, Axis, axis_of, normal_of, search
from surefoot.physics.collision.convex import ABSENT, Convex, Form, swap_if
from surefoot.physics.collision.difference import Difference
from surefoot.physics.features import Features
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.sensors.mounts import Frame, Mount, Readings, mount_rows, mounts
from surefoot.physics.sensors.zones import Zone
from surefoot.physics.vectors import ZERO, Vec3
from surefoot.physics.world import World

_FARTHEST = 1e9  # m
_SEEDS = [x for x in itertools.product((-1.0, 0.0, 1.0), repeat=3) if any(x)]
_MAX_CLIMBS = 200


@dataclass(slots=True)
class _Sides:
    """Where the rows of a sensor's two sides start and end in `measured_rows`."""

    first: Index
    second: Index
    end: Index
    kind: Index  # among `CONVEX_SENSORS`


@dataclass(slots=True)
class _Found:
    value: Real
    first: Real  # rows of the shapes, or −1
    second: Real
    axis: Axis


def tables(layout: Layout) -> Tables:
    model, shapes = layout.model, layout.measured_shapes
    sensors = [k for k, kind in enumerate(model.sensor_types) if kind in CONVEX_SENSORS]
    sites = sorted(
        {site for k in sensors for side in (0, 1) for site in sensed_sites(model, k, side)}
    )
    sides, rows = np.zeros((model.nsensor, 4), np.int64), list[int]()
    for k in sensors:
        for side in (0, 1):
            sides[k, side] = len(rows)
            rows += np.searchsorted(shapes, sensed_shapes(model, k, side)).tolist()
            rows += [len(shapes) + sites.index(site) for site in sensed_sites(model, k, side)]
        sides[k, 2:] = len(rows), CONVEX_SENSORS.index(model.sensor_types[k])
    distances = [k for k in sensors if model.sensor_types[k] in DISTANCE_SENSORS]
    return {
        "measuring_sensors": len(distances),
        "measuring_mounts": mount_rows(model)[distances],
        "measured": len(shapes) + len(sites) + 1,
        "measured_shapes": len(shapes),
        "measured_parts": np.array([*shapes, *sites], np.int64),
        "measured_rows": np.array(rows, np.int64),
        "measured_sides": sides,
        "measured_reach": model.sensor_cutoff.clip(max=_FARTHEST),
        "protrusion_seeds": np.array(_SEEDS),
    }


def readings(world: World) -> Readings:
    features = replace(world.features, families=world.features.measured_families)
    convex = _placed(world)
    has_distances = not features.sensor_types.isdisjoint(DISTANCE_SENSORS)
    for mount in mounts("measuring") if has_distances else ():
        kind = table("measured_sides", _Sides)[mount.sensor].kind
        with replayed():
            found = scratch(_Found)
            found[0] = _nearest(convex, mount, features)
            for number, values in enumerate(_measure(convex, found[0], features)):
                with branch(kind.equals(number)):
                    yield from mount.reads(values)
    for mount in mounts("protrusion") if "protrusion" in features.sensor_types else ():
        with replayed():
            found = scratch(_Found)
            found[0] = _most_protruding(convex, mount, features)
            own = found[0]
            shape, zone = (convex[where(own.first < 0, 0, row)] for row in (own.first, own.second))
            is_none = own.first < 0
            yield mount.start, where(is_none, 0, _excess(shape, zone, own.axis.normal, features)[0])


def _placed(world: World) -> Array[Convex]:
    convex, kinematics = lookup(Convex, "measured"), world.kinematics
    parts, shapes = table("measured_parts", Index), argument("measured_shapes")
    convex[argument("measured") - 1] = zero(Convex)
    for row in loop(0, shapes):
        shape = parts[row]
        solid, rigid = world.shapes.solid[shape], world.shapes.rigid(shape)
        solid = solid.in_world(kinematics.position[rigid], kinematics.orientation[rigid])
        convex[row] = replace(
            _convex(Zone(table("shape_form", Real)[shape], solid.extents, solid.radius)),
            centre=solid.centre,
            axes=solid.axes,
            hull=table("shape_hull", Real)[world.shapes.geometry(shape, world.features)],
            slack=where(world.shapes.is_present(shape), _FARTHEST, ABSENT),
        )
    for row in loop(shapes, argument("measured") - 1):
        pose = Frame.of(world, parts[row]).pose
        convex[row] = replace(
            _convex(Zone.of(parts[row])), centre=pose.position, axes=pose.rotation.matrix
        )
    return convex


def _convex(zone: Zone) -> Convex:
    """A primitive as a `Convex`, with so wide a slack that no search gives up on it."""
    own = replace(zero(Convex), form=zone.form, extents=zone.extents, radius=zone.radius)
    return replace(own, reach=detach(zone.extents.length), slack=real(_FARTHEST))


def _pairs(convex: Array[Convex], mount: Mount) -> Iterator[tuple[Real, Real, Convex, Convex]]:
    sides, rows = table("measured_sides", _Sides)[mount.sensor], table("measured_rows", Index)
    for i in loop(sides.first, sides.second):
        for j in loop(sides.second, sides.end):
            first, second = detach(convex[rows[i]]), detach(convex[rows[j]])
            with when(first.is_present & second.is_present):
                yield rows[i].to_real(), rows[j].to_real(), first, second


@function
def _nearest(convex: Array[Convex], mount: Mount, features: Features) -> _Found:
    reach = table("measured_reach", Real)[mount.sensor]
    best = Variable(_Found(reach, real(-1), real(-1), zero(Axis)))

    def keep(found: _Found) -> None:
        best.set(where(found.value < best.get().value, found, best.get()))

    for i, j, first, second in _pairs(convex, mount):
        is_first, is_second = first.is_a(Form.PLANE), second.is_a(Form.PLANE)
        with when((is_first | is_second) & ~(is_first & is_second)):
            plane, shape = swap_if(is_first, second, first)
            axis, down = zero(Axis), -plane.axes.z
            axis.incident.witness = shape.farthest(down, features)
            axis.is_swapped = where(is_first, 0, 1)
            lowest = shape.core_point(axis.incident.witness, down, features)
            keep(_Found(down.dot(plane.centre - lowest) - shape.radius, i, j, axis))
        with when(~(is_first | is_second)):
            difference = Difference(first, second, features)
            overlap = difference.overlap_of_boxes()
            with when(difference.gap(overlap) < best.get().value):
                found = search(difference, overlap.normal, real(_FARTHEST))
                gap = difference.gap(found.overlap)
                keep(_Found(gap, i, j, axis_of(first, second, found, features)))
    return best.get()


def _measure(convex: Array[Convex], found: _Found, features: Features) -> list[list[Real]]:
    """The readings of `DISTANCE_SENSORS`."""
    axis, exists, is_swapped = found.axis, found.first >= 0, found.axis.is_swapped > 0
    rows = swap_if(is_swapped, found.first, found.second)
    reference, incident = (
        convex[where(exists, row, argument("measured").to_real() - 1)] for row in rows
    )
    is_plane = reference.is_a(Form.PLANE)
    normal = where(is_plane, reference.axes.z, normal_of(reference, incident, axis, features))
    start = reference.core_point(axis.reference.witness, normal, features)
    start += reference.radius * normal
    end = incident.core_point(axis.incident.witness, -normal, features) - incident.radius * normal
    distance = normal.dot(end - start)

    # The witnesses slide over their edges and faces, so that they stay in line with the normal.
    aside = end - start - distance * normal
    one, other = (
        (shape.axes @ shape.span(closest.edge, features)).normalised()
        for shape, closest in ((reference, axis.reference), (incident, axis.incident))
    )
    across = other.cross(normal)
    is_crossing = abs(one.dot(across)) > PARALLEL[current_precision()]
    along = where(
        is_crossing, aside.dot(across) / where(is_crossing, one.dot(across), 1), aside.dot(one)
    )
    is_face = is_plane | (axis.is_on_face > 0) | axis.reference.is_triangle
    start += where(is_face, aside, where(axis.incident.is_triangle, ZERO, along * one))
    end = start + distance * normal

    way = where(is_swapped, -1, 1) * where(distance < 0, -1, 1) * normal
    start, end = swap_if(is_swapped, start, end)
    return [
        [where(exists, distance, found.value)],
        [*where(exists, way, ZERO)],
        [where(exists, each, 0) for each in (*start, *end)],
    ]


def _excess(shape: Convex, zone: Convex, local: Vec3, features: Features) -> tuple[Real, Vec3]:
    """How far a shape reaches past a site along a direction of the site's, and with what point."""
    way = zone.axes @ local
    point, limit = (
        each.core_point(detach(each.farthest(detach(way), features)), way, features)
        for each in (shape, zone)
    )
    return way.dot(point - limit) + shape.radius - zone.radius, point


@function
def _most_protruding(convex: Array[Convex], mount: Mount, features: Features) -> _Found:
    """Find where a shape reaches farthest out of a site, by climbing from each seed direction.

    Each round takes the shape's support point, and then the site's normal nearest to that point.
    """
    best = Variable(_Found(real(-_FARTHEST), real(-1), real(-1), zero(Axis)))
    for i, j, shape, site in _pairs(convex, mount):
        for seed in loop(0, len(_SEEDS)):
            local = Variable(table("protrusion_seeds", Vec3)[seed].normalised())
            height, going = Variable(real(-_FARTHEST)), Variable(real(1))
            for _ in loop(0, _MAX_CLIMBS):
                leave_unless((going.get() > 0).any())
                with when(going.get() > 0):
                    excess, point = _excess(shape, site, local.get(), features)
                    own = _Found(excess, i, j, replace(zero(Axis), normal=local.get()))
                    best.set(where(excess > best.get().value, own, best.get()))
                    zone = Zone(site.form, site.extents, site.radius)
                    normal = zone.normal(site.axes.transposed @ (point - site.centre))
                    going.set(where((excess > height.get()) & (normal.dot(normal) > 0.5), 1, 0))
                    height.set(excess)
                    local.set(normal)
    return best.get()
