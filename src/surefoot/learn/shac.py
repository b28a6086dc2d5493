"""Short-horizon actor-critic, from Xu et al., "Accelerated Policy Learning with Parallel
Differentiable Simulation".

The simulator gives the gradient of a few steps' rewards by each action. A critic stands in for the
rest of the episode, through which a gradient would be chaotic. The policy is then fitted to actions
that have moved along their gradients, which gets several updates out of one backward pass.
"""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from surefoot import checks
from surefoot.envs.adapters.torch_env import TorchEnv, TorchStep
from surefoot.learn.learner import Experience, Learner, Settings
from surefoot.learn.ranks import Ranks


@dataclass(frozen=True)
class ShacSettings(Settings):
    final_noise: float = 0.1
    # The most that one world's gradient may be, in medians over the worlds. 0 turns the cap off.
    gradient_cap: float = 3.0
    action_step: float = 0.3  # how far actions move, before tanh, as a root mean square

    def __post_init__(self) -> None:
        checks.positive("action_step", self.action_step)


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

        noises = deviation * env.noise(self.seed, number, settings.horizon)
        experience, steps, raw_actions = self.explore(noises)
        if number > 0:  # in the first round, the normalisers have no statistics yet
            moves = self.improvements(self._objective(steps, experience), raw_actions)
            targets = torch.stack(raw_actions).detach() - noises + moves
            seen = experience.before, experience.memory, experience.ended
            share = (settings.epochs * settings.minibatches) ** -0.5  # of the rate, for each update
            for *given, target in self.policy_minibatches(number, *seen, targets):
                error = self.replay(*given) - target
                self.gradient_step("policy", error.square().mean(), share * rate)
        env.detach()

        self.update_normalisers(experience)
        returns = self.returns(experience)
        for inputs, target in self.minibatches(number, experience.before, returns):
            self.gradient_step("critic", self.critic.loss(inputs, target), rate)
        return experience

    def improvements(self, objective: Tensor, raw_actions: list[Tensor]) -> Tensor:
        """The objective's gradient by each action, scaled to `action_step`."""
        cap, found = self.settings.gradient_cap, {}

        def keep(step: int, gradient: Tensor) -> Tensor:
            """Keep the capped gradient, and pass it on to earlier actions. `grad` gives it raw."""
            found[step] = _capped(gradient, cap) if cap else gradient
            return found[step]

        for step, action in enumerate(raw_actions):
            action.register_hook(partial(keep, step))  # type: ignore[no-untyped-call]
        torch.autograd.grad(objective, raw_actions)
        gradients = torch.stack([found[step] for step in range(len(raw_actions))]).double()
        size = self.ranks.average(gradients.square().mean()).sqrt()
        return (self.settings.action_step * gradients / size.clamp(min=1e-300)).float()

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
            last = torch.cat([steps[t].final_observation, steps[t].final_privileged], -1)
            value = self.critic(last)
            total = total + self.settings.discount * (weights[t] * is_bootstrapped[t] * value).sum()
        return total / experience.reward.numel()


def _capped(gradients: Tensor, medians: float) -> Tensor:
    """Clip each world's gradient by its norm, or one world's impact would drown all the rest."""
    sizes = gradients.norm(dim=1, keepdim=True)
    bound = medians * torch.where(sizes > 0, sizes, torch.nan).nanmedian()  # without the zeros
    return gradients * torch.where(sizes > bound, bound / sizes, 1.0)
