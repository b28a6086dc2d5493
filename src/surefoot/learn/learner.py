"""What the trainers share: settings, networks, optimisers and returns."""

from __future__ import annotations

import dataclasses
import hashlib
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from surefoot import checks
from surefoot.envs.adapters.torch_env import TorchEnv, TorchStep
from surefoot.errors import ArgumentError
from surefoot.learn.networks import Critic, Policy
from surefoot.learn.ranks import Ranks
from surefoot.learn.symmetry import Symmetry
from surefoot.memory import require_memory
from surefoot.runtime.records import record_size

_STAGES = 20  # of a curriculum. Each binds the kernels anew.
_STEP_BYTES = 2**13  # Python's overhead for one step's tensors, whatever the number of worlds


@dataclass(frozen=True)
class Settings:
    samples: int = 2_000_000  # the budget: actions taken, over all worlds and ranks
    worlds: int = 128
    horizon: int = 16  # actions of each world in a round, after which the networks are updated
    discount: float = 0.97
    trace_decay: float = 0.95  # λ
    learning_rate: float = 3e-3
    noise: float = 0.25  # the deviation of the exploration at first, before tanh
    epochs: int = 2  # passes over each round's samples
    minibatches: int = 4
    policy_layers: tuple[int, ...] = (128, 64)
    critic_layers: tuple[int, ...] = (64, 64)
    history: int = 1  # how many observations the policy sees, the latest among them
    recurrent: int = 0  # the size of the policy's recurrent state
    checkpoint_every: int = 50  # rounds

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        defaults, values = dataclasses.asdict(cls()), dict(given)
        for name, value in given.items():
            default = defaults[checks.one_of("setting", name, defaults)]
            if isinstance(default, tuple):
                sizes = value if isinstance(value, list | tuple) else [value]
                values[name] = tuple(checks.whole(name, size, 1, 2**16) for size in sizes)
            elif isinstance(default, int):
                is_whole = isinstance(value, float) and value.is_integer()  # such as 1e6
                least = min(default, 1)  # a setting may be 0 only if that is its default
                values[name] = checks.whole(name, int(value) if is_whole else value, least)
            else:
                values[name] = checks.non_negative(name, value)
        settings = cls(**values)
        if settings.discount >= 1 or settings.trace_decay > 1 or not settings.noise:
            raise ArgumentError(
                "discount must be below 1, trace_decay at most 1, and noise above 0"
            )
        return settings

    @property
    def rounds(self) -> int:
        """The number of rounds that it takes to reach the budget."""
        return -(-self.samples // (self.worlds * self.horizon))


class Experience(NamedTuple):
    """A round, without gradients. Each tensor is (horizon, worlds, ...)."""

    before: Tensor  # the observation, then the privileged values
    after: Tensor  # likewise, before any reset
    reward: Tensor
    terminated: Tensor
    ended: Tensor
    report: Tensor
    memory: Tensor  # the policy's, before the action
    failures: list[str]

    @staticmethod
    @torch.no_grad()
    def of(first: Tensor, steps: list[TorchStep], memories: list[Tensor]) -> Experience:
        def stacked(*names: str) -> Tensor:
            parts = [torch.stack([getattr(step, name) for step in steps]) for name in names]
            return torch.cat(parts, -1)

        return Experience(
            torch.cat([first[None], stacked("observation", "privileged")[:-1]]),
            stacked("final_observation", "final_privileged"),
            stacked("reward"),
            stacked("terminated"),
            stacked("terminated") | stacked("truncated"),
            stacked("report"),
            torch.stack(memories),
            [reason for step in steps for reason in step.failures.values()],
        )


class Learner(nn.Module, ABC):
    """A trainer. A round depends only on the seed, its number and `tensors`, so it can resume."""

    settings_type: ClassVar[type[Settings]]
    differentiates: ClassVar[bool] = False  # whether it records every substep for a backward pass
    optimisers: dict[str, torch.optim.Adam]

    def __init__(self, env: TorchEnv, settings: Settings, seed: int, ranks: Ranks) -> None:
        super().__init__()
        self.env, self.settings, self.seed, self.ranks = env, settings, seed, ranks
        if settings.minibatches > settings.horizon * env.num_envs:
            raise ArgumentError("minibatches must not exceed the samples of one rank's round")
        self._require_memory()
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            self.policy = Policy(
                env.observation_size,
                settings.policy_layers,
                env.action_size,
                settings.history,
                settings.recurrent,
            )
            inputs = env.observation_size + env.privileged_size
            self.critic = Critic(inputs, settings.critic_layers, settings.discount)
        parts = env.runner.traced.observation.slices
        for name in env.task.policy_ignores:
            checks.one_of("part in policy_ignores", name, parts)
            self.policy.normaliser.ignore(parts[name])
        self.to(env.device)
        self.memory = self.policy.first_memory(env.num_envs)
        self._symmetry = None
        if env.task.is_symmetric:
            self._symmetry = Symmetry(env.runner, self.policy, self.critic)
            self._symmetry.mirror_weights()

    def _require_memory(self) -> None:
        """Refuse networks and a round that would not fit together, naming the largest part."""
        env, settings, runner = self.env, self.settings, self.env.runner
        remembered = (settings.history - 1) * env.observation_size + settings.recurrent
        inputs = env.observation_size + env.privileged_size + remembered
        sizes, ends = {}, (inputs, env.action_size)
        sizes[f"recurrent={settings.recurrent:,}"] = 64 * 3 * settings.recurrent * inputs
        for name in ("policy_layers", "critic_layers"):
            layers = getattr(settings, name)
            weights = sum(a * b for a, b in itertools.pairwise([ends[0], *layers, ends[1]]))
            # Each has a gradient and Adam's two moments, and a checkpoint copies them four times.
            sizes[f"{name}={layers}"] = 64 * weights
        # For one sample: the step's results with their copies, and the networks' activations.
        numbers = 3 * len(runner.traced.result_names) + 8 * remembered
        numbers += 4 * sum(settings.policy_layers + settings.critic_layers) // settings.minibatches
        if self.differentiates:
            record = record_size(runner.physics.model, runner.traced.features)
            numbers += 2 * sum(settings.policy_layers) + (runner.physics.substeps + 3) * record
        on_host = env.num_envs * numbers * env.dtype.itemsize if env.device.type == "cpu" else 0
        round_ = f"a round of horizon={settings.horizon:,} in worlds={settings.worlds:,}"
        sizes[round_] = settings.horizon * (on_host + _STEP_BYTES)
        require_memory(f"training with {max(sizes, key=sizes.__getitem__)}", sum(sizes.values()))

    @abstractmethod
    def train_round(self, number: int) -> Experience:
        """Take round `number`, and learn from it."""

    def begin_round(self, number: int) -> None:
        """Tell the task its progress, and stagger the first episodes so that they end apart."""
        self.env.set_progress(_STAGES * number // self.settings.rounds / _STAGES)
        rounds = self.env.task.episode_steps // self.settings.horizon
        if 0 < number < rounds:
            self.env.reset(mask=(mask := self.env.world_numbers % rounds == number))
            self.memory[torch.from_numpy(mask)] = 0

    def explore(self, noises: Tensor) -> tuple[Experience, list[TorchStep], list[Tensor]]:
        """Roll out a round. The steps and the actions before tanh keep their gradients."""
        env, first, memory = self.env, self.critic_input(), self.memory
        steps, memories, raw_actions = [], [], []
        for noise in noises:
            memories.append(memory)
            mean, memory = self.policy.pre_tanh(env.observation, memory)
            raw_actions.append(mean + noise)
            steps.append(step := env.step(raw_actions[-1].tanh()))
            if self.policy.memory_size:
                memory = memory * ~(step.terminated | step.truncated)[:, None]
        self.memory = memory.detach()
        return Experience.of(first, steps, memories), steps, raw_actions

    def critic_input(self) -> Tensor:
        return torch.cat([self.env.observation, self.env.privileged], -1)

    @torch.no_grad()
    def returns(self, experience: Experience) -> Tensor:
        """TD(λ) returns, which bootstrap from the critic at a truncation but not a termination."""
        decay = torch.where(experience.ended, 0.0, self.settings.trace_decay)
        values = torch.where(experience.terminated, 0.0, self.critic(experience.after))
        returns, ahead = [], values[-1]
        for t in reversed(range(len(values))):
            ahead = experience.reward[t] + self.settings.discount * values[t].lerp(ahead, decay[t])
            returns.append(ahead)
        return torch.stack(returns[::-1])

    def update_normalisers(self, experience: Experience) -> None:
        seen = experience.before
        if self._symmetry:
            seen = torch.cat([seen, self._symmetry.critic_input(seen)])
        self.policy.normaliser.update(seen[..., : self.env.observation_size], self.ranks)
        self.critic.normaliser.update(seen, self.ranks)
        self.critic.rewards.update(experience.reward[..., None], self.ranks)

    def minibatches(
        self, number: int, *tensors: Tensor, whole_worlds: bool = False
    ) -> Iterator[tuple[Tensor, ...]]:
        """Minibatches of tensors that are (horizon, worlds, ...), shuffled anew for each epoch.

        They are (samples, ...), or with `whole_worlds` (horizon, some worlds, ...).
        """
        digest = hashlib.sha256(f"{self.seed} {number} {self.ranks.rank}".encode()).digest()
        generator = torch.Generator().manual_seed(int.from_bytes(digest[:7]))
        rows, axis = (tensors, 1) if whole_worlds else ([x.flatten(0, 1) for x in tensors], 0)
        count = rows[0].shape[axis]
        for _ in range(self.settings.epochs):
            order = torch.randperm(count, generator=generator).to(self.env.device)
            for chosen in order.tensor_split(min(self.settings.minibatches, count)):
                yield tuple(each.index_select(axis, chosen) for each in rows)

    def policy_minibatches(self, number: int, *tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
        """Minibatches that `replay` can take."""
        return self.minibatches(number, *tensors, whole_worlds=self.settings.recurrent > 0)

    def replay(self, inputs: Tensor, memory: Tensor, ended: Tensor) -> Tensor:
        """The policy's means before tanh, for a round's `before`, `memory` and `ended`."""
        observations = inputs[..., : self.env.observation_size]
        if not self.settings.recurrent:
            return self.policy.pre_tanh(observations, memory)[0]
        means, carried = [], memory[0]  # the later ones depend on the weights
        for observation, ends in zip(observations, ended, strict=True):
            mean, carried = self.policy.pre_tanh(observation, carried)
            means.append(mean)
            carried = carried * ~ends[:, None]
        return torch.stack(means)

    def gradient_step(self, name: str, loss: Tensor, rate: float) -> None:
        """One step of Adam, on a gradient that is averaged over the ranks and clipped to norm 1."""
        optimiser = self.optimisers[name]
        (group,) = optimiser.param_groups
        optimiser.zero_grad()
        loss.backward(inputs=group["params"])  # type: ignore[no-untyped-call]
        self.ranks.average_gradients(group["params"])
        if self._symmetry:
            self._symmetry.mirror_gradients(group["params"])
        if not nn.utils.clip_grad_norm_(group["params"], 1.0, foreach=True).isfinite():
            raise ArgumentError(
                f"the gradient of the {name} is not finite, so training has stopped with its last "
                "checkpoint whole; start in another folder with smaller rewards or learning_rate"
            )
        group["lr"] = rate
        optimiser.step()

    def tensors(self) -> dict[str, Tensor]:
        tensors = dict(self.state_dict())
        for name, optimiser in self.optimisers.items():
            for k, state in optimiser.state_dict()["state"].items():
                tensors |= {f"adam.{name}.{k}.{part}": value for part, value in state.items()}
        return tensors

    def load_tensors(self, tensors: Mapping[str, Tensor]) -> None:
        self.load_state_dict({name: tensors[name] for name in self.state_dict()})
        for name, optimiser in self.optimisers.items():
            states: dict[int, dict[str, Tensor]] = {}
            for key in (key for key in tensors if key.startswith(f"adam.{name}.")):
                k, part = key.split(".")[2:]
                states.setdefault(int(k), {})[part] = tensors[key].clone()
            optimiser.load_state_dict({**optimiser.state_dict(), "state": states})
