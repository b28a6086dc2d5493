"""Sources that have all their frames already: a path, a recorded run and a failure."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.diagnosis.trial import Trial
from surefoot.errors import ArgumentError, FileError, SurefootError, SurefootWarning
from surefoot.model.model import Model
from surefoot.simulation.failures.failure import Failure
from surefoot.simulation.queries.rays import NOT_DRAWABLE, is_drawable
from surefoot.simulation.simulator import Simulator
from surefoot.view.frames import Frame, flag_text, frames_of
from surefoot.view.source import DRAWN_PARAMETERS, Source


class Recording(Source):
    def __init__(
        self,
        model: Model,
        times: NDArray[Any],
        q: NDArray[Any],
        status: NDArray[Any] | None = None,
        series: Mapping[str, NDArray[Any]] | None = None,
        sim: Simulator | None = None,
    ) -> None:
        """`q` is (T, worlds, nq), and `series` whichever are known of "act", "held" and
        "contact_force", or else "v", "act" and "ctrl".

        `sim` is the simulator that made them, if it is known.
        """
        if q.ndim != 3 or q.shape[2] != model.nq or 0 in q.shape[:2]:
            raise ArgumentError(
                f"the states of {model.name!r} must have shape (T, worlds, {model.nq}) with at "
                f"least one of each, not {q.shape}"
            )
        for frame, world in np.argwhere(~is_drawable(model, q))[:1]:
            raise ArgumentError(f"q of world {world} in frame {frame} {NOT_DRAWABLE}")
        self.model, self.worlds = model, q.shape[1]
        self.period = float(times[1] - times[0]) if len(times) > 1 else 0.02
        if not self.period > 0:
            raise ArgumentError(f"the states' times must rise, but go from {times[:2].tolist()}")
        status = np.zeros(self.worlds, int) if status is None else status
        self.flagged_worlds = np.flatnonzero(status).tolist()
        self._flags = {world: flag_text(int(status[world])) for world in self.flagged_worlds}
        self._sim, self._times = sim or Simulator(model), times
        self._series = {**(series or {}), "q": q}
        self.knows_motion = "ctrl" in self._series

    def begin(self, world: int) -> list[Frame]:
        own = {name: values[:, world] for name, values in self._series.items()}
        ctrl, means = own.pop("ctrl", None), own.pop("contact_force", None)
        states, flag = self._sim.state(len(self._times)).replace(**own), self._flags.get(world, "")
        return frames_of(self._sim, self._times, states, ctrl, mean_forces=means, flag=flag)


class RecordedRun(Recording):
    """A file of `surefoot run --out`. `robot` is for one of version 1, which has no model."""

    def __init__(self, path: Path, robot: Model | None) -> None:
        saved = Trial.load(path)
        if saved.sim and robot:
            raise ArgumentError(f"{path} holds its own model, so it takes no --robot")
        if (model := saved.sim.model if saved.sim else robot) is None:
            raise FileError(
                f"{path} is of version 1, which does not hold its model; name the robot with "
                "--robot, and give it the options that the run had"
            )
        time, q, status = (saved.arrays[name] for name in ("time", "q", "status"))
        series = {name: saved.arrays[name] for name in ("v", "act", "ctrl") if saved.sim}
        super().__init__(model, time, q, status, series, saved.sim)


class RecordedFailure(Recording):
    """The steps that led up to a failure, or only its last valid state if there were none."""

    def __init__(self, failure: Failure) -> None:
        replay = failure.with_outputs(["contact_force"]).replay()
        model = _with_own_parameters(failure)
        status = np.array([replay.failure.status if replay.failure else 0])
        if len(replay.time):
            series = {name: replay.series[name][:, None] for name in ("contact_force", "held")}
            super().__init__(model, replay.time, replay.series["q"][:, None], status, series)
        else:
            last = replay.failure or failure
            super().__init__(model, np.array([last.time]), last.q[None, None], status)
        self._flags = {0: replay.verdict}


def _with_own_parameters(failure: Failure) -> Model:
    """The model with the failed world's overrides of the sizes and places of its shapes."""
    model = failure.model
    for name, value in failure.params.items():
        if name in DRAWN_PARAMETERS:
            try:
                model = model.replace(**{name: value})
            except SurefootError as error:  # an impossible value may be why it failed
                warnings.warn(f"{error}; the model's own is drawn", SurefootWarning, stacklevel=2)
    return model
