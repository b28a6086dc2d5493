"""What a shape is made of, and what it touches."""

from typing import Any, TypedDict

from surefoot.errors import ArgumentError
from surefoot.model import checks

DEFAULT_FRICTION = 1.0
DEFAULT_DISSIPATION = 10.0  # s/m: only a bounce leaves a contact faster than its inverse


class Material(TypedDict, total=False):
    friction: float
    stiffness: float | None  # N/m; None suits the weight that the shape may have to carry
    dissipation: float
    restitution: float
    # Sets of 32 bits. Two shapes touch if the group of either shares a bit with the other's mask.
    group: int
    mask: int


def filled_in(subject: str, given: Material) -> dict[str, Any]:
    """Every entry of a material, checked, with defaults for those left out."""
    for name in given:
        checks.one_of("shape option", name, Material.__annotations__)
    stiffness = given.get("stiffness")
    restitution = checks.non_negative(f"{subject}: restitution", given.get("restitution", 0.0))
    if restitution > 1:
        raise ArgumentError(f"{subject}: restitution must not exceed 1, but is {restitution}")
    return {
        "friction": checks.non_negative(
            f"{subject}: friction", given.get("friction", DEFAULT_FRICTION)
        ),
        "stiffness": None
        if stiffness is None
        else checks.positive(f"{subject}: stiffness", stiffness),
        "dissipation": checks.non_negative(
            f"{subject}: dissipation", given.get("dissipation", DEFAULT_DISSIPATION)
        ),
        "restitution": restitution,
        "group": checks.whole(f"{subject}: group", given.get("group", 1), 0, 2**32 - 1),
        "mask": checks.whole(f"{subject}: mask", given.get("mask", 1), 0, 2**32 - 1),
    }
