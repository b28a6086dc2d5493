"""What a recording keeps of each part: enough to rebuild it without solving it again."""

from typing import Any

from surefoot.compiler import Array, Index, Mask, Real, argument, branch, scratch, where
from surefoot.compiler.records import leaf_types
from surefoot.model.model import Model
from surefoot.physics.bounce import Impact
from surefoot.physics.features import Features
from surefoot.physics.held import held_size
from surefoot.physics.multibody.mocap import Progress
from surefoot.physics.step import Step
from surefoot.physics.timestep import Clock
from surefoot.runtime.arguments import Arguments, Batch, Integer, KeptIndices, KeptReals


def record_size(model: Model, features: Features) -> int:
    """In reals: `Step.state`, `held`, Δv, the collision margin, and the mark of acceptance."""
    bounce = len(leaf_types(Impact)) + model.nv if features.bounces else 0
    clocks = len(leaf_types(Clock)) + len(leaf_types(Progress)) * (model.nmocap > 0)
    state = 2 * model.nq + model.nv + model.na + clocks + bounce
    return state + held_size(model) + model.nv + 2


class Recording(Arguments):
    """The memory of `Records`."""

    capacity: Integer  # how many records fit
    values: KeptReals
    first: KeptIndices


NO_RECORDING = Recording(0, None, None)


class StepArguments(Arguments):
    """What every kernel that takes steps has, forwards or backwards."""

    substeps: Integer  # for each control
    counters: Batch  # the fields of a `NamedTuple`, which the forward kernel reports
    recording: Recording

    def report(self, counters: tuple[Real, ...]) -> None:
        for column, value in enumerate(counters):
            self.counters[column] = value


class Records:
    """A block's records, one for each round in which any of its worlds finished a part.

    `first[t]` is the number of control t's first record. One last record holds the final state.
    """

    def __init__(self, step: Step, recording: Recording) -> None:
        self._recording, self._memory = recording, recording.values
        self.first: Array[Index] = recording.first
        self._accepted = scratch(Real)
        self._arrays: list[Array[Any]] = [
            *step.state,
            step.world.held,
            step.dv,
            step.extra_margin,
            self._accepted,
        ]

    def save(self, number: Index, accepted: Mask) -> None:
        """Records beyond the capacity are only counted, and the caller tries again with more."""
        with branch(number < self._recording.capacity):
            self._accepted[0] = where(accepted, 1, 0)
            start = number * argument("record_size")
            for array in self._arrays:
                array.copy_to(self._memory, start)
                start += array.size

    def restore(self, number: Index) -> Mask:
        start = number * argument("record_size")
        for array in self._arrays:
            array.copy_from(self._memory, start)
            start += array.size
        return self._accepted[0] > 0
