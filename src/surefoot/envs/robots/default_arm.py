"""An arm of six joints, with a parallel gripper that opens by 8 cm."""

import numpy as np

from surefoot.envs.robots.colours import DARK, LIGHT
from surefoot.formats.loading import Builder

_Y, _Z = (0, 1, 0), (0, 0, 1)
# Each link's axis, its length along z in m, its mass in kg, and its angle when ready, in rad.
_LINKS = {
    "base": (_Z, 0.2, 3.0, 0.0),
    "upper_arm": (_Y, 0.38, 2.5, 0.3),
    "elbow": (_Y, 0.15, 1.2, 1.5),
    "forearm": (_Z, 0.2, 0.8, 0.0),
    "wrist": (_Y, 0.08, 0.5, 1.3),
    "hand": (_Z, 0.05, 0.5, 0.0),
}


def default_arm() -> Builder:
    builder = Builder("arm")
    parent, offset = "world", 0.0
    for k, (name, (axis, length, mass, angle)) in enumerate(_LINKS.items()):
        builder.add_body(name, parent, position=(0, 0, offset), mass=mass)
        builder.add_joint(
            name, "revolute", axis=axis, limits=(-2.8, 2.8), default=angle, armature=0.1
        )
        builder.add_actuator(name, "position", kp=3000.0, kd=300.0, effort=80.0 if k < 3 else 15.0)
        radius, middle = 0.055 - 0.005 * k, (0, 0, length / 2)
        if name == "hand":
            builder.add_shape(name, "box", (0.02, 0.06, length / 2), position=middle, colour=DARK)
        else:
            kind = "capsule" if k else "cylinder"
            builder.add_shape(
                name, kind, (radius, length / 2 - 0.001), position=middle, colour=LIGHT
            )
        parent, offset = name, length
    for name, side in (("left_finger", 1), ("right_finger", -1)):
        builder.add_body(name, "hand", position=(0, side * 0.006, offset), mass=0.05)
        builder.add_joint(
            name, "prismatic", axis=side * np.array(_Y), limits=(0, 0.04), armature=0.1
        )
        builder.add_shape(name, "box", (0.01, 0.006, 0.028), position=(0, 0, 0.028), colour=LIGHT)
    builder.add_coupling("right_finger", "left_finger")
    builder.add_actuator(
        "left_finger", "position", kp=500.0, kd=30.0, effort=40.0, ctrl_limits=(0, 0.04)
    )
    return builder
