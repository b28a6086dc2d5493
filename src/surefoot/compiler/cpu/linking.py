"""Load a kernel's functions into this process, and compile those that no cache holds."""

import functools
import itertools
import os
import sys
import threading
from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import llvmlite.binding as llvm

from surefoot.compiler import cache
from surefoot.compiler.codegen.passes import initialise
from surefoot.compiler.cpu.target import Module, Target
from surefoot.compiler.cpu.workers import compile_all

_library_numbers = itertools.count()

compiling = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit LLVM halfway through a compilation
    os.register_at_fork(
        before=compiling.acquire,
        after_in_parent=compiling.release,
        after_in_child=compiling.release,
    )


@functools.cache
def _orc() -> Any:
    # Its older linker maps code and constants separately, and aborts if they land 2 GB apart.
    return llvm.create_lljit_compiler(use_jit_link=True)


def load_with_jitlink(object_file: bytes, symbol: str) -> tuple[object, int]:
    """What keeps the file loaded, and the symbol's address."""
    builder = llvm.JITLibraryBuilder().add_object_img(object_file).add_current_process()
    library = builder.export_symbol(symbol).link(_orc(), f"kernel{next(_library_numbers)}")
    return library, library[symbol]


def load_with_mcjit(object_file: bytes, symbol: str) -> tuple[object, int]:
    """Likewise, for Windows, where llvmlite has no JITLink."""
    machine = llvm.Target.from_triple(Target.host().triple).create_target_machine()
    empty = llvm.parse_assembly("")  # an engine cannot be made without a module
    # llvmlite's memory manager maps code and constants in one piece, within reach of each other.
    engine = llvm.create_mcjit_compiler(empty, machine, use_lmm=True)
    engine.remove_module(empty)  # compiling it would take five times as long as the rest
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
    engine.finalize_object()
    return engine, engine.get_function_address(symbol)


_load = load_with_mcjit if sys.platform == "win32" else load_with_jitlink


class Code:
    """A symbol of an object file, which stays loaded for as long as this lives."""

    def __init__(self, object_file: bytes, symbol: str = "function") -> None:
        initialise()
        self._library, self.address = _load(object_file, symbol)


_loaded: WeakValueDictionary[str, Code] = WeakValueDictionary()  # by their names in the cache


def object_files(target: Target, modules: Iterable[Module]) -> dict[Module, bytes]:
    """From the cache, to which those that it lacks are added."""
    found = {module: cache.read(target.source(module)) for module in modules}
    for module, code in compile_all(target, [module for module in found if not found[module]]):
        cache.write(target.source(module), code)
        found[module] = code
    return found


def link(target: Target, modules: Sequence[Module]) -> list[Code]:
    names = {module: cache.name_of(target.source(module)) for module in modules}
    found = {module: code for module, name in names.items() if (code := _loaded.get(name))}
    for module, file in object_files(target, names.keys() - found.keys()).items():
        found[module] = _loaded[names[module]] = Code(file)
    return [found[module] for module in modules]


_entries: dict[str, Code] = {}  # never unloaded, since callers keep only the address


def entry_address(symbol: str) -> int:
    """Of a function of `Target.entry_module`."""
    with compiling:
        if symbol not in _entries:
            (code,) = object_files(target := Target.host(), [target.entry_module]).values()
            _entries[symbol] = Code(code, symbol)
        return _entries[symbol].address
