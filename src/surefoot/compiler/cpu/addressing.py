"""Lower loads and stores, and decide where the caller must put each address and stride.

Scratch and kept buffers are arrays of vectors, one lane to a world. Batch arrays stay in the
caller's layout, and are gathered and scattered.
"""

from dataclasses import dataclass, field

from surefoot.compiler.cpu.assembly import Assembly
from surefoot.compiler.ir import Access, Buffer, Kind, Storage

# How many strides, in bytes, follow an array's address: by block; by step, world and column.
STRIDES = {Storage.TABLE: 0, Storage.KEPT: 1, Storage.BATCH: 3}


@dataclass
class Signature:
    """What goes where in `slots`, the array of 64-bit integers that a kernel takes."""

    size: int = 0
    arguments: dict[str, int] = field(default_factory=dict)
    arrays: dict[str, tuple[Buffer, int]] = field(default_factory=dict)
    scratch: dict[Buffer, int] = field(default_factory=dict)  # holds an offset in bytes

    def reserve(self, count: int = 1) -> int:
        self.size += count
        return self.size - count


class Addressing:
    def __init__(self, assembly: Assembly) -> None:
        self.signature = Signature()
        self.known: dict[tuple[object, ...], str] = {}  # record addresses that are in scope
        self._out = assembly
        self._locals: dict[tuple[Buffer, int], str] = {}
        self._alias_classes: dict[object, int] = {}
        self._worlds = self._world_numbers()

    def _world_numbers(self) -> str:
        """Lanes past the last world repeat it: they read what it reads and write what it writes."""
        out, numbers = self._out, self._out.vector("i64")
        first = out.splat("i64", out.emit(f"mul i64 %block, {out.lanes}"))
        lanes = ", ".join(f"i64 {lane}" for lane in range(out.lanes))
        own = out.emit(f"add {numbers} {first}, <{lanes}>")
        last = out.splat("i64", out.emit("sub i64 %worlds, 1"))
        exists = out.emit(f"icmp slt {numbers} {own}, {last}")
        return out.emit(f"select {out.mask} {exists}, {numbers} {own}, {numbers} {last}")

    def argument(self, name: str) -> str:
        if name not in self.signature.arguments:
            self.signature.arguments[name] = self.signature.reserve()
        return self._slot(self.signature.arguments[name])

    def load(self, access: Access, position: list[str]) -> str:
        out, buffer = self._out, access.buffer
        address = self._address(access, position)
        if buffer.storage is Storage.BATCH:
            return self._gather(buffer, address)
        element = self._element(buffer)
        value = out.emit(f"load {element}, ptr {address}{self._aliasing(buffer)}")
        return out.splat(element, value) if element == out.scalar else value

    def store(self, access: Access, position: list[str], value: str, mask: str | None) -> None:
        out, buffer = self._out, access.buffer
        if buffer.storage is Storage.TABLE:
            raise TypeError(f"table {buffer.name!r} is read-only")
        address = self._address(access, position)
        if buffer.storage is Storage.BATCH:
            pointers = f"{out.vector('ptr')} {self._lane_addresses(buffer, address)}"
            lanes = f"{out.mask} {mask or 'splat (i1 true)'}"
            out.lines.append(
                f"call void @llvm.masked.scatter({out.real} {value}, {pointers}, {lanes})"
            )
            return
        element = self._element(buffer)
        if mask is not None and buffer.kind is not Kind.INDEX:
            old = self.load(access, position)
            value = out.emit(f"select {out.mask} {mask}, {element} {value}, {element} {old}")
        out.lines.append(f"store {element} {value}, ptr {address}{self._aliasing(buffer)}")

    def metadata(self) -> list[str]:
        """Tell LLVM that no two buffers overlap, by giving each a type of its own."""
        lines = ['!0 = !{!"buffers"}']
        for tag in self._alias_classes.values():
            lines.append(f'!{tag - 1} = !{{!"{tag}", !0, i64 0}}')
            lines.append(f"!{tag} = !{{!{tag - 1}, !{tag - 1}, i64 0}}")
        return lines

    def _aliasing(self, buffer: Buffer) -> str:
        classes = self._alias_classes
        return f", !tbaa !{classes.setdefault(buffer.name or buffer, 2 * len(classes) + 2)}"

    def _element(self, buffer: Buffer) -> str:
        if buffer.storage is Storage.TABLE and buffer.kind is Kind.REAL:
            return self._out.scalar
        return self._out.types[buffer.kind]

    def _slot(self, slot: int, content: str = "i64") -> str:
        address = self._out.emit(f"getelementptr inbounds i64, ptr %slots, i64 {slot}")
        return self._out.emit(f"load {content}, ptr {address}")

    def _first_slot(self, buffer: Buffer) -> int:
        signature = self.signature
        if buffer.storage is Storage.SCRATCH:
            if buffer not in signature.scratch:
                signature.scratch[buffer] = signature.reserve()
            return signature.scratch[buffer]
        if buffer.name not in signature.arrays:
            signature.arrays[buffer.name] = buffer, signature.reserve(1 + STRIDES[buffer.storage])
        return signature.arrays[buffer.name][1]

    def _stride(self, pointer: str, count: str | int, slot: int) -> str:
        distance = self._out.emit(f"mul i64 {count}, {self._slot(slot)}")
        return self._out.emit(f"getelementptr i8, ptr {pointer}, i64 {distance}")

    def _address(self, access: Access, position: list[str]) -> str:
        """The address of an element; in a batch array, that of world 0."""
        out, (buffer, offset, _) = self._out, access
        element = self._element(buffer)
        if buffer.storage is Storage.LOCAL:
            if (buffer, offset) not in self._locals:
                address = out.emit(f"alloca {element}", at_entry=True)
                out.entry.append(f"store {element} zeroinitializer, ptr {address}")
                self._locals[buffer, offset] = address
            return self._locals[buffer, offset]
        key = buffer, *position
        if key not in self.known:
            self.known[key] = self._record_address(buffer, position)
        if offset == 0:
            return self.known[key]
        if buffer.storage is Storage.BATCH:
            return self._stride(self.known[key], offset, self._first_slot(buffer) + 3)
        return out.emit(f"getelementptr inbounds {element}, ptr {self.known[key]}, i64 {offset}")

    def _record_address(self, buffer: Buffer, position: list[str]) -> str:
        slot = self._first_slot(buffer)
        if buffer.storage is Storage.SCRATCH:
            base = self._stride("%scratch", 1, slot)
        else:
            base = self._slot(slot, "ptr")
        if buffer.storage is Storage.BATCH:
            step, column = position
            return self._stride(self._stride(base, step, slot + 1), column, slot + 3)
        if buffer.storage is Storage.KEPT:
            base = self._stride(base, "%block", slot + 1)
        element = self._element(buffer)
        return self._out.emit(f"getelementptr inbounds {element}, ptr {base}, i64 {position[0]}")

    def _lane_addresses(self, buffer: Buffer, address: str) -> str:
        out, numbers = self._out, self._out.vector("i64")
        stride = out.splat("i64", self._slot(self._first_slot(buffer) + 2))
        distances = out.emit(f"mul {numbers} {self._worlds}, {stride}")
        return out.emit(f"getelementptr i8, ptr {address}, {numbers} {distances}")

    def _gather(self, buffer: Buffer, address: str) -> str:
        """A gather is slow, so an array that all worlds share is read with one load."""
        out = self._out
        shared, separate, end = out.labels(3)
        is_shared = out.emit(f"icmp eq i64 {self._slot(self._first_slot(buffer) + 2)}, 0")
        out.lines.append(f"br i1 {is_shared}, label %{shared}, label %{separate}\n{shared}:")
        same = out.splat(out.scalar, out.emit(f"load {out.scalar}, ptr {address}"))
        out.lines.append(f"br label %{end}\n{separate}:")
        pointers = f"{out.vector('ptr')} {self._lane_addresses(buffer, address)}"
        operands = f"{pointers}, {out.mask} splat (i1 true), {out.real} poison"
        each = out.emit(f"call {out.real} @llvm.masked.gather({operands})")
        out.lines.append(f"br label %{end}\n{end}:")
        return out.emit(f"phi {out.real} [{same}, %{shared}], [{each}, %{separate}]")
