"""Drive the backward kernel through a recorded rollout."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import Kind, in_default_mode
from surefoot.errors import ArgumentError, unknown_name
from surefoot.model.parameters import PARAMETERS
from surefoot.simulation import arrays
from surefoot.simulation.arrays import AnyArray, Reals, flatten
from surefoot.simulation.calls import WITHOUT_GRADIENT, series_shapes
from surefoot.simulation.kernels.backward import backward
from surefoot.simulation.rollout import Rollout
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
    shapes |= {"final.q": start.q.shape, "final.v": start.v.shape, "final.act": (len(start.q), 0)}
    checked = {}
    for name, seed in (seeds | {f"final.{n}": each for n, each in (final or {}).items()}).items():
        if name in WITHOUT_GRADIENT:
            raise ArgumentError(f"{name} has no gradient")
        if name in ("q", "v") and name not in shapes:
            raise ArgumentError(f'keep="final" stored no {name}; use final={{"{name}": ...}}')
        if name not in shapes:
            raise ArgumentError(unknown_name("recorded output", name, shapes))
        array = arrays.to_numpy(name, seed)
        arrays.require_shape(name, array, shapes[name], ())
        checked[name] = np.broadcast_to(array, shapes[name])
    return checked


@in_default_mode
def pull_back(rollout: Rollout, seeds: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The gradient by each of a rollout's inputs, and "status". Seeds are named like results."""
    engine, call, start = rollout.engine, rollout.call, rollout.start
    dtype, worlds = engine.dtype, call.worlds
    routine = engine.routine(start.overridden, backward, rollout.recipe, bool(start.parameters))

    # Each has a worlds axis, even where the input had none.
    found: dict[str, Any] = {}
    for name, like in (("q", start.q), ("v", start.v)):
        seed = arrays.cast(seeds.get(f"final.{name}", np.zeros(like.shape)), dtype)
        found[name] = np.where(rollout.status[:, None] == 0, seed, 0)
    for name, value in start.parameters.items():
        found[name] = np.zeros((worlds, value.shape[-1]), dtype)
    stepwise = {name: np.empty(shape, dtype) for name, shape in rollout.input_shapes.items()}

    unsolved = np.empty((worlds, 1), dtype)
    shared: dict[str, Any] = {f"grad.{name}": array for name, array in found.items()}
    for name in (*PARAMETERS, *engine.user_params):
        shared[f"wants.{name}"] = int(name in start.overridden)
        shared.setdefault(f"grad.params.{name}", None)
    size = routine.carried_size if len(rollout.stretches) > 1 else 0
    shared["carried"] = engine.device.allocate(engine.precision, Kind.REAL, worlds, size)
    shared |= {"unsolved": unsolved, "has_path_seeds": int("q" in seeds or "v" in seeds)}

    flags = np.zeros(worlds, np.int32)
    shapes = series_shapes(engine, replace(call, keeps_path=True))
    zero = np.zeros((), dtype)
    path_seeds = {
        name: seeds[name] if name in seeds else np.broadcast_to(zero, shapes[name])
        for name in ("q", "v", *call.outputs)
    }
    for stretch in reversed(rollout.stretches):
        steps = slice(stretch.begin, stretch.end)
        bindings = shared | rollout.bindings(stretch) | rollout.records_of(stretch)
        bindings |= {
            "is_first": int(stretch.begin == 0),
            "is_last": int(stretch.end == call.controls),
        }
        bindings |= {f"grad.{name}": array[steps] for name, array in stepwise.items()}
        for name, seed in path_seeds.items():
            bindings[f"seed.{name}"] = flatten(arrays.cast(seed[steps], dtype), seed.shape[2:])
        rollout.launch(routine.launch, bindings)
        del bindings  # frees records that were made again, before the next are
        flags[unsolved[:, 0] > 0] |= Status.GRADIENT_UNSOLVED
        for array in stepwise.values():
            flags[_overflows(array[steps])] |= Status.GRADIENT_OVERFLOW
    for array in found.values():
        flags[_overflows(array[None])] |= Status.GRADIENT_OVERFLOW

    for name, array in found.items():
        array[flags != 0] = 0
        found[name] = _as_given(array, rollout.shapes[name], 0, name in rollout.shared)
    for name, array in stepwise.items():
        array[:, flags != 0] = 0
        found[name] = _as_given(array, rollout.shapes[name], 1, name in rollout.shared)
    announce(flags, "Their gradients are set to zero.", engine.on_failure)
    return found | {"status": rollout.status | flags}


def _overflows(array: Reals) -> NDArray[np.bool]:
    """For each world of a (steps, worlds, columns) array. It leaves room to sum over the worlds."""
    fits = np.abs(array) < np.finfo(array.dtype).max / 2**30
    return np.asarray(~np.all(fits.all(axis=0), axis=1))


def _as_given(gradient: Reals, shape: tuple[int, ...], worlds_axis: int, is_shared: bool) -> Reals:
    if is_shared:
        gradient = _ordered_sum(np.moveaxis(gradient, worlds_axis, 0))
    return (gradient if shape else _ordered_sum(gradient)).reshape(shape)


def _ordered_sum(terms: Reals) -> Reals:
    """Add along the first axis in a fixed tree, whose bits depend on nothing but the terms."""
    if not len(terms):
        return np.zeros(terms.shape[1:], terms.dtype)
    while len(terms) > 1:
        pairs = terms[0:-1:2] + terms[1::2]
        terms = np.concatenate([pairs, terms[-1:]]) if len(terms) % 2 else pairs
    return np.array(terms[0])
