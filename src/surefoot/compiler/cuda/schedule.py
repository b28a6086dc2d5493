"""Order a block's nodes so that a GPU thread waits for memory once, not once for each load.

NVIDIA's assembler cannot tell two buffers apart, so it never moves a load above a store.
"""

import itertools
from collections.abc import Callable, Iterable

from surefoot.compiler.ir import Access, Kind, Node, Op


def loads_first(body: Iterable[Node], memory_of: Callable[[Access], object]) -> list[Node]:
    """Each straight run of `body` begins with every load that its stores do not affect.

    Two accesses may overlap only if `memory_of` is the same for both.
    """
    ordered: list[Node] = []
    for is_straight, group in itertools.groupby(body, _is_straight):
        run = list(group)
        ordered += _hoist(run, memory_of) if is_straight else run
    return ordered


def _is_straight(node: Node) -> bool:
    return node.body is None and node.op is not Op.LEAVE_UNLESS


def _hoist(run: Iterable[Node], memory_of: Callable[[Access], object]) -> list[Node]:
    early: list[Node] = []
    late: dict[Node, None] = {}
    written = set()
    for node in run:
        if node.op is Op.STORE:
            written.add(memory_of(node.data))
        can_move = (
            memory_of(node.data) not in written
            if node.op is Op.LOAD
            else node.kind is Kind.INDEX or node.op is Op.ROW
        )
        if can_move and late.keys().isdisjoint(node.args):
            early.append(node)
        else:
            late[node] = None
    return [*early, *late]
