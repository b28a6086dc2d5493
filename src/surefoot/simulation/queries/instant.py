"""Run the kernels that answer a question about one instant."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from surefoot.checks import Integers
from surefoot.compiler import in_default_mode
from surefoot.compiler.host_memory import HOST
from surefoot.physics.features import Features
from surefoot.physics.state import LARGEST_VALUE
from surefoot.runtime.status import Status, announce
from surefoot.simulation import arrays, calls
from surefoot.simulation.adjoint import as_given, clear_flagged
from surefoot.simulation.arrays import AnyArray, Reals, flatten
from surefoot.simulation.engine import Engine
from surefoot.simulation.kernels import queries
from surefoot.simulation.kernels.queries import POSE_INPUTS, QueryArguments
from surefoot.simulation.question import HostArrays, Question
from surefoot.simulation.start import CheckedStart


class Contacts(NamedTuple):
    """One row for each point of contact, in the order of the worlds.

    Attributes:
        world: (count,): the number of its world.
        shapes: (count, 2): the numbers of its two shapes, the lower first.
        distance: (count,), in m along the normal. It is negative where the shapes overlap.
        position: (count, 3), in m, in the world's frame.
        normal: (count, 3): a unit vector from the first shape to the second, in world axes.
    """

    world: Integers
    shapes: Integers
    distance: Reals
    position: Reals
    normal: Reals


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
    _launch(engine, query, start, vector, target, {})

    found = np.asarray(target)
    flags[(flags == 0) & ~np.isfinite(found).all(axis=1)] = Status.BAD_OUTPUT
    found[flags != 0] = 0
    announce(flags, "Their answers are set to zero.", engine.on_failure)
    return found.reshape(worlds, *query.shape)


@in_default_mode
def pull_back_poses(
    engine: Engine, given: Mapping[str, Any], seed: AnyArray
) -> dict[str, AnyArray]:
    """The gradient by each input. That of a flagged world is zero."""
    start, worlds = CheckedStart.of(engine, given), len(seed)
    sources = {"q": start.state.q} | start.parameters
    found = {n: engine.empty(worlds, x.shape[-1]) for n, x in sources.items() if n in POSE_INPUTS}
    seed = engine.put(np.where(start.status[:, None] == 0, flatten(seed, seed.shape[1:]), 0))
    query = Query(queries.pull_back_body_poses, ())
    _launch(engine, query, start, seed, None, dict.fromkeys(POSE_INPUTS) | found)

    flags = np.zeros(worlds, np.int32)
    clear_flagged(engine, found, flags)
    announce(flags, "Their gradients are set to zero.", engine.on_failure)
    gradients = {key: np.zeros(array.shape, engine.dtype) for key, array in given.items()}
    for name, array in found.items():
        key, is_shared = name if name == "q" else f"params.{name}", sources[name].ndim == 1
        gradients[key] = np.asarray(as_given(engine, array, given[key].shape, is_shared))
    return gradients


@dataclass(frozen=True)
class Poses(Question):
    engine: Engine

    @property
    def results(self) -> Mapping[str, tuple[int, ...]]:
        return {"poses": (self.engine.model.nbody, 7)}

    def answer(self, given: HostArrays) -> HostArrays:
        query = Query(queries.body_poses, self.results["poses"])
        return {"poses": answer(self.engine, query, given)}

    def pull_back(self, given: HostArrays, seeds: HostArrays) -> HostArrays:
        unseeded = np.zeros((len(given["q"]), *self.results["poses"]))
        return pull_back_poses(self.engine, given, seeds.get("poses", unseeded))


def _launch(
    engine: Engine, query: Query, start: CheckedStart, given: Any, target: Any, gradients: Any
) -> None:
    args = QueryArguments(
        start.parameters, start.state, given, target, query.number, query.shades, gradients
    )
    kernel = engine.kernel(start.overridden, query.kernel, engine.features(start.overridden))
    kernel.launch(len(start.status), args, engine.all_threads())
