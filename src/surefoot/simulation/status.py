"""Why a world stopped."""

import sys
import warnings
from enum import IntFlag
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from surefoot.errors import SurefootWarning, WorldError


class Status(IntFlag):
    """The flags in `state.status` and `grads.status`. 0 means sound."""

    SOUND = 0
    BAD_STATE = 1
    BAD_CONTROL = 2
    BAD_PARAMETER = 4
    DIVERGED = 8
    STEP_BUDGET = 16
    BAD_OUTPUT = 32
    GRADIENT_OVERFLOW = 64
    GRADIENT_UNSOLVED = 128


CAUSES = {
    Status.BAD_STATE: "its state was NaN, infinite or beyond 1e9, or had a zero quaternion",
    Status.BAD_CONTROL: "its control or external force was NaN, infinite or beyond 1e9",
    Status.BAD_PARAMETER: "one of its parameters was NaN, infinite or absurd",
    Status.DIVERGED: "no part of a step, however short, could be solved",
    Status.STEP_BUDGET: "a step needed too many parts; something spins very fast",
    Status.BAD_OUTPUT: "one of its outputs was not finite",
    Status.GRADIENT_OVERFLOW: "its gradient was not finite; shorten the horizon or use float64",
    Status.GRADIENT_UNSOLVED: "the solve for its gradient did not converge; use float64",
}
_PACKAGE = str(Path(__file__).parents[1])


def announce(flags: NDArray[np.integer], consequence: str, on_failure: str) -> None:
    """Give one warning, or one error, for all worlds whose new `flags` are not 0."""
    worlds = np.flatnonzero(flags)
    if not len(worlds):
        return
    lines = [
        f"world {world}: " + "; ".join(CAUSES[flag] for flag in Status(int(flags[world])))
        for world in worlds[:3]
    ]
    if len(worlds) > 3:
        lines.append(f"and {len(worlds) - 3} more")
    message = f"{len(worlds)} of {len(flags)} worlds flagged: " + ", ".join(lines)
    if on_failure == "raise":
        raise WorldError(message)
    warnings.warn(f"{message}. {consequence}", SurefootWarning, stacklevel=_depth_of_caller())


def _depth_of_caller() -> int:
    """The `stacklevel` for `announce` that names the user's own line."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, depth = frame.f_back, depth + 1
    return depth
