"""Turn a cube in the palm of any hand: round and round, or to one given rotation after another."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks, ops
from surefoot.checks import Floats
from surefoot.envs.randomness import Random, random_factor
from surefoot.envs.robots.contact import lowest_points, softened
from surefoot.envs.robots.default_hand import default_hand
from surefoot.envs.robots.hand import Hand
from surefoot.envs.robots.scenes import fixed_robot, hard_material, require_objects
from surefoot.envs.tables import training_progress
from surefoot.envs.task import Aim, Mean, Physics, Start, Task
from surefoot.envs.tasks.vectors import body_point, relative_rotation, square, with_noise
from surefoot.envs.view import TaskWorld
from surefoot.errors import ArgumentError, ModelError
from surefoot.files import PathLike
from surefoot.formats.loading import Builder
from surefoot.geometry.pose import UNTURNED, multiply, turn_about
from surefoot.model.default_pose import STANDARD_GRAVITY
from surefoot.model.model import Model
from surefoot.simulation.queries.pictures import Camera
from surefoot.simulation.simulator import Simulator

PERIOD = 0.05  # s
TILT = 0.25  # rad, by which a hand whose fingers all point one way dips them
EDGE = 0.5  # of the cube, over the length of a finger
DENSITY, FRICTION = 300.0, 0.5  # of the cube; the first is in kg/m³
ACTION_RANGE = 1.0  # rad, either side of the cupped pose
SMOOTHING = 0.45  # the share of the way to an action that the servos' targets go in a step
TOP_SPEED = 1.0  # rad/s: turning faster earns little more
CYCLE_TIME = 0.8  # s, of a clock that gives the fingers a rhythm
ROTOR_TIME = 0.02  # s: the least armature of a joint, over its damping
BUMP = 0.25  # the largest random change in the cube's velocity, in units of √(g × edge)
ARRIVAL = 0.4  # rad from a goal
_DOTS = (0.8, 0.2, 0.2, 1), (0.2, 0.65, 0.3, 1), (0.2, 0.4, 0.8, 1)
UP = np.array([0.0, 0.0, 1.0])


@dataclass
class CubeSpin(Task):
    """An action is each servo's offset from the cupped pose. The palm faces up."""

    robot: PathLike | Model | None = None  # None is a hand of four fingers
    goal: str = "turn"  # anticlockwise as seen from above, or "pose"
    pose: ArrayLike | None = None  # rad, for each joint. None is worked out from their limits.
    rotation: ArrayLike = UNTURNED  # a quaternion that turns the file's palm up
    # These scale the disturbances, and 0 turns one off.
    randomisation: float = 1.0
    pushes: float = 1.0
    noise: float = 1.0
    action_delay: tuple[float, float] = (0.0, 0.02)
    episode_steps: int = 200
    missing_meshes: str = "error"  # as for `load`
    unsupported: str = "error"

    termination_metric: ClassVar = "drop_rate"
    trainer: ClassVar = "ppo"
    training: ClassVar = {
        "shac": {"samples": 2_000_000, "worlds": 64, "horizon": 16, "discount": 0.95, "noise": 0.3},
        "ppo": {
            "samples": 2_500_000,
            "worlds": 128,
            "horizon": 32,
            "discount": 0.95,
            "trace_decay": 0.85,
            "noise": 0.5,
            "divergence": 0.03,
        },
    }

    def __post_init__(self) -> None:
        checks.one_of("goal", self.goal, ("turn", "pose"))
        for name in ("randomisation", "pushes", "noise"):
            checks.non_negative(name, getattr(self, name))
        if not isinstance(self.robot, Model):
            loading = {"missing_meshes": self.missing_meshes, "unsupported": self.unsupported}
            self.robot = _scene(self.robot, self.pose, self.rotation, **loading)
            self.pose, self.rotation = None, UNTURNED  # the scene holds them now
        elif self.pose is not None or not np.array_equal(self.rotation, UNTURNED):
            raise ArgumentError("pose and rotation place a file's hand; a Model stays as it is")
        require_objects(self.robot, "spin", {"cube": "free"})
        self.hand = Hand(self.robot, len(self.robot.joint_names) - 1)
        self._edge, self._centre = 2 * self.robot.shape_size[-1, 0], self.robot.default_q[-7:-4]
        self.camera = Camera(elevation=0.8, target=tuple(self._centre), distance=7 * self._edge)  # type: ignore[misc]

    def physics(self) -> Physics:
        return Physics(self.hand.model, dt=0.005, substeps=10)

    def soft_physics(self) -> Physics:
        return Physics(self.hand.with_few_pairs(), dt=PERIOD / 4, substeps=4, creep_speed=0.002)

    def randomise(self, random: Random) -> dict[str, Any]:
        if not self.randomisation:
            return {}
        factor = partial(random_factor, random, self.randomisation)
        model = self.hand.model
        mass = model.body_mass.astype(object)
        mass[-1] *= factor(0.3)
        sizes = model.shape_size.astype(object)
        sizes[-1] *= factor(0.04)
        return {
            "shape_size": sizes,
            "body_mass": mass,
            "shape_friction": model.shape_friction * factor(0.55),
            "actuator_kp": model.actuator_kp * factor(0.15),
        }

    def reset(self, random: Random) -> Start:
        """The cube is let go just above where it rests."""
        q = self.hand.model.default_q.astype(object)
        q[:-7] += random.uniform(-0.03, 0.03, len(q) - 7)
        q[-7:-4] += self._edge * (random.uniform(-0.03, 0.03, 3) + 0.05 * UP)
        memory = {
            "phase": random.uniform(),
            "score": 0.0,
            "shaking": random.uniform(),
            "target": self.hand.rest,
        }
        if self.goal == "pose":
            memory["goal"] = _any_rotation(random)
        return Start(q, memory=memory)

    def act(self, world: TaskWorld, action: Any) -> Any:
        before = world.memory["target"]
        return before + SMOOTHING * (self.hand.rest + ACTION_RANGE * action - before)

    def reward(self, world: TaskWorld) -> dict[str, Any]:
        spin, offset = self._spin(world), (world.q[-7:-4] - self._centre) / self._edge
        terms = {
            "alive": 1.0,
            "drop": ops.where(self.terminated(world), -50.0 * _curriculum(), 0.0),
            "centring": -(1 + 2 * _curriculum()) * square(offset),
            "reach": -0.05 * square(self._tips(world) / self._edge) / len(self.hand.tips),
            "jerk": -0.3 * square(world.action - world.previous_action) / len(world.action),
            "speed": -0.02 * _curriculum() * square(world.v[:-6]) / len(world.action),
            "effort": -0.2 * square(world.action) / len(world.action),
        }
        if self.goal == "turn":
            return terms | {
                "turn": 3.0 * ops.tanh(spin[2] / TOP_SPEED),
                "wobble": -0.02 * square(spin[:2]),
            }
        error = self._error(world)
        angle = ops.sqrt(square(error) + 0.01)
        closing = spin @ ops.stop_gradient(error / angle)
        return terms | {
            "turn": 2 * ops.tanh(closing / TOP_SPEED),
            "arrival": ops.where(self._arrives(world), 5.0, 0.0),
        }

    def terminated(self, world: TaskWorld) -> Any:
        """The cube is dropped: it is over an edge's length from where it rests."""
        return square(world.q[-7:-4] - self._centre) > self._edge**2

    def metrics(self, world: TaskWorld) -> dict[str, Any]:
        """An episode's score counts once: when the cube is dropped, or when the time is up."""
        ends = ops.where(self.terminated(world) | (world.steps >= self.episode_steps), 1, 0)
        return {"turns" if self.goal == "turn" else "goals_reached": Mean(self._score(world), ends)}

    def update(self, world: TaskWorld) -> None:
        memory = world.memory
        memory["target"] = world.ctrl
        memory["score"] = ops.stop_gradient(self._score(world))
        memory["phase"] = (memory["phase"] + PERIOD / CYCLE_TIME) % 1.0
        # Engines differ most in how a finger that slides bumps the cube, so bump it all the time.
        bump = self.pushes * memory["shaking"] * _curriculum()
        speeds = math.sqrt(STANDARD_GRAVITY * self._edge) * BUMP * np.repeat([1, 1 / self._edge], 3)
        kick = bump * speeds * world.random.uniform(-1, 1, 6)
        world.push(np.r_[np.zeros(len(world.v) - 6), kick])
        if self.goal == "pose":
            fresh = _any_rotation(world.random)
            memory["goal"] = ops.where(self._arrives(world), fresh, memory["goal"])

    def aim(self, q: Any, memory: Mapping[str, Any], steps: int) -> Aim | None:
        if self.goal != "pose":
            return None
        above = self._centre + 2.5 * self._edge * UP
        return Aim(above, self._edge, memory["goal"], np.r_[q[:-7], above, memory["goal"]])

    def observe(self, world: TaskWorld) -> dict[str, Any]:
        """The joint encoders, and the cube's pose as a camera would give it."""
        angle, noise = 2 * math.pi * world.memory["phase"], self.noise
        seen = {
            "joint_position": with_noise(world, world.q[:-7], 0.01 * noise),
            "target": world.memory["target"],
            "cube_position": with_noise(world, world.q[-7:-4] - self._centre, 0.002 * noise),
            "cube_shape": with_noise(world, self._turned_shape(world), 0.03 * noise),
            "clock": np.array([ops.sin(angle), ops.cos(angle)]),
        }
        if self.goal == "pose":
            seen["goal_error"] = with_noise(world, self._error(world), 0.03 * noise)
        return seen

    def privileged(self, world: TaskWorld) -> dict[str, Any]:
        return {
            "cube_velocity": world.v[-6:-3],
            "cube_spin": self._spin(world),
            "tips": self._tips(world),
        }

    def for_evaluation(self) -> "CubeSpin":
        """The hand and the cube as they are in the model. Noise and delay stay."""
        return dataclasses.replace(self, randomisation=0.0, pushes=0.0)

    def describe(self) -> dict[str, str]:
        model = self.hand.model
        return {
            "robot": f"{model.name}, {len(self.hand.tips)} fingers, {model.nu} servos",
            "cube": f"{100 * self._edge:.1f} cm, {1000 * model.body_mass[-1]:.0f} g",
            "action": f"targets go {SMOOTHING:.0%} of the way to rest + {ACTION_RANGE} × action",
        }

    def constants(self) -> dict[str, Any]:
        return {
            "joints": list(self.hand.model.joint_names[:-1]),
            "actuators": list(self.hand.model.actuator_names),
            "rest": self.hand.rest.tolist(),
            "action_range": ACTION_RANGE,
            "smoothing": SMOOTHING,
            "cube_edge": self._edge,
            "cube_centre": self._centre.tolist(),
            "cycle_time": CYCLE_TIME,
        }

    def _spin(self, world: TaskWorld) -> Any:
        """The cube's angular velocity, in world axes."""
        return ops.rotate(world.q[-4:], world.v[-3:])

    def _tips(self, world: TaskWorld) -> Any:
        """From the cube's centre to each fingertip."""
        tips = [body_point(world, body, point) for body, point in self.hand.tips]
        return np.array(tips) - world.q[-7:-4]

    def _turned_shape(self, world: TaskWorld) -> Any:
        """Nine numbers that are the same for all 24 rotations which leave a cube as it was."""
        x, y, z = np.array([ops.rotate(world.q[-4:], axis) for axis in np.eye(3)]).T
        quartics = [x**4, y**4, z**4, x**3 * y, x * y**3, x**3 * z, x * z**3, y**3 * z, y * z**3]
        return np.array([each.sum() for each in quartics])

    def _error(self, world: TaskWorld) -> Any:
        """The rotation vector from the cube to the goal, in world axes."""
        goal = ops.stop_gradient(world.memory["goal"])
        turn = ops.rotation_vector(relative_rotation(world.q[-4:], goal))
        return ops.rotate(world.q[-4:], turn)

    def _arrives(self, world: TaskWorld) -> Any:
        return square(self._error(world)) < ARRIVAL**2

    def _score(self, world: TaskWorld) -> Any:
        """The goals reached or the whole turns made in this episode, including this step."""
        if self.goal == "pose":
            return world.memory["score"] + ops.where(self._arrives(world), 1.0, 0.0)
        return world.memory["score"] + self._spin(world)[2] * PERIOD / (2 * math.pi)


