"""Forward mode: a stage's tangent, which runs its loops in their own order."""

import dataclasses
from collections.abc import Sequence
from typing import TypeVar

from surefoot.compiler.control import called
from surefoot.compiler.differentiation import Differentiation, twin
from surefoot.compiler.ir import TANGENT, Access, Buffer, Node, Op, walk
from surefoot.compiler.memory import Array, load, store
from surefoot.compiler.trace import current_trace, emit, recording_into
from surefoot.compiler.values import Mask, Real, is_zero, real, where

T = TypeVar("T")


def tangent(array: Array[T]) -> Array[T]:
    """The directional derivative of a scratch array. It is zero when a world starts."""
    return Array(array.element, _tangent_buffer(array.buffer))


def _tangent_buffer(buffer: Buffer) -> Buffer:
    return twin(current_trace().tangents, buffer)


@dataclasses.dataclass
class Propagation(Differentiation):
    """Emits the tangent of one block."""

    tangents: dict[Node, Real] = dataclasses.field(default_factory=dict)

    def run(self, body: Sequence[Node]) -> None:
        for node in body:
            if node.op is Op.CALL:
                with called(f"{TANGENT}{node.data}"):
                    self.run(node.body or ())
            elif node.body is not None:
                self._nested(node, node.body)
            elif node.op is Op.STORE:
                if node.data.buffer in self.buffers:
                    store(*self._place(node, node.args[:-1]), self._of(node.args[-1]).node)
            elif node.op is Op.LEAVE_UNLESS:
                raise TypeError("a loop that may be left early cannot be differentiated")
            elif node in self.active:
                self.tangents[node] = self._value(node)

    def _of(self, node: Node) -> Real:
        return self.tangents[node] if node in self.active else real(0)

    def _place(self, node: Node, position: Sequence[Node]) -> tuple[Access, tuple[Node, ...]]:
        access = node.data._replace(buffer=_tangent_buffer(node.data.buffer))
        return access, tuple(map(self._recompute, position))

    def _value(self, node: Node) -> Real:
        if node.op is Op.LOAD:
            return Real(load(*self._place(node, node.args)))
        if node.op is Op.SELECT:  # what its rules add up to, in a third of the operations
            return where(Mask(self._recompute(node.args[0])), *map(self._of, node.args[1:]))
        total = real(0)
        for k, arg in reversed([*enumerate(node.args)]):  # an addend first, so that products fuse
            if is_zero(own := self._of(arg)):
                continue
            if (share := self._times_slope(node, k, own)) is not None:
                total += share
        return total

    def _nested(self, node: Node, body: list[Node]) -> None:
        if not self._writes_derivative(walk(body)):
            return
        is_backwards = node.data if node.op is Op.LOOP else None
        copy = emit(node.op, node.kind, tuple(map(self._recompute, node.args)), is_backwards)
        copy.body = []
        with recording_into(copy.body):
            nested = dataclasses.replace(self, recomputed={**self.recomputed, node: copy})
            if node.op is Op.BRANCH and node.data is True:
                nested._replay(body, {})
            nested.run(body)
