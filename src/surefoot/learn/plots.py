"""Pictures of training and of an evaluation."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from surefoot.diagnosis.plots import save_plot
from surefoot.envs.tracing import METRIC


def learning_curves(histories: Mapping[str, Sequence[Mapping[str, float]]], path: Path) -> None:
    """The reward and each metric, against samples and against time, for runs by their labels."""
    last = next(iter(histories.values()))[-1]
    names = ["reward", *(name for name in last if name.startswith(METRIC))]
    figure = Figure(figsize=(3.2 * len(names), 5), layout="constrained")
    rows = figure.subplots(2, len(names), squeeze=False)
    for row, across in zip(rows, ("samples", "seconds"), strict=True):
        for axes, name in zip(row, names, strict=True):
            for label, history in histories.items():
                points = [(point[across], point[name]) for point in history if name in point]
                axes.plot(*np.transpose(points), label=label, linewidth=1)
            axes.set(
                xlabel=across,
                xscale="log" if len(histories) > 1 else "linear",
                title=name.removeprefix(METRIC),
            )
            axes.grid(alpha=0.3)
    if len(histories) > 1:
        figure.legend(*rows[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    save_plot(figure, path, "learning curve", dpi=90)


def metrics_over_time(series: Mapping[str, NDArray[Any]], period: float, path: Path) -> None:
    """Each series is (steps, episodes, ...). A vector's entries are strips, dark where least."""
    steps, episodes = next(iter(series.values())).shape[:2]
    figure = Figure(figsize=(4.5 * episodes, 1.6 * len(series) + 0.6), layout="constrained")
    rows = figure.subplots(len(series), episodes, squeeze=False, sharex=True, sharey="row")
    for row, (name, values) in zip(rows, series.items(), strict=True):
        row[0].set_ylabel(name)
        for episode, axes in enumerate(row):
            if values.ndim == 2:
                axes.plot(period * np.arange(1, steps + 1), values[:, episode], linewidth=1)
                continue
            bars = values[:, episode].reshape(steps, -1).T
            extent = 0, steps * period, len(bars) - 0.5, -0.5
            axes.imshow(bars, "gray", aspect="auto", interpolation="nearest", extent=extent)
            axes.set_yticks(range(len(bars)))
    for episode, axes in enumerate(rows[-1]):
        axes.set_xlabel(f"seconds of episode {episode}")
    save_plot(figure, path, dpi=90)
