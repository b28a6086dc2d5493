"""Turn a block function into machine code for one kind of CPU, and load that code."""

import ctypes
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import llvmlite.binding as llvm

from surefoot.errors import SurefootError

# Threads take blocks from a shared counter until none is left. Around the work, the kernel puts
# the floating-point unit into its IEEE default, whatever the host program has set.
_ENTRY = """
define void @run(ptr %slots, ptr %scratch, ptr %next, i64 %blocks, i64 %worlds) nounwind {{
  {enter}
  br label %take
take:
  %block = atomicrmw add ptr %next, i64 1 monotonic
  %exists = icmp slt i64 %block, %blocks
  br i1 %exists, label %work, label %done
work:
  call void @block(ptr %slots, ptr %scratch, i64 %block, i64 %worlds)
  br label %take
done:
  {leave}
  ret void
}}
"""
_X86_MODE = {
    "enter": """%saved = alloca i32
  %default = alloca i32
  store i32 8064, ptr %default
  call void @llvm.x86.sse.stmxcsr(ptr %saved)
  call void @llvm.x86.sse.ldmxcsr(ptr %default)""",
    "leave": "call void @llvm.x86.sse.ldmxcsr(ptr %saved)",
}
_ARM_MODE = {
    "enter": """%saved = call i64 @llvm.aarch64.get.fpcr()
  call void @llvm.aarch64.set.fpcr(i64 0)""",
    "leave": "call void @llvm.aarch64.set.fpcr(i64 %saved)",
}
_FLOAT_MODE = {"x86_64": _X86_MODE, "aarch64": _ARM_MODE, "arm64": _ARM_MODE}
_ENTRY_TYPE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 2)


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
        return cls(llvm.get_process_triple(), llvm.get_host_cpu_name(), features.flatten(), bits)

    def module_text(self, block_function: str) -> str:
        """The whole module, headed by all else that its machine code depends on."""
        architecture = self.triple.split("-")[0]
        if architecture not in _FLOAT_MODE:
            raise SurefootError(f"Surefoot runs on x86-64 and arm64, not on {architecture}")
        header = f"; {self} LLVM {llvm.llvm_version_info}\n"
        return header + _ENTRY.format(**_FLOAT_MODE[architecture]) + block_function

    def compile(self, module_text: str) -> bytes:
        """Optimise a module and return its object file."""
        _initialise()
        machine = llvm.Target.from_triple(self.triple).create_target_machine(
            cpu=self.cpu, features=self.features, opt=2, reloc="pic", codemodel="small", jit=True
        )
        module = llvm.parse_assembly(module_text, llvm.create_context())
        module.triple, module.data_layout = self.triple, str(machine.target_data)
        module.verify()
        options = llvm.create_pipeline_tuning_options(speed_level=1)
        options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
        builder = llvm.create_pass_builder(machine, options)
        builder.getModulePassManager().run(module, builder)
        return bytes(machine.emit_object(module))


@cache
def _initialise() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


@cache
def _linker() -> Any:
    _initialise()
    return llvm.create_lljit_compiler()


_library_numbers = itertools.count()


def load(object_file: bytes) -> Callable[[int, int, int, int, int], None]:
    """Link an object file into this process. Its entry point runs without the GIL."""
    builder = llvm.JITLibraryBuilder().add_object_img(object_file).add_current_process()
    library = builder.export_symbol("run").link(_linker(), f"kernel{next(_library_numbers)}")
    entry = _ENTRY_TYPE(library["run"])
    entry.library = library  # type: ignore[attr-defined]  # the code is unloaded with the library
    return entry
