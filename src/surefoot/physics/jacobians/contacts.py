"""What a force needs to know of a list of contacts, whichever list it is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeAlias

from surefoot.compiler import Array, Index, Real, maximum, scratch
from surefoot.physics.forces.materials import Material
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.spatial import Force, Motion, SpatialMatrix
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.vectors import Vec3

BOTTOMLESS = 1e9  # m: the thickness of a plane or a height field
_STRIDE = 0.5  # of their thickness: how far two shapes that are near may close in one part
_SHORTEST_STRIDE = 1e-4  # m, even between shapes of no thickness

Push: TypeAlias = Callable[[Index, Force, SpatialMatrix], None]
"""Applies an impulse at a contact, to the shape that its normal points to, and adds its slope."""


@dataclass(slots=True)
class ContactPoint:
    """A contact at the part's pose. Its motion is that of the second shape against the first."""

    normal: Vec3
    depth: Real  # negative while the shapes are apart
    velocity: Motion  # at v
    bias: Vec3  # the rate of that velocity's linear part while v stays

    @property
    def closing(self) -> Real:
        return -self.normal.dot(self.velocity.linear)


@dataclass(slots=True)
class Pairing:
    """What a contact is between."""

    material: Material
    weight: Real  # its share of the material's stiffness
    thickness: Real  # the sum of the shapes' least half-thicknesses
    moved_mass: Real  # the lesser of the two rigid bodies' `moved_mass`
    moved_inertia: Real
    light_tree: Real  # the masses of the lighter tree, and of the heavier that moves
    heavy_tree: Real
    first: Real  # rigid bodies
    second: Real
    named_pair: Real  # or −1

    @property
    def stride(self) -> Real:
        return maximum(_STRIDE * self.thickness, _SHORTEST_STRIDE)


class Contacts(ABC):
    def __init__(self, capacity: str) -> None:
        self.capacity, self.points = capacity, scratch(ContactPoint, capacity)

    @abstractmethod
    def each(self) -> Iterator[Index]:
        """Visit each contact, for the worlds that have it."""

    @abstractmethod
    def pairing(self, contact: Index) -> Pairing: ...

    @abstractmethod
    def where_is(self, contact: Index) -> tuple[Real, Real, Vec3]:
        """The two shapes, and the point of contact in the frame of `Kinematics.position`."""

    @abstractmethod
    def motions(self, of_rigid_bodies: Array[Motion]) -> Iterator[tuple[Index, Motion]]:
        """Visit each contact, with its relative motion if the rigid bodies had these."""

    @abstractmethod
    def pushing(self, balance: Balance, matrix: NewtonMatrix) -> AbstractContextManager[Push]: ...
