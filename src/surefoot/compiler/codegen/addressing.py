"""What lowering asks of a device's memory layout, and the part of it that all devices share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from surefoot.compiler.codegen.assembly import Assembly
from surefoot.compiler.codegen.linkage import Function, Register
from surefoot.compiler.codegen.slots import Signature
from surefoot.compiler.ir import Access, Buffer, Node, Storage


class Addressing(ABC):
    def __init__(self, assembly: Assembly, signature: Signature) -> None:
        self.out, self.signature = assembly, signature
        self.known: dict[tuple[object, ...], str] = {}  # record addresses that are in scope
        self._locals: dict[Register, str] = {}
        self._alias_classes: dict[object, int] = {}

    @abstractmethod
    def load(self, access: Access, position: list[str]) -> str: ...

    @abstractmethod
    def store(self, access: Access, position: list[str], value: str, mask: str | None) -> None: ...

    @abstractmethod
    def interrupted(self) -> str:
        """Whether the caller has given up on the launch."""

    @abstractmethod
    def _record_address(self, buffer: Buffer, position: list[str]) -> str: ...

    @abstractmethod
    def _member_address(self, buffer: Buffer, record: str, offset: int) -> str: ...

    def gather(self, access: Access, position: str, mask: str | None) -> str:
        """Load from a position of each world's own."""
        return self.load(access, [position])

    def scatter(self, access: Access, position: str, value: str, mask: str | None) -> None:
        self.store(access, [position], value, mask)

    def settle(self) -> None:  # noqa: B027
        """Finish any store that was put off, because the straight run of code ends here."""

    def order(self, body: Sequence[Node]) -> Sequence[Node]:
        """The nodes of a block, in the order that suits this memory."""
        return body

    def reach(self, callee: Function) -> tuple[str, str]:
        """A function's address, and the arguments that tell it where its memory is."""
        raise NotImplementedError("this device inlines all functions, in `order`")

    def get_register(self, register: Register) -> str:
        return self.load(Access(*register), [])

    def set_register(self, register: Register, value: str) -> None:
        self.store(Access(*register), [], value, None)

    def argument(self, name: str) -> str:
        return self._slot(self.signature.argument(name), self.out.index)

    def metadata(self) -> list[str]:
        """Tell LLVM that no two buffers overlap, by giving each a type of its own."""
        lines = ['!0 = !{!"buffers"}']
        for tag in self._alias_classes.values():
            lines.append(f'!{tag - 1} = !{{!"{tag}", !0, i64 0}}')
            lines.append(f"!{tag} = !{{!{tag - 1}, !{tag - 1}, i64 0}}")
        return lines

    def _aliasing(self, buffer: Buffer) -> str:
        return self._alias_tag(buffer.name or buffer)

    def _alias_tag(self, memory: object) -> str:
        classes = self._alias_classes
        return f", !tbaa !{classes.setdefault(memory, 2 * len(classes) + 2)}"

    def _slot(self, slot: int, content: str = "i64") -> str:
        """A narrower `content` is the low part, because every target is little-endian."""
        address = self.out.emit(f"getelementptr inbounds i64, ptr %slots, i64 {slot}")
        return self.out.emit(f"load {content}, ptr {address}")

    def _address(self, access: Access, position: list[str]) -> str:
        out, (buffer, offset, _) = self.out, access
        if buffer.storage is Storage.LOCAL:
            if (buffer, offset) not in self._locals:
                element = out.types[buffer.kind]
                address = out.emit(f"alloca {element}", at_entry=True)
                out.entry.append(f"store {element} zeroinitializer, ptr {address}")
                self._locals[buffer, offset] = address
            return self._locals[buffer, offset]
        key = buffer, *position
        if key not in self.known:
            self.known[key] = self._record_address(buffer, position)
        return self._member_address(buffer, self.known[key], offset) if offset else self.known[key]
