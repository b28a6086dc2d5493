"""Run the kernels that answer a question about one instant."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from surefoot.compiler import in_default_mode
from surefoot.physics.features import Features
from surefoot.physics.soundness import LARGEST_VALUE
from surefoot.simulation import arrays, calls
from surefoot.simulation.arrays import Reals
from surefoot.simulation.engine import Engine
from surefoot.simulation.start import CheckedStart
from surefoot.simulation.status import Status, announce


@in_default_mode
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
    worlds = len(given["q"])
    given |= calls.check_params(engine, params, worlds)
    given = {name: arrays.to_numpy(name, array) for name, array in given.items()}
    start = CheckedStart.of(engine, given)
    flags = start.status & ~given["status"].astype(np.int32)

    bindings: dict[str, Any] = {**start.state, **start.parameters, **arguments}
    bindings["answer"] = engine.put(np.zeros((worlds, math.prod(shape)), engine.dtype))
    if vector:
        name, value, size = vector
        array = arrays.cast(arrays.to_numpy(name, value), engine.dtype)
        arrays.require_shape(name, array, (worlds, size), (size,))
        bindings["given"] = engine.put(array)
        flags |= np.where((np.abs(array) < LARGEST_VALUE).all(axis=-1), 0, Status.BAD_CONTROL)
    routine = engine.routine(start.overridden, query, engine.features(start.overridden))
    routine.launch(worlds, bindings, threads=engine.threads)

    answer = np.asarray(bindings["answer"])
    flags[(flags == 0) & ~np.isfinite(answer).all(axis=1)] = Status.BAD_OUTPUT
    answer[flags != 0] = 0
    announce(flags, "Their answers are set to zero.", engine.on_failure)
    return answer.reshape(worlds, *shape)
