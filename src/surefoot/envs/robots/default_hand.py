"""A hand of four fingers round a palm, with three joints in each."""

import numpy as np

from surefoot.envs.robots.colours import DARK, LIGHT
from surefoot.formats.loading import Builder
from surefoot.geometry.pose import multiply, turn_about

PALM_RADIUS, PALM_HEIGHT, FINGER_RADIUS = 0.05, 0.15, 0.011  # m
# Each link's axis, length along z in m, and limits in rad. A positive turn about y curls it.
_LINKS = {
    "base": ((0, 1, 0), 0.0, (-1.2, 1.2)),
    "middle": ((1, 0, 0), 0.055, (-0.7, 0.7)),
    "tip": ((0, 1, 0), 0.05, (-0.2, 2.2)),
}


def default_hand() -> Builder:
    builder = Builder("hand", self_collision=True)
    half = PALM_HEIGHT / 2 - 0.01  # of the height of a post under the palm, which touches nothing
    builder.add_shape(
        "world", "cylinder", (0.025, half), position=(0, 0, half), colour=LIGHT, group=0, mask=0
    )
    builder.add_body("palm", position=(0, 0, PALM_HEIGHT))
    builder.add_shape("palm", "box", (0.036, 0.036, 0.01), friction=0.3, colour=DARK)
    for k in range(4):
        heading, parent = k * np.pi / 2, "palm"
        position = -PALM_RADIUS * np.array([np.cos(heading), np.sin(heading), 0])
        rotation = multiply(turn_about((0, 0, 1), heading), turn_about((0, 1, 0), -0.55))
        for part, (axis, length, limits) in _LINKS.items():
            name = f"finger{k + 1}_{part}"
            builder.add_body(name, parent, position=position, rotation=rotation, mass=0.03)
            builder.add_joint(
                name, "revolute", axis=axis, limits=limits, armature=2e-4, damping=0.03
            )
            builder.add_actuator(name, "position", kp=3.0, kd=0.02, effort=1.0, ctrl_limits=limits)
            if length:
                size = FINGER_RADIUS, length / 2
                builder.add_shape(
                    name, "capsule", size, position=(0, 0, length / 2), friction=0.8, colour=LIGHT
                )
            parent, position, rotation = name, np.array([0, 0, length]), np.array([1.0, 0, 0, 0])
    return builder
