"""`Batch`: the present state of a task's worlds. Each adapter is built on one."""

import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot import checks, tensors
from surefoot.envs.columns import Columns
from surefoot.envs.randomness import MAX_COUNTED
from surefoot.envs.registry import TaskName, make_task
from surefoot.envs.runner import Runner, Transition, Worlds
from surefoot.envs.tracing import METRIC, TERM
from surefoot.errors import ArgumentError, SurefootError
from surefoot.memory import require_memory
from surefoot.simulation import arrays
from surefoot.simulation.devices import find_device
from surefoot.simulation.entry import entry_point

_RUNNER_OPTIONS = ("soft", "dtype", "device", "threads", "max_episode_steps")


class Batch:
    @entry_point
    def __init__(self, task: TaskName, count: int, first_world: int = 0, **options: Any) -> None:
        """`options` are the task's and the runner's."""
        self.count = checks.whole("num_envs", count, 1, MAX_COUNTED)
        self.first_world = checks.whole("first_world", first_world, 0, MAX_COUNTED - count)
        own = {name: options.pop(name) for name in _RUNNER_OPTIONS if name in options}
        self.runner = Runner(make_task(task, **options), **own)
        # Room for the worlds before and after a step, a reset's float64 copy and adapters' spaces.
        numbers = len(self.runner.traced.result_names)
        require_memory(f"num_envs={count:,}", count * (24 * numbers + 256))
        self._worlds: Worlds | None = None
        # The layout of an observation by name, in which a single number has the shape (1,).
        shapes = self.runner.traced.observation.shapes
        self.parts = Columns(tuple((name, shape or (1,)) for name, shape in shapes))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_worlds": self._worlds and [*map(np.asarray, self._worlds)]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        find_device(self.runner.engine.device)  # this may be another machine
        self._worlds = self._worlds and Worlds(*map(self.runner.engine.put, self._worlds))

    @property
    def worlds(self) -> Worlds:
        if self._worlds is None:
            raise SurefootError("call reset before step or render")
        return self._worlds

    @worlds.setter
    def worlds(self, worlds: Worlds) -> None:
        self._worlds = worlds

    def observation(self, worlds: int | slice = slice(None)) -> Any:
        """A copy of one world's observation or of all, which the caller may change."""
        return self.as_observation(np.array(np.asarray(self.worlds.observation)[worlds]))

    def as_observation(self, rows: Any) -> Any:
        """The rows as they are, or as a dict if the task observes by name."""
        return self.parts.split(rows) if self.runner.task.observes_by_name else rows

    @entry_point
    def picture(self, world: int) -> NDArray[np.uint8]:
        return self.runner.render(self.worlds, world)

    def pictures(self) -> list[NDArray[np.uint8]]:
        first = self.picture(0)
        require_memory(f"a picture for each of num_envs={self.count:,}", self.count * first.nbytes)
        return [first, *map(self.picture, range(1, self.count))]

    @entry_point
    def reset(
        self, seed: int | list[int | None] | None, mask: NDArray[np.bool] | None = None
    ) -> None:
        """A seed starts from the first episode again. Without one, a world takes its next.

        A list has an entry for each world, which then counts as world 0 of that seed.
        """
        if self._worlds is None and mask is None:
            self.worlds = self._begin(seed)
            return
        worlds, chosen = self.worlds, np.ones(self.count, bool) if mask is None else mask
        is_seeded = [each is not None for each in (seed if isinstance(seed, list) else [seed])]
        if (is_new := chosen & is_seeded).any():
            pairs = zip(self._begin(seed), worlds, strict=True)
            mixed = (np.where(is_new[:, None], np.asarray(a), np.asarray(b)) for a, b in pairs)
            worlds = Worlds(*map(self.runner.engine.put, mixed))
        goes_on = chosen & ~is_new
        self.worlds = self.runner.restart(worlds, goes_on) if goes_on.any() else worlds

    def _begin(self, seed: int | list[int | None] | None) -> Worlds:
        def or_random(given: int | None) -> int:
            return secrets.randbits(64) if given is None else given

        seeds = [*map(or_random, seed)] if isinstance(seed, list) else or_random(seed)
        return self.runner.begin(self.runner.identities(seeds, self.count, self.first_world))

    def checked_mask(self, name: str, mask: Any) -> NDArray[np.bool] | None:
        if mask is None:
            return None
        tensors.require_constant(name, mask)
        mask = np.asarray(tensors.detached(name, mask))
        if mask.dtype != bool or mask.shape != (self.count,):
            raise ArgumentError(f"{name} must hold {self.count} booleans")
        return np.array(mask)

    @entry_point
    def step(self, actions: object) -> Transition:
        actions = arrays.constant("actions", actions)
        arrays.require_shape("actions", actions, (self.count, self.runner.traced.action_size))
        transition = self.runner.step(self.worlds, actions)
        self.worlds = transition.after
        return transition

    def reported(self, report: Any) -> dict[str, Any]:
        """The reward's terms as "reward/NAME" and the metrics as "metric/NAME"."""
        return self.runner.traced.report.split(report, (TERM, METRIC))
