"""Each world's own list of contacts: all but those with static planes."""

from surefoot.compiler import Array, Mask, Real, function, real, when
from surefoot.physics.collision import broad_phase, epa, faces, grid, seams
from surefoot.physics.collision.entries import ManifoldPoint, Pair
from surefoot.physics.collision.grid import Node, Ridge
from surefoot.physics.collision.hull_tables import Hulls
from surefoot.physics.collision.narrow_phase import Convexes, Spheres
from surefoot.physics.collision.placed import Placed
from surefoot.physics.collision.shapes import Shapes
from surefoot.physics.collision.surfaces import Surfaces
from surefoot.physics.features import Features
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.own_list import OwnList
from surefoot.physics.timestep import Timing

_NO_RIDGE = Ridge(Node(real(0), real(0)), real(-1))


class Pairs:
    def __init__(
        self,
        kinematics: Kinematics,
        shapes: Shapes,
        timing: Timing,
        extra_margin: Array[Real],
        features: Features,
    ) -> None:
        self.placed = Placed(kinematics, shapes, timing, extra_margin)
        self.surfaces = None
        if features.has_surfaces:
            self.surfaces = Surfaces(self.placed, kinematics, timing, features)
        narrow_phase = Spheres if features.has_only_spheres else Convexes
        self._narrow_phase = narrow_phase(self.placed.convex, features)
        self._candidates, self.contacts = OwnList(Pair), OwnList(ManifoldPoint)

    @staticmethod
    def tables(layout: Layout) -> Tables:
        if not len(layout.paired_shapes):
            return {}
        hulls = Hulls(layout.model, layout.paired_shapes, faces.HULL_FACES)
        return {
            **Placed.tables(layout),
            **broad_phase.tables(layout),
            **Surfaces.tables(layout),
            **grid.tables(layout),
            **seams.tables(layout),
            **hulls.tables(),
            **faces.tables(hulls.polygons, hulls.max_vertices),
            **epa.TABLES,
            "placed_inner_radius": hulls.inner_radius[layout.paired_shapes],
        }

    @property
    def overflowed(self) -> Mask:
        found = self._candidates.overflowed | self.contacts.overflowed
        return found | self.surfaces.footholds.overflowed if self.surfaces else found

    @function
    def find(self, active: Mask) -> None:
        self.placed.update()
        self._candidates.resize(0)
        self.contacts.resize(0)
        if self.surfaces:
            self.surfaces.footholds.resize(0)
            self.surfaces.time_limit[0] = 1e30
        with when(active):
            for first, second in broad_phase.near_pairs(self.placed):
                self._candidates.append(Pair(first, second, _NO_RIDGE))
            if self.surfaces:
                self.surfaces.search(self._candidates)
                self.surfaces.measure(self.contacts)
            self._narrow_phase.search(self._candidates)
            start = self.surfaces.footholds.count if self.surfaces else real(0)
            self._narrow_phase.measure(self.contacts, start)