def _any_rotation(random: Random) -> Any:
    quaternion = random.normal(size=4)
    return quaternion / ops.maximum(ops.norm(quaternion), 1e-6)


def _curriculum() -> Any:
    """The strength of penalties and bumps, from 0 to 1.

    They come late, because a hand that must be careful from the start learns to keep still.
    """
    return ops.clip((training_progress() - 0.25) / 0.3, 0.0, 1.0)


def _scene(
    robot: PathLike | None, pose: ArrayLike | None, rotation: ArrayLike, **options: Any
) -> Model:
    """The cupped hand above a ground, and the cube where it comes to rest in it."""
    alone = fixed_robot(robot, default_hand, **options)

    def placed(height: float, turn: Floats) -> tuple[Builder, Hand]:
        builder = Builder(alone.name, gravity=alone.gravity, self_collision=True)
        builder.add_ground()
        builder.add_builder(alone, position=height * UP, rotation=turn)
        model = builder.build()
        return builder, Hand(model, len(model.joint_names)).cupped(pose)

    # Fingers that all point one way dip, so that the cube slides towards them.
    hand = placed(0.0, turn := checks.unit("rotation", rotation, 4))[1]
    axis = np.cross(UP, (hand.fingertips - hand.knuckles).mean(axis=0))
    if (lean := np.linalg.norm(axis)) > 0.05 * hand.finger_length:
        turn = multiply(turn_about(axis / lean, TILT), turn)
    lowest = lowest_points(placed(0.0, turn)[1].model).min()
    builder, hand = placed(hand.finger_length - lowest, turn)

    edge = EDGE * hand.finger_length
    builder.add_body("cube", mass=DENSITY * edge**3)
    builder.add_joint("cube", "free")
    material = hard_material(hand.model, FRICTION)
    builder.add_shape("cube", "box", (edge / 2,) * 3, name="cube", **material)
    builder.add_visual("cube", "box", (edge / 2,) * 3, colour=(0.9, 0.9, 0.85, 1))
    for axis, colour in zip(np.eye(3), _DOTS, strict=True):  # which show its rotation in pictures
        for place in (0.33 * edge * axis, -0.33 * edge * axis):
            builder.add_visual("cube", "sphere", 0.25 * edge, position=place, colour=colour)
    return _with_cube_at_rest(_with_rotors(builder.build()), hand, edge)


