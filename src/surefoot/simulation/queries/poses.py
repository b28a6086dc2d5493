"""`Simulator.body_poses`, and its gradient."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from surefoot.compiler import in_default_mode
from surefoot.runtime.status import announce
from surefoot.simulation import arrays, calls
from surefoot.simulation.adjoint import as_given, clear_flagged
from surefoot.simulation.arrays import AnyArray, flatten
from surefoot.simulation.engine import Engine
from surefoot.simulation.kernels import queries
from surefoot.simulation.kernels.queries import POSE_INPUTS
from surefoot.simulation.queries.instant import Query, answer
from surefoot.simulation.start import CheckedStart


def body_poses(engine: Engine, state: object, params: object) -> AnyArray:
    given, entry = calls.check_start(engine, state, params), (engine.model.nbody, 7)
    calls.require_memory_for(engine, given, "poses", entry)
    poses = partial(answer, engine, Query(queries.body_poses, entry))
    if (library := arrays.library_of(given.values())) == "numpy":
        return poses(given)
    shape = len(given["q"]), *entry
    return arrays.bridge(library).query(engine, poses, partial(_pull_back, engine), given, shape)


@in_default_mode
def _pull_back(engine: Engine, given: Mapping[str, Any], seed: AnyArray) -> dict[str, AnyArray]:
    """The gradient by each input. That of a flagged world is zero."""
    start, worlds = CheckedStart.of(engine, given), len(seed)
    sources = {"q": start.state.q} | start.parameters
    found = {n: engine.empty(worlds, x.shape[-1]) for n, x in sources.items() if n in POSE_INPUTS}
    seed = engine.put(np.where(start.status[:, None] == 0, flatten(seed, seed.shape[1:]), 0))
    wanted = dict.fromkeys(POSE_INPUTS) | found
    args = queries.PoseGradientArguments(start.parameters, start.state, seed, wanted)
    features = engine.features(start.overridden)
    kernel = engine.kernel(start.overridden, queries.pull_back_body_poses, features)
    kernel.launch(worlds, args, engine.all_threads())

    flags = np.zeros(worlds, np.int32)
    clear_flagged(engine, found, flags)
    announce(flags, "Their gradients are set to zero.", engine.on_failure)
    gradients = {key: np.zeros(array.shape, engine.dtype) for key, array in given.items()}
    for name, array in found.items():
        key, is_shared = name if name == "q" else f"params.{name}", sources[name].ndim == 1
        gradients[key] = np.asarray(as_given(engine, array, given[key].shape, is_shared))
    return gradients
