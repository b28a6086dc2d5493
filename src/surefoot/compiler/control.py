"""Functions, loops and branches of compiled code. Python runs each body once, to record it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import wraps
from typing import ParamSpec, TypeVar

from surefoot.compiler.ir import Kind, Node, Op
from surefoot.compiler.trace import emit, recording_into
from surefoot.compiler.values import Flag, Index, Mask, Real, index

P = ParamSpec("P")
T = TypeVar("T")


def _inside(node: Node) -> AbstractContextManager[None]:
    node.body = []
    return recording_into(node.body)


def function(traced: Callable[P, T]) -> Callable[P, T]:
    """Make a function of the machine code too, which is compiled and cached on its own.

    So is its adjoint. That changes no bit, and any traced value may pass in and out. A call costs a
    few nanoseconds, so it suits whole passes over the bodies or the contacts.
    """

    @wraps(traced)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with called(traced.__qualname__):
            return traced(*args, **kwargs)

    return call


def called(name: str) -> AbstractContextManager[None]:
    """`function`, for a block of statements."""
    return _inside(emit(Op.CALL, Kind.NOTHING, data=name))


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


def when(mask: Mask) -> AbstractContextManager[None]:
    """Run the body for the worlds in `mask`.

    Stores leave the other worlds untouched, so skipping the body for a block equals running it.
    """
    return _inside(emit(Op.MASKED, Kind.NOTHING, (mask.node,)))


def most(count: Real) -> Index:
    """The greatest of the active worlds' whole numbers, none of which may be negative."""
    return Index(emit(Op.MOST, Kind.INDEX, (count.node,)))


def own_loop(count: Real) -> Iterator[Index]:
    """Count through `range(count)`, where each world has a count of its own."""
    for number in loop(0, most(count)):
        with when(number.to_real() < count):
            yield number


def replayed() -> AbstractContextManager[None]:
    """Run the body again just before it is pulled back, so that a loop can reuse its memory.

    Running it twice must equal running it once.
    """
    return _inside(emit(Op.BRANCH, Kind.NOTHING, (index(0).equals(0).node,), True))
