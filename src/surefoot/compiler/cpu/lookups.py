"""Tables and narrow records, of which each lane picks its own row.

Gather and scatter instructions take a cycle or more for each element, and AVX2 has no scatter. So a
world's record lies in one piece, and moves in chunks of 128 bits that are transposed in registers.
A chunk stays in registers until its straight run of code ends, or another row gets in its way.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

from surefoot.compiler.codegen.assembly import Assembly
from surefoot.compiler.ir import Access, Buffer, Storage


@dataclass
class _OpenRow:
    buffer: Buffer
    pointers: list[str]  # to each lane's record
    values: dict[int, str] = field(default_factory=dict)  # by offset
    changed: set[int] = field(default_factory=set)  # the first offsets of chunks


class Lookups:
    def __init__(
        self,
        out: Assembly,
        lanes: int,
        start_of: Callable[[Buffer], str],
        aliasing: Callable[[Buffer], str],
    ) -> None:
        self._out, self._lanes, self._start_of, self._aliasing = out, lanes, start_of, aliasing
        self._chunk = min(lanes, 128 // out.precision.bits)
        self._open: dict[tuple[Buffer, str], _OpenRow] = {}

    def load(self, access: Access, position: str, *, is_shared: bool) -> str:
        row = self._row(access.buffer, position, is_shared)
        for other in self._others(row):
            self._write_back(other)
        if access.offset not in row.values:
            self._read(row, access.offset)
        return row.values[access.offset]

    def store(
        self, access: Access, position: str, value: str, mask: str | None, *, is_shared: bool
    ) -> None:
        out, row = self._out, self._row(access.buffer, position, is_shared)
        if mask is not None:
            old = self.load(access, position, is_shared=is_shared)
            value = out.emit(f"select {out.mask} {mask}, {out.real} {value}, {out.real} {old}")
        for other in self._others(row):  # which may be the same row, for some lanes
            self._write_back(other)
            other.values.clear()
        row.values[access.offset] = value
        row.changed.add(access.offset - access.offset % self._chunk)

    def settle(self) -> None:
        for row in self._open.values():
            self._write_back(row)
        self._open.clear()

    def _others(self, row: _OpenRow) -> list[_OpenRow]:
        return [
            each for each in self._open.values() if each.buffer is row.buffer and each is not row
        ]

    def _row(self, buffer: Buffer, position: str, is_shared: bool) -> _OpenRow:
        if (buffer, position) not in self._open:
            out, start, pointers = self._out, self._start_of(buffer), []
            is_table = buffer.storage is Storage.TABLE
            unit = out.scalar if is_table else out.real
            for lane in range(self._lanes):
                own = position
                if not is_shared:
                    word = out.emit(f"extractelement {out.each('i32')} {position}, i32 {lane}")
                    own = out.emit(f"zext i32 {word} to i64")
                pointer = out.emit(f"getelementptr inbounds {unit}, ptr {start}, i64 {own}")
                pointers.append(self._past(pointer, 0 if is_table else lane * buffer.pitch))
            self._open[buffer, position] = _OpenRow(buffer, pointers)
        return self._open[buffer, position]

    def _past(self, pointer: str, count: int) -> str:
        step = f"getelementptr inbounds {self._out.scalar}, ptr {pointer}, i64 {count}"
        return self._out.emit(step) if count else pointer

    def _read(self, row: _OpenRow, offset: int) -> None:
        """Load the chunk that holds `offset`. In a table, which has no padding, chunks overlap."""
        out, buffer, size = self._out, row.buffer, self._chunk
        first = offset - offset % size
        if buffer.storage is Storage.TABLE:
            size = size if buffer.width >= size else 1
            first = min(offset - offset % size, buffer.width - size)
        piece, rest = self._vector(size), f"align {out.precision.bits // 8}{self._aliasing(buffer)}"
        pieces = [
            out.emit(f"load {piece}, ptr {self._past(p, first)}, {rest}") for p in row.pointers
        ]
        joined = [self._joined(pieces[k::size], size) for k in range(size)]
        for k, value in enumerate(self._transposed(joined)):
            row.values.setdefault(first + k, value)

    def _write_back(self, row: _OpenRow) -> None:
        out, size = self._out, self._chunk
        for first in sorted(row.changed):
            offsets = range(first, first + size)
            if any(k not in row.values and k < row.buffer.width for k in offsets):
                self._read(row, first)
            joined = self._transposed([row.values.get(k, out.constant(0.0)) for k in offsets])
            for lane, pointer in enumerate(row.pointers):
                start, whole = lane - lane % size, joined[lane % size]
                piece = self._shuffle(self._lanes, whole, whole, range(start, start + size))
                target = f"ptr {self._past(pointer, first)}{self._aliasing(row.buffer)}"
                out.lines.append(f"store {self._vector(size)} {piece}, {target}")
        row.changed.clear()

    def _joined(self, pieces: list[str], size: int) -> str:
        while len(pieces) > 1:
            pairs = zip(pieces[::2], pieces[1::2], strict=True)
            pieces = [self._shuffle(size, a, b, range(2 * size)) for a, b in pairs]
            size *= 2
        return pieces[0]

    def _transposed(self, vectors: list[str]) -> list[str]:
        """Transpose each square that n vectors make, n lanes at a time, by perfect shuffles."""
        size, lanes = len(vectors), self._lanes
        half = size // 2
        low = tuple(k - k % size + k % size // 2 + k % 2 * lanes for k in range(lanes))
        high = tuple(k + half for k in low)
        for _ in range(size.bit_length() - 1):
            vectors = [
                self._shuffle(lanes, a, b, order)
                for a, b in zip(vectors[:half], vectors[half:], strict=True)
                for order in (low, high)
            ]
        return vectors

    def _vector(self, size: int) -> str:
        return f"<{size} x {self._out.scalar}>"

    def _shuffle(self, size: int, a: str, b: str, order: Sequence[int]) -> str:
        vector = self._vector(size)
        return self._out.emit(f"shufflevector {vector} {a}, {vector} {b}, {_picks(order)}")


@cache
def _picks(order: Sequence[int]) -> str:
    return f"<{len(order)} x i32> <{', '.join(f'i32 {k}' for k in order)}>"
