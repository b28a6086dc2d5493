"""The types of joints, actuators, sites and sensors."""

from typing import NamedTuple

DEFAULT_DT = 0.005  # s, for a model without a timestep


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
CONTROLS = ("torque", "position", "velocity")
ACTUATOR_TYPES = (*CONTROLS, "general")
ACTUATOR_DYNAMICS = ("none", "filter", "integrator")
FRICTION_MIXES = ("max", "geometric", "min")  # of two shapes, the later one holds
SITE_TYPES = ("sphere", "capsule", "cylinder", "ellipsoid", "box")
WRAP_TYPES = ("sphere", "cylinder")
SINGLE_AXIS_JOINTS = ("revolute", "prismatic")
LOOSE_JOINTS = ("free", "translational")  # their q is a place in the world
SURFACES = ("plane", "heightfield")  # shapes that are solid all the way down


class SensorType(NamedTuple):
    target: str  # what it is put on
    size: int  # 0 for as many as its joint has
    takes_reference: bool = False


SENSOR_TYPES = {
    "joint_position": SensorType("joint", 0),
    "joint_velocity": SensorType("joint", 0),
    "tendon_length": SensorType("tendon", 1),
    "tendon_velocity": SensorType("tendon", 1),
    "actuator_force": SensorType("actuator", 1),
    "position": SensorType("site", 3, takes_reference=True),
    "rotation": SensorType("site", 4, takes_reference=True),
    "x_axis": SensorType("site", 3, takes_reference=True),
    "y_axis": SensorType("site", 3, takes_reference=True),
    "z_axis": SensorType("site", 3, takes_reference=True),
    "linear_velocity": SensorType("site", 3, takes_reference=True),
    "angular_velocity": SensorType("site", 3, takes_reference=True),
    "velocimeter": SensorType("site", 3),
    "gyro": SensorType("site", 3),
    "accelerometer": SensorType("site", 3),
    "touch": SensorType("site", 1),
    "force": SensorType("site", 3),
    "torque": SensorType("site", 3),
    "subtree_position": SensorType("body", 3),
    "subtree_velocity": SensorType("body", 3),
}
# These read so many numbers for each of their rays.
RAY_SENSOR_TYPES = {
    "range": SensorType("site", 1),
    "lidar": SensorType("site", 1),
    "height_scan": SensorType("site", 1),
    "depth": SensorType("site", 1),
    "segmentation": SensorType("site", 1),
    "colour": SensorType("site", 3),
    "rangefinder": SensorType("site", 1),  # MJCF's
}
ALL_SENSOR_TYPES = SENSOR_TYPES | RAY_SENSOR_TYPES
