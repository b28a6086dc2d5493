"""Launches that read and write other element types than a kernel's, for a `Plan`."""

from array import array
from collections.abc import Sequence
from functools import cache
from typing import Any

from surefoot.compiler.cpu.linking import Code, compiling, link
from surefoot.compiler.cpu.plan import Placeholder, PlannedLaunch, address_of
from surefoot.compiler.cpu.target import Module, Target

# LLVM's type, and its conversions to a double and back.
_TYPES = {
    "float32": ("float", "fpext", "fptrunc"),
    "float64": ("double", "bitcast", "bitcast"),
    "int32": ("i32", "sitofp", "fptosi"),
}
# The slots are the lanes and the steps, and then each array's address and its two strides.
_FUNCTION = """
define preserve_nonecc void @function(ptr %slots, ptr %scratch, ptr %next, i64 %block, i64 %worlds)
    nounwind {{
entry:
{slots}
  %first = mul i64 %block, %slot0
  %past = add i64 %first, %slot0
  %end = call i64 @llvm.smin.i64(i64 %past, i64 %worlds)
  br label %rows
rows:
  %row = phi i64 [0, %entry], [%next_row, %row_done]
  %step = sitofp i64 %row to double
  br label %entries
entries:
  %world = phi i64 [%first, %rows], [%next_world, %entries]
{body}
  %next_world = add i64 %world, 1
  %has_world = icmp slt i64 %next_world, %end
  br i1 %has_world, label %entries, label %row_done
row_done:
  %next_row = add i64 %row, 1
  %has_row = icmp slt i64 %next_row, %slot1
  br i1 %has_row, label %rows, label %done
done:
  ret void
}}
"""
_SLOT = """  %slot{0}.at = getelementptr i64, ptr %slots, i64 {0}
  %slot{0} = load i64, ptr %slot{0}.at"""
_ADDRESS = """  %{0}.row = mul i64 %row, %slot{2}
  %{0}.world = mul i64 %world, %slot{3}
  %{0}.offset = add i64 %{0}.row, %{0}.world
  %{0}.address = add i64 %slot{1}, %{0}.offset
  %{0}.at = inttoptr i64 %{0}.address to ptr"""


def scalar_map(lanes: int, formula: str, result: Placeholder, **sources: Any) -> PlannedLaunch:
    """Compute one number for each step and world, in float64.

    Args:
        formula: LLVM instructions, which define `%result` from `%step` and the sources by name.
        result: (steps, worlds, 1) or (worlds, 1).
        sources: Likewise, or (1,) for a constant. They are placeholders or NumPy's arrays.
    """
    arrays = sources | {"result": result}
    code = _compiled(formula, tuple((name, each.dtype.name) for name, each in arrays.items()))
    slots, patches = array("q", (lanes, (1, *result.shape)[-3])), []
    for each in arrays.values():
        if isinstance(each, Placeholder):
            patches.append((len(slots), each.buffer))
        slots.extend((address_of(each), *(0, 0, *each.strides)[-3:-1]))
    return PlannedLaunch(code.address, slots, patches, 0, arrays)


@cache
def _compiled(formula: str, arrays: Sequence[tuple[str, str]]) -> Code:
    lines = []
    for number, (name, dtype) in enumerate(arrays):
        element, widen, narrow = _TYPES[dtype]
        lines.append(_ADDRESS.format(name, *range(2 + 3 * number, 5 + 3 * number)))
        if name == "result":
            lines += [formula, f"  %result.own = {narrow} double %result to {element}"]
            lines.append(f"  store {element} %result.own, ptr %result.at")
        else:
            lines.append(f"  %{name}.own = load {element}, ptr %{name}.at")
            lines.append(f"  %{name} = {widen} {element} %{name}.own to double")
    slots = "\n".join(map(_SLOT.format, range(2 + 3 * len(arrays))))
    with compiling:
        module = Module(_FUNCTION.format(slots=slots, body="\n".join(lines)), quickly=True)
        return link(Target.host(), [module])[0]
