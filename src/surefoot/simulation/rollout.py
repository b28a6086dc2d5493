"""Run a call on the simulator's device, one stretch of controls at a time.

Stretches are what a long recording checkpoints. Where they end has no effect on any bit.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import Resident, in_default_mode
from surefoot.errors import ArgumentError
from surefoot.memory import require_memory
from surefoot.runtime.launcher import Schedule
from surefoot.runtime.records import NO_RECORDING, Recording
from surefoot.simulation.arrays import Reals, flatten
from surefoot.simulation.calls import STEPWISE, Call, Stepwise, entry_of, series_shapes
from surefoot.simulation.engine import Engine
from surefoot.simulation.kernels.control import ControlArguments, Recipe
from surefoot.simulation.kernels.forward import ForwardArguments, RolloutCounters, forward
from surefoot.simulation.start import CheckedStart
from surefoot.simulation.state import MOTION, StateArrays

DEFAULT_BUDGET = 512 * 2**20  # bytes
_STRETCH_WORK = 3_000_000  # in the units of `Launcher.work`: about a tenth of a second on one core
_SPARE_RECORDS = 1.25  # for each step, since some are split; a stretch that needs more is run again


@dataclass(frozen=True)
class Stretch:
    """The controls from `begin` to `end`, and the state before them."""

    begin: int
    end: int
    state: StateArrays
    status: NDArray[np.int32]
    counters: Resident  # the forward kernel's
    recording: Recording = NO_RECORDING


class Rollout:
    """One call's run, with the recording that `adjoint.py` and `forward_mode.py` differentiate.

    After `run`, nothing here changes. If it records, it shares no array with the caller. Its
    results and derivatives are NumPy's arrays, unless `on_device` leaves them where they were made.
    """

    @in_default_mode
    def __init__(
        self,
        engine: Engine,
        call: Call,
        given: Mapping[str, Resident],
        *,
        recording: bool,
        on_device: bool = False,
    ) -> None:
        self.engine, self.call = engine, call
        self._recording, self._on_device = recording, on_device
        self.shapes = {name: array.shape for name, array in given.items()}
        self.start = CheckedStart.of(engine, given)
        self.recipe = Recipe.of(engine, call, given)
        self._work = self.engine.work(call.worlds, call.substeps)  # of one control
        self.stretches: list[Stretch] = []
        self.status = self.start.status  # at the end
        self.controls_done = np.zeros(call.worlds)
        # The inputs that were given once for all worlds.
        self.shared = {f"params.{n}" for n, x in self.start.parameters.items() if x.ndim == 1}
        self._inputs = {}  # (controls, worlds, columns)
        for name in STEPWISE:
            if name in given:
                array = flatten(given[name], entry_of(engine, name))
                array = self.engine.put(array, copy=recording)
                if array.ndim == 2:
                    self.shared.add(name)
                    shape = call.controls, call.worlds, array.shape[1]
                    array = engine.device.memory.broadcast(array[:, None], shape)
                self._inputs[name] = array

    @property
    def input_shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: array.shape for name, array in self._inputs.items()}

    @in_default_mode
    def run(self, budget: int | None = None) -> dict[str, Resident]:
        """Simulate. Returns the path's arrays, and the last state's as "final.q" and so on."""
        engine, call = self.engine, self.call
        results = {n: engine.empty(*s) for n, s in series_shapes(self.engine, call).items()}
        targets = {name: flatten(array, array.shape[2:]) for name, array in results.items()}
        if self._recording:
            self.require_memory_for_gradient()
        length, bytes_left = self._plan(budget, beside=sum(x.nbytes for x in results.values()))
        state, steps, spare = self.start.state, np.zeros(call.worlds), _SPARE_RECORDS
        for begin in range(0, call.controls, length):
            end, counted = min(begin + length, call.controls), self._empty_counters()
            stretch = Stretch(begin, end, state, self.status, counted)
            series = {name: target[begin:end] for name, target in targets.items()}
            state, counters, recording = self._simulate(stretch, series, spare * (bytes_left > 0))
            if bytes_left > 0:
                needed = (int(counters.records.max()) + 1) / ((end - begin) * call.substeps + 1)
                spare = _SPARE_RECORDS * max(1, needed)
                bytes_left -= recording.values.nbytes
                stretch = replace(stretch, recording=recording) if bytes_left >= 0 else stretch
            if self._recording:
                self.stretches.append(stretch)
            self.status = counters.status.astype(np.int32)
            steps += counters.steps
            self.controls_done += counters.controls
        if "parts" in results:
            results["parts"] = np.asarray(results["parts"]).astype(np.int32)
        final = {**state._asdict(), "time": self._time_after(steps), "status": self.status.copy()}
        return self.deliver(results | {f"final.{name}": array for name, array in final.items()})

    def deliver(self, results: dict[str, Resident]) -> dict[str, Resident]:
        """Bring results to the host, unless they are to stay on the device."""
        if self._on_device:
            return results
        if size := sum(x.nbytes for x in results.values() if not isinstance(x, np.ndarray)):
            require_memory(f"the results of {self._size}", size)
        return {name: np.asarray(each) for name, each in results.items()}

    def require_memory_for_gradient(self) -> None:
        """Every world has its own gradient by each input. To sum a shared one doubles that."""
        shapes = self.input_shapes | {
            f"params.{name}": (self.call.worlds, value.shape[-1])
            for name, value in self.start.parameters.items()
        }
        numbers = sum(math.prod(shapes[name]) * (1 + (name in self.shared)) for name in shapes)
        what = f"the gradient of {self._size} by {', '.join(shapes)}"
        self.engine.require_memory(what, numbers * self.engine.dtype.itemsize)

    def recording_of(self, stretch: Stretch) -> Recording:
        """The stretch's recording. If that was not kept, it is made again from the checkpoint."""
        if stretch.recording is not NO_RECORDING:
            return stretch.recording
        shapes = series_shapes(self.engine, replace(self.call, keeps_path=False))
        unused = {n: self.engine.empty(s[1], math.prod(s[2:])) for n, s in shapes.items()}
        again = replace(stretch, counters=self._empty_counters())
        return self._simulate(again, unused, _SPARE_RECORDS)[2]

    def schedule_of(self, stretch: Stretch) -> Schedule:
        return self.engine.all_threads((stretch.end - stretch.begin) * self._work)

    def controls_of(self, stretch: Stretch) -> ControlArguments:
        begin, end, time = stretch.begin, stretch.end, None
        if self.engine.functions:
            steps = np.arange(begin, end + 1)[:, None] * float(self.call.substeps)
            time = self.engine.put(self._time_after(steps)[..., None])
        inputs = Stepwise(**{name: array[begin:end] for name, array in self._inputs.items()})
        return ControlArguments(end - begin, self.start.parameters, inputs, time)

    @property
    def _size(self) -> str:
        return f"{self.call.controls:,} controls of {self.call.worlds:,} worlds"

    def _empty_counters(self) -> Resident:
        return self.engine.empty(self.call.worlds, len(RolloutCounters._fields))

    def _time_after(self, steps: Reals) -> NDArray[np.float64]:
        return np.asarray(time_after(self.start.time, steps, self.engine.dt))

    def _simulate(
        self, stretch: Stretch, series: dict[str, Resident], spare: float
    ) -> tuple[StateArrays, RolloutCounters, Recording]:
        """Fill `series`. Unless `spare` is 0, record, allowing so many records for each step."""
        engine, worlds, controls = self.engine, self.call.worlds, stretch.end - stretch.begin
        final = StateArrays(*[engine.empty(*array.shape) for array in stretch.state])
        args = ForwardArguments(
            substeps=self.call.substeps,
            counters=stretch.counters,
            recording=NO_RECORDING,
            controls=self.controls_of(stretch),
            is_set_up=False,
            status=engine.put(stretch.status[:, None]),
            start=stretch.state,
            final=final,
            keeps_path="q" in series,
            series=dict.fromkeys(MOTION) | series,
        )
        counters = engine.kernel(self.start.overridden, forward, self.recipe).simulate(
            worlds,
            args,
            RolloutCounters,
            self.schedule_of(stretch),
            records=math.ceil(spare * (controls * self.call.substeps)) + 4 if spare else 0,
            controls=controls,
            earlier_status=stretch.status,
        )
        return final, counters, args.recording

    def _plan(self, budget: int | None, beside: int) -> tuple[int, int]:
        """How many controls make a stretch, and how many bytes of records may be kept.

        `beside` is the bytes that have been allocated, but do not count as used until written.
        """
        call, itemsize = self.call, self.engine.dtype.itemsize
        length = max(1, _STRETCH_WORK // self._work)
        if not self._recording:
            return length, 0
        allowed = DEFAULT_BUDGET if budget is None else budget
        record = self.engine.record_bytes(call.worlds, self.start.overridden)
        per_control = _SPARE_RECORDS * call.substeps * record
        per_checkpoint = call.worlds * (sum(x.shape[1] for x in self.start.state) + 4) * itemsize

        def needed(length: int, held: float) -> float:
            """Bytes for the checkpoints, and for the records of `held` stretches."""
            stretch = min(length, call.controls) * per_control + 5 * record
            return math.ceil(call.controls / length) * per_checkpoint + held * stretch

        tape = f"a tape of {self._size}, with {call.substeps:,} substeps for each,"
        if (whole := needed(length, math.ceil(call.controls / length))) <= allowed:
            self.engine.require_memory(f"{tape} within its memory_budget,", whole + beside)
            return length, allowed - round(needed(length, 0))
        # Memory is least when the checkpoints weigh as much as one stretch's records.
        leanest = max(1, round(math.sqrt(call.controls * per_checkpoint / per_control)))
        if budget is not None and needed(leanest, 1) > budget:
            least = math.ceil(needed(leanest, 1))
            raise ArgumentError(f"memory_budget must be at least {least} bytes here, not {budget}")
        length = length if needed(length, 1) <= allowed else leanest
        self.engine.require_memory(tape, needed(length, 1) + beside)
        return length, 0


def time_after(time: Any, steps: Any, dt: Any, rint: Any = np.rint) -> Any:
    """`time + steps * dt`, with the same bits however a run is cut into calls.

    It counts whole steps from time zero, which keeps rounding from building up.
    """
    before = float(round(time / dt)) if type(time) is float else rint(time / dt)
    return (before + steps) * dt + (time - before * dt)
