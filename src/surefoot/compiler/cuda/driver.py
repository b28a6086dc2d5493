"""The calls that Surefoot makes to NVIDIA's driver. Each is checked, and none changes a setting."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler.cuda.layout import WARP
from surefoot.compiler.cuda.ptx import ARCHITECTURES, OLDEST_DRIVER, architecture_for
from surefoot.context import temporarily
from surefoot.errors import DeviceError, DeviceMemoryError, missing_extra

_stream: ContextVar[int] = ContextVar("stream", default=0)
_RETAINED = 4  # up to 1 / this of the GPU's memory is kept for reuse once it has been freed


def on_stream(handle: int) -> AbstractContextManager[None]:
    """Queue this thread's allocations, copies and launches on a CUDA stream."""
    return temporarily(_stream, handle)


class Function(NamedTuple):
    handle: Any
    resident_warps: int  # the most that the GPU can run at once


class Allocation:
    """GPU memory. It is freed in the order of the stream that it was allocated on."""

    def __init__(self, driver: Driver, address: int, stream: int) -> None:
        self._driver, self.address, self._stream = driver, address, stream

    def __reduce__(self) -> NoReturn:
        raise TypeError("GPU memory cannot be pickled or copied")

    def __del__(self) -> None:
        self._driver.free(self.address, self._stream)


