"""`Collision`: the contacts of a part, in two lists."""

import numpy as np

from surefoot.compiler import Array, Mask, Real, maximum, nowhere
from surefoot.physics.collision import epa, faces, mesh_tables
from surefoot.physics.collision.faces import HULL_FACES
from surefoot.physics.collision.hull_tables import Hulls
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
        self.pairs, self._features = None, features
        if cache:
            self.pairs = Pairs(kinematics, shapes, timing, extra_margin, features, cache)

    @staticmethod
    def tables(layout: Layout) -> Tables:
        searched = np.union1d(layout.paired_shapes, layout.measured_shapes)
        hulls = Hulls(layout.model, np.union1d(searched, layout.plane_pairs[:, 1]), searched)
        lists = Planes.tables(layout, hulls) | Pairs.tables(layout)
        if len(layout.paired_shapes) or layout.model.nsubject:  # distance sensors search too
            lists |= faces.tables(hulls.polygons, int(hulls.max_weighted.max(initial=0)))
            lists |= epa.TABLES
        return Shapes.tables(layout) | hulls.tables(HULL_FACES) | mesh_tables.tables(layout) | lists

    def find(self, active: Mask) -> None:
        self.planes.find(active)
        if self.pairs:
            self.pairs.find(active)

    def overflowed(self, active: Mask) -> Mask:
        """Where the list of contacts is too short. That of static planes never is."""
        return active & self.pairs.overflowed if self.pairs else nowhere()

    def shortfall(self, active: Mask, change: Array[Motion]) -> Real:
        """How much more margin it takes to be sure of every contact, after this `change`."""
        needed = self.planes.shortfall(active, change)
        return maximum(self.pairs.shortfall(active, change), needed) if self.pairs else needed

    def rolls_past(self, active: Mask, change: Array[Motion]) -> Mask:
        """Whether `change` turns a hull onto a vertex that its contacts had not counted on."""
        found = nowhere()
        if self._features.has_hulls_on_planes:
            found |= self.planes.rolls_past(active, change)
        if self.pairs and "hull" in self._features.families:
            found |= self.pairs.rolls_past(active, change)
        return found
