"""Put the floating-point unit into its IEEE default, whatever the host program has set.

Libraries change it: `torch.set_flush_denormal` does, and so may any that was built with fast math.
"""

import ctypes
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from surefoot.compiler.cpu.linking import entry_address
from surefoot.compiler.cpu.target import Target

P = ParamSpec("P")
T = TypeVar("T")


@cache
def mode_swapper() -> Any:
    """A function that sets this thread's mode, and returns the one before."""
    # It keeps the GIL, and its argument is the `int` that ctypes assumes, which halves its time.
    return ctypes.PYFUNCTYPE(ctypes.c_int)(entry_address("swap_mode"))


def in_default_mode(function: Callable[P, T]) -> Callable[P, T]:
    """For Python and NumPy arithmetic that a result's bits depend on. Kernels see to their own."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        swap = mode_swapper()
        before = swap(Target.host().default_mode)
        try:
            return function(*args, **kwargs)
        finally:
            swap(before)

    return wrapper
