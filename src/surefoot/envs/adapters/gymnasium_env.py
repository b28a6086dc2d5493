"""A task as a Gymnasium environment, alone or natively batched."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from surefoot import checks
from surefoot.envs.batch import Batch
from surefoot.envs.randomness import MAX_SEED
from surefoot.envs.registry import TaskName
from surefoot.errors import ArgumentError, SurefootError
from surefoot.physics.state import LARGEST_VALUE
from surefoot.simulation import arrays

Info = dict[str, Any]
Seed = Any  # None, a whole number, or a list or an array with either for each world

RENDER_MODES = ["rgb_array"]


class Adapter:
    """What Gymnasium's and Stable-Baselines3's environments set up alike."""

    def _open(
        self, task: TaskName, count: int, render_mode: str | None, options: Info
    ) -> tuple[Box | Dict, Box]:
        """Make the worlds, and return the spaces of one world's observation and action."""
        self.render_mode = render_mode and checks.one_of("render_mode", render_mode, RENDER_MODES)
        self.batch = Batch(task, count, **options)
        runner, dtype = self.batch.runner, self.batch.runner.engine.dtype.type
        self.task, self.dt = runner.task, runner.period
        self.metadata: Info = {"render_modes": RENDER_MODES, "render_fps": round(1 / self.dt)}

        def box(*shape: int) -> Box:  # a world is flagged before it leaves these bounds
            return Box(-LARGEST_VALUE, LARGEST_VALUE, shape, dtype)

        actions = Box(-1.0, 1.0, (runner.traced.action_size,), dtype)
        if not self.task.observes_by_name:
            return box(self.batch.parts.size), actions
        return Dict([(name, box(*shape)) for name, shape in self.batch.parts.shapes]), actions

    def _seeds_of_worlds(self, seed: Seed) -> list[int | None]:
        """By Gymnasium's convention, world number n of the seed s is world 0 of the seed s + n."""
        count = self.batch.count
        if seed is None:
            return [None] * count
        if not _is_list(seed):
            first = checks.whole("seed", seed, 0, MAX_SEED) + self.batch.first_world
            return list(range(first, first + count))
        if len(seed) != count:
            raise ArgumentError(f"a list of seeds must have {count} entries, not {len(seed)}")
        return [None if x is None else checks.whole("seed", x, 0, MAX_SEED) for x in seed]


class _GymnasiumAdapter(Adapter):
    """A world that is reset without a seed takes one from `np_random`, once for each generator."""

    if TYPE_CHECKING:  # these are Gymnasium's own
        np_random: Any
        np_random_seed: Any
        _np_random: Any
        _np_random_seed: Any

    _generator: np.random.Generator | None = None  # `np_random` at the last reset
    _unused: list[int | None]  # the seeds drawn from it, which no reset has taken yet

    def _reset(self, seed: Seed, mask: NDArray[np.bool] | None = None) -> None:
        seeds = self._seeds_of_worlds(seed)
        if self.np_random is not self._generator:
            known = self.np_random_seed  # which is −1 for a generator of the caller's own
            drawn = int(self.np_random.integers(2**63)) if known == -1 else known
            self._generator, self._unused = self.np_random, self._seeds_of_worlds(drawn)
        pairs = zip(seeds, self._unused, strict=True)
        self.batch.reset([unused if own is None else own for own, unused in pairs], mask)
        for world in range(len(seeds)) if mask is None else np.flatnonzero(mask):
            self._unused[world] = None
        if seed is not None and not _is_list(seed):
            self._np_random, self._np_random_seed = seeding.np_random(int(seed))
            self._generator = self._np_random


def _is_list(seed: Seed) -> bool:
    return isinstance(seed, Sequence) or np.ndim(seed) > 0


def refuse_reset_options(options: Info | None) -> None:
    if options:
        raise ArgumentError(f"reset does not take the options {sorted(options)}")


