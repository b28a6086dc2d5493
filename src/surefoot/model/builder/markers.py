"""The parts of a model that exert no force: sites, sensors, keyframes and visuals."""

from collections.abc import Mapping
from math import inf
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError
from surefoot.files import PathLike, as_path
from surefoot.geometry.pose import ORIGIN, UNTURNED, Pose
from surefoot.geometry.shapes import checked_size
from surefoot.geometry.solids import SIZE_MEANINGS
from surefoot.model.builder.parts import Keyframe, Parts, Sensor, Site, require_new
from surefoot.model.types import JOINT_COORDINATES, SENSOR_TYPES, SITE_TYPES
from surefoot.model.visuals import Visual

ByName: TypeAlias = Mapping[str, ArrayLike] | None


class Markers:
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
    ) -> str:
        """Name a frame on a body. `type` and `size` give the zone of a touch sensor on it."""
        subject = f"site {name!r}"
        require_new("site", name, self.parts.sites)
        self.parts.require_body(body)
        checks.one_of("site type", type, SITE_TYPES)
        pose = Pose.checked(subject, position, rotation)
        zone = checked_size(subject, SIZE_MEANINGS[type], size)
        self.parts.sites[name] = Site(name, body, pose, type, zone)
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
        """Put a sensor on a site, joint, tendon, actuator or body, whichever its `type` reads.

        A pose or a velocity is relative to the site `reference`, if there is one. Each reading is
        clipped to ± `cutoff`.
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

    def add_keyframe(
        self, name: str, q: ByName = None, v: ByName = None, ctrl: ByName = None, act: ByName = None
    ) -> str:
        """Name a state and a control, each given by joint or by actuator. The rest is default."""
        require_new("keyframe", name, self.parts.keyframes)
        joints = {n: JOINT_COORDINATES[joint.type] for n, joint in self.parts.joints.items()}
        stateful = [n for n, each in self.parts.actuators.items() if each.dynamics != "none"]

        def values(
            label: str, given: ByName, what: str, sizes: dict[str, int]
        ) -> dict[str, Floats]:
            if not isinstance(given, Mapping | None):
                raise ArgumentError(f"keyframe {name!r}: {label} must map each {what} to its value")
            return {
                key: checks.finite(
                    f"keyframe {name!r}: {label}[{key!r}]",
                    np.atleast_1d(checks.numbers(label, value)),
                    (sizes[checks.one_of(what, key, sizes)],),
                )
                for key, value in (given or {}).items()
            }

        self.parts.keyframes[name] = Keyframe(
            values("q", q, "joint", {n: size.q for n, size in joints.items()}),
            values("v", v, "joint", {n: size.v for n, size in joints.items()}),
            values("ctrl", ctrl, "actuator", dict.fromkeys(self.parts.actuators, 1)),
            values("act", act, "actuator with a state", dict.fromkeys(stateful, 1)),
        )
        return name

    def add_visual(
        self,
        body: str,
        type: str,
        size: ArrayLike = 1.0,
        *,
        mesh: PathLike | None = None,
        position: ArrayLike = ORIGIN,
        rotation: ArrayLike = UNTURNED,
        colour: ArrayLike | None = None,
    ) -> None:
        """Add a shape that only the viewer draws: of a site's types, or a "mesh" file.

        A mesh's `size` is its scale. `colour` is red, green, blue and opacity, from 0 to 1.
        """
        self.parts.require_body(body)
        subject = f"visual on body {body!r}"
        checks.one_of("visual type", type, [*SITE_TYPES, "mesh"])
        if (mesh is not None) != (type == "mesh"):
            raise ArgumentError(f"{subject}: a mesh needs a file, and no other type takes one")
        if mesh is None:
            size = checked_size(subject, SIZE_MEANINGS[type], size)
        size = checks.finite(f"{subject}: size", checks.shaped("size", size, (3,)), (3,))
        pose = Pose.checked(subject, position, rotation)
        tint = None if colour is None else checks.colour(f"{subject}: colour", colour, 4)
        visual = Visual(
            body,
            type,
            tuple(size.tolist()),
            tuple(pose.position.tolist()),
            tuple(pose.rotation.tolist()),
            None if tint is None else tuple(tint.tolist()),
            "" if mesh is None else str(as_path("mesh", mesh).absolute()),
        )
        self.parts.visuals.append(visual)
