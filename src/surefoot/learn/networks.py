"""The policy and the critic, each with the statistics that normalise its input."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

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
    """From an observation to an action between −1 and 1."""

    def __init__(self, observations: int, hidden: Sequence[int], actions: int) -> None:
        super().__init__()
        self.normaliser = Normaliser(observations)
        self.layers = _mlp([observations, *hidden, actions])

    def pre_tanh(self, observation: Tensor) -> Tensor:
        """The action before tanh, which is where trainers add their noise."""
        mean: Tensor = self.layers(self.normaliser(observation))
        return mean

    def forward(self, observation: Tensor) -> Tensor:
        return self.pre_tanh(observation).tanh()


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
