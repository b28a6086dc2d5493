"""Fly a multirotor to one waypoint after another, and stop at each."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from surefoot import checks, ops
from surefoot.checks import Floats
from surefoot.envs.randomness import Random
from surefoot.envs.task import Aim, Mean, Physics, Start, Task
from surefoot.envs.tasks.vectors import gravity_direction, in_base_axes, square
from surefoot.envs.view import TaskWorld
from surefoot.errors import ModelError
from surefoot.files import PathLike
from surefoot.formats.loading import Builder, load
from surefoot.model.analysis.actuators import steady_act
from surefoot.model.model import Model
from surefoot.simulation.queries.pictures import Camera
from surefoot.simulation.simulator import Simulator

LOWEST, HIGHEST = np.array([-2.0, -2.0, 1.0]), np.array([2.0, 2.0, 3.0])  # m: starts and waypoints
LEG_STEPS = 150  # actions from one waypoint to the next, which is 3 s
ARRIVAL, CRASH_HEIGHT, LOST = 0.1, 0.25, 10.0  # m
# What a full action adds to hovering: m/s² along the base's z, and rad/s² about its x, y and z.
AUTHORITY = np.array([8.0, 30.0, 30.0, 3.0])


class Mixer(NamedTuple):
    """Turns an action into the rotors' controls."""

    hover: Floats  # (nu,)
    gains: Floats  # (nu, 4)


@dataclass
class DroneWaypoints(Task):
    """An action is thrust, roll, pitch and yaw. The robot's rotors push along its z."""

    robot: PathLike | Model | None = None  # None is a quadrotor of 0.8 kg
    wind: float = 0.0  # m/s: the deviation of each episode's steady wind, along x and along y
    episode_steps: int = 4 * LEG_STEPS
    missing_meshes: str = "error"  # as for `load`
    unsupported: str = "error"

    camera: ClassVar = Camera(elevation=0.4, distance=1.5)
    termination_metric: ClassVar = "crash_rate"
    training: ClassVar = {
        "shac": {"samples": 1_000_000, "horizon": 32, "discount": 0.98, "policy_layers": (64, 64)},
        "ppo": {"samples": 10_000_000, "discount": 0.98},
    }

    def __post_init__(self) -> None:
        checks.non_negative("wind", self.wind)
        if self.robot is None:
            self.robot = _quadrotor()
        elif not isinstance(self.robot, Model):
            given: Any = {"missing_meshes": self.missing_meshes, "unsupported": self.unsupported}
            self.robot = load(self.robot, floating=True, ground=True, **given)
        self._model, self._mixer = self.robot, _mixer(self.robot)
        if self.wind and not (self._model.fluid_density or self._model.fluid_viscosity):
            raise ModelError(f"wind needs air, and model {self._model.name!r} has no fluid")

    def physics(self) -> Physics:
        return Physics(self._model, dt=0.01, substeps=2)

    def soft_physics(self) -> Physics:
        """The drone never lands, so nothing need collide."""
        return Physics(_without_collisions(self._model), dt=0.02, substeps=1)

    @property
    def action_size(self) -> int:
        return 4

    def randomise(self, random: Random) -> dict[str, Any]:
        return {"fluid_wind": [*random.normal(0, self.wind, 2), 0.0]} if self.wind else {}

    def reset(self, random: Random) -> Start:
        q, v = self._model.default_q.astype(object), np.zeros(self._model.nv, object)
        half_heading, tilt = random.uniform(0, math.pi), random.uniform(-0.15, 0.15, 2)
        turn = np.array([ops.cos(half_heading), *tilt, ops.sin(half_heading)])
        q[:3], q[3:7] = random.uniform(LOWEST, HIGHEST), turn / ops.norm(turn)
        v[:6] = random.uniform(-0.5, 0.5, 6)
        memory = {"waypoint": random.uniform(LOWEST, HIGHEST)}
        return Start(q, v, memory, act=steady_act(self._model, self._mixer.hover))

    def act(self, world: TaskWorld, action: Any) -> Any:
        lower, upper = self._model.actuator_ctrl_limits.clip(-1e9, 1e9).T
        return ops.clip(self._mixer.hover + self._mixer.gains @ action, lower, upper)

    def reward(self, world: TaskWorld) -> dict[str, Any]:
        distance = _distance(world)
        return {
            "approach": 1 - distance / 4,
            "arrival": 1 / (1 + 4 * distance),
            "level": -0.5 * (1 + gravity_direction(world)[2]),
            "calm": -0.01 * square(world.v[:3]) - square(world.v[3:6] * [0.07, 0.07, 0.2]),
            "jerk": -0.05 * square(world.action - world.previous_action),
        }

    def terminated(self, world: TaskWorld) -> Any:
        """The drone is about to hit the ground, has turned over, or has flown off."""
        is_inverted = gravity_direction(world)[2] > 0.5
        return (world.q[2] < CRASH_HEIGHT) | is_inverted | (_distance(world) > LOST)

    def metrics(self, world: TaskWorld) -> dict[str, Any]:
        """Each waypoint counts when its time is up. A crash misses all that are left."""
        is_due, has_crashed = _is_due(world), self.terminated(world)
        left = (self.episode_steps - world.steps + world.steps % LEG_STEPS) / LEG_STEPS
        weight = ops.where(is_due, 1, 0) + ops.where(has_crashed, left, 0)
        reached = ops.where(_distance(world) < ARRIVAL, 1, 0) * ops.where(has_crashed, 0, 1)
        return {
            "waypoints_reached": Mean(reached, weight),
            "final_distance": Mean(_distance(world), ops.where(is_due, 1, 0)),
        }

    def update(self, world: TaskWorld) -> None:
        following = world.random.uniform(LOWEST, HIGHEST)
        world.memory["waypoint"] = ops.where(_is_due(world), following, world.memory["waypoint"])

    def aim(self, q: Any, memory: Mapping[str, Any], steps: int) -> Aim | None:
        return Aim(memory["waypoint"], ARRIVAL)

    def observe(self, world: TaskWorld) -> dict[str, Any]:
        """All in the base's own axes."""
        return {
            "waypoint": in_base_axes(world, world.memory["waypoint"] - world.q[:3]),
            "velocity": in_base_axes(world, world.v[:3]),
            "angular_velocity": world.v[3:6],
            "gravity_direction": gravity_direction(world),
            "last_action": world.action,
        }

    def privileged(self, world: TaskWorld) -> dict[str, Any]:
        return {"distance": _distance(world), "leg_share": world.steps % LEG_STEPS / LEG_STEPS}

    def describe(self) -> dict[str, str]:
        model, hover = self._model, ", ".join(f"{x:.3g}" for x in self._mixer.hover)
        return {
            "robot": f"{model.name}, {model.body_mass.sum():.3g} kg, {model.nu} rotors",
            "hovering": f"at the controls {hover}",
        }

    def constants(self) -> dict[str, Any]:
        """The controls are hover + mixer @ action, clipped to their ranges."""
        names, (hover, gains) = list(self._model.actuator_names), self._mixer
        return {"actuators": names, "hover": hover.tolist(), "mixer": gains.tolist()}


