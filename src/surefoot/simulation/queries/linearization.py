"""The Jacobians of one control, in coordinates in which a small change of q is shaped like v."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import Cpu, Resident, in_default_mode
from surefoot.errors import SurefootError
from surefoot.runtime.records import NO_RECORDING
from surefoot.runtime.status import Status, announce
from surefoot.simulation import output_names, selection
from surefoot.simulation.adjoint import NO_SECOND_DERIVATIVE, largest_gradient
from surefoot.simulation.arrays import AnyArray, Reals
from surefoot.simulation.calls import Call, Stepwise, entry_of, new_call, requests_of
from surefoot.simulation.engine import Engine
from surefoot.simulation.failures.reporting import run_and_report
from surefoot.simulation.kernels.control import ControlArguments, Recipe
from surefoot.simulation.kernels.forward import RolloutCounters
from surefoot.simulation.kernels.linearization import LinearizationArguments, linearization
from surefoot.simulation.outputs import NAMED_OUTPUTS, by_name
from surefoot.simulation.queries.evaluation import ask, check_inputs, stepwise_inputs
from surefoot.simulation.question import HostArrays, Question
from surefoot.simulation.rollout import Rollout, time_after
from surefoot.simulation.start import CheckedStart
from surefoot.simulation.state import MOTION, State, StateArrays

_NEXT_STATE = "A and B"
_GPU_LANES = 2**15  # about how many threads keep a GPU busy


class Linearization(NamedTuple):
    """δx' = A δx + B δctrl, for x = (q, v, act) in tangent coordinates."""

    A: AnyArray  # (worlds, n, n), with n = 2 nv + na
    B: AnyArray  # (worlds, n, nu)


class LinearizationWithOutputs(NamedTuple):
    """Also δy = C δx + D δctrl, for each output y by name."""

    A: AnyArray
    B: AnyArray
    C: Mapping[str, AnyArray]  # each (worlds, ..., n)
    D: Mapping[str, AnyArray]  # each (worlds, ..., nu)


def linearize(
    engine: Engine,
    state: State,
    inputs: Stepwise,
    substeps: int,
    params: object,
    outputs: Iterable[str],
) -> Linearization | LinearizationWithOutputs:
    model, asked = engine.model, output_names.as_list(outputs)
    own = stepwise_inputs(engine, inputs)
    given, is_squeezed = check_inputs(engine, state, params, *own)
    is_instant = substeps == 0 and bool(asked)
    call = new_call(engine, 1, 1, 1 if is_instant else substeps, asked, "final", is_instant)
    found = ask(engine, _Jacobians(engine, call, tuple(name for name, _, _ in own)), given)
    found = selection.indexed(found, 0) if is_squeezed else found
    n, both = 2 * model.nv + model.na, found[_NEXT_STATE]
    if not asked:
        return Linearization(both[..., :n], both[..., n:])
    found = {name: found[name] for name in asked}
    for name in NAMED_OUTPUTS.keys() & found.keys():
        found[name] = by_name(model, name, found[name], trailing=1)
    c, d = (selection.indexed(found, np.s_[..., part]) for part in (np.s_[:n], np.s_[n:]))
    return LinearizationWithOutputs(both[..., :n], both[..., n:], c, d)


@dataclass(frozen=True)
class _Jacobians(Question):
    """Of the next state and of each output, by (δx, δctrl). Its vector holds the `inputs`."""

    engine: Engine
    call: Call  # for any number of worlds
    inputs: tuple[str, ...]  # of `Stepwise`

    @property
    def results(self) -> Mapping[str, tuple[int, ...]]:
        model, requests = self.engine.model, requests_of(self.engine, self.call.outputs)
        size = 2 * model.nv + model.na
        entries = {_NEXT_STATE: (size,)} | {name: x.shape(model) for name, x in requests.items()}
        return {name: (*entry, size + model.nu) for name, entry in entries.items()}

    def pull_back(self, given: HostArrays, seeds: HostArrays) -> NoReturn:
        raise SurefootError(f"linearize gives a derivative. {NO_SECOND_DERIVATIVE}")

    def push_forward(self, given: HostArrays, tangents: HostArrays) -> NoReturn:
        self.pull_back(given, tangents)

    @in_default_mode
    def answer(self, given: HostArrays) -> HostArrays:
        engine, worlds, shapes = self.engine, len(given["q"]), self.results
        sizes = [math.prod(shape[:-1]) for shape in shapes.values()]
        found, status, flags = self._columns(given, sizes, shapes[_NEXT_STATE][-1])
        if (status != given["status"]).any():  # a rollout explains why
            inputs = {name: array for name, array in given.items() if name != "vector"}
            for name, rows in self._split(given["vector"]).items():
                inputs[name] = rows.reshape(1, worlds, *entry_of(engine, name))
            call = replace(self.call, worlds=worlds)
            run_and_report(Rollout(engine, call, inputs, recording=False), inputs)
        fits = np.abs(found).max(axis=(1, 2), initial=0) < largest_gradient(engine.dtype)
        flags[~fits] |= Status.GRADIENT_OVERFLOW
        if (is_flagged := (status | flags) != 0).any():
            found[is_flagged] = 0  # or its good columns would pass for the whole
            announce(flags * (status == 0), "Their matrices are set to zero.", engine.on_failure)
        spans = itertools.pairwise(itertools.accumulate(sizes, initial=0))
        return {
            name: found[:, start:stop].reshape(worlds, *shape)
            for (name, shape), (start, stop) in zip(shapes.items(), spans, strict=True)
        }

    def _split(self, vector: Reals) -> dict[str, Reals]:
        """The columns of each of the `inputs`."""
        found, start = {}, 0
        for name in self.inputs:
            stop = start + math.prod(entry_of(self.engine, name))
            found[name], start = vector[:, start:stop], stop
        return found

    def _columns(
        self, given: HostArrays, sizes: list[int], columns: int
    ) -> tuple[NDArray[Any], ...]:
        engine, start = self.engine, CheckedStart.of(self.engine, given)
        shapes = tuple((name, x.shape) for name, x in start.parameters.items())
        key = self.call, self.inputs, len(start.status), shapes
        inputs = self._split(given["vector"])
        # The launch is taken out while it runs, so that no other thread uses it.
        launch = engine.last_linearization.pop(key, None)
        launch = launch or _Launch(engine, self.call, start, inputs, sizes, columns)
        found: tuple[NDArray[Any], ...] = launch.run(start, inputs)
        if launch.is_small:
            engine.last_linearization = {key: launch}
        return found


