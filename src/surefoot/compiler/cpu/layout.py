"""Lower a program to LLVM functions that run one block of worlds, each in a SIMD lane.

Scratch and kept buffers are arrays of vectors. Batch arrays stay in the caller's layout, and are
gathered and scattered. Rows that each lane picks are in `lookups.py` if they are narrow or of a
table, and else in `waterfall.py`. With one lane, all is scalar.
"""

from surefoot.compiler.codegen.addressing import Addressing
from surefoot.compiler.codegen.assembly import Assembly
from surefoot.compiler.codegen.linkage import Function, functions_of
from surefoot.compiler.codegen.lowering import lower_function
from surefoot.compiler.codegen.slots import Signature
from surefoot.compiler.cpu.lookups import Lookups
from surefoot.compiler.cpu.target import Module
from surefoot.compiler.cpu.waterfall import Waterfall
from surefoot.compiler.ir import ADJOINT, Access, Buffer, Kind, Precision, Program, Storage

INTERRUPT = 2**62  # as the number of the next block, this asks all threads to stop

# "no-builtins" keeps LLVM from turning loops into calls to the C library. With `preserve_nonecc` a
# function saves no registers for its caller, which has few in use.
_HEADER = """define preserve_nonecc {result} @function(
    ptr noalias readonly dereferenceable({size}) align 8 %slots,
    ptr noalias %scratch, ptr %next, i64 %block, i64 %worlds{parameters})
    nounwind "no-builtins"{attributes}
"""
# A longer function spills vectors, which is slow on a stack that is not aligned for them.
_MAX_UNALIGNED_LINES = 350


def lower(program: Program, lanes: int) -> tuple[list[Module], Signature]:
    """A module for each function, with the kernel's own first."""
    modules, signature = [], Signature(program.precision)
    for function in functions_of(program.body):
        memory = _Lanes(signature, lanes) if lanes > 1 else _OneLane(signature)
        result, parameters, body = lower_function(function, memory)
        size = 8 * max(1, signature.size - signature.starts[-1])
        realign = ' "stackrealign"' if body.count("\n") >= _MAX_UNALIGNED_LINES else ""
        head = _HEADER.format(result=result, size=size, parameters=parameters, attributes=realign)
        # An adjoint is long, and runs once where its function runs in every iteration.
        quickly = function.name.startswith(ADJOINT)
        modules.append(Module(head + body, quickly, vectorise=lanes == 1))
        signature.end_function()
    return modules, signature


class _Scalars(Assembly):
    def most(self, words: str) -> str:
        return self.emit(f"sext i32 {words} to i64")


class _Vectors(Assembly):
    def __init__(self, precision: Precision, lanes: int) -> None:
        self._lanes = lanes
        super().__init__(precision, "i64")

    def each(self, element: str) -> str:
        return f"<{self._lanes} x {element}>"

    def literal(self, element: str, value: object) -> str:
        return f"splat ({element} {value})"

    def splat(self, element: str, value: str) -> str:
        vector = self.each(element)
        first = self.emit(f"insertelement {vector} poison, {element} {value}, i64 0")
        order = f"{self.each('i32')} zeroinitializer"
        return self.emit(f"shufflevector {vector} {first}, {vector} poison, {order}")

    def any(self, mask: str) -> str:
        return self.emit(f"call i1 @llvm.vector.reduce.or({self.mask} {mask})")

    def most(self, words: str) -> str:
        greatest = self.emit(f"call i32 @llvm.vector.reduce.smax({self.each('i32')} {words})")
        return self.emit(f"sext i32 {greatest} to i64")

    def stores_under(self, mask: str) -> str:
        return mask


