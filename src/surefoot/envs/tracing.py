"""Run a task's methods on traced values, for the fragments that its kernels are made of.

A world's whole state is one row: q, v, any act, its counters, its recent actions, its memory
and the remainder of q.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surefoot import checks, ops
from surefoot.compiler import Fragment, Mask, Precision, Real, detach
from surefoot.envs.columns import Columns
from surefoot.envs.ground import Ground
from surefoot.envs.randomness import MAX_COUNTED, Random, Stream
from surefoot.envs.task import Mean, Physics, Start, Task
from surefoot.envs.view import TaskWorld
from surefoot.errors import ArgumentError
from surefoot.memory import require_memory
from surefoot.model.parameters import find_parameter
from surefoot.physics.features import Features
from surefoot.physics.layout import Layout
from surefoot.simulation.functions import TRACED_BYTES, traced_inputs
from surefoot.simulation.outputs import Named

# The prefixes of columns' names: in the state, and then in the report.
MEMORY, TERM, METRIC, WEIGHT = "memory/", "reward/", "metric/", "weight/"
# The means over the last step that a task can read, each with the output that computes it.
FORCES = {name: name for name in ("contact_force", "contact_torque", "actuator_force")}
FORCES["sensor_means"] = "sensors"
_MAX_DELAY = 16  # actions


@dataclass(frozen=True)
class TracedTask:
    """All that a task's kernels depend on."""

    features: Features
    action_size: int
    soil_columns: range  # of the state
    state: Columns
    observation: Columns
    privileged: Columns
    report: Columns  # the episode's endings, the reward's terms and the metrics, with no gradient
    randomised: Columns
    randomise: Fragment  # gives the randomised parameters
    reset: Fragment  # gives the first state of the episode that the counters name
    first_observation: Fragment  # gives the observation and the privileged values of that state
    act: Fragment  # gives the controls
    after_step: Fragment  # gives the next state, observation, privileged values, reward and report

    @property
    def results(self) -> dict[str, Columns]:
        """The arrays that `after_step` fills, in order."""
        first = {name: getattr(self, name) for name in ("state", "observation", "privileged")}
        return first | {"reward": Columns((("reward", ()),)), "report": self.report}

    @cached_property
    def result_names(self) -> list[tuple[str, str]]:
        """The array and the part that each of `after_step`'s values belongs to."""
        return [(name, part) for name, layout in self.results.items() for part in layout.names]

    @staticmethod
    def of(task: Task, physics: Physics, precision: Precision, max_steps: int) -> TracedTask:
        tracer = _Tracer(task, physics, max_steps)
        model, ground = physics.model, Ground(physics.model)
        # The ground depends on what `randomise` gives, so that method cannot read it.
        fragments = {"randomise": Fragment.record(tracer.randomise, precision)}
        with ground.in_use():
            for name in ("reset", "first_observation", "act", "after_step"):
                fragments[name] = Fragment.record(getattr(tracer, name), precision)
        randomised = tracer.layouts["randomised"].slices
        ground.require_unmoved(randomised)
        keys: list[Any] = fragments["act"].input_keys
        for source in {key.source for key in keys} & {"ctrl", *FORCES}:
            raise ArgumentError(f"act cannot read {source} before the step; keep it in the memory")
        features = Features.of(Layout(model, randomised))
        for output in (key.of for key in keys if key.source == "output"):
            if output.type.observes(features.sensor_types):
                raise ArgumentError(
                    f"act cannot measure {output.kind}, which depends on the controls"
                )
        members: dict[str, Any] = {**tracer.layouts, **fragments}
        end = model.nq + model.nv + model.na
        soil_columns = range(end - model.nsoil_state, end)
        return TracedTask(features, tracer.action_size, soil_columns, **members)


