"""A model's compiled kernels, each made on first use and bound to the model's tables."""

from __future__ import annotations

import gc
import math
import os
import threading
from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surefoot.checks import Floats
from surefoot.compiler import (
    Bindings,
    Cpu,
    Cuda,
    Device,
    Kernel,
    Kind,
    Launcher,
    Precision,
    Resident,
    trace,
)
from surefoot.compiler.ir import Buffer
from surefoot.memory import require_memory
from surefoot.model.model import Model
from surefoot.model.parameters import PARAMETERS
from surefoot.physics.features import Features
from surefoot.physics.forces.laws import CREEP_SPEED
from surefoot.physics.layout import Layout
from surefoot.physics.outputs import OUTPUTS
from surefoot.physics.step import Step
from surefoot.simulation import arrays
from surefoot.simulation.functions import Functions
from surefoot.simulation.kernels.records import record_size

# m/s. A solve ends with the first Newton step that is smaller, weighted by mass.
DEFAULT_TOLERANCE = {Precision.FLOAT32: 5e-4, Precision.FLOAT64: 1e-9}

MAX_CONTACTS = 2**18  # in one world; a block's lists then take a gigabyte or two

_compiling = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child must not inherit LLVM halfway through a compilation
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


@lru_cache(maxsize=64)
def _compile(
    device: Device, precision: Precision, program: Callable[..., Any], options: tuple[Hashable, ...]
) -> tuple[Kernel, list[Buffer]]:
    """Models with the same features share their kernels, whatever their size."""
    carried: list[Buffer] = []
    was_collecting = gc.isenabled()
    gc.disable()  # searching the new nodes for cycles can take as long as making them
    try:
        traced = trace(lambda: carried.extend(program(*options) or ()), precision)
        return device.compile(traced), carried
    finally:
        if was_collecting:
            gc.enable()


def most_attempts(model: Model, bounces: bool) -> int:
    """At parts, in one step. In a pile every body may bounce several times."""
    return 1024 + bounces * 24 * len(model.joint_types)


class Routine(NamedTuple):
    launch: Launcher
    carried_size: int  # of the memory that it keeps between launches


class _Plan(NamedTuple):
    features: Features
    tables: Bindings
    first_room: int  # for contacts


