"""Train each built-in task from three seeds on one core, score it, and draw the learning curves.

A run that the folder holds already is only finished and scored.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import gymnasium
import mujoco
import numpy as np
import torch
from matplotlib.figure import Figure

from surefoot import learn

GYMNASIUM_EPISODES = 20


class Entry(NamedTuple):
    arguments: str  # of surefoot train
    score: str = "mean_return"
    curve: str = "reward"
    twin: str | None = None  # in Gymnasium


TASKS = {
    "ant": Entry("ant", twin="Ant-v5"),
    "humanoid": Entry("humanoid", twin="Humanoid-v5"),
    "hopper": Entry("hopper", twin="Hopper-v5"),
    "halfcheetah": Entry("halfcheetah", twin="HalfCheetah-v5"),
    "rover": Entry("rover", "waypoints_reached", "metric/waypoints_reached"),
    "push": Entry("push", "success_rate", "metric/success_rate"),
    "drone": Entry("drone", "waypoints_reached"),
    "quadruped": Entry("quadruped", "velocity_error"),
    "rough": Entry("quadruped --terrain rough --option height_scan=true", "velocity_error"),
    "cartpole": Entry("cartpole", "upright_fraction"),
}


def train(entry, seed, folder):
    command = [sys.executable, "-m", "surefoot", "train", *entry.arguments.split(), "--resume"]
    command += ["--seed", str(seed), "--threads", "1", "--out", folder]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return learn.Run.finished(folder)


def return_in_gymnasium(name, policy):
    env = gymnasium.make_vec(name, GYMNASIUM_EPISODES, "sync")
    observation = env.reset(seed=0)[0]
    totals, running = np.zeros(env.num_envs), np.ones(env.num_envs, bool)
    while running.any():
        action = policy(torch.from_numpy(observation).float()).numpy() * env.action_space.high
        observation, reward, terminated, truncated, _ = env.step(action)
        totals += running * reward
        running &= ~(terminated | truncated)
    return totals.mean()


def report(entry, run, folder):
    scores = learn.evaluate(folder)
    text = f"{folder.name:15}{run.algo}, {run.history[-1]['samples']:,} samples in"
    text += f" {run.history[-1]['seconds']:.0f} s, {entry.score} {scores[entry.score]:.4g}"
    for name in (run.task().termination_metric, "flagged_rate"):
        text += f", {name} {scores[name]:.3g}"
    if entry.twin:
        text += f", in {entry.twin} {return_in_gymnasium(entry.twin, run.policy()):.0f}"
    print(text, flush=True)


def draw(histories, path):
    rows = -(-len(histories) // 3)
    figure = Figure(figsize=(10, 2.5 * rows), layout="constrained")
    for place, (name, seeds) in enumerate(histories.items(), 1):
        axes, curve = figure.add_subplot(rows, 3, place), TASKS[name].curve
        for seed, history in seeds.items():
            points = [(each["samples"] / 1e6, each[curve]) for each in history if curve in each]
            axes.plot(*np.transpose(points), label=f"seed {seed}", linewidth=1)
        axes.set(title=name, xlabel="million samples", ylabel=curve.removeprefix("metric/"))
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path("runs/tasks"))
    options = parser.parse_args()
    mujoco.set_mju_user_warning(lambda text: None)

    histories = {name: {} for name in options.tasks}
    for name in options.tasks:
        for seed in options.seeds:
            folder = options.out / f"{name}-{seed}"
            run = train(TASKS[name], seed, folder)
            histories[name][seed] = run.history
            report(TASKS[name], run, folder)
    draw(histories, options.out / "tasks.png")


if __name__ == "__main__":
    main()
