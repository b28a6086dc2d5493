"""Trace and compile a kernel, once for each process."""

import gc
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, get_type_hints

from surefoot.compiler import Device, Kernel, Precision, trace
from surefoot.compiler.ir import Buffer, Program


def trace_kernel(
    precision: Precision, kernel: Callable[..., Any], *options: Hashable
) -> tuple[Program, list[Buffer]]:
    """Trace `kernel(args, *options)`, which may return buffers that it carries between launches."""
    args = get_type_hints(kernel)["args"].traced()
    carried: list[Buffer] = []
    return trace(lambda: carried.extend(kernel(args, *options) or ()), precision), carried


@lru_cache(maxsize=256)
def compile_kernel(
    device: Device, precision: Precision, kernel: Callable[..., Any], *options: Hashable
) -> tuple[Kernel, list[Buffer]]:
    """Call it with `compiling` held. Models of any size with the same features share kernels."""
    was_collecting = gc.isenabled()
    gc.disable()  # searching the new nodes for cycles can take as long as making them
    try:
        program, carried = trace_kernel(precision, kernel, *options)
        return device.compile(program), carried
    finally:
        if was_collecting:
            gc.enable()