class _Launch:
    """The kernel's arrays. Spare lanes take copies of the worlds, which split the columns."""

    def __init__(
        self,
        engine: Engine,
        call: Call,
        start: CheckedStart,
        inputs: HostArrays,
        sizes: list[int],
        columns: int,
    ) -> None:
        self._engine, self._columns, worlds = engine, columns, len(start.status)
        is_cpu = isinstance(engine.device, Cpu)
        lanes = engine.device.lanes(engine.precision) if is_cpu else _GPU_LANES
        each = math.ceil(columns / max(1, min(columns, lanes // worlds)))
        self._copies = math.ceil(columns / each) if columns else 1
        self._count = count = worlds * self._copies
        self._schedule = engine.all_threads(engine.work(count, call.substeps * each))
        self.is_small = is_cpu and count <= lanes and not self._schedule.is_long

        def rows(width: int) -> Resident:
            return engine.empty(count, width)

        self._params = {name: rows(x.shape[-1]) for name, x in start.parameters.items()}
        self._state = StateArrays(*(rows(x.shape[1]) for x in start.state))
        self._inputs = {name: rows(x.shape[1]) for name, x in inputs.items()}
        self._time = engine.empty(2, count, 1)
        outputs = dict(zip(call.outputs, map(rows, sizes[1:]), strict=True))
        self._args: Any = LinearizationArguments(
            substeps=call.substeps,
            counters=rows(len(RolloutCounters._fields)),
            recording=NO_RECORDING,
            controls=ControlArguments(1, self._params, Stepwise(**self._inputs), self._time),
            is_set_up=False,
            status=rows(1),
            start=self._state,
            final=StateArrays(*(rows(x.shape[1]) for x in start.state)),
            keeps_path=False,
            series=dict.fromkeys(MOTION) | outputs,
            first_column=engine.put((np.arange(count) % self._copies * each)[:, None]),
            columns=each,
            answer=engine.empty(each, count, sum(sizes)),
            flags=rows(1),
        )
        recipe = Recipe.of(engine, call, [*inputs, *(f"params.{name}" for name in self._params)])
        self._kernel = engine.kernel(start.overridden, linearization, recipe)
        self._substeps = call.substeps
        self._repeat: Callable[[], None] | None = None

    def run(self, start: CheckedStart, inputs: HostArrays) -> tuple[NDArray[Any], ...]:
        """All rows of the Jacobians, each world's status, and the flags of its derivative."""
        engine, args, worlds, copies = self._engine, self._args, len(start.status), self._copies
        pairs = [*zip(self._state, start.state, strict=True)]
        pairs += [(self._inputs[name], value) for name, value in inputs.items()]
        pairs += [(self._params[name], value) for name, value in start.parameters.items()]
        for target, value in (*pairs, (args.status, start.status[:, None])):
            own = np.asarray(value)
            own = own.repeat(copies, 0) if own.ndim > 1 else np.broadcast_to(own, target.shape)
            engine.device.memory.write(target, engine.put(own))
        if engine.functions:
            steps = np.array([[0.0], [self._substeps]])
            times = time_after(start.time.repeat(copies), steps, engine.dt)
            engine.device.memory.write(self._time, engine.put(times[..., None]))

        counters = self._simulate(start.status.repeat(copies))
        each, _, size = args.answer.shape
        found = np.asarray(args.answer).reshape(each, worlds, copies, size).transpose(1, 3, 2, 0)
        found = found.copy().reshape(worlds, size, copies * each)[..., : self._columns]
        flags = np.asarray(args.flags).reshape(worlds, copies).max(axis=1)
        return found, counters.status[::copies].astype(np.int32), flags.astype(np.int32)

    def _simulate(self, status: NDArray[np.int32]) -> RolloutCounters:
        """A small launch is bound once, for as long as no world is flagged and its records fit."""
        args = self._args
        if self._repeat:
            self._repeat()
            counters = RolloutCounters(*args.counters.T)
            if not counters.status.any() and counters.records[0] < args.recording.capacity:
                return counters
        counters = self._kernel.simulate(
            self._count,
            args,
            RolloutCounters,
            self._schedule,
            records=self._substeps + 4,
            earlier_status=status,
        )
        if self.is_small:
            self._repeat = self._kernel.prepare(self._count, args)
        return counters
