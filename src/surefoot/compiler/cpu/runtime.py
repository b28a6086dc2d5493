"""Give a compiled kernel its arguments and memory, and run it."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler.cache import cached
from surefoot.compiler.cpu.addressing import Signature
from surefoot.compiler.cpu.lowering import INTERRUPT, lower
from surefoot.compiler.cpu.target import RUN, Target, load
from surefoot.compiler.cpu.threads import run_together
from surefoot.compiler.device import Bindings
from surefoot.compiler.ir import Kind, Precision, Program, Storage


@dataclass(frozen=True)
class Cpu:
    """Runs programs on this machine."""

    chosen_target: Target | None = None  # None is whichever CPU the process finds itself on

    @property
    def target(self) -> Target:
        return self.chosen_target or Target.host()

    def lanes(self, precision: Precision) -> int:
        return max(1, self.target.vector_bits // precision.bits)

    def compile(self, program: Program) -> CpuKernel:
        function, signature = lower(program, self.lanes(program.precision))
        # A backward kernel is the longer to compile, and gains the least from optimisation.
        compile_module = partial(self.target.compile, quickly=program.has_adjoints)
        entry = load(cached(self.target.module_text(function), compile_module), "run", RUN)
        return CpuKernel(self, program.precision, signature, entry)

    def allocate(self, precision: Precision, kind: Kind, worlds: int, size: int) -> NDArray[Any]:
        lanes = self.lanes(precision)
        shape = math.ceil(worlds / lanes), size * (lanes if kind is Kind.REAL else 1)
        dtype = precision.dtype_of(kind)
        # Vectors are loaded and stored at multiples of their own size.
        alignment, length = lanes * dtype.itemsize, math.prod(shape) * dtype.itemsize
        raw = np.empty(length + alignment, np.uint8)
        return raw[-raw.ctypes.data % alignment :][:length].view(dtype).reshape(shape)


@dataclass(frozen=True)
class CpuKernel:
    device: Cpu
    precision: Precision
    signature: Signature
    entry: Callable[[int, int, int, int, int], None]

    def bind(self, bindings: Bindings) -> CpuLauncher:
        return CpuLauncher(self, bindings)


class CpuLauncher:
    """Safe to call from several threads at once: each call has its own slots and scratch memory."""

    def __init__(self, kernel: CpuKernel, bindings: Bindings) -> None:
        signature = kernel.signature
        self.kernel = kernel
        self._lanes = kernel.device.lanes(kernel.precision)
        self.bound = dict(bindings)  # keeps the arrays alive
        self._unbound = {*signature.arguments, *signature.arrays} - bindings.keys()
        self._slots = [0] * signature.size
        self.fill(self._slots, bindings)
        self._spare_scratch: list[NDArray[Any]] = []

        self._scratch_vectors = 0
        vector_bytes = self._lanes * kernel.precision.dtype.itemsize
        for buffer, slot in signature.scratch.items():
            element_bytes = vector_bytes if buffer.kind is Kind.REAL else 8
            self._slots[slot] = self._scratch_vectors * vector_bytes
            self._scratch_vectors += math.ceil(buffer.size(bindings) * element_bytes / vector_bytes)

    def fill(self, slots: list[int], bindings: Bindings) -> None:
        signature = self.kernel.signature
        for name, value in bindings.items():
            if isinstance(value, int):
                if name in signature.arguments:
                    slots[signature.arguments[name]] = value
            elif value is not None and name in signature.arrays:
                buffer, slot = signature.arrays[name]
                if value.dtype != self.kernel.precision.dtype_of(buffer.kind):
                    raise TypeError(f"{name} has the wrong element type, {value.dtype}")
                slots[slot] = value.ctypes.data
                if buffer.storage is Storage.BATCH:
                    slots[slot + 1 : slot + 4] = (0, 0, *value.strides)[-3:]
                elif not value.flags.c_contiguous:
                    raise TypeError(f"{name} is not contiguous")
                elif buffer.storage is Storage.KEPT:
                    slots[slot + 1] = value.strides[0]

    def slots(self, bindings: Bindings) -> list[int]:
        if missing := self._unbound - bindings.keys():
            raise TypeError(f"the kernel needs {sorted(missing)}")
        slots = self._slots.copy()
        self.fill(slots, bindings)
        return slots

    def __call__(
        self, worlds: int, bindings: Bindings, *, threads: int = 1, long: bool = False
    ) -> None:
        kernel, slots = self.kernel, np.array(self.slots(bindings), np.int64)
        blocks, next_block = math.ceil(worlds / self._lanes), ctypes.c_int64(0)

        # As a default, `bindings` outlives every thread's work, even if the caller is interrupted.
        def work(_in_use: Bindings = bindings) -> None:
            try:
                scratch = self._spare_scratch.pop()
            except IndexError:
                size = self._scratch_vectors
                scratch = kernel.device.allocate(kernel.precision, Kind.REAL, 1, size)
            counter = ctypes.addressof(next_block)
            kernel.entry(slots.ctypes.data, scratch.ctypes.data, counter, blocks, worlds)
            self._spare_scratch.append(scratch)

        def stop() -> None:
            next_block.value = INTERRUPT

        run_together(work, stop, min(threads, blocks), long)
