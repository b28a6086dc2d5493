"""Turn a geom's `solref` and `solimp` into a shape's firmness and dissipation."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from surefoot.model.default_pose import STANDARD_GRAVITY
from surefoot.model.material import DEFAULT_DISSIPATION

SOLREF = (0.02, 1.0)
SOLIMP = (0.9, 0.95, 0.001, 0.5, 2.0)
# Softer than this a robot sinks by centimetres, and firmer it strains the solver in float32.
FIRMNESS = (0.01, 10.0)
DAMPING_RATIO = (0.0, 10.0)
_SHARE = (1e-4, 1 - 1e-4)  # MuJoCo keeps an impedance and a midpoint within these


class Softness(NamedTuple):
    firmness: float
    dissipation: float
    is_clamped: bool


@lru_cache(maxsize=256)
def softness(solref: tuple[float, ...], solimp: tuple[float, ...], least_time: float) -> Softness:
    """Firmness is how much less a load sinks in MuJoCo than at its defaults."""
    if solref[0] > 0:  # a time constant and a damping ratio
        ratio = solref[1]
        compliance = (max(solref[0], least_time) * ratio) ** 2
    else:  # minus a stiffness and minus a damping, each for 1 kg
        compliance = 1 / max(-solref[0], 1e-12)
        ratio = -solref[1] * math.sqrt(compliance) / 2
    usual = resting_depth((SOLREF[0] * SOLREF[1]) ** 2, SOLIMP)
    firmness = usual / max(resting_depth(compliance, solimp), 1e-12)
    kept = _within(firmness, FIRMNESS), _within(ratio, DAMPING_RATIO)
    return Softness(kept[0], DEFAULT_DISSIPATION * kept[1], kept != (firmness, ratio))


def resting_depth(compliance: float, solimp: Sequence[float]) -> float:
    """How deep a body rests on one frictionless contact in MuJoCo, in m.

    With the impedance d at that depth and D at full width, it is g compliance (1 − d) D² / d².
    """
    near, far, midpoint = (_within(solimp[k], _SHARE) for k in (0, 1, 3))
    width, power = solimp[2], max(solimp[4], 1.0)

    def depth_at(impedance: float) -> float:
        return STANDARD_GRAVITY * compliance * (1 - impedance) * (far / impedance) ** 2

    def impedance_at(depth: float) -> float:
        if width <= 1e-15:
            return (near + far) / 2
        if (x := min(depth / width, 1.0)) <= midpoint:
            return near + (far - near) * midpoint * math.pow(x / midpoint, power)
        return far - (far - near) * (1 - midpoint) * math.pow((1 - x) / (1 - midpoint), power)

    low, high = sorted((depth_at(near), depth_at(far)))
    for _ in range(60):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if depth_at(impedance_at(middle)) > middle else (low, middle)
    return low


def _within(value: float, bounds: tuple[float, float]) -> float:
    return min(max(value, bounds[0]), bounds[1])
