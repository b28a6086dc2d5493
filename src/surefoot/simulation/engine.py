"""`Engine`: a simulator's checked settings, and the launcher of its kernels."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from surefoot import checks
from surefoot.checks import Floats
from surefoot.compiler import Cpu, Cuda, Precision
from surefoot.compiler.cpu.threads import MAX_THREADS
from surefoot.errors import ArgumentError
from surefoot.model.parameters import PARAMETERS
from surefoot.runtime.launcher import Launcher
from surefoot.simulation.functions import Functions

# m/s. A solve ends with the first Newton step that is smaller, weighted by mass.
DEFAULT_TOLERANCE = {Precision.FLOAT32: 5e-4, Precision.FLOAT64: 1e-9}
SMOOTHING = "creep_speed", "softness"  # the settings that trade accuracy for smoother gradients


@dataclass(eq=False)
class Engine(Launcher):
    """A `Launcher` with checked settings, the user's functions and the policy on failures."""

    on_failure: str = "flag"
    failure_folder: Path | None = None
    # The user's functions, also traced in float64 for checking gradients.
    traced: dict[Precision, Functions] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.dt = _within("dt", self.dt, 1e-9, 1e3, " s")
        least, note = 100 * float(np.finfo(self.dtype).eps), f" in {self.dtype}"
        self.tolerance = _within("tolerance", self.tolerance, least, 0.1, note)
        self.creep_speed = _within("creep_speed", self.creep_speed, 1e-8, 1e3)
        self.softness = _within("softness", self.softness, 1e-3, 1e6)
        self.threads = checks.whole("threads", self.threads, 1, MAX_THREADS)
        checks.one_of("on_failure", self.on_failure, ["flag", "raise", "defer"])
        functions = self.traced[self.precision] if self.traced else Functions()
        self.functions = replace(functions, has_clock="clock" in self.model.sensor_types)
        # The launch of the last small `linearize`, under its key, for the next one to reuse.
        self.last_linearization: dict[Hashable, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"last_linearization": {}}

    @property
    def smoothing(self) -> dict[str, Any]:
        """Keyword arguments for another simulator or engine with the same physics."""
        return {name: getattr(self, name) for name in SMOOTHING}

    def in_float64(self) -> Engine:
        if self.precision is Precision.FLOAT64:
            return self
        tolerance = DEFAULT_TOLERANCE[Precision.FLOAT64]
        return replace(self, precision=Precision.FLOAT64, tolerance=tolerance)

    def with_one_lane(self) -> Engine:
        """A copy with scalar kernels, for one world on a CPU. It shares this one's tables."""
        assert isinstance(self.device, Cpu)
        narrow = copy.copy(self)
        narrow.device, narrow._models = self.device.with_one_lane(), self._models
        return narrow

    def on_cpu(self) -> Engine:
        """The same engine on the CPU, which is quicker for one world and gives the same bits."""
        return replace(self, device=Cpu()) if isinstance(self.device, Cuda) else self


def _within(name: str, value: float, least: float, most: float, note: str = "") -> float:
    if not least <= (number := checks.positive(name, value)) <= most:
        raise ArgumentError(f"{name} must be between {least:.2g} and {most:g}{note}, not {value}")
    return number


def precision_of(dtype: DTypeLike) -> Precision:
    try:
        name = np.dtype(str(dtype).removeprefix("torch.") if "torch" in str(dtype) else dtype).name
    except TypeError:
        name = None
    if dtype is None or name not in ("float32", "float64"):
        raise ArgumentError(f'dtype must be "float32" or "float64", not {dtype!r}')
    return Precision(name)


def checked_user_params(given: Mapping[str, ArrayLike] | None) -> dict[str, Floats]:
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
