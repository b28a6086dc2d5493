"""`Tape`: a recording, and the gradients that can be taken through it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from surefoot.errors import MissingKeyError, SurefootError
from surefoot.simulation.adjoint import check_seeds, pull_back
from surefoot.simulation.arrays import AnyArray, Reals
from surefoot.simulation.calls import params_of
from surefoot.simulation.entry import entry_point
from surefoot.simulation.rollout import Rollout
from surefoot.simulation.state import MOTION


class _ParameterGradients(dict[str, Reals]):
    def __missing__(self, name: str) -> Reals:
        raise MissingKeyError(
            f"there is no gradient for {name!r}, because it was not in the params= of record()"
        )


@dataclass(frozen=True, eq=False)
class Gradients:
    """The gradient by each input of `record`, in the shape that the input was given."""

    q: Reals
    v: Reals
    act: Reals
    ctrl: Reals
    forces: Reals | None  # None unless forces were given
    params: Mapping[str, Reals]
    status: NDArray[np.int32]  # the rollout's flags for each world, and those of its gradient
    time: NDArray[np.float64]  # by the first state's


class Tape:
    """What `Simulator.record` remembers. It never changes, and holds no array of the caller's."""

    def __init__(self, rollout: Rollout) -> None:
        self._rollout = rollout

    def __reduce__(self) -> NoReturn:
        raise SurefootError("a tape cannot be pickled; record again, which gives the same bits")

    @property
    def nbytes(self) -> int:
        """The memory that the records and checkpoints take, without the copy of the controls."""
        return sum(
            array.nbytes
            for each in self._rollout.stretches
            for array in (*each.state, each.counters, each.recording.values, each.recording.first)
            if array is not None
        )

    @entry_point
    def backward(
        self, *, final: Mapping[str, AnyArray] | None = None, **seeds: AnyArray
    ) -> Gradients:
        """The gradient of a loss, given its derivative by some of the path's arrays.

        Each keyword names an array of the path, and is shaped like it. `sensors` maps names to
        such arrays, and `final` does so for the "q", "v", "act" and "time" of the last state.
        The result depends on nothing but the recording and these arguments, so
        there is nothing to zero between calls.
        """
        found = pull_back(self._rollout, check_seeds(self._rollout, final, **seeds))
        params = _ParameterGradients(params_of(found))
        fields = {name: found[name] for name in (*MOTION, "ctrl", "status", "time")}
        return Gradients(**fields, forces=found.get("forces"), params=params)
