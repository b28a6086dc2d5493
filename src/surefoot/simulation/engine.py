"""`Engine`: a simulator's settings, and the launcher that they give."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.checks import Floats
from surefoot.compiler import Cpu, Cuda, Device, Precision
from surefoot.model.model import Model
from surefoot.physics.forces.laws import CREEP_SPEED
from surefoot.physics.layout import Tables
from surefoot.runtime.launcher import Launcher
from surefoot.simulation.functions import Functions

# m/s. A solve ends with the first Newton step that is smaller, weighted by mass.
DEFAULT_TOLERANCE = {Precision.FLOAT32: 5e-4, Precision.FLOAT64: 1e-9}


@dataclass(eq=False)
class Engine:
    model: Model
    dt: float
    precision: Precision
    tolerance: float
    device: Device = field(default_factory=Cpu)
    threads: int = 1
    on_failure: str = "flag"
    failure_folder: Path | None = None
    # The user's functions, also traced in float64 for checking gradients.
    traced: dict[Precision, Functions] = field(default_factory=dict)
    user_params: dict[str, Floats] = field(default_factory=dict)
    creep_speed: float = CREEP_SPEED
    softness: float = 1.0

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "launcher"}

    @cached_property
    def launcher(self) -> Launcher:
        numbers = {"dt": self.dt, "tolerance": self.tolerance, "softness": self.softness}
        numbers["creep_squared"] = self.creep_speed**2
        tables: Tables = {name: np.array([value]) for name, value in numbers.items()}
        tables |= {f"params.{name}": value.reshape(-1) for name, value in self.user_params.items()}
        return Launcher(self.model, self.precision, self.device, self.threads, tables)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.precision.dtype

    @property
    def functions(self) -> Functions:
        return self.traced[self.precision]

    @property
    def smoothing(self) -> dict[str, Any]:
        """Keyword arguments for another simulator or engine with the same physics."""
        return {"creep_speed": self.creep_speed, "softness": self.softness}

    def in_float64(self) -> Engine:
        if self.precision is Precision.FLOAT64:
            return self
        tolerance = DEFAULT_TOLERANCE[Precision.FLOAT64]
        return replace(self, precision=Precision.FLOAT64, tolerance=tolerance)

    def on_cpu(self) -> Engine:
        """For work on one world, which has the same bits anywhere and is quicker here."""
        return replace(self, device=Cpu()) if isinstance(self.device, Cuda) else self

    def default(self, parameter: str) -> Floats:
        if parameter in self.user_params:
            return self.user_params[parameter]
        value: Floats = getattr(self.model, parameter)
        return value
