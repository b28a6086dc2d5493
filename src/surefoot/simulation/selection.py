"""Pick some of a batch's worlds, and join batches, in any of the three array libraries."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from surefoot import tensors
from surefoot.errors import ArgumentError, WorldIndexError
from surefoot.simulation import arrays
from surefoot.simulation.arrays import AnyArray


def chosen_worlds(key: object, worlds: int) -> AnyArray:
    """An index for the worlds that `key` picks. It is a NumPy array unless JAX traces the key."""
    if isinstance(key, tuple):
        if len(key) != 1:  # `np.where` gives a tuple of one
            raise WorldIndexError("a state takes one index, of worlds; index its q for columns")
        key = key[0]
    if isinstance(key, slice):
        if any(map(tensors.is_traced, (key.start, key.stop, key.step))):
            raise WorldIndexError("JAX cannot trace a slice's ends; give start + jnp.arange(count)")
    elif tensors.is_traced(key) or (isinstance(key, list) and any(map(tensors.is_traced, key))):
        return _traced_worlds(arrays.namespace("jax").asarray(key))
    else:
        key = _checked_index(key, worlds)
    try:
        return np.arange(worlds)[key]
    except (IndexError, TypeError, ValueError) as error:
        raise WorldIndexError(f"the state has {worlds:,} worlds: {error}") from None


def _checked_index(given: object, worlds: int) -> Any:
    choices = "worlds are chosen by a number, a slice, a list of numbers or a mask"
    try:
        key = np.asarray(tensors.detached("the index", given))
    except ValueError:
        raise WorldIndexError(f"{choices}, not by a ragged list") from None
    if key.dtype == bool and key.shape != (worlds,):
        raise WorldIndexError(f"a mask must have shape ({worlds},), not {key.shape}")
    if key.ndim > 1 or (key.size and key.dtype.kind not in "biu"):
        raise WorldIndexError(f"{choices}, not by {key.dtype} of shape {key.shape}")
    return key.reshape(-1) if key.size else slice(0)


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
        return _with_entries(value, {name: take(each, worlds) for name, each in value.items()})
    return arrays.convert(value, [value, worlds])[worlds]


def indexed(value: Any, key: Any) -> Any:
    """`value[key]`, for an array or each in a mapping. One with no axis left is still an array."""
    if isinstance(value, Mapping):
        return _with_entries(value, {name: indexed(each, key) for name, each in value.items()})
    return value[key if isinstance(key, tuple) else (key, ...)]


def require_alike(fields: Mapping[str, Sequence[AnyArray]]) -> None:
    """Raise unless each field has one width and one dtype in all the states."""
    for name, values in fields.items():
        _require_one("models", name, {tuple(each.shape[1:]) for each in values})
        _require_one("dtypes", name, {str(each.dtype).removeprefix("torch.") for each in values})


def join(name: str, values: Sequence[Any]) -> Any:
    """The rows of arrays end to end, or those of each name in mappings."""
    if isinstance(first := values[0], Mapping):
        _require_one("models", name, {tuple(sorted(each)) for each in values})
        return _with_entries(first, {n: join(n, [each[n] for each in values]) for n in first})
    _require_one("models", name, {tuple(each.shape[1:]) for each in values})
    converted = [arrays.convert(each, list(values)) for each in values]
    return arrays.namespace(arrays.library_of(values)).concatenate(converted)


def _require_one(kind: str, name: str, found: set[Any]) -> None:
    if len(found) > 1:
        listed = " and ".join(sorted(map(str, found)))
        raise ArgumentError(f"states of different {kind} cannot be joined: {name} is {listed}")


def _with_entries(old: Mapping[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """A mapping of the old kind. PyTorch's and JAX's arrays must be in a plain dict."""
    if not isinstance(old, dict) or arrays.library_of(new.values()) != "numpy":
        return new
    same = copy.copy(old)
    same.update(new)
    return same
