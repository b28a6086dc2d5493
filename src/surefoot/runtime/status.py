"""Why a world stopped."""

import sys
import warnings
from enum import IntFlag
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.errors import SurefootWarning, WorldError


class Status(IntFlag):
    """Why a world was flagged: the bits of `state.status` and `grads.status`.

    Attributes:
        HEALTHY: No flag.
        BAD_STATE: Its state was NaN, infinite or beyond 1e9, or had a zero quaternion.
        BAD_CONTROL: Its control, force, `mocap`, `active` or target was NaN, beyond 1e9 or
            impossible.
        BAD_PARAMETER: One of its own parameters was NaN, beyond 1e15 or impossible.
        DIVERGED: No part of a step could be solved, however short.
        STEP_BUDGET: A step needed too many parts.
        BAD_OUTPUT: An output or the cost was not finite.
        GRADIENT_OVERFLOW: Its seed or gradient was NaN or too large, so the gradient is zero.
        GRADIENT_UNSOLVED: The solve for its gradient did not converge, so the gradient is zero.
        TOO_MANY_CONTACTS: It had more contacts than there is memory for.
    """

    HEALTHY = 0
    BAD_STATE = 1
    BAD_CONTROL = 2
    BAD_PARAMETER = 4
    DIVERGED = 8
    STEP_BUDGET = 16
    BAD_OUTPUT = 32
    GRADIENT_OVERFLOW = 64
    GRADIENT_UNSOLVED = 128
    TOO_MANY_CONTACTS = 256


_CAUSES = {
    Status.BAD_STATE: "its state was NaN, infinite or beyond 1e9, or had a zero quaternion",
    Status.BAD_CONTROL: "its control or another input was NaN, infinite, beyond 1e9 or impossible",
    Status.BAD_PARAMETER: "one of its parameters was impossible or absurd",
    Status.DIVERGED: "no part of a step could be solved",
    Status.STEP_BUDGET: "a step needed too many parts",
    Status.TOO_MANY_CONTACTS: "it had more contacts than there is memory for",
    Status.BAD_OUTPUT: "one of its outputs was not finite",
    Status.GRADIENT_OVERFLOW: "its seed or gradient was NaN or too large; try a shorter horizon",
    Status.GRADIENT_UNSOLVED: "the solve for its gradient did not converge; use float64",
}
_LIBRARIES = "surefoot.", "torch.", "jax."  # a warning names the first caller outside these


def causes(flags: int) -> str:
    return "; ".join(_CAUSES[flag] for flag in Status(flags))


def announce(
    flags: NDArray[np.integer], consequence: str, on_failure: str, failures: tuple[Any, ...] = ()
) -> None:
    """Give one warning, or one error, for all worlds whose new `flags` are not 0."""
    worlds = np.flatnonzero(flags)
    if not len(worlds):
        return
    lines = [*map(str, failures[:3])] or [
        f"world {world}: {causes(int(flags[world]))}" for world in worlds[:3]
    ]
    more = f"\n  and {len(worlds) - 3} more" if len(worlds) > 3 else ""
    message = f"{len(worlds)} of {len(flags)} worlds flagged: " + "\n  ".join(lines) + more
    if on_failure == "raise":
        error = WorldError(message)
        error.failures = failures
        raise error
    # Name the user's own line. With no registry, Python does not hide a repeat of the same text.
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
        frame = frame.f_back
    text, place = f"{message}\n{consequence}", (frame.f_code.co_filename, frame.f_lineno)
    warnings.warn_explicit(
        text, SurefootWarning, *place, module=frame.f_globals.get("__name__", "")
    )
