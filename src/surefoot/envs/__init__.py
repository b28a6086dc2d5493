"""Tasks, and their adapters. Importing this registers the built-in tasks with Gymnasium."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import gymnasium

from surefoot.envs.ground import ground_height
from surefoot.envs.randomness import Random
from surefoot.envs.registry import BUILT_IN, REGISTERED, TaskName, make_task
from surefoot.envs.tables import Table, training_progress
from surefoot.envs.task import Aim, Mean, Physics, Start, Task
from surefoot.envs.view import TaskWorld
from surefoot.errors import needs_extra

if TYPE_CHECKING:
    from surefoot.envs.adapters.jax_env import JaxEnv
    from surefoot.envs.adapters.sb3_env import TaskVecEnv
    from surefoot.envs.adapters.torch_env import TorchEnv

__all__ = [
    "Aim", "Mean", "Physics", "Random", "Start", "Table", "Task", "TaskWorld", "ground_height",
    "make_jax", "make_sb3", "make_task", "make_torch", "register", "training_progress",
]  # fmt: skip


def register(id: str, task: str | type[Task], **options: Any) -> None:
    """Make a task available to `gymnasium.make`, `make_vec`, and all here that takes a task.

    Args:
        id: Its id in Gymnasium, such as "mine/Reach-v0".
        task: A subclass of `Task`, or its place as "module:Class" or "file.py:Class".
        **options: The task's options, which become its defaults under this id.
    """
    REGISTERED[id] = task, options
    gymnasium.register(
        id,
        entry_point="surefoot.envs.adapters.gymnasium_env:TaskEnv",
        vector_entry_point="surefoot.envs.adapters.gymnasium_env:TaskVectorEnv",
        kwargs={"task": task, **options},
    )


def make_jax(id: TaskName, **options: Any) -> JaxEnv:
    """Make an environment of pure functions on JAX's arrays, as in Brax and MuJoCo Playground.

    Args:
        id: The task, as for `make_task`.
        **options: The task's options, and `auto_reset`, `soft`, `first_world`, `dtype`, `device`,
            `threads` and `max_episode_steps`.

    Returns:
        One environment, whose steps are differentiable. `jax.vmap` makes a batch of it.
    """
    with needs_extra("make_jax", "jax"):
        from surefoot.envs.adapters.jax_env import JaxEnv
    return JaxEnv(id, **options)


def make_sb3(id: TaskName, num_envs: int, **options: Any) -> TaskVecEnv:
    """Make a batch of environments for Stable-Baselines3.

    Args:
        id: The task, as for `make_task`.
        num_envs: How many worlds, up to 2²⁴.
        **options: The task's options, and `soft`, `first_world`, `dtype`, `device`, `threads`,
            `max_episode_steps` and `render_mode`.

    Returns:
        A native `VecEnv`.
    """
    with needs_extra("make_sb3", "sb3"):
        from surefoot.envs.adapters.sb3_env import TaskVecEnv
    return TaskVecEnv(id, num_envs, **options)


def make_torch(id: TaskName, num_envs: int, **options: Any) -> TorchEnv:
    """Make a batch of environments on PyTorch's tensors.

    Args:
        id: The task, as for `make_task`.
        num_envs: How many worlds, up to 2²⁴.
        **options: The task's options, and `soft`, `first_world`, `dtype`, `device`, `threads` and
            `max_episode_steps`.

    Returns:
        An environment whose steps are differentiable.
    """
    with needs_extra("make_torch", "torch"):
        from surefoot.envs.adapters.torch_env import TorchEnv
    return TorchEnv(id, num_envs, **options)


for _path in BUILT_IN.values():
    register(f"surefoot/{_path.partition(':')[2]}-v0", _path)
