"""Drive the backward kernel through a recorded rollout."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot import checks
from surefoot.compiler import Kind, Resident, in_default_mode
from surefoot.errors import ArgumentError, unknown_name
from surefoot.model.model import Model
from surefoot.model.parameters import PARAMETERS
from surefoot.runtime.status import Status, announce
from surefoot.simulation import arrays
from surefoot.simulation.arrays import AnyArray, flatten
from surefoot.simulation.calls import WITHOUT_GRADIENT, Stepwise, params_of, series_shapes
from surefoot.simulation.engine import Engine
from surefoot.simulation.housekeeping import apply, copy_unmarked, mark_excess, sum_over_worlds
from surefoot.simulation.kernels.backward import BackwardArguments, backward
from surefoot.simulation.outputs import NAMED_OUTPUTS, by_name
from surefoot.simulation.rollout import Rollout
from surefoot.simulation.state import MOTION, StateArrays

NO_SECOND_DERIVATIVE = "Surefoot gives first derivatives only, and this asks for a second"


def check_seeds(
    rollout: Rollout, /, final: Mapping[str, AnyArray] | None = None, **seeds: AnyArray
) -> dict[str, NDArray[Any]]:
    """The arguments of `Tape.backward`, named and shaped like the rollout's results."""
    if not isinstance(final, Mapping | None):
        raise ArgumentError('final must be a mapping, such as {"q": dloss_dq}')
    if not seeds and not final:
        raise ArgumentError("backward needs the loss's derivative by an output, such as q=...")
    start, shapes = rollout.start, series_shapes(rollout.engine, rollout.call)
    shapes |= {f"final.{name}": rollout.shapes[name] for name in MOTION}
    shapes["final.time"] = start.time.shape
    checked = {}
    for name, seed in (seeds | {f"final.{n}": each for n, each in (final or {}).items()}).items():
        if name in WITHOUT_GRADIENT:
            raise ArgumentError(f"{name} has no gradient")
        if name in MOTION and name not in shapes:
            raise ArgumentError(f'keep="final" stored no {name}; use final={{"{name}": ...}}')
        if name not in shapes:
            raise ArgumentError(unknown_name("recorded output", name, shapes))
        if name in NAMED_OUTPUTS:
            checked[name] = _named_seeds(rollout.engine.model, name, seed, shapes[name])
        else:
            checked[name] = _seed(name, seed, shapes[name])
    return checked


def _seed(name: str, seed: AnyArray, shape: tuple[int, ...]) -> NDArray[Any]:
    array = arrays.constant(name, seed)
    arrays.require_shape(name, array, shape, ())
    return np.broadcast_to(array, shape)


def _named_seeds(model: Model, output: str, seeds: object, shape: tuple[int, ...]) -> NDArray[Any]:
    if not isinstance(seeds, Mapping):
        example = "gyro" if output == "sensors" else "rope"
        raise ArgumentError(
            f'{output} must be a mapping by name, such as {{"{example}": dloss_d{example}}}'
        )
    views = by_name(model, output, whole := np.zeros(shape))
    for name, seed in seeds.items():
        own = views[checks.one_of(NAMED_OUTPUTS[output], name, views)]
        own[...] = _seed(f"{output}[{name!r}]", seed, own.shape)
    return whole