class _Tracer:
    """Its public methods are the fragments of a `TracedTask`. They also fill `layouts`."""

    def __init__(self, task: Task, physics: Physics, max_steps: int) -> None:
        self._task, self._model = task, physics.model
        self._period = physics.dt * physics.substeps
        self._act_shape = (self._model.na - self._model.nsoil_state,)  # without the soil's entries
        self.action_size = checks.whole("action_size", task.action_size, 1)
        require_memory(f"action_size={self.action_size:,}", 10 * TRACED_BYTES * self.action_size)
        own_steps = checks.whole("episode_steps", task.episode_steps, 1, MAX_COUNTED)
        self._episode_steps = min(own_steps, max_steps)
        self._delays = checks.finite("action_delay", task.action_delay, (2,)) / self._period
        if not 0 <= self._delays[0] <= self._delays[1] <= _MAX_DELAY:
            longest = _MAX_DELAY * self._period
            raise ArgumentError(f"action_delay must be a range within 0 and {longest:g} s")
        self.layouts: dict[str, Columns] = {}

    def reset(self) -> list[Any]:
        model, identity = self._model, self._identity
        start = self._task.reset(Random(identity, 0, Stream.RESET))
        if not isinstance(start, Start):
            raise ArgumentError(f"reset must return a Start, not {type(start).__name__}")
        act = _shaped("reset's act", 0.0 if start.act is None else start.act, self._act_shape)
        history = max(1, math.ceil(self._delays[1] - 1e-9))
        state = {
            "q": _shaped("reset's q", model.default_q if start.q is None else start.q, (model.nq,)),
            "v": _shaped("reset's v", 0.0 if start.v is None else start.v, (model.nv,)),
            **({"act": self._with_soil(act)} if model.na else {}),
            "identity": identity,
            "steps": 0.0,
            "delay": Random(identity, 0, Stream.DELAY).uniform(*self._delays.tolist()),
            "actions": np.zeros((history, self.action_size)),  # the latest first
            **{MEMORY + name: value for name, value in start.memory.items()},
            "q_remainder": np.zeros(model.nq),
        }
        return self._row("state", "reset", state)

    def randomise(self) -> list[Any]:
        values = self._task.randomise(Random(self._identity, 0, Stream.PARAMETERS))
        Columns.join("randomise", values)  # only to refuse what is no dict by name
        shapes = {name: getattr(self._model, name).shape for name in values if find_parameter(name)}
        whole = {name: _shaped(name, values[name], shape) for name, shape in shapes.items()}
        return self._row("randomised", "randomise", whole)

    def first_observation(self) -> list[Any]:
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
        ctrl = _read_only(self._task.act, world, action)
        return list(_shaped("what act returns", ctrl, (self._model.nu,)))

    def after_step(self) -> list[Any]:
        task, state, actions = self._task, self._state, self._actions
        world = self._world(state["steps"] + 1, actions)
        world.random = Random(self._identity, world.steps, Stream.REWARD)
        layout, terms = Columns.join("reward", _read_only(task.reward, world))
        if not terms or any(shape for _, shape in layout.shapes):
            raise ArgumentError(f"reward must return single numbers, not {dict(layout.shapes)}")
        is_over = _as_number("terminated", _read_only(task.terminated, world))
        is_cut = _as_number("truncated", _read_only(task.truncated, world))
        report = {
            "terminated": is_over,
            "timed_out": ops.where(world.steps >= self._episode_steps, 1.0, is_cut),
            **{TERM + name: term for name, term in zip(layout.slices, terms, strict=True)},
            **_weighted(_read_only(task.metrics, world)),
        }

        world.random = Random(self._identity, world.steps, Stream.UPDATE)
        before = _values(world.q, world.v)
        task.update(world)
        if not _are_same(before, _values(world.q, world.v)):
            raise ArgumentError("update cannot set q or v; use world.push")
        state |= {"q": world.q, "v": world.v + world.pushed, "steps": world.steps}
        state["actions"] = actions[:-1]
        state["q_remainder"] = traced_inputs("q_remainder", (self._model.nq,))
        if self._model.na:
            state["act"] = self._with_soil(traced_inputs("act", self._act_shape))
        for name, value in world.memory.items():
            if (column := MEMORY + name) not in state:
                raise ArgumentError(f"update sets memory[{name!r}], which reset() does not make")
            state[column] = _shaped(f"memory[{name!r}]", value, np.shape(state[column]))
        for name in ("identity", "steps", "delay", "q_remainder"):
            state[name] = ops.stop_gradient(state[name])
        return [
            *self._row("state", "update", state),
            *self._observe(world),
            sum(terms),
            *map(detach, self._row("report", "metrics", report)),
        ]

    def _with_soil(self, act: Any) -> Any:
        """Zeros hold the place of the soil's many entries, which the kernels fill in a loop."""
        return np.concatenate([act, np.zeros(self._model.nsoil_state)])

    @property
    def _identity(self) -> Any:
        """What keys the random numbers: the seed's two halves, the world and the episode."""
        first = self._model.nq + self._model.nv + self._model.na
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
        world.period = self._period
        world.action, world.previous_action = actions[0].copy(), actions[1].copy()
        state = self._state
        memory = {n.removeprefix(MEMORY): state[n] for n in state if n.startswith(MEMORY)}
        world.memory = Named("entry of memory", memory, ", and reset() makes them")
        return world

    def _observe(self, world: TaskWorld) -> list[Any]:
        world.random = Random(self._identity, world.steps, Stream.OBSERVE)
        seen = self._row("observation", "observe", _read_only(self._task.observe, world))
        if not seen:
            raise ArgumentError("observe must return at least one number")
        privileged = _read_only(self._task.privileged, world)
        return seen + self._row("privileged", "privileged", privileged)

    def _row(self, name: str, method: str, parts: object) -> list[Any]:
        """Flatten what `method` returned, and keep its layout as `layouts[name]`."""
        layout, values = Columns.join(method, parts)
        if self.layouts.setdefault(name, layout) != layout:
            raise ArgumentError(f"{method} must return the same names and shapes every time")
        return values


