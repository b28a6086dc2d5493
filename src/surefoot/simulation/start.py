"""Make the values that a call starts from fit for the kernels, flagging unsound worlds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import Resident
from surefoot.errors import ArgumentError
from surefoot.model.parameters import LARGEST_PARAMETER, LIMIT_PAIRS, PARAMETERS, USER_PARAMETER
from surefoot.simulation import arrays, housekeeping
from surefoot.simulation.arrays import flatten
from surefoot.simulation.engine import Engine
from surefoot.simulation.state import CARRIED
from surefoot.simulation.status import Status


@dataclass(frozen=True)
class CheckedStart:
    """The state and parameters of a call, with every unsound world flagged and made harmless."""

    state: dict[str, Resident]  # the fields of `CARRIED`
    time: NDArray[np.float64]
    status: NDArray[np.int32]
    parameters: dict[str, Resident]  # by binding name: (columns,) or (worlds, columns)

    @property
    def overridden(self) -> frozenset[str]:
        return frozenset(name.removeprefix("params.") for name in self.parameters)

    @staticmethod
    def of(engine: Engine, given: Mapping[str, NDArray[Any]]) -> CheckedStart:
        """Copies all that it keeps."""
        state = {name: engine.put(given[name], copy=True) for name in CARRIED}
        time, status = given["time"].astype(np.float64), given["status"].astype(np.int32)
        has_time = np.abs(time) < LARGEST_PARAMETER
        unsound = housekeeping.unsound_states(engine, state) | ~has_time
        if unsound.any():
            for name, array in state.items():
                harmless = engine.model.default_q if name == "q" else 0
                state[name] = engine.put(np.where(unsound[:, None], harmless, np.asarray(array)))
            time[~has_time] = 0
            status[unsound] |= Status.BAD_STATE
        parameters = {
            name: _parameter(engine, name.removeprefix("params."), value, status)
            for name, value in given.items()
            if name.startswith("params.")
        }
        for pair in LIMIT_PAIRS.items():
            _check_limits(engine, pair, parameters, status)
        return CheckedStart(state, time, status, parameters)


def _check_limits(
    engine: Engine, names: tuple[str, str], given: dict[str, Resident], status: NDArray[np.int32]
) -> None:
    """Crossed limits flag their world in `status`, and shared ones are an error."""
    keys = {f"params.{name}": name for name in names}
    if not keys.keys() & given.keys():
        return
    lower, upper = (
        given[key] if key in given else engine.put(engine.default(name))
        for key, name in keys.items()
    )
    is_crossed = housekeeping.crossed_limits(engine, lower, upper)
    if is_crossed.any() and lower.ndim == upper.ndim == 1:
        raise ArgumentError(f"params: {names[0]} must not exceed {names[1]}")
    status[np.broadcast_to(is_crossed, status.shape)] |= Status.BAD_PARAMETER


def _parameter(engine: Engine, name: str, value: Resident, status: NDArray[np.int32]) -> Resident:
    """A fault in one world's value flags that world in `status`. A shared one is an error."""
    default, rules = engine.default(name), PARAMETERS.get(name, USER_PARAMETER)
    is_shared = value.ndim <= default.ndim
    shape = default.shape if is_shared else value.shape
    if not isinstance(value, np.ndarray):  # it is on a GPU, and leaves only to have a fault named
        own = engine.device.memory.broadcast(engine.put(value, copy=True), shape)
        if not housekeeping.has_faults(engine, rules, own := flatten(own, default.shape)):
            return own
    value = np.array(
        np.broadcast_to(arrays.cast(np.asarray(value), engine.dtype), shape), order="C"
    )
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