@in_default_mode
def pull_back(rollout: Rollout, seeds: Mapping[str, Resident]) -> dict[str, Resident]:
    """The gradient by each of a rollout's inputs, and "status". Seeds are named like results."""
    engine, call, start = rollout.engine, rollout.call, rollout.start
    kernel = engine.kernel(start.overridden, backward, rollout.recipe, bool(start.parameters))

    # Each has a worlds axis, even where the input had none.
    found = _final_seeds(rollout, seeds)
    if engine.functions:
        found["time"] = engine.put(np.zeros((call.worlds, 1)))
    for name, value in start.parameters.items():
        found[f"params.{name}"] = engine.empty(call.worlds, value.shape[-1])
    rollout.require_memory_for_gradient()
    stepwise = {name: engine.empty(*shape) for name, shape in rollout.input_shapes.items()}

    size = kernel.carried_size if len(rollout.stretches) > 1 else 0
    carried = engine.device.allocate(engine.precision, Kind.REAL, call.worlds, size)
    unsolved, flags = engine.empty(call.worlds, 1), np.zeros(call.worlds, np.int32)
    for stretch in reversed(rollout.stretches):
        span = slice(stretch.begin, stretch.end)
        args = BackwardArguments(
            substeps=call.substeps,
            counters=stretch.counters,
            recording=rollout.recording_of(stretch),
            controls=rollout.controls_of(stretch),
            is_first=span.start == 0,
            is_last=span.stop == call.controls,
            has_path_seeds=any(name in seeds for name in MOTION),
            seeds=_path_seeds(rollout, seeds, span),
            grad_state=StateArrays(*(found[name] for name in MOTION)),
            grad_time=found.get("time"),
            grad_inputs=Stepwise(**{name: array[span] for name, array in stepwise.items()}),
            grad_params=dict.fromkeys([*PARAMETERS, *engine.user_params]) | params_of(found),
            carried=carried,
            unsolved=unsolved,
        )
        kernel.launch(call.worlds, args, rollout.schedule_of(stretch))
        del args  # frees a recording that was made again, before the next one is
        flags[np.asarray(unsolved)[:, 0] > 0] |= Status.GRADIENT_UNSOLVED

    found |= stepwise
    clear_flagged(engine, found, flags)
    for name, array in found.items():
        found[name] = as_given(engine, array, rollout.shapes[name], name in rollout.shared)
    announce(flags, "Their gradients are set to zero.", engine.on_failure)
    status = rollout.status | flags
    time = np.where(status == 0, np.asarray(seeds.get("final.time", 0.0), np.float64), 0)
    if "time" in found:
        time += np.asarray(found.pop("time"))
    return rollout.deliver(found) | {"time": time, "status": status}


def _final_seeds(rollout: Rollout, seeds: Mapping[str, Resident]) -> dict[str, Resident]:
    """The backward kernel turns these into the gradients by the first state, in place."""
    engine, found = rollout.engine, {}
    flagged = engine.put(rollout.status[:, None])
    for name in MOTION:
        shape, seed = rollout.shapes[name], seeds.get(f"final.{name}")
        seed = engine.zeros(*shape) if seed is None else engine.put(seed)
        found[name] = apply(engine, copy_unmarked, seed, flagged, engine.empty(*shape))
    return found


def _path_seeds(rollout: Rollout, seeds: Mapping[str, Resident], span: slice) -> dict[str, Any]:
    engine, names = rollout.engine, (*MOTION, *rollout.call.outputs)
    given = {name: flatten(x[span], x.shape[2:]) for name, x in seeds.items() if name in names}
    return {n: engine.put(given[n]) if n in given else engine.zeros() for n in names}


def largest_gradient(dtype: np.dtype[Any]) -> float:
    """The bound on one world's gradient, which leaves room for a sum over 2³⁰ worlds."""
    return float(np.finfo(dtype).max) / 2**30


def clear_flagged(engine: Engine, found: dict[str, Resident], flags: NDArray[np.int32]) -> None:
    """Add overflows to `flags`, and zero the gradients of every world that has a flag."""
    bound = engine.put(np.array([largest_gradient(engine.dtype)]))
    marks = engine.put(np.zeros((len(flags), 1)))
    for array in found.values():
        apply(engine, mark_excess, array, bound, marks)
    flags[np.asarray(marks)[:, 0] > 0] |= Status.GRADIENT_OVERFLOW
    if flags.any():
        for array in found.values():
            apply(engine, copy_unmarked, array, engine.put(flags[:, None]), array)


def as_given(engine: Engine, found: Resident, shape: tuple[int, ...], shared: bool) -> Resident:
    """Reduce the worlds' own gradients to the `shape` in which their input was given."""
    if shared:
        found = sum_over_worlds(engine, found)
    if not shape:  # one number stood for every entry
        found = sum_over_worlds(engine, found.reshape((found.size, 1)))
    return found.reshape(shape)
