"""List the contacts of cloth and solids, and check after the solve that none was missed.

A block of worlds shares one list, in the order of the search, and each world marks its own entries.
"""

from collections.abc import Iterator

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Variable,
    argument,
    branch,
    clip,
    detach,
    function,
    index,
    loop,
    maximum,
    nowhere,
    real,
    scratch,
    table,
    when,
    where,
    zero,
)
from surefoot.physics.deformable.collision import primitives
from surefoot.physics.deformable.collision.distances import Face
from surefoot.physics.deformable.collision.proximity import (
    LEAST_CLEARANCE,
    Entry,
    Kind,
    Pair,
    Proximity,
    Sweep,
    VertexAndShape,
    clearance,
    place_shapes,
)
from surefoot.physics.deformable.vertices import Vertices
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import ZERO, Vec3
from surefoot.physics.world import World

CAPACITY = "mesh_capacity"
# m/s: how much a speed of approach may grow in a part. The values affect only performance.
_SPEED_MARGIN_AT_SHAPES, _SPEED_MARGIN = 0.6, 0.25
_OVERHANG = 0.7  # a face still counts this share of the clearance past its border
_INSET = 2e-4  # m: how far `insets` moves a point, which is less than any pressed pair's distance
_MISSED = 2e-4  # m: how deep a vertex may go into a shape that it had no contact with
SHORTEST_PART = 1 / 32  # of a step. A mesh that is tangled already would cross in any part.


