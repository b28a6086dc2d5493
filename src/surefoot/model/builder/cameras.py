"""Add the cameras and lights that pictures and the viewer use."""

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ArgumentError
from surefoot.geometry.pose import ORIGIN, UNTURNED, Pose
from surefoot.model.builder.parts import WORLD, Camera, Light, Parts, require_new
from surefoot.model.builder.ray_sensors import MAX_RAYS, require_within
from surefoot.model.tracking import looking_along
from surefoot.model.types import LIGHT_TYPES, MOUNT_MODES, PROJECTIONS

_EIGHTH_TURN = np.pi / 4


class Cameras:
    """The methods of `SceneBuilder` that add cameras and lights."""

    parts: Parts

    def add_viewpoint(
        self,
        name: str,
        body: str = WORLD,
        *,
        position: ArrayLike = ORIGIN,
        rotation: ArrayLike = UNTURNED,
        mode: str = "fixed",
        target: str | None = None,
        projection: str = "perspective",
        fov: float = _EIGHTH_TURN,
        resolution: ArrayLike = (1, 1),
        focal: ArrayLike | None = None,
        principal: ArrayLike = (0, 0),
        distortion: ArrayLike = 0.0,
    ) -> str:
        """Add one of the model's cameras, like MJCF's. It looks along its −z axis, with y up.

        Args:
            name: A new one among the cameras.
            body: The body's name, or "world".
            position: (3,), in m: its origin in the body's frame.
            rotation: (4,): the quaternion (w, x, y, z) of its axes in the body's frame.
            mode: "fixed" to its body. "track" and "trackcom" keep the default pose's axes, and its
                offset from the body or from the centre of mass of its subtree. "targetbody" and
                "targetbodycom" turn it to face the `target`, or the centre of mass of its subtree.
            target: The name of a body, for the last two modes.
            projection: "perspective", "orthographic" or "fisheye".
            fov: The vertical field of view, in rad; or in m if it is orthographic.
            resolution: (2,): its width and height, in pixels.
            focal: (2,): the focal lengths in pixels, across and down, which replace `fov`.
            principal: (2,), in pixels: how far left of and above the middle its axis is.
            distortion: Up to 8 of OpenCV's coefficients, or 4 for a fisheye.

        Returns:
            The camera's name.
        """
        label = f"camera {name!r}"
        require_new("camera", name, self.parts.cameras)
        self._require_mount(label, body, mode, target)
        checks.one_of("projection", projection, PROJECTIONS)
        pose = Pose.checked(label, position, rotation)
        if (pixels := checks.numbers(f"{label}: resolution", resolution)).shape != (2,):
            raise ArgumentError(f"{label}: resolution must be a width and a height")
        size = np.array([checks.whole(f"{label}: resolution", x, 1, MAX_RAYS) for x in pixels])
        view = np.array([0, fov := checks.positive(f"{label}: fov", fov)])
        if focal is not None:
            lengths = checks.finite(f"{label}: focal", focal, (2,))
            view = size / [checks.positive(f"{label}: focal", x) for x in lengths]
        elif projection != "orthographic":
            if fov >= np.pi:
                raise ArgumentError(f"{label}: fov must be below π rad, not {fov}")
            view = 2 * np.tan(view / 2)
        given = checks.padded(f"{label}: distortion", distortion, 8)
        most = {"perspective": 8, "fisheye": 4, "orthographic": 0}[projection]
        if given[most:].any():
            raise ArgumentError(f"{label}: its projection takes {most} coefficients of distortion")
        self.parts.cameras[name] = Camera.of(
            name,
            body,
            pose,
            projection,
            target,
            mode=mode,
            resolution=size,
            view=view,
            principal=checks.finite(f"{label}: principal", principal, (2,)) / size,
            distortion=given,
        )
        return name

    def add_light(
        self,
        name: str,
        body: str = WORLD,
        *,
        type: str = "spot",
        position: ArrayLike = ORIGIN,
        direction: ArrayLike = (0, 0, -1),
        mode: str = "fixed",
        target: str | None = None,
        diffuse: ArrayLike = (0.7, 0.7, 0.7),
        ambient: ArrayLike = (0, 0, 0),
        attenuation: ArrayLike = (1, 0, 0),
        cutoff: float = _EIGHTH_TURN,
        exponent: float = 10.0,
        shadow: bool = True,
    ) -> str:
        """Add a light. A model that has any is drawn under those, and not under the default sun.

        Args:
            name: A new one among the lights.
            body: The body's name, or "world".
            type: "spot", "directional", "point", or "headlight", which shines along the view.
            position: (3,), in m, in the body's frame.
            direction: (3,): the way that it shines, in the body's frame.
            mode: How it follows its body, as for `add_viewpoint`.
            target: The name of a body, for the modes that face one.
            diffuse: (3,): the red, green and blue on a white surface that faces it.
            ambient: (3,): what it adds on every surface.
            attenuation: (3,): it is divided by these times 1, the distance in m, and its square.
            cutoff: The angle from a spot's axis to its edge, in rad.
            exponent: A spot fades as this power of the cosine of the angle from its axis.
            shadow: Whether it casts shadows.

        Returns:
            The light's name.
        """
        label = f"light {name!r}"
        require_new("light", name, self.parts.lights)
        self._require_mount(label, body, mode, target)
        checks.one_of("light type", type, LIGHT_TYPES)
        place = checks.finite(f"{label}: position", position, (3,))
        pose = looking_along(place, checks.unit(f"{label}: direction", direction, 3))
        values = Light.checked(
            label,
            {},
            diffuse=diffuse,
            ambient=ambient,
            attenuation=attenuation,
            cutoff=cutoff,
            exponent=exponent,
            shadow=int(checks.flag(f"{label}: shadow", shadow)),
        )
        require_within(f"{label}: cutoff", values["cutoff"], turns=0.5)
        self.parts.lights[name] = Light.of(name, body, pose, type, target, mode=mode, **values)
        return name

    def _require_mount(self, label: str, body: str, mode: str, target: str | None) -> None:
        self.parts.require_body(body)
        if checks.one_of("mode", mode, MOUNT_MODES).startswith("target") and target is None:
            raise ArgumentError(f"{label}: the mode {mode!r} needs a target")
        if target is not None and mode in ("fixed", "track"):
            raise ArgumentError(f"{label}: the mode {mode!r} takes no target")
        if target is not None:
            self.parts.require_body(target)
