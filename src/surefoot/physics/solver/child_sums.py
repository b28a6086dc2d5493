"""Sums over each rigid body's children, in an inward sweep."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from surefoot.compiler import Array, Index, scratch, table, zero
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.joints import Joint
from surefoot.physics.multibody.spatial import Force, SpatialMatrix, SymmetricMatrix

Summed = TypeVar("Summed", Force, SpatialMatrix, SymmetricMatrix)

# Slots: one is always zero, and one takes what goes to the static rigid body.
_EMPTY, _UNUSED = 0, 1


@dataclass(slots=True)
class _Slots:
    own: Index  # holds the sum over this rigid body's children
    siblings: Index  # holds its parent's sum so far
    parent: Index  # takes its parent's new sum


class ChildSums(Generic[Summed]):
    """The sums, in a few slots. A parent reuses a child's, so each limb needs about one.

    That keeps them in the nearest cache, and nothing has to be cleared. It has no derivative.
    """

    def __init__(self, element: type[Summed]) -> None:
        self._sums: Array[Summed] = scratch(element, "sum_slots")
        self._sums[_EMPTY] = zero(element)
        self._slots = table("sum_table", _Slots)

    @staticmethod
    def tables(layout: Layout) -> Tables:
        slots = np.full((layout.rigid_bodies, 3), _EMPTY)
        free: list[int] = []
        count = 2
        for rigid in range(layout.rigid_bodies - 1, 0, -1):
            parent = layout.rigid_parent[rigid]
            if slots[rigid, 0] != _EMPTY:
                free.append(slots[rigid, 0])
            slots[rigid, 1] = slots[parent, 0]
            if parent and slots[parent, 0] == _EMPTY:
                slots[parent, 0], count = (free.pop(), count) if free else (count, count + 1)
            slots[rigid, 2] = slots[parent, 0] if parent else _UNUSED
        return {"sum_slots": count, "sum_table": slots}

    def received(self, joint: Joint) -> Summed:
        return self._sums[self._slots[joint.rigid].own]

    def pass_up(self, joint: Joint, load: Summed) -> None:
        """`load` is about the parent's origin."""
        slots = self._slots[joint.rigid]
        self._sums[slots.parent] = self._sums[slots.siblings] + load
