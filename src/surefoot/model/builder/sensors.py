"""Add sites, and the sensors of MuJoCo's types."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError
from surefoot.geometry.pose import ORIGIN, UNTURNED, Pose
from surefoot.geometry.shapes import checked_size
from surefoot.geometry.solids import SIZE_MEANINGS
from surefoot.model import types
from surefoot.model.builder.parts import (
    WORLD,
    Camera,
    Parts,
    Rays,
    Sensor,
    Site,
    Subject,
    require_new,
    unused,
)
from surefoot.model.builder.ray_sensors import MAX_RAYS
from surefoot.model.subjects import unmeasured

_TYPES = types.SENSOR_TYPES | {"rangefinder": types.RAY_SENSOR_TYPES["rangefinder"]}
# The types that take each option.
_TYPES_WITH_OPTION = {
    "data": tuple(types.SENSOR_FIELDS),
    "reduce": ("contact",),
    "count": ("contact", "user"),
    "taxels": ("tactile",),
    "magnetic": ("magnetometer",),
}
_CAMERA = "camera:"


class Sensors:
    """The methods of `SceneBuilder` that add sites and sensors."""

    parts: Parts

    def add_site(
        self,
        name: str,
        body: str,
        *,
        position: ArrayLike = ORIGIN,
        rotation: ArrayLike = UNTURNED,
        type: str = "sphere",
        size: ArrayLike = 0.005,
        **parameters: ArrayLike,
    ) -> str:
        """Name a frame on a body.

        Args:
            name: A new one among the sites.
            body: The body's name, or "world".
            position: (3,), in m: its origin in the body's frame.
            rotation: (4,): the quaternion (w, x, y, z) of its axes in the body's frame.
            type: The shape of the zone of a touch sensor on it: "sphere", "capsule", "cylinder",
                "ellipsoid" or "box".
            size: Of that zone, in m, as for `add_shape`.
            **parameters: Any further parameter of a site that the schema declares, named without
                its prefix `site_`.

        Returns:
            The site's name.
        """
        subject = f"site {name!r}"
        require_new("site", name, self.parts.sites)
        self.parts.require_body(body)
        checks.one_of("site type", type, types.SITE_TYPES)
        pose = Pose.checked(subject, position, rotation)
        zone = checked_size(subject, SIZE_MEANINGS[type], size)
        self.parts.sites[name] = Site.of(
            name, body, pose, type, size=zone, **Site.checked(subject, parameters)
        )
        return name

    def add_sensor(
        self,
        name: str,
        type: str,
        target: str | Sequence[str] | None = None,
        *,
        reference: str | Sequence[str] | None = None,
        cutoff: float = inf,
        data: str | None = None,
        reduce: str | None = None,
        count: int | None = None,
        taxels: ArrayLike | None = None,
        delay: float = 0.0,
        interval: ArrayLike = 0.0,
        history: int | None = None,
        interpolation: str = "zoh",
        **parameters: ArrayLike,
    ) -> str:
        """Add a sensor.

        Args:
            name: A new one among the sensors.
            type: What it reads, such as "gyro". docs/sensors.md lists the types.
            target: The name of a site, joint, tendon, actuator or body, whichever its type reads.
                "camera:NAME" may stand for a site. A sensor of contact or distance takes one or
                more of "shape:NAME", "body:NAME", "subtree:NAME" and "site:NAME".
            reference: The name of a site that a pose or a velocity is relative to. By default it is
                relative to the world. For a sensor of contact or distance it is the other side.
            cutoff: Each reading is clipped to ± this, in the reading's unit.
            data: The fields that a "contact" or a "rangefinder" reads, such as "found force".
            reduce: Which contacts it reads: "none" for the first, "mindist", "maxforce", or
                "netforce" for their sum.
            count: How many contacts it reads, or how many zeros a "user" sensor holds.
            taxels: (count, 3), in m: a "tactile" sensor's points in its site's frame. With the
                shape (count, 3, 3), each is followed by two tangents.
            delay: In s: it reads what it sampled so long ago.
            interval: In s: the period of its samples, by default a step. A second number, from
                minus the period up to 0, is the time of the last sample before the start.
            history: How many samples it keeps in `state.act`. The default is enough for its delay.
            interpolation: Between the samples: "zoh" holds the earlier, "linear" or "cubic".
            **parameters: Any further parameter of a sensor that the schema declares, named without
                its prefix `sensor_`, such as a magnetometer's field `magnetic`.

        Returns:
            The sensor's name.
        """
        label, parts = f"sensor {name!r}", self.parts
        require_new("sensor", name, parts.sensors)
        kind = _TYPES[checks.one_of("sensor type", type, _TYPES)]
        given = {"data": data, "reduce": reduce, "count": count, "taxels": taxels, **parameters}
        for option, takers in _TYPES_WITH_OPTION.items():
            if given.get(option) is not None and type not in takers:
                raise ArgumentError(f"{label}: a sensor of type {type!r} takes no {option}")
        values = Sensor.checked(label, parameters, count=1 if count is None else count)
        if type == "projection" and reference is None:
            raise ArgumentError(f'{label}: it needs a reference, as "camera:NAME"')
        values["reduce"] = checks.one_of("reduce", reduce or "none", types.REDUCTIONS)
        values["fields"] = 1 if data is None else _fields(label, type, data)
        if reduce == "netforce" and {"linvel", "angvel"} & {*(data or "").split()}:
            raise ArgumentError(f"{label}: a net force has no linvel or angvel")
        values |= _checked_delay(label, type, delay, interval, history, interpolation)
        if type == "joint_actuator_force":
            parts.require_single_axis(label, str(target))
        if type == "tactile":
            values["taxels"] = _taxels(label, taxels)
            values["count"] = len(values["taxels"])
        if type not in types.DISTANCE_SENSORS or not np.array_equal(cutoff, 0):
            cutoff = checks.bound(f"{label}: cutoff", cutoff)

        new_sites: dict[str, Site] = {}
        subjects, on, seen_from = [], WORLD, None
        if type in types.SUBJECT_SENSORS:
            subjects = _subjects(parts, name, type, target, reference)
        elif type in types.WORLD_SENSORS:
            if target is not None:
                raise ArgumentError(f"{label}: a sensor of type {type!r} takes no target")
        else:
            on = self._target(kind.target, target, new_sites)
        if type in ("projection", "inside", "subtree_inside") or reference is not None:
            if kind.takes_reference:
                seen_from = self._target("site", reference, new_sites)
            elif type not in types.SUBJECT_SENSORS:
                raise ArgumentError(f"{label}: a sensor of type {type!r} takes no reference")
        sites = parts.sites | new_sites if new_sites else parts.sites
        if type == "projection" and _camera(label, parts, sites[str(seen_from)]) is None:
            raise ArgumentError(f'{label}: its reference must be a camera, as "camera:NAME"')
        if type == "rangefinder":
            values["rays"] = _rays(label, _camera(label, parts, sites[on]))
        parts.sites.update(new_sites)
        parts.subjects += subjects
        parts.sensors[name] = Sensor.of(name, type, on, seen_from, float(cutoff), **values)
        return name

    def _target(self, kind: str, name: Any, new_sites: dict[str, Site]) -> str:
        """The name of the part to sense. A camera needs a site, which may join `new_sites`."""
        parts = self.parts
        if kind == "body":
            parts.require_body(name)
            return str(name)
        is_camera = kind == "site" and isinstance(name, str) and name.startswith(_CAMERA)
        if not is_camera or name in parts.sites:
            return checks.one_of(kind, name, getattr(parts, f"{kind}s"))
        camera = parts.cameras[checks.one_of("camera", name.removeprefix(_CAMERA), parts.cameras)]
        sites = parts.sites | new_sites
        for site in sites.values():
            if site.camera == camera.name:
                return site.name
        own, size = unused(f"{camera.name}_camera", sites), np.array([0.005, 0, 0])
        new_sites[own] = Site.of(own, camera.body, camera.pose, "sphere", camera.name, size=size)
        return own


def replace_subjects(parts: Parts, shapes: dict[str, str | None]) -> None:
    """Rename the shapes that sensors watch. One that `shapes` maps to None is dropped."""
    parts.subjects = [
        replace(each, part=part)
        for each in parts.subjects
        if (part := shapes.get(each.part, each.part) if each.type == "shape" else each.part)
    ]


def unmeasured_shape(parts: Parts, sensor_type: str, subjects: Sequence[Subject]) -> str | None:
    """The type of some shape among the subjects, which a sensor of this type cannot measure."""
    if sensor_type not in types.CONVEX_SENSORS:
        return None
    named = {(each.type, each.part) for each in subjects}
    for shape in (each for each in parts.shapes if each.type in unmeasured(sensor_type) - {"mesh"}):
        owners, body = {("shape", shape.name), ("body", shape.body), ("subtree", WORLD)}, shape.body
        while body != WORLD:
            owners.add(("subtree", body))
            body = parts.bodies[body].parent
        if named & owners:
            return shape.type
    return None


def _subjects(parts: Parts, sensor: str, kind: str, *sides: Any) -> list[Subject]:
    label, found = f"sensor {sensor!r}", []
    for side, (role, given) in enumerate(zip(("target", "reference"), sides, strict=True)):
        names = [] if given is None else given if isinstance(given, list | tuple) else [given]
        own = [Subject(sensor, side, *_subject(parts, name)) for name in names]
        sites = sum(each.type == "site" for each in own)
        if kind == "contact":
            if sites > 1 - side:
                raise ArgumentError(f"{label}: it takes one site at most, as its target")
            own += [Subject(sensor, side, "any", WORLD)] * (len(own) == sites)
        elif not own:
            raise ArgumentError(f"{label}: a sensor of type {kind!r} needs a {role}")
        elif kind == "protrusion" and side and (sites, len(own)) != (1, 1):
            raise ArgumentError(f"{label}: its reference must be one site")
        found += own
    if shape := unmeasured_shape(parts, kind, found):
        raise ArgumentError(f"{label}: a sensor of type {kind!r} cannot measure a {shape}")
    return found


def _subject(parts: Parts, given: object) -> tuple[str, str]:
    """Parse "kind:name". A bare name is looked up among the bodies, then shapes, then sites."""
    bodies = [WORLD, *parts.bodies]
    known = {"body": bodies, "shape": sorted(parts.shape_names), "site": [*parts.sites]}
    kind, _, name = given.partition(":") if isinstance(given, str) else ("", "", "")
    if kind in (*known, "subtree") and name:
        return kind, checks.one_of(kind, name, known.get(kind, bodies))
    names = [name for each in known.values() for name in each]
    name = checks.one_of("body, shape or site", given, names)
    return next(kind for kind in known if name in known[kind]), name


def _fields(label: str, kind: str, data: object) -> int:
    """The bit mask of the fields that `data` names."""
    order = [*types.SENSOR_FIELDS[kind]]
    if not isinstance(data, str):
        example = " ".join(order[:2])
        raise ArgumentError(f"{label}: data must be one string, such as {example!r}")
    bits = [order.index(checks.one_of("field of data", name, order)) for name in data.split()]
    if not bits or bits != sorted({*bits}):
        raise ArgumentError(f"{label}: data must have some of {' '.join(order)!r}, in that order")
    return sum(1 << bit for bit in bits)


def _checked_delay(
    label: str,
    kind: str,
    delay: float,
    interval: ArrayLike,
    history: int | None,
    interpolation: str,
) -> dict[str, Any]:
    checks.one_of("interpolation", interpolation, types.INTERPOLATIONS)
    delay = checks.non_negative(f"{label}: delay", delay)
    period, phase = checks.padded(f"{label}: interval", interval, 2)
    if period < 0 or (phase and not -period < phase < 0):
        raise ArgumentError(
            f"{label}: interval must be a period, and a phase between minus it and 0"
        )
    if history is None:
        needed = min(np.ceil(delay / max(period, types.HISTORY_PERIOD)) + 1, types.MAX_HISTORY)
        history = int(needed) if delay or period else 0
    history = checks.whole(f"{label}: history", history, int(delay + period > 0), types.MAX_HISTORY)
    if history and kind == "clock":
        raise ArgumentError(f"{label}: a clock takes no delay, interval or history")
    return {
        "delay": delay,
        "interval": (period, phase),
        "history": history,
        "interpolation": interpolation,
    }


def _taxels(label: str, taxels: ArrayLike | None) -> Floats:
    given = checks.numbers(f"{label}: taxels", () if taxels is None else taxels)
    if given.shape[1:] not in ((3,), (3, 3)) or not 0 < len(given) <= MAX_RAYS:
        raise ArgumentError(
            f"{label}: taxels must be (count, 3) or (count, 3, 3), not {given.shape}"
        )
    frames = checks.finite(f"{label}: taxels", given, given.shape).reshape(len(given), -1, 3)
    return np.pad(frames, ((0, 0), (0, 3 - frames.shape[1]), (0, 0)))


def _camera(label: str, parts: Parts, site: Site) -> Camera | None:
    camera = parts.cameras.get(site.camera or "")
    if camera and camera.type == "fisheye":
        raise ArgumentError(f"{label}: it cannot look through the fisheye {camera.name!r}")
    return camera


def _rays(label: str, camera: Camera | None) -> Rays:
    """A range finder's rays: one along a site's z axis, or one for each pixel of a camera."""
    if camera is None:
        return Rays(np.zeros((1, 3)), np.array([[0.0, 0, 1]]))
    size, (across, high) = camera.extra["resolution"], camera.extra["view"]
    if size.prod() > MAX_RAYS:
        raise ArgumentError(f"{label}: its camera has more than {MAX_RAYS:,} pixels")
    # MuJoCo's range finder counts a calibrated camera's principal point from the corner, and its
    # orthographic view is square whatever the resolution.
    centre = camera.extra["principal"] if across else (0.5, 0.5)
    across = high if camera.type == "orthographic" else across
    down, right = np.indices(size[::-1]) + 0.5
    x = (right / size[0] - centre[0]) * (across or high * size[0] / size[1])
    y = (centre[1] - down / size[1]) * high
    if camera.type == "orthographic":
        return Rays(np.stack([x, y, 0 * x], -1), np.tile([0.0, 0, -1], (*x.shape, 1)))
    directions = np.stack([x, y, 0 * x - 1], -1) / np.sqrt(x * x + y * y + 1)[..., None]
    return Rays(np.zeros_like(directions), directions)
