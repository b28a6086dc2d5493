"""`solref` and `solimp`, which ask for MuJoCo's soft constraint in the place of the hard law.

Their meaning is that of "Solver parameters" in the Modeling chapter of MuJoCo's manual.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError
from surefoot.model.schema import SCHEMA, Tables

SOLREF = (0.02, 1.0)
_SOLIMP = SCHEMA["shape_solimp"]
SOLIMP: tuple[float, ...] = _SOLIMP.default
# What has a `<name>_solref` and a `<name>_solimp`.
SOFT_PARTS = [name.removesuffix("_solref") for name in SCHEMA if name.endswith("_solref")]


class Softness(NamedTuple):
    solref: tuple[float, ...] = (0.0, 0.0)  # zeros ask for the hard law
    solimp: tuple[float, ...] = SOLIMP


HARD, MUJOCO_DEFAULT = Softness(), Softness(SOLREF)


def has_one_form(solref: Floats) -> NDArray[np.bool]:
    """Both numbers are positive, or neither is."""
    return np.asarray((solref[..., 0] > 0) == (solref[..., 1] > 0))


def checked_softness(prefix: str, solref: ArrayLike | None, solimp: ArrayLike | None) -> Softness:
    """Messages put `prefix` before an argument's name. `solimp` may leave out its last numbers."""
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
    """`part` is one of `SOFT_PARTS`."""
    solref, solimp = (getattr(model, f"{part}_{name}")[row] for name in Softness._fields)
    return Softness(tuple(solref.tolist()), tuple(solimp.tolist())) if solref.any() else HARD


def mixed_softness(both: Sequence[Softness], priority: Sequence[int]) -> Softness:
    """Of a contact between two shapes of equal `solmix`. It is hard only if both are."""
    if all(each == HARD for each in both):
        return HARD
    both = [MUJOCO_DEFAULT if each == HARD else each for each in both]
    if priority[0] != priority[1]:
        return both[int(np.argmax(priority))]
    solref, solimp = map(np.array, zip(*both, strict=True))
    reference = solref.mean(axis=0) if (solref > 0).all() else solref.min(axis=0)
    return checked_softness("", reference, solimp.mean(axis=0))
