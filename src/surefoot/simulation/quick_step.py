"""A short `step` on NumPy's arrays, with the kernels' arguments worked out once.

For one world the general path spends ten times as long in Python as in the kernel. This one takes
only the usual case, gives the same bits, and leaves every error and flag to the general one.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import Cpu, in_default_mode
from surefoot.model.table import LARGEST_PARAMETER
from surefoot.runtime.launcher import NO_OVERRIDES
from surefoot.runtime.records import NO_RECORDING
from surefoot.simulation.calls import Call, Stepwise
from surefoot.simulation.engine import Engine
from surefoot.simulation.housekeeping import StateCheck, mark_bad_state
from surefoot.simulation.kernels.control import ControlArguments, Recipe
from surefoot.simulation.kernels.forward import ForwardArguments, RolloutCounters, forward
from surefoot.simulation.rollout import time_after
from surefoot.simulation.state import MOTION, State, StateArrays

_MAX_KEPT = 8  # sizes of call, since each has its own working memory
_MISSES_TO_FORGET = 100  # them all. Preparing costs more than a step, so it must stay rare.


class QuickSteps:
    """Threads may share it, because each takes a `_Prepared` out while it runs."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._is_possible = type(engine.device) is Cpu and not engine.functions
        self._idle: dict[tuple[object, ...], _Prepared] = {}
        self._misses = 0

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": {}}

    def step(self, state: State, ctrl: object, substeps: object) -> State | None:
        """None unless such a call has been prepared, and every world stays healthy."""
        # `entry_point` would keep torch.compile out too, but takes several times as long.
        if "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_compiling():
            return None
        if type(state) is not State or type(state.q) is not np.ndarray:
            return None
        if type(substeps) is not int and not isinstance(substeps, np.integer):
            return None
        if type(ctrl) is list and all(type(each) is float for each in ctrl):
            ctrl = np.array(ctrl)
        key = state.q.shape, substeps, self._engine.contact_capacity
        if (prepared := self._idle.pop(key, None)) is None:
            return None
        following = prepared.run(state, ctrl)
        self._idle[key] = prepared  # not after Ctrl-C, when a thread may still be using it
        return following

    def prepare(self, call: Call) -> None:
        """For the next step like this one, which has passed every check."""
        engine = self._engine
        key = (call.worlds, engine.model.nq), call.substeps, engine.contact_capacity
        schedule = engine.all_threads(engine.work(call.worlds, call.substeps))
        if not self._is_possible or key in self._idle or schedule.is_long:
            return
        if len(self._idle) >= _MAX_KEPT:
            self._misses += 1
            if self._misses % _MISSES_TO_FORGET:
                return
            self._idle.clear()
        self._idle[key] = _Prepared(engine, call.worlds, call.substeps)


class _Prepared:
    def __init__(self, engine: Engine, worlds: int, substeps: int) -> None:
        model, self._dt, self._substeps = engine.model, engine.dt, float(substeps)
        self._default_q = tuple(model.default_q.tolist())
        widths = model.nq, model.nv, model.na, model.nq
        self._start, self._final = ([engine.empty(worlds, n) for n in widths] for _ in range(2))
        self._ctrl, self._dtype = engine.empty(worlds, model.nu), engine.dtype
        self._ctrl_shapes = (worlds, model.nu), (model.nu,)
        marks, counters = (
            engine.empty(worlds, 1),
            engine.empty(worlds, len(RolloutCounters._fields)),
        )
        self._flags, self._healthy = RolloutCounters(*counters.T).status, np.zeros(worlds, np.int32)
        self._healthy_bytes, self._no_flags = self._healthy.tobytes(), bytes(marks.nbytes)

        check = engine.kernel(NO_OVERRIDES, mark_bad_state)
        self._check = check.prepare(worlds, StateCheck(StateArrays(*self._start), marks))
        args = ForwardArguments(
            substeps=substeps,
            counters=counters,
            recording=NO_RECORDING,
            controls=ControlArguments(1, {}, Stepwise(self._ctrl), None),
            status=marks,  # so that a world which fails the check stays flagged
            start=StateArrays(*self._start),
            final=StateArrays(*self._final),
            keeps_path=False,
            series=dict.fromkeys(MOTION),
        )
        recipe = Recipe(engine.features(NO_OVERRIDES), (), False, engine.functions)
        kernel = engine.kernel(NO_OVERRIDES, forward, recipe)
        self._forward = kernel.prepare(worlds, args, engine.all_threads())

    @in_default_mode
    def run(self, state: State, ctrl: Any) -> State | None:
        q, v, act, remainder = self._start
        pairs = (state.q, q), (state.v, v), (state.act, act), (state.q_remainder, remainder)
        for new, own in pairs:
            if type(new) is not np.ndarray or new.shape != own.shape or new.dtype != own.dtype:
                return None
            own[...] = new
        time, status, healthy = state.time, state.status, self._healthy
        if not (
            type(ctrl) is type(time) is type(status) is np.ndarray
            and ctrl.shape in self._ctrl_shapes
            and ctrl.dtype.kind == "f"
            and time.shape == status.shape == healthy.shape
            and time.dtype == np.float64
            and status.dtype == healthy.dtype
            and status.tobytes() == self._healthy_bytes
        ):
            return None
        if ctrl.dtype == self._dtype:
            self._ctrl[...] = ctrl
        else:
            with np.errstate(over="ignore"):  # infinity flags the world
                self._ctrl[...] = ctrl
        if (later := self._time_after(time)) is None:
            return None
        self._check()
        self._forward()
        if self._flags.tobytes() != self._no_flags:
            return None
        q, v, act, remainder = self._final
        return State(
            q.copy(), v.copy(), act.copy(), remainder.copy(), later, healthy.copy(), self._default_q
        )

    def _time_after(self, time: NDArray[np.float64]) -> NDArray[np.float64] | None:
        """NumPy takes about a microsecond for any operation, so one world uses Python's floats."""
        now: Any = time.item() if len(time) == 1 else time
        is_finite = abs(now) < LARGEST_PARAMETER
        if not (is_finite if isinstance(is_finite, bool) else is_finite.all()):
            return None
        return np.array(time_after(now, self._substeps, self._dt), ndmin=1)
