"""A GPU made of the host: the GPU's own lowering and launcher, over a stand-in for the driver.

Kernels keep their storage layout, thread indexing and argument packing. They are compiled for this
CPU instead of to PTX, and their grid runs one thread at a time.
"""

import ctypes
import re
import threading
from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm
import numpy as np
from cuda.bindings import driver as real

from surefoot.compiler import Cuda, Target
from surefoot.compiler.cache import cached
from surefoot.compiler.codegen.passes import initialise, optimised
from surefoot.compiler.cpu.linking import Code
from surefoot.compiler.cuda.driver import Driver

OK = real.CUresult.CUDA_SUCCESS
FENCE = 256  # bytes on either side of an allocation, which nothing may touch; also its alignment

# Threads go from last to first, so that none can rely on the order of the CPU's lanes.
GRID = """
define void @grid(ptr %slots, i32 %warps, i32 %width) nounwind {{
start:
  %before = call i32 @swap_mode(i32 {mode})
  %all = mul i32 %warps, %width
  br label %next
next:
  %left = phi i32 [%all, %start], [%thread, %next]
  %thread = sub i32 %left, 1
  %tid = urem i32 %thread, %width
  %ctaid = udiv i32 %thread, %width
  call void @thread(ptr %slots, i32 %tid, i32 %ctaid, i32 %warps) noinline
  %more = icmp sgt i32 %thread, 0
  br i1 %more, label %next, label %done
done:
  call i32 @swap_mode(i32 %before)
  ret void
}}
"""


def for_host(kernel_text):
    """The special registers become arguments."""
    text, count = re.subn(
        r"define ptx_kernel void @run\(ptr byval\(.*?\) align 8 %slots\)",
        "define void @thread(ptr %slots, i32 %tid, i32 %ctaid, i32 %nctaid)",
        kernel_text,
    )
    assert count == 1
    text = re.sub(r"call i32 @llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.x\(\)", r"add i32 %\1, 0", text)
    target = Target.host()
    return target.entry_module.text + GRID.format(mode=target.default_mode) + text


def unoptimised_object_file(text):
    """It compiles several times as fast as optimised code, and the tests run it only briefly."""
    initialise()
    host = Target.host()
    machine = llvm.Target.from_triple(host.triple).create_target_machine(
        cpu=host.cpu, features=host.features, opt=0, reloc="pic", codemodel="small", jit=True
    )
    return machine.emit_object(optimised(text, host.triple, machine, quickly=True))


class HostApi:
    """What `Driver` uses of `cuda.bindings.driver`. A test may replace any call."""

    CUDA_VERSION = 13000

    def __init__(self, version=13000, capability=(9, 0), total_bytes=2**31):
        self.version, self.capability, self.total_bytes = version, capability, total_bytes
        self.allocations, self.downloaded, self.thread = {}, 0, threading.local()

    def __getattr__(self, name):
        if name in ("cuInit", "cuMemPoolSetAttribute"):
            return lambda *_: (OK,)
        if name in ("cuDeviceGet", "cuDevicePrimaryCtxRetain", "cuMemPoolCreate"):
            return lambda *_: (OK, 0)
        assert not re.match("cu[A-Z]", name), f"{name} is not emulated"
        return getattr(real, name)

    def cuCtxPushCurrent(self, context):
        vars(self.thread).setdefault("contexts", []).append(context)
        return (OK,)

    def cuCtxPopCurrent(self):
        return OK, self.thread.contexts.pop()

    def cuDriverGetVersion(self):
        return OK, self.version

    def cuDeviceGetCount(self):
        return OK, 1

    def cuDeviceGetName(self, length, device):
        return OK, b"emulated GPU".ljust(length, b"\0")

    def cuDeviceTotalMem(self, device):
        return OK, self.total_bytes

    def cuMemGetInfo(self):
        used = sum(map(len, list(self.allocations.values())))
        return OK, self.total_bytes - used, self.total_bytes

    def cuDeviceGetAttribute(self, attribute, device):
        major, minor = self.capability
        return OK, {"COUNT": 1, "SUPPORTED": 1, "MAJOR": major, "MINOR": minor}[
            attribute.name.split("_")[-1]
        ]

    def cuOccupancyMaxActiveBlocksPerMultiprocessor(self, function, threads, shared_bytes):
        return OK, 2  # so that a thread takes a second world in any batch above 64

    def cuMemAllocFromPoolAsync(self, size, pool, stream):
        assert self.thread.contexts
        if size > self.cuMemGetInfo()[1]:
            return real.CUresult.CUDA_ERROR_OUT_OF_MEMORY, None
        memory = np.full(size + 3 * FENCE, 0xFF, np.uint8)  # NaN, until it is written
        memory = memory[-memory.ctypes.data % FENCE :][: size + 2 * FENCE]
        self.allocations[address := memory.ctypes.data + FENCE] = memory
        return OK, address

    def cuMemFreeAsync(self, address, stream):
        memory = self.allocations.pop(address)
        assert memory[:FENCE].min() == memory[-FENCE:].min() == 0xFF
        memory[:] = 0xFF
        return (OK,)

    def cuMemcpyHtoDAsync(self, target, source, size, stream):
        ctypes.memmove(target, source, size)
        return (OK,)

    cuMemcpyDtoDAsync = cuMemcpyHtoDAsync

    def cuMemcpyDtoHAsync(self, target, source, size, stream):
        self.downloaded += size
        return self.cuMemcpyHtoDAsync(target, source, size, stream)

    def __reduce__(self):
        raise TypeError("the real one is a module, and cannot be pickled")

    def cuStreamSynchronize(self, stream):
        return (OK,)

    def cuStreamIsCapturing(self, stream):
        return OK, real.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_NONE

    def cuModuleLoadData(self, image):
        return OK, cached(f"; {Target.host()}\n{image[:-1].decode()}", unoptimised_object_file)

    def cuModuleGetFunction(self, module, name):
        assert name == b"run"
        return OK, Code(module, "grid")

    def cuLaunchKernel(self, function, gx, gy, gz, bx, by, bz, shared, stream, pointers, extra):
        assert (gy, gz, by, bz, shared, extra) == (1, 1, 1, 1, 0, 0) and gx > 0
        assert self.thread.contexts
        grid = ctypes.CFUNCTYPE(None, ctypes.c_void_p, *[ctypes.c_int32] * 2)(function.address)
        grid(ctypes.c_void_p.from_address(pointers).value, gx, bx)
        return (OK,)


@cache
def host_driver():
    api = HostApi()
    return Driver(api, 0), api


@dataclass(frozen=True)
class EmulatedGpu(Cuda):
    """PyTorch's and JAX's arrays on the CPU count as being on it."""

    platform = "cpu"
    dlpack_device = (1, 0)

    @property
    def driver(self):
        return host_driver()[0]

    def translate(self, kernel_text):
        return for_host(kernel_text)
