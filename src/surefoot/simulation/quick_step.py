"""Keep a prepared launch for each kind of `step` that is made on NumPy's arrays.

For one world the general path spends ten times as long in Python as in the kernel. This one takes
only the usual case, gives the same bits, and leaves every error and flag to the general one.
"""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from surefoot.compiler import Cpu, cache
from surefoot.simulation.calls import STEPWISE, Call, params_of
from surefoot.simulation.engine import Engine
from surefoot.simulation.prepared_step import Form, LastState, PreparedStep
from surefoot.simulation.state import State

_MAX_KEPT = 8  # forms of call, since each has its own working memory
# After so many calls that found no room, all the kept forms are dropped. Preparing costs more than
# a step, so it must stay rare.
_MISSES_TO_FORGET = 100
# A single world gets code with one lane after so many calls, since that takes another compilation.
_LONG_LOOP = 1000


class QuickSteps:
    """Threads may share it, because each takes a `PreparedStep` out while it runs."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._is_possible = type(engine.device) is Cpu and not engine.functions
        self._idle: dict[tuple[object, ...], PreparedStep] = {}  # by form and contact capacity
        self._misses, self._last = 0, LastState()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": {}, "_last": LastState()}

    def step(
        self, state: State, inputs: Any, substeps: Any, params: Any, outputs: Any, is_instant: bool
    ) -> Any:
        """The next state, or an instant's outputs. `inputs` are in the order of `Stepwise`.

        It is None unless such a call has been prepared, and every world stays healthy.
        """
        # `entry_point` would keep torch.compile out too, but takes several times as long.
        if "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_compiling():
            return None
        if not (
            type(state) is State
            and type(state.q) is np.ndarray
            and (type(substeps) is int or isinstance(substeps, np.integer))
            and (params is None or type(params) is dict)
            and (type(outputs) is tuple or type(outputs) is list)
        ):
            return None
        names = () if params is None else tuple(params)
        given = inputs[1] is not None, inputs[2] is not None, inputs[3] is not None
        form = state.q.shape, substeps, names, given, tuple(outputs), is_instant
        try:
            prepared = self._idle.pop(key := (form, self._engine.contact_capacity))
        except (KeyError, TypeError):  # the second is for an output that cannot be a name
            return None
        following = prepared.run(state, inputs, params)
        if prepared.runs == _LONG_LOOP and prepared.form.worlds == 1:
            prepared = self._with_one_lane(prepared)
        # Not in a `finally`: after Ctrl-C, a worker thread may still be using it.
        self._idle[key] = prepared
        return following

    def prepare(
        self, call: Call, given: Mapping[str, Any], outputs: list[str], is_squeezed: bool
    ) -> None:
        """Prepare for steps of the same form as this one, which has passed every check."""
        engine, names, shape = self._engine, tuple(params_of(given)), given["q"].shape[is_squeezed:]
        has_inputs = tuple(name in given for name in STEPWISE[1:])
        form = Form(shape, call.substeps, names, has_inputs, tuple(outputs), call.is_instant)
        schedule = engine.all_threads(engine.work(call.worlds, call.substeps))
        key = form, engine.contact_capacity
        if not self._is_possible or key in self._idle or schedule.is_long:
            return
        if len(self._idle) >= _MAX_KEPT:
            self._misses += 1
            if self._misses % _MISSES_TO_FORGET:
                return
            self._idle.clear()
        if call.worlds == 1 and cache.read(self._long_loop_entry(form)):
            engine = engine.with_one_lane()
        self._idle[key] = PreparedStep(engine, form, self._last)

    def _with_one_lane(self, prepared: PreparedStep) -> PreparedStep:
        if prepared.lanes == 1:
            return prepared
        prepared = PreparedStep(self._engine.with_one_lane(), prepared.form, self._last)
        cache.write(self._long_loop_entry(prepared.form), b"compiled")
        return prepared

    def _long_loop_entry(self, form: Form) -> str:
        """The key of a note in the cache, which says that the one-lane kernel is cached too."""
        engine = self._engine
        kernel = engine.dtype.name, sorted(form.params), form.inputs, sorted(form.outputs)
        what = "measurement" if form.is_instant else "loop"
        return f"a long {what} of one world of {engine.model.digest} with {kernel}"
