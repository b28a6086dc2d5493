"""Tasks, and their adapters. Importing this registers the built-in tasks with Gymnasium."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import gymnasium

from surefoot.envs.ground import ground_height
from surefoot.envs.randomness import Random
from surefoot.envs.registry import BUILT_IN, REGISTERED, TaskName, make_task
from surefoot.envs.task import Mean, Physics, Start, Task
from surefoot.envs.view import TaskWorld
from surefoot.errors import needs_extra

if TYPE_CHECKING:
    from surefoot.envs.adapters.sb3_env import TaskVecEnv
    from surefoot.envs.adapters.torch_env import TorchEnv

__all__ = [
    "Mean", "Physics", "Random", "Start", "Task", "TaskWorld", "ground_height", "make_sb3",
    "make_task", "make_torch", "register",
]  # fmt: skip


def register(id: str, task: str | type[Task], **options: Any) -> None:
    """Make a task available to `gymnasium.make`, `make_vec`, and all here that takes a task.

    `options` are the task's, and become its defaults under this id.
    """
    REGISTERED[id] = task, options
    gymnasium.register(
        id,
        entry_point="surefoot.envs.adapters.gymnasium_env:TaskEnv",
        vector_entry_point="surefoot.envs.adapters.gymnasium_env:TaskVectorEnv",
        kwargs={"task": task, **options},
    )


def make_sb3(id: TaskName, num_envs: int, **options: Any) -> TaskVecEnv:
    """A native `VecEnv` for Stable-Baselines3."""
    with needs_extra("make_sb3", "sb3"):
        from surefoot.envs.adapters.sb3_env import TaskVecEnv
    return TaskVecEnv(id, num_envs, **options)


def make_torch(id: TaskName, num_envs: int, **options: Any) -> TorchEnv:
    """An environment on PyTorch's tensors, whose steps are differentiable."""
    with needs_extra("make_torch", "torch"):
        from surefoot.envs.adapters.torch_env import TorchEnv
    return TorchEnv(id, num_envs, **options)


for _each in BUILT_IN.values():
    register(_each.id, _each.path)
