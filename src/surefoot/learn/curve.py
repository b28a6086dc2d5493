"""The learning curve: means over a few rounds, for the checkpoint, TensorBoard and a picture."""

import time
from pathlib import Path
from typing import Any, Self

import torch
from torch.utils.tensorboard import SummaryWriter

from surefoot.envs.tracing import METRIC, TERM, WEIGHT
from surefoot.learn import plots
from surefoot.learn.folder import CURVE, LOGS
from surefoot.learn.learner import Experience, Learner

_POINTS = 100  # about how many points a run's curve has


class Curve:
    def __init__(self, learner: Learner, history: list[dict[str, float]], folder: Path) -> None:
        self._learner, self._history, self._folder = learner, history, folder
        self._pending: list[dict[str, torch.Tensor]] = []
        self._writer: Any = None

    def __enter__(self) -> Self:
        if self._learner.ranks.is_first:
            if any((self._folder / LOGS).glob("events*")):
                time.sleep(1)  # TensorBoard orders logs by their names, which hold whole seconds
            # What a killed run logged after its last checkpoint is hidden, and logged again.
            done = int(self._history[-1]["samples"]) if self._history else 0
            self._writer = SummaryWriter(self._folder / LOGS, purge_step=done + 1)
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._writer:
            self._writer.close()
            if self._history and error_type is None:
                plots.learning_curves({"": self._history}, self._folder / CURVE)

    def is_due(self, rounds_done: int) -> bool:
        return rounds_done % max(1, self._learner.settings.rounds // _POINTS) == 0

    def add(self, experience: Experience) -> None:
        parts = self._learner.env.runner.traced.report.split(experience.report)
        means = {"reward": experience.reward.mean(), "terminations": parts["terminated"].mean()}
        flagged = len(experience.failures) / experience.reward.numel()
        means["flagged"] = means["reward"].new_tensor(flagged)
        for name, part in parts.items():
            if name.startswith((TERM, WEIGHT)):
                means[name] = part.mean()
            elif name.startswith(METRIC):
                weight = parts[WEIGHT + name.removeprefix(METRIC)]
                means[name] = (part.reshape(*weight.shape, -1).mean(-1) * weight).mean()
        self._pending.append(means)

    def log_point(self, rounds_done: int, seconds: float) -> None:
        """Log the rounds since the last point, as means per step and world."""
        names, settings = list(self._pending[0]), self._learner.settings
        rows = torch.stack([torch.stack(list(means.values())) for means in self._pending])
        point = dict(zip(names, self._learner.ranks.average(rows.mean(0)).tolist(), strict=True))
        for name in (name for name in names if name.startswith(METRIC)):
            total, weight = point.pop(name), point.pop(WEIGHT + name.removeprefix(METRIC))
            point |= {name: total / weight} if weight else {}
        samples = rounds_done * settings.worlds * settings.horizon
        self._pending.clear()
        self._history.append({"samples": samples, "seconds": seconds, **point})
        for name, value in point.items() if self._writer else ():
            self._writer.add_scalar(name if "/" in name else f"train/{name}", value, samples)
