"""Read cameras and lights. A faulty one is reported and left out, and is never an error."""

import numpy as np

from surefoot.errors import FileError
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.names import UnsupportedError
from surefoot.formats.mjcf.parse.placement import read_pose
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml.tree import Element
from surefoot.geometry.pose import ORIGIN, Pose
from surefoot.model.builder.parts import unused
from surefoot.model.types import MOUNT_MODES, PROJECTIONS

Mounted = tuple[str, Element, Pose, str]  # its body, itself, its frame and its default class


def add_cameras_and_lights(reading: Reading, found: list[Mounted]) -> None:
    """Call this after all bodies are added, since a camera may target a later one."""
    for body, element, frame, enclosing in found:
        attributes = reading.open(element, element.tag, enclosing)
        reading.mark_read(attributes)
        add = _add_camera if element.tag == "camera" else _add_light
        try:
            with attributes.in_errors():
                add(reading, attributes, body, frame)
        except (FileError, UnsupportedError) as error:
            reading.note("ignored", element, f"left out: {error}")
            reading.names.leave_out(element.tag, attributes.text("name", ""), "was left out")
    if reading.parts.lights:
        _add_headlight(reading)


def _tracking(reading: Reading, attributes: Attributes) -> tuple[str, str | None]:
    """The mode and the target body. MuJoCo treats a mode that lacks its target as fixed."""
    if (mode := attributes.choice("mode", MOUNT_MODES, "fixed")) in ("fixed", "track"):
        return mode, None
    if not attributes.has("target"):
        return mode if mode == "trackcom" else "fixed", None
    return mode, reading.names.referred(attributes, "target", "body")


def _add_camera(reading: Reading, camera: Attributes, body: str, frame: Pose) -> None:
    pose, (mode, target) = frame @ read_pose(camera, reading.settings), _tracking(reading, camera)
    older = "orthographic" if camera.is_true("orthographic") else "perspective"
    projection, fovy = camera.choice("projection", PROJECTIONS, older), camera.number("fovy", 45)
    size, chip = camera.numbers("resolution", 2, (1, 1)), camera.numbers("sensorsize", 2, (0, 0))
    if (size % 1).any():
        raise camera.error("resolution must be whole numbers")
    focal, principal = None, np.zeros(2)
    if (chip > 0).all():
        focal, principal = (
            np.where(
                pixels := camera.numbers(f"{name}pixel", 2, (0, 0)),
                pixels,
                camera.numbers(name, 2, (0, 0)) * size / chip,
            )
            for name in ("focal", "principal")
        )
    reading.builder.add_viewpoint(
        reading.names.of(camera, "camera", f"camera{len(reading.parts.cameras)}"),
        body,
        position=pose.position,
        rotation=pose.rotation,
        mode=mode,
        target=target,
        projection=projection,
        fov=fovy if projection == "orthographic" else np.radians(fovy),
        resolution=size.astype(np.int64),
        focal=focal,
        principal=principal,
        distortion=camera.leading("distortion", np.zeros(8)),
    )


def _add_light(reading: Reading, light: Attributes, body: str, frame: Pose) -> None:
    if not light.is_true("active", default=True):
        return
    older = "directional" if light.is_true("directional") else "spot"
    if (kind := light.choice("type", ("spot", "directional", "point", "image"), older)) == "image":
        raise UnsupportedError("lighting by an image is not supported")
    lights, (mode, target) = reading.parts.lights, _tracking(reading, light)
    reading.builder.add_light(
        unused(light.text("name", f"light{len(lights)}"), lights),
        body,
        type=kind,
        position=frame.apply(light.numbers("pos", 3, ORIGIN)),
        direction=frame.matrix @ light.numbers("dir", 3, (0, 0, -1)),
        mode=mode,
        target=target,
        diffuse=light.leading("diffuse", (0.7, 0.7, 0.7)),
        ambient=light.leading("ambient", (0, 0, 0)),
        attenuation=light.leading("attenuation", (1, 0, 0)),
        cutoff=np.radians(min(light.number("cutoff", 45), 180)),
        exponent=light.number("exponent", 10),
        shadow=light.is_true("castshadow", default=True),
    )


def _add_headlight(reading: Reading) -> None:
    headlight = reading.document.merged("visual", "headlight")
    try:
        with headlight.in_errors():
            if headlight.number("active", 1):
                reading.builder.add_light(
                    unused("headlight", reading.parts.lights),
                    type="headlight",
                    diffuse=headlight.leading("diffuse", (0.4, 0.4, 0.4)),
                    ambient=headlight.leading("ambient", (0.1, 0.1, 0.1)),
                    shadow=False,
                )
    except FileError as error:
        reading.note("ignored", headlight.element, f"left out: {error}")
