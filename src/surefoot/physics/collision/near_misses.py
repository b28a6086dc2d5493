"""Pairs of shapes that are near, but are not expected to touch in this part.

Most near pairs of a robot are such. They get no contact points and take no part in the solve. Once
the motion is known each is checked again, and if one would have touched, the part is redone.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Variable,
    argument,
    branch,
    detach,
    function,
    index,
    loop,
    maximum,
    real,
    scratch,
    table,
    when,
    where,
)
from surefoot.physics.collision.approach import Approach
from surefoot.physics.collision.broad_phase import rows_of
from surefoot.physics.collision.convex import Convex
from surefoot.physics.collision.difference import Difference, Overlap
from surefoot.physics.collision.entries import Pair
from surefoot.physics.collision.flush import GAP, flush_faces
from surefoot.physics.collision.gjk import gjk
from surefoot.physics.collision.placed import LOOSE_SURPRISE, Placed
from surefoot.physics.collision.separations import Separations, gap_of_boxes
from surefoot.physics.collision.shapes import widest_margins
from surefoot.physics.features import Features
from surefoot.physics.jacobians.edges import as_lookup
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.own_list import OwnList
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import ZERO, Vec3

# m/s. A pair is listed if a shape on a joint would touch the other after gaining this much speed.
SURPRISE = 0.06
_FAR = 1e30  # m


@dataclass(slots=True)
class _Margins:
    """What the margins of a placed shape's pairs depend on."""

    rigid: Real
    surprise: Real
    margin: Real
    seam: Real  # m: the widest gap to a flush box, which may take over this box's contacts


@dataclass(slots=True)
class _Miss:
    normal: Vec3  # in world axes, or zero if `gap` is only a lower bound
    gap: Real
    first: Real
    second: Real


