"""Walk at a commanded forward, sideways and turning speed, on any humanoid.

Lengths are in units of the leg's length and times in those of a pendulum that long, so one set of
weights serves robots of any size.
"""

import dataclasses
import functools
import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks, ops
from surefoot.envs.ground import ground_height
from surefoot.envs.randomness import Random
from surefoot.envs.robots.humanoid import Humanoid, load_humanoid
from surefoot.envs.robots.mirror import AXIS, VECTOR
from surefoot.envs.tables import training_progress
from surefoot.envs.task import Physics, Start, Task
from surefoot.envs.tasks.course import Course
from surefoot.envs.tasks.vectors import (
    body_point,
    gravity_direction,
    in_base_axes,
    near,
    square,
    with_noise,
    yaw_rotation,
)
from surefoot.envs.tasks.walking import (
    check_standing_share,
    command_errors,
    describe_walk,
    or_stand,
    told_to_move,
    walking_metrics,
)
from surefoot.envs.view import TaskWorld
from surefoot.files import PathLike
from surefoot.model.model import Model
from surefoot.model.terrain import Terrain
from surefoot.simulation.queries.pictures import Camera

G1_LEG = 0.68  # m, of the robot for which the figures below are stated
TOP_SPEEDS = np.array([1.0, 0.5, 1.0])  # m/s forward and sideways, and rad/s
STRIDE_TIME = 0.72  # s, for a step of each foot
STEP_HEIGHT = 0.08  # m
ACTION_RANGE = 1.0  # rad, either side of the standing pose
COMMAND_TIME, PUSH_TIME = 4.0, 3.0  # s, the mean time between new commands and between pushes
SIDES = np.array([1.0, -1.0])  # left and right


