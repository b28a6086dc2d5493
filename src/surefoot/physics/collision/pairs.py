"""Each world's own list of contacts: all but those with static planes."""

from surefoot.compiler import Array, Mask, Real, function, maximum, real, when
from surefoot.physics.collision import broad_phase, grid, seams
from surefoot.physics.collision.broad_phase import BroadPhase, rows_of
from surefoot.physics.collision.entries import ManifoldPoint, Pair
from surefoot.physics.collision.grid import Node, Ridge
from surefoot.physics.collision.narrow_phase import Convexes, NarrowPhase, Spheres
from surefoot.physics.collision.near_misses import NearMisses
from surefoot.physics.collision.placed import Placed
from surefoot.physics.collision.separations import Separations
from surefoot.physics.collision.shapes import Shapes
from surefoot.physics.collision.static_tree import StaticTree
from surefoot.physics.collision.surfaces import Surfaces
from surefoot.physics.features import Features
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.own_list import OwnList
from surefoot.physics.timestep import Timing

_NO_RIDGE = Ridge(Node(real(0), real(0)), real(-1))


class PairCache:
    """What the search keeps from part to part, for as long as the parameters stay."""

    def __init__(self) -> None:
        self.tree, self.separations = StaticTree(), Separations()

    def set_up(self, shapes: Shapes) -> None:
        self.tree.fit(shapes)
        self.separations.forget()


class Pairs:
    def __init__(
        self,
        kinematics: Kinematics,
        shapes: Shapes,
        timing: Timing,
        extra_margin: Array[Real],
        features: Features,
        cache: PairCache,
    ) -> None:
        self._kinematics, self._cache = kinematics, cache
        self.placed = Placed(kinematics, shapes, timing, extra_margin, features)
        self.surfaces = None
        if features.has_surfaces:
            self.surfaces = Surfaces(self.placed, kinematics, timing, features)
        self._misses = None
        self._narrow_phase: NarrowPhase = Spheres(self.placed.convex, features)
        if not features.has_only_spheres:
            self._misses = NearMisses(
                self.placed, cache.separations, kinematics, timing, extra_margin, features
            )
            self._narrow_phase = Convexes(self.placed.convex, features, self._misses)
        self._candidates, self.contacts = OwnList(Pair), OwnList(ManifoldPoint)

    @staticmethod
    def tables(layout: Layout) -> Tables:
        if not len(layout.paired_shapes):
            return {}
        return {
            **Placed.tables(layout),
            **broad_phase.tables(layout),
            **NearMisses.tables(layout),
            **Surfaces.tables(layout),
            **grid.tables(layout),
            **seams.tables(layout),
        }

    @property
    def overflowed(self) -> Mask:
        found = self._candidates.overflowed | self.contacts.overflowed
        found = found | self._misses.overflowed if self._misses else found
        return found | self.surfaces.on_triangles.overflowed if self.surfaces else found

    @function
    def find(self, active: Mask) -> None:
        self.placed.bound()
        self._candidates.resize(0)
        self.contacts.resize(0)
        if self.surfaces:
            self.surfaces.on_triangles.resize(0)
            self.surfaces.time_limit[0] = 1e30
        if self._misses:
            self._misses.start()
        with when(active):
            self._find_candidates()
            self.placed.place_used()
            if self.surfaces:
                self.surfaces.search(self._candidates)
                self.surfaces.measure(self.contacts)
            self._narrow_phase.search(self._candidates)
            start = self.surfaces.on_triangles.count if self.surfaces else real(0)
            self._narrow_phase.measure(self.contacts, start)

    def shortfall(self, active: Mask, change: Array[Motion]) -> Real:
        """How much more margin it takes to be sure of every contact, after this `change`."""
        needed = self.placed.shortfall(active, change)
        if self._misses:
            return maximum(self._misses.shortfall(active & (needed == 0), change), needed)
        return needed

    def rolls_past(self, active: Mask, change: Array[Motion]) -> Mask:
        assert isinstance(self._narrow_phase, Convexes), "only a model with hulls asks"
        return self._narrow_phase.rolls_past(active, change)

    @function
    def _find_candidates(self) -> None:
        placed, candidates = self.placed, self._candidates
        broad = BroadPhase(placed)
        for number, is_near in broad.of_table():
            with when(self._misses.needs_search(number, is_near) if self._misses else is_near):
                rows = rows_of(number)
                placed.use(rows.first)
                placed.use(rows.second)
                with when(candidates.has_capacity_for(1)):
                    self._cache.separations.expect(number)
                ends = rows.first.to_real(), rows.second.to_real()
                candidates.append(Pair(*ends, number.to_real(), _NO_RIDGE))
        for first, second in broad.others(self._cache.tree, self._kinematics.position[0]):
            candidates.append(Pair(first, second, real(-1), _NO_RIDGE))
        for row in self.surfaces.rows() if self.surfaces else ():
            placed.use(row)
