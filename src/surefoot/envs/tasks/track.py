"""Follow a motion clip, on any humanoid."""

import dataclasses
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks, ops
from surefoot.checks import Floats
from surefoot.envs.clips import checked_clip, read_clip, resampled
from surefoot.envs.columns import Columns
from surefoot.envs.randomness import Random
from surefoot.envs.robots.humanoid import Humanoid, load_humanoid
from surefoot.envs.tables import Table
from surefoot.envs.task import Aim, Physics, Start, Task
from surefoot.envs.tasks.vectors import in_base_axes, near, relative_rotation, square, with_noise
from surefoot.envs.view import TaskWorld
from surefoot.errors import ArgumentError
from surefoot.files import PathLike, as_path
from surefoot.model.model import Model
from surefoot.simulation.queries.pictures import Camera

PERIOD = 0.02  # s
ACTION_RANGE = 1.0  # rad, either side of the clip's next pose
PREVIEW = 8  # actions: how far ahead the policy sees the clip
LONGEST = 600.0  # s, of a clip
PUSH_TIME = 2.0  # s, the mean time between pushes


@dataclass
class MotionTracking(Task):
    """An action is each joint's offset from the clip."""

    robot: PathLike | Model | None = None  # None is a humanoid of 31 kg
    clip: PathLike | ArrayLike | None = None  # rows of q. None is an exercise made for the robot.
    pose: ArrayLike | None = None  # rad: a standing pose, in which the limbs are found
    fps: float = 30.0
    quaternion: str = "wxyz"  # the order in the clip, or "xyzw"
    # These scale the disturbances, and 0 turns one off.
    randomisation: float = 1.0
    pushes: float = 1.0
    noise: float = 1.0
    action_delay: tuple[float, float] = (0.0, 0.01)
    random_starts: bool = True  # anywhere in the clip, and not only at its beginning
    missing_meshes: str = "error"  # as for `load`
    unsupported: str = "error"

    camera: ClassVar = Camera(elevation=0.2, azimuth=0.6, distance=2.5)
    termination_metric: ClassVar = "fall_rate"
    training: ClassVar = {
        "shac": {
            "samples": 2_400_000,
            "worlds": 64,
            "horizon": 32,
            "learning_rate": 2e-3,
            "noise": 0.1,
            "final_noise": 0.05,
            "history": 2,
            "policy_layers": (256, 128),
            "critic_layers": (128, 64),
        },
        "ppo": {"samples": 40_000_000, "noise": 0.15, "policy_layers": (256, 128)},
    }

    def __post_init__(self) -> None:
        for name in ("randomisation", "pushes", "noise"):
            checks.non_negative(name, getattr(self, name))
        checks.flag("random_starts", self.random_starts)
        checks.one_of("quaternion", self.quaternion, ("wxyz", "xyzw"))
        self.robot = load_humanoid(
            self.robot, missing_meshes=self.missing_meshes, unsupported=self.unsupported
        )
        self.body = Humanoid(self.robot, self.pose)
        if isinstance(self.clip, str | os.PathLike):
            self.clip = read_clip(as_path("clip", self.clip), self.robot, self.quaternion)
        if self.clip is None:
            q, fps = _exercise(self.body), 1 / PERIOD
        else:
            q = checked_clip(self.clip, self.robot, self.quaternion)
            fps = checks.positive("fps", self.fps)
        if not PERIOD <= (duration := (len(q) - 1) / fps) <= LONGEST:
            raise ArgumentError(
                f"a clip must last from {PERIOD} to {LONGEST:g} s, and {len(q)} frames at "
                f"fps={fps:g} last {duration:.3g} s"
            )
        self._q, self._v = resampled(q, fps, PERIOD)
        self.episode_steps = len(self._q) - 1
        self._layout, self._frames = _reference(self.body, self._q, self._v)

    def physics(self) -> Physics:
        return Physics(self.body.model, dt=PERIOD / 4, substeps=4)

    def soft_physics(self) -> Physics:
        model = self.body.on_soft_ground(0.02 * self.body.leg_length, dissipation=5.0)
        return Physics(model, dt=PERIOD / 2, substeps=2, creep_speed=0.03)

    def randomise(self, random: Random) -> dict[str, Any]:
        return self.body.randomised(random, self.randomisation) if self.randomisation else {}

    def reset(self, random: Random) -> Start:
        first = 0.0
        if self.random_starts:
            # About a tenth start at the first frame, which no episode passes through otherwise.
            first = ops.maximum(random.uniform(-0.1, 1.0), 0.0) * (self.episode_steps - 1)
            first = first - first % 1.0
        frame = self._frame(first)
        q, v = frame["q"].astype(object), frame["v"].astype(object)
        q[2] += frame["sunk"]
        q[7:] += random.uniform(-0.03, 0.03, len(q) - 7)
        return Start(q, v + random.uniform(-0.15, 0.15, len(v)), {"first_frame": first})

    def act(self, world: TaskWorld, action: Any) -> Any:
        return self.body.controls(self._ahead(world, 1)["q"][7:] + ACTION_RANGE * action)

    def reward(self, world: TaskWorld) -> dict[str, Any]:
        """The robot's x and y are not scored, since it cannot sense them."""
        frame, length = self._ahead(world, 0), self.body.leg_length
        q, v, rise = frame["q"], frame["v"], world.q[2] - frame["q"][2]
        return {
            "limbs": near(self._limb_errors(world) + np.array([0, 0, rise]), 0.04 * length),
            "joints": near(world.q[7:] - q[7:], 0.1),
            "rotation": near(self._rotation_error(world), 0.08),
            "velocity": near(world.v[:3] - v[:3], 0.24 * math.sqrt(length)),
            "height": 0.5 * near(rise, 0.04 * length),
            "spin": 0.3 * near(world.v[3:] - v[3:], 1.5),
            "effort": -0.3 * square(world.action) / len(world.action),
            "jerk": -square(world.action - world.previous_action) / len(world.action),
        }

    def terminated(self, world: TaskWorld) -> Any:
        """The robot has lost the clip: by 30% of a leg's length in height, or by 35° in tilt."""
        q = self._ahead(world, 0)["q"]
        up = np.array([0.0, 0.0, 1.0])
        agreement = in_base_axes(world, up) @ ops.rotate(q[3:7] * [1, -1, -1, -1], up)
        is_off = abs(world.q[2] - q[2]) > 0.3 * self.body.leg_length
        return is_off | (agreement < math.cos(math.radians(35)))

    def truncated(self, world: TaskWorld) -> Any:
        return world.memory["first_frame"] + world.steps >= self.episode_steps

    def metrics(self, world: TaskWorld) -> dict[str, Any]:
        distances = [ops.norm(error) for error in self._limb_errors(world)]
        joints = abs(world.q[7:] - self._ahead(world, 0)["q"][7:])
        return {
            "limb_error": sum(distances) / len(distances),
            "joint_error": joints.sum() / len(joints),
        }

    def update(self, world: TaskWorld) -> None:
        kick = self.pushes * math.sqrt(self.body.leg_length) * world.random.uniform(-0.3, 0.3, 2)
        world.push(ops.where(world.random.chance(PERIOD / PUSH_TIME), kick, 0.0))

    def aim(self, q: Any, memory: Mapping[str, Any], steps: int) -> Aim | None:
        return Aim(q=self._q[min(int(memory["first_frame"]) + steps, len(self._q) - 1)])

    def observe(self, world: TaskWorld) -> dict[str, Any]:
        """How an IMU's and the joint encoders' readings differ from the clip, and the clip."""
        frame, noise = self._ahead(world, 0), self.noise
        q, v = frame["q"], frame["v"]
        return {
            "rotation_error": with_noise(world, self._rotation_error(world), 0.03 * noise),
            "angular_velocity": with_noise(world, world.v[3:6], 0.2 * noise),
            "joint_error": with_noise(world, world.q[7:] - q[7:], 0.01 * noise),
            "joint_velocity_error": with_noise(world, world.v[6:] - v[6:], 0.5 * noise),
            "last_action": world.action,
            "clip_pose": q[7:],
            "clip_change": self._ahead(world, PREVIEW)["q"][7:] - q[7:],
            "clip_velocity": np.r_[ops.rotate(q[3:7] * [1, -1, -1, -1], v[:3]), v[3:6]],
        }

    def privileged(self, world: TaskWorld) -> dict[str, Any]:
        frame = self._ahead(world, 0)
        return {
            "height_error": world.q[2] - frame["q"][2],
            "velocity_error": in_base_axes(world, world.v[:3] - frame["v"][:3]),
        }

    def for_evaluation(self) -> "MotionTracking":
        """The whole clip, on the robot as in its file, unpushed. Noise and delay stay."""
        return dataclasses.replace(self, randomisation=0.0, pushes=0.0, random_starts=False)

    def describe(self) -> dict[str, str]:
        return self.body.describe() | {
            "clip": f"{self.episode_steps * PERIOD:.2f} s",
            "action": f"each joint's target is the clip's next pose + {ACTION_RANGE} × action",
        }

    def constants(self) -> dict[str, Any]:
        clip = {"clip_q": self._q.tolist(), "clip_v": self._v.tolist(), "preview": PREVIEW}
        return self.body.constants() | {"action_range": ACTION_RANGE, **clip}

    def _frame(self, number: Any) -> dict[str, Any]:
        return self._layout.split(self._frames[number])

    def _ahead(self, world: TaskWorld, steps: int) -> dict[str, Any]:
        """The clip's frame `steps` actions after the present one."""
        return self._frame(world.memory["first_frame"] + world.steps + steps)

    def _rotation_error(self, world: TaskWorld) -> Any:
        """The rotation vector from the base to the clip's, in the base's axes."""
        return ops.rotation_vector(relative_rotation(world.q[3:7], self._ahead(world, 0)["q"][3:7]))

    def _limb_errors(self, world: TaskWorld) -> Any:
        """Each limb's offset from the base less that in the clip, in m and in world axes."""
        limbs = np.array([world.body_position(name) for name in self.body.limbs])
        return limbs - world.q[:3] - self._ahead(world, 0)["limbs"]


