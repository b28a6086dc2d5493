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
# An "input" is a further control of the actuator before it, and exerts nothing itself.
ACTUATOR_TYPES = (
    *CONTROLS, "general", "muscle", "pid", "pid_plugin", "dcmotor", "orientation", "input"
)  # fmt: skip
ACTUATOR_DYNAMICS = ("none", "filter", "integrator", "muscle")
ACTUATOR_INPUTS = ("position", "velocity", "force", "voltage")
ACTUATOR_STATES = ("slew", "integral", "temperature", "bristle", "current")
# "direct" is on one dof or a tendon.
TRANSMISSIONS = ("direct", "joint", "joint_in_parent", "site", "slider_crank", "body")
MAX_HISTORY = 1000  # samples of a delayed control or sensor
# s. A default history has a sample for each such period of its delay. With a shorter step, it may
# have to skip steps to span the delay.
HISTORY_PERIOD = 0.002
FRICTION_MIXES = ("max", "geometric", "min")  # if two shapes differ, the later in this list holds
SITE_TYPES = ("sphere", "capsule", "cylinder", "ellipsoid", "box")
WRAP_TYPES = ("sphere", "cylinder")
MAX_IDLERS = 15  # after a span's first wrap; a kernel has code for each
SINGLE_AXIS_JOINTS = ("revolute", "prismatic")
LOOSE_JOINTS = ("free", "translational")  # their q is a place in the world
SURFACES = ("plane", "heightfield")  # shapes that are solid all the way down


def state_kinds(states: str, dynamics: str) -> list[str]:
    """The kind of each of an actuator's entries of `act`, without its past controls."""
    return states.split() + ([] if dynamics == "none" else [dynamics])


def history_size(samples: int) -> int:
    """How many entries of `act` a history takes: its samples, a partial one and a step count."""
    return min(samples, MAX_HISTORY) + 2 if samples > 0 else 0


class SensorType(NamedTuple):
    target: str  # what it is put on
    size: int  # 0 if its joint or its options decide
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
    "subtree_angular_momentum": SensorType("body", 3),
    "linear_acceleration": SensorType("site", 3),
    "angular_acceleration": SensorType("site", 3),
    "actuator_length": SensorType("actuator", 1),
    "actuator_velocity": SensorType("actuator", 1),
    "joint_actuator_force": SensorType("joint", 1),
    "tendon_actuator_force": SensorType("tendon", 1),
    "magnetometer": SensorType("site", 3),
    "projection": SensorType("site", 2, takes_reference=True),
    "inside": SensorType("site", 1, takes_reference=True),
    "subtree_inside": SensorType("body", 1, takes_reference=True),
    **{
        f"{owner}_limit_{quantity}": SensorType(owner, 1)
        for owner in ("joint", "tendon")
        for quantity in ("position", "velocity", "force")
    },
    "tactile": SensorType("site", 0),
    # These are on the world. Those of `SUBJECT_SENSORS` have subjects in the place of a target.
    "clock": SensorType("body", 1),
    "potential_energy": SensorType("body", 1),
    "kinetic_energy": SensorType("body", 1),
    "user": SensorType("body", 0),
    "contact": SensorType("body", 0),
    "distance": SensorType("body", 1),
    "normal": SensorType("body", 3),
    "fromto": SensorType("body", 6),
    "protrusion": SensorType("body", 1),
}
DISTANCE_SENSORS = ("distance", "normal", "fromto")
CONVEX_SENSORS = (*DISTANCE_SENSORS, "protrusion")
SUBJECT_SENSORS = ("contact", *CONVEX_SENSORS)
WORLD_SENSORS = ("clock", "user", "potential_energy", "kinetic_energy", *SUBJECT_SENSORS)
# What a subject can stand for, with the size that counts those parts.
SUBJECT_TYPES = {
    "shape": "nshape", "body": "nbody", "subtree": "nbody", "site": "nsite", "any": "nbody"
}  # fmt: skip
INTERPOLATIONS = ("zoh", "linear", "cubic")
REDUCTIONS = ("none", "mindist", "maxforce", "netforce")
# The fields that a sensor may read for each contact or ray, in their order, with their sizes.
SENSOR_FIELDS = {
    "contact": {"found": 1, "force": 3, "torque": 3, "dist": 1}
    | dict.fromkeys(("pos", "normal", "tangent", "linvel", "angvel"), 3),
    "rangefinder": {"dist": 1, "dir": 3, "origin": 3, "point": 3, "normal": 3, "depth": 1},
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

MOUNT_MODES = ("fixed", "track", "trackcom", "targetbody", "targetbodycom")
PROJECTIONS = ("perspective", "orthographic", "fisheye")
LIGHT_TYPES = ("spot", "directional", "point", "headlight")


def field_columns(kind: str, chosen: int) -> list[int]:
    """The places of the fields whose bits are `chosen`, among all the numbers of a type."""
    bits = [bit for bit, size in enumerate(SENSOR_FIELDS[kind].values()) for _ in range(size)]
    return [column for column, bit in enumerate(bits) if chosen >> bit & 1]
