"""Run a task's methods on traced values, for the fragments that its kernels are made of.

A world's whole state is one row: q, v, its counters, its recent actions and the task's memory.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot import ops
from surefoot.compiler import Fragment, Mask, Precision, detach, real
from surefoot.envs.columns import Columns
from surefoot.envs.randomness import MOST_COUNTED, Random, Stream
from surefoot.envs.task import Mean, Physics, Start, Task
from surefoot.envs.view import Memory, TaskWorld
from surefoot.errors import ArgumentError
from surefoot.model import checks
from surefoot.model.parameters import parameter
from surefoot.simulation.functions import traced_inputs

MEMORY, TERM, METRIC, WEIGHT = "memory/", "reward/", "metric/", "weight/"
FORCES = ("contact_force", "actuator_force")
_LONGEST_DELAY = 16  # actions


@dataclass(frozen=True)
class TracedTask:
    """All that a task's kernels depend on."""

    joint_types: frozenset[str]
    action_size: int
    state: Columns
    observation: Columns
    privileged: Columns
    report: Columns  # what a step says besides, with no gradient
    randomised: Columns
    randomise: Fragment  # gives the randomised parameters
    begin: Fragment  # gives the first state of the episode that the counters name
    look: Fragment  # gives the observation and the privileged values of a first state
    act: Fragment  # gives the controls
    conclude: Fragment  # gives the next state, observation, privileged values, reward and report

    @staticmethod
    def of(task: Task, physics: Physics, precision: Precision) -> TracedTask:
        tracer = _Tracer(task, physics)
        steps: list[Callable[[], list[Any]]] = [
            tracer.begin, tracer.randomise, tracer.look, tracer.act, tracer.conclude
        ]  # fmt: skip
        fragments = {step.__name__: Fragment.record(step, precision) for step in steps}
        keys: list[Any] = fragments["act"].input_keys
        for source in {key.source for key in keys} & {"ctrl", *FORCES}:
            raise ArgumentError(f"act cannot read {source} before the step; keep it in the memory")
        joint_types = frozenset(physics.model.joint_types)
        members: dict[str, Any] = {**tracer.layouts, **fragments}
        return TracedTask(joint_types, tracer.action_size, **members)


