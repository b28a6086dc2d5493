"""What forward and reverse mode share: each operation's slopes, and how values are found again."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial

from surefoot.compiler.control import called
from surefoot.compiler.ir import Buffer, Node, Op, Storage
from surefoot.compiler.memory import Array
from surefoot.compiler.trace import current_trace, emit, recording_into
from surefoot.compiler.values import Mask, Real, where

# A rule multiplies g by a node's slope by one argument. Backwards, g is the node's adjoint, and
# forwards the argument's tangent. at(k) is the node's k-th argument, and at(None) the node itself.
Rule = Callable[[Real, Callable[[int | None], Real]], Real]


def _unless_zero(g: Real, share: Real) -> Real:
    """A slope may well be infinite where g is 0, as in the choice that `where` turned down."""
    return share if g.node.op is Op.CONSTANT else where(g == 0, 0, share)


_RULES: dict[Op, tuple[Rule | None, ...]] = {
    Op.ADD: (lambda g, at: g, lambda g, at: g),
    Op.SUBTRACT: (lambda g, at: g, lambda g, at: -g),
    Op.MULTIPLY: (lambda g, at: g * at(1), lambda g, at: g * at(0)),
    Op.FMA: (lambda g, at: g * at(1), lambda g, at: g * at(0), lambda g, at: g),
    Op.DIVIDE: (
        lambda g, at: _unless_zero(g, g / at(1)),
        lambda g, at: _unless_zero(g, -(g / at(1) * at(None))),
    ),
    Op.NEGATE: (lambda g, at: -g,),
    Op.ABS: (lambda g, at: where(at(0) > 0, g, where(at(0) < 0, -g, 0)),),
    Op.SQRT: (lambda g, at: _unless_zero(g, 0.5 * g / at(None)),),
    Op.SELECT: (
        None,
        lambda g, at: where(Mask(at(0).node), g, 0),
        lambda g, at: where(Mask(at(0).node), 0, g),
    ),
    Op.WITH_SLOPE: (lambda g, at: g, lambda g, at: _unless_zero(g, g * at(2)), None),
}


def twin(twins: dict[Buffer, Buffer], buffer: Buffer) -> Buffer:
    """The memory of a buffer's adjoint or tangent, which is zero when a world starts."""
    if buffer.storage not in (Storage.SCRATCH, Storage.LOCAL):
        raise TypeError(f"{buffer.storage} buffer {buffer.name!r} cannot have a derivative")
    if buffer not in twins:
        twins[buffer] = dataclasses.replace(buffer)
        if buffer.storage is Storage.SCRATCH:
            with recording_into(current_trace().prelude), called("clear"):
                Array(Real, twins[buffer]).clear()
    return twins[buffer]


def find_active(nodes: Sequence[Node], active: set[Node], buffers: dict[Buffer, None]) -> set[Node]:
    """Add to `active` and `buffers` all that has a derivative by what is in them."""
    while True:
        known = len(buffers)
        for node in nodes:
            if node.op is Op.LOAD:
                if node.data.buffer in buffers:
                    active.add(node)
            elif node.op is Op.STORE:
                if node.args[-1] in active:
                    buffers[node.data.buffer] = None
            elif node.op in _RULES and not active.isdisjoint(node.args):
                active.add(node)
        if len(buffers) == known:
            return active


@dataclasses.dataclass
class Differentiation:
    """Emits the derivative of one block."""

    active: set[Node]
    buffers: set[Buffer]
    recorded: set[Node]  # the stage's nodes, which have to be computed again to be used
    recomputed: dict[Node, Node]

    def _writes_derivative(self, nodes: Sequence[Node]) -> bool:
        return any(node.op is Op.STORE and node.data.buffer in self.buffers for node in nodes)

    def _times_slope(self, node: Node, k: int, g: Real) -> Real | None:
        """`g` times the slope of `node` by its k-th argument, if it has one."""
        rule = _RULES[node.op][k]
        return rule and rule(g, partial(self._operand, node))

    def _operand(self, node: Node, k: int | None) -> Real:
        return Real(self._recompute(node if k is None else node.args[k]))

    def _replay(self, body: Sequence[Node], copies: dict[Node, Node]) -> None:
        """Emit a copy of `body`, stores and all."""
        for node in body:
            for arg in node.args:
                if arg not in copies and arg.op is not Op.CONSTANT:
                    self._recompute(arg)
            args = tuple(copies.get(arg) or self.recomputed.get(arg, arg) for arg in node.args)
            copy = copies[node] = emit(node.op, node.kind, args, node.data)
            if node.body is not None:
                copy.body = []
                with recording_into(copy.body):
                    inner = dataclasses.replace(self, recomputed=dict(self.recomputed))
                    inner._replay(node.body, copies)

    def _recompute(self, wanted: Node) -> Node:
        """Emit a copy of `wanted` on first use, after copies of what it needs."""
        copies = self.recomputed
        pending = [wanted]
        while pending:  # not recursive, because a user's function may be a long chain
            node = pending[-1]
            if node in copies or node not in self.recorded:
                pending.pop()
            elif missing := [a for a in node.args if a in self.recorded and a not in copies]:
                pending += missing
            else:
                args = tuple(copies.get(arg, arg) for arg in node.args)
                copies[node] = emit(node.op, node.kind, args, node.data)
        return copies.get(wanted, wanted)
