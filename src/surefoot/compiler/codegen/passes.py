"""Optimise LLVM text. No pass may change how anything rounds, since nothing has fast-math flags."""

from functools import cache
from typing import Any

import llvmlite.binding as llvm


@cache
def initialise() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


def optimised(module_text: str, triple: str, machine: Any, *, quickly: bool = False) -> Any:
    """`quickly` takes half the time, for code with the same bits that is up to a fifth slower."""
    module = llvm.parse_assembly(module_text, llvm.create_context())
    module.triple, module.data_layout = triple, str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    builder = llvm.create_pass_builder(machine, options)
    if quickly:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
    else:
        passes = builder.getModulePassManager()
    passes.run(module, builder)
    return module
