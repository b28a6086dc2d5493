"""Load a kernel's functions into this process, and compile those that no cache holds."""

import ctypes
import functools
import itertools
from collections.abc import Mapping
from typing import Any
from weakref import WeakValueDictionary

import llvmlite.binding as llvm

from surefoot.compiler import cache
from surefoot.compiler.codegen.linkage import Function
from surefoot.compiler.codegen.passes import initialise
from surefoot.compiler.cpu.target import Target
from surefoot.compiler.cpu.workers import Module, compile_all
from surefoot.compiler.ir import ADJOINT

_library_numbers = itertools.count()


@functools.cache
def _linker() -> Any:
    initialise()
    # The older linker maps code and constants separately, and aborts if they land 2 GB apart.
    return llvm.create_lljit_compiler(use_jit_link=True)


class Code:
    """A symbol of an object file, which stays loaded for as long as this lives."""

    def __init__(self, object_file: bytes, symbol: str = "function") -> None:
        builder = llvm.JITLibraryBuilder().add_object_img(object_file).add_current_process()
        name = f"kernel{next(_library_numbers)}"
        self._library = builder.export_symbol(symbol).link(_linker(), name)
        self.address: int = self._library[symbol]


_loaded: WeakValueDictionary[Module, Code] = WeakValueDictionary()


def link(target: Target, texts: Mapping[Function, str]) -> dict[Function, Code]:
    modules = {function: module_of(target, function, text) for function, text in texts.items()}
    found, missing = {}, []
    for module in dict.fromkeys(modules.values()):
        if code := _loaded.get(module):
            found[module] = code
        elif object_file := cache.read(module.text):
            found[module] = _loaded[module] = Code(object_file)
        else:
            missing.append(module)
    for module, object_file in compile_all(target, missing):
        cache.write(module.text, object_file)
        found[module] = _loaded[module] = Code(object_file)
    return {function: found[module] for function, module in modules.items()}


def module_of(target: Target, function: Function, text: str) -> Module:
    # An adjoint is long, and runs once where the function itself runs in every iteration.
    quickly = function.name.startswith(ADJOINT)
    return Module(f"{target.header}; quickly: {quickly}\n{text}", quickly)


@functools.cache
def _entry(symbol: str) -> Code:
    target = Target.host()
    return Code(cache.cached(target.entry_module, target.compile), symbol)


def entry_point(symbol: str) -> int:
    """The address of a function of `Target.entry_module`."""
    return _entry(symbol).address


@functools.cache
def entry() -> Any:
    """`run`, which releases the GIL."""
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, *[ctypes.c_int64] * 2)(entry_point("run"))