def _reference(body: Humanoid, q: Floats, v: Floats) -> tuple[Columns, Table]:
    """Each frame with its limbs' offsets from the base, and how deep a sole is in the ground."""
    places, soles = body.limb_positions(q)
    if abs(typical := float(np.percentile(soles, 10))) > 0.25 * body.leg_length:
        raise ArgumentError(
            f"the clip has the soles at a height of {typical:.3g} m; its positions must be in m, "
            "with z up and the ground at 0"
        )
    parts = {"q": q, "v": v, "limbs": places - q[:, None, :3], "sunk": np.maximum(-soles, 0)}
    layout = Columns(tuple((name, part.shape[1:]) for name, part in parts.items()))
    return layout, Table(np.hstack([part.reshape(len(q), -1) for part in parts.values()]))


def _exercise(body: Humanoid) -> Floats:
    """Four seconds of squats, in which all joints above the legs swing too."""
    model, wave = body.model, (1 - np.cos(np.linspace(0, 4 * np.pi, 201))) / 2
    swing = np.clip(body.pose + 0.6, model.joint_lower[6:], model.joint_upper[6:]) - body.pose
    swing[[k for leg in body.legs for k in leg.joints]] = 0
    q = np.tile(model.default_q, (len(wave), 1))
    q[:, 7:] += np.outer(wave, swing + 0.45 * sum(leg.pitch for leg in body.legs))
    feet = body.limb_positions(q)[0][:, -2:].mean(axis=1)
    q[:, :3] -= feet - feet[0]
    return q
