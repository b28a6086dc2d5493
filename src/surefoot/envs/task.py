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
from surefoot.simulation.queries.pictures import Camera


class Physics(NamedTuple):
    """A task's model, and how it is stepped.

    Attributes:
        model: The robot and its scene.
        dt: The length of a step, in s.
        substeps: How many steps an action lasts.
        creep_speed: The slip at which friction is 71% of its bound, in m/s or rad/s.
        softness: Divides the stiffness of contacts and stops.
    """

    model: Model
    dt: float = 0.005
    substeps: int = 4
    creep_speed: float = CREEP_SPEED
    softness: float = 1.0


class Start(NamedTuple):
    """The first state of an episode. Its values may be traced.

    Attributes:
        q: Positions, (nq,), in m and rad. None is the default pose.
        v: Velocities, (nv,), in m/s and rad/s. None is rest.
        memory: The numbers and arrays that the task keeps from step to step, by name.
        act: The actuators' states: (na,), less any soil's entries. None is all zeros.
    """

    q: Any = None
    v: Any = None
    memory: Mapping[str, Any] = {}
    act: Any = None


class Mean(NamedTuple):
    """A metric that counts only in some steps.

    Attributes:
        value: A number or a vector.
        weight: One number: how much this step counts in the mean, or 0 to leave it out.
    """

    value: Any
    weight: Any


class Aim(NamedTuple):
    """What a task aims at, for the viewer to draw. Its values are plain numbers.

    Attributes:
        position: (3,), in m, in the world's frame: a waypoint or a goal, which is drawn as a ball.
        radius: Of that ball, in m.
        rotation: (4,): a quaternion (w, x, y, z), which is drawn as axes in place of the ball.
        q: (nq,): a reference pose. The bodies that it would move are drawn there, as ghosts.
    """

    position: Any = None
    radius: float = 0.05
    rotation: Any = None
    q: Any = None