class _Block(Addressing):
    """What does not depend on the number of lanes."""

    def reach(self, callee: Function) -> tuple[str, str]:
        slot = self.signature.call(callee.number)
        own = self.out.emit(f"getelementptr i64, ptr %slots, i64 {self._slot(slot + 1)}")
        context = f"ptr {own}, ptr %scratch, ptr %next, i64 %block, i64 %worlds"
        return self._slot(slot, "ptr"), context

    def interrupted(self) -> str:
        following = self.out.emit("load atomic volatile i64, ptr %next monotonic, align 8")
        return self.out.emit(f"icmp sge i64 {following}, {INTERRUPT}")

    def _element(self, buffer: Buffer) -> str:
        if buffer.storage is Storage.TABLE and buffer.kind is Kind.REAL:
            return self.out.scalar
        return self.out.types[buffer.kind]

    def _stride(self, pointer: str, count: str | int, slot: int) -> str:
        distance = self.out.emit(f"mul i64 {count}, {self._slot(slot)}")
        return self.out.emit(f"getelementptr i8, ptr {pointer}, i64 {distance}")

    def _start_of(self, buffer: Buffer) -> str:
        slot = self.signature.first_slot(buffer)
        if buffer.storage is Storage.SCRATCH:
            return self._stride("%scratch", 1, slot)
        return self._slot(slot, "ptr")

    def _record_address(self, buffer: Buffer, position: list[str]) -> str:
        """In a batch array, that of world 0."""
        slot, base = self.signature.first_slot(buffer), self._start_of(buffer)
        if buffer.storage is Storage.BATCH:
            step, column = position
            return self._stride(self._stride(base, step, slot + 1), column, slot + 3)
        if buffer.storage is Storage.KEPT:
            base = self._stride(base, "%block", slot + 1)
        element = self._element(buffer)
        return self.out.emit(f"getelementptr inbounds {element}, ptr {base}, i64 {position[0]}")

    def _member_address(self, buffer: Buffer, record: str, offset: int) -> str:
        if buffer.storage is Storage.BATCH:
            return self._stride(record, offset, self.signature.first_slot(buffer) + 3)
        element = self._element(buffer)
        return self.out.emit(f"getelementptr inbounds {element}, ptr {record}, i64 {offset}")

    def _world_stride(self, buffer: Buffer) -> str:
        return self._slot(self.signature.first_slot(buffer) + 2)


class _OneLane(_Block):
    """Plain scalar code. A `when` is a branch, so no store has a mask, and no row is transposed."""

    def __init__(self, signature: Signature) -> None:
        super().__init__(_Scalars(signature.precision, "i64"), signature)

    def load(self, access: Access, position: list[str]) -> str:
        buffer, address = access.buffer, self._address(access, position)
        return self.out.emit(f"load {self._element(buffer)}, ptr {address}{self._aliasing(buffer)}")

    def store(self, access: Access, position: list[str], value: str, mask: str | None) -> None:
        buffer, address = access.buffer, self._address(access, position)
        self.out.lines.append(
            f"store {self._element(buffer)} {value}, ptr {address}{self._aliasing(buffer)}"
        )

    def gather(self, access: Access, position: str, mask: str | None) -> str:
        return self.load(access, [self._as_index(position)])

    def scatter(self, access: Access, position: str, value: str, mask: str | None) -> None:
        self.store(access, [self._as_index(position)], value, mask)

    def _as_index(self, word: str) -> str:
        return self.out.emit(f"zext i32 {word} to i64")

    def _record_address(self, buffer: Buffer, position: list[str]) -> str:
        first = super()._record_address(buffer, position)
        if buffer.storage is not Storage.BATCH:
            return first
        return self._stride(first, "%block", self.signature.first_slot(buffer) + 2)


