"""Rewrite a program so that each access to scratch memory names one member of a record."""

from collections.abc import Sequence

from surefoot.compiler.ir import Buffer, Kind, Node, Op, Storage


def by_members(body: Sequence[Node]) -> tuple[list[Node], set[Buffer]]:
    """A copy of `body`, and the buffers for which it failed.

    In any other scratch buffer, a position is the start of a record and an offset is a member.
    """
    rewriter = _Rewriter()
    return rewriter.block(body), rewriter.irregular


def is_in_scratch(node: Node) -> bool:
    return node.op in (Op.LOAD, Op.STORE) and node.data.buffer.storage is Storage.SCRATCH


class _Rewriter:
    def __init__(self) -> None:
        self.irregular: set[Buffer] = set()
        self._copies: dict[Node, Node] = {}

    def block(self, body: Sequence[Node]) -> list[Node]:
        return [self._copy(node) for node in body]

    def _copy(self, node: Node) -> Node:
        args = tuple(self._copies.get(arg, arg) for arg in node.args)
        copy = self._copies[node] = Node(node.op, node.kind, args, node.data)
        if width := _width_of_flat_loop(node):
            self._unroll(node, copy, width)
        elif node.body is not None:
            copy.body = self.block(node.body)
        elif is_in_scratch(node):
            self._name_member(copy)
        return copy

    def _unroll(self, loop: Node, copy: Node, width: int) -> None:
        """Make a loop over the reals of an array one over its records."""
        start, stop = copy.args
        copy.args = start, stop.args[0]
        copy.body = [record := Node(Op.MULTIPLY, Kind.INDEX, (copy, _constant(width)))]
        for member in reversed(range(width)) if loop.data else range(width):
            counter = self._copies[loop] = Node(Op.ADD, Kind.INDEX, (record, _constant(member)))
            copy.body += [counter, *self.block(loop.body or ())]

    def _name_member(self, node: Node) -> None:
        (position, *value), access = node.args, node.data
        pitch, member = access.buffer.pitch, access.offset
        if pitch == 1:
            return
        while position.op is Op.ADD and position.args[1].op is Op.CONSTANT:
            position, member = position.args[0], member + position.args[1].data
        if position.op is Op.CONSTANT:
            row, member = divmod(position.data + member, pitch)
            position = _constant(row * pitch)
        elif not (0 <= member < pitch and _factor(position) % pitch == 0):
            self.irregular.add(access.buffer)
            return
        node.args, node.data = (position, *value), access._replace(offset=member)


def _constant(value: int) -> Node:
    return Node(Op.CONSTANT, Kind.INDEX, data=value)


def _factor(index: Node) -> int:
    """A number that `index` is known to be a multiple of."""
    is_product = index.op in (Op.MULTIPLY, Op.ROW) and index.args[1].op is Op.CONSTANT
    return int(index.args[1].data) if is_product else 1


def _width_of_flat_loop(node: Node) -> int:
    """Of the records whose reals a straight loop visits, or 0 for any other node."""
    if node.op is not Op.LOOP or not node.body:
        return 0
    start, width = node.args[0], _factor(node.args[1])
    is_straight = all(x.body is None and x.op is not Op.LEAVE_UNLESS for x in node.body)
    if width < 2 or start.op is not Op.CONSTANT or start.data != 0 or not is_straight:
        return 0
    visited = (x.data.buffer for x in node.body if is_in_scratch(x) and x.args[0] is node)
    return width * any(buffer.pitch == width for buffer in visited)
