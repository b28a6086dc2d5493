"""Pack the members of scratch records into cells, which a thread moves in one instruction.

A warp's 32 copies of a cell are adjacent, so they coalesce, and a record has no padding.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from surefoot.compiler.cuda.members import is_in_scratch
from surefoot.compiler.ir import Buffer, Node, Op, Precision, inlined, walk

_WIDEST = 16  # bytes
_REPEATS = 4  # a guess at how often a loop runs

Uses: TypeAlias = Counter[frozenset[int]]
"""The members of a record that are loaded or stored together, and about how often."""


class Place(NamedTuple):
    """Where a member is, counted in elements."""

    start: int  # of its cell in the record
    size: int  # of its cell
    within: int


def pack(
    body: Sequence[Node], irregular: set[Buffer], precision: Precision
) -> dict[Buffer, dict[int, Place]]:
    """For each buffer of records but the `irregular`. A member that is never loaded has none."""
    uses: dict[Buffer, Uses] = defaultdict(Counter)
    loaded = {node.data[:2] for node in walk(body) if node.op is Op.LOAD}
    for buffer, members, weight in _uses(body, 1):
        if buffer.pitch > 1 and buffer not in irregular:
            uses[buffer][frozenset(k for k in members if (buffer, k) in loaded)] += weight
    sizes = [size for size in (4, 2, 1) if size * precision.dtype.itemsize <= _WIDEST]
    return {buffer: _places(own, sizes) for buffer, own in uses.items()}


def _uses(body: Sequence[Node], weight: int) -> Iterator[tuple[Buffer, set[int], int]]:
    together: dict[tuple[Buffer, object, Op], set[int]] = defaultdict(set)
    for node in inlined(body):
        if is_in_scratch(node):
            position = node.args[0]
            row = position.args[0] if position.op in (Op.MULTIPLY, Op.ROW) else position.data
            together[node.data.buffer, row, node.op].add(node.data.offset)
        elif node.body:
            yield from _uses(node.body, weight * _REPEATS if node.op is Op.LOOP else weight)
    for (buffer, _, _), members in together.items():
        yield buffer, members, weight


def _places(uses: Uses, sizes: list[int]) -> dict[int, Place]:
    """Members stay in order, unless it is cheaper to put those with the same uses side by side."""
    members = sorted(frozenset().union(*uses))
    grouped = sorted(members, key=lambda member: [member in use for use in uses])
    _, cells = min(_cheapest_cells(order, uses, sizes) for order in (members, grouped))
    places: dict[int, Place] = {}
    for cell in cells:
        places |= {member: Place(len(places), len(cell), k) for k, member in enumerate(cell)}
    return places


def _cheapest_cells(
    members: list[int], uses: Uses, sizes: list[int]
) -> tuple[int, list[list[int]]]:
    """Cut `members` into cells, by dynamic programming over the prefixes."""
    best: list[tuple[int, list[list[int]]]] = [(0, [])]
    for end in range(1, len(members) + 1):
        choices = [(best[end - size], members[end - size : end]) for size in sizes if size <= end]
        best.append(
            min((cost + _cost(last, uses), [*cells, last]) for (cost, cells), last in choices)
        )
    return best[-1]


def _cost(cell: list[int], uses: Uses) -> int:
    """A whole cell takes one instruction. A part takes more, and the cache still moves it all."""
    counts = ((len(use.intersection(cell)), weight) for use, weight in uses.items())
    return sum(weight * (1 if n == len(cell) else 2 * len(cell) - n) for n, weight in counts if n)