class Task(ABC):
    """The rules of an environment. Make a subclass a dataclass, and its fields are its options.

    Each method that takes `random` or `world` is run once, on traced values, and compiled. A step
    calls `act`, simulates, and then calls `reward`, `terminated`, `truncated`, `metrics`, `update`,
    `observe` and `privileged`.

    Attributes:
        episode_steps: After how many actions an episode is truncated, up to 2²⁴.
        action_delay: The range, in s, from which each episode draws how late its actions are.
        observes_by_name: Whether Gymnasium and Stable-Baselines3 get the observation as a dict, and
            not as one vector.
        camera: The view for `render` and videos, or the name of one of the model's cameras.
        termination_metric: What an evaluation calls the share of the episodes that terminate.
        trainer: The one to use unless another is asked for.
        training: Settings that suit the task, by trainer, such as {"shac": {"horizon": 32}}.
        policy_ignores: The parts of the observation that a trainer shows to its critic, and not to
            its policy.
    """

    episode_steps: int = 1000
    action_delay: tuple[float, float] = (0.0, 0.0)
    observes_by_name: ClassVar[bool] = False
    camera: ClassVar[Camera | str] = Camera()
    termination_metric: ClassVar[str] = "termination_rate"
    trainer: ClassVar[str] = "shac"
    training: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    policy_ignores: ClassVar[tuple[str, ...]] = ()

    @property
    def is_symmetric(self) -> bool:
        """Whether the trainers keep the policy symmetric. They do if the task defines `mirror`."""
        return type(self).mirror is not Task.mirror

    @abstractmethod
    def physics(self) -> Physics:
        """Choose what is simulated.

        Returns:
            The model and its step.
        """

    def soft_physics(self) -> Physics:
        """Choose what the trainers simulate, which may be smoother or cheaper.

        Returns:
            A model and a step with the joints, actuators and control period of `physics`, which is
            the default.
        """
        return self.physics()

    @property
    def action_size(self) -> int:
        """How many numbers an action has. The default is the number of actuators."""
        return self.physics().model.nu

    def randomise(self, random: Random) -> Mapping[str, Any]:
        """Draw the model's parameters for one episode.

        Args:
            random: The episode's random numbers.

        Returns:
            Values by the parameters' names, each in its parameter's shape and unit, or one number.
        """
        return {}

    @abstractmethod
    def reset(self, random: Random) -> Start:
        """Start an episode.

        Args:
            random: The episode's random numbers.

        Returns:
            Its first state, and the first values of the memory.
        """

    def act(self, world: TaskWorld, action: Any) -> Any:
        """Turn an action into the actuators' controls. The default passes it on as it is.

        Args:
            world: The world before the step. Its controls and forces cannot be read.
            action: (action_size,), between −1 and 1, and already delayed.

        Returns:
            (nu,), in each actuator's own unit.
        """
        return action

    @abstractmethod
    def reward(self, world: TaskWorld) -> Mapping[str, Any]:
        """Score a step.

        Args:
            world: The world after the step.

        Returns:
            Single numbers by name, whose sum is the reward.
        """

    def terminated(self, world: TaskWorld) -> Any:
        """Say whether the episode is over for good. By default it never is.

        Args:
            world: The world after the step.

        Returns:
            One comparison. Join several with | and &.
        """
        return False

    def truncated(self, world: TaskWorld) -> Any:
        """Say whether the episode must stop early, though it has not failed.

        Args:
            world: The world after the step.

        Returns:
            One comparison. Join several with | and &.
        """
        return False

    def metrics(self, world: TaskWorld) -> Mapping[str, Any]:
        """Measure what an evaluation averages.

        Args:
            world: The world after the step.

        Returns:
            Numbers, vectors or `Mean`s by name.
        """
        return {}

    def update(self, world: TaskWorld) -> None:  # noqa: B027
        """Change `world.memory`, or call `world.push`. No other method may.

        Args:
            world: The world after the step.
        """

    @abstractmethod
    def observe(self, world: TaskWorld) -> Mapping[str, Any]:
        """Say what the policy sees.

        Args:
            world: The world after the step, or after a reset.

        Returns:
            Numbers and arrays by name, which are joined in this order.
        """

    def privileged(self, world: TaskWorld) -> Mapping[str, Any]:
        """Say what a critic sees besides the observation.

        Args:
            world: The world after the step, or after a reset.

        Returns:
            Numbers and arrays by name, which are joined in this order.
        """
        return {}

    def mirror(self, name: str, values: Any) -> Any:
        """Swap left and right.

        Args:
            name: That of a part of the observation or of the privileged values, or "action".
            values: The part, as plain numbers.

        Returns:
            What it would be in the mirror image of the world: the same numbers, in another order
            or with other signs.
        """
        return values

    def aim(self, q: Any, memory: Mapping[str, Any], steps: int) -> Aim | None:
        """Say what the viewer draws as the task's goal. It is not traced, and training ignores it.

        Args:
            q: One world's positions, (nq,), in m and rad.
            memory: That world's memory, as plain numbers.
            steps: How many actions its episode has taken.

        Returns:
            The aim. The default is None.
        """
        return None

    def for_training(self) -> Task:
        """Choose the task that the trainers run.

        Returns:
            A task with the same observation and action. The default is this one.
        """
        return self

    def for_evaluation(self) -> Task:
        """Choose the task that an evaluation scores.

        Returns:
            A task with the same observation and action. The default is this one.
        """
        return self

    def describe(self) -> Mapping[str, str]:
        """Say what a user should know of the task's choices.

        Returns:
            Lines of text by label, for printing.
        """
        return {}

    def constants(self) -> Mapping[str, Any]:
        """Give the exact values that a robot needs to run an exported policy.

        Returns:
            Values by name that can be written as JSON.
        """
        return {}

    def options(self) -> dict[str, Any]:
        """Give the arguments that make this task again. The default is a dataclass's fields.

        Returns:
            Plain values, paths, models, terrains and containers, by name.
        """
        fields: Any = dataclasses.fields(self) if dataclasses.is_dataclass(self) else ()
        return {field.name: getattr(self, field.name) for field in fields if field.init}
