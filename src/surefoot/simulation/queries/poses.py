"""`Simulator.body_poses`, and its gradient."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from surefoot.compiler import in_default_mode
from surefoot.physics import queries
from surefoot.simulation import arrays, calls
from surefoot.simulation.adjoint import as_given, clear_unsound
from surefoot.simulation.arrays import AnyArray, flatten
from surefoot.simulation.engine import Engine
from surefoot.simulation.queries.instant import answer
from surefoot.simulation.start import CheckedStart
from surefoot.simulation.status import announce


def body_poses(engine: Engine, state: object, params: object) -> AnyArray:
    given = calls.check_state(engine, state)
    given |= calls.check_params(engine, params, len(given["q"]))
    entry = engine.model.nbody, 7
    calls.require_room(engine, given, "poses", entry)

    def poses(values: Mapping[str, Any]) -> AnyArray:
        return answer(engine, queries.body_poses, values, entry)

    if (library := arrays.library_of(given.values())) == "numpy":
        return poses(given)
    shape = len(given["q"]), *entry
    return arrays.bridge(library).query(engine, poses, partial(_pull_back, engine), given, shape)


@in_default_mode
def _pull_back(engine: Engine, given: Mapping[str, Any], seed: AnyArray) -> dict[str, AnyArray]:
    """The gradient by each input. That of a flagged world is zero."""
    start, worlds = CheckedStart.of(engine, given), len(seed)
    sources = {"q": start.state["q"], **start.parameters}
    used = [name for name in queries.POSE_INPUTS if name in sources]
    found = {name: engine.empty(worlds, sources[name].shape[-1]) for name in used}
    seed = np.where(start.status[:, None] == 0, flatten(seed, seed.shape[1:]), 0)
    bindings: dict[str, Any] = {**sources, "seed": engine.put(seed)}
    for name in queries.POSE_INPUTS:
        bindings |= {f"wants.{name}": int(name in found), f"grad.{name}": found.get(name)}
    program = queries.pull_back_body_poses, engine.features(start.overridden)
    engine.routine(start.overridden, *program).launch(worlds, bindings, threads=engine.threads)

    flags = np.zeros(worlds, np.int32)
    clear_unsound(engine, found, flags)
    announce(flags, "Their gradients are set to zero.", engine.on_failure)
    return {name: np.zeros(array.shape, engine.dtype) for name, array in given.items()} | {
        name: np.asarray(as_given(engine, array, given[name].shape, sources[name].ndim == 1))
        for name, array in found.items()
    }
