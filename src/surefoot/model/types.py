"""The types of joints and actuators."""

from typing import NamedTuple


class Coordinates(NamedTuple):
    q: int
    v: int


JOINT_COORDINATES = {
    "revolute": Coordinates(1, 1),
    "prismatic": Coordinates(1, 1),
    "ball": Coordinates(4, 3),
    "free": Coordinates(7, 6),
}
ACTUATOR_TYPES = ("torque", "position", "velocity")
