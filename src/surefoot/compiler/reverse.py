"""Reverse-mode differentiation of stages.

A stage is a function that loads, computes and stores, in any nest of loops and branches. Its
adjoint runs the loops backwards and recomputes from memory whatever it needs, so nothing is taped.
That takes one rule: *whatever a stage loads still has that value when the stage is pulled back.*
Writing an element once, or adding to it any number of times before it is read, keeps the rule.
So does `replayed`, for memory that each turn of a loop uses afresh.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from surefoot.compiler.control import called, own_loop
from surefoot.compiler.ir import ADJOINT, Access, Buffer, Kind, Node, Op, Storage, walk
from surefoot.compiler.memory import Array, Variable, accumulate, load, store
from surefoot.compiler.records import leaves
from surefoot.compiler.trace import current_trace, emit, recording_into
from surefoot.compiler.values import Index, Mask, Real, detach, index, is_zero, real, where

T = TypeVar("T")

# A rule takes g, the adjoint of a node, and `at`: at(k) is the node's k-th argument and at(None)
# the node itself. It returns the share of g that goes to one argument.
Rule = Callable[[Real, Callable[[int | None], Real]], Real]


def _unless_zero(g: Real, share: Real) -> Real:
    """The choice that `where` turned down has adjoint 0, and its slope may well be infinite."""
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
    if buffer.storage not in (Storage.SCRATCH, Storage.LOCAL):
        raise TypeError(f"{buffer.storage} buffer {buffer.name!r} cannot have an adjoint")
    recording = current_trace()
    if buffer not in recording.adjoints:
        recording.adjoints[buffer] = dataclasses.replace(buffer)
        if buffer.storage is Storage.SCRATCH:
            with recording_into(recording.prelude), called("clear"):
                Array(Real, recording.adjoints[buffer]).clear()
    return recording.adjoints[buffer]


class Stage:
    """Runs some functions here, and remembers them so that they can be pulled back later."""

    def __init__(self, *functions: Callable[[], object]) -> None:
        self._body: list[Node] = []
        with recording_into(self._body):
            # What the last of them returns.
            self.result: Any = [function() for function in functions][-1]
        current_trace().block += self._body
        self._nodes = walk(self._body)

    def dependents(self, inputs: Iterable[Array[Any]]) -> list[Array[Any]]:
        """`inputs`, and every array that the stage computes from them."""
        buffers = dict.fromkeys(array.buffer for array in inputs)
        _find_active(self._nodes, set(), buffers)
        return [Array(Real, buffer) for buffer in buffers]

    def pull_back(self, inputs: Iterable[Array[Any]]) -> None:
        """Move the adjoints of what the stage writes to the adjoints of `inputs`.

        The adjoint of everything that the stage overwrites is zero afterwards.
        """
        buffers = dict.fromkeys(array.buffer for array in inputs)
        active = _find_active(self._nodes, set(), buffers)
        _Reversal(active, set(buffers), set(self._nodes), {}).run(self._body)


def jacobian(
    function: Callable[[list[Real]], Iterable[Real]], xs: Iterable[Real]
) -> list[list[Real]]:
    """The slopes of a straight-line `function` at `xs`, as constants, with a row for each value."""
    block = current_trace().block
    variables = [detach(x) for x in xs]  # nodes of their own, so that other uses do not count
    first = len(block)
    values = list(function(variables))
    nodes, rows = block[first:], []
    active = _find_active(walk(nodes), {x.node for x in variables}, {})
    for value in values:
        reversal = _Reversal(active, set(), set(), {})
        reversal.give(value.node, real(1))
        reversal.run(nodes)
        rows.append([detach(reversal.adjoints.get(x.node, real(0))) for x in variables])
    return rows


def derivative(function: Callable[[Real], Real], x: Real) -> Real:
    """`jacobian`, for a function of one number."""
    return jacobian(lambda xs: [function(*xs)], [x])[0][0]


def _find_active(
    nodes: Sequence[Node], active: set[Node], buffers: dict[Buffer, None]
) -> set[Node]:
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
class _Reversal:
    """Emits the adjoint of one block."""

    active: set[Node]
    buffers: set[Buffer]
    recorded: set[Node]  # the stage's nodes, which have to be computed again to be used
    recomputed: dict[Node, Node]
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

        def at(k: int | None) -> Real:
            return Real(self._recompute(node if k is None else node.args[k]))

        for arg, rule in zip(node.args, _RULES[node.op], strict=True):
            if rule is not None and arg in self.active:
                self.give(arg, rule(g, at))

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
        if not any(each.op is Op.STORE and each.data.buffer in self.buffers for each in inner):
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
            nested = _Reversal(self.active, self.buffers, self.recorded, recomputed)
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