def _distance(world: TaskWorld) -> Any:
    """To the waypoint, in m. It is rounded off to 3 mm at zero, so that its slope is continuous."""
    return ops.sqrt(square(world.memory["waypoint"] - world.q[:3]) + 1e-5)


def _is_due(world: TaskWorld) -> Any:
    """Whether this step is the last that the drone has for its waypoint."""
    return (world.steps % LEG_STEPS < 0.5) & (world.steps > 0)


def _mixer(model: Model) -> Mixer:
    """Invert what each control does to the level robot, so that any layout of rotors will do."""
    if model.joint_types[:1] != ("free",) or not model.nu:
        raise ModelError(f"a drone needs a free base and actuators, which {model.name!r} lacks")
    sim, q = Simulator(model, dtype="float64"), model.default_q.copy()
    q[3:7] = 1, 0, 0, 0
    lower, upper = model.actuator_ctrl_limits.T
    least = np.clip(0, lower, upper)
    nudges = np.minimum(upper - least, 1).clip(min=1e-9)
    ctrls = least + np.r_[np.zeros((1, model.nu)), np.diag(nudges)]
    state = sim.state(len(ctrls), q=q).replace(act=steady_act(model, ctrls))
    found = sim.acceleration(state, ctrls)
    # Take the acceleration of the centre of mass, since the origin also swings round it.
    found[:, :3] += np.cross(found[:, 3:6], model.body_com[model.joint_body[0]])
    idle, effects = found[0, 2:6], ((found[1:] - found[0])[:, 2:6] / nudges[:, None]).T
    if np.linalg.matrix_rank(effects, rtol=1e-6) < 4:
        raise ModelError(f"the actuators of {model.name!r} cannot lift, roll, pitch and yaw it")
    inverse = np.linalg.pinv(effects)
    # Rounding to float32 hides the last bits, in which machines' linear algebra differs.
    hover, gains = (
        x.astype("f4").astype("f8") for x in (least - inverse @ idle, inverse * AUTHORITY)
    )
    if not ((lower < hover) & (hover < upper)).all():
        raise ModelError(f"{model.name!r} cannot hover: that takes the controls {hover.round(3)}")
    return Mixer(hover, gains)


def _without_collisions(model: Model) -> Model:
    none = 0 * model.shape_group
    return dataclasses.replace(model, shape_group=none, shape_mask=none)


@functools.cache
def _quadrotor() -> Model:
    """Each rotor lifts up to 5 N, and its drag turns the frame the other way."""
    builder, dark = Builder("quadrotor"), (0.15, 0.15, 0.17)
    builder.set_fluid(density=1.2, viscosity=1.8e-5)
    builder.add_ground()
    builder.add_body("frame", position=(0, 0, 0.03), mass=0.8, inertia=(0.005, 0.005, 0.009))
    builder.add_joint("frame", "free")
    builder.add_shape("frame", "box", (0.06, 0.04, 0.03), colour=(0.9, 0.45, 0.1))
    for name, x, y in (
        ("front_left", 0.12, 0.12),
        ("rear_left", -0.12, 0.12),
        ("rear_right", -0.12, -0.12),
        ("front_right", 0.12, -0.12),
    ):
        half, hub = math.hypot(x, y) / 2, (x, y, 0.02)
        along: Any = {"position": (x / 2, y / 2, 0), "rotation": (2 * half, -y, x, 0)}
        builder.add_shape("frame", "capsule", (0.008, half), colour=dark, **along)
        builder.add_shape("frame", "cylinder", (0.08, 0.003), position=hub, colour=dark)
        builder.add_site(name, "frame", position=hub)
        wrench = (0, 0, 1, 0, 0, math.copysign(0.02, x * y))
        builder.add_actuator(site=name, name=name, axis=wrench, ctrl_limits=(0, 5))
    return builder.build()
