"""Counter-based random numbers: a function of a key and a counter, and so of nothing else.

The generator is Threefry-2x32 with 20 rounds, from Salmon, Moraes, Dror and Shaw, "Parallel Random
Numbers: As Easy as 1, 2, 3".
"""

from __future__ import annotations

import math
from typing import TypeAlias

from surefoot.compiler.elementary import log, sincos
from surefoot.compiler.ir import Kind, Node, Op
from surefoot.compiler.trace import emit
from surefoot.compiler.values import Real, Value, sqrt

_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_PARITY = 0x1BD11BDA
FRACTION_BITS = 23  # so that a uniform number is exact in float32, and neither 0 nor 1


class Word(Value):
    """An unsigned integer of 32 bits for each world. Sums wrap round."""

    __slots__ = ()
    kind = Kind.WORD

    def _with(self, op: Op, other: Word | int) -> Word:
        return Word(emit(op, Kind.WORD, (self.node, word(other).node)))

    def __add__(self, other: Word | int) -> Word:
        return self._with(Op.ADD, other)

    def __xor__(self, other: Word | int) -> Word:
        return self._with(Op.XOR, other)

    def rotated(self, places: int) -> Word:
        return self._with(Op.ROTATE_LEFT, places)

    def top(self, bits: int) -> Real:
        """The highest `bits`, at most 24, as a whole number."""
        return Real(emit(Op.TO_REAL, Kind.REAL, (self._with(Op.SHIFT_RIGHT, 32 - bits).node,)))


Pair: TypeAlias = tuple[Word, Word]


def word(value: Word | Real | int) -> Word:
    """A real must be a whole number from 0 to 2²⁴."""
    if isinstance(value, Real):
        return Word(emit(Op.TO_WORD, Kind.WORD, (value.node,)))
    return value if isinstance(value, Word) else Word(Node(Op.CONSTANT, Kind.WORD, data=value))


def threefry(key: Pair, counter: Pair) -> Pair:
    schedule = (*key, key[0] ^ key[1] ^ _PARITY)
    x, y = counter[0] + key[0], counter[1] + key[1]
    for turn in range(20):
        x += y
        y = y.rotated(_ROTATIONS[turn % 8]) ^ x
        if turn % 4 == 3:
            injection = turn // 4 + 1
            x += schedule[injection % 3]
            y += schedule[(injection + 1) % 3] + injection
    return x, y


def uniform(bits: Word) -> Real:
    """Between 0 and 1."""
    return (bits.top(FRACTION_BITS) + 0.5) / 2.0**FRACTION_BITS


def normals(bits: Pair) -> tuple[Real, Real]:
    """Two independent standard normal numbers, by Box and Muller's transform."""
    radius = sqrt(-2 * log(uniform(bits[0])))
    sine, cosine = sincos(2 * math.pi * uniform(bits[1]))
    return radius * cosine, radius * sine
