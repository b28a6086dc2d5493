"""Check the arguments of a call, whichever library its arrays come from."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot import checks, tensors
from surefoot.compiler import Cuda, Resident
from surefoot.errors import ArgumentError, unknown_name
from surefoot.memory import require_memory
from surefoot.model.model import Model
from surefoot.model.parameters import PARAMETERS
from surefoot.physics.held import default_held, held_size
from surefoot.runtime.launcher import max_attempts
from surefoot.simulation import arrays, output_names
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.engine import Engine
from surefoot.simulation.held import as_numbers
from surefoot.simulation.output_names import Request
from surefoot.simulation.outputs import Outputs
from surefoot.simulation.state import FIELDS, MOTION, State, lacks_axis, require_flags, with_axis

Params: TypeAlias = Mapping[str, AnyArray] | None

MAX_SUBSTEPS = 2**24  # the kernels count steps in reals
_WHOLE_NUMBERS = frozenset({"status", "final.status", "parts"})
WITHOUT_GRADIENT = _WHOLE_NUMBERS | {"q_remainder", "final.q_remainder"}
ON_HOST = _WHOLE_NUMBERS | {"time", "final.time"}  # these stay on the host in a GPU's rollout
# The shape of one world's entry of an input: the name of a size of the model, then any row's width.
_ENTRIES: dict[str, tuple[str] | tuple[str, int]] = {
    "q": ("nq",),
    "v": ("nv",),
    "act": ("na",),
    "q_remainder": ("nq",),
    "ctrl": ("nu",),
    "forces": ("nbody", 6),
    "mocap": ("nmocap", 7),
    "active": ("nconstraint",),
}


class Stepwise(NamedTuple):
    """The inputs that have an axis of time."""

    ctrl: Resident
    forces: Resident = None
    mocap: Resident = None
    active: Resident = None


STEPWISE = Stepwise._fields


@dataclass(frozen=True)
class Call:
    """What a call asks for, apart from the values of its arrays."""

    worlds: int
    controls: int
    substeps: int
    outputs: tuple[str, ...]
    keeps_path: bool
    is_instant: bool = False  # `measure`: no step is taken, and the outputs are of the given state


def max_gpu_substeps(model: Model) -> int:
    """A GPU counts the attempts of all of a control's substeps in a 32-bit integer."""
    return min(2**20, (2**31 - 1) // max_attempts(model, bounces=True))


def check_call(
    engine: Engine,
    state: object,
    inputs: Stepwise,
    substeps: object,
    params: object,
    outputs: Iterable[str],
    keep: object,
    *,
    single: bool = False,
    is_instant: bool = False,
) -> tuple[Call, dict[str, AnyArray]]:
    """Check a rollout's arguments. Returns the call, and its arrays by name.

    The arrays are the state's fields, "params.NAME" and those of `STEPWISE` that were given. With
    `single`, the `inputs` are those of one control, and get their axis of time here.
    """
    if inputs.ctrl is None:
        zeros = f"np.zeros((T, {engine.model.nu}))"
        raise ArgumentError(f"ctrls sets the length of a rollout; for no control, pass {zeros}")
    labels = dict(zip(STEPWISE, ("ctrl" if single else "ctrls", *STEPWISE[1:]), strict=True))
    stepwise = {
        name: arrays.as_array(labels[name], as_numbers(value) if name == "active" else value)
        for name, value in zip(STEPWISE, inputs, strict=True)
        if value is not None
    }
    axes = (x.shape[not single : -len(entry_of(engine, n))] for n, x in stepwise.items())
    given = check_start(engine, broadcast(engine, state, params, *axes), params)
    worlds = len(given["q"])
    for name, array in stepwise.items():
        entry = entry_of(engine, name)
        first = () if single else ("T",) if name == "ctrl" else (len(given["ctrl"]),)
        arrays.require_shape(labels[name], array, (*first, worlds, *entry), (*first, *entry))
        given[name] = array[None] if single else array
    controls = checks.whole("the length of ctrls", len(given["ctrl"]), 1)
    call = new_call(engine, worlds, controls, substeps, outputs, keep, is_instant)
    _require_memory_for_path(engine, call, given)
    return call, given


check_step = partial(check_call, keep="final", single=True)


def new_call(
    engine: Engine,
    worlds: int,
    controls: int,
    substeps: object,
    outputs: Iterable[str],
    keep: object,
    is_instant: bool,
) -> Call:
    most = max_gpu_substeps(engine.model) if isinstance(engine.device, Cuda) else MAX_SUBSTEPS
    substeps = checks.whole("substeps", substeps, 1, most)
    keeps_path = checks.one_of("value of keep", keep, ["all", "final"]) == "all"
    names = _check_outputs(engine, outputs, is_instant)
    return Call(worlds, controls, substeps, names, keeps_path, is_instant)


def broadcast(engine: Engine, state: object, params: object, *axes: tuple[int, ...]) -> object:
    """Repeat a single world as often as the first input with a worlds axis asks.

    `axes` are what the other inputs' shapes have in front of one world's entry.
    """
    if not isinstance(state, State) or _shape_of("state.q", state.q)[:-1] not in [(), (1,)]:
        return state
    leading = list(axes)
    for name, value in params.items() if isinstance(params, Mapping) else ():
        if name in PARAMETERS or name in engine.user_params:
            shape = _shape_of(f"params[{name!r}]", value)
            leading.append(shape[: max(0, len(shape) - engine.default(name).ndim)])
    worlds = next((shape[0] for shape in leading if len(shape) == 1 and shape[0] > 1), 1)
    if worlds == 1:
        return state
    start = check_start(engine, state, None)
    numbers = sum(math.prod(array.shape) for array in start.values())
    require_memory(f"a state of {worlds:,} worlds", worlds * 8 * (numbers + 1))
    single = dataclasses.replace(state, **start, failures=(), outputs=Outputs())
    return single[np.zeros(worlds, int)]


def _shape_of(name: str, value: object) -> tuple[int, ...]:
    return () if value is None else tuple(arrays.as_array(name, value).shape)


def _require_memory_for_path(engine: Engine, call: Call, given: Mapping[str, AnyArray]) -> None:
    shapes = series_shapes(engine, call)
    numbers = sum(map(math.prod, shapes.values()))
    if arrays.library_of(given.values()) == "jax":  # which copies the results and whole inputs
        numbers = 2 * (numbers + sum(math.prod(given[n].shape) for n in STEPWISE if n in given))
    held = f", with {', '.join(shapes)} after each," if shapes else ""
    what = f"{call.controls:,} controls of {call.worlds:,} worlds{held}"
    engine.require_memory(what, numbers * engine.dtype.itemsize + _start_bytes(engine, given))


def require_memory_for(
    engine: Engine,
    given: Mapping[str, AnyArray],
    what: str,
    entry: tuple[int, ...],
    copies: int = 2,
) -> None:
    """Raise unless the host has room for `copies` of a result of shape (worlds, *entry)."""
    shape = len(given["q"]), *entry
    size = copies * math.prod(shape) * engine.dtype.itemsize + _start_bytes(engine, given)
    require_memory(f"{what} of shape {shape} for {shape[0]:,} worlds", size)


def _start_bytes(engine: Engine, given: Mapping[str, AnyArray]) -> int:
    """About what the copies of a state and its parameters take, with each world's bookkeeping."""
    numbers = sum(math.prod(array.shape) for name, array in given.items() if name not in STEPWISE)
    return 4 * numbers * engine.dtype.itemsize + 64 * len(given["q"])


def check_start(engine: Engine, state: object, params: object) -> dict[str, AnyArray]:
    """The state's arrays by field, and the parameters as "params.NAME"."""
    if not isinstance(state, State):
        raise ArgumentError(f"state must come from Simulator.state, not {type(state).__name__}")
    state = with_axis(state)
    given = {name: arrays.as_array(f"state.{name}", getattr(state, name)) for name in FIELDS}
    arrays.require_shape("state.q", given["q"], ("worlds", engine.model.nq))
    worlds = checks.whole("the number of worlds", len(given["q"]), 1)
    arrays.require_shape("state.v", given["v"], (worlds, engine.model.nv))
    arrays.require_shape("state.act", given["act"], (worlds, engine.model.na))
    # A state from a file of version 1 has no `held`.
    if (size := held_size(engine.model)) and not state.held_layout.default:
        given["held"] = np.broadcast_to(default_held(engine.model), (worlds, size))
    arrays.require_shape("state.held", given["held"], (worlds, size))
    arrays.require_shape("state.q_remainder", given["q_remainder"], (worlds, engine.model.nq))
    # JAX is exempt, because it traces every field of a state together.
    if arrays.library_of([given["q_remainder"]]) == "torch":
        tensors.require_no_derivative("state.q_remainder", given["q_remainder"])
    for name in ("time", "status"):
        arrays.require_shape(f"state.{name}", given[name], (worlds,))
    require_flags("state.status", given["status"])

    if not isinstance(params, Mapping | None):
        raise ArgumentError(f"params must map names to values, not be a {type(params).__name__}")
    for name, value in (params or {}).items():
        if name not in PARAMETERS and name not in engine.user_params:
            raise ArgumentError(unknown_name("parameter", name, [*PARAMETERS, *engine.user_params]))
        label, shape = f"params[{name!r}]", engine.default(name).shape
        array = given[f"params.{name}"] = arrays.as_array(label, value)
        arrays.require_shape(label, array, *dict.fromkeys([shape, (worlds, *shape), ()]))
    return given


def entry_of(engine: Engine, name: str) -> tuple[int, ...]:
    """The shape of a rollout's input, without its axes of time and of worlds."""
    if name.startswith("params."):
        return engine.default(name.removeprefix("params.")).shape
    model = engine.model
    if name in ("time", "status"):
        return ()
    if name == "held":
        return (held_size(model),)
    size, *row = _ENTRIES[name]
    return getattr(model, size), *row


def dtype_of(engine: Engine, name: str) -> np.dtype[Any]:
    """The element type of a call's input or result."""
    if name in ON_HOST:
        return np.dtype(np.int32 if name in _WHOLE_NUMBERS else np.float64)
    return engine.dtype


def is_squeezed(engine: Engine, state: object, given: Mapping[str, AnyArray]) -> bool:
    """Whether none of the caller's arrays had a worlds axis, so that the results get none."""
    return lacks_axis(state) and all(
        array.ndim <= (name in STEPWISE) + len(entry_of(engine, name))
        for name, array in given.items()
        if name not in FIELDS
    )


def checked_budget(memory_budget: int | None) -> int | None:
    return None if memory_budget is None else int(checks.positive("memory_budget", memory_budget))


def params_of(given: Mapping[str, AnyArray]) -> dict[str, AnyArray]:
    """Those of a call's arrays that are named "params.NAME", by NAME."""
    return {n.removeprefix("params."): x for n, x in given.items() if n.startswith("params.")}


def constants(given: Mapping[str, AnyArray]) -> dict[str, NDArray[Any]]:
    """A call's arrays as NumPy's. One that needs a gradient is an error."""
    return {n: arrays.constant(f"state.{n}" if n in FIELDS else n, x) for n, x in given.items()}


def _check_outputs(engine: Engine, outputs: Iterable[str], is_instant: bool) -> tuple[str, ...]:
    names, cost = output_names.as_list(outputs), ["cost"] if engine.functions.cost else []
    for name in names:
        output_names.parse(engine.model, name, cost)
    if is_instant and not names:
        raise ArgumentError('outputs must name what to measure, such as ["site_position"]')
    return tuple(sorted({*names, *cost * (not is_instant)}))


def requests_of(engine: Engine, outputs: Iterable[str]) -> dict[str, Request]:
    """The `Request` of each of the `outputs`, whose names have been checked already."""
    return {name: output_names.parse(engine.model, name, ["cost"]) for name in outputs}


def series_shapes(engine: Engine, call: Call) -> dict[str, tuple[int, ...]]:
    """The shape of each array of a call's path."""
    model = engine.model
    entries = {name: entry_of(engine, name) for name in MOTION} if call.keeps_path else {}
    rows = entries | {n: x.shape(model) for n, x in requests_of(engine, call.outputs).items()}
    return {name: (call.controls, call.worlds, *row) for name, row in rows.items()}