class _Tracer:
    def __init__(self, task: Task, physics: Physics) -> None:
        self._task, self._model = task, physics.model
        self._period = physics.dt * physics.substeps
        self.action_size = checks.whole("action_size", task.action_size, 1)
        self._episode_steps = checks.whole("episode_steps", task.episode_steps, 1, MOST_COUNTED)
        self._delays = checks.finite("action_delay", task.action_delay, (2,)) / self._period
        if not 0 <= self._delays[0] <= self._delays[1] <= _LONGEST_DELAY:
            longest = _LONGEST_DELAY * self._period
            raise ArgumentError(f"action_delay must be a range within 0 and {longest:g} s")
        self.layouts: dict[str, Columns] = {}

    def begin(self) -> list[Any]:
        model, identity = self._model, self._identity
        start = self._task.reset(Random(identity, 0, Stream.RESET))
        if not isinstance(start, Start):
            raise ArgumentError(f"reset must return a Start, not {type(start).__name__}")
        history = max(1, math.ceil(self._delays[1] - 1e-9))
        state = {
            "q": _shaped("reset's q", model.default_q if start.q is None else start.q, (model.nq,)),
            "v": _shaped("reset's v", 0.0 if start.v is None else start.v, (model.nv,)),
            "identity": identity,
            "steps": 0.0,
            "delay": Random(identity, 0, Stream.DELAY).uniform(*self._delays.tolist()),
            "actions": np.zeros((history, self.action_size)),  # the latest first
            **{MEMORY + name: value for name, value in start.memory.items()},
        }
        return self._row("state", "reset", state)

    def randomise(self) -> list[Any]:
        values = self._task.randomise(Random(self._identity, 0, Stream.PARAMETERS))
        Columns.join("randomise", values)
        shapes = {name: getattr(self._model, name).shape for name in values if parameter(name)}
        whole = {name: _shaped(name, values[name], shape) for name, shape in shapes.items()}
        return self._row("randomised", "randomise", whole)

    def look(self) -> list[Any]:
        state = self._state
        return self._observe(self._world(state["steps"], [state["actions"][0]] * 2))

    def act(self) -> list[Any]:
        """A delay of part of a step blends the two actions on either side of it."""
        state, actions = self._state, self._actions
        world = self._world(state["steps"], actions)
        world.random = Random(self._identity, world.steps, Stream.ACT)
        action = actions[0]
        if self._delays[1] > 0:
            shares = ops.maximum(1 - abs(state["delay"] - np.arange(len(actions))), 0.0)
            action = ops.stop_gradient(shares) @ actions
        ctrl = _shaped("what act returns", self._task.act(world, action), (self._model.nu,))
        self._require_unchanged("act", world)
        return list(ctrl)

    def conclude(self) -> list[Any]:
        task, state, actions = self._task, self._state, self._actions
        world = self._world(state["steps"] + 1, actions)
        world.random = Random(self._identity, world.steps, Stream.REWARD)
        layout, terms = Columns.join("reward", task.reward(world))
        if not terms or any(shape for _, shape in layout.shapes):
            raise ArgumentError(f"reward must return single numbers, not {dict(layout.shapes)}")
        report = {
            "terminated": _as_number(task.terminated(world)),
            "timed_out": ops.where(world.steps >= self._episode_steps, 1.0, 0.0),
            **{TERM + name: term for name, term in zip(layout.slices, terms, strict=True)},
            **_weighted(task.metrics(world)),
        }
        self._require_unchanged("reward, terminated and metrics", world)

        world.random = Random(self._identity, world.steps, Stream.UPDATE)
        task.update(world)
        if _keys("update", {"q": world.q, "v": world.v}) != self._unmoved:
            raise ArgumentError("update cannot set q or v; use world.push")
        state |= {"q": world.q, "v": world.v + world.pushed, "steps": world.steps}
        state["actions"] = actions[:-1]
        for name, value in world.memory.items():
            if MEMORY + name not in state:
                raise ArgumentError(f"update sets memory[{name!r}], which reset() does not make")
            state[MEMORY + name] = _shaped(
                f"memory[{name!r}]", value, np.shape(state[MEMORY + name])
            )
        for name in ("identity", "steps", "delay"):
            state[name] = ops.stop_gradient(state[name])
        return [
            *self._row("state", "update", state),
            *self._observe(world),
            sum(terms),
            *map(detach, self._row("report", "metrics", report)),
        ]

    @property
    def _identity(self) -> Any:
        first = self._model.nq + self._model.nv
        return traced_inputs("state", (first + 4,))[first:]

    @property
    def _state(self) -> dict[str, Any]:
        layout = self.layouts["state"]
        return layout.split(traced_inputs("state", (layout.size,)))

    @property
    def _actions(self) -> Any:
        latest = ops.clip(traced_inputs("action", (1, self.action_size)), -1.0, 1.0)
        return np.concatenate([latest, self._state["actions"]])

    def _world(self, steps: Any, actions: Any) -> TaskWorld:
        world = TaskWorld(self._model)
        world.steps, world.time = detach(steps), detach(steps) * self._period
        world.action, world.previous_action = actions[0].copy(), actions[1].copy()
        world.memory = Memory(self._memory)
        return world

    @property
    def _memory(self) -> dict[str, Any]:
        state = self._state
        return {name.removeprefix(MEMORY): state[name] for name in state if name.startswith(MEMORY)}

    @property
    def _unmoved(self) -> list[Any]:
        world = TaskWorld(self._model)
        return _keys("", {"q": world.q, "v": world.v})

    def _require_unchanged(self, methods: str, world: TaskWorld) -> None:
        is_pushed = any(not isinstance(each, int) for each in world.pushed)
        if is_pushed or _keys(methods, world.memory) != _keys(methods, self._memory):
            raise ArgumentError(f"only update may push or change the memory, and not {methods}")

    def _observe(self, world: TaskWorld) -> list[Any]:
        world.random = Random(self._identity, world.steps, Stream.OBSERVE)
        seen = self._row("observation", "observe", self._task.observe(world))
        if not seen:
            raise ArgumentError("observe must return at least one number")
        return seen + self._row("privileged", "privileged", self._task.privileged(world))

    def _row(self, name: str, method: str, parts: object) -> list[Any]:
        layout, values = Columns.join(method, parts)
        if self.layouts.setdefault(name, layout) != layout:
            raise ArgumentError(f"{method} must return the same names and shapes every time")
        return values


def _keys(method: str, parts: Mapping[str, Any]) -> list[Any]:
    """The same for two sets of values only if both are the same inputs, untouched."""
    return [real(value).node.data for value in Columns.join(method, parts)[1]]


def _shaped(name: str, value: Any, shape: tuple[int, ...]) -> Any:
    """One number stands for every entry."""
    array = np.asarray(value, object)
    if array.ndim and array.shape != shape:
        raise ArgumentError(f"{name} must have shape {shape}, not {array.shape}")
    return np.broadcast_to(array, shape)


def _as_number(is_over: object) -> Any:
    if not isinstance(is_over, Mask | bool):
        raise ArgumentError("terminated must return one comparison; join several with | and &")
    return ops.where(is_over, 1.0, 0.0)


def _weighted(metrics: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(metrics, Mapping):
        raise ArgumentError(f"metrics must return a dict by name, not {type(metrics).__name__}")
    columns: dict[str, Any] = {}
    for name, metric in metrics.items():
        value, weight = metric if isinstance(metric, Mean) else (metric, 1.0)
        columns |= {METRIC + name: value, WEIGHT + name: _shaped(f"{name}'s weight", weight, ())}
    return columns