class Driver:
    """One GPU, in the primary context that PyTorch and JAX use too."""

    def __init__(self, api: Any, ordinal: int) -> None:
        self._api, self._has_failed = api, False
        self._call("cuInit", 0)
        self.version: int = self._call("cuDriverGetVersion")
        if self.version < OLDEST_DRIVER:
            raise DeviceError(
                f"NVIDIA's driver is too old: it supports CUDA {_dotted(self.version)}, and "
                f"Surefoot needs {_dotted(OLDEST_DRIVER)} or later"
            )
        if (major := self.version // 1000) < api.CUDA_VERSION // 1000:
            raise DeviceError(
                f"NVIDIA's driver is too old for this cuda-bindings: it supports CUDA {major}; "
                f'run: pip install "cuda-bindings<{major + 1}"'
            )
        if ordinal >= (count := self._call("cuDeviceGetCount")):
            raise DeviceError(f"there is no cuda:{ordinal}; the driver finds {count} GPU(s)")
        self._device = self._call("cuDeviceGet", ordinal)
        self.name: str = self._call("cuDeviceGetName", 256, self._device).split(b"\0")[0].decode()
        self.total_bytes: int = self._call("cuDeviceTotalMem", self._device)
        self.multiprocessors = self._attribute("MULTIPROCESSOR_COUNT")
        major, minor = (self._attribute(f"COMPUTE_CAPABILITY_{n}") for n in ("MAJOR", "MINOR"))
        if (architecture := architecture_for(10 * major + minor)) is None:
            raise DeviceError(
                f"the {self.name} is sm_{major}{minor}, but {ARCHITECTURES[0]} or later is needed"
            )
        if not self._attribute("MEMORY_POOLS_SUPPORTED"):
            raise DeviceError(f"the {self.name} has no memory pools, which Surefoot needs")
        self.architecture = architecture
        self._context = self._call("cuDevicePrimaryCtxRetain", self._device)
        self._pool = self._make_pool(ordinal)

    def __str__(self) -> str:
        return f"{self.name}, {self.architecture}, driver for CUDA {_dotted(self.version)}"

    @property
    def build(self) -> str:
        """The driver's exact release, where the system tells it."""
        try:
            return Path("/proc/driver/nvidia/version").read_text()
        except OSError:
            return ""

    def allocate(self, size: int) -> Allocation:
        stream = _stream.get()
        try:
            address = self._in_context("cuMemAllocFromPoolAsync", max(size, 1), self._pool, stream)
        except DeviceMemoryError:
            free, _ = self._in_context("cuMemGetInfo")
            raise DeviceMemoryError(
                f"the {self.name} is out of memory: {size / 2**20:,.0f} MiB more are needed, and "
                f'{free / 2**20:,.0f} are free; use fewer worlds or controls, keep="final" or a '
                "smaller memory_budget"
            ) from None
        return Allocation(self, int(address), stream)

    def free(self, address: int, stream: int) -> None:
        has_failed = self._has_failed
        try:
            self._in_context("cuMemFreeAsync", address, stream)
        except DeviceError:
            if not has_failed:  # after a kernel's fault, which was reported, every call fails
                raise

    def upload(self, address: int, source: NDArray[Any]) -> None:
        """The driver has read pageable memory by the time that it returns."""
        size = source.nbytes
        self._in_context("cuMemcpyHtoDAsync", address, source.ctypes.data, size, _stream.get())

    def download(self, target: NDArray[Any], address: int) -> None:
        size = target.nbytes
        self._in_context("cuMemcpyDtoHAsync", target.ctypes.data, address, size, _stream.get())
        self.wait()

    def copy(self, target: int, source: int, size: int) -> None:
        self._in_context("cuMemcpyDtoDAsync", target, source, size, _stream.get())

    def wait(self) -> None:
        self._in_context("cuStreamSynchronize", _stream.get())

    @property
    def is_capturing(self) -> bool:
        """Whether the stream's work goes into a CUDA graph, and does not run yet."""
        return bool(self._in_context("cuStreamIsCapturing", _stream.get()) != 0)

    def load(self, ptx: str) -> Function:
        """The driver compiles the PTX for this GPU, and caches the result itself."""
        module = self._in_context("cuModuleLoadData", ptx.encode() + b"\0")
        handle = self._in_context("cuModuleGetFunction", module, b"run")
        each = self._in_context("cuOccupancyMaxActiveBlocksPerMultiprocessor", handle, WARP, 0)
        return Function(handle, each * self.multiprocessors)

    def launch(self, function: Function, warps: int, slots: Sequence[int]) -> None:
        """The kernel's one argument is `slots`, by value. The driver copies it before returning."""
        values = np.array(slots, np.int64)
        pointers = np.array([values.ctypes.data], np.uint64)
        shape = warps, 1, 1, WARP, 1, 1, 0  # the grid, a block, and no shared memory
        self._in_context(
            "cuLaunchKernel", function.handle, *shape, _stream.get(), pointers.ctypes.data, 0
        )

    def _make_pool(self, ordinal: int) -> Any:
        api, properties = self._api, self._api.CUmemPoolProps()
        properties.allocType = api.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location.type = api.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        properties.location.id = ordinal
        pool = self._in_context("cuMemPoolCreate", properties)
        threshold = api.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
        retained = api.cuuint64_t(self.total_bytes // _RETAINED)
        self._in_context("cuMemPoolSetAttribute", pool, threshold, retained)
        return pool

    def _attribute(self, name: str) -> int:
        attribute = getattr(self._api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self._call("cuDeviceGetAttribute", attribute, self._device))

    def _in_context(self, name: str, *arguments: Any) -> Any:
        """The thread's own context comes back afterwards, so its current GPU does not change."""
        self._call("cuCtxPushCurrent", self._context)
        try:
            return self._call(name, *arguments)
        finally:
            self._call("cuCtxPopCurrent")

    def _call(self, name: str, *arguments: Any) -> Any:
        try:
            result, *values = getattr(self._api, name)(*arguments)
        except RuntimeError as error:  # the bindings load the driver's library on first use
            raise DeviceError(
                f"a GPU needs NVIDIA's driver, and its {name} could not be loaded: {error}"
            ) from None
        if result == 0:
            return values[0] if len(values) == 1 else values
        code = result.name.removeprefix("CUDA_ERROR_")
        if code == "OUT_OF_MEMORY":
            raise DeviceMemoryError(f"the GPU is out of memory ({name})")
        self._has_failed = True
        raise DeviceError(f"{name} failed with {result.name}" + _ADVICE.get(code, ""))


_ADVICE = {
    "NO_DEVICE": ": the driver finds no GPU; check CUDA_VISIBLE_DEVICES",
    "STUB_LIBRARY": ": the library that was loaded is the toolkit's stub, not NVIDIA's driver",
    "NOT_INITIALIZED": ": CUDA does not survive a fork; start processes with the spawn method",
    "UNSUPPORTED_PTX_VERSION": ": NVIDIA's driver is too old",
    "SYSTEM_DRIVER_MISMATCH": ": the driver's library and kernel module differ; reboot",
}


def _dotted(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


@cache
def driver_of(ordinal: int) -> Driver:
    try:
        api = importlib.import_module("cuda.bindings.driver")
    except ImportError:
        raise DeviceError(missing_extra('device="cuda"', "cuda-bindings", "cuda")) from None
    return Driver(api, ordinal)
