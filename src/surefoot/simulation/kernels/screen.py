"""The kernel that does `CheckedStart`'s work with no help from the host, and gives its bits."""

from collections.abc import Mapping
from typing import Any

from surefoot.compiler import (
    Array,
    Mask,
    Real,
    Resident,
    Variable,
    argument,
    batch,
    loop,
    nowhere,
    table,
    where,
)
from surefoot.model.parameters import LIMIT_PAIRS, PARAMETERS, USER_PARAMETER
from surefoot.model.table import is_crossed
from surefoot.runtime.arguments import Arguments, Batch, ByName
from surefoot.runtime.launcher import NO_OVERRIDES, BoundKernel, Launcher
from surefoot.runtime.status import Status
from surefoot.simulation.housekeeping import StateCheck, mark_bad_state
from surefoot.simulation.state import SIZES, StateArrays


class ScreenArguments(Arguments):
    check: StateCheck  # its marks become each world's new flags
    has_time: Batch  # 1 where the world's time is finite, and else 0
    given: ByName  # the parameters that the call overrides
    harmless_state: StateArrays
    harmless: ByName


def screen(args: ScreenArguments, sizes: tuple[tuple[str, int], ...]) -> None:
    """Copy the state and the parameters, with defaults in place of bad values.

    `sizes` has the name and the size of each parameter that the call overrides.
    """
    mark_bad_state(args.check)
    is_bad = (args.check.marks[0] > 0) | (args.has_time[0] == 0)
    for name, given, harmless in zip(SIZES, args.check.state, args.harmless_state, strict=True):
        for k in loop(0, argument(SIZES[name])):
            default = table(f"default_{name}", Real)[k] if name in ("q", "held") else 0
            harmless[k] = where(is_bad, default, given[k])

    is_faulty, size_of = Variable(nowhere()), dict(sizes)
    for name, count in sizes:
        is_faulty.set(_copy_parameter(args, name, count) | is_faulty.get())
    for pair in LIMIT_PAIRS.items():
        if overridden := [name for name in pair if name in size_of]:
            lower, upper = (args.harmless[n] if n in overridden else _default(n) for n in pair)
            for k in loop(0, size_of[overridden[0]]):
                is_faulty.set(is_faulty.get() | is_crossed(lower[k], upper[k]))
    of_state = where(is_bad, float(Status.BAD_STATE), 0)
    args.check.marks[0] = of_state + where(is_faulty.get(), float(Status.BAD_PARAMETER), 0)


def screen_kernel(
    launcher: Launcher, params: Mapping[str, Resident]
) -> BoundKernel[ScreenArguments]:
    """`screen`, compiled for a call that overrides `params`. The last axis of each is its size."""
    sizes = tuple(sorted((name, each.shape[-1]) for name, each in params.items()))
    return launcher.kernel(NO_OVERRIDES, screen, sizes)


def _copy_parameter(args: ScreenArguments, name: str, size: int) -> Mask:
    rules, given = PARAMETERS.get(name, USER_PARAMETER), args.given[name]
    is_faulty, width = Variable(nowhere()), rules.width
    for entry in loop(0, size // width):
        numbers = [given[entry * width + k] for k in range(width)]
        is_faulty.set(is_faulty.get() | rules.is_faulty(numbers))
    for k in loop(0, size):
        args.harmless[name][k] = where(is_faulty.get(), _default(name)[k], given[k])
    return is_faulty.get()


def _default(name: str) -> Array[Any]:
    return batch(f"params.{name}")
