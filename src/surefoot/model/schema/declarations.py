"""The calls that declare a table, as a field of a dataclass."""

from dataclasses import field
from math import inf
from typing import Any, TypeAlias

import numpy as np

from surefoot.geometry.pose import UNTURNED
from surefoot.model.table import LARGEST_PARAMETER, Table

Strings: TypeAlias = tuple[str, ...]


def _declare(table: Table) -> Any:
    """A table that is left out starts as (), so that a size which counts its rows is 0."""
    return field(default=(), metadata={"table": table})


def reals(shape: str, unit: str, meaning: str, **options: Any) -> Any:
    return _declare(Table(float, shape, unit, meaning, **options))


def parameter(shape: str, unit: str, meaning: str, **options: Any) -> Any:
    return reals(shape, unit, meaning, is_parameter=True, **options)


def integers(shape: str, meaning: str, least: int = 0, **options: Any) -> Any:
    return _declare(Table(int, shape, "", meaning, least=least, **options))


def indices(shape: str, refers: Any, meaning: str, least: int = 0, default: Any = None) -> Any:
    return integers(shape, meaning, least, refers=refers, default=default)


def strings(shape: str, meaning: str, choices: Any = (), default: str | None = None) -> Any:
    return _declare(Table(str, shape, "", meaning, default, choices=tuple(choices)))


# What the tables of several parts have in common.
def orientations(rows: str, meaning: str) -> Any:
    return parameter(f"{rows}, 4", "", meaning, default=UNTURNED)


def lower_limits(rows: str, unit: str, upper: str) -> Any:
    return parameter(rows, unit, "Lower limit", default=-inf, unlimited=-inf, not_above=upper)


def ranges(meaning: str, rows: str = "nu") -> Any:
    return reals(f"{rows}, 2", "", meaning, default=(-inf, inf), least=-inf, most=inf)


def bounds(rows: str, unit: str, meaning: str) -> Any:
    return reals(rows, unit, meaning, least=0, most=inf, **NO_LIMIT)


def computed(shape: str, unit: str, meaning: str, default: Any = None) -> Any:
    return reals(shape, unit, meaning, default=default, least=0, most=np.finfo(np.float32).max)


def default_stiffness(rows: str, unit: str) -> Any:
    return computed(rows, unit, "The builder's default stiffness, even if another was given")


def inverse_mass(shape: str, unit: str, more: str = "") -> Any:
    return computed(shape, unit, f"MuJoCo's `invweight0`{more}; 0 if nothing is soft", 0)


def solref(rows: str) -> Any:
    return reals(f"{rows}, 2", "", "As in MJCF; zeros mean hard")


def solimp(rows: str) -> Any:
    least = 1e-4, 1e-4, 0.0, 1e-4, 1.0  # MuJoCo clamps to these
    most = 0.9999, 0.9999, LARGEST_PARAMETER, 0.9999, LARGEST_PARAMETER
    default = 0.9, 0.95, 0.001, 0.5, 2.0
    return reals(f"{rows}, 5", "", "As in MJCF", default=default, least=least, most=most)


def stiffness_polynomial(rows: str) -> Any:
    return parameter(f"{rows}, 3", "", "Extra spring force: coefficients of x, x² and x³")


def damping_polynomial(rows: str) -> Any:
    return parameter(f"{rows}, 3", "", "Extra damping: coefficients of v, v abs(v) and v³")


NO_LIMIT = {"default": inf, "unlimited": inf}
