"""Check a call's state and parameters, and replace the values of bad worlds by the defaults."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import Resident
from surefoot.compiler.host_memory import HOST
from surefoot.errors import ArgumentError
from surefoot.model.parameters import LIMIT_PAIRS, PARAMETERS, USER_PARAMETER
from surefoot.model.table import LARGEST_PARAMETER
from surefoot.physics.held import default_held
from surefoot.runtime.status import Status
from surefoot.simulation import housekeeping
from surefoot.simulation.arrays import flatten
from surefoot.simulation.calls import params_of
from surefoot.simulation.engine import Engine
from surefoot.simulation.state import CARRIED, StateArrays


@dataclass(frozen=True)
class CheckedStart:
    """The state and parameters of a call, with every bad world flagged and made harmless."""

    state: StateArrays
    time: NDArray[np.float64]
    status: NDArray[np.int32]
    parameters: dict[str, Resident]  # (columns,) or (worlds, columns)
    overridden: frozenset[str]  # their names

    @staticmethod
    def of(engine: Engine, given: Mapping[str, NDArray[Any]]) -> CheckedStart:
        """Copies all that it keeps."""
        state = StateArrays(*[engine.put(given[name], copy=True) for name in CARRIED])
        time, status = given["time"].astype(np.float64), given["status"].astype(np.int32)
        has_time = np.abs(time) < LARGEST_PARAMETER
        is_bad = housekeeping.bad_states(engine, state) | ~has_time
        if is_bad.any():
            defaults = StateArrays(engine.model.default_q, 0, 0, default_held(engine.model), 0)
            pairs = zip(defaults, state, strict=True)
            mixed = (np.where(is_bad[:, None], default, np.asarray(own)) for default, own in pairs)
            state = StateArrays(*map(engine.put, mixed))
            time[~has_time] = 0
            status[is_bad] |= Status.BAD_STATE
        parameters = {n: _parameter(engine, n, x, status) for n, x in params_of(given).items()}
        for pair in LIMIT_PAIRS.items():
            _check_limits(engine, pair, parameters, status)
        return CheckedStart(state, time, status, parameters, frozenset(parameters))


def _check_limits(
    engine: Engine, names: tuple[str, str], given: dict[str, Resident], status: NDArray[np.int32]
) -> None:
    """Crossed limits flag their world in `status`, and shared ones are an error."""
    if given.keys().isdisjoint(names):
        return
    lower, upper = (given[n] if n in given else engine.put(engine.default(n)) for n in names)
    marks = engine.put(np.zeros((len(status), 1)))
    housekeeping.apply(engine, housekeeping.mark_crossed_limits, lower, upper, marks)
    is_crossed = np.asarray(marks)[:, 0] > 0
    if is_crossed.any() and lower.ndim == upper.ndim == 1:
        raise ArgumentError(f"params: {names[0]} must not exceed {names[1]}")
    status[is_crossed] |= Status.BAD_PARAMETER


def _parameter(engine: Engine, name: str, value: Resident, status: NDArray[np.int32]) -> Resident:
    """A fault in one world's value flags that world in `status`. A shared one is an error."""
    default, rules = engine.default(name), PARAMETERS.get(name, USER_PARAMETER)
    is_shared = value.ndim <= default.ndim
    shape = default.shape if is_shared else value.shape
    if not isinstance(value, np.ndarray):
        # It is on a GPU, and is copied to the host only if it has a fault to report.
        own = engine.device.memory.broadcast(engine.put(value, copy=True), shape)
        if not housekeeping.has_faults(engine, rules, own := flatten(own, default.shape)):
            return own
    value = np.array(np.broadcast_to(HOST.put(np.asarray(value), engine.dtype), shape), order="C")
    for rule, wrong in rules.faults(value).items():
        if not wrong.any():
            continue
        if is_shared:
            where = tuple(int(k) for k in np.argwhere(wrong)[0])
            raise ArgumentError(f"params[{name!r}] {rule}, but entry {where} is {value[where]}")
        flagged = wrong.reshape(len(value), -1).any(axis=1)
        value[flagged] = default
        status[flagged] |= Status.BAD_PARAMETER
    return engine.put(flatten(value, default.shape))
