"""Lower a program to an LLVM kernel in which each thread runs one world at a time.

A world is a block of its own: it has its own indices, and branches by itself. Scratch and kept
buffers interleave the 32 threads of a warp, so threads at the same element make one transaction.
Scratch records are interleaved in cells of up to 16 bytes; see `packing.py`.
"""

import math
from collections.abc import Sequence

from surefoot.compiler.codegen.addressing import Addressing
from surefoot.compiler.codegen.assembly import Assembly
from surefoot.compiler.codegen.linkage import Function
from surefoot.compiler.codegen.lowering import lower_function
from surefoot.compiler.codegen.slots import Signature
from surefoot.compiler.cuda.members import by_members
from surefoot.compiler.cuda.packing import Place, pack
from surefoot.compiler.cuda.schedule import loads_first
from surefoot.compiler.ir import Access, Buffer, Kind, Node, Program, Storage, inlined

WARP = 32
# The launcher sets these arguments. The scratch memory is `warp_bytes` for each warp of the grid.
WORLDS, SCRATCH, WARP_BYTES = "launch.worlds", "launch.scratch", "launch.warp_bytes"
# Left to itself the assembler takes fewer, and gets them by delaying the loads again.
_REGISTERS = 128
_GLOBAL = "ptr addrspace(1)"

# Each CUDA block is one warp. A thread takes every world that is its own modulo the grid's size.
_KERNEL = """
define ptx_kernel void @run(ptr byval([{size} x i64]) align 8 %slots)
    "nvvm.maxnreg"="{registers}" nounwind "no-builtins" {{
start:
  %lane32 = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %warp32 = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %warps32 = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  %lane = zext i32 %lane32 to i64
  %warp = zext i32 %warp32 to i64
  %warps = zext i32 %warps32 to i64
  %worlds_slot = getelementptr inbounds i64, ptr %slots, i64 {worlds}
  %worlds = load i64, ptr %worlds_slot
  br label %take
take:
  %block = phi i64 [%warp, %start], [%following, %work]
  %first = mul i64 %block, {warp}
  %world = add i64 %first, %lane
  %exists = icmp slt i64 %world, %worlds
  br i1 %exists, label %work, label %done
work:
  call void @world(ptr %slots, i64 %warp, i64 %lane, i64 %block, i64 %world)
  %following = add i64 %block, %warps
  br label %take
done:
  ret void
}}

define internal void @world(
    ptr noalias readonly dereferenceable({bytes}) align 8 %slots,
    i64 %warp, i64 %lane, i64 %block, i64 %world)
    alwaysinline nounwind "no-builtins"
"""


def lower(program: Program) -> tuple[str, Signature]:
    # A GPU's registers hold 32 bits, so a wider index would cost two of them and two instructions.
    assembly, signature = Assembly(program.precision, index="i32"), Signature(program.precision)
    nodes, irregular = by_members(program.body)
    threads = _Threads(assembly, signature, pack(nodes, irregular, program.precision))
    *_, body = lower_function(Function(nodes), threads)
    worlds = signature.argument(WORLDS)
    size = signature.size
    head = _KERNEL.format(size=size, bytes=8 * size, worlds=worlds, warp=WARP, registers=_REGISTERS)
    return head + body, signature


