"""Make the values that a call starts from fit for the kernels, flagging unsound worlds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import Resident
from surefoot.errors import ArgumentError
from surefoot.model.parameters import LARGEST_PARAMETER, NUDGE, PARAMETERS, USER_PARAMETER
from surefoot.simulation import arrays, housekeeping
from surefoot.simulation.arrays import Reals, flatten
from surefoot.simulation.engine import Engine
from surefoot.simulation.status import Status


@dataclass(frozen=True)
class Start:
    """The state and parameters of a call, with every unsound world flagged and made harmless."""

    q: Resident
    v: Resident
    time: NDArray[np.float64]
    status: NDArray[np.int32]
    parameters: dict[str, Resident]  # by binding name: (columns,) or (worlds, columns)

    @property
    def overridden(self) -> frozenset[str]:
        return frozenset(name.removeprefix("params.") for name in self.parameters)

    @staticmethod
    def of(engine: Engine, given: Mapping[str, NDArray[Any]]) -> Start:
        """Copies all that it keeps."""
        q, v = (engine.put(given[name], copy=True) for name in ("q", "v"))
        time, status = given["time"].astype(np.float64), given["status"].astype(np.int32)
        has_time = np.abs(time) < LARGEST_PARAMETER
        unsound = housekeeping.unsound_states(engine, q, v) | ~has_time
        if unsound.any():
            q = engine.put(np.where(unsound[:, None], engine.model.default_q, np.asarray(q)))
            v = engine.put(np.where(unsound[:, None], 0, np.asarray(v)))
            time[~has_time] = 0
            status[unsound] |= Status.BAD_STATE
        parameters = {
            name: _parameter(engine, name.removeprefix("params."), value, status)
            for name, value in given.items()
            if name.startswith("params.")
        }
        if parameters.keys() & {"params.joint_lower", "params.joint_upper"}:
            lower, upper = (
                parameters.get(f"params.{n}", engine.default(n))
                for n in ("joint_lower", "joint_upper")
            )
            is_crossed = (lower > upper + NUDGE).any(axis=-1)
            if is_crossed.ndim == 0 and is_crossed:
                raise ArgumentError("params: joint_lower must not exceed joint_upper")
            status[is_crossed] |= Status.BAD_PARAMETER
        return Start(q, v, time, status, {n: engine.put(each) for n, each in parameters.items()})


def _parameter(engine: Engine, name: str, value: NDArray[Any], status: NDArray[np.int32]) -> Reals:
    """A fault in one world's value flags that world in `status`. A shared one is an error."""
    default, spec = engine.default(name), PARAMETERS.get(name, USER_PARAMETER)
    is_shared = value.ndim <= default.ndim
    value = np.broadcast_to(
        arrays.cast(value, engine.dtype), default.shape if is_shared else value.shape
    )
    value = np.array(value, order="C")
    for rule, wrong in spec.faults(value).items():
        if not wrong.any():
            continue
        if is_shared:
            where = tuple(int(k) for k in np.argwhere(wrong)[0])
            raise ArgumentError(f"params[{name!r}] {rule}, but entry {where} is {value[where]}")
        flagged = wrong.reshape(len(value), -1).any(axis=1)
        value[flagged] = default
        status[flagged] |= Status.BAD_PARAMETER
    return flatten(value, default.shape)
