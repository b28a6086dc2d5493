"""Loops and branches of compiled code. Python runs each body once, to record it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from surefoot.compiler.ir import Kind, Node, Op
from surefoot.compiler.trace import emit, recording_into
from surefoot.compiler.values import Flag, Index, Mask, index


def _inside(node: Node) -> AbstractContextManager[None]:
    node.body = []
    return recording_into(node.body)


def loop(start: Index | int, stop: Index | int, *, reverse: bool = False) -> Iterator[Index]:
    """Count through `range(start, stop)`. Every loop is bounded, so every kernel ends."""
    node = emit(Op.LOOP, Kind.INDEX, (index(start).node, index(stop).node), reverse)
    with _inside(node):
        yield Index(node)


def leave_unless(flag: Flag) -> None:
    """Leave the loop whose body this is, unless `flag` holds."""
    emit(Op.LEAVE_UNLESS, Kind.NOTHING, (flag.node,))


def leave_if_interrupted() -> None:
    """Leave the loop whose body this is after Ctrl-C. The launch's results are then unused."""
    leave_unless(~Flag(emit(Op.INTERRUPTED, Kind.FLAG)))


def branch(flag: Flag) -> AbstractContextManager[None]:
    """Run the body for the whole block, or skip it."""
    return _inside(emit(Op.BRANCH, Kind.NOTHING, (flag.node,)))


@contextmanager
def when(mask: Mask) -> Iterator[None]:
    """Run the body for the worlds in `mask`.

    Stores leave the other worlds untouched, so skipping the body for a block equals running it.
    """
    with _inside(emit(Op.MASKED, Kind.NOTHING, (mask.node,))):
        yield