@dataclass
class BipedWalk(Task):
    """The robot's x is forward and its z up."""

    robot: PathLike | Model | None = None  # None is a humanoid of 31 kg
    pose: ArrayLike | None = None  # rad, for each joint. None is the first keyframe, or a crouch.
    terrain: str | Terrain | None = None  # "slope", "steps" and "rough" are sized to the robot
    # These scale the disturbances, and 0 turns one off.
    randomisation: float = 1.0
    pushes: float = 1.0
    noise: float = 1.0
    action_delay: tuple[float, float] = (0.0, 0.02)
    standing_share: float = 0.1  # of the commands
    graded_terrain: bool = False  # flat at one edge, for the curriculum. The trainers set it.
    episode_steps: int = 1000
    missing_meshes: str = "error"  # as for `load`
    unsupported: str = "error"

    camera: ClassVar = Camera(elevation=0.2, azimuth=0.6, distance=2.5)
    termination_metric: ClassVar = "fall_rate"
    training: ClassVar = {
        "shac": {
            "samples": 3_000_000,
            "worlds": 64,
            "horizon": 32,
            "discount": 0.98,
            "learning_rate": 2e-3,
            "noise": 0.15,
            "final_noise": 0.05,
            "history": 3,
            "policy_layers": (256, 128),
            "critic_layers": (128, 64),
        },
        "ppo": {"samples": 60_000_000, "noise": 0.25, "history": 3, "policy_layers": (256, 128)},
    }

    def __post_init__(self) -> None:
        for name in ("randomisation", "pushes", "noise"):
            checks.non_negative(name, getattr(self, name))
        check_standing_share(self.standing_share)
        checks.flag("graded_terrain", self.graded_terrain)
        self.robot = load_humanoid(
            self.robot, missing_meshes=self.missing_meshes, unsupported=self.unsupported
        )
        self.body = body = Humanoid(self.robot, self.pose)
        self._length_scale = body.leg_length / G1_LEG
        self._time_scale = math.sqrt(self._length_scale)
        self._stride_time = STRIDE_TIME * self._time_scale
        self._top_speeds = TOP_SPEEDS * [*[min(1.0, self._time_scale)] * 2, 1]
        self.course = None
        if self.terrain is not None:
            course = Course.of(self.terrain, 1.25 * self._length_scale, 2 * body.height)
            self.course = course.graded() if self.graded_terrain else course
        # Each joint's weight in the "pose" penalty. The legs' pitch joints do the walking, and all
        # others should keep near the pose.
        self._pose_weights = np.where(sum(leg.pitch for leg in body.legs) != 0, 0.05, 1.5)
        for leg in body.legs:
            self._pose_weights[[k for k in leg.joints if not leg.pitch[k]]] = 0.7

    def physics(self) -> Physics:
        return Physics(self._on_course(self.body.model), dt=0.005, substeps=4)

    def soft_physics(self) -> Physics:
        model = self.body.on_soft_ground(0.02 * self.body.leg_length, 5 / self._time_scale)
        return Physics(self._on_course(model), 0.01, 2, creep_speed=0.03 * self._time_scale)

    def randomise(self, random: Random) -> dict[str, Any]:
        return self.body.randomised(random, self.randomisation) if self.randomisation else {}

    def reset(self, random: Random) -> Start:
        q = self.body.model.default_q.astype(object)
        q[2] += 0.01 * self._length_scale
        q[7:] += random.uniform(-0.03, 0.03, len(q) - 7)
        if self.course:
            self._place(q, self.course, random)
        return Start(q, memory={"command": self._command(random), "phase": random.uniform()})

    def act(self, world: TaskWorld, action: Any) -> Any:
        return self.body.controls(self.body.pose + ACTION_RANGE * action)

    def reward(self, world: TaskWorld) -> dict[str, Any]:
        length, time = self._length_scale, self._time_scale
        speed, lift = length / time, self._lift(world)
        planar_error, turn_error = command_errors(world)
        heights, planted = self._soles(world) / length, 1 - ops.minimum(4 * lift, 1.0)
        feet = [leg.foot for leg in self.body.legs]
        slip = [square(world.body_velocity(foot)[[0, 1, 5]] * [1, 1, 0.2]) for foot in feet]
        left, right = (in_base_axes(world, world.body_position(foot))[1] for foot in feet)
        least_width = 0.7 * self.body.stance_width  # between the feet
        sag = (self.body.height - self._height(world)) / length
        bend = world.q[7:] - self.body.pose - self._arm_swing(world)
        torque = world.actuator_force / (self.body.weight * self.body.leg_length)
        return {
            "alive": 1.0,
            "velocity": 2.5 * near(planar_error, 0.15 * speed),
            "turn": near(turn_error, 0.35),
            "gait": -40 * square(heights - STEP_HEIGHT * lift[:, None]),
            "slip": -0.5 * (planted @ slip) / speed**2,
            "crossing": -100 * ops.maximum(least_width - left + right, 0.0) ** 2 / length**2,
            "height": -40 * (sag - 0.02) ** 2,
            "tilt": -10 * square(gravity_direction(world)[:2]),
            "wobble": -0.05 * square(world.v[3:5] * time) - 0.5 * (world.v[2] / speed) ** 2,
            "pose": -(self._pose_weights @ bend**2),
            "torque": -0.5 * square(torque),
            "jerk": -0.3 * square(world.action - world.previous_action),
        }

    def terminated(self, world: TaskWorld) -> Any:
        """The robot has fallen: to two thirds of its height, or over by 45°."""
        is_low = self._height(world) < 2 / 3 * self.body.height
        return is_low | (gravity_direction(world)[2] > -math.sqrt(0.5))

    def truncated(self, world: TaskWorld) -> Any:
        """The robot is about to step off the terrain."""
        return self.course.is_outside(world.q) if self.course else False

    def metrics(self, world: TaskWorld) -> dict[str, Any]:
        lowest = [functools.reduce(ops.minimum, corners) for corners in self._soles(world)]
        return walking_metrics(world, lowest)

    def update(self, world: TaskWorld) -> None:
        memory, random, period = world.memory, world.random, world.period
        changes = random.chance(period / COMMAND_TIME)
        memory["command"] = ops.where(changes, self._command(random), memory["command"])
        memory["phase"] = (memory["phase"] + period / self._stride_time) % 1.0
        kick = self.pushes * self._time_scale * _curriculum() * random.uniform(-0.4, 0.4, 2)
        world.push(ops.where(random.chance(period / PUSH_TIME), kick, 0.0))

    def observe(self, world: TaskWorld) -> dict[str, Any]:
        """An IMU, the joint encoders, and what the controller knows by itself."""
        angle, noise = 2 * math.pi * world.memory["phase"], self.noise
        return {
            "angular_velocity": with_noise(world, world.v[3:6], 0.2 * noise),
            "gravity_direction": with_noise(world, gravity_direction(world), 0.03 * noise),
            "command": world.memory["command"],
            "joint_offset": with_noise(world, world.q[7:] - self.body.pose, 0.01 * noise),
            "joint_velocity": with_noise(world, world.v[6:], 0.5 * noise),
            "last_action": world.action,
            # The clock reads zero while standing, which distinguishes that from a very slow walk.
            "clock": told_to_move(world) * np.array([ops.sin(angle), ops.cos(angle)]),
        }

    def privileged(self, world: TaskWorld) -> dict[str, Any]:
        return {
            "velocity": in_base_axes(world, world.v[:3]),
            "height": self._height(world),
            "foot_height": self._soles(world).sum(axis=1) / 4,
        }

    @property
    def is_symmetric(self) -> bool:
        return self.body.mirror is not None

    def mirror(self, name: str, values: Any) -> Any:
        if name in ("joint_offset", "joint_velocity", "last_action", "action"):
            return self.body.mirror(values) if self.body.mirror else values
        signs = {"angular_velocity": AXIS, "gravity_direction": VECTOR, "velocity": VECTOR}
        signs |= {"command": np.array([1, -1, -1]), "clock": np.array([-1, -1])}
        return values[::-1] if name == "foot_height" else values * signs.get(name, 1)

    def for_training(self) -> "BipedWalk":
        return dataclasses.replace(self, graded_terrain=True) if self.course else self

    def for_evaluation(self) -> "BipedWalk":
        """The robot as in its file, unpushed and always told to move. Noise and delay stay."""
        return dataclasses.replace(self, randomisation=0.0, pushes=0.0, standing_share=0.0)

    def describe(self) -> dict[str, str]:
        return self.body.describe() | {
            **({"terrain": str(self.course.terrain)} if self.course else {}),
            "symmetry": "left and right alike" if self.is_symmetric else "none: its sides differ",
            **describe_walk(self._top_speeds, ACTION_RANGE, self._stride_time),
        }

    def constants(self) -> dict[str, Any]:
        return self.body.constants() | {
            "action_range": ACTION_RANGE,
            "stride_time": self._stride_time,
            "top_speeds": self._top_speeds.tolist(),
        }

    def _on_course(self, model: Model) -> Model:
        return self.course.under(model) if self.course else model

    def _place(self, q: Any, course: Course, random: Random) -> None:
        """Move a level robot, and raise it by the highest ground under any corner of its soles."""
        if self.graded_terrain:
            q[:2] = course.graded_start(random, _curriculum())
        else:
            q[:2] = course.start(random)
        q[3:7] = yaw_rotation(random.uniform(-math.pi, math.pi))
        corners = [q[:3] + ops.rotate(q[3:7], corner) for corner in self.body.footprint]
        q[2] += functools.reduce(ops.maximum, [ground_height(x, y) for x, y, _ in corners])

    def _above_ground(self, point: Any) -> Any:
        return point[2] - ground_height(point[0], point[1]) if self.course else point[2]

    def _height(self, world: TaskWorld) -> Any:
        return self._above_ground(world.q[:3])

    def _soles(self, world: TaskWorld) -> Any:
        """(2, 4): the height of each corner above the ground."""
        corners = (body_point(world, leg.foot, x) for leg in self.body.legs for x in leg.sole)
        return np.reshape([self._above_ground(corner) for corner in corners], (2, 4))

    def _command(self, random: Random) -> Any:
        moving = (0.4 + 0.6 * _curriculum()) * random.uniform(-self._top_speeds, self._top_speeds)
        return or_stand(random, moving, self.standing_share)

    def _angle(self, world: TaskWorld) -> Any:
        return 2 * math.pi * ops.stop_gradient(world.memory["phase"])

    def _lift(self, world: TaskWorld) -> Any:
        """How high each foot should be, from 0 to 1. Both are down for a fifth of the time."""
        wave = (ops.sin(self._angle(world)) * SIDES - 0.3) / 0.7
        return told_to_move(world) * ops.maximum(wave, 0.0)

    def _arm_swing(self, world: TaskWorld) -> Any:
        """Each joint's wanted offset in rad: an arm goes back as its side's leg goes forward."""
        forward = ops.stop_gradient(world.memory["command"][0]) / self._time_scale
        return -0.3 * forward * ops.cos(self._angle(world)) * (SIDES @ self.body.shoulder_pitch)


def _curriculum() -> Any:
    """The difficulty, which rises from 0 to 1 over the first 40% of a training."""
    return ops.minimum(2.5 * training_progress(), 1.0)
