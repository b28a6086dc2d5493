"""The tables of sites, cameras, lights and sensors."""

# ruff: noqa: RUF009 (each call below returns a dataclass field)

from dataclasses import dataclass
from math import inf
from typing import Any

from surefoot.checks import Floats, Integers
from surefoot.geometry.pose import UNTURNED
from surefoot.model import types
from surefoot.model.schema.declarations import (
    Strings,
    indices,
    integers,
    orientations,
    parameter,
    reals,
    strings,
)

_TARGETS = {
    name: "nu" if kind.target == "actuator" else f"n{kind.target}"
    for name, kind in types.ALL_SENSOR_TYPES.items()
}


def _mode(rows: str) -> Any:
    return strings(rows, "How it follows its body", types.MOUNT_MODES, "fixed")


def _home(rows: str) -> Any:
    meaning = "Offset from what it tracks, and world rotation, in the default pose"
    return reals(f"{rows}, 7", "", meaning, default=None)


@dataclass(frozen=True, eq=False, repr=False)
class SensorTables:
    site_names: Strings = strings("nsite", "In the order added")
    site_types: Strings = strings("nsite", "The shape of a touch sensor's zone", types.SITE_TYPES)
    site_body: Integers = indices("nsite", "nbody", "The body that it is on")
    site_offset: Floats = parameter("nsite, 3", "m", "Position in its body")
    site_orientation: Floats = orientations("nsite", "Rotation in its body")
    site_size: Floats = reals(
        "nsite, 3", "m", "Size of a touch sensor's zone, padded with zeros", default=None
    )
    site_camera: Integers = indices(
        "nsite", "ncamera", "The camera that it represents for sensors, or −1", -1, -1
    )

    camera_names: Strings = strings("ncamera", "In the order added")
    camera_body: Integers = indices("ncamera", "nbody", "The body that it is on")
    camera_offset: Floats = reals("ncamera, 3", "m", "Position in its body")
    camera_orientation: Floats = reals("ncamera, 4", "", "Rotation in its body", default=UNTURNED)
    camera_mode: Strings = _mode("ncamera")
    camera_target: Integers = indices("ncamera", "nbody", "The body that it faces, or −1", -1, -1)
    camera_home: Floats = _home("ncamera")
    camera_types: Strings = strings("ncamera", "Its projection", types.PROJECTIONS)
    camera_resolution: Integers = integers(
        "ncamera, 2", "Width and height, in pixels", 1, default=1
    )
    camera_view: Floats = reals(
        "ncamera, 2",
        "m",
        "Width and height of the view 1 m ahead; a width of 0 means square pixels",
        least=0,
    )
    camera_principal: Floats = reals(
        "ncamera, 2", "", "Offset of the principal point left and up, as fractions of the image"
    )
    camera_distortion: Floats = reals("ncamera, 8", "", "OpenCV's coefficients")

    light_names: Strings = strings("nlight", "In the order added")
    light_types: Strings = strings(
        "nlight", "Spot, directional, point or headlight", types.LIGHT_TYPES
    )
    light_body: Integers = indices("nlight", "nbody", "The body that it is on")
    light_offset: Floats = reals("nlight, 3", "m", "Position in its body")
    light_orientation: Floats = reals(
        "nlight, 4", "", "Rotation in its body; it shines along −z", default=UNTURNED
    )
    light_mode: Strings = _mode("nlight")
    light_target: Integers = indices("nlight", "nbody", "The body that it faces, or −1", -1, -1)
    light_home: Floats = _home("nlight")
    light_diffuse: Floats = reals("nlight, 3", "", "Red, green and blue", least=0)
    light_ambient: Floats = reals("nlight, 3", "", "Ambient red, green and blue", least=0)
    light_attenuation: Floats = reals(
        "nlight, 3", "", "Constant, linear and quadratic attenuation with distance", least=0
    )
    light_cutoff: Floats = reals("nlight", "rad", "Half-angle of a spotlight's cone", least=0)
    light_exponent: Floats = reals(
        "nlight", "", "A spotlight fades as this power of the cosine", least=0
    )
    light_shadow: Integers = integers("nlight", "1 if it casts shadows", most=1)

    sensor_names: Strings = strings("nsensor", "In the order added")
    sensor_types: Strings = strings("nsensor", "What it reads", _TARGETS)
    sensor_target: Integers = indices(
        "nsensor", _TARGETS, "Index of its site, joint, body, tendon or actuator"
    )
    sensor_reference: Integers = indices(
        "nsensor", "nsite", "The site of its reference frame, or −1", -1, -1
    )
    sensor_cutoff: Floats = reals(
        "nsensor", "", "Readings are clipped to ± this", default=inf, least=0, most=inf
    )
    sensor_magnetic: Floats = parameter(
        "nsensor, 3", "", "A magnetometer's field, in world axes", default=(0, -0.5, 0)
    )
    sensor_delay: Floats = parameter(
        "nsensor", "s", "Delay of the reading; needs a history", least=0
    )
    sensor_interval: Floats = reals("nsensor, 2", "s", "Sampling period and phase")
    sensor_history: Integers = integers("nsensor", "Past readings kept", most=types.MAX_HISTORY)
    sensor_interpolation: Strings = strings(
        "nsensor", "How past readings are interpolated", types.INTERPOLATIONS, "zoh"
    )
    sensor_fields: Integers = integers(
        "nsensor", "A bit for each field of `data` that it reads", 1, default=1
    )
    sensor_reduce: Strings = strings(
        "nsensor", "How a contact sensor selects or sums contacts", types.REDUCTIONS, "none"
    )
    sensor_count: Integers = integers(
        "nsensor", "Number of contacts, taxels or user values", 1, default=1, most=2**22
    )
    sensor_grid: Integers = integers(
        "nsensor, 2", "Its rows and columns of rays; 0 for an axis that it lacks", most=2**24 - 1
    )
    ray_origins: Floats = reals("any, 3", "m", "In the site's frame, sensor by sensor")
    ray_directions: Floats = reals("any, 3", "", "In the site's frame, sensor by sensor")
    taxel_frames: Floats = reals(
        "any, 3, 3", "", "Position and two tangents in the site's frame, sensor by sensor"
    )
    subject_types: Strings = strings(
        "nsubject", "Kind of part that a contact or distance sensor names", types.SUBJECT_TYPES
    )
    subject_part: Integers = indices("nsubject", types.SUBJECT_TYPES, "Index of the part")
    subject_sensor: Integers = indices("nsubject", "nsensor", "The sensor that names the part")
    subject_side: Integers = integers("nsubject", "0 for a target, and 1 for a reference", most=1)
