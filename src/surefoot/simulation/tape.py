"""`Tape`: a recording, and the gradients that can be taken through it."""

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
    """A loss's gradient by each input of `record`, in the shape that the input was given.

    Each is in the loss's unit over the input's. That of a shared input is the sum over the worlds.

    Attributes:
        q: By the first positions, (worlds, nq).
        v: By the first velocities, (worlds, nv).
        act: By the actuators' first states, (worlds, na).
        ctrl: By the controls, (T, worlds, nu) or (T, nu).
        forces: By the external forces, (T, worlds, nbody, 6) or (T, nbody, 6), or None if none were
            given.
        params: By each parameter that was in `params`.
        status: (worlds,): the `Status` flags of the rollout, and those of its gradient.
        time: By the first state's time, (worlds,).
        mocap: By the mocap bodies' poses, (T, worlds, nmocap, 7) or (T, nmocap, 7), or None if none
            were given.
        held: By the first state's `held`, (worlds, n).
    """

    q: Reals
    v: Reals
    act: Reals
    ctrl: Reals
    forces: Reals | None
    params: Mapping[str, Reals]
    status: NDArray[np.int32]
    time: NDArray[np.float64]
    mocap: Reals | None
    held: Reals


class Tape:
    """What `Simulator.record` remembers. It never changes, and holds no array of the caller's.

    Args:
        rollout: The finished recording. Only `Simulator.record` makes a tape.
    """

    def __init__(self, rollout: Rollout) -> None:
        self._rollout = rollout

    def __reduce__(self) -> NoReturn:
        raise SurefootError("a tape cannot be pickled; record again, which gives the same bits")

    @property
    def nbytes(self) -> int:
        """The bytes that the records and checkpoints take, without the copy of the controls."""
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
        """Take the gradient of a loss, given its derivatives by some of the path's arrays.

        The result depends only on the recording and these arguments, so there is nothing to zero
        between calls. Each derivative is shaped like its array, or is one number for all entries.

        Args:
            final: The derivatives by the "q", "v", "act" and "time" of the last state.
            **seeds: The derivatives by the arrays of the path that have these names, (T, worlds,
                ...). `sensors` maps sensors' names to such arrays.

        Returns:
            The gradient by each input of `record`.
        """
        found = pull_back(self._rollout, check_seeds(self._rollout, final, **seeds))
        params = _ParameterGradients(params_of(found))
        fields = {name: found[name] for name in (*MOTION, "ctrl", "status", "time")}
        return Gradients(
            **fields, forces=found.get("forces"), mocap=found.get("mocap"), params=params
        )
