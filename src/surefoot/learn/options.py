"""A task's options as JSON. Arrays, tuples and paths are tagged, so that they come back as such."""

import inspect
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.envs.task import Task
from surefoot.errors import ArgumentError
from surefoot.model.model import Model
from surefoot.model.terrain import Terrain


def options_of(task: Task) -> dict[str, Any]:
    """The task's options as a checkpoint will return them. Raises if any would be lost."""
    options = task.options()
    for name, parameter in inspect.signature(type(task)).parameters.items():
        if name not in options and parameter.kind is not parameter.VAR_KEYWORD:
            raise ArgumentError(
                f"a checkpoint would lose {name!r} of {type(task).__name__}; make the task a "
                "dataclass, or return its arguments from options()"
            )
    return {
        n: each if isinstance(each, Model | Terrain) else decode(encode(each))
        for n, each in options.items()
    }


def encode(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return {"array": value.ravel().tolist(), "dtype": value.dtype.name, "shape": value.shape}
    if isinstance(value, np.generic):
        return encode(value.item())
    if isinstance(value, Path):
        return {"path": str(value.resolve())}
    if isinstance(value, dict):
        return {"dict": [[encode(key), encode(each)] for key, each in value.items()]}
    if isinstance(value, list | tuple):
        items = [encode(each) for each in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    if not isinstance(value, str | int | float | None):
        raise ArgumentError(f"a checkpoint cannot hold an option that is a {type(value).__name__}")
    return value


def decode(value: Any) -> Any:
    match value:
        case {"array": entries, "dtype": dtype, "shape": shape}:
            return np.array(entries, dtype).reshape(shape)
        case {"path": path}:
            return Path(path)
        case {"dict": pairs}:
            return {decode(key): decode(each) for key, each in pairs}
        case {"tuple": items}:
            return tuple(map(decode, items))
        case list():
            return list(map(decode, value))
    return value


def comparable(value: Any) -> Any:
    """`value` as plain JSON, so that a command line's list equals Python's tuple or array."""
    if isinstance(value, Model):
        return f"model {value.digest[:16]}"
    if isinstance(value, Terrain):
        return f"terrain {value.digest[:16]}"
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [*map(comparable, value)]
    return {n: comparable(each) for n, each in value.items()} if isinstance(value, dict) else value
