"""Train the tasks on Menagerie's robots with default settings, and score each policy in MuJoCo.

A run that the folder holds already is only scored.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from surefoot import learn

# Each task's robot, and its scores besides the share of the episodes that terminate.
TASKS = {
    "track": ("unitree_g1/scene_mjx.xml", ["limb_error"]),
    "biped": ("unitree_g1/scene_mjx.xml", ["velocity_error", "turn_error"]),
    "pick": ("franka_emika_panda/scene.xml", ["success_rate"]),
    "spin": ("leap_hand/scene_right.xml", ["turns"]),
    "quadruped": ("unitree_go2/scene.xml", ["velocity_error"]),
}


def train(task, folder, arguments):
    """The seconds that the whole command takes, with its imports and any compilation."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "surefoot", "train", task, "--resume", "--out", folder]
    subprocess.run([*command, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--menagerie", type=Path, required=True)
    parser.add_argument("--clips", nargs="+", type=Path, default=[], help="for the G1 to track")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path("runs/transfer"))
    options = parser.parse_args()

    for task in options.tasks:
        robot, names = TASKS[task]
        cases = {task: []}
        if task == "track":
            cases = {clip.stem: ["--option", f"clip={clip}"] for clip in options.clips}
        for case, more in cases.items():
            for seed in options.seeds:
                folder = options.out / f"{case}-{seed}"
                given = ["--robot", options.menagerie / robot, "--threads", options.threads]
                seconds = train(task, folder, [*given, "--seed", seed, *more])
                scores = learn.evaluate(folder, engine="mujoco", threads=options.threads)
                shown = [*names, learn.Run.load(folder).task().termination_metric, "flagged_rate"]
                listed = ", ".join(f"{name} {scores[name]:.3g}" for name in shown)
                print(f"{folder.name:14}{seconds:5.0f} s, {listed}", flush=True)


if __name__ == "__main__":
    main()
