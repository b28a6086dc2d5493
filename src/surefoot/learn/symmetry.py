"""Mirror symmetry by tied weights, so that a symmetric policy is still a plain network.

The two halves of each hidden layer are each other's mirror image, as in van der Pol et al.,
"MDP Homomorphic Networks".
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.envs.columns import Columns
from surefoot.envs.runner import Runner
from surefoot.errors import ArgumentError
from surefoot.learn.networks import Critic, Policy


class Reflection(NamedTuple):
    """A permutation with signs, which is its own inverse."""

    order: Tensor
    signs: Tensor

    def __call__(self, values: Tensor) -> Tensor:
        return values.index_select(-1, self.order) * self.signs

    @staticmethod
    def joined(*parts: Reflection) -> Reflection:
        starts = np.cumsum([0, *(len(part.order) for part in parts)]).tolist()
        orders = [part.order + start for part, start in zip(parts, starts, strict=False)]
        return Reflection(torch.cat(orders), torch.cat([part.signs for part in parts]))

    def of_hidden(self, size: int) -> Reflection:
        """The reflection that reverses a hidden layer of `size` units, on this one's device."""
        order = torch.arange(size, device=self.order.device).flip(0)
        return Reflection(order, self.signs.new_ones(size))


class Symmetry:
    """Keeps a policy equivariant under its task's `mirror`, and a critic invariant."""

    def __init__(self, runner: Runner, policy: Policy, critic: Critic) -> None:
        observation, privileged, action = reflections(runner, policy.normaliser.mean.device)
        self.critic_input = Reflection.joined(observation, privileged)
        inputs = [observation] * (1 + policy.past_size // len(observation.order))
        self._ties: dict[Tensor, tuple[Reflection, Reflection | None]] = {}
        if cell := policy.cell:
            inputs.append(state := action.of_hidden(cell.hidden_size))
            gates = Reflection.joined(state, state, state)
            self._ties |= {cell.weight_ih: (gates, observation), cell.weight_hh: (gates, state)}
            self._ties |= {cell.bias_ih: (gates, None), cell.bias_hh: (gates, None)}
        self._tie(policy.layers, Reflection.joined(*inputs), action)
        self._tie(critic.layers, self.critic_input, action.of_hidden(1))

    def _tie(self, layers: nn.Sequential, first: Reflection, last: Reflection) -> None:
        linear = [layer for layer in layers if isinstance(layer, nn.Linear)]
        between = [first, *(last.of_hidden(layer.out_features) for layer in linear[:-1]), last]
        for layer, before, after in zip(linear, between, between[1:], strict=False):
            self._ties |= {layer.weight: (after, before), layer.bias: (after, None)}

    @torch.no_grad()
    def mirror_weights(self) -> None:
        """Make new weights symmetric. Adam keeps them so, as long as their gradients are."""
        for weight in self._ties:
            weight.copy_(self._symmetric(weight, weight) * 2**0.5)  # which keeps their variance

    def mirror_gradients(self, weights: list[Tensor]) -> None:
        for weight in weights:
            if weight in self._ties and weight.grad is not None:
                weight.grad = self._symmetric(weight, weight.grad)

    def _symmetric(self, weight: Tensor, values: Tensor) -> Tensor:
        rows, columns = self._ties[weight]
        if columns is None:
            return (values + rows(values)) / 2
        return (values + columns(values)[rows.order] * rows.signs[:, None]) / 2


def reflections(runner: Runner, device: torch.device) -> list[Reflection]:
    """The reflections of the observation, the privileged values and the action.

    Each is found by passing its columns' numbers, from 1, through the task's `mirror`.
    """
    traced, found = runner.traced, []
    action = Columns((("action", (traced.action_size,)),))
    for layout in (traced.observation, traced.privileged, action):
        numbers = np.arange(1.0, layout.size + 1)
        images = [np.zeros(0)]
        for name, part in layout.split(numbers).items():
            image = np.asarray(runner.task.mirror(name, part.copy()), float)
            if image.shape != part.shape or sorted(abs(image).flat) != list(part.flat):
                raise ArgumentError(f"mirror may only reorder {name!r} and change its signs")
            images.append(image.ravel())
        order, signs = abs(row := np.concatenate(images)).astype(int) - 1, np.sign(row)
        for column in np.flatnonzero(row[order] * signs != numbers):
            raise ArgumentError(f"mirroring {layout.names[column]!r} twice must give it back")
        found.append(
            Reflection(torch.tensor(order).to(device), torch.tensor(signs).float().to(device))
        )
    return found
