"""Ranges and softness as keyword arguments of MuJoCo's `add_` methods."""

from typing import Any

import numpy as np

from surefoot.checks import Floats
from surefoot.model.softness import HARD, Softness

_VAST = 1e9  # stands for infinity, since MuJoCo's ranges have both ends or none


def as_range(limits: Floats, prefix: str = "") -> dict[str, Any]:
    return {
        f"{prefix}limited": bool(np.isfinite(limits).any()),
        f"{prefix}range": limits.clip(-_VAST, _VAST),
    }


def as_soft(softness: Softness, suffix: str = "") -> dict[str, Any]:
    """What is hard gets MuJoCo's defaults."""
    return {} if softness == HARD else {n + suffix: x for n, x in softness._asdict().items()}