@dataclass(eq=False)
class Engine:
    """Only caches and the room for contacts change here, so threads and tapes can share it."""

    model: Model
    dt: float
    precision: Precision
    device: Device
    threads: int
    tolerance: float
    on_failure: str
    failure_folder: Path | None
    traced: dict[Precision, Functions]  # in float64 too, for checking gradients
    user_params: dict[str, Floats]
    _: KW_ONLY
    creep_speed: float = CREEP_SPEED
    softness: float = 1.0
    _routines: dict[Hashable, Routine] = field(default_factory=dict, init=False)
    _plans: dict[frozenset[str], _Plan] = field(default_factory=dict, init=False)
    _room_factor: int = field(default=1, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_routines": {}, "_plans": {}}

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

    def features(self, overridden: frozenset[str]) -> Features:
        return self._plan(overridden).features

    def record_size(self, overridden: frozenset[str]) -> int:
        return record_size(self.model, self.features(overridden))

    def in_float64(self) -> Engine:
        if self.precision is Precision.FLOAT64:
            return self
        tolerance = DEFAULT_TOLERANCE[Precision.FLOAT64]
        return replace(self, precision=Precision.FLOAT64, tolerance=tolerance)

    def on_cpu(self) -> Engine:
        """For work on one world, which has the same bits anywhere and is quicker here."""
        return replace(self, device=Cpu()) if isinstance(self.device, Cuda) else self

    def require_memory(self, what: str, size: float) -> None:
        """For bytes on the device. A GPU's driver refuses by itself what it cannot give."""
        if not isinstance(self.device, Cuda):
            require_memory(what, size)

    def empty(self, *shape: int) -> Resident:
        return self.device.memory.empty(shape, self.dtype)

    def put(self, array: Resident, *, copy: bool = False) -> Resident:
        """`array` on the device, in the precision of the kernels."""
        return self.device.memory.put(array, self.dtype, copy=copy)

    @property
    def zero_row(self) -> Resident:
        """Zeros for every world and any number of columns."""
        return self.filled(0.0, 2**30)

    def filled(self, value: float, *shape: int) -> Resident:
        """A read-only array that takes no memory."""
        return self.device.memory.broadcast(self.put(np.array([value])), shape)

    def empty_records(
        self, worlds: int, controls: int, capacity: int, overridden: frozenset[str]
    ) -> dict[str, Resident]:
        """The arrays of `Records`, by their names in a kernel."""
        allocate, size = self.device.allocate, capacity * self.record_size(overridden)
        lanes = self.device.lanes(self.precision)
        self.require_memory(
            f"a recording of {capacity:,} substeps of {worlds:,} worlds",
            math.ceil(worlds / lanes) * lanes * size * self.dtype.itemsize,
        )
        return {
            "records": allocate(self.precision, Kind.REAL, worlds, size),
            "first_record": allocate(self.precision, Kind.INDEX, worlds, controls + 1),
        }

    def default(self, parameter: str) -> Floats:
        if parameter in self.user_params:
            return self.user_params[parameter]
        value: Floats = getattr(self.model, parameter)
        return value

    def routine(
        self, overridden: frozenset[str], program: Callable[..., Any], *options: Hashable
    ) -> Routine:
        """The kernel that `program(*options)` traces, for calls that override these parameters."""
        key = overridden, program, options, self._room_factor
        if key not in self._routines:
            with _compiling:
                kernel, carried = _compile(self.device, self.precision, program, options)
            tables = self.tables(overridden)
            size = sum(buffer.size(tables) for buffer in carried)
            self._routines[key] = Routine(kernel.bind(tables), size)
        return self._routines[key]

    def tables(self, overridden: frozenset[str]) -> Bindings:
        plan = self._plan(overridden)
        return {**plan.tables, **Step.sizes(plan.first_room * self._room_factor, self.model)}

    @property
    def room_factor(self) -> int:
        return self._room_factor

    def make_room(self, tried: int) -> bool:
        """Give contacts more room than the factor `tried`, if possible. No bit depends on it."""
        if self._plan(frozenset()).first_room * tried * 2 > MAX_CONTACTS:
            return False
        self._room_factor = max(self._room_factor, 2 * tried)
        return True

    def _plan(self, overridden: frozenset[str]) -> _Plan:
        if overridden not in self._plans:
            layout = Layout(self.model, overridden)
            features, room = Features.of(layout), 32 + 6 * len(layout.paired_shapes)
            self._plans[overridden] = _Plan(features, self._make_tables(layout, features), room)
        return self._plans[overridden]

    def _make_tables(self, layout: Layout, features: Features) -> Bindings:
        tables = Step.tables(layout)
        for output in OUTPUTS.values():
            tables |= output.tables(layout)
        tables["most_attempts"] = most_attempts(self.model, features.bounces)
        tables |= {"dt": np.array([self.dt]), "tolerance": np.array([self.tolerance])}
        tables["creep_squared"] = np.array([self.creep_speed**2])
        tables["softness"] = np.array([self.softness])
        tables["record_size"] = record_size(self.model, features)
        starts = self.model.quaternion_starts
        tables |= {"quaternions": len(starts), "quaternion_start": starts}
        for name in (*PARAMETERS, *self.user_params):
            tables[f"params.{name}"] = self.default(name).reshape(-1)
        for name, table in tables.items():
            if not isinstance(table, int):
                dtype = self.dtype if table.dtype.kind == "f" else np.dtype(np.int64)
                tables[name] = np.ascontiguousarray(arrays.cast(table, dtype))
        return tables
