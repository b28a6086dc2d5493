"""Which values a world may hold."""

from typing import Any

from surefoot.compiler import Array, Mask, Variable

LARGEST_VALUE = 1e9  # a coordinate, speed or control beyond this is absurd


def all_sound(values: Array[Any], among: Mask, bound: float = LARGEST_VALUE) -> Mask:
    """Those of `among` for which every value is smaller than `bound`, and so not NaN."""
    sound = Variable(among)
    for k in values.each():
        sound.set(sound.get() & (abs(values.flat[k]) < bound))
    return sound.get()
