"""Score trained policies in Gymnasium's own MuJoCo environments."""

import argparse

import gymnasium
import numpy as np
import torch

from surefoot.learn.run import Run


def returns(folder, episodes):
    run = Run.finished(folder)
    env, policy = gymnasium.make_vec(f"{run.task_class}-v5", episodes, "sync"), run.policy()
    observation, totals, running = env.reset(seed=0)[0], np.zeros(episodes), np.ones(episodes, bool)
    while running.any():
        action = policy(torch.from_numpy(observation).float()).numpy() * env.action_space.high
        observation, reward, terminated, truncated, _ = env.step(action)
        totals += running * reward
        running &= ~(terminated | truncated)
    return totals


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="of surefoot train ant, hopper and so on")
    parser.add_argument("--episodes", type=int, default=20)
    arguments = parser.parse_args()
    for folder in arguments.folders:
        totals = returns(folder, arguments.episodes)
        print(f"{folder}: {totals.mean():.0f}, from {totals.min():.0f} to {totals.max():.0f}")


if __name__ == "__main__":
    main()