def _with_rotors(model: Model) -> Model:
    """Add armature. A geared servo's rotor outweighs its finger, but files often leave it out.

    Without it MuJoCo, which solves contact before damping, lets a finger sink in and kick.
    """
    damping, is_direct = model.joint_damping.copy(), model.actuator_dof >= 0
    np.add.at(damping, model.actuator_dof[is_direct], model.actuator_kd[is_direct])
    return model.replace(joint_armature=np.maximum(model.joint_armature, ROTOR_TIME * damping))


def _with_cube_at_rest(model: Model, hand: Hand, edge: float) -> Model:
    """Let the cube settle from several heights, and keep the end nearest to the hand's hollow.

    The cube may start inside the fingers, so at first its contact is very soft.
    """
    hollow = np.mean([*hand.fingertips, *hand.knuckles], axis=0)
    ends = np.tile(np.r_[hand.model.default_q, hollow, 1, 0, 0, 0], (8, 1))
    ends[:, -5] += edge * np.linspace(0.1, 0.8, len(ends))
    soft = softened(model, stiffness=100 * model.body_mass[-1] / edge, dissipation=100.0)
    for stage in (soft, model):
        sim = Simulator(stage, dt=0.005, dtype="float64", on_failure="flag")
        ends = sim.step(sim.state(q=ends), hand.rest, 150).q
    distances = np.linalg.norm(ends[:, -7:-4] - hollow, axis=1)
    if distances.min() > edge:
        raise ModelError(
            f"a cube of {100 * edge:.1f} cm falls out of {model.name!r}; turn its palm up with the "
            "option rotation, or cup its fingers with pose"
        )
    return dataclasses.replace(model, default_q=ends[distances.argmin()])
