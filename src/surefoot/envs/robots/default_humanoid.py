"""A humanoid of 1.3 m and 31 kg, with 21 joints."""

import functools
from typing import Any

import numpy as np

from surefoot.envs.robots.colours import DARK, LIGHT
from surefoot.formats.loading import Builder
from surefoot.geometry.pose import turn_about
from surefoot.model.model import Model

X, Y, Z = np.eye(3)
THIGH = SHIN = 0.31  # m


@functools.cache
def default_humanoid() -> Model:
    builder = Builder("humanoid")
    builder.add_ground()

    def link(
        name: str, parent: str, at: Any, mass: float, axis: Any, *servo: Any, **body: Any
    ) -> str:
        limits, kp, effort = servo
        builder.add_body(name, parent, position=at, mass=mass, **body)
        builder.add_joint(name, "revolute", axis=axis, limits=limits, armature=0.01, friction=0.1)
        builder.add_actuator(name, "position", kp=kp, kd=2.5, effort=effort, ctrl_limits=limits)
        return name

    def capsule(body: str, radius: float, top: float, bottom: float, colour: Any = LIGHT) -> None:
        size, middle = (radius, (top - bottom) / 2), (top + bottom) / 2 * Z
        builder.add_shape(body, "capsule", size, position=middle, colour=colour)

    hub: Any = {"inertia": (1e-3, 1e-3, 1e-3)}  # a motor between two axes of one joint
    builder.add_joint(builder.add_body("pelvis", position=0.75 * Z, mass=4.0), "free")
    across = turn_about(X, np.pi / 2)
    builder.add_shape(
        "pelvis", "capsule", (0.06, 0.05), position=0.02 * Z, rotation=across, colour=DARK
    )
    link("torso", "pelvis", 0.08 * Z, 8.0, Z, (-1.5, 1.5), 100.0, 80.0)
    capsule("torso", 0.09, 0.22, 0.1)
    builder.add_shape("torso", "sphere", 0.07, position=0.4 * Z, colour=DARK)
    for side, sign in (("left_", 1), ("right_", -1)):
        hip, shoulder = (0, sign * 0.1, -0.07), (0, sign * 0.17, 0.26)
        body = link(side + "hip", "pelvis", hip, 0.8, Y, (-2.2, 1.2), 100.0, 90.0, **hub)
        body = link(side + "hip_roll", body, 0 * Z, 0.8, sign * X, (-0.5, 1.2), 100.0, 120.0, **hub)
        body = link(side + "thigh", body, 0 * Z, 2.5, sign * Z, (-1.0, 1.0), 75.0, 80.0)
        capsule(body, 0.05, -0.08, 0.05 - THIGH)
        body = link(side + "shin", body, -THIGH * Z, 1.8, Y, (-0.05, 2.5), 100.0, 130.0)
        capsule(body, 0.038, -0.02, 0.07 - SHIN)
        body = link(side + "ankle", body, -SHIN * Z, 0.2, Y, (-0.9, 0.6), 30.0, 50.0, **hub)
        body = link(side + "foot", body, 0 * Z, 0.6, sign * X, (-0.35, 0.35), 30.0, 40.0)
        builder.add_shape(body, "box", (0.1, 0.04, 0.015), position=(0.035, 0, -0.025), colour=DARK)

        body = link(side + "shoulder", "torso", shoulder, 0.5, Y, (-3.0, 1.5), 50.0, 25.0, **hub)
        body = link(side + "upper_arm", body, 0 * Z, 1.2, sign * X, (-0.3, 2.8), 50.0, 25.0)
        capsule(body, 0.033, 0.0, -0.18)
        body = link(side + "forearm", body, -0.22 * Z, 0.8, Y, (-2.3, 0.05), 40.0, 25.0)
        capsule(body, 0.028, 0.0, -0.16)
        body = link(side + "hand", body, -0.2 * Z, 0.3, Y, (-1.0, 1.0), 20.0, 10.0)
        builder.add_shape(body, "sphere", 0.035, position=-0.03 * Z, colour=DARK)

    stand = {"hip": -0.25, "shin": 0.5, "ankle": -0.25, "upper_arm": 0.15, "forearm": -0.5}
    pose = {side + name: x for side in ("left_", "right_") for name, x in stand.items()}
    builder.add_keyframe("stand", q=pose, ctrl=pose)
    return builder.build()