def _read_only(method: Callable[..., Any], world: TaskWorld, *more: Any) -> Any:
    """Call one of the task's methods, and refuse any change to the world, which would be lost."""
    before = _values(world.q, world.v, world.pushed, *world.memory.values())
    result = method(world, *more)
    if not _are_same(before, _values(world.q, world.v, world.pushed, *world.memory.values())):
        raise ArgumentError("only update may push or change the memory, and none may set q or v")
    return result


def _values(*parts: Any) -> list[Any]:
    return [value for part in parts for value in np.asarray(part, object).flat]


def _are_same(before: list[Any], after: list[Any]) -> bool:
    """Traced values are the same only as objects."""
    return len(before) == len(after) and all(
        a is b or (not isinstance(a, Real) and not isinstance(b, Real) and a == b)
        for a, b in zip(before, after, strict=True)
    )


def _shaped(name: str, value: Any, shape: tuple[int, ...]) -> Any:
    """An array of this shape, for which one number stands for every entry."""
    array = np.asarray(value, object)
    if array.ndim and array.shape != shape:
        raise ArgumentError(f"{name} must have shape {shape}, not {array.shape}")
    return np.broadcast_to(array, shape)


def _as_number(method: str, is_over: object) -> Any:
    if not isinstance(is_over, Mask | bool):
        raise ArgumentError(f"{method} must return one comparison; join several with | and &")
    return ops.where(is_over, 1.0, 0.0)


def _weighted(metrics: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(metrics, Mapping):
        raise ArgumentError(f"metrics must return a dict by name, not {type(metrics).__name__}")
    columns: dict[str, Any] = {}
    for name, metric in metrics.items():
        value, weight = metric if isinstance(metric, Mean) else (metric, 1.0)
        columns |= {METRIC + name: value, WEIGHT + name: _shaped(f"{name}'s weight", weight, ())}
    return columns
