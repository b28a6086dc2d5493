"""The Jacobians of one control, in coordinates in which a small change of q is shaped like v."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import Cpu, Resident, in_default_mode
from surefoot.errors import SurefootError
from surefoot.runtime.records import NO_RECORDING
from surefoot.runtime.status import Status, announce
from surefoot.simulation.adjoint import NO_SECOND_DERIVATIVE, largest_gradient
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.calls import Call, Stepwise, requests_of
from surefoot.simulation.engine import Engine
from surefoot.simulation.failures.reporting import run_and_report
from surefoot.simulation.kernels.control import ControlArguments, Recipe
from surefoot.simulation.kernels.forward import RolloutCounters
from surefoot.simulation.kernels.linearization import LinearizationArguments, linearization
from surefoot.simulation.question import HostArrays, Question
from surefoot.simulation.rollout import Rollout, time_after
from surefoot.simulation.start import CheckedStart
from surefoot.simulation.state import MOTION, StateArrays

NEXT_STATE = "A and B"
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


@dataclass(frozen=True)
class Jacobians(Question):
    """Of the next state and of each output, by (δx, δctrl). Its vector is the control."""

    engine: Engine
    call: Call  # for any number of worlds

    @property
    def results(self) -> Mapping[str, tuple[int, ...]]:
        model, requests = self.engine.model, requests_of(self.engine, self.call.outputs)
        size = 2 * model.nv + model.na
        entries = {NEXT_STATE: (size,)} | {name: x.shape(model) for name, x in requests.items()}
        return {name: (*entry, size + model.nu) for name, entry in entries.items()}

    def pull_back(self, given: HostArrays, seeds: HostArrays) -> NoReturn:
        raise SurefootError(f"linearize gives a derivative. {NO_SECOND_DERIVATIVE}")

    push_forward = pull_back  # type: ignore[assignment]

    @in_default_mode
    def answer(self, given: HostArrays) -> HostArrays:
        engine, worlds, shapes = self.engine, len(given["q"]), self.results
        sizes = [math.prod(shape[:-1]) for shape in shapes.values()]
        found, status, flags = self._columns(given, sizes, shapes[NEXT_STATE][-1])
        if (status != given["status"]).any():  # a rollout explains why
            inputs = {n: x for n, x in given.items() if n != "vector"} | {
                "ctrl": given["vector"][None]
            }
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

    def _columns(
        self, given: HostArrays, sizes: list[int], columns: int
    ) -> tuple[NDArray[Any], ...]:
        """All rows of the Jacobians, each world's status, and the flags of its derivative."""
        engine, call, start = self.engine, self.call, CheckedStart.of(self.engine, given)
        worlds = len(start.status)
        # Copies of each world fill the lanes. They all take the step, and then share its columns.
        lanes = (
            engine.device.lanes(engine.precision) if isinstance(engine.device, Cpu) else _GPU_LANES
        )
        each = math.ceil(columns / max(1, min(columns, lanes // worlds)))
        copies = math.ceil(columns / max(1, each))
        count = worlds * copies

        def repeated(array: NDArray[Any]) -> Resident:
            return engine.put(np.repeat(array, copies, 0) if array.ndim > 1 else array)

        time = None
        if engine.functions:
            steps = np.array([[0.0], [call.substeps]])
            time = engine.put(time_after(start.time.repeat(copies), steps, engine.dt)[..., None])
        params = {name: repeated(np.asarray(x)) for name, x in start.parameters.items()}
        state = StateArrays(*(repeated(np.asarray(x)) for x in start.state))
        outputs = {n: engine.empty(count, k) for n, k in zip(call.outputs, sizes[1:], strict=True)}
        args = LinearizationArguments(
            substeps=call.substeps,
            counters=engine.empty(count, len(RolloutCounters._fields)),
            recording=NO_RECORDING,
            controls=ControlArguments(1, params, Stepwise(repeated(given["vector"])), time),
            is_set_up=False,
            status=repeated(start.status[:, None]),
            start=state,
            final=StateArrays(*(engine.empty(*x.shape) for x in state)),
            keeps_path=False,
            series=dict.fromkeys(MOTION) | outputs,
            first_column=engine.put((np.arange(count) % copies * each)[:, None]),
            columns=each,
            answer=engine.empty(each, count, sum(sizes)),
            flags=engine.empty(count, 1),
        )
        counters = engine.kernel(
            start.overridden, linearization, Recipe.of(engine, call, given)
        ).simulate(
            count,
            args,
            RolloutCounters,
            engine.all_threads(engine.work(count, call.substeps * each)),
            records=call.substeps + 4,
            earlier_status=start.status.repeat(copies),
        )
        found = (
            np.asarray(args.answer).reshape(each, worlds, copies, sum(sizes)).transpose(1, 3, 2, 0)
        )
        found = found.reshape(worlds, sum(sizes), copies * each)[..., :columns]
        flags = np.asarray(args.flags).reshape(worlds, copies).max(axis=1)
        return found, counters.status[::copies].astype(np.int32), flags.astype(np.int32)
