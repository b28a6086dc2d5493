"""Trot at a commanded forward, sideways and turning speed, on any quadruped.

Lengths are in units of the robot's standing height and times in those of a pendulum that long, so
one set of weights serves robots of any size.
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
from surefoot.envs.randomness import Random, random_factor
from surefoot.envs.robots.quadruped import Anatomy, load_quadruped
from surefoot.envs.task import Physics, Start, Task
from surefoot.envs.tasks.course import NAMED_SOILS, NAMED_TERRAINS, Course, on_soil
from surefoot.envs.tasks.vectors import (
    falloff,
    gravity_direction,
    in_base_axes,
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
from surefoot.errors import ArgumentError
from surefoot.files import PathLike
from surefoot.model.default_pose import STANDARD_GRAVITY
from surefoot.model.model import Model
from surefoot.model.soil import Soil
from surefoot.model.terrain import Terrain

GO1_HEIGHT = 0.31  # m, of the robot for which the figures below are stated
TOP_SPEEDS = np.array([1.0, 0.5, 1.0])  # m/s forward and sideways, and rad/s
STRIDE_TIME = 0.44  # s
STEP_HEIGHT = 0.07  # m
ACTION_RANGE = 0.8  # rad, either side of the standing pose
COMMAND_TIME, PUSH_TIME = 4.0, 4.0  # s, the mean time between new commands and between pushes
SOIL_CELL = 0.03  # m
SCAN_X, SCAN_Y = 0.1 * np.arange(-3, 5), 0.12 * np.arange(-2, 3)  # m, from the base


@dataclass
class QuadrupedWalk(Task):
    """The robot's x is forward and its z up. What is left as None is worked out from the model."""

    robot: PathLike | Model = "quadruped"
    pose: ArrayLike | None = None  # rad: for each joint, or for the joints of one leg
    feet: list[str] | None = None  # bodies
    kp: ArrayLike | None = None
    kd: ArrayLike | None = None
    armature: float | None = None
    missing_meshes: str = "error"
    # These scale the disturbances, and 0 turns one off.
    randomisation: float = 1.0
    pushes: float = 1.0
    noise: float = 1.0
    action_delay: tuple[float, float] = (0.0, 0.02)
    standing_share: float = 0.1  # of the commands
    episode_steps: int = 1000
    # "slope", "steps" and "rough" are sized to the robot. Or "soil", "soft_soil" or "hard_soil".
    terrain: str | Terrain | None = None
    height_scan: bool = False  # let the policy see the ground round it
    unsupported: str = "error"  # as for `load`

    termination_metric: ClassVar = "fall_rate"
    training: ClassVar = {"shac": {"samples": 1_200_000}, "ppo": {"samples": 20_000_000}}

    def __post_init__(self) -> None:
        for name in ("randomisation", "pushes", "noise"):
            checks.non_negative(name, getattr(self, name))
        check_standing_share(self.standing_share)
        checks.flag("height_scan", self.height_scan)
        self.robot = load_quadruped(
            self.robot, missing_meshes=self.missing_meshes, unsupported=self.unsupported
        )
        self.anatomy = Anatomy.of(self.robot, self.pose, self.feet, self.kp, self.kd, self.armature)
        self._length_scale = self.anatomy.height / GO1_HEIGHT
        self._time_scale = math.sqrt(self._length_scale)
        self._stride_time = STRIDE_TIME * self._time_scale
        self._top_speeds = TOP_SPEEDS * [*[min(1.0, self._length_scale / self._time_scale)] * 2, 1]
        self.course, self._soil, self._sinkage = None, None, 0.0
        if isinstance(self.terrain, str):
            checks.one_of("terrain", self.terrain, NAMED_TERRAINS | NAMED_SOILS)
            self._soil = NAMED_SOILS.get(self.terrain)
        if self._soil:
            self._sinkage = self._sinkage_in(self._soil)
        elif self.terrain is not None:
            self.course = Course.of(self.terrain, self._length_scale, self.anatomy.reach)

    def physics(self) -> Physics:
        return Physics(self._on_course(self.anatomy.model), dt=0.005, substeps=4)

    def soft_physics(self) -> Physics:
        """Only the feet collide, with a springy ground that keeps the gradients smooth."""
        length, time = self._length_scale, self._time_scale
        model = self.anatomy.on_soft_feet(depth=0.012 * length, dissipation=5 / time)
        return Physics(self._on_course(model), dt=0.01, substeps=2, creep_speed=0.03 * time)

    def randomise(self, random: Random) -> dict[str, Any]:
        if not self.randomisation:
            return {}
        model, trunk, scale = self.anatomy.model, self.anatomy.trunk, self.randomisation
        factor = functools.partial(random_factor, random, scale)
        mass, com = model.body_mass.astype(object), model.body_com.astype(object)
        mass[trunk] *= factor(0.25)
        com[trunk] += scale * self._length_scale * random.uniform(-0.02, 0.02, 3)
        friction = model.shape_friction[0]  # the ground's, for every shape
        return {
            "body_mass": mass,
            "body_com": com,
            "shape_friction": friction * factor(0.45),
            "actuator_kp": model.actuator_kp * factor(0.1),
            "actuator_kd": model.actuator_kd * factor(0.2),
        }

    def reset(self, random: Random) -> Start:
        q = self.anatomy.model.default_q.astype(object)
        q[2] += 0.02 * self._length_scale
        q[7:] += random.uniform(-0.05, 0.05, len(q) - 7)
        if self.course:
            self._place(q, self.course.start(random), random.uniform(-math.pi, math.pi))
        return Start(q, memory={"command": self._command(random), "phase": random.uniform()})

    def act(self, world: TaskWorld, action: Any) -> Any:
        return self.anatomy.pose + ACTION_RANGE * action

    def reward(self, world: TaskWorld) -> dict[str, Any]:
        length, time = self._length_scale, self._time_scale
        speed = length / time
        planar_error, turn_error = command_errors(world)
        heights, velocities = self._feet(world)
        lift = self._lift(world)
        planted = 1 - ops.minimum(4 * lift, 1.0)
        slip = (velocities[:, :2] ** 2).sum(axis=1) / speed**2
        torque = world.actuator_force / self.anatomy.typical_torque
        bend = world.q[7:] - self.anatomy.pose
        return {
            "alive": 1.0,
            "velocity": 1.5 * falloff(2 * square(planar_error / (0.35 * speed))),
            "turn": 0.75 * falloff(2 * square(turn_error / 0.5)),
            "gait": -100 * square(heights / length - STEP_HEIGHT * lift),
            "slip": -0.1 * (planted * slip).sum(),
            "height": -60 * ((self._height(world) - self.anatomy.height) / length) ** 2,
            "tilt": -8 * square(gravity_direction(world)[:2]),
            "wobble": -0.02 * square(world.v[3:5] * time) - 0.5 * (world.v[2] / speed) ** 2,
            "pose": -0.05 * square(bend) - 0.4 * square(bend[self.anatomy.splay_joints]),
            "torque": -0.05 * square(torque),
            "jerk": -0.1 * square(world.action - world.previous_action),
        }

    def terminated(self, world: TaskWorld) -> Any:
        """The robot has fallen: to half its height, or over by 60°."""
        is_low = self._height(world) < 0.5 * self.anatomy.height
        return is_low | (gravity_direction(world)[2] > -0.5)

    def truncated(self, world: TaskWorld) -> Any:
        """The robot is about to step off the terrain."""
        return self.course.is_outside(world.q) if self.course else False

    def metrics(self, world: TaskWorld) -> dict[str, Any]:
        return walking_metrics(world, self._feet(world)[0])

    def update(self, world: TaskWorld) -> None:
        memory, random, period = world.memory, world.random, world.period
        changes = random.chance(period / COMMAND_TIME)
        memory["command"] = ops.where(changes, self._command(random), memory["command"])
        memory["phase"] = (memory["phase"] + period / self._stride_time) % 1.0
        kick = self.pushes * self._length_scale / self._time_scale * random.uniform(-0.5, 0.5, 2)
        world.push(ops.where(random.chance(period / PUSH_TIME), kick, 0.0))

    def observe(self, world: TaskWorld) -> dict[str, Any]:
        """An IMU, the joint encoders, and what the controller knows by itself."""
        angle = 2 * math.pi * world.memory["phase"]
        blind = {
            "angular_velocity": with_noise(world, world.v[3:6], 0.2 * self.noise),
            "gravity_direction": with_noise(world, gravity_direction(world), 0.05 * self.noise),
            "command": world.memory["command"],
            "joint_position": with_noise(world, world.q[7:], 0.01 * self.noise),
            "joint_velocity": with_noise(world, world.v[6:], 1.0 * self.noise),
            "last_action": world.action,
            # The clock reads zero while standing, which distinguishes that from a very slow walk.
            "clock": told_to_move(world) * np.array([ops.sin(angle), ops.cos(angle)]),
        }
        if not self.height_scan:
            return blind
        scan_noise = 0.005 * self._length_scale * self.noise
        return blind | {"height_scan": with_noise(world, self._scan(world), scan_noise)}

    def privileged(self, world: TaskWorld) -> dict[str, Any]:
        return {
            "velocity": in_base_axes(world, world.v[:3]),
            "height": self._height(world),
            "foot_height": self._feet(world)[0],
        }

    def for_evaluation(self) -> "QuadrupedWalk":
        """The robot as in its file, unpushed and always told to move. Noise and delay stay."""
        return dataclasses.replace(self, randomisation=0.0, pushes=0.0, standing_share=0.0)

    def describe(self) -> dict[str, str]:
        name = f"{self.terrain}: " if isinstance(self.terrain, str) else ""
        ground = {"terrain": f"{name}{self.course.terrain}"} if self.course else {}
        if self._soil:
            ground = {"terrain": f"{name}its feet sink about {100 * self._sinkage:.1f} cm"}
        return self.anatomy.describe() | {
            **ground,
            **describe_walk(self._top_speeds, ACTION_RANGE, self._stride_time),
        }

    def constants(self) -> dict[str, Any]:
        grid = {"scan_x": SCAN_X, "scan_y": SCAN_Y} if self.height_scan else {}
        reach = self.anatomy.pose[:, None] + [-ACTION_RANGE, ACTION_RANGE]
        lower, upper = self.anatomy.model.actuator_ctrl_limits.T[..., None]
        return self.anatomy.choices() | {
            "joints": self.anatomy.joints,
            "action_range": ACTION_RANGE,
            "target_limits": reach.clip(lower, upper).tolist(),
            "stride_time": self._stride_time,
            "top_speeds": self._top_speeds.tolist(),
            **{name: (self._length_scale * x).tolist() for name, x in grid.items()},
        }

    def options(self) -> dict[str, Any]:
        return super().options() | self.anatomy.choices()

    def _on_course(self, model: Model) -> Model:
        if self._soil:
            return on_soil(model, self._soil, SOIL_CELL * self._length_scale)
        return self.course.under(model) if self.course else model

    def _sinkage_in(self, soil: Soil) -> float:
        """About how deep a foot goes while it bears a third of the weight, in m."""
        radius = max(foot.radius for foot in self.anatomy.feet)
        load = self.anatomy.model.body_mass.sum() * STANDARD_GRAVITY / 3
        pressure = load / (math.pi * radius**2)
        depth = (pressure / (soil.kc / (2 * radius) + soil.kphi)) ** (1 / soil.n) + radius / 3
        if depth > self.anatomy.height / 2:
            raise ArgumentError(
                f"{self.anatomy.model.name!r} would sink {depth:.2f} m into {self.terrain}, which "
                "is over half its height; it needs larger feet"
            )
        return float(depth)

    def _place(self, q: Any, place: Any, heading: Any) -> None:
        """Move a level robot, and raise it by the highest ground round any of its feet."""
        q[:2], q[3:7] = place, yaw_rotation(heading)
        cos, sin = ops.cos(heading), ops.sin(heading)
        spread = max(foot.radius for foot in self.anatomy.feet) + 0.02 * self._length_scale
        round_foot = spread * np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]])
        x, y = (self.anatomy.stance[:, None] + round_foot).reshape(-1, 2).T
        heights = ground_height(q[0] + x * cos - y * sin, q[1] + x * sin + y * cos)
        q[2] += functools.reduce(ops.maximum, heights, ground_height(*place))

    def _above_ground(self, point: Any) -> Any:
        """A point's height in m. On soil it is measured from the depth to which feet sink."""
        if self.course:
            return point[2] - ground_height(point[0], point[1])
        return point[2] + self._sinkage

    def _height(self, world: TaskWorld) -> Any:
        return self._above_ground(world.q[:3])

    def _scan(self, world: TaskWorld) -> Any:
        """How far the base is above a grid on the ground, which turns with its heading."""
        forward = ops.rotate(world.q[3:7], np.array([1.0, 0, 0]))[:2]
        cos, sin = forward / ops.maximum(ops.norm(forward), 1e-6)
        x, y = (
            self._length_scale * each.ravel() for each in np.meshgrid(SCAN_X, SCAN_Y, indexing="ij")
        )
        ground = ground_height(world.q[0] + x * cos - y * sin, world.q[1] + x * sin + y * cos)
        return world.q[2] - ground

    def _command(self, random: Random) -> Any:
        moving = random.uniform(-self._top_speeds, self._top_speeds)
        return or_stand(random, moving, self.standing_share)

    def _lift(self, world: TaskWorld) -> Any:
        """How high each foot should be, from 0 to 1. Diagonal pairs take turns."""
        wave = ops.sin(2 * math.pi * ops.stop_gradient(world.memory["phase"]))
        return told_to_move(world) * ops.maximum(wave * self.anatomy.diagonals, 0.0)

    def _feet(self, world: TaskWorld) -> tuple[Any, Any]:
        """The height of each sole above the ground, and the velocity of each foot's centre."""
        heights, velocities = [], []
        for foot in self.anatomy.feet:
            arm = ops.rotate(world.body_rotation(foot.body), foot.centre)
            velocity = world.body_velocity(foot.body)
            heights.append(self._above_ground(world.body_position(foot.body) + arm) - foot.radius)
            velocities.append(velocity[:3] + np.cross(velocity[3:], arm))
        return np.array(heights), np.array(velocities)
