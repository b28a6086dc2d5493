"""Give a kernel its arguments and memory, and launch it on a GPU."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from surefoot.compiler.codegen.slots import Signature, Slots
from surefoot.compiler.cuda import dlpack
from surefoot.compiler.cuda.arrays import GpuArray, GpuMemory
from surefoot.compiler.cuda.driver import Driver, Function, driver_of, on_stream
from surefoot.compiler.cuda.layout import SCRATCH, WARP, WARP_BYTES, WORLDS, lower
from surefoot.compiler.cuda.ptx import to_ptx
from surefoot.compiler.device import Bindings
from surefoot.compiler.ir import Kind, Precision, Program
from surefoot.errors import ArgumentError, DeviceError

_SCRATCH_SHARE = 8  # a launch takes at most 1 / this of the GPU's memory, by using fewer threads
# Work that nobody waits for may read their tables at any later time, as a CUDA graph does.
_kept_for_ever: set[CudaLauncher] = set()


@dataclass(frozen=True)
class Cuda:
    """Runs programs on one of this machine's NVIDIA GPUs."""

    ordinal: int = 0
    platform: ClassVar[str] = "gpu"  # as JAX names it

    def __str__(self) -> str:
        return f"cuda:{self.ordinal}"

    @property
    def driver(self) -> Driver:
        return driver_of(self.ordinal)

    @property
    def memory(self) -> GpuMemory:
        return GpuMemory(self.driver)

    @property
    def dlpack_device(self) -> tuple[int, int]:
        return dlpack.CUDA, self.ordinal

    def holds(self, array: Any) -> bool:
        """Whether another library's array is on this GPU."""
        return tuple(array.__dlpack_device__()) == self.dlpack_device

    def borrow(self, array: Any) -> GpuArray:
        """A view of another library's array, without a copy."""
        if not self.holds(array):
            raise ArgumentError(f"an array is on another device than the simulator's, {self}")
        return dlpack.borrow(self.driver, array)

    def lanes(self, precision: Precision) -> int:
        return WARP

    def effort(self, precision: Precision, worlds: int) -> int:
        """One thread is slow, but tens of thousands run at once."""
        return max(500, worlds // 40)

    def compile(self, program: Program) -> CudaKernel:
        _require_no_capture(self.driver)
        text, signature = lower(program)
        return CudaKernel(self.driver, signature, self.driver.load(self.translate(text)))

    def translate(self, kernel_text: str) -> str:
        return to_ptx(kernel_text, self.driver.architecture)

    def allocate(self, precision: Precision, kind: Kind, worlds: int, size: int) -> GpuArray:
        return self.memory.empty((math.ceil(worlds / WARP), size * WARP), precision.dtype_of(kind))


@dataclass(frozen=True)
class CudaKernel:
    driver: Driver
    signature: Signature
    function: Function

    def bind(self, bindings: Bindings) -> CudaLauncher:
        return CudaLauncher(self, bindings)


class CudaLauncher:
    """Safe to call from several threads at once: each call has its own slots and scratch memory."""

    def __init__(self, kernel: CudaKernel, bindings: Bindings) -> None:
        _require_no_capture(kernel.driver)
        self._kernel, memory = kernel, GpuMemory(kernel.driver)
        bound = {n: value for n, value in bindings.items() if isinstance(value, int | None)}
        with on_stream(0):  # tables may outlive the caller's stream, and be read on any other
            for name in kernel.signature.arrays.keys() & bindings.keys() - bound.keys():
                table: Any = bindings[name]
                bound[name] = memory.put(table, table.dtype)  # type: ignore[assignment]
            kernel.driver.wait()
        self._slots = Slots(kernel.signature, bound, _address_of, ())
        elements = self._slots.place_scratch(lambda buffer: buffer.size(bindings))
        self._warp_bytes = max(1, elements) * WARP * kernel.signature.precision.dtype.itemsize
        affordable = kernel.driver.total_bytes // _SCRATCH_SHARE // self._warp_bytes
        self.max_warps = max(1, min(kernel.function.resident_warps, affordable))

    def __call__(
        self, worlds: int, bindings: Bindings, *, threads: int = 1, long: bool = False
    ) -> None:
        """Queue the work on the current stream, and return without waiting for it."""
        self.queue(worlds, bindings, self._kernel.driver.allocate, is_awaited=True)

    def queue(
        self, worlds: int, bindings: Bindings, allocate: Callable[[int], Any], *, is_awaited: bool
    ) -> None:
        """Make one launch, and no other call to the driver.

        Args:
            allocate: Gives so many bytes with an `address`, and frees them in the stream's order.
            is_awaited: Whether the caller will wait for the stream while this launcher lives.
        """
        if not is_awaited:
            _kept_for_ever.add(self)
        blocks = math.ceil(worlds / WARP)
        warps = math.ceil(blocks / math.ceil(blocks / self.max_warps))  # equal shares for all
        scratch = allocate(warps * self._warp_bytes)
        own = {WORLDS: worlds, SCRATCH: scratch.address, WARP_BYTES: self._warp_bytes}
        slots = self._slots.complete({**bindings, **own})
        self._kernel.driver.launch(self._kernel.function, warps, slots)


def _require_no_capture(driver: Driver) -> None:
    if driver.is_capturing:
        raise DeviceError(
            "a kernel and its tables cannot be loaded while a CUDA graph is captured; first take "
            "one step outside the capture, with the same params, forces and outputs"
        )


def _address_of(array: object) -> int:
    if not isinstance(array, GpuArray):
        raise TypeError(f"a GPU cannot read a {type(array).__name__}")
    return array.address
