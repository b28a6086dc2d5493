"""Turn a kernel's LLVM text into PTX, which needs no GPU, driver or toolkit."""

import re

import llvmlite.binding as llvm

from surefoot.compiler.cache import cached
from surefoot.compiler.codegen.passes import initialise, optimised
from surefoot.errors import ArgumentError

TRIPLE = "nvptx64-nvidia-cuda"
# The driver compiles PTX of an older architecture for any newer one.
ARCHITECTURES = ("sm_75", "sm_80", "sm_86", "sm_89", "sm_90")
# PTX 8.1, of CUDA 12.1, is the first in which a kernel's arguments may exceed 4 kB.
PTX_FEATURE, OLDEST_DRIVER = "+ptx81", 12010


def architecture_for(compute_capability: int) -> str | None:
    """The newest that a GPU can run, if any. Its capability is 90 for 9.0."""
    known = [name for name in ARCHITECTURES if int(name[3:]) <= compute_capability]
    return known[-1] if known else None


def to_ptx(kernel_text: str, architecture: str) -> str:
    if architecture not in ARCHITECTURES:
        newer = "; a newer GPU runs the code of sm_90" * bool(re.match(r"sm_\d{3}", architecture))
        raise ArgumentError(
            f"the architecture must be one of {', '.join(ARCHITECTURES)}, "
            f"not {architecture!r}{newer}"
        )

    def compile_module(text: str) -> bytes:
        initialise()
        target = llvm.Target.from_triple(TRIPLE)
        machine = target.create_target_machine(cpu=architecture, features=PTX_FEATURE, opt=2)
        return str(machine.emit_assembly(optimised(text, TRIPLE, machine))).encode()

    header = f"; {TRIPLE} {architecture} {PTX_FEATURE} LLVM {llvm.llvm_version_info}\n"
    return cached(header + kernel_text, compile_module).decode()
