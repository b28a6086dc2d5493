"""Optimise LLVM text, and generate code for it. No pass may change how anything rounds.

`cpu/workers.py` also runs this file as a program, so it imports nothing else of Surefoot.
"""

import pickle
import sys
from functools import cache
from typing import Any

import llvmlite.binding as llvm

# MCJIT keeps the addresses of imported functions, such as the stack probe, in writable memory. It
# reserves a page of that only for a module that has a variable, and aborts without one.
_ROOM_FOR_IMPORTS = "\n@room_for_imports = global i8 0"


@cache
def initialise() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


def optimised(
    module_text: str, triple: str, machine: Any, *, quickly: bool = False, vectorise: bool = False
) -> Any:
    """`quickly` saves a third of the time, for code with the same bits that is a little slower.

    `vectorise` packs like operations of scalar code into vectors, and takes half as long again.
    """
    if "-windows-" in triple:
        module_text += _ROOM_FOR_IMPORTS
    module = llvm.parse_assembly(module_text, llvm.create_context())
    module.triple, module.data_layout = triple, str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2 if vectorise else 1)
    options.loop_unrolling = options.loop_vectorization = False
    options.slp_vectorization = vectorise
    builder = llvm.create_pass_builder(machine, options)
    if quickly:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
    else:
        passes = builder.getModulePassManager()
    passes.run(module, builder)
    return module


def object_file(
    triple: str, cpu: str, features: str, module_text: str, quickly: bool, vectorise: bool
) -> bytes:
    initialise()
    machine = llvm.Target.from_triple(triple).create_target_machine(
        cpu=cpu, features=features, opt=2, reloc="pic", codemodel="small", jit=True
    )
    module = optimised(module_text, triple, machine, quickly=quickly, vectorise=vectorise)
    return bytes(machine.emit_object(module))


if __name__ == "__main__":
    while True:  # until the input ends
        pickle.dump(object_file(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.flush()
