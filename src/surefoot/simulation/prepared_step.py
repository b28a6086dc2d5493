"""A short `step` on NumPy's arrays, with the kernels' arguments worked out once."""

import contextvars
import copy
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray
from numpy.typing import NDArray

from surefoot.compiler.cpu.float_mode import mode_swapper
from surefoot.compiler.cpu.target import Target
from surefoot.model.table import LARGEST_PARAMETER
from surefoot.runtime.launcher import NO_OVERRIDES
from surefoot.runtime.records import NO_RECORDING
from surefoot.simulation.arrays import flatten
from surefoot.simulation.calls import STEPWISE, Call, Stepwise, entry_of, requests_of
from surefoot.simulation.engine import Engine
from surefoot.simulation.housekeeping import StateCheck, mark_bad_state
from surefoot.simulation.kernels.control import ControlArguments, Recipe
from surefoot.simulation.kernels.forward import ForwardArguments, RolloutCounters, forward
from surefoot.simulation.kernels.screen import ScreenArguments, screen_kernel
from surefoot.simulation.outputs import NAMED_OUTPUTS, Named, Outputs, by_name
from surefoot.simulation.rollout import time_after
from surefoot.simulation.selection import indexed
from surefoot.simulation.state import CARRIED, FIELDS, MOTION, State, StateArrays, at_rest


class Form(NamedTuple):
    """What a `step` asks for, apart from its values. Names are in the caller's order."""

    q_shape: tuple[int, ...]
    substeps: int
    params: tuple[str, ...]
    has_inputs: tuple[bool, ...]  # whether `forces`, `mocap` and `active` are given
    outputs: tuple[str, ...]
    is_instant: bool

    @property
    def worlds(self) -> int:
        return 1 if self.is_squeezed else self.q_shape[0]

    @property
    def is_squeezed(self) -> bool:
        return len(self.q_shape) == 1

    @property
    def inputs(self) -> list[str]:
        return [*itertools.compress(STEPWISE, (True, *self.has_inputs))]


class LastState:
    """The state that a simulator's prepared steps last returned, and the bytes that it views.

    A loop passes that state back in, and then one copy of the bytes takes all its fields.
    """

    def __init__(self) -> None:
        self.both: tuple[State | None, bytearray] = None, bytearray()


class _Input:
    """An array that the kernels read, with an `entry` for each world."""

    def __init__(self, engine: Engine, form: Form, name: str) -> None:
        entry, self._kinds = entry_of(engine, name), "fiub" if name == "active" else "fiu"
        self.array = engine.empty(form.worlds, *entry)
        self.columns = flatten(self.array, entry)
        self._shapes = [entry, *[self.array.shape] * (not form.is_squeezed)]
        self._shapes += [()] * name.startswith("params.")
        # Infinity flags the world, so a cast need not warn. Entering `errstate` each time is slow.
        with np.errstate(over="ignore", invalid="ignore"):
            quietly: Any = contextvars.copy_context().run
        self._write = partial(quietly, self.array.__setitem__, ...)

    def take(self, value: Any) -> bool:
        """Copy in a value, if it is plain numbers in one of the shapes. None is zeros."""
        if value is None:
            self.array.fill(0)
            return True
        if type(value) is not ndarray:
            if not _are_plain(value if type(value) in (list, tuple) else [value]):
                return False
            value = np.array(value)
        if value.shape not in self._shapes or value.dtype.kind not in self._kinds:
            return False
        self._write(value)
        return True


def _are_plain(numbers: list[object]) -> bool:
    return {float, int, bool, np.float32, np.float64}.issuperset(map(type, numbers))


class _PackedStates:
    """The states before and after a step. Each lies in one run of bytes, which is quick to copy."""

    def __init__(self, engine: Engine, form: Form, last: LastState) -> None:
        state = at_rest(engine.model, engine.empty(form.worlds, engine.model.nq))
        whole, fields = (
            [(n, getattr(each, n).dtype, getattr(each, n).shape) for n in FIELDS]
            for each in (state, state.squeeze() if form.is_squeezed else state)
        )
        self._layout, self._last = np.dtype(fields, align=True), last
        self._fixed = {
            "default_q": state.default_q,
            "held_layout": state.held_layout,
            "failures": (),
        }
        before, self._after = (bytearray(self._layout.itemsize) for _ in range(2))
        self.start, self.final = (
            ndarray((), np.dtype(whole, align=True), x) for x in (before, self._after)
        )
        self._before, self._fields = memoryview(before), [(*x, self.start[x[0]]) for x in fields]
        self._status = self.start["status"].data
        self._healthy: memoryview = state.status.data
        self._time, self._later = self.start["time"], self.final["time"]
        self._dt, self._substeps = engine.dt, float(form.substeps)

    def take(self, state: State) -> bool:
        """Copy in a state and advance its time, if it has our own types and shapes and no flag."""
        last, packed = self._last.both
        if state is last:
            self._before[:] = packed
        else:
            for name, dtype, shape, own in self._fields:
                new = getattr(state, name)
                if type(new) is not ndarray or new.shape != shape or new.dtype != dtype:
                    return False
                own[...] = new
        if len(self._time) == 1:  # Python's floats are quicker than NumPy for one number
            if not abs(now := self._time.item()) < LARGEST_PARAMETER:
                return False
            self._later[0] = time_after(now, self._substeps, self._dt)
        elif (abs(self._time) < LARGEST_PARAMETER).all():
            self._later[:] = time_after(self._time, self._substeps, self._dt)
        else:
            return False
        return self._status == self._healthy

    def give(self, outputs: Outputs) -> State:
        """A copy of `final`. A frozen dataclass's own constructor takes twice as long as this."""
        own, state = bytearray(self._after), object.__new__(State)
        record, fields = ndarray((), self._layout, own), state.__dict__
        for name in FIELDS:
            fields[name] = record[name]
        fields.update(self._fixed, outputs=outputs)
        self._last.both = state, own
        state.__post_init__()
        return state


