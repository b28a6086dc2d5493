"""What the lists of `Pairs` hold."""

from dataclasses import dataclass

from surefoot.compiler import Real
from surefoot.physics.collision.grid import Ridge
from surefoot.physics.vectors import Vec3


@dataclass(slots=True)
class Pair:
    """Two rows of `Placed`. If the first is a height field or a mesh, `ridge` stands for it."""

    first: Real
    second: Real
    number: Real  # in the broad phase's table, or −1
    ridge: Ridge


@dataclass(slots=True)
class ManifoldPoint:
    """One point of contact, in the world."""

    point: Vec3
    depth: Real  # negative while they are apart
    normal: Vec3  # from the first to the second
    weight: Real  # its share of the materials' stiffness
    first: Real
    second: Real
