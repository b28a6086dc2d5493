"""`Launcher`: a model's kernels and arrays on one device."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar, TypeVarTuple, cast

import numpy as np

from surefoot.checks import Floats
from surefoot.compiler import Bindings, Cpu, Cuda, Device, Kernel, Kind, Launch, Precision, Resident
from surefoot.compiler.cpu.linking import compiling
from surefoot.compiler.cpu.plan import PlannedLaunch
from surefoot.compiler.cpu.runtime import CpuLauncher
from surefoot.compiler.cuda.runtime import CudaLauncher
from surefoot.compiler.host_memory import HOST
from surefoot.compiler.ir import Buffer
from surefoot.memory import require_memory
from surefoot.model.model import Model
from surefoot.model.parameters import PARAMETERS
from surefoot.physics.features import Features
from surefoot.physics.forces.laws import CREEP_SPEED
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.outputs import OUTPUTS
from surefoot.physics.step import Step
from surefoot.runtime.arguments import Arguments
from surefoot.runtime.compilation import compile_kernel
from surefoot.runtime.records import Recording, StepArguments, record_size
from surefoot.runtime.status import Status

A = TypeVar("A", bound=Arguments)
S = TypeVar("S", bound=StepArguments)
C = TypeVar("C")
Ts = TypeVarTuple("Ts")

MAX_CONTACTS = 2**18  # in one world; a block's lists then take a gigabyte or two
NO_OVERRIDES: frozenset[str] = frozenset()

# Work is worlds × steps × (nv + 6). One core does about 30 million in a second.
_LONG_WORK = 60_000  # hides the time that it takes to make a launch interruptible
_THREAD_WORK = 3000  # takes as long as waking a thread


def max_attempts(model: Model, bounces: bool) -> int:
    """How many parts one step may try. In a pile every body may bounce several times."""
    return 1024 + bounces * 24 * len(model.joint_types)


class Schedule(NamedTuple):
    threads: int = 1
    is_long: bool = False  # then Ctrl-C can stop the launch


ONE_THREAD = Schedule()


@dataclass(eq=False)
class Launcher:
    """Only caches and the contact capacity change here, so threads and tapes can share it.

    `overridden` always names the parameters that a call gives its own values to.
    """

    model: Model
    dt: float
    precision: Precision
    tolerance: float
    device: Device = field(default_factory=Cpu)
    threads: int = 1
    creep_speed: float = CREEP_SPEED
    softness: float = 1.0
    user_params: dict[str, Floats] = field(default_factory=dict)
    user_tables: dict[str, Floats] = field(default_factory=dict)  # that a task reads

    def __post_init__(self) -> None:
        self.dtype = self.precision.dtype
        self._kernels: dict[Hashable, BoundKernel[Any]] = {}
        self._models: dict[frozenset[str], tuple[Features, Tables]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kernels": {}, "_models": {}}

    def default(self, parameter: str) -> Floats:
        if parameter in self.user_params:
            return self.user_params[parameter]
        value: Floats = getattr(self.model, parameter)
        return value

    def kernel(
        self,
        overridden: frozenset[str],
        kernel: Callable[[A, *Ts], object],
        *options: *Ts,
    ) -> BoundKernel[A]:
        """Compile `kernel(args, *options)` on first use. Its code depends only on the options."""
        if (found := self._kernels.get(key := (overridden, kernel, options))) is None:
            with compiling:
                compiled = compile_kernel(self.device, self.precision, kernel, *options)
            found = self._kernels[key] = BoundKernel(self, overridden, *compiled)
        return found

    def launch(self, kernel: Callable[[A], None], worlds: int, args: A) -> None:
        """Run a small kernel, which has no options and reads no parameter, on one thread."""
        self.kernel(NO_OVERRIDES, kernel).launch(worlds, args)

    def features(self, overridden: frozenset[str]) -> Features:
        if overridden not in self._models:
            features = Features.of(layout := Layout(self.model, overridden))
            self._models[overridden] = features, self._fixed_tables(layout, features)
        return self._models[overridden][0]

    def tables(self, overridden: frozenset[str]) -> Bindings:
        self.features(overridden)
        growth = self.contact_capacity // self._first_capacity
        return self._models[overridden][1] | Step.sizes(self.contact_capacity, growth, self.model)

    def _fixed_tables(self, layout: Layout, features: Features) -> Tables:
        """All that kernels read besides their arguments and the contact capacity."""
        model, tables = self.model, Step.tables(layout)
        for output in OUTPUTS.values():
            tables |= output.tables(layout)
        numbers = {"dt": self.dt, "tolerance": self.tolerance, "softness": self.softness}
        numbers["creep_squared"] = self.creep_speed**2
        tables |= {name: np.array([value]) for name, value in numbers.items()}
        tables["max_attempts"] = max_attempts(model, features.bounces)
        tables["record_size"] = record_size(model, features)
        starts = model.quaternion_starts
        tables |= {"quaternions": len(starts), "quaternion_start": starts}
        tables |= self.user_tables
        tables["default_q"] = model.default_q
        for name in (*PARAMETERS, *self.user_params):
            tables[f"params.{name}"] = self.default(name).reshape(-1)
        for name, table in tables.items():
            if not isinstance(table, int):
                element = self.dtype if table.dtype.kind == "f" else np.dtype(np.int64)
                tables[name] = np.ascontiguousarray(HOST.put(table, element))
        return tables

    @cached_property
    def contact_capacity(self) -> int:
        """How many contacts a world's own list holds. No result depends on it."""
        return self._first_capacity

    @cached_property
    def _first_capacity(self) -> int:
        return 32 + 6 * len(Layout(self.model).paired_shapes)

    def grow_contact_capacity(self, tried: int) -> bool:
        """Double a capacity that was too small, unless that would exceed `MAX_CONTACTS`."""
        if fits := 2 * tried <= MAX_CONTACTS:
            self.contact_capacity = max(self.contact_capacity, 2 * tried)
        return fits

    def work(self, worlds: int, steps: int) -> int:
        return self.device.effort(self.precision, worlds) * steps * (self.model.nv + 6)

    def all_threads(self, work: int = 0) -> Schedule:
        return Schedule(self.threads, work > _LONG_WORK)

    def busy_threads(self, worlds: int, steps: int) -> Schedule:
        """For a short launch: only as many threads as are worth waking."""
        return Schedule(min(self.threads, 1 + worlds * steps * (self.model.nv + 6) // _THREAD_WORK))

    def require_memory(self, what: str, size: float) -> None:
        """For bytes on the device. A GPU's driver refuses by itself what it cannot give."""
        if not isinstance(self.device, Cuda):
            require_memory(what, size)

    def empty(self, *shape: int) -> Resident:
        return self.device.memory.empty(shape, self.dtype)

    def put(self, array: Resident, *, copy: bool = False) -> Resident:
        """`array` on the device, in the precision of the kernels."""
        return self.device.memory.put(array, self.dtype, copy=copy)

    def zeros(self, *shape: int) -> Resident:
        """A read-only array that takes no memory. With no shape, it fits any `Batch` argument."""
        return self.device.memory.broadcast(self.put(np.zeros(1)), shape or (2**30,))

    def record_bytes(self, worlds: int, overridden: frozenset[str]) -> int:
        """Of one record for each world, and for the unused lanes of the last block."""
        lanes = self.device.lanes(self.precision)
        size = record_size(self.model, self.features(overridden))
        return math.ceil(worlds / lanes) * lanes * size * self.dtype.itemsize


class BoundKernel(Generic[A]):
    """A compiled kernel with a model's tables. Each launch has the latest contact capacity."""

    def __init__(
        self,
        launcher: Launcher,
        overridden: frozenset[str],
        code: Kernel,
        carried: list[Buffer],
    ) -> None:
        self._launcher, self._overridden, self._code = launcher, overridden, code
        self._features, tables = launcher.features(overridden), launcher.tables(overridden)
        self.carried_size = sum(buffer.size(tables) for buffer in carried)  # reals for each world
        self._by_capacity: dict[int, Launch] = {}

    def launch(self, worlds: int, args: A, schedule: Schedule = ONE_THREAD) -> None:
        self._bound()(worlds, vars(args), threads=schedule.threads, long=schedule.is_long)

    def prepare(self, worlds: int, args: A, schedule: Schedule = ONE_THREAD) -> Callable[[], None]:
        """A launch on a CPU that one thread at a time can repeat. Its contact capacity is fixed."""
        bound = self._bound_on_cpu()
        return bound.prepare(worlds, vars(args), threads=schedule.threads, long=schedule.is_long)

    def prepare_alone(self, worlds: int, *variants: A) -> list[Callable[[], None]]:
        """`prepare`, for one thread. Each launch finds the working memory as the last left it."""
        return self._bound_on_cpu().prepare_alone(worlds, *map(vars, variants))

    def planned(self, args: A) -> PlannedLaunch:
        """A launch on a CPU, for a `Plan`. Its contact capacity is fixed."""
        return self._bound_on_cpu().planned(vars(args))

    def queue(
        self, worlds: int, args: A, allocate: Callable[[int], Resident], *, is_awaited: bool
    ) -> None:
        """A launch on a GPU, in the caller's memory. See `CudaLauncher.queue`."""
        bound = self._bound()
        assert isinstance(bound, CudaLauncher)
        bound.queue(worlds, vars(args), allocate, is_awaited=is_awaited)

    def simulate(
        self: BoundKernel[S],
        worlds: int,
        args: S,
        counters_type: Callable[..., C],
        schedule: Schedule,
        *,
        records: int = 0,
        controls: int = 1,
        earlier_status: Any = 0,
    ) -> C:
        """Launch a kernel that takes steps, and again until its contacts and its records fit.

        Args:
            counters_type: Names the columns of `args.counters`, `status` and `records` among them.
            records: How many to try first for the `controls`. Unless it is 0, `args.recording` is
                replaced by a new recording.
            earlier_status: The flags that the worlds start with, which ask for no more contacts.

        Returns:
            The kernel's counters on the host, each (worlds,).
        """
        launcher = self._launcher
        while True:
            if records:
                args.recording = self._empty_recording(worlds, controls, records)
            contacts = launcher.contact_capacity
            self.launch(worlds, args, schedule)
            counters: Any = counters_type(*np.asarray(args.counters).T)
            if (
                (self._features.is_coupled or self._features.has_meshes)
                and (counters.status - earlier_status == Status.TOO_MANY_CONTACTS).any()
                and launcher.grow_contact_capacity(contacts)
            ):
                continue
            if not records or (needed := int(counters.records.max()) + 1) <= records:
                return cast(C, counters)
            records = needed

    def _empty_recording(self, worlds: int, controls: int, capacity: int) -> Recording:
        launcher, precision = self._launcher, self._launcher.precision
        what = f"a recording of {capacity:,} substeps of {worlds:,} worlds"
        launcher.require_memory(what, capacity * launcher.record_bytes(worlds, self._overridden))
        size = capacity * record_size(launcher.model, self._features)
        values = launcher.device.allocate(precision, Kind.REAL, worlds, size)
        first = launcher.device.allocate(precision, Kind.INDEX, worlds, controls + 1)
        return Recording(capacity, values, first)

    def _bound_on_cpu(self) -> CpuLauncher:
        bound = self._bound()
        assert isinstance(bound, CpuLauncher)
        return bound

    def _bound(self) -> Launch:
        capacity = self._launcher.contact_capacity
        if (bound := self._by_capacity.get(capacity)) is None:
            bound = self._code.bind(self._launcher.tables(self._overridden))
            self._by_capacity = {capacity: bound}  # which frees the smaller one's working memory
        return bound