class _Lanes(_Block):
    def __init__(self, signature: Signature, lanes: int) -> None:
        super().__init__(_Vectors(signature.precision, lanes), signature)
        self._worlds = self._world_numbers(lanes)
        # LLVM would fuse a select and a store into AVX2's masked store, which is slow on AMD.
        self._avoids_masked_stores = lanes * signature.precision.bits < 512
        self._lookups = Lookups(self.out, lanes, self._start_of, self._aliasing)
        self._waterfall = Waterfall(
            self.out, lanes, self._start_of, self._aliasing, self._store_under
        )

    def _world_numbers(self, lanes: int) -> str:
        """Lanes past the last world repeat it: they read what it reads and write what it writes."""
        out, numbers = self.out, self.out.each("i64")
        first = out.splat("i64", out.emit(f"mul i64 %block, {lanes}"))
        places = ", ".join(f"i64 {lane}" for lane in range(lanes))
        own = out.emit(f"add {numbers} {first}, <{places}>")
        last = out.splat("i64", out.emit("sub i64 %worlds, 1"))
        exists = out.emit(f"icmp slt {numbers} {own}, {last}")
        return out.emit(f"select {out.mask} {exists}, {numbers} {own}, {numbers} {last}")

    def load(self, access: Access, position: list[str]) -> str:
        out, buffer = self.out, access.buffer
        if buffer.by_world and self._is_transposed(buffer):
            return self._lookups.load(access, position[0], is_shared=True)
        self._waterfall.close(buffer)
        address = self._address(access, position)
        if buffer.storage is Storage.BATCH:
            return self._load_batch(buffer, address)
        element = self._element(buffer)
        value = out.emit(f"load {element}, ptr {address}{self._aliasing(buffer)}")
        return out.splat(element, value) if element == out.scalar else value

    def store(self, access: Access, position: list[str], value: str, mask: str | None) -> None:
        out, buffer = self.out, access.buffer
        if buffer.by_world and self._is_transposed(buffer):
            self._lookups.store(access, position[0], value, mask, is_shared=True)
            return
        self._waterfall.close(buffer)
        address = self._address(access, position)
        if buffer.storage is Storage.BATCH:
            pointers = f"{out.each('ptr')} {self._lane_addresses(buffer, address)}"
            lanes = f"{out.mask} {mask or 'splat (i1 true)'}"
            out.lines.append(
                f"call void @llvm.masked.scatter({out.real} {value}, {pointers}, {lanes})"
            )
            return
        self._store_under(buffer, address, value, mask)

    def _is_transposed(self, buffer: Buffer) -> bool:
        """Or else it takes a waterfall loop, which gains less where masked stores are slow."""
        narrowest = 10 if self._avoids_masked_stores else 5
        return buffer.storage is Storage.TABLE or (buffer.by_world and buffer.width < narrowest)

    def _store_under(self, buffer: Buffer, address: str, value: str, mask: str | None) -> None:
        out, element = self.out, self._element(buffer)
        if mask is not None and buffer.kind is not Kind.INDEX:
            old = out.emit(f"load {element}, ptr {address}{self._aliasing(buffer)}")
            if self._avoids_masked_stores and buffer.storage is not Storage.LOCAL:
                old = out.emit(f"call {element} @llvm.arithmetic.fence({element} {old})")
            value = out.emit(f"select {out.mask} {mask}, {element} {value}, {element} {old}")
        out.lines.append(f"store {element} {value}, ptr {address}{self._aliasing(buffer)}")

    def gather(self, access: Access, position: str, mask: str | None) -> str:
        if self._is_transposed(access.buffer):
            return self._lookups.load(access, position, is_shared=False)
        return self._waterfall.load(access, position, mask)

    def scatter(self, access: Access, position: str, value: str, mask: str | None) -> None:
        if self._is_transposed(access.buffer):
            self._lookups.store(access, position, value, mask, is_shared=False)
        else:
            self._waterfall.store(access, position, value, mask)

    def settle(self) -> None:
        self._lookups.settle()
        self._waterfall.settle()

    def _lane_addresses(self, buffer: Buffer, address: str) -> str:
        out, numbers = self.out, self.out.each("i64")
        stride = out.splat("i64", self._world_stride(buffer))
        distances = out.emit(f"mul {numbers} {self._worlds}, {stride}")
        return out.emit(f"getelementptr i8, ptr {address}, {numbers} {distances}")

    def _load_batch(self, buffer: Buffer, address: str) -> str:
        """A gather is slow, so an array that all worlds share is read with one load."""
        out = self.out
        shared, separate, end = out.labels(3)
        is_shared = out.emit(f"icmp eq i64 {self._world_stride(buffer)}, 0")
        out.lines.append(f"br i1 {is_shared}, label %{shared}, label %{separate}\n{shared}:")
        same = out.splat(out.scalar, out.emit(f"load {out.scalar}, ptr {address}"))
        out.lines.append(f"br label %{end}\n{separate}:")
        pointers = f"{out.each('ptr')} {self._lane_addresses(buffer, address)}"
        operands = f"{pointers}, {out.mask} splat (i1 true), {out.real} poison"
        each = out.emit(f"call {out.real} @llvm.masked.gather({operands})")
        out.lines.append(f"br label %{end}\n{end}:")
        return out.emit(f"phi {out.real} [{same}, %{shared}], [{each}, %{separate}]")
