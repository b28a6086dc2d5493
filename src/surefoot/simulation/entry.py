"""The decorator of every public call that launches a kernel."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from surefoot.errors import ArgumentError, SurefootError

P = ParamSpec("P")
T = TypeVar("T")


def entry_point(function: Callable[P, T]) -> Callable[P, T]:
    """Keep `torch.compile` out of a call, and name the call if it runs out of memory.

    `torch.compile` would replace NumPy's arrays with its own, while a kernel holds their addresses.
    """
    uncompiled: Callable[P, T] | None = None

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        nonlocal uncompiled
        if uncompiled is None and "torch._dynamo" in sys.modules:
            uncompiled = sys.modules["torch"].compiler.disable(function)
        try:
            return (uncompiled or function)(*args, **kwargs)
        except MemoryError as error:
            if isinstance(error, SurefootError):
                raise
            raise ArgumentError(
                f"{function.__qualname__} ran out of memory; give it less at a time. {error}"
            ) from error

    return call