class Detection:
    @function
    def __init__(
        self,
        world: World,
        timing: Timing,
        kinematics: Kinematics,
        extra_margin: Array[Real],
        active: Mask,
    ) -> None:
        self._world, self._timing, self._kinematics = world, timing, kinematics
        self.vertices, self.placed = Vertices(kinematics), place_shapes(world, kinematics)
        self.entries, self.faces = scratch(Entry, CAPACITY), scratch(Face, CAPACITY)
        self._owns, self._wanted = scratch(Real, CAPACITY), scratch(Index)
        self._extra_margin, self._count = extra_margin, scratch(Index)
        self._wanted[0] = self._count[0] = index(0)
        self._owns.clear()
        time = detach(timing.reach)
        slack = time * _SPEED_MARGIN / 2
        sweep = Sweep(self.vertices.velocity, kinematics.velocity, real(0), time, slack)
        near = Proximity(world, kinematics, self.vertices, self.placed, sweep, active)
        self._find_at_shapes(near)
        self._find_pairs(near)

    @property
    def overflowed(self) -> Mask:
        return self._wanted[0].to_real() > argument(CAPACITY).to_real()

    def listed(self) -> Iterator[Index]:
        return loop(0, self._count[0])

    def each(self) -> Iterator[Index]:
        for contact in self.listed():
            with when(self._owns[contact] > 0):
                yield contact

    @function
    def check(self, active: Mask, change: Array[Motion]) -> tuple[Real, Mask]:
        """After this `change`: how much more margin it takes, and where primitives have crossed."""
        kinematics, timing, motions = self._kinematics, self._timing, scratch(Motion, "nrigid")
        for rigid in loop(0, argument("nrigid")):
            motions[rigid] = kinematics.velocity[rigid] + change[rigid]
        sweep = Sweep(self.vertices.rates(motions), motions, timing.lead, timing.horizon, real(0))
        near = Proximity(self._world, kinematics, self.vertices, self.placed, sweep, active)
        needed, crossed = Variable(real(0)), Variable(nowhere())
        for found in near.vertices_and_shapes(self._reach):
            is_unlisted = ~self._is_expected(found)
            with when(is_unlisted & (timing.horizon * found.later_closing - found.gap > _MISSED)):
                needed.set(maximum(1.25 * timing.horizon * found.later_closing, needed.get()))
        with when(timing.share > SHORTEST_PART):
            for pair in near.pairs():
                crossed.set(crossed.get() | self._crosses(pair))
        return needed.get(), crossed.get()

    @property
    def _reach(self) -> Real:
        return detach(self._timing.reach) * _SPEED_MARGIN_AT_SHAPES + self._extra_margin[0]

    def _is_expected(self, found: VertexAndShape) -> Mask:
        return found.gap < detach(self._timing.reach) * maximum(found.closing, 0) + self._reach

    @function
    def _find_at_shapes(self, near: Proximity) -> None:
        for found in near.vertices_and_shapes(self._reach):
            with when(self._is_expected(found)):
                self._append(found.entry, found.face)

    @function
    def _find_pairs(self, near: Proximity) -> None:
        time = detach(self._timing.reach)
        for pair in near.pairs():
            least = detach(clearance(pair.kind, pair.entry, self.placed))
            now = pair.kind.primitives(pair.points)
            is_round, velocity = self.is_round(pair.kind, pair.entry), now.of(pair.before)
            with when(now.offset.length - least < time * (velocity.length + _SPEED_MARGIN)):
                normal = now.normal(is_round, self.insets(pair.kind, pair.entry, pair.points))
                gap, closing = normal.dot(now.offset) - least, maximum(-normal.dot(velocity), 0)
                # It may be over the face now, or by the time that it gets there.
                arrival = clip(gap / (closing + 1e-9), 0, time)
                moved = [x + arrival * v for x, v in zip(pair.points, pair.before, strict=True)]
                is_over = nowhere()
                for each in (now, pair.kind.primitives(moved)):
                    is_over |= each.aside.length < _OVERHANG * least
                is_near = gap < time * (closing + _SPEED_MARGIN)
                may_touch = is_near & (is_round | (is_over & now.has_face))
                with when(may_touch & _is_apart_at_rest(pair, least)):
                    self._append(pair.entry, zero(Face))

    def insets(self, kind: Kind, entry: Entry, points: list[Vec3]) -> list[Vec3]:
        """For each of a pair's points, a short way into its solid or its shape."""
        count, positions = kind.shape_points, self.vertices.position
        is_convex = table("shape_has_two_sides", Real)[entry.shape] == 0
        centre = self.placed[entry.shape].solid.centre
        ways = [where(is_convex, centre - point, ZERO) for point in points[:count]]
        for vertex, point in zip(entry.vertices[count:], points[count:], strict=True):
            corners = (table("vertex_tetrahedron", Index)[vertex * 4 + k] for k in range(4))
            ways.append(sum((positions[corner] - point for corner in corners), ZERO))
        return [detach(_INSET * way.normalised()) for way in ways]

    def is_round(self, kind: Kind, entry: Entry) -> Mask:
        if not kind.shape_points:
            return nowhere()
        return self.placed[entry.shape].solid.radius > LEAST_CLEARANCE

    def _crosses(self, pair: Pair) -> Mask:
        timing, found = self._timing, Variable(nowhere())
        legs = [-timing.lead * v for v in pair.before], [timing.rest * v for v in pair.after]
        squares = [(x - leg[0]).dot(x - leg[0]) for leg in legs for x in leg[1:]]
        offset, most = pair.kind.primitives(pair.points).offset, real(0)
        for square in squares:
            most = maximum(square, most)
        with when(offset.dot(offset) <= 4 * most):
            within = real(LEAST_CLEARANCE / 3)
            for leg in legs:
                given = pair.kind.primitives, pair.points, leg, within
                found.set(found.get() | primitives.cross(*given))
        return found.get()

    def _append(self, entry: Entry, face: Face) -> None:
        """Entries beyond the capacity are only counted, and the caller tries again with more."""
        row = self._wanted[0]
        self._wanted[0] = row + 1
        with branch(row < argument(CAPACITY)):
            self.entries[row], self.faces[row], self._owns[row] = entry, detach(face), 1.0
            self._count[0] = row + 1


def _is_apart_at_rest(pair: Pair, least: Real) -> Mask:
    """In a mesh that is finer than it is thick, neighbours are nearer than their clearance."""
    if pair.kind.shape_points:
        return ~nowhere()
    rest = [table("vertex_rest", Vec3)[x] for x in pair.entry.vertices]
    owners = table("vertex_owner", Real)
    is_other = owners[pair.entry.a] != owners[pair.entry.d]
    return where(is_other, 1, pair.kind.primitives(rest).offset.length - 1.2 * least) > 0
