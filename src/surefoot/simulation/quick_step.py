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
from surefoot.compiler.cpu.runtime import CpuLauncher
from surefoot.model.parameters import LARGEST_PARAMETER
from surefoot.simulation.calls import Call
from surefoot.simulation.engine import Engine
from surefoot.simulation.kernels.control import Recipe
from surefoot.simulation.kernels.forward import forward
from surefoot.simulation.kernels.housekeeping import mark_unsound_state
from surefoot.simulation.rollout import is_long, time_after
from surefoot.simulation.state import CARRIED, State

_MAX_KEPT = 8  # sizes of call, since each has its own working memory
_MISSES_TO_FORGET = 100  # them all. Preparing costs more than a step, so it must stay rare.
_NONE: frozenset[str] = frozenset()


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
        """None unless such a call has been prepared, and every world stays sound."""
        # `entry_point` would keep torch.compile out too, but takes several times as long.
        if "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_compiling():
            return None
        if type(state) is not State or type(state.q) is not np.ndarray:
            return None
        if type(substeps) is not int and not isinstance(substeps, np.integer):
            return None
        if type(ctrl) is list and all(type(each) is float for each in ctrl):
            ctrl = np.array(ctrl)
        key = state.q.shape, substeps, self._engine.room_factor
        if (prepared := self._idle.pop(key, None)) is None:
            return None
        following = prepared.run(state, ctrl)
        self._idle[key] = prepared  # not after Ctrl-C, when a thread may still be using it
        return following

    def prepare(self, call: Call) -> None:
        """For the next step like this one, which has passed every check."""
        engine = self._engine
        key = (call.worlds, engine.model.nq), call.substeps, engine.room_factor
        if not self._is_possible or key in self._idle or is_long(engine, call, 1):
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
        self._starts, self._ends = ([engine.empty(worlds, n) for n in widths] for _ in range(2))
        self._ctrl, self._marks = engine.empty(worlds, model.nu), engine.empty(worlds, 1)
        self._ctrl_shapes = (worlds, model.nu), (model.nu,)
        tally = engine.empty(worlds, 4)
        self._flags, self._sound = tally[:, 0], np.zeros(worlds, np.int32)
        self._sound_bytes = self._sound.tobytes()
        self._dtype, self._zeros = engine.dtype, self._marks[:, 0].nbytes * b"\0"

        bindings: dict[str, Any] = dict(zip(CARRIED, self._starts, strict=True))
        bindings |= {"ctrl": self._ctrl, "marks": self._marks, "status": self._marks}
        bindings |= {"tally": tally, "controls": 1, "substeps": substeps, "keeps_path": 0}
        bindings |= {"capacity": 0, "records": None, "first_record": None}
        for name, array in zip(CARRIED, self._ends, strict=True):
            bindings |= {f"final_{name}": array, f"path_{name}": None}
        recipe = Recipe(engine.features(_NONE), (), False, engine.functions)
        check, advance = (
            engine.routine(_NONE, *each).launch
            for each in ([mark_unsound_state], [forward, recipe])
        )
        assert isinstance(check, CpuLauncher) and isinstance(advance, CpuLauncher)
        self._check = check.prepare(worlds, bindings)
        self._advance = advance.prepare(worlds, bindings, threads=engine.threads)

    @in_default_mode
    def run(self, state: State, ctrl: Any) -> State | None:
        q, v, act, remainder = self._starts
        for given, own in (
            (state.q, q),
            (state.v, v),
            (state.act, act),
            (state.q_remainder, remainder),
        ):
            if (
                type(given) is not np.ndarray
                or given.shape != own.shape
                or given.dtype != own.dtype
            ):
                return None
            own[...] = given
        time, status, sound = state.time, state.status, self._sound
        if not (
            type(ctrl) is type(time) is type(status) is np.ndarray
            and ctrl.shape in self._ctrl_shapes
            and ctrl.dtype.kind == "f"
            and time.shape == status.shape == sound.shape
            and time.dtype == np.float64
            and status.dtype == sound.dtype
            and status.tobytes() == self._sound_bytes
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
        self._advance()  # which takes a mark for a flag
        if self._flags.tobytes() != self._zeros:
            return None
        q, v, act, remainder = self._ends
        return State(
            q.copy(), v.copy(), act.copy(), remainder.copy(), later, sound.copy(), self._default_q
        )

    def _time_after(self, time: NDArray[np.float64]) -> NDArray[np.float64] | None:
        """NumPy takes about a microsecond for any operation, so one world uses Python's floats."""
        now: Any = time.item() if len(time) == 1 else time
        is_sane = abs(now) < LARGEST_PARAMETER
        if not (is_sane if isinstance(is_sane, bool) else is_sane.all()):
            return None
        return np.array(time_after(now, self._substeps, self._dt), ndmin=1)
