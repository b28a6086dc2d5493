"""`solref` and `solimp`, which ask for MuJoCo's soft constraint in the place of the hard law.

Their meaning is that of "Solver parameters" in the Modeling chapter of MuJoCo's manual.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError
from surefoot.model.schema import SCHEMA, Tables

SOLREF = (0.02, 1.0)
NO_STIFFNESS = 1e-15  # 1/s²; it stands for 0, since a solref of zeros asks for the hard law
_SOLIMP = SCHEMA["shape_solimp"]
SOLIMP: tuple[float, ...] = _SOLIMP.default
# What has a `<name>_solref` and a `<name>_solimp`.
SOFT_PARTS = [name.removesuffix("_solref") for name in SCHEMA if name.endswith("_solref")]


class Softness(NamedTuple):
    solref: tuple[float, ...] = (0.0, 0.0)  # zeros ask for the hard law
    solimp: tuple[float, ...] = SOLIMP


HARD, MUJOCO_DEFAULT = Softness(), Softness(SOLREF)


def has_one_form(solref: Floats) -> NDArray[np.bool]:
    """Whether each solref's two numbers are both positive, or neither is."""
    return np.asarray((solref[..., 0] > 0) == (solref[..., 1] > 0))


def checked_softness(prefix: str, solref: ArrayLike | None, solimp: ArrayLike | None) -> Softness:
    """Check a user's solref and solimp, which may leave out its last numbers.

    Messages put `prefix` before an argument's name.
    """
    if solref is None and solimp is None:
        return HARD
    reference = checks.finite(f"{prefix}solref", SOLREF if solref is None else solref, (2,))
    if not (has_one_form(reference) and reference.any()):
        raise ArgumentError(
            f"{prefix}solref must be a positive time constant and damping ratio, or minus a "
            f"stiffness and minus a damping that are not both zero, not {reference.tolist()}"
        )
    impedance = np.array(SOLIMP)
    if solimp is not None:
        given = checks.numbers(f"{prefix}solimp", solimp)
        impedance[: given.size] = checks.padded(f"{prefix}solimp", given, 5)[: given.size]
    impedance = impedance.clip(_SOLIMP.least, _SOLIMP.most)
    return Softness(tuple(reference.tolist()), tuple(impedance.tolist()))


def stored_softness(model: Tables, part: str, row: int) -> Softness:
    """Read one row of a model's tables. `part` is one of `SOFT_PARTS`."""
    solref, solimp = (getattr(model, f"{part}_{name}")[row] for name in Softness._fields)
    return Softness(tuple(solref.tolist()), tuple(solimp.tolist())) if solref.any() else HARD


def mixed_softness(
    both: Sequence[Softness], priority: Sequence[int], is_series: bool = False
) -> Softness:
    """The softness of a contact between two shapes of equal `solmix`; hard only if both are."""
    if all(each == HARD for each in both):
        return HARD
    both = [MUJOCO_DEFAULT if each == HARD else each for each in both]
    if priority[0] != priority[1]:
        return both[int(np.argmax(priority))]
    if is_series:
        one, other = ((*each.solref, *each.solimp) for each in both)
        mix = in_series(one, other, np.where, np.sqrt)
        return checked_softness("", mix[:2], mix[2:])
    solref, solimp = map(np.array, zip(*both, strict=True))
    reference = solref.mean(axis=0) if (solref > 0).all() else solref.min(axis=0)
    return checked_softness("", reference, solimp.mean(axis=0))


def in_series(
    one: Sequence[Any], other: Sequence[Any], where: Callable[..., Any], sqrt: Callable[..., Any]
) -> list[Any]:
    """Mix two sets of a solref and a solimp by MJCF's `solmix="series"`: the softer dominates.

    The numbers may be NumPy's or traced, with a `where` and a `sqrt` to match.
    """

    def gains(time: Any, ratio: Any) -> tuple[Any, Any]:
        period = where(time * ratio > 1e-12, time * ratio, 1e-12)
        stiffness = where(time > 0, 1 / (period * period), -time)
        return stiffness, where(time > 0, 2 / where(time > 1e-12, time, 1e-12), -ratio)

    (k1, b1), (k2, b2) = gains(*one[:2]), gains(*other[:2])
    # The damping ratios are weighted by each one's share of the strain energy.
    first, second = ((k + NO_STIFFNESS) / (k1 + k2 + 2 * NO_STIFFNESS) for k in (k2, k1))
    stiffness = 2 * k1 * first + NO_STIFFNESS
    damping = b1 * first * sqrt(2 * first) + b2 * second * sqrt(2 * second)
    is_slack, is_other_slack = k1 <= NO_STIFFNESS, k2 <= NO_STIFFNESS
    damping = where(is_slack, b1, where(is_other_slack, b2, damping))
    damping = where(is_slack & is_other_slack, 2 * b1 * b2 / (b1 + b2 + 1e-15), damping)
    is_standard = (one[0] > 0) & (other[0] > 0)
    time, ratio = 2 / (damping + 1e-15), damping / (2 * sqrt(stiffness))
    mix = [where(is_standard, time, -stiffness), where(is_standard, ratio, -damping)]
    least = _SOLIMP.least[0]  # an impedance of zero was clamped to this, and stays zero
    for a, b in zip(one[2:4], other[2:4], strict=True):
        mix.append(where((a <= least) | (b <= least), least, 2 * a * b / (a + b)))
    return mix + [(a + b) / 2 for a, b in zip(one[4:], other[4:], strict=True)]
