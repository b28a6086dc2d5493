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

from surefoot.compiler.codegen.slots import Signature, Slots
from surefoot.compiler.cpu.layout import INTERRUPT, lower
from surefoot.compiler.cpu.linking import Code, entry_address, link
from surefoot.compiler.cpu.target import Target
from surefoot.compiler.cpu.threads import run_together
from surefoot.compiler.device import Bindings
from surefoot.compiler.host_memory import HOST, HostMemory
from surefoot.compiler.ir import Buffer, Kind, Precision, Program

_RUN = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, *[ctypes.c_int64] * 2)  # releases the GIL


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
        alignment, length = lanes * dtype.itemsize, math.prod(shape) * dtype.itemsize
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
        self.slots = Slots(kernel.signature, bindings, lambda array: array.ctypes.data, addresses)
        self._spare_scratch: list[tuple[NDArray[Any], int]] = []  # each with its address
        vector_bytes = self._lanes * kernel.precision.dtype.itemsize

        def whole_vectors(buffer: Buffer) -> int:
            size = buffer.size(bindings) * (vector_bytes if buffer.kind is Kind.REAL else 8)
            return math.ceil(size / vector_bytes) * vector_bytes

        self._scratch_vectors = self.slots.place_scratch(whole_vectors) // vector_bytes

    def __call__(
        self, worlds: int, bindings: Bindings, *, threads: int = 1, long: bool = False
    ) -> None:
        self.prepare(worlds, bindings, threads=threads, long=long)()

    def prepare(
        self, worlds: int, bindings: Bindings, *, threads: int = 1, long: bool = False
    ) -> Callable[[], None]:
        """A launch that can be made again and again on the same arrays, by one thread at a time."""
        kernel, slots = self.kernel, self.slots.complete(bindings)
        blocks, next_block = math.ceil(worlds / self._lanes), ctypes.c_int64(0)
        arguments, counter = slots.buffer_info()[0], ctypes.addressof(next_block)

        # As a default, they outlive every thread's work, even if the caller is interrupted.
        def work(_in_use: object = (bindings, slots, next_block)) -> None:
            try:
                scratch = self._spare_scratch.pop()
            except IndexError:
                memory = kernel.device.allocate(
                    kernel.precision, Kind.REAL, 1, self._scratch_vectors
                )
                scratch = memory, memory.ctypes.data
            self._run(arguments, scratch[1], counter, blocks, worlds)
            self._spare_scratch.append(scratch)

        def stop() -> None:
            next_block.value = INTERRUPT

        def launch() -> None:
            next_block.value = 0
            run_together(work, stop, min(threads, blocks), long)

        return launch
