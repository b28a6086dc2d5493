"""Named values, laid side by side in the row that a kernel reads or writes for a world."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surefoot.errors import ArgumentError


@dataclass(frozen=True)
class Columns:
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = ()

    @staticmethod
    def join(source: str, parts: object) -> tuple[Columns, list[Any]]:
        """The layout of what `source` returned, and its values in a row."""
        if not isinstance(parts, Mapping) or not all(isinstance(name, str) for name in parts):
            raise ArgumentError(f"{source} must return a dict by name, not {type(parts).__name__}")
        arrays = {name: np.asarray(part, object) for name, part in parts.items()}
        layout = Columns(tuple((name, array.shape) for name, array in arrays.items()))
        return layout, [value for array in arrays.values() for value in array.flat]

    @cached_property
    def slices(self) -> dict[str, slice]:
        ends = np.cumsum([0, *(math.prod(shape) for _, shape in self.shapes)]).tolist()
        return {name: slice(*ends[k : k + 2]) for k, (name, _) in enumerate(self.shapes)}

    @cached_property
    def size(self) -> int:
        return sum(math.prod(shape) for _, shape in self.shapes)

    def split(self, rows: Any, prefixes: tuple[str, ...] = ("",)) -> dict[str, Any]:
        """Views of the last axis of an array or a tensor, for the names with one of `prefixes`."""
        return {
            name: rows[..., self.slices[name]].reshape((*rows.shape[:-1], *shape))[()]
            for name, shape in self.shapes
            if name.startswith(prefixes)
        }

    @property
    def names(self) -> list[str]:
        """The name of each column."""
        return [name for name, shape in self.shapes for _ in range(math.prod(shape))]
