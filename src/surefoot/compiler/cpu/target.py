"""Turn LLVM text into machine code for one kind of CPU."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, Self

import llvmlite.binding as llvm

from surefoot.compiler.codegen.passes import object_file
from surefoot.errors import SurefootError

# Threads take blocks from a shared counter until none is left. Around the work, the kernel puts
# the floating-point unit into its IEEE default, whatever the host program has set. `run_alone` is
# for one thread, and takes its arguments in one record, since ctypes is slow to convert each.
_ENTRY = """
define void @run(ptr %kernel, ptr %slots, ptr %scratch, ptr %next, i64 %blocks, i64 %worlds)
    nounwind {{
  %before = call i32 @swap_mode(i32 {default_mode})
  br label %take
take:
  %block = atomicrmw add ptr %next, i64 1 monotonic
  %exists = icmp slt i64 %block, %blocks
  br i1 %exists, label %work, label %done
work:
  call preserve_nonecc void %kernel(ptr %slots, ptr %scratch, ptr %next, i64 %block, i64 %worlds)
  br label %take
done:
  call i32 @swap_mode(i32 %before)
  ret void
}}

define void @run_alone(ptr %launch) nounwind {{
  %next = alloca i64
  store i64 0, ptr %next
  %fields = load {{ptr, ptr, ptr, i64, i64}}, ptr %launch
  %kernel = extractvalue {{ptr, ptr, ptr, i64, i64}} %fields, 0
  %slots = extractvalue {{ptr, ptr, ptr, i64, i64}} %fields, 1
  %scratch = extractvalue {{ptr, ptr, ptr, i64, i64}} %fields, 2
  %blocks = extractvalue {{ptr, ptr, ptr, i64, i64}} %fields, 3
  %worlds = extractvalue {{ptr, ptr, ptr, i64, i64}} %fields, 4
  call void @run(ptr %kernel, ptr %slots, ptr %scratch, ptr %next, i64 %blocks, i64 %worlds)
  ret void
}}
"""
_SWAP_MXCSR = """
define i32 @swap_mode(i32 %mode) nounwind {
  %old = alloca i32
  %new = alloca i32
  store i32 %mode, ptr %new
  call void @llvm.x86.sse.stmxcsr(ptr %old)
  call void @llvm.x86.sse.ldmxcsr(ptr %new)
  %before = load i32, ptr %old
  ret i32 %before
}
"""
_SWAP_FPCR = """
define i32 @swap_mode(i32 %mode) nounwind {
  %old = call i64 @llvm.aarch64.get.fpcr()
  %new = zext i32 %mode to i64
  call void @llvm.aarch64.set.fpcr(i64 %new)
  %before = trunc i64 %old to i32
  ret i32 %before
}
"""
# How to change the mode, and the mode that rounds to nearest, keeps subnormals and never traps.
_FLOAT_MODE = {
    "x86_64": (_SWAP_MXCSR, 0x1F80),
    "aarch64": (_SWAP_FPCR, 0),
    "arm64": (_SWAP_FPCR, 0),
}


class Module(NamedTuple):
    text: str
    quickly: bool = False  # whether to optimise it only a little
    vectorise: bool = False  # whether it is scalar code, in which to look for vectors


@dataclass(frozen=True)
class Target:
    """A kind of CPU, in LLVM's terms, and the width of the vectors to use on it."""

    triple: str
    cpu: str
    features: str
    vector_bits: int

    @classmethod
    @cache
    def host(cls) -> Self:
        features = llvm.get_host_cpu_features()
        # Without AVX-512, 256 bits are one AVX2 register or two NEON registers.
        bits = 512 if features.get("avx512f") else 256
        # Windows keeps its calling convention and stack probes, but in ELF files: in its own COFF,
        # LLVM's linker misreads a negative offset from a constant, and aborts.
        triple = llvm.get_process_triple().replace("-windows-msvc", "-windows-msvc-elf")
        return cls(triple, llvm.get_host_cpu_name(), features.flatten(), bits)

    @cached_property
    def _float_mode(self) -> tuple[str, int]:
        architecture = self.triple.split("-")[0]
        if architecture not in _FLOAT_MODE:
            raise SurefootError(f"Surefoot runs on x86-64 and arm64, not on {architecture}")
        return _FLOAT_MODE[architecture]

    @property
    def default_mode(self) -> int:
        return self._float_mode[1]

    @property
    def entry_module(self) -> Module:
        """It defines `swap_mode`, and `run` and `run_alone`, through which kernels are entered."""
        return Module(self._float_mode[0] + _ENTRY.format(default_mode=self.default_mode))

    def source(self, module: Module) -> str:
        """All that a module's machine code depends on, as a key for the cache."""
        options = f"{module.quickly}{' vectorised' * module.vectorise}"
        return f"{self} LLVM {llvm.llvm_version_info} {options}\n{module.text}"

    def compile(self, module: Module) -> bytes:
        """Optimise a module and return its object file."""
        return object_file(self.triple, self.cpu, self.features, *module)
