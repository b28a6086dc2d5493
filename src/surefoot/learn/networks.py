"""The policy and the critic, each with the statistics that normalise its input."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from surefoot.errors import ArgumentError
from surefoot.learn.ranks import Ranks

_VARIANCE_EPSILON = 1e-4  # so that an input which has not varied yet is not blown up


class Normaliser(nn.Module):
    """Subtracts the running mean of its input, and divides by the standard deviation."""

    moments: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("moments", torch.zeros(3, size, dtype=torch.float64))  # Σ x⁰, x¹, x²
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def ignore(self, columns: slice) -> None:
        """Hide these columns by a scale of 0, which updates, checkpoints and exports all keep."""
        self.scale[columns] = 0

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) * self.scale

    def update(self, values: Tensor, ranks: Ranks) -> None:
        rows = values.flatten(0, -2).double()
        count = torch.full_like(self.moments[0], len(rows))
        self.moments += ranks.average(torch.stack([count, rows.sum(0), rows.square().sum(0)]))
        mean, square = self.moments[1:] / self.moments[0]
        self.mean.copy_(mean)
        scale = ((square - mean**2).clamp(min=0) + _VARIANCE_EPSILON).rsqrt()
        self.scale.copy_(scale * (self.scale != 0))


def _mlp(sizes: Sequence[int]) -> nn.Sequential:
    """The last layer starts small, so that the first outputs are near zero."""
    linear = [nn.Linear(a, b) for a, b in itertools.pairwise(sizes)]
    with torch.no_grad():
        linear[-1].weight *= 0.1
        linear[-1].bias.zero_()
    return nn.Sequential(*[part for layer in linear for part in (layer, nn.ELU())][:-1])


class Policy(nn.Module):
    """From an observation to an action between −1 and 1.

    Its memory is the last `history` − 1 observations, normalised and the latest first, and then
    the state of a gated recurrent unit of size `recurrent`. An episode starts with all zeros.
    """

    def __init__(
        self,
        observations: int,
        hidden: Sequence[int],
        actions: int,
        history: int = 1,
        recurrent: int = 0,
    ) -> None:
        super().__init__()
        self.normaliser = Normaliser(observations)
        self.layers = _mlp([history * observations + recurrent, *hidden, actions])
        self.cell = nn.GRUCell(observations, recurrent) if recurrent else None
        self.action_size, self.past_size = actions, (history - 1) * observations
        self.memory_size = self.past_size + recurrent

    def first_memory(self, *batch: int) -> Tensor:
        return self.normaliser.mean.new_zeros(*batch, self.memory_size)

    def pre_tanh(self, observation: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The action before tanh, which is where trainers add their noise, and the next memory."""
        now = self.normaliser(observation)
        if not self.memory_size:
            return self.layers(now), memory
        seen = torch.cat([now, memory[..., : self.past_size]], -1)
        memory, state = seen[..., : self.past_size], memory[..., self.past_size :]
        if self.cell is not None:
            state = self.cell(*(x.reshape(-1, x.shape[-1]) for x in (now, state))).view_as(state)
            seen, memory = torch.cat([seen, state], -1), torch.cat([memory, state], -1)
        return self.layers(seen), memory

    def step(self, observation: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The action, and the memory for the next step."""
        mean, memory = self.pre_tanh(observation, memory)
        return mean.tanh(), memory

    def forward(self, observation: Tensor) -> Tensor:
        if self.memory_size:
            raise ArgumentError(
                "this policy has a memory: start with memory = policy.first_memory(batch), and "
                "call action, memory = policy.step(observation, memory)"
            )
        return self.step(observation, self.first_memory())[0]


class Critic(nn.Module):
    """From an observation and the privileged values to the discounted sum of rewards."""

    def __init__(self, inputs: int, hidden: Sequence[int], discount: float) -> None:
        super().__init__()
        self.normaliser, self.rewards = Normaliser(inputs), Normaliser(1)
        self.layers = _mlp([inputs, *hidden, 1])
        self._effective_horizon = 1 / (1 - discount)

    def forward(self, inputs: Tensor) -> Tensor:
        """The layers predict the standardised reward per step, so rewards may have any scale."""
        per_step: Tensor = self.layers(self.normaliser(inputs))[..., 0]
        return (per_step / self.rewards.scale + self.rewards.mean) * self._effective_horizon

    def loss(self, inputs: Tensor, returns: Tensor) -> Tensor:
        error: Tensor = (self(inputs) - returns) * (self.rewards.scale / self._effective_horizon)
        return error.square().mean()
