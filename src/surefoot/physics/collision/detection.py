"""`Collision`: the contacts of a part, in two lists."""

from surefoot.compiler import Array, Mask, Real, maximum
from surefoot.physics.collision.pairs import PairCache, Pairs
from surefoot.physics.collision.planes import Planes
from surefoot.physics.collision.shapes import Shapes
from surefoot.physics.features import Features
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.timestep import Timing


class Collision:
    """Static planes have a list that a block of worlds shares. All else is in each world's own."""

    def __init__(
        self,
        kinematics: Kinematics,
        shapes: Shapes,
        timing: Timing,
        extra_margin: Array[Real],
        features: Features,
        cache: PairCache | None,
    ) -> None:
        """`extra_margin`, in m, is not zero only while a part is being retried."""
        self.planes = Planes(kinematics, shapes, timing, extra_margin, features)
        self.pairs = None
        if cache:
            self.pairs = Pairs(kinematics, shapes, timing, extra_margin, features, cache)

    @staticmethod
    def tables(layout: Layout) -> Tables:
        return Shapes.tables(layout) | Planes.tables(layout) | Pairs.tables(layout)

    def find(self, active: Mask) -> None:
        self.planes.find(active)
        if self.pairs:
            self.pairs.find(active)

    def overflowed(self, active: Mask) -> Mask:
        """Where the list of contacts is too short. That of static planes never is."""
        return active & (self.pairs.overflowed if self.pairs else ~active)

    def shortfall(self, active: Mask, change: Array[Motion]) -> Real:
        """How much more margin it takes to be sure of every contact, after this `change`."""
        needed = self.planes.shortfall(active, change)
        return maximum(self.pairs.shortfall(active, change), needed) if self.pairs else needed
