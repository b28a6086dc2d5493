"""`Task`: what a user writes to make an environment."""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from surefoot.envs.randomness import Random
from surefoot.envs.view import TaskWorld
from surefoot.model.model import Model
from surefoot.physics.forces.laws import CREEP_SPEED
from surefoot.simulation.queries.sight import Camera


class Physics(NamedTuple):
    model: Model
    dt: float = 0.005  # s
    substeps: int = 4  # for each action
    creep_speed: float = CREEP_SPEED  # m/s: the slip at which friction is 71% of its bound
    softness: float = 1.0  # divides the stiffness of contacts and stops


class Start(NamedTuple):
    """The first state of an episode. None is the default pose, or rest."""

    q: Any = None
    v: Any = None
    memory: Mapping[str, Any] = {}  # what the task keeps from step to step


class Mean(NamedTuple):
    """A metric that counts only in some steps: those in which `weight` is not 0."""

    value: Any
    weight: Any


class Task(ABC):
    """Each method that takes `random` or `world` is run once, on traced values, and compiled.

    A step calls `act`, simulates, and then calls `reward`, `terminated`, `truncated`, `metrics`,
    `update`, `observe` and `privileged`. Make a task a dataclass, and its fields are its options.
    """

    episode_steps: int = 1000  # after which an episode is truncated
    # Each episode draws from this range, in s, by how much its actions are late.
    action_delay: tuple[float, float] = (0.0, 0.0)
    # Whether Gymnasium and Stable-Baselines3 get the observation as a dict, and not as one vector.
    observes_by_name: ClassVar[bool] = False
    camera: ClassVar[Camera] = Camera()  # for `render` and videos
    termination_metric: ClassVar[str] = "termination_rate"
    trainer: ClassVar[str] = "shac"  # the one to use unless another is asked for
    # Settings of each trainer that suit the task, such as {"shac": {"samples": 10**6}}.
    training: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    # Parts of the observation that a trainer shows to its critic, and not to its policy.
    policy_ignores: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def physics(self) -> Physics:
        """The model and its step."""

    def soft_physics(self) -> Physics:
        """What the trainers use: the same joints and control period, but smoother or cheaper."""
        return self.physics()

    @property
    def action_size(self) -> int:
        return self.physics().model.nu

    def randomise(self, random: Random) -> Mapping[str, Any]:
        """Values of the model's parameters for one episode."""
        return {}

    @abstractmethod
    def reset(self, random: Random) -> Start: ...

    def act(self, world: TaskWorld, action: Any) -> Any:
        """The actuators' controls for an action, which is between −1 and 1 and already delayed."""
        return action

    @abstractmethod
    def reward(self, world: TaskWorld) -> Mapping[str, Any]:
        """Named numbers, whose sum is the reward."""

    def terminated(self, world: TaskWorld) -> Any:
        """A comparison that holds when the episode is over for good."""
        return False

    def truncated(self, world: TaskWorld) -> Any:
        """A comparison that holds when the episode must stop early, though it has not failed."""
        return False

    def metrics(self, world: TaskWorld) -> Mapping[str, Any]:
        """Named numbers, vectors or `Mean`s, which an evaluation averages."""
        return {}

    def update(self, world: TaskWorld) -> None:  # noqa: B027
        """Change `world.memory`, or `world.push`."""

    @abstractmethod
    def observe(self, world: TaskWorld) -> Mapping[str, Any]:
        """Named numbers and vectors, which the policy sees joined in this order."""

    def privileged(self, world: TaskWorld) -> Mapping[str, Any]:
        """What a critic sees besides."""
        return {}

    def for_training(self) -> Task:
        """The task as the trainers run it, with the same observation and action."""
        return self

    def for_evaluation(self) -> Task:
        """The task as it is scored, with the same observation and action."""
        return self

    def describe(self) -> Mapping[str, str]:
        """What a user should know of the task's choices, for printing."""
        return {}

    def constants(self) -> Mapping[str, Any]:
        """The exact values that a robot needs to run an exported policy, as JSON."""
        return {}

    def options(self) -> dict[str, Any]:
        """What makes this task again: plain values, paths, models, terrains and containers."""
        fields: Any = dataclasses.fields(self) if dataclasses.is_dataclass(self) else ()
        return {field.name: getattr(self, field.name) for field in fields if field.init}
