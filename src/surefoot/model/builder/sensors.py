"""Add sites, and the sensors that cast no rays."""

from math import inf

from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ArgumentError
from surefoot.geometry.pose import ORIGIN, UNTURNED, Pose
from surefoot.geometry.shapes import checked_size
from surefoot.geometry.solids import SIZE_MEANINGS
from surefoot.model.builder.parts import Parts, Sensor, Site, require_new
from surefoot.model.types import SENSOR_TYPES, SITE_TYPES


class Sensors:
    """The methods of `SceneBuilder` that add those parts."""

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
        checks.one_of("site type", type, SITE_TYPES)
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
        target: str,
        *,
        reference: str | None = None,
        cutoff: float = inf,
    ) -> str:
        """Add a sensor.

        Args:
            name: A new one among the sensors.
            type: What it reads, such as "gyro". docs/sensors.md lists the types.
            target: The name of a site, joint, tendon, actuator or body, whichever its type reads.
            reference: The name of a site that a pose or a velocity is relative to. By default it is
                relative to the world.
            cutoff: Each reading is clipped to ± this, in the reading's unit.

        Returns:
            The sensor's name.
        """
        subject, parts = f"sensor {name!r}", self.parts
        require_new("sensor", name, parts.sensors)
        kind = SENSOR_TYPES[checks.one_of("sensor type", type, SENSOR_TYPES)]
        if kind.target == "body":
            parts.require_body(target)
        else:
            checks.one_of(kind.target, target, getattr(parts, f"{kind.target}s"))
        if reference is not None:
            if not kind.takes_reference:
                raise ArgumentError(f"{subject}: a sensor of type {type!r} takes no reference")
            checks.one_of("site", reference, parts.sites)
        cutoff = checks.bound(f"{subject}: cutoff", cutoff)
        parts.sensors[name] = Sensor(name, type, target, reference, cutoff)
        return name
