"""A timed run of any model, with servos that follow random targets near its start."""

import hashlib
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError
from surefoot.files import PathLike, reading_archive, save_archive
from surefoot.memory import require_memory
from surefoot.model.analysis.actuators import (
    Start,
    control_per_length,
    lengths,
    start_of,
    transmissions,
)
from surefoot.model.model import Model
from surefoot.simulation.simulator import Simulator

_MODEL = "model/"  # the prefix of the model's tables in a run's file
_HOLD = 0.02  # s between new targets
_SLIDE = 0.1  # m by which a prismatic joint's target strays, for each rad of `swing`


class Trial(NamedTuple):
    """A run's results. One from a file of version 1 has only `arrays`, and no "act" among them."""

    arrays: dict[str, NDArray[Any]]
    sim: Simulator | None = None
    substeps: int = 1  # for each control
    seconds: Mapping[str, float] = {}  # of "compile", "forward" and "backward"; not saved

    @property
    def digest(self) -> str:
        """The SHA-256 of the states, and of the gradient if there is one."""
        names = (name for name in ("q", "v", "status", "grad_ctrl") if name in self.arrays)
        return hashlib.sha256(b"".join(self.arrays[name].tobytes() for name in names)).hexdigest()

    def save(self, path: Path) -> None:
        assert self.sim
        model, tables = self.sim.model.pack()
        header = {"model": model, "dt": self.sim.dt, "substeps": self.substeps}
        header["smoothing"] = self.sim.engine.smoothing
        own = {_MODEL + name: table for name, table in tables.items()}
        save_archive(path, "run", header, self.arrays | own)

    @staticmethod
    def load(path: PathLike) -> "Trial":
        with reading_archive(path, "run") as (header, content):
            arrays = {n: x for n, x in content.items() if not n.startswith(_MODEL)}
            controls, worlds, _ = arrays["q"].shape
            if arrays["time"].shape != (controls,) or arrays["status"].shape != (worlds,):
                raise ValueError("its time or status does not fit its q")
            if header["version"] == 1:
                return Trial(arrays)
            tables = {n.removeprefix(_MODEL): x for n, x in content.items() if n not in arrays}
            model = Model.unpack(header["model"], tables)
            sizes = {"q": model.nq, "v": model.nv, "act": model.na, "ctrl": model.nu}
            for name, size in sizes.items():
                if arrays[name].shape != (controls, worlds, size):
                    raise ValueError(f"its {name} does not fit its model")
            sim = Simulator(model, header["dt"], arrays["q"].dtype, **header.get("smoothing", {}))
            return Trial(arrays, sim, checks.whole("substeps", header["substeps"], 1))


def run_trial(
    sim: Simulator, worlds: int, seconds: float, seed: int, swing: float, *, with_gradient: bool
) -> Trial:
    start = start_of(sim.model)
    state = sim.state(worlds, start.q, start.v, act=start.act)
    if not (length := checks.positive("seconds", seconds) / sim.dt) < 2**62:
        raise ArgumentError(f"seconds must make fewer than 2⁶² steps, not be {seconds}")
    steps = max(1, round(length))
    substeps = math.gcd(steps, max(1, round(_HOLD / sim.dt)))
    # The targets take three arrays of float64, and the rollout checks its own.
    size = 24 * worlds * (steps // substeps) * (sim.model.nu + 1)
    require_memory(f"{seconds:g} seconds of {worlds:,} worlds", size)
    ctrls = _targets(sim.model, start, worlds, steps // substeps, seed, swing).astype(sim.dtype)

    taken: dict[str, float] = {}
    with _timed(taken, "compile"):
        _, tape = sim.record(sim.state(1), ctrls[:1, :1])
        if with_gradient:
            tape.backward(final={"q": 1.0})
    with _timed(taken, "forward"):
        if with_gradient:
            path, tape = sim.record(state, ctrls, substeps)
        else:
            path = sim.rollout(state, ctrls, substeps)
    times = sim.dt * substeps * np.arange(1, len(ctrls) + 1)
    arrays = {"time": times, "ctrl": ctrls, "q": path.q, "v": path.v, "status": path.final.status}
    arrays["act"] = path.act
    if with_gradient:
        with _timed(taken, "backward"):
            grads = tape.backward(final={"q": 1.0})
        arrays |= {"grad_ctrl": grads.ctrl, "status": grads.status}
    return Trial(arrays, sim, substeps, taken)


@contextmanager
def _timed(seconds: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[name] = time.perf_counter() - start


def _targets(
    model: Model, start: Start, worlds: int, controls: int, seed: int, swing: float
) -> Floats:
    """Random controls, (controls, worlds, nu). A world's do not depend on the number of worlds."""
    slides = np.array(model.joint_types, str)[model.dof_joint] == "prismatic"
    swings = checks.non_negative("swing", swing) * np.where(slides, _SLIDE, 1)
    rng = np.random.default_rng(checks.whole("seed", seed, 0))
    draws, arms = 2 * rng.random((worlds, controls, model.nu)) - 1, transmissions(model)
    # An actuator's length is least or greatest when each dof that it moves is at one of its limits.
    stops = (x.clip(-1e9, 1e9) for x in (model.joint_lower, model.joint_upper))
    ends = np.sort([arms * stop for stop in stops], axis=0).sum(axis=2) - lengths(model, start.q)
    shifts = np.clip((np.abs(arms) @ swings) * draws, *ends)
    # A velocity servo takes its shift as a speed, and so does an integrator.
    scale = control_per_length(model) + (np.array(model.actuator_types, str) == "velocity")
    targets = np.clip(start.ctrl + scale * shifts, *model.actuator_ctrl_limits.T)
    return np.ascontiguousarray(targets.transpose(1, 0, 2))
