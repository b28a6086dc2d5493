"""The coordinates that a step advances, and which values they may hold."""

from typing import Any, NamedTuple

from surefoot.compiler import Array, Mask, Real, Variable, scratch

LARGEST_VALUE = 1e9  # a coordinate, speed or control beyond this is absurd


class Coordinates(NamedTuple):
    q: Array[Real]
    remainder: Array[Real]  # what rounding left out of q
    v: Array[Real]

    @staticmethod
    def new() -> "Coordinates":
        return Coordinates(scratch(Real, "nq"), scratch(Real, "nq"), scratch(Real, "nv"))


def all_within(values: Array[Any], among: Mask, bound: float = LARGEST_VALUE) -> Mask:
    """The worlds of `among` in which every value is smaller than `bound`, and so not NaN."""
    inside = Variable(among)
    for k in values.each():
        inside.set(inside.get() & (abs(values.flat[k]) < bound))
    return inside.get()
