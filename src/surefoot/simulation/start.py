"""Make the values that a call starts from fit for the kernels, flagging unsound worlds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.errors import ArgumentError
from surefoot.model.parameters import LARGEST_PARAMETER, MUST_BE_POSITIVE, PARAMETERS, Parameter
from surefoot.physics.step import LARGEST_VALUE
from surefoot.simulation import arrays
from surefoot.simulation.arrays import Reals, flatten
from surefoot.simulation.engine import Engine
from surefoot.simulation.status import Status

NUDGE = 1e-4  # how far below zero an override may be, so that differences can straddle a zero


@dataclass(frozen=True)
class Start:
    """The state and parameters of a call, with every unsound world flagged and made harmless."""

    q: Reals
    v: Reals
    time: NDArray[np.float64]
    status: NDArray[np.int32]
    parameters: dict[str, Reals]  # by binding name: (columns,) or (worlds, columns)

    @property
    def overridden(self) -> frozenset[str]:
        return frozenset(name.removeprefix("params.") for name in self.parameters)

    @staticmethod
    def of(engine: Engine, given: Mapping[str, NDArray[Any]]) -> Start:
        """Copies all that it keeps."""
        model = engine.model
        q, v = (np.array(arrays.cast(given[name], engine.dtype)) for name in ("q", "v"))
        time, status = given["time"].astype(np.float64), given["status"].astype(np.int32)
        sound = (np.abs(q) < LARGEST_VALUE).all(axis=1) & (np.abs(v) < LARGEST_VALUE).all(axis=1)
        sound &= np.abs(time) < LARGEST_PARAMETER
        sound &= (np.abs(q[:, engine.quaternion_columns]).max(axis=2) > 1e-15).all(axis=1)
        if not sound.all():
            q[~sound], v[~sound], time[~sound] = model.default_q, 0, 0
            status[~sound] |= Status.BAD_STATE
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
            if (lower > upper + NUDGE).any():
                raise ArgumentError("params: joint_lower must not exceed joint_upper")
        return Start(q, v, time, status, parameters)


def _parameter(engine: Engine, name: str, value: NDArray[Any], status: NDArray[np.int32]) -> Reals:
    """One world's absurd value flags that world in `status`. Any other fault is an error."""
    default, spec = engine.default(name), PARAMETERS.get(name, Parameter(None, signed=True))
    is_shared = value.ndim <= default.ndim
    value = np.broadcast_to(
        arrays.cast(value, engine.dtype), default.shape if is_shared else value.shape
    )
    value = np.array(value, order="C")
    absurd = spec.is_absurd(value)

    def refuse(wrong: NDArray[np.bool], rule: str) -> None:
        if wrong.any():
            where = tuple(int(k) for k in np.argwhere(wrong)[0])
            raise ArgumentError(f"params[{name!r}] {rule}, but entry {where} is {value[where]}")

    if is_shared:
        refuse(absurd, spec.sanity)
    else:
        flagged = absurd.reshape(len(value), -1).any(axis=1)
        value[flagged] = default
        status[flagged] |= Status.BAD_PARAMETER
    if not spec.signed:
        refuse(value < -NUDGE, "must not be negative")
    if name == "body_inertia":
        refuse(value * np.eye(3) < -NUDGE, "must have no negative moment")
    if name in MUST_BE_POSITIVE:
        refuse(value <= 0, "must be positive")
    return flatten(value, default.shape)
