"""A timed run of any model, with servos that follow random targets near the default pose."""

import hashlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from surefoot.files import save_archive
from surefoot.model import checks
from surefoot.model.checks import Floats
from surefoot.model.default_pose import dof_positions
from surefoot.model.defaults import transmissions
from surefoot.model.model import Model
from surefoot.model.types import SINGLE_AXIS_JOINTS
from surefoot.simulation.simulator import Simulator

T = TypeVar("T")

_HOLD = 0.02  # s between new targets
_SWING = {"prismatic": 0.03}  # m; any other joint swings 0.3 rad


@dataclass(frozen=True)
class Trial:
    steps: int
    compile_seconds: float
    forward_seconds: float
    backward_seconds: float | None
    arrays: dict[str, NDArray[Any]]

    @property
    def digest(self) -> str:
        """Of the states, and of the gradient if there is one."""
        names = (name for name in ("q", "v", "status", "grad_ctrl") if name in self.arrays)
        return hashlib.sha256(b"".join(self.arrays[name].tobytes() for name in names)).hexdigest()

    def save(self, path: Path) -> None:
        save_archive(path, "run", {}, self.arrays)


def run_trial(
    sim: Simulator, worlds: int, seconds: float, seed: int, *, with_gradient: bool
) -> Trial:
    state = sim.state(worlds)
    steps = max(1, round(checks.positive("seconds", seconds) / sim.dt))
    substeps = math.gcd(steps, max(1, round(_HOLD / sim.dt)))
    ctrls = _targets(sim.model, worlds, steps // substeps, seed).astype(sim.dtype)

    def warm_up() -> None:
        _, tape = sim.record(sim.state(1), ctrls[:1, :1])
        if with_gradient:
            tape.backward(final={"q": 1.0})

    compile_seconds, _ = _timed(warm_up)
    backward_seconds, gradient = None, {}
    if with_gradient:
        forward_seconds, (path, tape) = _timed(lambda: sim.record(state, ctrls, substeps))
        backward_seconds, grads = _timed(lambda: tape.backward(final={"q": 1.0}))
        gradient = {"grad_ctrl": grads.ctrl, "status": grads.status}
    else:
        forward_seconds, path = _timed(lambda: sim.rollout(state, ctrls, substeps))
    times = sim.dt * substeps * np.arange(1, len(ctrls) + 1)
    arrays = {"time": times, "ctrl": ctrls, "q": path.q, "v": path.v, "status": path.final.status}
    return Trial(steps, compile_seconds, forward_seconds, backward_seconds, arrays | gradient)


def _timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def _targets(model: Model, worlds: int, controls: int, seed: int) -> Floats:
    """A world's targets do not depend on how many worlds there are."""
    kinds = np.array(model.joint_types, str)[model.dof_joint]
    centre = np.where(np.isin(kinds, SINGLE_AXIS_JOINTS), dof_positions(model), 0)
    swing = np.array([_SWING.get(kind, 0.3) for kind in kinds])
    rng = np.random.default_rng(checks.whole("seed", seed, 0))
    draws, arms = 2 * rng.random((worlds, controls, model.nu)) - 1, transmissions(model)
    # An actuator's ends are those of the dofs that it moves, each at the stop that helps.
    stops = (x.clip(-1e9, 1e9) for x in (model.joint_lower, model.joint_upper))
    lower, upper = np.sort([arms * stop for stop in stops], axis=0).sum(axis=2)
    targets = np.clip(arms @ centre + (np.abs(arms) @ swing) * draws, lower, upper)
    return np.ascontiguousarray(targets.transpose(1, 0, 2))
