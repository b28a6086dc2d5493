"""Score a policy on episodes that training never saw, with the task's full physics."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from surefoot import checks
from surefoot.compiler import Device
from surefoot.diagnosis.plots import plot_path
from surefoot.diagnosis.video import filming_camera, save_video, stride, video_path
from surefoot.envs.registry import TaskName
from surefoot.envs.runner import Runner
from surefoot.envs.tracing import METRIC, WEIGHT
from surefoot.errors import ArgumentError, needs_extra
from surefoot.files import PathLike, with_suffix
from surefoot.learn import plots
from surefoot.learn.run import Run
from surefoot.memory import require_memory

_SEED_OFFSET = 2**64  # puts an evaluation's seed beyond any seed of training
_PLOTTED_EPISODES, _PLOTTED_SECONDS = 3, 4.0


def evaluate(
    folder: PathLike,
    *,
    episodes: int = 200,
    seed: int = 0,
    engine: str = "surefoot",
    disturbed: bool = False,
    plot: PathLike | None = None,
    video: PathLike | None = None,
    camera: str | None = None,
    device: str | Device = "cpu",
    threads: int | None = None,
    task: TaskName | None = None,
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Score a trained policy on new episodes, without exploration and with the task's full physics.

    Args:
        folder: The folder that `train` wrote, or its checkpoint. An unfinished run gives a warning.
        episodes: How many to run, all at once.
        seed: Chooses the episodes. They differ from those of any training.
        engine: "surefoot", or "mujoco" to take the physics from MuJoCo and all else from the task.
        disturbed: Keep the pushes and randomisation that `Task.for_evaluation` would turn off.
        plot: A .png file in which to draw the metrics over the first 4 s of three episodes.
        video: A .gif or .mp4 file in which to film the first episode.
        camera: The name of one of the model's cameras, to film through in the place of the task's.
        device: Where to simulate: "cpu", "cuda" or "cuda:N". The policy runs on the CPU.
        threads: The number of the simulation's threads; by default one for each core.
        task: Where the task is, if not where the checkpoint says, in any form that `train` takes.
        options: Options of the task, in place of those that it was trained with.

    Returns:
        Each of the task's metrics by name, as its mean over all steps up to each episode's end: a
        number, a list for a vector, or None if it never counted. The task's `termination_metric`,
        "flagged_rate" and "cut_short_rate" are the fractions of episodes that terminated, that
        were flagged, and that the task truncated early. "mean_return" is the mean of the episodes'
        undiscounted sums of rewards, and "episodes" and "engine" repeat the arguments.
    """
    picture = None if plot is None else plot_path(with_suffix("plot", plot, ".png"))
    film = None if video is None else video_path(video)
    run = Run.finished(folder)
    task = run.task(task, options)
    task = task if disturbed else task.for_evaluation()
    runner, policy = Runner(task, device=device, threads=threads), run.policy()
    run.require_fit(runner)
    filming_camera(runner.engine.model, video, camera)
    checks.one_of("engine", engine, ["surefoot", "mujoco"])

    count = checks.whole("episodes", episodes, 1, 2**20)
    numbers = len(runner.traced.result_names)
    activations = 3 * (max(run.settings["policy_layers"], default=0) + policy.memory_size)
    require_memory(f"episodes={count:,}", count * (24 * numbers + 4 * activations))
    worlds = runner.begin(runner.identities(_SEED_OFFSET + checks.whole("seed", seed, 0), count))
    step = runner.step
    if engine == "mujoco":
        with needs_extra('engine="mujoco"', "mujoco"):
            from surefoot.learn.mujoco_engine import MujocoEngine
        step = MujocoEngine(runner, worlds).step  # type: ignore[assignment]

    running, metrics = np.ones(count, bool), _MetricMeans(runner)
    terminated = flagged = cut_short = total_reward = steps = 0.0
    pictures, every, memory = [], stride(runner.period), policy.first_memory(count)
    while running.any():
        if film and running[0] and not steps % every:
            pictures.append(runner.render(worlds, 0, camera))
        action, memory = policy.step(torch.from_numpy(np.array(worlds.observation)), memory)
        taken = step(worlds, action.numpy())
        metrics.add(np.asarray(taken.report), running & (taken.status == 0))
        total_reward += np.asarray(taken.reward)[running].sum(dtype=float)
        terminated += np.sum(taken.terminated & running)
        flagged += np.sum((taken.status != 0) & running)
        if (steps := steps + 1) < task.episode_steps:
            cut_short += np.sum(taken.truncated & ~taken.terminated & (taken.status == 0) & running)
        running &= ~(taken.terminated | taken.truncated)
        worlds = taken.after
    if picture:
        metrics.plot(picture)
    if film:
        save_video(film, pictures, 1 / (every * runner.period))
    scores = {
        task.termination_metric: float(terminated / count),
        "flagged_rate": float(flagged / count),
        "cut_short_rate": float(cut_short / count),
        "mean_return": float(total_reward / count),
        "episodes": count,
        "engine": engine,
    }
    for name in scores.keys() & metrics.means():
        raise ArgumentError(
            f"the task's metric {name!r} needs another name, since a score has that"
        )
    return metrics.means() | scores


class _MetricMeans:
    def __init__(self, runner: Runner) -> None:
        self._layout, self._period = runner.traced.report, runner.period
        names = (name for name in self._layout.slices if name.startswith(METRIC))
        self._totals: dict[str, Any] = {name.removeprefix(METRIC): 0.0 for name in names}
        self._weights = dict(self._totals)
        self._first_reports: list[Any] = []

    def add(self, report: Any, is_counted: Any) -> None:
        parts = self._layout.split(report[is_counted].astype(float))
        for name in self._totals:
            weight = parts[WEIGHT + name]
            self._totals[name] += np.tensordot(weight, parts[METRIC + name], 1)
            self._weights[name] += weight.sum()
        if len(self._first_reports) * self._period < _PLOTTED_SECONDS:
            self._first_reports.append(report[:_PLOTTED_EPISODES].copy())

    def means(self) -> dict[str, Any]:
        """Each metric's weighted mean, or None for one that never counted."""
        return {
            name: (total / self._weights[name]).tolist() if self._weights[name] else None
            for name, total in self._totals.items()
        }

    def plot(self, path: Path) -> None:
        if not self._totals:
            raise ArgumentError("the task has no metrics to plot")
        parts = self._layout.split(np.array(self._first_reports))
        series = {name: parts[METRIC + name] for name in self._totals}
        plots.metrics_over_time(series, self._period, path)
