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
    meaning = "In the default pose: its place from what it tracks, and its quaternion"
    return reals(f"{rows}, 7", "", meaning, default=None)


@dataclass(frozen=True, eq=False, repr=False)
class SensorTables:
    site_names: Strings = strings("nsite", "In the order added")
    site_types: Strings = strings("nsite", "The shape of a touch sensor's zone", types.SITE_TYPES)
    site_body: Integers = indices("nsite", "nbody", "The body that it is on")
    site_offset: Floats = parameter("nsite, 3", "m", "In its body")
    site_orientation: Floats = orientations("nsite", "In its body")
    site_size: Floats = reals("nsite, 3", "m", "Of that zone, padded with zeros", default=None)
    site_camera: Integers = indices("nsite", "ncamera", "It stands for this in sensors", -1, -1)

    camera_names: Strings = strings("ncamera", "In the order added")
    camera_body: Integers = indices("ncamera", "nbody", "The body that it is on")
    camera_offset: Floats = reals("ncamera, 3", "m", "In its body")
    camera_orientation: Floats = reals("ncamera, 4", "", "In its body", default=UNTURNED)
    camera_mode: Strings = _mode("ncamera")
    camera_target: Integers = indices("ncamera", "nbody", "The body that it faces, or −1", -1, -1)
    camera_home: Floats = _home("ncamera")
    camera_types: Strings = strings("ncamera", "Its projection", types.PROJECTIONS)
    camera_resolution: Integers = integers("ncamera, 2", "Width and height", 1, default=1)
    camera_view: Floats = reals(
        "ncamera, 2", "m", "Its width and height 1 m ahead; no width for square pixels", least=0
    )
    camera_principal: Floats = reals("ncamera, 2", "", "MJCF's, as a share of width and height")
    camera_distortion: Floats = reals("ncamera, 8", "", "OpenCV's coefficients")

    light_names: Strings = strings("nlight", "In the order added")
    light_types: Strings = strings("nlight", "A headlight is at the camera", types.LIGHT_TYPES)
    light_body: Integers = indices("nlight", "nbody", "The body that it is on")
    light_offset: Floats = reals("nlight, 3", "m", "In its body")
    light_orientation: Floats = reals("nlight, 4", "", "It shines along −z", default=UNTURNED)
    light_mode: Strings = _mode("nlight")
    light_target: Integers = indices("nlight", "nbody", "The body that it faces, or −1", -1, -1)
    light_home: Floats = _home("nlight")
    light_diffuse: Floats = reals("nlight, 3", "", "Red, green and blue", least=0)
    light_ambient: Floats = reals("nlight, 3", "", "What it adds everywhere", least=0)
    light_attenuation: Floats = reals(
        "nlight, 3", "", "It divides by these times 1, d, d²", least=0
    )
    light_cutoff: Floats = reals("nlight", "rad", "From a spot's axis to its edge", least=0)
    light_exponent: Floats = reals(
        "nlight", "", "A spot fades as this power of the cosine", least=0
    )
    light_shadow: Integers = integers("nlight", "1 if it casts shadows", most=1)

    sensor_names: Strings = strings("nsensor", "In the order added")
    sensor_types: Strings = strings("nsensor", "What it reads", _TARGETS)
    sensor_target: Integers = indices("nsensor", _TARGETS, "What it is on, such as a site")
    sensor_reference: Integers = indices("nsensor", "nsite", "The site it reads in, or −1", -1, -1)
    sensor_cutoff: Floats = reals(
        "nsensor", "", "Readings are clipped to ± this", default=inf, least=0, most=inf
    )
    sensor_magnetic: Floats = parameter(
        "nsensor, 3", "", "A magnetometer's field, in world axes", default=(0, -0.5, 0)
    )
    sensor_delay: Floats = parameter("nsensor", "s", "Of one made with a history", least=0)
    sensor_interval: Floats = reals("nsensor, 2", "s", "The period of its samples, and their phase")
    sensor_history: Integers = integers("nsensor", "Past readings kept", most=types.MAX_HISTORY)
    sensor_interpolation: Strings = strings("nsensor", "Of those", types.INTERPOLATIONS, "zoh")
    sensor_fields: Integers = integers("nsensor", "A bit for each of its `data`", 1, default=1)
    sensor_reduce: Strings = strings("nsensor", "Of a contact sensor", types.REDUCTIONS, "none")
    sensor_count: Integers = integers(
        "nsensor", "Of its contacts, its taxels or a user's numbers", 1, default=1, most=2**22
    )
    sensor_grid: Integers = integers(
        "nsensor, 2", "Its rows and columns of rays; 0 for an axis that it lacks", most=2**24 - 1
    )
    ray_origins: Floats = reals("any, 3", "m", "In their sites' frames, sensor by sensor")
    ray_directions: Floats = reals("any, 3", "", "In their sites' frames, sensor by sensor")
    taxel_frames: Floats = reals("any, 3, 3", "", "Each one's place and two tangents, likewise")
    subject_types: Strings = strings("nsubject", "Of a part that is sensed", types.SUBJECT_TYPES)
    subject_part: Integers = indices("nsubject", types.SUBJECT_TYPES, "Its number")
    subject_sensor: Integers = indices("nsubject", "nsensor", "A sensor of contact or distance")
    subject_side: Integers = integers("nsubject", "0 for a target, and 1 for a reference", most=1)
