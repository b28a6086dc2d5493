"""Drive the backward kernel through a recorded rollout."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot import checks
from surefoot.compiler import Kind, Resident, in_default_mode
from surefoot.errors import ArgumentError, unknown_name
from surefoot.model.model import Model
from surefoot.model.parameters import PARAMETERS
from surefoot.simulation import arrays, housekeeping
from surefoot.simulation.arrays import AnyArray, flatten
from surefoot.simulation.calls import WITHOUT_GRADIENT, by_sensor, series_shapes
from surefoot.simulation.engine import Engine
from surefoot.simulation.kernels.backward import backward
from surefoot.simulation.rollout import Rollout
from surefoot.simulation.state import MOTION
from surefoot.simulation.status import Status, announce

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
    shapes |= {f"final.{name}": start.state[name].shape for name in MOTION}
    shapes["final.time"] = start.time.shape
    checked = {}
    for name, seed in (seeds | {f"final.{n}": each for n, each in (final or {}).items()}).items():
        if name in WITHOUT_GRADIENT:
            raise ArgumentError(f"{name} has no gradient")
        if name in MOTION and name not in shapes:
            raise ArgumentError(f'keep="final" stored no {name}; use final={{"{name}": ...}}')
        if name not in shapes:
            raise ArgumentError(unknown_name("recorded output", name, shapes))
        if name == "sensors":
            checked[name] = _sensor_seeds(rollout.engine.model, seed, shapes[name])
        else:
            checked[name] = _seed(name, seed, shapes[name])
    return checked


def _seed(name: str, seed: AnyArray, shape: tuple[int, ...]) -> NDArray[Any]:
    array = arrays.constant(name, seed)
    arrays.require_shape(name, array, shape, ())
    return np.broadcast_to(array, shape)


def _sensor_seeds(model: Model, seeds: object, shape: tuple[int, ...]) -> NDArray[Any]:
    if not isinstance(seeds, Mapping):
        raise ArgumentError('sensors must be a mapping by name, such as {"gyro": dloss_dgyro}')
    views = by_sensor(model, whole := np.zeros(shape))
    for name, seed in seeds.items():
        own = views[checks.one_of("sensor", name, views)]
        own[...] = _seed(f"sensors[{name!r}]", seed, own.shape)
    return whole


@in_default_mode
def pull_back(
    rollout: Rollout, seeds: Mapping[str, Resident], *, quietly: bool = False
) -> dict[str, Resident]:
    """The gradient by each of a rollout's inputs, and "status". Seeds are named like results."""
    engine, call, start = rollout.engine, rollout.call, rollout.start
    routine = engine.routine(start.overridden, backward, rollout.recipe, bool(start.parameters))

    # Each has a worlds axis, even where the input had none.
    found = _final_seeds(rollout, seeds)
    if engine.functions:
        found["time"] = housekeeping.zeros(engine, call.worlds, 1)
    for name, value in start.parameters.items():
        found[name] = engine.empty(call.worlds, value.shape[-1])
    rollout.require_room_for_gradient()
    stepwise = {name: engine.empty(*shape) for name, shape in rollout.input_shapes.items()}

    unsolved = engine.empty(call.worlds, 1)
    shared: dict[str, Any] = {f"grad.{name}": array for name, array in found.items()}
    for name in (*PARAMETERS, *engine.user_params):
        shared[f"wants.{name}"] = int(name in start.overridden)
        shared.setdefault(f"grad.params.{name}", None)
    size = routine.carried_size if len(rollout.stretches) > 1 else 0
    shared["carried"] = engine.device.allocate(engine.precision, Kind.REAL, call.worlds, size)
    shared |= {"unsolved": unsolved, "has_path_seeds": int(any(name in seeds for name in MOTION))}

    flags = np.zeros(call.worlds, np.int32)
    for stretch in reversed(rollout.stretches):
        steps = slice(stretch.begin, stretch.end)
        bindings = shared | rollout.bindings(stretch) | rollout.records_of(stretch)
        bindings |= {
            "is_first": int(stretch.begin == 0),
            "is_last": int(stretch.end == call.controls),
        }
        bindings |= {f"grad.{name}": array[steps] for name, array in stepwise.items()}
        rollout.launch(routine.launch, bindings | _path_seeds(rollout, seeds, steps))
        del bindings  # frees records that were made again, before the next are
        flags[np.asarray(unsolved)[:, 0] > 0] |= Status.GRADIENT_UNSOLVED

    found |= stepwise
    clear_unsound(engine, found, flags)
    for name, array in found.items():
        found[name] = as_given(engine, array, rollout.shapes[name], name in rollout.shared)
    if not quietly:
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
        like, seed = rollout.start.state[name], seeds.get(f"final.{name}")
        seed = engine.filled(0.0, *like.shape) if seed is None else engine.put(seed)
        found[name] = housekeeping.copy_unmarked(engine, seed, flagged, engine.empty(*like.shape))
    return found


def _path_seeds(rollout: Rollout, seeds: Mapping[str, Resident], steps: slice) -> dict[str, Any]:
    engine, bindings = rollout.engine, {}
    for name, shape in series_shapes(engine, replace(rollout.call, keeps_path=True)).items():
        if name in seeds:
            bindings[f"seed.{name}"] = engine.put(flatten(seeds[name][steps], shape[2:]))
        else:
            bindings[f"seed.{name}"] = engine.zero_row
    return bindings


def clear_unsound(engine: Engine, found: dict[str, Resident], flags: NDArray[np.int32]) -> None:
    """Add overflows to `flags`, and zero the gradients of every world that has a flag."""
    bound = float(np.finfo(engine.dtype).max) / 2**30  # leaves room to sum over the worlds
    marks = engine.put(np.zeros((len(flags), 1)))
    for array in found.values():
        housekeeping.mark_excess(engine, array, bound, marks)
    flags[np.asarray(marks)[:, 0] > 0] |= Status.GRADIENT_OVERFLOW
    if flags.any():
        for array in found.values():
            housekeeping.copy_unmarked(engine, array, engine.put(flags[:, None]), array)


def as_given(engine: Engine, gradient: Resident, shape: tuple[int, ...], shared: bool) -> Resident:
    if shared:
        gradient = housekeeping.sum_over_worlds(engine, gradient)
    if not shape:  # one number stood for every entry
        gradient = housekeeping.sum_over_worlds(engine, gradient.reshape((gradient.size, 1)))
    return gradient.reshape(shape)
