"""Proximal policy optimisation, from Schulman et al. It takes no gradient of the simulator.

The learning rate follows the change in the policy, as in Rudin et al., "Learning to Walk in
Minutes Using Massively Parallel Deep Reinforcement Learning".
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from surefoot.envs.adapters.torch_env import TorchEnv
from surefoot.learn.learner import Experience, Learner, Settings
from surefoot.learn.ranks import Ranks


@dataclass(frozen=True)
class PpoSettings(Settings):
    samples: int = 20_000_000
    worlds: int = 512
    horizon: int = 24
    learning_rate: float = 1e-3  # at first
    noise: float = 0.4
    epochs: int = 4
    critic_layers: tuple[int, ...] = (128, 64)
    clip: float = 0.2
    divergence: float = 0.015  # the change in the policy that a round targets: a KL, in nats
    entropy: float = 0.002  # the weight of its bonus


class Ppo(Learner):
    settings_type = PpoSettings
    settings: PpoSettings
    rate: Tensor

    def __init__(self, env: TorchEnv, settings: PpoSettings, seed: int, ranks: Ranks) -> None:
        super().__init__(env, settings, seed, ranks)
        start = torch.full((env.action_size,), math.log(settings.noise), device=env.device)
        self.log_noise = nn.Parameter(start)
        self.register_buffer("rate", torch.tensor(settings.learning_rate, dtype=torch.float64))
        self.optimisers = {
            "policy": torch.optim.Adam([*self.policy.parameters(), self.log_noise], fused=True),
            "critic": torch.optim.Adam(self.critic.parameters(), fused=True),
        }

    def train_round(self, number: int) -> Experience:
        experience, raw_actions = self._explore(number)
        if number > 0:  # the first round only gathers the normalisers' statistics
            self._learn(number, experience, raw_actions)
        self.update_normalisers(experience)
        return experience

    @torch.no_grad()
    def _explore(self, number: int) -> tuple[Experience, Tensor]:
        """Collect a round, and its actions before tanh, which is where they are Gaussian."""
        noises = self.log_noise.exp() * self.env.noise(self.seed, number, self.settings.horizon)
        experience, _, raw_actions = self.explore(noises)
        return experience, torch.stack(raw_actions)

    def _learn(self, number: int, experience: Experience, raw_actions: Tensor) -> None:
        settings, seen = self.settings, experience.before
        with torch.no_grad():
            returns = self.returns(experience)
            advantages = returns - self.critic(seen)
            moments = torch.stack([advantages.mean(), advantages.square().mean()])
            mean, square = self.ranks.average(moments)
            advantages = (advantages - mean) * (square - mean**2).clamp(min=1e-12).rsqrt()
            taken = seen, experience.memory, experience.ended, raw_actions
            log_densities = self._log_density(*taken)

        # Over the last 30% of the training, the critic's rate and the target KL fall to a tenth.
        taper = min(1.0, 0.1 + 3 * (1 - number / settings.rounds))
        batches = self.policy_minibatches(number, *taken, log_densities, advantages, returns)
        for inputs, memory, ended, actions, old_log_density, advantage, target in batches:
            log_ratio = self._log_density(inputs, memory, ended, actions) - old_log_density
            ratio = log_ratio.clamp(max=20).exp()
            clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
            surrogate = torch.minimum(ratio * advantage, clipped * advantage).mean()
            loss = -surrogate - settings.entropy * self.log_noise.sum()
            self.gradient_step("policy", loss, float(self.rate))
            critic_loss = self.critic.loss(inputs, target)
            self.gradient_step("critic", critic_loss, taper * settings.learning_rate)
        divergence = float(self.ranks.average((ratio - 1 - log_ratio).mean().detach()))
        self.rate *= 1.2 if divergence < taper * settings.divergence else 1 / 1.2
        self.rate.clamp_(1e-6, 1e-2)

    def _log_density(
        self, inputs: Tensor, memory: Tensor, ended: Tensor, actions: Tensor
    ) -> Tensor:
        """The log-density of actions before tanh under the Gaussian policy, up to a constant."""
        standardised = (actions - self.replay(inputs, memory, ended)) / self.log_noise.exp()
        return -0.5 * standardised.square().sum(-1) - self.log_noise.sum()