class TaskEnv(_GymnasiumAdapter, gymnasium.Env[Any, NDArray[Any]]):
    """One world."""

    metadata = {"render_modes": RENDER_MODES}  # noqa: RUF012  # Gymnasium reads it from the class

    def __init__(self, task: TaskName, render_mode: str | None = None, **options: Any) -> None:
        self.observation_space, self.action_space = self._open(task, 1, render_mode, options)

    def render(self) -> Any:
        return self.batch.picture(0) if self.render_mode else None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        refuse_reset_options(options)
        self._reset(seed)
        return self.batch.observation(0), {}

    def step(self, action: NDArray[Any]) -> tuple[Any, float, bool, bool, Info]:
        action = arrays.constant("action", action)
        arrays.require_shape("action", action, (self.batch.runner.traced.action_size,))
        step = self.batch.step(action[None])
        info = self.batch.reported(np.asarray(step.report)[0])
        if step.status[0]:
            info |= {"status": int(step.status[0]), "failure": step.failures[0]}
        reward = float(np.asarray(step.reward)[0, 0])
        terminated, truncated = bool(step.terminated[0]), bool(step.truncated[0])
        return self.batch.observation(0), reward, terminated, truncated, info


class TaskVectorEnv(_GymnasiumAdapter, VectorEnv[Any, NDArray[Any], NDArray[Any]]):
    """Any number of worlds, stepped by one call of one kernel."""

    def __init__(
        self,
        task: TaskName,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            names = [mode.value for mode in AutoresetMode]
            autoreset_mode = AutoresetMode(checks.one_of("autoreset_mode", autoreset_mode, names))
        spaces = self._open(task, num_envs, render_mode, options)
        self.num_envs, self.autoreset_mode = num_envs, autoreset_mode
        self.metadata["autoreset_mode"] = autoreset_mode
        self.single_observation_space, self.single_action_space = spaces
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._ended = np.zeros(num_envs, bool)  # and not yet reset

    def reset(self, *, seed: Seed = None, options: Info | None = None) -> tuple[Any, Info]:
        """`options={"reset_mask": mask}` resets only some worlds."""
        options = dict(options or {})
        mask = self.batch.checked_mask("reset_mask", options.pop("reset_mask", None))
        refuse_reset_options(options)
        self._reset(seed, mask)
        self._ended &= False if mask is None else ~mask
        return self.batch.observation(), {}

    def step(
        self, actions: NDArray[Any]
    ) -> tuple[Any, NDArray[Any], NDArray[np.bool], NDArray[np.bool], Info]:
        batch, waiting = self.batch, self._ended
        if self.autoreset_mode is AutoresetMode.DISABLED and waiting.any():
            raise SurefootError(
                f"the episodes of worlds {np.flatnonzero(waiting)[:8].tolist()} are over; "
                'call reset(options={"reset_mask": terminated | truncated})'
            )
        step, live = batch.step(actions), ~waiting
        reward = np.where(live, np.asarray(step.reward)[:, 0], 0)
        terminated, truncated = step.terminated & live, step.truncated & live
        info = _for_some(batch.reported(np.asarray(step.report)), live)
        if (flagged := (step.status != 0) & live).any():
            reasons = np.full(self.num_envs, None, object)
            for world, reason in step.failures.items():
                reasons[world] = reason
            info |= _for_some({"status": step.status, "failure": reasons}, flagged)

        self._ended = terminated | truncated
        if self.autoreset_mode is AutoresetMode.SAME_STEP and self._ended.any():
            info |= self._last_of_episode(info)
            waiting, self._ended = self._ended, np.zeros_like(waiting)
        if waiting.any():
            batch.reset(None, waiting)
        return batch.observation(), reward, terminated, truncated, info

    def render(self) -> Any:
        """A picture of each world."""
        return tuple(self.batch.pictures()) if self.render_mode else None

    def _last_of_episode(self, info: Info) -> Info:
        """Move the ended worlds' entries to "final_info", and add their "final_obs"."""
        ended = self._ended
        last = np.full(self.num_envs, None, object)
        for world in np.flatnonzero(ended).tolist():
            last[world] = self.batch.observation(world)
        final = {name: value & ended if name[0] == "_" else value for name, value in info.items()}
        staying = {name: value & ~ended for name, value in info.items() if name[0] == "_"}
        return staying | _for_some({"final_obs": last, "final_info": final}, ended)


def _for_some(values: Info, mask: NDArray[np.bool]) -> Info:
    """Gymnasium's form: "_name" says for which worlds "name" holds a value."""
    return values | {f"_{name}": mask for name in values}
