"""A task on PyTorch's tensors, with gradients through every step."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from surefoot import checks
from surefoot.compiler import Cuda
from surefoot.envs.batch import Batch
from surefoot.envs.kernels import SMOOTH
from surefoot.envs.randomness import MAX_SEED
from surefoot.envs.registry import TaskName
from surefoot.envs.runner import Transition, Worlds
from surefoot.errors import ArgumentError
from surefoot.simulation import arrays
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.bridges.torch_bridge import attach
from surefoot.simulation.bridges.torch_exchange import Exchange, torch_device
from surefoot.simulation.entry import entry_point


class TorchStep(NamedTuple):
    """The result of a step. Worlds whose episodes ended have been reset.

    Attributes:
        observation: (num_envs, observation_size).
        privileged: (num_envs, privileged_size): what a critic sees besides.
        reward: (num_envs,).
        terminated: (num_envs,) booleans: whether the episode is over for good.
        truncated: (num_envs,) booleans: whether it was cut short, or its world was flagged.
        final_observation: `observation` before any reset.
        final_privileged: `privileged` before any reset.
        report: One row for each world, for `TorchEnv.info`. It has no gradient.
        failures: Why each flagged world was truncated, by its number.
    """

    observation: torch.Tensor
    privileged: torch.Tensor
    reward: torch.Tensor
    terminated: torch.Tensor
    truncated: torch.Tensor
    final_observation: torch.Tensor
    final_privileged: torch.Tensor
    report: torch.Tensor
    failures: dict[int, str]


class TorchEnv:
    """Gradients flow from each result to all earlier actions of its episode, up to `detach`."""

    def __init__(self, task: TaskName, num_envs: int, **options: Any) -> None:
        self._batch = Batch(task, num_envs, **options)
        self.runner = self._batch.runner
        self.task, self.num_envs = self.runner.task, num_envs
        self.world_numbers = self._batch.first_world + np.arange(num_envs)
        engine, traced = self.runner.engine, self.runner.traced
        self.action_size = traced.action_size
        self.observation_size = traced.observation.size
        self.privileged_size = traced.privileged.size
        gpu = engine.device if isinstance(engine.device, Cuda) else None
        self.device = torch_device(str(gpu) if gpu and gpu.platform == "gpu" else "cpu")
        self.dtype: torch.dtype = getattr(torch, engine.dtype.name)
        self._exchange = Exchange(engine, self.device, gpu)
        self._state = torch.empty(0)  # the same values as the batch's, with their history

    @entry_point
    def reset(self, seed: int | None = None, mask: AnyArray = None) -> torch.Tensor:
        """Reset some or all worlds, and `detach` them all.

        Args:
            seed: Starts again from the first episode. Without one, each world takes its next.
            mask: (num_envs,) booleans: which to reset. The default is all.

        Returns:
            The observation, (num_envs, observation_size).
        """
        with self._exchange.on_stream():
            seed = None if seed is None else checks.whole("seed", seed, 0, MAX_SEED)
            self._batch.reset(seed, self._batch.checked_mask("mask", mask))
        self.detach()
        return self.observation

    @entry_point
    def detach(self) -> None:
        """Let no gradient flow back from here. It also frees the steps before."""
        with self._exchange.on_stream():
            self._state, self.observation, self.privileged = self._tensors(self._batch.worlds)

    @entry_point
    def step(self, actions: torch.Tensor) -> TorchStep:
        """Take one action in each world, and reset those whose episodes end.

        Args:
            actions: (num_envs, action_size), on `device`. They are clipped to ±1.

        Returns:
            The step's results.
        """
        if not isinstance(actions, torch.Tensor):
            raise ArgumentError(f"actions must be a tensor, not {type(actions).__name__}")
        if actions.device != self.device:
            raise ArgumentError(f"actions are on {actions.device}, but the worlds on {self.device}")
        arrays.require_shape("actions", actions, (self.num_envs, self.action_size))
        needs_gradient = self._state.requires_grad or actions.requires_grad
        recording, exchange = needs_gradient and torch.is_grad_enabled(), self._exchange
        with exchange.on_stream():
            taken = exchange.take("actions", actions)
            step = self.runner.step(self._batch.worlds, taken, recording=recording)
            self._batch.worlds = step.after
            results = self._tensors(step.after)
            results.append(exchange.give(step.reward.reshape((len(actions),))))
            if recording:
                results = attach(results, partial(self._pull_back, step), self._state, actions)
            *now, reward = results
            _, final_observation, final_privileged = now
            if (ended := step.terminated | step.truncated).any():
                now = self._restart(now, ended)
            self._state, self.observation, self.privileged = now
            return TorchStep(
                self.observation,
                self.privileged,
                reward,
                exchange.give(step.terminated),
                exchange.give(step.truncated),
                final_observation,
                final_privileged,
                exchange.give(step.report),
                step.failures,
            )

    def set_progress(self, progress: float) -> None:
        """Move the task's curriculum. Call it only between a backward pass and the next step.

        Args:
            progress: From 0 to 1: what `training_progress` gives from now on. A change takes as
                long as many steps.
        """
        if checks.non_negative("progress", progress) > 1:
            raise ArgumentError(f"progress must be at most 1, not {progress}")
        self.runner.set_progress(float(progress))

    def info(self, report: torch.Tensor) -> dict[str, torch.Tensor]:
        """Name the columns of a step's report.

        Args:
            report: `TorchStep.report`, or several of them stacked.

        Returns:
            The reward's terms as "reward/NAME" and the metrics as "metric/NAME".
        """
        return self._batch.reported(report)

    @entry_point
    def noise(self, seed: int, number: int, steps: int) -> torch.Tensor:
        """Draw exploration noise that depends only on the seed, the round and the world.

        Args:
            seed: The run's.
            number: The round's, up to 2²⁴.
            steps: For how many actions.

        Returns:
            Standard normal numbers, (steps, num_envs, action_size).
        """
        identities = self.runner.identities(seed, self.num_envs, self._batch.first_world)
        with self._exchange.on_stream():
            noise = self._exchange.give(self.runner.noise(identities, number, steps))
        return noise[..., : self.action_size]

    @entry_point
    def snapshot(self) -> dict[str, NDArray[Any]]:
        """Copy the complete state of the worlds, for `restore`.

        Returns:
            Arrays by name, each with one row for each world.
        """
        with self._exchange.on_stream():
            return {name: np.array(rows) for name, rows in self._batch.worlds._asdict().items()}

    @entry_point
    def restore(self, snapshot: dict[str, NDArray[Any]]) -> None:
        """Bring the worlds back to an earlier state, and `detach` them.

        Args:
            snapshot: What `snapshot` returned.
        """
        given = {name: arrays.constant(name, snapshot[name]) for name in Worlds._fields}
        remainder = self.runner.traced.state.slices["q_remainder"]
        if given["state"].shape == (self.num_envs, remainder.start):  # older checkpoints lack it
            given["state"] = np.pad(given["state"], [(0, 0), (0, remainder.stop - remainder.start)])
        for name, array in given.items():
            shape = self.num_envs, getattr(self.runner.traced, name).size
            arrays.require_shape(f"the snapshot's {name}", array, shape)
        # Made contiguous: a reset writes to a copy, whose worlds must not share a broadcast row.
        rows = (np.array(array, order="C") for array in given.values())
        with self._exchange.on_stream():
            self._batch.worlds = Worlds(*map(self.runner.engine.put, rows))
        self.detach()

    def _tensors(self, worlds: Worlds) -> list[torch.Tensor]:
        """Copies, since a step reads these arrays again and a user may change a tensor."""
        return [self._exchange.give(a.copy() if isinstance(a, np.ndarray) else a) for a in worlds]

    def _restart(self, tensors: list[torch.Tensor], ended: NDArray[np.bool]) -> list[torch.Tensor]:
        self._batch.reset(None, ended)
        mask, fresh = self._exchange.give(ended[:, None]), self._tensors(self._batch.worlds)
        return [torch.where(mask, new, old) for new, old in zip(fresh, tensors, strict=True)]

    def _pull_back(self, step: Transition, *seeds: Any) -> list[torch.Tensor]:
        exchange = self._exchange
        with exchange.on_stream():
            given = {
                name: exchange.take(name, seed if seed.ndim == 2 else seed[:, None])
                for name, seed in zip(SMOOTH, seeds, strict=True)
                if seed is not None
            }
            return [exchange.give(each) for each in self.runner.pull_back(step, given)]
