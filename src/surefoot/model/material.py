"""What a shape is made of, and what it touches."""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ArgumentError
from surefoot.model.softness import checked_softness

DEFAULT_FRICTION = 1.0
DEFAULT_DISSIPATION = 10.0  # s/m: only a bounce leaves a contact faster than its inverse
CONDIMS = (1, 3, 4, 6)
MAX_PRIORITY = 2**24  # kernels compare them as floats


class Material(TypedDict, total=False):
    friction: float
    torsional_friction: float  # m: the torque that resists a turn, for each N of load
    rolling_friction: float  # likewise
    stiffness: float | None  # N/m; None suits the weight that the shape may have to carry
    firmness: float  # a factor on that default
    dissipation: float
    restitution: float
    margin: float  # m: forces begin at a distance of the sum of two shapes' margins
    # As in MJCF. Either of the first two asks for MuJoCo's soft contact.
    solref: ArrayLike | None
    solimp: ArrayLike | None
    solmix: float
    impratio: float  # of MuJoCo's pyramidal cone; 0 stands for its elliptic one
    # Sets of 32 bits. Two shapes touch if the group of either shares a bit with the other's mask.
    group: int
    mask: int
    # As in MJCF. A shape with a `condim` combines its friction by MuJoCo's rule.
    condim: int | None
    priority: int
    colour: ArrayLike | None  # red, green and blue, from 0 to 1
    visible: bool  # rays pass through a shape that is not


_DEFAULTS: dict[str, Any] = {
    "friction": DEFAULT_FRICTION,
    "torsional_friction": 0.0,
    "rolling_friction": 0.0,
    "stiffness": None,
    "firmness": 1.0,
    "dissipation": DEFAULT_DISSIPATION,
    "restitution": 0.0,
    "margin": 0.0,
    "solref": None,
    "solimp": None,
    "solmix": 1.0,
    "impratio": 0.0,
    "group": 1,
    "mask": 1,
    "condim": None,
    "priority": 0,
    "colour": None,
    "visible": True,
}


def checked_material(subject: str, given: Material) -> dict[str, Any]:
    """Every entry of a material, checked, with defaults for those left out."""
    for name in given:
        checks.one_of("shape option", name, Material.__annotations__)
    filled: dict[str, Any] = {**_DEFAULTS, **given}
    for name in (
        "friction",
        "torsional_friction",
        "rolling_friction",
        "dissipation",
        "restitution",
        "solmix",
        "impratio",
    ):
        filled[name] = checks.non_negative(f"{subject}: {name}", filled[name])
    if (restitution := filled["restitution"]) > 1:
        raise ArgumentError(f"{subject}: restitution must not exceed 1, but is {restitution}")
    filled["margin"] = checks.number(f"{subject}: margin", filled["margin"])
    filled["softness"] = checked_softness(
        f"{subject}: ", filled.pop("solref"), filled.pop("solimp")
    )
    filled["firmness"] = checks.positive(f"{subject}: firmness", filled["firmness"])
    if filled["stiffness"] is not None:
        filled["stiffness"] = checks.positive(f"{subject}: stiffness", filled["stiffness"])
    if filled["colour"] is not None:
        filled["colour"] = checks.colour(f"{subject}: colour", filled["colour"], 3)
    if not isinstance(filled["visible"], bool | np.bool):
        raise ArgumentError(f"{subject}: visible must be True or False, not {filled['visible']!r}")
    for name in ("group", "mask"):
        filled[name] = checks.whole(f"{subject}: {name}", filled[name], 0, 2**32 - 1)
    filled["priority"] = checks.whole(
        f"{subject}: priority", filled["priority"], -MAX_PRIORITY, MAX_PRIORITY
    )
    if filled["condim"] is None:
        if filled["priority"]:
            raise ArgumentError(f"{subject}: a priority needs a condim")
        return filled | {"condim": 0}
    if checks.whole(f"{subject}: condim", filled["condim"], 1) not in CONDIMS:
        raise ArgumentError(f"{subject}: condim must be 1, 3, 4 or 6, not {filled['condim']}")
    return filled
