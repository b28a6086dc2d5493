"""Run the kernels that answer a question about one instant."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from surefoot.compiler import in_default_mode
from surefoot.compiler.host_memory import HOST
from surefoot.physics.features import Features
from surefoot.physics.state import LARGEST_VALUE
from surefoot.runtime.status import Status, announce
from surefoot.simulation import arrays, calls
from surefoot.simulation.arrays import Reals
from surefoot.simulation.engine import Engine
from surefoot.simulation.kernels.queries import QueryArguments
from surefoot.simulation.start import CheckedStart


class Query(NamedTuple):
    kernel: Callable[[QueryArguments, Features], None]
    shape: tuple[int, ...]  # of one world's answer
    vector: tuple[str, object, int] | None = None  # the kernel's own input: name, value and size
    number: int = 0
    shades: bool = False


def ask(engine: Engine, state: object, params: object, query: Query) -> Reals:
    """Check the user's arguments, and answer for each world."""
    given = calls.check_start(engine, state, params)
    calls.require_memory_for(engine, given, "an answer", query.shape)
    return answer(engine, query, calls.constants(given))


@in_default_mode
def answer(engine: Engine, query: Query, given: Mapping[str, Any]) -> Reals:
    """`ask`, for NumPy's arrays that have been checked."""
    start, worlds = CheckedStart.of(engine, given), len(given["q"])
    flags, vector = start.status & ~given["status"].astype(np.int32), None
    if query.vector:
        name, value, size = query.vector
        arrays.require_shape(name, array := arrays.constant(name, value), (worlds, size), (size,))
        vector = engine.put(array := HOST.put(array, engine.dtype))
        flags |= np.where((np.abs(array) < LARGEST_VALUE).all(axis=-1), 0, Status.BAD_CONTROL)
    target = engine.put(np.zeros((worlds, math.prod(query.shape)), engine.dtype))
    args = QueryArguments(start.parameters, start.state, vector, target, query.number, query.shades)
    kernel = engine.kernel(start.overridden, query.kernel, engine.features(start.overridden))
    kernel.launch(worlds, args, engine.all_threads())

    found = np.asarray(target)
    flags[(flags == 0) & ~np.isfinite(found).all(axis=1)] = Status.BAD_OUTPUT
    found[flags != 0] = 0
    announce(flags, "Their answers are set to zero.", engine.on_failure)
    return found.reshape(worlds, *query.shape)