class NearMisses:
    def __init__(
        self,
        placed: Placed,
        separations: Separations,
        kinematics: Kinematics,
        timing: Timing,
        extra_margin: Array[Real],
        features: Features,
    ) -> None:
        self._placed, self.separations, self._kinematics = placed, separations, kinematics
        self._timing, self._extra_margin, self._features = timing, extra_margin, features
        # Pairs that a bound culled are in one list for the block. Those that GJK culled are in
        # each world's own.
        self._culled, self._gap = scratch(Index, "tried"), scratch(Real, "tried")
        self._culled_count, self._own_culled = scratch(Index), scratch(Real)
        self._own = OwnList(_Miss)

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model, shapes = layout.model, layout.paired_shapes
        rigid = layout.body_rigid[model.shape_body[shapes]]
        surprise = np.where(layout.rigid_is_alone[rigid], LOOSE_SURPRISE, SURPRISE) * (rigid > 0)
        seam = GAP * np.isin(np.arange(len(shapes)), flush_faces(layout)[:, 0])
        return {"placed_margins": np.c_[rigid, surprise, widest_margins(layout)[shapes], seam]}

    @property
    def overflowed(self) -> Mask:
        return ~self._own.has_capacity_for(self._own_culled[0])

    def start(self) -> None:
        self._culled_count[0], self._own_culled[0] = index(0), 0.0
        self._own.resize(0)
        kinematics = self._kinematics
        self._twists = self._displacements(kinematics.velocity.__getitem__, self._timing.reach)

    def needs_search(self, number: Index, is_near: Mask) -> Mask:
        """Whether no cheap bound on the gap can rule out this pair of the broad phase's table."""
        placed, rows = self._placed, rows_of(number)
        first, second = placed.shapes[rows.first], placed.shapes[rows.second]
        gap = Variable(gap_of_boxes(first, second))
        approach = self._of_table(number, self._twists, self._slack(rows.first, rows.second))
        with when(is_near & (gap.get() < approach.most) & self.separations.is_known(number)):
            first, second = placed.shapes[rows.first], placed.shapes[rows.second]
            gap.set(maximum(self.separations.least_gap(number, first, second), gap.get()))
        is_apart = gap.get() >= approach.most
        # A pair with a wider gap need not be listed, since `Placed.shortfall` checks it.
        widest = placed.forecast[rows.first].stray + placed.forecast[rows.second].stray
        is_culled = is_near & is_apart & (gap.get() < widest + approach.spare)
        with branch(is_culled.any()):
            count = self._culled_count[0]
            self._culled[count], self._gap[count] = number, where(is_culled, gap.get(), _FAR)
            self._culled_count[0] = count + 1
            self._own_culled.add(0, where(is_culled, 1, 0))
        return is_near & ~is_apart

    def forecast(self) -> Callable[[Pair, Convex, Convex], Approach]:
        """A function that gives a pair's approach if the velocities stay."""
        twists = as_lookup(self._twists)

        def approach(pair: Pair, first: Convex, second: Convex) -> Approach:
            twist = _relative(twists, pair.first, pair.second)
            return Approach.of(first, second, twist, self._slack(pair.first, pair.second))

        return approach

    def outcome(self, change: Array[Motion]) -> Callable[[Pair], Motion]:
        """A function that gives the second shape's displacement against the first's."""
        twists = as_lookup(self._displacements_after(change))
        return lambda pair: _relative(twists, pair.first, pair.second)

    def add(self, pair: Pair, gap: Real, normal: Vec3) -> None:
        """Note a pair to check again. `gap` is its distance, or a lower bound if `normal` is 0."""
        self._own.append(_Miss(normal, gap, pair.first, pair.second))

    @function
    def shortfall(self, active: Mask, change: Array[Motion]) -> Real:
        """The extra margin needed to list each near miss that `change` brings into touch."""
        placed, twists, needed = self._placed, self._displacements_after(change), Variable(real(0))
        with when(active):
            searched = self._own.count
            for entry in loop(0, self._culled_count[0]):
                number, gap = self._culled[entry], self._gap[entry]
                rows = rows_of(number)
                approach = self._of_table(number, twists, _margin(rows.first, rows.second))
                with when(gap < approach.most):
                    placed.use(rows.first)
                    placed.use(rows.second)
                    self._own.append(_Miss(ZERO, gap, rows.first.to_real(), rows.second.to_real()))
            with when(self._own.count > searched):
                placed.place_used()
            with when(self._own.count > 0):
                own_twists = as_lookup(twists)
                for _, miss in self._own:
                    needed.set(maximum(self._closed(miss, own_twists), needed.get()))
        return needed.get()

    def _closed(self, miss: _Miss, twists: Array[Motion]) -> Real:
        """How far the two shapes approach, if that is more than their distance, or else zero."""
        rows, convex = (miss.first, miss.second), self._placed.convex
        first, second = convex[miss.first], convex[miss.second]
        approach = Approach.of(first, second, _relative(twists, *rows), _margin(*rows))
        exact, may_touch = Variable(miss), miss.gap < approach.most
        with when(may_touch & (miss.normal.dot(miss.normal) == 0)):
            difference = Difference(convex[miss.first], convex[miss.second], self._features)
            overlap = Variable(difference.overlap_of_boxes())
            with when(difference.may_touch(overlap.get())):
                overlap.set(gjk(difference, overlap.get().normal, approach.most).overlap)
            found: Overlap = overlap.get()
            is_near = difference.may_touch(found) & (difference.gap(found) < approach.most)
            gap = where(is_near, difference.gap(found), _FAR)
            exact.set(_Miss(convex[miss.first].axes @ found.normal, gap, *rows))
        closed = approach.along(exact.get().normal)
        return where(may_touch & (exact.get().gap < closed), closed, 0)

    def _displacements(self, velocity: Callable[[Index], Motion], time: Real) -> Array[Motion]:
        """Each rigid body's displacement over a `time`, about the origin of the positions."""
        twists, position = scratch(Motion, "nrigid"), self._kinematics.position
        for rigid in loop(0, argument("nrigid")):
            twists[rigid] = detach(time * velocity(rigid).at(-position[rigid]))
        return twists

    def _displacements_after(self, change: Array[Motion]) -> Array[Motion]:
        velocity = self._kinematics.velocity
        return self._displacements(lambda k: velocity[k] + change[k], self._timing.horizon)

    def _of_table(self, number: Index, twists: Array[Motion], slack: Real) -> Approach:
        rows, rigid, shapes = rows_of(number), table("placed_rigid", Index), self._placed.shapes
        twist = twists[rigid[rows.second]] - twists[rigid[rows.first]]
        return Approach.of(shapes[rows.first], shapes[rows.second], twist, slack)

    def _slack(self, first: Index | Real, second: Index | Real) -> Real:
        one, other = (table("placed_margins", _Margins)[row] for row in (first, second))
        gain = detach(self._timing.reach) * (one.surprise + other.surprise)
        return gain + _margin(first, second) + maximum(one.seam, other.seam) + self._extra_margin[0]


def _margin(first: Index | Real, second: Index | Real) -> Real:
    return (
        table("placed_margins", _Margins)[first].margin
        + table("placed_margins", _Margins)[second].margin
    )


def _relative(twists: Array[Motion], first: Real, second: Real) -> Motion:
    one, other = (twists[table("placed_margins", _Margins)[row].rigid] for row in (first, second))
    return other - one
