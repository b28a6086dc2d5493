"""`Planner`: adds a simulator's kernels to a native plan, and keeps their records in a tape.

A recording is laid out by blocks of worlds, but `vmap` must be free to split and repeat worlds. So
a tape has one row for each world:

    the contact capacity, what the function keeps, `Records.first`, and the records

The capacity is 0 if the general path made the row. If a block's rows were not recorded together,
or their records did not fit, the backward pass records that block again.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from surefoot.compiler import Index, Kind, Mask, branch, loop, most, when
from surefoot.compiler.cpu.plan import Placeholder, Plan
from surefoot.compiler.cpu.scalar_map import scalar_map
from surefoot.model.table import LARGEST_PARAMETER
from surefoot.runtime.arguments import Arguments, Batch, Integer
from surefoot.runtime.launcher import NO_OVERRIDES, BoundKernel
from surefoot.runtime.records import Recording, record_size
from surefoot.simulation.calls import params_of
from surefoot.simulation.engine import Engine
from surefoot.simulation.housekeeping import Elementwise, StateCheck, mark_excess
from surefoot.simulation.kernels.screen import ScreenArguments, screen_kernel
from surefoot.simulation.state import CARRIED, StateArrays

_IS_WITHIN = """
  %size = call double @llvm.fabs.f64(double %x)
  %is_within = fcmp olt double %size, %bound
  %result = uitofp i1 %is_within to double"""


class TapeFormat(NamedTuple):
    kept: int  # how many columns the function keeps for itself
    controls: int
    steps: int  # of all the controls
    record_size: int

    @staticmethod
    def of(
        engine: Engine, overridden: frozenset[str], kept: int, controls: int, substeps: int
    ) -> "TapeFormat":
        size = record_size(engine.model, engine.features(overridden))
        return TapeFormat(kept, controls, controls * substeps, size)

    @property
    def capacity(self) -> int:
        """In records. Some steps are split, and one last record holds the final state."""
        return math.ceil(1.5 * self.steps) + 3

    @property
    def second_capacity(self) -> int:
        """For a block that is recorded again. It is ample, since untouched memory is free."""
        return 4 * self.steps + 128

    @property
    def width(self) -> int:
        return 1 + self.kept + self.controls + 1 + self.capacity * self.record_size


class Planner:
    def __init__(self, engine: Engine, worlds: int, steps: int) -> None:
        self.engine, self.worlds, self.contacts = engine, worlds, engine.contact_capacity
        lanes, threads = engine.device.lanes(engine.precision), engine.busy_threads(worlds, steps)
        self.plan = Plan(worlds, lanes, threads.threads, engine.dtype)

    def rows(self, columns: int, *steps: int) -> Placeholder:
        """Working memory, (*steps, worlds, columns)."""
        return self.plan.empty(*steps, self.worlds, columns)

    def launch(self, kernel: BoundKernel[Any], args: Arguments, *, optional: bool = False) -> None:
        self.plan.add(kernel.planned(args), optional=optional)

    def apply(
        self, kernel: Callable[[Elementwise], None], source: Any, other: Any, target: Any
    ) -> None:
        """As `housekeeping.apply`."""
        steps, _, columns = (1, *source.shape)[-3:]
        self._launch_small(kernel, Elementwise(steps, columns, source, other, target))

    def compute(self, formula: str, result: Placeholder, **sources: Any) -> Placeholder:
        """See `scalar_map`."""
        self.plan.add(scalar_map(self.plan.lanes, formula, result, **sources))
        return result

    def convert(self, source: Any, target: Placeholder) -> Placeholder:
        """Copy one column to another element type."""
        return self.compute("%result = bitcast double %x to double", target, x=source)

    def require_equal(self, found: Placeholder, expected: Any = None) -> None:
        """Give up unless a column is `expected`, or by default zero, in every world."""
        expected = self.engine.zeros() if expected is None else expected
        self._launch_small(_require_equal, _Comparison(found, expected, self.plan.give_up))

    def require_within(self, bound: float, *arrays: Placeholder) -> None:
        """Give up unless every entry is a number, and smaller than `bound`."""
        marks = self.convert(constant(0), self.rows(1))
        for array in arrays:
            self.apply(mark_excess, array, self.engine.put(constant(bound)), marks)
        self.require_equal(marks)

    def screen(self, given: Mapping[str, Any]) -> None:
        """Give up unless `CheckedStart` would take the state and the parameters as they are."""
        bound, marks, params = constant(LARGEST_PARAMETER), self.rows(1), params_of(given)
        args = ScreenArguments(
            StateCheck(state_of(given), marks),
            self.compute(_IS_WITHIN, self.rows(1), x=given["time"], bound=bound),
            params,
            state_of({name: self.rows(given[name].shape[-1]) for name in CARRIED}),
            {name: self.rows(each.shape[-1]) for name, each in params.items()},
        )
        self.launch(screen_kernel(self.engine, params), args)
        self.require_equal(marks)

    def recording(self, form: TapeFormat, capacity: int) -> Recording:
        precision, plan = self.engine.precision, self.plan
        values = plan.kept(capacity * form.record_size * plan.lanes, precision.dtype)
        first = plan.kept(form.controls + 1, precision.dtype_of(Kind.INDEX))
        return Recording(capacity, values, first)

    def save(self, form: TapeFormat, recording: Recording, tape: Placeholder) -> None:
        self._launch_small(_save, self._transfer(form, recording, tape))

    def restore(
        self, form: TapeFormat, tape: Placeholder, record: Callable[[Recording], None]
    ) -> Recording:
        """`record` adds the optional launches that make the recording again."""
        recording = self.recording(form, form.second_capacity)
        args = self._transfer(form, recording, tape)
        self._launch_small(_restore, args)
        record(recording)
        self.launch(self.engine.kernel(NO_OVERRIDES, _require_fit), args, optional=True)
        return recording

    def _transfer(self, form: TapeFormat, recording: Recording, tape: Placeholder) -> Arguments:
        first = tape.columns(1 + form.kept, form.controls + 1)
        values = tape.columns(2 + form.kept + form.controls, form.capacity * form.record_size)
        return _Transfer(
            recording=recording,
            controls=form.controls,
            capacity=form.capacity,
            size=form.record_size,
            contacts=self.contacts,
            taped_contacts=tape,
            first=first,
            values=values,
            give_up=self.plan.give_up,
            records_again=self.plan.wants_optional,
        )

    def _launch_small(self, kernel: Callable[[Any], None], args: Arguments) -> None:
        self.launch(self.engine.kernel(NO_OVERRIDES, kernel), args)


def state_of(arrays: Mapping[str, Any], prefix: str = "") -> StateArrays:
    return StateArrays(*[arrays[prefix + name] for name in CARRIED])


def constant(value: float) -> Any:
    """A source for `Planner.compute`."""
    return np.array([value], np.float64)


class _Comparison(Arguments):
    found: Batch
    expected: Batch
    give_up: Batch


def _require_equal(args: _Comparison) -> None:
    _set_if(~(args.found[0] == args.expected[0]), args.give_up)


def _set_if(condition: Mask, word: Any) -> None:
    with when(condition):
        word[0] = 1.0


class _Transfer(Arguments):
    recording: Recording
    controls: Integer
    capacity: Integer  # the tape's
    size: Integer  # of a record
    contacts: Integer  # this plan's capacity
    taped_contacts: Batch
    first: Batch
    values: Batch
    give_up: Batch
    records_again: Batch

    def columns(self, number: Index) -> Any:
        return loop(number * self.size, (number + 1) * self.size)


def _save(args: _Transfer) -> None:
    args.taped_contacts[0] = args.contacts.to_real()
    for t in loop(0, args.controls + 1):
        args.first[t] = args.recording.first[t].to_real()
    count = args.recording.first[args.controls] + 1
    for number in loop(0, args.capacity):
        with branch(number < count):
            for k in args.columns(number):
                args.values[k] = args.recording.values[k]
        with branch(count < number + 1):
            for k in args.columns(number):
                args.values[k] = 0.0


def _restore(args: _Transfer) -> None:
    # The backward kernel finds the contacts again, so it needs as much room as the forward one had.
    contacts = args.taped_contacts[0]
    _set_if(~((contacts > 0) & (contacts <= args.contacts.to_real())), args.give_up)
    for t in loop(0, args.controls + 1):
        first = args.recording.first[t] = most(args.first[t])
        _set_if(args.first[t] < first.to_real(), args.records_again)
    count = args.recording.first[args.controls] + 1
    with branch(args.capacity < count):
        args.records_again[0] = 1.0
    with branch(count < args.capacity + 1):
        for k in loop(0, count * args.size):
            args.recording.values[k] = args.values[k]


def _require_fit(args: _Transfer) -> None:
    with branch(args.recording.capacity < args.recording.first[args.controls] + 1):
        args.give_up[0] = 1.0
