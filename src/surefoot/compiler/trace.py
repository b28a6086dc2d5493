"""Record the operations that a Python function performs on traced values."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from surefoot.compiler.ir import Buffer, Kind, Node, Op, Precision, Program, without_dead_code
from surefoot.context import temporarily
from surefoot.errors import TraceError


@dataclass
class Trace:
    """The program being recorded."""

    precision: Precision
    block: list[Node]  # where the next node goes
    prelude: list[Node] = field(default_factory=list)  # runs before everything else
    adjoints: dict[Buffer, Buffer] = field(default_factory=dict)
    tangents: dict[Buffer, Buffer] = field(default_factory=dict)


_current: ContextVar[Trace] = ContextVar("trace")


def trace(function: Callable[[], object], precision: Precision) -> Program:
    """Run `function` once and return the program that it describes."""
    recording = Trace(precision, block=[])
    with temporarily(_current, recording):
        function()
    return Program(precision, without_dead_code(recording.prelude + recording.block))


def current_trace() -> Trace:
    try:
        return _current.get()
    except LookupError:
        raise TraceError(
            "a traced value was used after its function had been compiled; "
            "return it from the function instead of keeping it"
        ) from None


def emit(op: Op, kind: Kind, args: tuple[Node, ...] = (), data: Any = None) -> Node:
    node = Node(op, kind, args, data)
    current_trace().block.append(node)
    return node


@contextmanager
def recording_into(block: list[Node]) -> Iterator[None]:
    recording = current_trace()
    outer, recording.block = recording.block, block
    try:
        yield
    finally:
        recording.block = outer


def current_precision() -> Precision:
    return current_trace().precision
