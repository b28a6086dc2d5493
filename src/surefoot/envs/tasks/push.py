"""Push a box across a table to a target, with the finger of a two-link arm."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

from surefoot import checks, ops
from surefoot.envs.randomness import Random
from surefoot.envs.task import Mean, Physics, Start, Task
from surefoot.envs.view import TaskWorld
from surefoot.formats.loading import Builder
from surefoot.model.model import Model
from surefoot.simulation.queries.pictures import Camera

# In m, with the shoulder above the origin.
LINK, FINGER_RADIUS, HALF_SIDE, HALF_HEIGHT = 0.45, 0.015, 0.04, 0.02
NEAREST, FARTHEST = 0.1, 0.85  # from the shoulder: the arm stops short of folding or stretching
MIDDLE = np.array([0.48, 0.0])  # of the part of the table that episodes use
PUSH_LENGTHS = (0.1, 0.25)
FINGER_STEP = 0.04  # how far ahead of the finger a full action aims


@dataclass
class ArmPush(Task):
    """An action moves the finger along x and y. In q are two joints, the box and the target."""

    tolerance: float = 0.025  # m: an episode succeeds if the box ends this near the target
    episode_steps: int = 80

    camera: ClassVar = Camera(elevation=0.9, azimuth=-0.3, target=(0.4, 0.0, 0.0), distance=1.4)
    trainer: ClassVar = "ppo"
    training: ClassVar = {
        "ppo": {"samples": 3_000_000, "worlds": 256, "discount": 0.95, "trace_decay": 0.9},
        "shac": {"samples": 1_000_000, "discount": 0.95},
    }

    def __post_init__(self) -> None:
        checks.positive("tolerance", self.tolerance)

    def physics(self) -> Physics:
        return Physics(_model(), dt=0.005, substeps=20)

    def soft_physics(self) -> Physics:
        return Physics(_model(), dt=0.025, substeps=4, creep_speed=0.01)

    def reset(self, random: Random) -> Start:
        """The finger starts on any side of the box, so it must often go round."""
        middle = MIDDLE + random.uniform(-0.05, 0.05, 2)
        push = random.uniform(*PUSH_LENGTHS) * _any_direction(random)
        box, target = middle - push / 2, middle + push / 2
        finger = box + random.uniform(0.08, 0.12) * _any_direction(random)
        cos, sin = _any_direction(random)
        q = [*_joint_angles(finger), *box, HALF_HEIGHT, cos, 0.0, 0.0, sin, *target]
        return Start(q)

    def act(self, world: TaskWorld, action: Any) -> Any:
        return _joint_angles(_finger(world) + FINGER_STEP * action)

    def reward(self, world: TaskWorld) -> dict[str, Any]:
        miss = _miss(world)
        distance = _smooth_norm(miss)
        # Until the finger touches the box, only this place to push from tells it where to go.
        behind = world.q[2:4] - (HALF_SIDE + FINGER_RADIUS) * miss / distance
        return {
            "distance": -10 * distance,
            "arrival": 1 / (1 + (distance / self.tolerance) ** 2),
            "approach": -3 * _smooth_norm(_finger(world) - behind),
            "effort": -0.02 * (world.action**2).sum(),
        }

    def metrics(self, world: TaskWorld) -> dict[str, Any]:
        """Only the last step counts, so a box that slides through the target is no success."""
        distance, ends = ops.norm(_miss(world)), ops.where(world.steps >= self.episode_steps, 1, 0)
        return {
            "success_rate": Mean(ops.where(distance < self.tolerance, 1, 0), ends),
            "final_distance": Mean(distance, ends),
        }

    def observe(self, world: TaskWorld) -> dict[str, Any]:
        miss, side = _miss(world), ops.rotate(world.q[5:9], np.array([1.0, 0.0, 0.0]))
        turn = 4 * ops.atan2(side[1], side[0])  # a square is the same after each quarter turn
        return {
            "finger": _finger(world),
            "finger_to_box": world.q[2:4] - _finger(world),
            "box_to_target": miss,
            "target_direction": miss / _smooth_norm(miss),
            "box_turn": [ops.cos(turn), ops.sin(turn)],
            "last_action": world.action,
        }

    def describe(self) -> dict[str, str]:
        return {"action": f"the servos aim {FINGER_STEP:g} m × action from where the finger is"}


def _any_direction(random: Random) -> Any:
    angle = random.uniform(0, 2 * math.pi)
    return np.array([ops.cos(angle), ops.sin(angle)])


def _finger(world: TaskWorld) -> Any:
    return world.body_position("finger")[:2]


def _miss(world: TaskWorld) -> Any:
    """From the box's centre to the target."""
    return world.q[9:11] - world.q[2:4]


def _smooth_norm(vector: Any) -> Any:
    """A length that is 1 cm at zero, where the true one has a kink and gives no direction."""
    return ops.sqrt(vector @ vector + 0.01**2)


def _joint_angles(finger: Any) -> Any:
    """The shoulder's and the elbow's angles that put the finger nearest to this x and y."""
    half = ops.clip(ops.norm(finger), NEAREST, FARTHEST) / 2
    bend = ops.atan2(ops.sqrt(LINK**2 - half**2), half)
    return np.array([ops.atan2(finger[1], finger[0]) - bend, 2 * bend])


@cache
def _model() -> Model:
    builder = Builder("arm")
    builder.add_ground(friction=0.5)
    visual: Any = {"group": 0, "mask": 0}  # for shapes that only show in pictures
    builder.add_shape("world", "cylinder", (0.04, 0.06), position=(0, 0, 0.06), **visual)
    along_x: Any = {"position": (LINK / 2, 0, 0), "rotation": (1, 0, 1, 0)}
    links = [("upper_arm", "world", (0, 0, 0.14)), ("forearm", "upper_arm", (LINK, 0, 0))]
    for (name, parent, position), angle in zip(links, _joint_angles(MIDDLE - 0.1), strict=True):
        builder.add_body(name, parent, position=position, mass=0.5)
        builder.add_joint(name, "revolute", axis=(0, 0, 1), default=angle)
        builder.add_shape(name, "capsule", (0.02, LINK / 2), **along_x, **visual)
        builder.add_actuator(name, "position", kp=200.0, kd=15.0, effort=20.0)
    builder.add_body("finger", "forearm", position=(LINK, 0, -0.06), mass=0.05)
    builder.add_shape("finger", "capsule", (FINGER_RADIUS, 0.06), friction=0.5)

    builder.add_body("box", position=(*MIDDLE, HALF_HEIGHT), mass=0.3)
    builder.add_joint("box", "free")
    size = (HALF_SIDE, HALF_SIDE, HALF_HEIGHT)
    builder.add_shape("box", "box", size, friction=0.5, colour=(0.2, 0.4, 0.8))

    # As a body that nothing moves, the target is part of the state, and so shows in videos.
    builder.add_body("target", mass=0.01)
    for name, axis, default in (("target_x", (1, 0, 0), MIDDLE[0]), ("target_y", (0, 1, 0), 0.15)):
        builder.add_joint("target", "prismatic", name=name, axis=axis, default=default)
    builder.add_shape("target", "cylinder", (0.065, 0.001), colour=(0.2, 0.7, 0.3), **visual)
    return builder.build()
