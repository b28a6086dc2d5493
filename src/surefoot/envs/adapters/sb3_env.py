"""A task as a native `VecEnv` of Stable-Baselines3."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from surefoot.envs.adapters.gymnasium_env import Adapter, refuse_reset_options
from surefoot.envs.registry import TaskName
from surefoot.errors import SurefootError


class TaskVecEnv(Adapter, VecEnv):
    """It reports each episode's return and length in `info["episode"]`, as `Monitor` would."""

    def __init__(
        self, task: TaskName, num_envs: int, render_mode: str | None = None, **options: Any
    ) -> None:
        spaces, metadata = self._open(task, num_envs, render_mode, options), self.metadata
        super().__init__(num_envs, *spaces)
        self.metadata = metadata  # which `VecEnv` has replaced
        self._actions: object = None
        self._returns, self._lengths = np.zeros(num_envs), np.zeros(num_envs, int)
        self._made_at = time.time()

    def reset(self) -> Any:
        given = self._options
        self._reset_options()  # they are for one reset, even if that refuses them
        for options in given:
            refuse_reset_options(options)
        self.batch.reset(self._seeds_of_worlds(self._seeds[0]))  # the first is what `seed` got
        self._reset_seeds()
        self._returns[:], self._lengths[:] = 0, 0
        return self.batch.observation()

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        step = self.batch.step(self._actions)
        rewards, dones = np.array(step.reward)[:, 0], step.terminated | step.truncated
        self._returns += rewards
        self._lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for world, reason in step.failures.items():
            infos[world] |= {"status": int(step.status[world]), "failure": reason}
        if dones.any():
            seconds = round(time.time() - self._made_at, 6)
            for world in np.flatnonzero(dones).tolist():
                total, length = float(self._returns[world]), int(self._lengths[world])
                infos[world] |= {
                    "terminal_observation": self.batch.observation(world),
                    "TimeLimit.truncated": not step.terminated[world],
                    "episode": {"r": total, "l": length, "t": seconds},
                }
            self._returns[dones], self._lengths[dones] = 0, 0
            self.batch.reset(None, dones)
        return self.batch.observation(), rewards, dones, infos

    def close(self) -> None:
        """There is no process or file to close."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise SurefootError(f"a compiled task cannot set {attr_name!r}; pass options to make_sb3")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        raise SurefootError(f"the worlds are no objects of their own, and have no {method_name!r}")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """`evaluate_policy` takes the true returns only from what counts as monitored."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[NDArray[np.uint8] | None]:
        return self.batch.pictures() if self.render_mode else [None] * self.num_envs
