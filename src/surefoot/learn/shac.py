"""Short-horizon actor-critic, from Xu et al., "Accelerated Policy Learning with Parallel
Differentiable Simulation".

The policy climbs the simulator's own gradient of a few steps' rewards. A critic stands in for the
rest of the episode, through which a gradient would be chaotic.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from surefoot.envs.adapters.torch_env import TorchEnv, TorchStep
from surefoot.learn.learner import Experience, Learner, Settings
from surefoot.learn.ranks import Ranks


@dataclass(frozen=True)
class ShacSettings(Settings):
    final_noise: float = 0.1


class Shac(Learner):
    settings_type = ShacSettings
    settings: ShacSettings
    differentiates = True

    def __init__(self, env: TorchEnv, settings: ShacSettings, seed: int, ranks: Ranks) -> None:
        super().__init__(env, settings, seed, ranks)
        # Low betas, because the gradient changes quickly with the policy.
        self.optimisers = {
            name: torch.optim.Adam(network.parameters(), betas=(0.7, 0.95), fused=True)
            for name, network in (("policy", self.policy), ("critic", self.critic))
        }

    def train_round(self, number: int) -> Experience:
        env, settings = self.env, self.settings
        progress = number / settings.rounds
        rate = settings.learning_rate * max(0.02, 1 - progress)
        deviation = settings.noise + progress * (settings.final_noise - settings.noise)

        first, steps = self.critic_input(), []
        for noise in deviation * env.noise(self.seed, number, settings.horizon):
            steps.append(env.step((self.policy.pre_tanh(env.observation) + noise).tanh()))
        experience = Experience.of(first, steps)
        if number > 0:  # in the first round, the normalisers have no statistics yet
            self.gradient_step("policy", -self._objective(steps, experience), rate)
        env.detach()

        self.update_normalisers(experience)
        for inputs, returns in self.minibatches(
            number, experience.before, self.returns(experience)
        ):
            self.gradient_step("critic", self.critic.loss(inputs, returns), rate)
        return experience

    def _objective(self, steps: list[TorchStep], experience: Experience) -> Tensor:
        """The mean discounted reward, bootstrapped by the critic at truncations and at the end."""
        weights = [torch.ones_like(experience.reward[0])]
        for ended in experience.ended[:-1]:
            weights.append(torch.where(ended, 1.0, self.settings.discount * weights[-1]))
        total = (torch.stack(weights) * torch.stack([step.reward for step in steps])).sum()

        is_bootstrapped = experience.ended.clone()
        is_bootstrapped[-1] = True
        is_bootstrapped &= ~experience.terminated
        for t in is_bootstrapped.any(1).nonzero()[:, 0].tolist():
            value = self.critic(
                torch.cat([steps[t].final_observation, steps[t].final_privileged], -1)
            )
            total = total + self.settings.discount * (weights[t] * is_bootstrapped[t] * value).sum()
        return total / experience.reward.numel()
