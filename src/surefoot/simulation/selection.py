"""Pick some of a batch's worlds, and join batches, in any of the three array libraries."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from surefoot.errors import ArgumentError, WorldIndexError
from surefoot.simulation import arrays
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.functions import Named


def chosen_worlds(key: object, worlds: int) -> AnyArray:
    """Their numbers, as one axis. They are NumPy's unless JAX is tracing the key."""
    if isinstance(key, tuple):
        raise WorldIndexError("a state takes one index, of worlds; index its q or v for columns")
    if not isinstance(key, slice):
        if arrays.is_traced(key):
            return _traced_worlds(key)
        key = np.asarray(key.cpu() if arrays.library_of([key]) == "torch" else key)  # type: ignore[attr-defined]
        if key.dtype == bool and key.shape != (worlds,):
            raise WorldIndexError(f"a mask must have shape ({worlds},), not {key.shape}")
        if key.ndim > 1 or (key.size and key.dtype.kind not in "biu"):
            raise WorldIndexError(
                "worlds are chosen by a number, a slice, a list of numbers or a mask, "
                f"not by {key.dtype} of shape {key.shape}"
            )
        key = key.reshape(-1) if key.size else slice(0)
    try:
        return np.arange(worlds)[key]
    except (IndexError, TypeError, ValueError) as error:
        raise WorldIndexError(f"the state has {worlds:,} worlds: {error}") from None


def _traced_worlds(key: AnyArray) -> AnyArray:
    if "int" not in str(key.dtype) or key.ndim > 1:
        raise WorldIndexError(
            "under jax.jit, worlds are chosen by whole numbers on one axis, since the size of a "
            "mask's result is not known; `state.reset(mask)` takes a mask"
        )
    return key.reshape(-1)


def take(value: Any, worlds: AnyArray) -> Any:
    """Those rows of an array, or of each in a mapping."""
    if isinstance(value, Mapping):
        return _like(value, {name: take(each, worlds) for name, each in value.items()})
    others = [value, worlds]
    return arrays.convert(value, others)[worlds]


def join(name: str, values: Sequence[Any]) -> Any:
    """The rows of arrays end to end, or those of each name in mappings."""
    if isinstance(first := values[0], Mapping):
        return _like(first, {key: join(key, [each[key] for each in values]) for key in first})
    converted = [arrays.convert(each, list(values)) for each in values]
    for kind, found in (
        ("models", {tuple(each.shape[1:]) for each in converted}),
        ("dtypes", {str(each.dtype) for each in converted}),
    ):
        if len(found) > 1:
            listed = " and ".join(sorted(map(str, found)))
            raise ArgumentError(f"states of different {kind} cannot be joined: {name} is {listed}")
    return arrays.namespace(arrays.library_of(values)).concatenate(converted)


def _like(old: Mapping[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    is_named = isinstance(old, Named) and arrays.library_of(new.values()) == "numpy"
    return Named("sensor", new) if is_named else new
