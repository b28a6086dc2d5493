"""Sources that have all their frames already: a path, a recorded run and a failure."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.checks import Floats
from surefoot.diagnosis.trial import Trial
from surefoot.errors import ArgumentError, FileError, SurefootError, SurefootWarning
from surefoot.model.model import Model
from surefoot.simulation.failures.failure import Failure
from surefoot.simulation.queries.sight import NOT_DRAWABLE, is_drawable
from surefoot.simulation.simulator import Simulator
from surefoot.view.frames import Frame, flag_text, frames_of, step_with_forces
from surefoot.view.source import DRAWN_PARAMETERS, Source

_SAME_STATE = 1e-5  # m or rad; another release may round a step differently


class Recording(Source):
    def __init__(
        self,
        model: Model,
        times: NDArray[Any],
        q: NDArray[Any],
        status: NDArray[Any] | None = None,
        forces: NDArray[Any] | None = None,
        held: NDArray[Any] | None = None,
        act: NDArray[Any] | None = None,
    ) -> None:
        """`q` is (T, worlds, nq), `forces` the output `contact_force`, and the rest the path's."""
        self._held, self._act = held if model.nmocap else None, act if model.nsoil else None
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
        self._sim, self._times, self._q, self._forces = Simulator(model), times, q, forces

    def begin(self, world: int, slider_values: Floats) -> list[Frame]:
        forces, flag = self._forces_of(world), self._flags.get(world, "")
        held, act = (None if x is None else x[:, world] for x in (self._held, self._act))
        return frames_of(self._sim, self._times, self._q[:, world], forces, held, act, flag=flag)

    def _forces_of(self, world: int) -> NDArray[Any] | None:
        return None if self._forces is None else self._forces[:, world]


class RecordedRun(Recording):
    """A file of `surefoot run --out`. `robot` is for one of version 1, which has no model."""

    def __init__(self, path: Path, robot: Model | None) -> None:
        self._saved = saved = Trial.load(path)
        if saved.sim and robot:
            raise ArgumentError(f"{path} holds its own model, so it takes no --robot")
        if (model := saved.sim.model if saved.sim else robot) is None:
            raise FileError(
                f"{path} is of version 1, which does not hold its model; name the robot with "
                "--robot, and give it the options that the run had"
            )
        time, q, status = (saved.arrays[name] for name in ("time", "q", "status"))
        super().__init__(model, time, q, status, act=saved.arrays.get("act"))

    def _forces_of(self, world: int) -> NDArray[Any] | None:
        """The file holds no forces, so simulate each control again from the state before it."""
        arrays, sim, substeps, _ = self._saved
        if sim is None:
            return None
        first, names = sim.state(), ("q", "v", "act")
        before = {n: np.r_[getattr(first, n), arrays[n][:-1, world]] for n in names}
        state = sim.state(len(arrays["q"])).replace(**before)
        after, forces = step_with_forces(sim, state, arrays["ctrl"][:, world], substeps)
        # Draw no forces where the states disagree, as they do once a world has been flagged.
        allowed = _SAME_STATE + 2 * np.spacing(np.abs(after.q))  # the file has no q_remainder
        agrees = (np.abs(after.q - arrays["q"][:, world]) <= allowed).all(axis=1)
        return np.asarray(forces * agrees[:, None, None])


class RecordedFailure(Recording):
    """The steps that led up to a failure, or only its last valid state if there were none."""

    def __init__(self, failure: Failure) -> None:
        replay = failure.with_outputs(["contact_force"]).replay()
        model = _with_own_parameters(failure)
        status = np.array([replay.failure.status if replay.failure else 0])
        if len(replay.time):
            q, *rest = (replay.series[name][:, None] for name in ("q", "contact_force", "held"))
            super().__init__(model, replay.time, q, status, *rest)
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
