"""Check a simulator's settings, and fill in their defaults."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from surefoot import checks
from surefoot.checks import Floats
from surefoot.compiler import Precision
from surefoot.errors import ArgumentError
from surefoot.model.parameters import PARAMETERS
from surefoot.physics.forces.laws import CREEP_SPEED
from surefoot.simulation.engine import DEFAULT_TOLERANCE


def smoothing(creep_speed: float | None = None, softness: float = 1.0) -> dict[str, Any]:
    """The settings that trade accuracy for smoother gradients, as `Engine` takes them."""

    def within(name: str, value: float, least: float, most: float) -> float:
        if not least <= (number := checks.positive(name, value)) <= most:
            raise ArgumentError(f"{name} must be between {least:g} and {most:g}, not {value}")
        return number

    creep_speed = CREEP_SPEED if creep_speed is None else creep_speed
    return {
        "creep_speed": within("creep_speed", creep_speed, 1e-8, 1e3),
        "softness": within("softness", softness, 1e-3, 1e6),
    }


def precision(dtype: DTypeLike) -> Precision:
    try:
        name = np.dtype(str(dtype).removeprefix("torch.") if "torch" in str(dtype) else dtype).name
    except TypeError:
        name = None
    if dtype is None or name not in ("float32", "float64"):
        raise ArgumentError(f'dtype must be "float32" or "float64", not {dtype!r}')
    return Precision(name)


def tolerance(given: float | None, precision: Precision) -> float:
    if given is None:
        return DEFAULT_TOLERANCE[precision]
    least = 100 * float(np.finfo(precision.dtype).eps)
    if not least <= checks.positive("tolerance", given) <= 0.1:
        raise ArgumentError(
            f"tolerance must be between {least:.1e} and 0.1 in {precision.value}, not {given}"
        )
    return float(given)


def budget(memory_budget: int | None) -> int | None:
    return None if memory_budget is None else int(checks.positive("memory_budget", memory_budget))


def user_params(given: Mapping[str, ArrayLike] | None) -> dict[str, Floats]:
    if not isinstance(given, Mapping | None):
        raise ArgumentError("user_params must map names to their default values")
    own = {}
    for name, value in (given or {}).items():
        if not isinstance(name, str) or name in PARAMETERS:
            raise ArgumentError(
                f"user_params needs names that the model does not use, not {name!r}"
            )
        array = checks.numbers(f"user_params[{name!r}]", value)
        own[name] = checks.finite(f"user_params[{name!r}]", array, array.shape)
    return own
