"""`Prim`: a composed prim's values, which it checks, and remembers as read."""

from __future__ import annotations

import builtins
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import FileError, unknown_name
from surefoot.formats.xml.tree import placing_errors

VAST = 1e12  # exporters write the largest float for "no limit"


@dataclass(eq=False)
class Prim:
    file: Path
    path: str
    parent: Prim | None
    type: str
    schemas: tuple[str, ...]  # the applied ones, whether OpenUSD knows them or not
    values: dict[str, Any]  # the authored attributes, at the first time
    relationships: dict[str, list[str]]
    matrix: Floats  # (4, 4): from its own space to the stage's, for column vectors
    material_colour: Floats | None
    is_animated: bool
    asked: set[str] = field(default_factory=set)

    def error(self, cause: str) -> FileError:
        return FileError(f"{self.file}: {self.path}: {cause}")

    def in_errors(self, *kinds: builtins.type[Exception]) -> AbstractContextManager[None]:
        return placing_errors(self.error, *kinds)

    def lineage(self) -> Iterator[Prim]:
        """Itself, and then its ancestors."""
        prim: Prim | None = self
        while prim:
            yield prim
            prim = prim.parent

    def has(self, name: str) -> bool:
        self.asked.add(name)
        return name in self.values

    def first(self, *names: str) -> str:
        """Of synonymous attributes, the name of the first that it has, or else of the last."""
        self.asked.update(names)
        return next((name for name in names if name in self.values), names[-1])

    def targets(self, name: str) -> list[str]:
        self.asked.add(name)
        return self.relationships.get(name, [])

    def flag(self, name: str, default: bool) -> bool:
        return bool(self.number(name, default))

    def choice(self, name: str, choices: Collection[str], default: str) -> str:
        value = self.values[name] if self.has(name) else default
        if not isinstance(value, str) or value not in choices:
            raise self.error(unknown_name(name, value, choices))
        return value

    def array(self, name: str, default: Sequence[float] = ()) -> Floats:
        """An attribute's numbers, unchecked: of any shape, and perhaps not finite."""
        value = self.values[name] if self.has(name) else default
        if isinstance(value, str):
            raise self.error(f"{name} must be numbers, not {value[:80]!r}")
        return np.asarray(value, np.float64)

    def numbers(self, name: str, default: Sequence[float]) -> Floats:
        if (values := self.array(name, default).ravel()).size != len(default):
            wanted = "one number" if len(default) == 1 else f"{len(default)} numbers"
            raise self.error(f"{name} must be {wanted}, not {values.size}")
        if not (np.abs(values) <= VAST).all():
            raise self.error(f"{name} must be finite and within ±{VAST:g}, not {values.tolist()}")
        return values

    def number(self, name: str, default: float = 0.0) -> float:
        return float(self.numbers(name, [default])[0])

    def amount(self, name: str, default: float = 0.0) -> float:
        """A number that must not be negative."""
        if (value := self.number(name, default)) < 0:
            raise self.error(f"{name} must not be negative, but is {value:g}")
        return value

    def bound(self, name: str, default: float) -> float:
        """A limit. One beyond `VAST` is infinite."""
        values = self.array(name, [default]).ravel()
        if values.size == 1 and abs(values[0]) >= VAST:
            return float(np.copysign(np.inf, values[0]))
        return self.number(name, default)

    def range(self, name: str, switch: str) -> tuple[float, float] | None:
        """A range of MuJoCo's schema, or None if it is absent or `switch` turns it off."""
        lower, upper = (self.bound(f"{name}:{end}", 0) for end in ("min", "max"))
        chosen = self.choice(switch, ("false", "true", "auto"), "auto")
        is_off = chosen == "false" or (chosen == "auto" and lower == upper)
        return None if is_off else (lower, upper)

    def rotation(self, name: str) -> Floats:
        """A unit quaternion. Zeros are UsdPhysics' way to leave one out."""
        values = self.numbers(name, (0, 0, 0, 0))
        length = np.linalg.norm(values)
        return np.asarray(values / length if length > 1e-12 else np.eye(4)[0])
