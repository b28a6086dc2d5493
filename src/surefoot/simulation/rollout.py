"""Run a call on the simulator's device, one stretch of controls at a time.

Stretches are what a long recording checkpoints. Where they end has no effect on any bit.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import Launcher, Resident, in_default_mode
from surefoot.errors import ArgumentError
from surefoot.memory import require_memory
from surefoot.simulation.arrays import Reals, flatten
from surefoot.simulation.calls import Call, series_shapes
from surefoot.simulation.engine import Engine
from surefoot.simulation.kernels.control import Recipe
from surefoot.simulation.kernels.forward import forward
from surefoot.simulation.start import CheckedStart
from surefoot.simulation.status import Status

DEFAULT_BUDGET = 512 * 2**20  # bytes
_STRETCH_WORK = 3_000_000  # effort × steps × (nv + 6): about a tenth of a second on one core
_SPARE_RECORDS = 1.25  # room for split steps; a stretch that needs more is run again


@dataclass(frozen=True)
class Stretch:
    """The controls from `begin` to `end`, and the state before them."""

    begin: int
    end: int
    state: dict[str, Resident]
    status: Resident  # (worlds, 1)
    tally: Resident  # for each world afterwards: its status, and its steps, controls and records
    records: dict[str, Resident] | None = None


class Rollout:
    """After `run`, nothing here changes. If it records, it shares no array with the caller.

    Its results and gradients are NumPy's arrays, unless it `stays` on the device.
    """

    @in_default_mode
    def __init__(
        self,
        engine: Engine,
        call: Call,
        given: Mapping[str, Resident],
        *,
        recording: bool,
        stays: bool = False,
    ) -> None:
        self.engine, self.call, self._recording, self._stays = engine, call, recording, stays
        self.shapes = {name: array.shape for name, array in given.items()}
        self.start = CheckedStart.of(engine, given)
        self.recipe = Recipe(
            engine.features(self.start.overridden),
            call.outputs,
            "forces" in given,
            engine.functions,
        )
        self.stretches: list[Stretch] = []
        self.status = self.start.status  # at the end
        self.controls_done = np.zeros(call.worlds)
        # The inputs that were given once for all worlds.
        self.shared = {name for name, value in self.start.parameters.items() if value.ndim == 1}
        self._inputs = {}  # (controls, worlds, columns)
        for name, entry in (("ctrl", 1), ("forces", 2)):
            if name in given:
                array = engine.put(flatten(given[name], given[name].shape[-entry:]), copy=recording)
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
        engine, call, start = self.engine, self.call, self.start
        results = {n: engine.empty(*shape) for n, shape in series_shapes(engine, call).items()}
        targets = {name: flatten(array, array.shape[2:]) for name, array in results.items()}
        if self._recording:
            self.require_room_for_gradient()
        length, room = self._plan(budget, beside=sum(each.nbytes for each in results.values()))
        state, status = start.state, engine.put(start.status[:, None])
        steps, spare = np.zeros(call.worlds), _SPARE_RECORDS
        for begin in range(0, call.controls, length):
            end = min(begin + length, call.controls)
            stretch = Stretch(begin, end, state, status, engine.empty(call.worlds, 4))
            out = {name: target[begin:end] for name, target in targets.items()}
            if room > 0:
                state, records, spare = self._record(stretch, out, spare)
                room -= records["records"].nbytes
                stretch = replace(stretch, records=records if room >= 0 else None)
            else:
                state = self._simulate(stretch, out)
            if self._recording:
                self.stretches.append(stretch)
            status, tally = stretch.tally[:, :1], np.asarray(stretch.tally)
            steps += tally[:, 1]
            self.controls_done += tally[:, 2]
        self.status = tally[:, 0].astype(np.int32)
        if "parts" in results:
            results["parts"] = np.asarray(results["parts"]).astype(np.int32)
        final = {**state, "time": self._time_after(steps), "status": self.status.copy()}
        return self.deliver(results | {f"final.{name}": array for name, array in final.items()})

    def deliver(self, results: dict[str, Resident]) -> dict[str, Resident]:
        if self._stays:
            return results
        if size := sum(x.nbytes for x in results.values() if not isinstance(x, np.ndarray)):
            require_memory(f"the results of {self._size}", size)
        return {name: np.asarray(each) for name, each in results.items()}

    def require_room_for_gradient(self) -> None:
        """Each world has its own, even of a shared input, whose sum takes as much again."""
        shapes = self.input_shapes | {
            name: (self.call.worlds, value.shape[-1])
            for name, value in self.start.parameters.items()
        }
        numbers = sum(math.prod(shapes[name]) * (1 + (name in self.shared)) for name in shapes)
        what = f"the gradient of {self._size} by {', '.join(shapes)}"
        self.engine.require_memory(what, numbers * self.engine.dtype.itemsize)

    def records_of(self, stretch: Stretch) -> dict[str, Resident]:
        """A stretch's records, made again from its checkpoint if they were not kept."""
        if stretch.records is not None:
            return stretch.records
        call = replace(self.call, controls=1, keeps_path=False)
        unused = {
            name: self.engine.empty(call.worlds, math.prod(shape[2:]))
            for name, shape in series_shapes(self.engine, call).items()
        }
        again = replace(stretch, tally=self.engine.empty(*stretch.tally.shape))
        return self._record(again, unused, _SPARE_RECORDS)[1]

    def bindings(self, stretch: Stretch) -> dict[str, Any]:
        """What the forward and backward kernels both read."""
        bindings: dict[str, Any] = {
            **self.start.parameters,
            **{name: array[stretch.begin : stretch.end] for name, array in self._inputs.items()},
            "controls": stretch.end - stretch.begin,
            "substeps": self.call.substeps,
            "tally": stretch.tally,
        }
        if self.engine.functions:
            steps = np.arange(stretch.begin, stretch.end + 1)[:, None] * float(self.call.substeps)
            bindings["time"] = self.engine.put(self._time_after(steps)[..., None])
        return bindings

    def launch(self, kernel: Launcher, bindings: Mapping[str, Any]) -> None:
        long = is_long(self.engine, self.call, bindings["controls"])
        kernel(self.call.worlds, bindings, threads=self.engine.threads, long=long)

    @property
    def _size(self) -> str:
        return f"{self.call.controls:,} controls of {self.call.worlds:,} worlds"

    @property
    def _lanes_in_use(self) -> int:
        lanes = self.engine.device.lanes(self.engine.precision)
        return math.ceil(self.call.worlds / lanes) * lanes

    def _time_after(self, steps: Reals) -> NDArray[np.float64]:
        return np.asarray(time_after(self.start.time, steps, self.engine.dt))

    def _simulate(
        self, stretch: Stretch, out: dict[str, Resident], records: Mapping[str, Any] | None = None
    ) -> dict[str, Resident]:
        final = {name: self.engine.empty(*array.shape) for name, array in stretch.state.items()}
        bindings = self.bindings(stretch) | out | stretch.state
        bindings |= {"status": stretch.status, "keeps_path": int("q" in out)}
        for name, array in final.items():
            bindings |= {f"final_{name}": array, f"path_{name}": out.get(name)}
        bindings |= records or {"capacity": 0, "records": None, "first_record": None}
        while True:
            room = self.engine.room_factor
            self.launch(
                self.engine.routine(self.start.overridden, forward, self.recipe).launch, bindings
            )
            if not (self._ran_out_of_room(stretch) and self.engine.make_room(room)):
                return final

    def _ran_out_of_room(self, stretch: Stretch) -> bool:
        if not self.recipe.features.families:
            return False
        before, after = (np.asarray(each)[:, 0] for each in (stretch.status, stretch.tally))
        return bool(np.any((before == 0) & (after == Status.TOO_MANY_CONTACTS)))

    def _record(
        self, stretch: Stretch, out: dict[str, Resident], spare: float
    ) -> tuple[dict[str, Resident], dict[str, Resident], float]:
        """Also returns how many records to allow for each step of the next stretch."""
        engine, worlds, controls = self.engine, self.call.worlds, stretch.end - stretch.begin
        steps = controls * self.call.substeps
        capacity = math.ceil(spare * steps) + 4
        while True:
            records = engine.empty_records(worlds, controls, capacity, self.start.overridden)
            state = self._simulate(stretch, out, {**records, "capacity": capacity})
            needed = int(np.asarray(stretch.tally)[:, 3].max()) + 1
            if needed <= capacity:
                return state, records, _SPARE_RECORDS * max(1, needed / (steps + 1))
            capacity = needed

    def _plan(self, budget: int | None, beside: int) -> tuple[int, int]:
        """How many controls make a stretch, and how many bytes of records may be kept.

        `beside` is the bytes that have been allocated, but do not count as used until written.
        """
        call, model, itemsize = self.call, self.engine.model, self.engine.dtype.itemsize
        length = max(1, _STRETCH_WORK // _work_per_control(self.engine, call))
        if not self._recording:
            return length, 0
        allowed = DEFAULT_BUDGET if budget is None else budget
        record = self._lanes_in_use * self.engine.record_size(self.start.overridden) * itemsize
        per_control = _SPARE_RECORDS * call.substeps * record
        per_checkpoint = call.worlds * (2 * model.nq + model.nv + model.na + 4) * itemsize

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


def time_after(time: Any, steps: Any, dt: float) -> Any:
    """Counting whole steps keeps rounding from building up, however a run is cut into calls."""
    before = float(round(time / dt)) if type(time) is float else np.rint(time / dt)
    return (before + steps) * dt + (time - before * dt)


def is_long(engine: Engine, call: Call, controls: int) -> bool:
    """Whether a launch should be one that Ctrl-C can stop."""
    return controls * _work_per_control(engine, call) > _STRETCH_WORK / 50


def _work_per_control(engine: Engine, call: Call) -> int:
    effort = engine.device.effort(engine.precision, call.worlds)
    return effort * call.substeps * (engine.model.nv + 6)
