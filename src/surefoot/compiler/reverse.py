"""Reverse mode: a stage's adjoint, which runs its loops backwards."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from surefoot.compiler.control import called, own_loop
from surefoot.compiler.differentiation import Differentiation, find_active, twin
from surefoot.compiler.ir import ADJOINT, Access, Buffer, Kind, Node, Op, walk
from surefoot.compiler.memory import Array, Variable, accumulate, load, store
from surefoot.compiler.records import leaves
from surefoot.compiler.trace import current_trace, emit, recording_into
from surefoot.compiler.values import Index, Mask, Real, detach, index, is_zero, real

T = TypeVar("T")


def adjoint(array: Array[T]) -> Array[T]:
    """The gradient that belongs to a scratch array. It is zero when a world starts."""
    return Array(array.element, _adjoint_buffer(array.buffer))


class _Outputs(NamedTuple):
    array: Array[Any]
    start: Index | Real
    rows: Real


@contextmanager
def mostly_idle(array: Array[Any], start: Index | Real, count: Real | int = 1) -> Iterator[None]:
    """A block that is pulled back only in worlds where these rows of `array` have an adjoint.

    They must be all that later code reads of its results. `start` and `count` are computed again at
    that time, so they may be loaded from memory that the block has yet to write.
    """
    node = emit(Op.BRANCH, Kind.NOTHING, (index(0).equals(0).node,))
    node.data, node.body = _Outputs(array, start, real(count)), []
    with recording_into(node.body):
        yield


def _adjoint_buffer(buffer: Buffer) -> Buffer:
    return twin(current_trace().adjoints, buffer)


def jacobian(
    function: Callable[[list[Real]], Iterable[Real]], xs: Iterable[Real]
) -> list[list[Real]]:
    """The slopes of a straight-line `function` at `xs`, as constants, with a row for each value."""
    block = current_trace().block
    variables = [detach(x) for x in xs]  # nodes of their own, so that other uses do not count
    first = len(block)
    values = list(function(variables))
    nodes, rows = block[first:], []
    active = find_active(walk(nodes), {x.node for x in variables}, {})
    for value in values:
        reversal = Reversal(active, set(), set(), {})
        reversal.give(value.node, real(1))
        reversal.run(nodes)
        rows.append([detach(reversal.adjoints.get(x.node, real(0))) for x in variables])
    return rows


def derivative(function: Callable[[Real], Real], x: Real) -> Real:
    """`jacobian`, for a function of one number."""
    return jacobian(lambda xs: [function(*xs)], [x])[0][0]


@dataclasses.dataclass
class Reversal(Differentiation):
    """Emits the adjoint of one block."""

    adjoints: dict[Node, Real] = dataclasses.field(default_factory=dict)

    def run(self, body: Sequence[Node]) -> None:
        for node in reversed(body):
            if node.op is Op.CALL:
                with called(f"{ADJOINT}{node.data}"):
                    self.run(node.body or ())
            elif node.body is not None:
                self._reverse_nested(node, node.body)
            elif node.op is Op.STORE:
                self._reverse_store(node)
            elif node.op is Op.LEAVE_UNLESS:
                raise TypeError("a loop that may be left early cannot be run backwards")
            elif (g := self.adjoints.pop(node, None)) is not None:
                self._reverse_value(node, g)

    def give(self, node: Node, share: Real) -> None:
        if node in self.active and not is_zero(share):
            self.adjoints[node] = self.adjoints[node] + share if node in self.adjoints else share

    def _reverse_value(self, node: Node, g: Real) -> None:
        if node.op is Op.LOAD:
            if not node.data.accumulates:
                position = tuple(map(self._recompute, node.args))
                accumulate(_adjoint_buffer(node.data.buffer), node.data.offset, position, g)
            return
        for k, arg in enumerate(node.args):
            if arg in self.active and (share := self._times_slope(node, k, g)) is not None:
                self.give(arg, share)

    def _reverse_store(self, node: Node) -> None:
        buffer, offset, accumulates = node.data
        if buffer not in self.buffers:
            return
        access = Access(_adjoint_buffer(buffer), offset)
        position = tuple(map(self._recompute, node.args[:-1]))
        self.give(node.args[-1], Real(load(access, position)))
        if not accumulates:
            store(access, position, real(0).node)

    def _reverse_nested(self, node: Node, body: list[Node]) -> None:
        inner = walk(body)
        if not self._writes_derivative(inner):
            return
        defined = set(inner)
        # Values from outside gather their adjoints in variables while the body runs.
        used = dict.fromkeys(arg for each in inner for arg in each.args if arg not in defined)
        totals = {arg: Variable(real(0)) for arg in used if arg in self.active}

        backwards = not node.data if node.op is Op.LOOP else None
        if isinstance(node.data, _Outputs):
            mirror = emit(Op.MASKED, Kind.NOTHING, (self._has_adjoint(node.data).node,))
        else:
            mirror = emit(node.op, node.kind, tuple(map(self._recompute, node.args)), backwards)
        mirror.body = []
        with recording_into(mirror.body):
            recomputed = {**self.recomputed, node: mirror}
            nested = Reversal(self.active, self.buffers, self.recorded, recomputed)
            if node.op is Op.BRANCH and node.data is True:
                nested._replay(body, {})
            nested.run(body)
            for arg, share in nested.adjoints.items():
                totals[arg].add(share)
        for arg, total in totals.items():
            self.give(arg, total.get())

    def _has_adjoint(self, outputs: _Outputs) -> Mask:
        start = type(outputs.start)(self._recompute(outputs.start.node))
        seeds, size = adjoint(outputs.array), Variable(real(0))
        for k in own_loop(Real(self._recompute(outputs.rows.node))):
            record = seeds[start + k if isinstance(start, Index) else start + k.to_real()]
            size.add(sum((abs(Real(leaf)) for leaf in leaves(seeds.element, record)), real(0)))
        return ~(size.get() == 0)  # so that a NaN goes on
