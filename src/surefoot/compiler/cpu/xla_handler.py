"""The native function through which XLA runs a `Plan`: a handler of its foreign function interface.

It is the LLVM text in `xla_handler.ll`, since there may be no C compiler. The structures are those
of jaxlib's `xla/ffi/api/c_api.h`. A call has one attribute, the address of an `Entry`.

The calling thread and some of XLA's pool take blocks from a counter. No thread waits for another,
which could deadlock the pool: if blocks are still running when the caller has none left, it hands
XLA a future, and the thread that ends the last block completes it.
"""

import ctypes
import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from surefoot.compiler.cpu.linking import Code, compiling, entry_address, object_files
from surefoot.compiler.cpu.plan import ALIGNMENT, FIRST_ARRAY, PER_THREAD, PlanRecord
from surefoot.compiler.cpu.target import Module, Target

# Takes the addresses of a call's arrays. Returns null, or the text of an error.
Fallback = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.POINTER(ctypes.c_void_p))
_MAX_SPARE_BYTES = 2**26  # a run that needs more frees its memory


class Entry(ctypes.Structure):
    """The plan may be replaced at any time. The fallback does a call on which it gave up."""

    _fields_ = (("plan", ctypes.c_void_p), ("fallback", Fallback), ("swap_mode", ctypes.c_void_p))

    @staticmethod
    def of(fallback: Any) -> "Entry":
        return Entry(None, fallback, entry_address("swap_mode"))


# `holders` counts the threads that may still touch the job, and `pending` the blocks that have not
# ended, with one more for the caller.
_JOB = "holders pending next seats blocks api entry plan memory start future buffers"
_OFFSETS = {  # of each structure's fields, in bytes
    "job": {name: 8 * number for number, name in enumerate(_JOB.split())},
    "plan": {name: getattr(PlanRecord, name).offset for name, *_ in PlanRecord._fields_},
    "entry": {name: getattr(Entry, name).offset for name, *_ in Entry._fields_},
    "launch": {"code": 0, "first_slot": 8, "optional": 16},
    "patch": {"slot": 0, "buffer": 8},
    "frame": {"extension": 8, "api": 16, "context": 24, "argument_count": 56, "arguments": 72},
    "extension": {"type": 8, "metadata": 24},
    "metadata": {"major": 24, "minor": 28, "traits": 32},
    "array": {"data": 24},
    "scalar": {"value": 8},
}
_OFFSETS["frame"] |= {"result_count": 96, "results": 112, "attributes": 160, "future": 168}
_FIRST_FUNCTION = 48  # of the API

_LOOP_START = r"""  br label %\1.before
\1.before:
  br label %\1.test
\1.test:
  %\1 = phi i64 [0, %\1.before], [%\1.next, %\1.last]
  %\1.exists = icmp slt i64 %\1, \2
  br i1 %\1.exists, label %\1.body, label %\1.after
\1.body:"""
_LOOP_END = r"""  br label %\1.last
\1.last:
  %\1.next = add i64 %\1, 1
  br label %\1.test
\1.after:"""


class Handler(NamedTuple):
    code: Code  # of the handler itself
    free_spare: Any  # takes a reference to a plan's record, and None


@cache  # and so never unloaded, since XLA keeps only the address
def handler(include_folder: str) -> Handler:
    """For the XLA whose headers are in this folder."""
    header = (Path(include_folder) / "xla/ffi/api/c_api.h").read_text("utf-8")
    module = Module(_source(header))
    with compiling:
        file = object_files(Target.host(), [module])[module]
        handle, replace = Code(file, "handle"), Code(file, "replace_spare")
    free_spare: Any = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(replace.address)
    free_spare.code = replace
    return Handler(handle, free_spare)


def _source(header: str) -> str:
    """Expand the constants, the fields and the loops of the handler's text."""
    constants = dict(re.findall(r"#define XLA_FFI_API_(MAJOR|MINOR) (\d+)", header))
    constants |= {"ALIGNMENT": ALIGNMENT, "FIRST_ARRAY": FIRST_ARRAY, "PER_THREAD": PER_THREAD}
    constants |= {"JOB_BYTES": _OFFSETS["job"]["buffers"], "MAX_SPARE_BYTES": _MAX_SPARE_BYTES}
    constants["DEFAULT_MODE"] = Target.host().default_mode
    functions = re.findall(r"_XLA_FFI_API_STRUCT_FIELD\(XLA_FFI_(\w+)\);", header)
    offsets = _OFFSETS | {"api": {n: _FIRST_FUNCTION + 8 * k for k, n in enumerate(functions)}}

    text = re.sub(r"(?m)^;.*\n", "", Path(__file__).with_suffix(".ll").read_text("utf-8"))
    text = re.sub(r"\$([A-Z_]+)", lambda name: str(constants[name[1]]), text)
    text = re.sub(r"= (\w+) (%\w+)=>", r"= load \1, ptr \2->", text)
    text = re.sub(r"  end %(\w+)", _LOOP_END, re.sub(r"  for %(\w+) in (%\w+)", _LOOP_START, text))
    lines: list[str] = []
    for line in text.splitlines():
        for owner, field in re.findall(r"%(\w+)->(\w+)", line):
            name, offset = f"%{owner}.{field}.{len(lines)}", offsets[owner][field]
            lines.append(f"  {name} = getelementptr i8, ptr %{owner}, i64 {offset}")
            line = line.replace(f"%{owner}->{field}", name)
        lines.append(line)
    return "\n".join(lines)
