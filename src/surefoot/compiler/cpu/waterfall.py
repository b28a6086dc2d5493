"""Wide records of which each lane picks its own row, kept as vectors like any scratch memory.

An access is a waterfall loop: it takes the row of the first lane that is left, and serves all lanes
that picked that row. Worlds of one scene mostly pick the same few, and then this is several times
quicker than to transpose each world's record.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from surefoot.compiler.codegen.assembly import Assembly
from surefoot.compiler.ir import Access, Buffer


@dataclass
class _OpenRow:
    """It stays in registers until its straight run of code ends, or another row gets in its way."""

    position: str
    mask: str  # the active lanes, of which there is at least one
    values: dict[int, str] = field(default_factory=dict)  # by offset
    changed: set[int] = field(default_factory=set)


class Waterfall:
    def __init__(
        self,
        out: Assembly,
        lanes: int,
        start_of: Callable[[Buffer], str],
        aliasing: Callable[[Buffer], str],
        store_under: Callable[[Buffer, str, str, str], None],
    ) -> None:
        self._out, self._start_of, self._aliasing = out, start_of, aliasing
        self._store_under, self._bits = store_under, f"i{lanes}"
        self._open: dict[Buffer, _OpenRow] = {}

    def load(self, access: Access, position: str, mask: str | None) -> str:
        row = self._row(access.buffer, position, mask)
        if access.offset not in row.values:
            row.values = self._read(access.buffer, row) | row.values
        return row.values[access.offset]

    def store(self, access: Access, position: str, value: str, mask: str | None) -> None:
        row = self._row(access.buffer, position, mask)
        row.values[access.offset] = value
        row.changed.add(access.offset)

    def close(self, buffer: Buffer) -> None:
        """Before any other access to this buffer."""
        row = self._open.pop(buffer, None)
        if row and row.changed:
            self._write_back(buffer, row)

    def settle(self) -> None:
        for buffer in list(self._open):
            self.close(buffer)

    def _row(self, buffer: Buffer, position: str, mask: str | None) -> _OpenRow:
        if buffer in self._open and self._open[buffer].position != position:
            self.close(buffer)
        return self._open.setdefault(buffer, _OpenRow(position, mask or "splat (i1 true)"))

    def _read(self, buffer: Buffer, row: _OpenRow) -> dict[int, str]:
        """The whole record, of which LLVM drops what is not used. The first row needs no blend."""
        out = self._out
        first, body, end, still = out.labels(4)
        blended = [f"%{name}" for name in out.labels(buffer.width)]

        def loaded(addresses: list[str]) -> list[str]:
            return [
                out.emit(f"load {out.real}, ptr {x}{self._aliasing(buffer)}") for x in addresses
            ]

        def merged(kind: str, before: str, after: str) -> str:
            return out.emit(f"phi {kind} [{before}, %{first}], [{after}, %{body}]")

        out.lines.append(f"br label %{first}\n{first}:")
        addresses, _, rest = self._serve(buffer, row, self._as_bits(row.mask))
        plain = loaded(addresses)
        self._repeat_while(rest, body, end, body)
        left = merged(self._bits, rest, f"%{still}")
        old = [merged(out.real, *pair) for pair in zip(plain, blended, strict=True)]
        addresses, served, rest = self._serve(buffer, row, left)
        for name, new, kept in zip(blended, loaded(addresses), old, strict=True):
            out.lines.append(
                f"{name} = select {out.mask} {served}, {out.real} {new}, {out.real} {kept}"
            )
        out.lines.append(f"%{still} = or {self._bits} {rest}, 0")
        self._repeat_while(rest, body, end, end)
        return dict(enumerate(merged(out.real, *pair) for pair in zip(plain, blended, strict=True)))

    def _write_back(self, buffer: Buffer, row: _OpenRow) -> None:
        out, active = self._out, self._as_bits(row.mask)
        before, body, end, still = out.labels(4)
        out.lines.append(f"br label %{before}\n{before}:\nbr label %{body}\n{body}:")
        left = out.emit(f"phi {self._bits} [{active}, %{before}], [%{still}, %{body}]")
        addresses, served, rest = self._serve(buffer, row, left)
        for offset in sorted(row.changed):
            self._store_under(buffer, addresses[offset], row.values[offset], served)
        out.lines.append(f"%{still} = or {self._bits} {rest}, 0")
        self._repeat_while(rest, body, end, end)

    def _serve(self, buffer: Buffer, row: _OpenRow, left: str) -> tuple[list[str], str, str]:
        """The addresses of the first lane's row, the lanes that share it, and those then left."""
        out, bits, words = self._out, self._bits, self._out.each("i32")
        lane = out.emit(f"call {bits} @llvm.cttz({bits} {left}, i1 true)")
        word = out.emit(f"extractelement {words} {row.position}, {bits} {lane}")
        is_same = out.emit(f"icmp eq {words} {row.position}, {out.splat('i32', word)}")
        served = out.emit(f"and {out.mask} {is_same}, {row.mask}")
        others = out.emit(f"xor {bits} {self._as_bits(is_same)}, -1")
        position = out.emit(f"zext i32 {word} to i64")
        step = f"getelementptr inbounds {out.real}, ptr"
        record = out.emit(f"{step} {self._start_of(buffer)}, i64 {position}")
        addresses = [out.emit(f"{step} {record}, i64 {k}") for k in range(buffer.width)]
        return addresses, served, out.emit(f"and {bits} {left}, {others}")

    def _as_bits(self, mask: str) -> str:
        return self._out.emit(f"bitcast {self._out.mask} {mask} to {self._bits}")

    def _repeat_while(self, left: str, body: str, end: str, following: str) -> None:
        goes_on = self._out.emit(f"icmp ne {self._bits} {left}, 0")
        self._out.lines.append(f"br i1 {goes_on}, label %{body}, label %{end}\n{following}:")
