"""Add the sensors that cast rays. Each has a fixed bundle of them in a site's frame."""

from math import inf

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError
from surefoot.model.builder.parts import Parts, Rays, Sensor, require_new

MAX_RAYS = 2**22  # of one sensor
IMAGES = ("depth", "segmentation", "colour")


class RaySensors:
    """The methods of `SceneBuilder` that add ray sensors."""

    parts: Parts

    def add_range_finder(self, name: str, site: str, *, far: float = inf) -> str:
        """Measure the distance along a site's z axis, in m.

        Args:
            name: A new one among the sensors.
            site: The name of the site that it is on.
            far: In m. A ray that meets nothing within it reads `far`, or −1 if that is infinite.

        Returns:
            The sensor's name.
        """
        return self._add_rays(name, "range", site, np.zeros(3), np.array([[0.0, 0, 1]]), far)

    def add_lidar(
        self,
        name: str,
        site: str,
        azimuths: ArrayLike,
        elevations: ArrayLike = 0.0,
        *,
        far: float = inf,
    ) -> str:
        """Measure distances in m, at each of the `elevations` for all `azimuths`.

        Args:
            name: A new one among the sensors.
            site: The name of the site that it is on.
            azimuths: (columns,), in rad, turning from the site's x axis towards y.
            elevations: (rows,), in rad, rising towards z. One number adds no axis to the reading.
            far: In m. A ray that meets nothing within it reads `far`, or −1 if that is infinite.

        Returns:
            The sensor's name.
        """
        turn, rise = _grid(f"sensor {name!r}", azimuths=azimuths, elevations=elevations)
        require_within(f"sensor {name!r}: azimuths", turn, turns=1)
        require_within(f"sensor {name!r}: elevations", rise, turns=0.25)
        directions = np.stack([np.cos(turn), np.sin(turn), 0 * turn], axis=-1)
        directions = directions * np.cos(rise)[..., None] + np.sin(rise)[..., None] * [0, 0, 1]
        return self._add_rays(name, "lidar", site, np.zeros(3), directions, far)

    def add_height_scan(
        self, name: str, site: str, x: ArrayLike, y: ArrayLike, *, far: float = 2.0
    ) -> str:
        """Measure in m how far a site is above all that is static, at each `x` for all `y`.

        The grid turns with the site's heading, and stays level.

        Args:
            name: A new one among the sensors.
            site: The name of the site that it is on.
            x: (rows,), in m ahead of the site. One number adds no axis to the reading.
            y: (columns,), in m to its left.
            far: In m: readings are within ± this.

        Returns:
            The sensor's name.
        """
        across, along = _grid(f"sensor {name!r}", y=y, x=x)
        far = checks.positive(f"sensor {name!r}: far", far)
        origins = np.stack([along, across, 0 * along], axis=-1)
        return self._add_rays(name, "height_scan", site, origins, np.array([0.0, 0, -1]), far)

    def add_camera(
        self,
        name: str,
        site: str,
        image: str = "depth",
        *,
        width: int = 64,
        height: int = 48,
        fov: float = 1.0,
        far: float = inf,
    ) -> str:
        """Look along a site's −z axis, with y up.

        Args:
            name: A new one among the sensors.
            site: The name of the site that it is on.
            image: "depth", in m along that axis; "segmentation", the number of the shape or −1; or
                "colour", red, green and blue from 0 to 1.
            width: In pixels.
            height: In pixels.
            fov: The vertical field of view, in rad.
            far: In m: how far it sees. A depth beyond reads `far`, or −1 if that is infinite.

        Returns:
            The sensor's name.
        """
        checks.one_of("image", image, IMAGES)
        directions = pixel_rays(f"sensor {name!r}: ", width, height, fov)
        return self._add_rays(name, image, site, np.zeros(3), directions, far)

    def _add_rays(
        self, name: str, kind: str, site: str, origins: Floats, directions: Floats, far: float
    ) -> str:
        require_new("sensor", name, self.parts.sensors)
        checks.one_of("site", site, self.parts.sites)
        rays = Rays(*np.broadcast_arrays(origins, directions))
        far = checks.bound(f"sensor {name!r}: far", far)
        self.parts.sensors[name] = Sensor(name, kind, site, None, far, rays)
        return name


def pixel_rays(subject: str, width: int, height: int, fov: float) -> Floats:
    """A pinhole's rays, (height, width, 3) from the top left. Each has z = −1, not length 1."""
    width = checks.whole(f"{subject}width", width, 1, MAX_RAYS)
    height = checks.whole(f"{subject}height", height, 1, MAX_RAYS // width)
    if (fov := checks.positive(f"{subject}fov", fov)) >= np.pi:
        raise ArgumentError(f"{subject}fov must be below π rad, not {fov}")
    down, right = np.indices((height, width)) + 0.5
    pitch = 2 * np.tan(fov / 2) / height
    return np.stack([pitch * (right - width / 2), pitch * (height / 2 - down), 0 * down - 1], -1)


def require_within(name: str, angles: ArrayLike, *, turns: float) -> None:
    """Refuse angles beyond so many `turns`, which were almost surely given in degrees."""
    largest, most = np.abs(angles).max(), 2 * np.pi * turns
    if largest > most * 1.001:  # which lets a rounded π/2 pass
        raise ArgumentError(f"{name} must be in rad and within ±{most:.3g}, not {largest:g}")


def _grid(subject: str, **axes: ArrayLike) -> list[Floats]:
    """Every pair of values. The first argument runs fastest, and one number adds no axis."""
    (first, columns), (second, rows) = ((n, checks.numbers(n, each)) for n, each in axes.items())
    if max(columns.ndim, rows.ndim) > 1 or not 0 < columns.size * rows.size <= MAX_RAYS:
        raise ArgumentError(
            f"{subject}: {first} and {second} must be lists of numbers that make from 1 to "
            f"{MAX_RAYS:,} rays"
        )
    columns, rows = (checks.finite(subject, each, each.shape) for each in (columns, rows))
    return list(np.broadcast_arrays(np.atleast_1d(columns), rows[..., None]))
