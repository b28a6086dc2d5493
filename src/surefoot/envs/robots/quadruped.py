"""Work out from a quadruped's model where its feet are, how it stands, and what gains suit it."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.checks import Floats
from surefoot.envs.robots.legs import Foot, Leg, find_legs, standing_pose
from surefoot.envs.robots.needs import checked_pose, require
from surefoot.envs.robots.tree import joint_axes
from surefoot.errors import ArgumentError, ModelError
from surefoot.files import PathLike
from surefoot.formats.loading import load
from surefoot.model.builder.material import Material
from surefoot.model.builder.merging import with_shapes_of
from surefoot.model.builder.parts import WORLD
from surefoot.model.builder.scene import SceneBuilder
from surefoot.model.default_pose import STANDARD_GRAVITY
from surefoot.model.model import Model
from surefoot.model.report import advice_to_inspect


def load_quadruped(robot: PathLike | Model, **options: Any) -> Model:
    """`options` are those of `load`, and have no effect on a model."""
    if not isinstance(robot, Model):
        robot = load(robot, floating=True, ground=True, control="position", friction=0.8, **options)
    if "heightfield" in robot.shape_types:
        raise ModelError(
            f"{robot.name!r} has a height field, which training would lose; load it with "
            "ground=True, and give the task a terrain"
        )
    needs = {
        "a floating base: load it with floating=True": robot.joint_types[:1] == ("free",),
        "a ground: load it with ground=True": "plane" in robot.shape_types,
        "only revolute joints besides its base": set(robot.joint_types[1:]) == {"revolute"},
        "one joint in each moving link, at its origin": (
            np.diff(robot.joint_body).all() and not robot.joint_anchor.any()
        ),
        'servos without gears: load it with control="position"': (
            set(robot.actuator_types) == {"position"} and (robot.actuator_gear == 1).all()
        ),
        "one actuator for each joint, in the order of the joints": (
            robot.actuator_dof.tolist() == list(range(6, robot.nv))
        ),
    }
    require(needs, f"to walk, {robot.name!r}")
    return robot


@dataclass(frozen=True)
class Anatomy:
    """A quadruped's legs, standing pose and gains."""

    model: Model  # standing, with the gains
    legs: list[Leg]
    armature: float  # that was added to each joint's own

    @staticmethod
    def of(
        robot: Model,
        pose: ArrayLike | None,
        feet: list[str] | None,
        kp: ArrayLike | None,
        kd: ArrayLike | None,
        armature: float | None,
    ) -> Anatomy:
        legs = find_legs(robot, feet)
        angles = standing_pose(robot, legs) if pose is None else _given_pose(robot, legs, pose)
        level = dataclasses.replace(robot, default_q=np.r_[0, 0, 0, 1, 0, 0, 0, angles])
        soles = np.array([leg.foot.position(level)[2] - leg.foot.radius for leg in legs])
        height = -float(soles.min())
        if height <= 0 or np.ptp(soles) > 0.1 * height:
            raise ArgumentError(
                f"{robot.name!r} cannot stand in that pose: its soles are at "
                f"{_listed(soles)} m from the base, and should all be equally far below it"
            )
        # A servo that gives way by 1 rad under the robot's weight, on a lever of its height.
        mass = float(robot.body_mass.sum())
        stiffness = mass * STANDARD_GRAVITY * height
        kp = checks.shaped("kp", 0.9 * stiffness if kp is None else kp, (robot.nu,))
        pendulum = math.sqrt(height / STANDARD_GRAVITY)  # s
        kd = checks.shaped("kd", 0.15 * pendulum * kp if kd is None else kd, (robot.nu,))
        armature = checks.non_negative(
            "armature", 0.005 * mass * height**2 if armature is None else armature
        )
        standing = dataclasses.replace(level, default_q=np.r_[0, 0, height, 1, 0, 0, 0, angles])
        model = standing.replace(
            actuator_kp=kp,
            actuator_kd=kd,
            joint_armature=robot.joint_armature + np.r_[np.zeros(6), np.full(robot.nu, armature)],
        )
        return Anatomy(model, legs, armature)

    @property
    def height(self) -> float:
        """The base's height when the robot stands, in m."""
        return float(self.model.default_q[2])

    @property
    def pose(self) -> Floats:
        return self.model.default_q[7:]

    @property
    def joints(self) -> list[str]:
        """Their names, in the order of the pose, the gains, the observation and the action."""
        return list(self.model.joint_names[1:])

    @property
    def feet(self) -> list[Foot]:
        return [leg.foot for leg in self.legs]

    @property
    def stance(self) -> Floats:
        """The x and y of each foot, from the base."""
        return np.array([foot.position(self.model)[:2] for foot in self.feet])

    @property
    def reach(self) -> float:
        """About how far from the base a foot can get, in m."""
        return float(np.linalg.norm(self.stance, axis=1).max()) + 2 * self.height

    @property
    def weight(self) -> float:
        return STANDARD_GRAVITY * float(self.model.body_mass.sum())

    @property
    def typical_torque(self) -> float:
        return self.weight * self.height / 2

    @property
    def trunk(self) -> int:
        """The heaviest body."""
        return int(self.model.body_mass.argmax())

    @property
    def diagonals(self) -> Floats:
        """1 for the front left and rear right feet, and −1 for the others."""
        places = self.stance
        return np.asarray(np.sign((places - places.mean(axis=0)).prod(axis=1)))

    @property
    def splay_joints(self) -> list[int]:
        """The actuators that do not swing their leg forwards and backwards."""
        return [k for k, axis in enumerate(joint_axes(self.model)[1:]) if abs(axis[1]) < 0.7]

    def on_soft_feet(self, depth: float, dissipation: float) -> Model:
        """The model with only spheres for feet. The whole weight presses one `depth` m deep."""
        model, shapes = self.model, SceneBuilder()
        soft = Material(
            friction=model.shape_friction[0],
            stiffness=2 * self.weight / depth,
            dissipation=dissipation,
        )
        of_feet = soft | {"group": 0}  # so that they touch only the ground
        shapes.add_ground(**soft)
        for foot in self.feet:
            shapes.add_shape(WORLD, "sphere", foot.radius, position=foot.centre, **of_feet)
        bodies = [0, *(model.body_names.index(foot.body) for foot in self.feet)]
        return with_shapes_of(model, shapes.build(), bodies)

    def choices(self) -> dict[str, Any]:
        """The options that give this anatomy without any guess."""
        kp, kd = self.model.actuator_kp, self.model.actuator_kd
        chosen = {"pose": self.pose.tolist(), "feet": [foot.body for foot in self.feet]}
        return chosen | {"kp": kp.tolist(), "kd": kd.tolist(), "armature": self.armature}

    def describe(self) -> dict[str, str]:
        model, kp, kd = self.model, self.model.actuator_kp, self.model.actuator_kd
        notes = advice_to_inspect(model.report)
        return {
            "robot": f"{model.name}, {model.body_mass.sum():.3g} kg, {self.height:.2f} m{notes}",
            "joints": ", ".join(self.joints),
            "feet": ", ".join(foot.body for foot in self.feet),
            "pose": _listed(self.pose),
            "gains": f"kp {_listed(kp)}; kd {_listed(kd)}; armature {self.armature:.3g}",
        }


def _given_pose(robot: Model, legs: list[Leg], pose: ArrayLike) -> Floats:
    given, angles = checks.numbers("pose", pose).astype(float), robot.default_q[7:].copy()
    if given.shape == angles.shape:
        angles = given
    elif all(given.shape == (len(leg.actuators),) for leg in legs):
        for leg in legs:
            angles[leg.actuators] = given
    else:
        raise ArgumentError(
            f"pose must have an angle for each joint of one leg, or for each of "
            f"{', '.join(robot.joint_names[1:])}; it has {given.size}"
        )
    return checked_pose(robot, angles, range(1, len(robot.joint_names)))


def _listed(values: Floats) -> str:
    shown = values[:1] if np.all(values == values[0]) else values
    return ", ".join(f"{round(value, 3) + 0.0:.3g}" for value in shown)
