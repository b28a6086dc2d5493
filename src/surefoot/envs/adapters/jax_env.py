"""A task as pure functions of JAX's arrays, in the form that Brax and MuJoCo Playground use."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from surefoot import checks
from surefoot.envs.adapters.jax_seeds import seed_halves
from surefoot.envs.adapters.jax_task import TaskRestart, TaskStep
from surefoot.envs.batch import Batch
from surefoot.envs.kernels import Worlds
from surefoot.envs.registry import TaskName
from surefoot.envs.tracing import MEMORY
from surefoot.errors import ArgumentError
from surefoot.simulation import arrays
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.bridges.jax_function import require_precision
from surefoot.simulation.bridges.jax_primitive import call
from surefoot.simulation.state import MOTION


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class EnvState:
    """The state of one environment, as a pytree. A batch has more axes in front of every array.

    Attributes:
        data: All that the next step reads. `JaxEnv.unpack` names its parts.
        obs: (observation_size,), or a dict if the task observes by name.
        reward: That of the last step.
        done: 1.0 if the last step ended an episode, and else 0.0.
        metrics: The reward's terms as "reward/NAME" and the task's metrics as "metric/NAME".
        info: "truncation", "status", "steps", "privileged_obs", "final_obs" and
            "final_privileged_obs". Entries that you add here or to `metrics` are passed on.
    """

    data: Worlds
    obs: Any
    reward: jax.Array
    done: jax.Array
    metrics: dict[str, Any]
    info: dict[str, Any]

    def replace(self, **changes: Any) -> EnvState:
        """Copy the state, with the fields in `changes`."""
        return dataclasses.replace(self, **changes)


class JaxEnv:
    """A stateless environment, whose methods work under `jit`, `vmap`, `scan` and `grad`."""

    def __init__(self, task: TaskName, *, auto_reset: bool = True, **options: Any) -> None:
        self.auto_reset = checks.flag("auto_reset", auto_reset)
        if "num_envs" in options:
            raise ArgumentError("make_jax takes no num_envs; use jax.vmap, or a batch of keys")
        self._batch = Batch(task, 1, **options)
        self.runner = runner = self._batch.runner
        require_precision(runner.engine)
        self.task, self.dt = runner.task, runner.period
        self.action_size = runner.traced.action_size
        self.privileged_size = runner.traced.privileged.size
        self.observation_size: int | dict[str, tuple[int, ...]] = (
            dict(self._batch.parts.shapes)
            if self.task.observes_by_name
            else runner.traced.observation.size
        )
        self._restart, self._step = TaskRestart.of(runner), TaskStep.of(runner)

    @property
    def unwrapped(self) -> JaxEnv:
        """The environment itself, for wrappers that look for it."""
        return self

    def reset(self, key: AnyArray) -> EnvState:
        """Start the first episode of a key.

        Args:
            key: A key of `jax.random`, or an array of them for a batch. `jax.random.key(s)` gives
                the episodes that the other adapters' first world has with the seed s.

        Returns:
            The first state.
        """
        traced, dtype, words = self.runner.traced, self.runner.engine.dtype, _words(key)
        batch, count = words.shape[:-1], math.prod(words.shape[:-1])
        identity = jnp.concatenate(
            [
                seed_halves(words.reshape(count, 2)).astype(dtype),
                np.tile(np.array([self._batch.first_world, -1], dtype), (count, 1)),
            ],
            axis=1,
        )
        blank = {n: jnp.zeros((count, traced.results[n].size), dtype) for n in Worlds._fields}
        blank["state"] = blank["state"].at[:, traced.state.slices["identity"]].set(identity)
        first = call(self._restart, blank | {"marks": np.ones(count, dtype)})
        worlds = Worlds(**_with_batch(first, batch))
        zero, report = jnp.zeros(batch, dtype), jnp.zeros((*batch, traced.report.size), dtype)
        info = self._info(worlds, worlds, zero, zero)
        return EnvState(worlds, self._obs(worlds), zero, zero, self._batch.reported(report), info)

    def step(self, state: EnvState, action: AnyArray) -> EnvState:
        """Take one action. Gradients flow back to the start of the episode.

        Args:
            state: From `reset` or `step`.
            action: (action_size,), with the state's batch axes in front. It is clipped to ±1.

        Returns:
            The next state. If `done` is 1, then with `auto_reset` its `obs` and `data` are the
            first of the next episode, and all else is of the step that ended the last.
        """
        batch, action = self._batch_shape(state), arrays.as_array("action", action)
        arrays.library_of([state.data.state, action])  # which refuses a tensor
        arrays.require_shape("action", action, (*batch, self.action_size))
        given = state.data._asdict() | {"action": action}
        found = call(self._step, _without_batch(given, batch))
        done = jnp.maximum(found["terminated"], found["truncated"])
        following = final = {name: found[name] for name in Worlds._fields}
        if self.auto_reset:
            fresh = call(self._restart, final | {"marks": done})
            following = {n: jnp.where(done[:, None] > 0, fresh[n], x) for n, x in final.items()}
        worlds, last = (Worlds(**_with_batch(each, batch)) for each in (following, final))
        found = _with_batch(found, batch)
        truncation = found["truncated"] * (1 - found["terminated"])
        return state.replace(
            data=worlds,
            obs=self._obs(worlds),
            reward=found["reward"][..., 0],
            done=done.reshape(batch),
            metrics=state.metrics | self._batch.reported(found["report"]),
            info=state.info | self._info(worlds, last, truncation, found["status"]),
        )

    def unpack(self, state: EnvState) -> dict[str, jax.Array]:
        """Name the parts of a state's `data`, differentiably.

        Args:
            state: From `reset` or `step`.

        Returns:
            "q", "v", "act" if the model has any, and each entry of the memory as "memory/NAME".
        """
        self._batch_shape(state)
        parts = self.runner.traced.state.split(state.data.state)
        return {n: x for n, x in parts.items() if n in MOTION or n.startswith(MEMORY)}

    def _batch_shape(self, state: object) -> tuple[int, ...]:
        if not isinstance(state, EnvState):
            raise ArgumentError(f"state must come from reset or step, not {type(state).__name__}")
        batch = tuple(state.data.state.shape[:-1])
        for name, rows in state.data._asdict().items():
            size = self.runner.traced.results[name].size
            arrays.require_shape(f"state.data.{name} of this task", rows, (*batch, size))
        return batch

    def _obs(self, worlds: Worlds) -> Any:
        return self._batch.as_observation(worlds.observation)

    def _info(self, worlds: Worlds, last: Worlds, truncation: Any, status: Any) -> dict[str, Any]:
        steps = last.state[..., self.runner.traced.state.slices["steps"].start]
        return {
            "truncation": truncation,
            "status": status.astype(np.int32),
            "steps": jax.lax.stop_gradient(steps),
            "privileged_obs": worlds.privileged,
            "final_obs": self._obs(last),
            "final_privileged_obs": last.privileged,
        }


def _words(key: Any) -> Any:
    """64 bits for each key: those that `jax.random.key` was given, for JAX's default kind."""
    try:
        words = jax.random.key_data(key)
    except TypeError:
        raise ArgumentError(f"reset takes a key, such as jax.random.key(0), not {key!r}") from None
    checks.whole("the number of keys", math.prod(words.shape[:-1]), 1)
    if words.shape[-1] == 2:
        return words
    keys = jax.random.wrap_key_data(words) if key.dtype == np.uint32 else key
    bits = jax.vmap(lambda each: jax.random.bits(each, (2,), np.uint32))(keys.reshape(-1))
    return bits.reshape(*keys.shape, 2)


def _without_batch(named: dict[str, Any], batch: tuple[int, ...]) -> dict[str, Any]:
    """Flatten the batch axes into one axis of worlds."""
    return {name: x.reshape(math.prod(batch), x.shape[-1]) for name, x in named.items()}


def _with_batch(named: dict[str, Any], batch: tuple[int, ...]) -> dict[str, Any]:
    return {name: x.reshape((*batch, *x.shape[1:])) for name, x in named.items()}
