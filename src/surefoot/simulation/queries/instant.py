"""Run the kernels that answer a question about one instant."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from surefoot.compiler import in_default_mode
from surefoot.physics.features import Features
from surefoot.physics.state import LARGEST_VALUE
from surefoot.simulation import arrays, calls
from surefoot.simulation.arrays import Reals
from surefoot.simulation.engine import Engine
from surefoot.simulation.start import CheckedStart
from surefoot.simulation.status import Status, announce


def ask(
    engine: Engine,
    query: Callable[[Features], None],
    state: object,
    params: object,
    shape: tuple[int, ...],
    vector: tuple[str, object, int] | None = None,
    **arguments: int,
) -> Reals:
    """An answer of `shape` for each world. `vector` is one more input: its name, value and size."""
    given = calls.check_state(engine, state)
    given |= calls.check_params(engine, params, len(given["q"]))
    calls.require_room(engine, given, "an answer", shape)
    return answer(engine, query, calls.constants(given), shape, vector, **arguments)


@in_default_mode
def answer(
    engine: Engine,
    query: Callable[[Features], None],
    given: Mapping[str, Any],
    shape: tuple[int, ...],
    vector: tuple[str, object, int] | None = None,
    **arguments: int,
) -> Reals:
    """`ask`, for NumPy's arrays that have been checked."""
    start, worlds = CheckedStart.of(engine, given), len(given["q"])
    flags = start.status & ~given["status"].astype(np.int32)

    bindings: dict[str, Any] = {**start.state, **start.parameters, **arguments}
    bindings["answer"] = engine.put(np.zeros((worlds, math.prod(shape)), engine.dtype))
    if vector:
        name, value, size = vector
        arrays.require_shape(name, array := arrays.constant(name, value), (worlds, size), (size,))
        array = arrays.cast(array, engine.dtype)
        bindings["given"] = engine.put(array)
        flags |= np.where((np.abs(array) < LARGEST_VALUE).all(axis=-1), 0, Status.BAD_CONTROL)
    routine = engine.routine(start.overridden, query, engine.features(start.overridden))
    routine.launch(worlds, bindings, threads=engine.threads)

    found = np.asarray(bindings["answer"])
    flags[(flags == 0) & ~np.isfinite(found).all(axis=1)] = Status.BAD_OUTPUT
    found[flags != 0] = 0
    announce(flags, "Their answers are set to zero.", engine.on_failure)
    return found.reshape(worlds, *shape)
