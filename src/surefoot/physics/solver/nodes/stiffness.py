"""The slope of the elastic impulses on the vertices: a symmetric matrix of 3 × 3 blocks.

The share that depends on Δv, which tension gives, is one number in each block.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from surefoot.compiler import (
    Array,
    Index,
    Real,
    Variable,
    argument,
    detach,
    function,
    loop,
    real,
    scratch,
    table,
    where,
)
from surefoot.physics.vectors import IDENTITY, Mat3, Vec3


@dataclass(slots=True)
class Ends:
    row: Index  # vertices
    column: Index

    @staticmethod
    def of(block: Index) -> "Ends":
        return table("block_ends", Ends)[block]


@dataclass(slots=True)
class _Shares:
    plain: Real
    transposed: Real


class Stiffness:
    def __init__(self) -> None:
        self._blocks = scratch(Mat3, "blocks")
        self._blocks.clear()

    def add(self, kind: str, element: Index, corners: int, blocks: Iterable[Mat3]) -> None:
        """Add an element's blocks: that of each corner with itself and with each later one."""
        is_own = [a == b for a in range(corners) for b in range(a, corners)]
        for k, block in enumerate(map(detach, blocks)):
            pair = element * len(is_own) + k
            if not is_own[k]:
                shares = table(f"{kind}.shares", _Shares)[pair]
                block = shares.plain * block + shares.transposed * block.transposed
            self._blocks.add(table(f"{kind}.blocks", Index)[pair], block)

    def elastic(self, number: Index) -> Mat3:
        return self._blocks[number]

    def block(self, number: Index, tension: Array[Real]) -> Mat3:
        return self._blocks[number] + tension[number] * IDENTITY

    @function
    def along(self, rates: Array[Vec3], tension: Array[Real]) -> Real:
        """The quadratic form of the matrix at the vertices' `rates`."""
        total = Variable(real(0))
        for number in loop(0, argument("blocks") - 1):
            ends = Ends.of(number)
            own = rates[ends.row].dot(self.block(number, tension) @ rates[ends.column])
            total.add(where(number.to_real() < argument("nvertex").to_real(), 1, 2) * own)
        return total.get()


def add_tension(
    tension: Array[Real], kind: str, element: Index, pull: Real, shapes: Sequence[Vec3]
) -> None:
    """Add the geometric stiffness of an element whose shape functions have these gradients."""
    products = [a.dot(b) for k, a in enumerate(shapes) for b in shapes[k:]]
    for k, product in enumerate(products):
        tension.add(
            table(f"{kind}.blocks", Index)[element * len(products) + k], detach(pull * product)
        )
