"""The types of joints, actuators and shapes."""

from typing import NamedTuple


class Coordinates(NamedTuple):
    q: int
    v: int


JOINT_COORDINATES = {
    "revolute": Coordinates(1, 1),
    "prismatic": Coordinates(1, 1),
    "translational": Coordinates(3, 3),
    "ball": Coordinates(4, 3),
    "free": Coordinates(7, 6),
}
ACTUATOR_TYPES = ("torque", "position", "velocity")
LOOSE_JOINTS = ("free", "translational")  # their q is a place in the world
SURFACES = ("plane", "heightfield")  # shapes that are solid all the way down