class _Threads(Addressing):
    def __init__(
        self, assembly: Assembly, signature: Signature, places: dict[Buffer, dict[int, Place]]
    ) -> None:
        super().__init__(assembly, signature)
        self._places = places
        base = self._slot(self.signature.argument(SCRATCH), _GLOBAL)
        own = self._stride(base, "%warp", self.signature.argument(WARP_BYTES))
        self._scratch = {  # by the size of a cell
            size: self._advance(own, f"[{size} x {assembly.scalar}]", "%lane") for size in (1, 2, 4)
        }

    def load(self, access: Access, position: list[str]) -> str:
        buffer, address = access.buffer, self._pointer(access, position)
        constant = ", !invariant.load !{}" if buffer.storage is Storage.TABLE else ""
        notes = self._member_aliasing(access) + constant
        return self.out.emit(f"load {self.out.types[buffer.kind]}, {address}{notes}")

    def store(self, access: Access, position: list[str], value: str, mask: str | None) -> None:
        buffer = access.buffer
        if buffer in self._places and access.offset not in self._places[buffer]:
            return  # nothing loads this member
        address, notes = self._pointer(access, position), self._member_aliasing(access)
        self.out.lines.append(f"store {self.out.types[buffer.kind]} {value}, {address}{notes}")

    def order(self, body: Sequence[Node]) -> Sequence[Node]:
        return loads_first(inlined(body), self._memory_of)

    def interrupted(self) -> str:
        return "false"  # the caller keeps its launches short instead

    def _memory_of(self, access: Access) -> object:
        """Accesses never overlap if this differs. The caller may bind one array under two names."""
        buffer = access.buffer
        if buffer.storage is Storage.BATCH:
            return None
        return (buffer, access.offset) if buffer in self._places else buffer.name or buffer

    def _member_aliasing(self, access: Access) -> str:
        return "" if (memory := self._memory_of(access)) is None else self._alias_tag(memory)

    def _pointer(self, access: Access, position: list[str]) -> str:
        if (buffer := access.buffer) in self._places:
            return self._in_cell(buffer, position[0], self._places[buffer][access.offset])
        space = "ptr" if buffer.storage is Storage.LOCAL else _GLOBAL
        return f"{space} {self._address(access, position)}"

    def _in_cell(self, buffer: Buffer, position: str, place: Place) -> str:
        """LLVM joins the accesses to a cell, because it is told their alignment."""
        if (key := (buffer, position, place.size)) not in self.known:
            self.known[key] = self._scratch_row(buffer, position, place.size)
        offset = place.start * WARP + place.within
        alignment = math.gcd(place.size, place.within) * self.out.precision.dtype.itemsize
        address = self._advance(self.known[key], self.out.scalar, offset)
        return f"{_GLOBAL} {address}, align {alignment}"

    def _scratch_row(self, buffer: Buffer, position: str, size: int = 1) -> str:
        # Added before it is widened, so that no buffer's own address takes up two registers.
        start = self._slot(self.signature.first_slot(buffer), "i32")
        row = self._wide(self.out.emit(f"add i32 {start}, {position}"))
        return self._advance(self._scratch[size], self._pitch(buffer), row)

    def _pitch(self, buffer: Buffer) -> str:
        """The type whose size is the distance between two elements of a world."""
        element = self._element(buffer)
        return element if buffer.storage is Storage.TABLE else f"[{WARP} x {element}]"

    def _element(self, buffer: Buffer) -> str:
        """In scratch memory an index takes the room of a real."""
        is_wide = buffer.kind is Kind.INDEX and buffer.storage is not Storage.SCRATCH
        return "i64" if is_wide else self.out.scalar

    def _advance(self, pointer: str, element: str, count: str | int) -> str:
        return self.out.emit(f"getelementptr inbounds {element}, {_GLOBAL} {pointer}, i64 {count}")

    def _stride(self, pointer: str, count: str | int, slot: int) -> str:
        distance = self.out.emit(f"mul i64 {count}, {self._slot(slot)}")
        return self.out.emit(f"getelementptr i8, {_GLOBAL} {pointer}, i64 {distance}")

    def _wide(self, index: str) -> str:
        return self.out.emit(f"sext i32 {index} to i64")

    def _record_address(self, buffer: Buffer, position: list[str]) -> str:
        if buffer.storage is Storage.SCRATCH:
            return self._scratch_row(buffer, position[0])
        slot = self.signature.first_slot(buffer)
        base = self._slot(slot, _GLOBAL)
        if buffer.storage is Storage.BATCH:
            step, column = map(self._wide, position)
            row = self._stride(self._stride(base, step, slot + 1), "%world", slot + 2)
            return self._stride(row, column, slot + 3)
        if buffer.storage is Storage.KEPT:
            block = self._stride(base, "%block", slot + 1)
            base = self._advance(block, self._element(buffer), "%lane")
        return self._advance(base, self._pitch(buffer), self._wide(position[0]))

    def _member_address(self, buffer: Buffer, record: str, offset: int) -> str:
        if buffer.storage is Storage.BATCH:
            return self._stride(record, offset, self.signature.first_slot(buffer) + 3)
        return self._advance(record, self._pitch(buffer), offset)
