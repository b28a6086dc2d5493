"""Train a quadruped with Stable-Baselines3's PPO, with TensorBoard logs and checkpoints.

It needs the `sb3` extra. `surefoot train quadruped` gets further in a minute.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.vec_env import VecCheckNan, VecNormalize

from surefoot.envs import make_sb3

ROLLOUT_STEPS = 128


class Tally(BaseCallback):
    """Keeps each step's mean reward, and counts the worlds that were flagged."""

    def __init__(self):
        super().__init__()
        self.rewards, self.flagged = [], 0

    def _on_step(self):
        self.rewards.append(self.training_env.get_original_reward().mean())
        self.flagged += sum("failure" in info for info in self.locals["infos"])
        return True


def train(robot, envs, steps, out):
    torch.set_num_threads(1)  # the networks are too small to gain from more
    env = make_sb3("surefoot/QuadrupedWalk-v0", envs, robot=robot)
    env = VecNormalize(VecCheckNan(env, raise_exception=True), gamma=0.97)
    model = PPO(
        "MlpPolicy",
        env,
        n_steps=ROLLOUT_STEPS,
        batch_size=ROLLOUT_STEPS * envs // 4,
        n_epochs=4,
        gamma=0.97,
        policy_kwargs={"net_arch": [128, 64], "activation_fn": torch.nn.ELU, "log_std_init": -1.2},
        tensorboard_log=str(out / "tensorboard"),
        seed=0,
        device="cpu",
    )
    every, tally = max(1, steps // (10 * envs)), Tally()
    checkpoints = CheckpointCallback(every, str(out / "checkpoints"), save_vecnormalize=True)
    model.learn(steps, callback=[tally, checkpoints])
    return model.num_timesteps, [np.mean(each) for each in np.array_split(tally.rewards, 10)], tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robot", default="quadruped", help="a URDF file")
    parser.add_argument("--envs", type=int, default=14)
    parser.add_argument("--steps", type=int, default=5_000_000)
    parser.add_argument("--out", type=Path, default=Path("runs/sb3"))
    options = parser.parse_args()
    steps, rewards, tally = train(options.robot, options.envs, options.steps, options.out)
    print(f"{steps:,} steps without a NaN, and {tally.flagged} worlds flagged")
    print("reward for a step, in each tenth of the run:", *(f"{each:.2f}" for each in rewards))


if __name__ == "__main__":
    main()