class PreparedStep:
    """The launches and buffers for one `Form` of call. One thread at a time may run it."""

    def __init__(self, engine: Engine, form: Form, last: LastState) -> None:
        model, worlds = engine.model, form.worlds
        self.form, self.lanes, self.runs = form, engine.device.lanes(engine.precision), 0
        self._swap_mode, self._default_mode = mode_swapper(), Target.host().default_mode

        self._states = states = _PackedStates(engine, form, last)
        start, final = (StateArrays(*[x[n] for n in CARRIED]) for x in (states.start, states.final))
        self._inputs = [(STEPWISE.index(n), _Input(engine, form, n)) for n in form.inputs]
        self._params = [(n, _Input(engine, form, f"params.{n}")) for n in form.params]
        self._set_up_for: list[bytes] | None = None  # the parameters of the last launch
        shapes = {name: x.shape(model) for name, x in requests_of(engine, form.outputs).items()}
        outputs = {name: engine.empty(worlds, *shape) for name, shape in shapes.items()}
        shown = indexed(outputs, 0) if form.is_squeezed else outputs
        self._outputs = [(name, _copier(engine, name, array)) for name, array in shown.items()]

        marks = engine.empty(worlds, 1)
        counters = engine.empty(worlds, len(RolloutCounters._fields))
        # As `memoryview`s, which are quicker to compare.
        self._marks, self._flags = marks[:, 0].data, RolloutCounters(*counters.T).status.data
        self._no_flags = np.zeros(worlds, engine.dtype).data
        params = {name: each.columns for name, each in self._params}
        self._check_all, self._check_state = _checks(engine, start, params, marks)

        inputs = Stepwise(**{STEPWISE[k]: each.columns for k, each in self._inputs})
        args = ForwardArguments(
            substeps=form.substeps,
            counters=counters,
            recording=NO_RECORDING,
            controls=ControlArguments(1, params, inputs, None),
            is_set_up=False,
            status=engine.zeros(),
            start=start,
            final=final,
            keeps_path=False,
            series=dict.fromkeys(MOTION) | {n: flatten(outputs[n], shapes[n]) for n in outputs},
        )
        self._set_up_and_step, self._step = _launches(engine, form, args)

    def run(self, state: State, inputs: tuple[Any, ...], params: Any) -> State | Outputs | None:
        """None unless the values are of the usual types, and every world stays healthy."""
        self.runs += 1
        mode = self._swap_mode(self._default_mode)  # `in_default_mode`, with less Python
        try:
            if not self._states.take(state):
                return None
            for k, each in self._inputs:
                if not each.take(inputs[k]):
                    return None
            values = []
            for name, each in self._params:
                if params[name] is None or not each.take(params[name]):
                    return None
                values.append(each.array.tobytes())
        finally:
            self._swap_mode(mode)

        is_set_up = values == self._set_up_for
        (self._check_state if is_set_up else self._check_all)()
        if self._marks != self._no_flags:  # the general path makes such values harmless
            return None
        (self._step if is_set_up else self._set_up_and_step)()
        self._set_up_for = values
        if self._flags != self._no_flags:
            return None

        outputs = Outputs()
        for name, copier in self._outputs:
            setattr(outputs, name, copier())
        return outputs if self.form.is_instant else self._states.give(outputs)


def _launches(engine: Engine, form: Form, args: ForwardArguments) -> list[Callable[[], None]]:
    """One launch that sets up the parameters and steps, and one that reuses the last set-up."""
    outputs = tuple(sorted({*form.outputs}))
    call = Call(form.worlds, 1, form.substeps, outputs, False, form.is_instant)
    given = [f"params.{name}" for name in form.params] + form.inputs
    kernel = engine.kernel(frozenset(form.params), forward, Recipe.of(engine, call, given))
    if form.worlds > engine.device.lanes(engine.precision):  # blocks overwrite each other's set-up
        return [kernel.prepare(form.worlds, args, engine.all_threads())] * 2
    again = copy.copy(args)
    again.is_set_up = True
    return kernel.prepare_alone(form.worlds, args, again)


def _checks(
    engine: Engine, state: StateArrays, params: dict[str, NDArray[Any]], marks: NDArray[Any]
) -> list[Callable[[], None]]:
    """One launch that checks the state and the parameters, and one for the state alone."""
    worlds, check = len(marks), StateCheck(state, marks)
    of_state = engine.kernel(NO_OVERRIDES, mark_bad_state).prepare_alone(worlds, check)
    if not params:
        return of_state * 2
    unused = StateArrays(*map(np.copy, state)), {n: x.copy() for n, x in params.items()}
    args = ScreenArguments(check, np.ones(1, engine.dtype), params, *unused)
    return screen_kernel(engine, params).prepare_alone(worlds, args) + of_state


def _copier(engine: Engine, output: str, array: NDArray[Any]) -> Callable[[], Any]:
    """A function that returns the output as the caller gets it."""
    if output in NAMED_OUTPUTS:
        views = by_name(engine.model, output, array).items()
        return lambda: Named(NAMED_OUTPUTS[output], {name: view.copy() for name, view in views})
    return partial(array.astype, np.int32) if output == "parts" else array.copy
