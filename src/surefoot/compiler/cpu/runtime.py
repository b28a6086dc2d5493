"""Give a compiled kernel its arguments and memory, and run it."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler.codegen.slots import Signature, Slots
from surefoot.compiler.cpu.layout import INTERRUPT, lower
from surefoot.compiler.cpu.linking import Code, entry_address, link
from surefoot.compiler.cpu.plan import Placeholder, PlannedLaunch, address_of
from surefoot.compiler.cpu.target import Target
from surefoot.compiler.cpu.threads import run_together
from surefoot.compiler.device import Bindings
from surefoot.compiler.host_memory import HOST, HostMemory
from surefoot.compiler.ir import Buffer, Kind, Precision, Program

_RUN = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, *[ctypes.c_int64] * 2)  # releases the GIL
_RUN_ALONE = ctypes.CFUNCTYPE(None)  # with no type declared, `byref` passes unconverted


class _Record(ctypes.Structure):
    """The argument of `run_alone`. The last field keeps alive what the others point to."""

    _fields_ = (
        *[(name, ctypes.c_void_p) for name in ("kernel", "slots", "scratch")],
        *[(name, ctypes.c_int64) for name in ("blocks", "worlds")],
        ("in_use", ctypes.py_object),
    )


@dataclass(frozen=True)
class Cpu:
    """Runs programs on this machine."""

    chosen_target: Target | None = None  # None is whichever CPU the process finds itself on

    @property
    def target(self) -> Target:
        return self.chosen_target or Target.host()

    @property
    def memory(self) -> HostMemory:
        return HOST

    def lanes(self, precision: Precision) -> int:
        return max(1, self.target.vector_bits // precision.bits)

    def with_one_lane(self) -> Cpu:
        """Its code has the same bits, and is quicker for a single world."""
        return Cpu(replace(self.target, vector_bits=0))

    def effort(self, precision: Precision, worlds: int) -> int:
        return math.ceil(worlds / self.lanes(precision)) * self.lanes(precision)

    def compile(self, program: Program) -> CpuKernel:
        modules, signature = lower(program, self.lanes(program.precision))
        return CpuKernel(self, program.precision, signature, link(self.target, modules))

    def allocate(self, precision: Precision, kind: Kind, worlds: int, size: int) -> NDArray[Any]:
        lanes = self.lanes(precision)
        shape = math.ceil(worlds / lanes), size * (lanes if kind is Kind.REAL else 1)
        dtype = precision.dtype_of(kind)
        # Vectors are loaded and stored at multiples of their own size.
        alignment, length = max(8, lanes * dtype.itemsize), math.prod(shape) * dtype.itemsize
        raw = np.empty(length + alignment, np.uint8)
        return raw[-raw.ctypes.data % alignment :][:length].view(dtype).reshape(shape)


@dataclass(frozen=True)
class CpuKernel:
    device: Cpu
    precision: Precision
    signature: Signature
    functions: list[Code]  # the first is the kernel's own

    def bind(self, bindings: Bindings) -> CpuLauncher:
        return CpuLauncher(self, bindings)


class CpuLauncher:
    """Safe to call from several threads at once: each call has its own slots and scratch memory."""

    def __init__(self, kernel: CpuKernel, bindings: Bindings) -> None:
        self.kernel = kernel
        self._lanes = kernel.device.lanes(kernel.precision)
        addresses = [code.address for code in kernel.functions]
        self._run = partial(_RUN(entry_address("run")), addresses[0])
        self.slots = Slots(kernel.signature, bindings, address_of, addresses)
        self._spare_scratch: list[tuple[NDArray[Any], int]] = []  # each with its address
        vector_bytes = self._lanes * kernel.precision.dtype.itemsize
        alignment = max(8, vector_bytes)

        def whole_vectors(buffer: Buffer) -> int:
            size = buffer.size(bindings) * (vector_bytes if buffer.kind is Kind.REAL else 8)
            return math.ceil(size / alignment) * alignment

        self._scratch_bytes = self.slots.place_scratch(whole_vectors)
        self._scratch_vectors = self._scratch_bytes // vector_bytes

    def __call__(
        self, worlds: int, bindings: Bindings, *, threads: int = 1, long: bool = False
    ) -> None:
        self.prepare(worlds, bindings, threads=threads, long=long)()

    def prepare(
        self, worlds: int, bindings: Bindings, *, threads: int = 1, long: bool = False
    ) -> Callable[[], None]:
        """A launch that can be made again and again on the same arrays, by one thread at a time."""
        slots = self.slots.complete(bindings)
        blocks, next_block = math.ceil(worlds / self._lanes), ctypes.c_int64(0)
        arguments, counter = slots.buffer_info()[0], ctypes.addressof(next_block)

        # As a default, they outlive every thread's work, even if the caller is interrupted.
        def work(_in_use: object = (bindings, slots, next_block)) -> None:
            try:
                scratch = self._spare_scratch.pop()
            except IndexError:
                scratch = self._new_scratch()
            self._run(arguments, scratch[1], counter, blocks, worlds)
            self._spare_scratch.append(scratch)

        def stop() -> None:
            next_block.value = INTERRUPT

        def launch() -> None:
            next_block.value = 0
            run_together(work, stop, min(threads, blocks), long)

        return launch

    def prepare_alone(self, worlds: int, *variants: Bindings) -> list[Callable[[], None]]:
        """Short launches on the caller's thread, which cost one native call each.

        They have one scratch memory to themselves, so each finds there what the last one left.
        """
        run, kernel = _RUN_ALONE(entry_address("run_alone")), self.kernel.functions[0].address
        (memory, scratch), blocks = self._new_scratch(), math.ceil(worlds / self._lanes)

        def launch(bindings: Bindings) -> Callable[[], None]:
            slots = self.slots.complete(bindings)
            in_use = self, bindings, slots, memory
            record = _Record(kernel, slots.buffer_info()[0], scratch, blocks, worlds, in_use)
            return partial(run, ctypes.byref(record))

        return [*map(launch, variants)]

    def planned(self, bindings: Bindings) -> PlannedLaunch:
        """A launch for a `Plan`. Its arrays may be placeholders."""
        patches = [
            (slot, value.buffer)
            for name, value in bindings.items()
            if isinstance(value, Placeholder)
            for slot in self.kernel.signature.arrays.get(name, ())
        ]
        code, slots = self.kernel.functions[0].address, self.slots.complete(bindings)
        return PlannedLaunch(code, slots, patches, self._scratch_bytes, (self, bindings))

    def _new_scratch(self) -> tuple[NDArray[Any], int]:
        kernel = self.kernel
        memory = kernel.device.allocate(kernel.precision, Kind.REAL, 1, self._scratch_vectors)
        return memory, memory.ctypes.data
