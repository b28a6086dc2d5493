"""Find the points that touch a static plane now, or may before the part ends."""

import itertools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Variable,
    argument,
    branch,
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
from surefoot.physics.collision.shapes import Height, Shapes, rolling_rate
from surefoot.physics.features import Features
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import Vec3

# m/s. A point is listed if it would reach the plane by gaining this much speed in the part. The
# value affects only speed: `shortfall` finds any point that should have been listed.
SURPRISE_SPEED = 1.5
TOUCHING = 2e-4  # m: the widest gap across which an impact can be struck


@dataclass(slots=True)
class PlanePair:
    plane: Index
    shape: Index
    rigid: Index


@dataclass(slots=True)
class Candidate:
    pair: Index
    point: Index


@dataclass(slots=True)
class Touch:
    """Where a shape meets a plane, in world axes."""

    arm: Vec3  # from the rigid body's origin to the point on the shape's surface
    rolling: Vec3  # the velocity at which that point moves over the shape
    normal: Vec3
    depth: Real  # negative while they are apart


class Planes:
    """Keeps one list for a block of worlds, in table order, and marks each world's own entries."""

    def __init__(
        self,
        kinematics: Kinematics,
        shapes: Shapes,
        timing: Timing,
        extra_margin: Array[Real],
        features: Features,
    ) -> None:
        self._kinematics, self._shapes, self._timing = kinematics, shapes, timing
        self.pairs = table("pair_table", PlanePair)
        self._extra_margin, self._features = extra_margin, features
        self._count = scratch(Index)
        self._list, self._is_listed = scratch(Candidate, "contacts"), scratch(Real, "contacts")

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model = layout.model
        rigid = layout.body_rigid[model.shape_body]
        planes, shapes = np.flatnonzero(layout.is_static_plane), np.argsort(rigid, kind="stable")
        which, shape = np.nonzero(layout.touching.allows(planes[:, None], shapes))
        pairs = list(zip(planes[which], shapes[shape], rigid[shapes[shape]], strict=True))
        # A group is the pairs of one plane and one rigid body.
        groups = [len(list(group)) for _, group in itertools.groupby(pairs, lambda p: p[::2])]
        points = Shapes.points_of(layout)
        return {
            "pairs": len(pairs),
            "pair_table": np.array(pairs, np.int64),
            "groups": len(groups),
            "group_first_pair": np.cumsum([0, *groups]),
            "contacts": sum(len(points[shape]) for _, shape, _ in pairs),  # so none is dropped
        }

    @function
    def find(self, active: Mask) -> None:
        count = Variable(index(0))
        for candidate, below, _ in self._points_below(active, self._forecast, slice(0, 2)):
            with branch(below.any()):
                self._list[count.get()] = candidate
                self._is_listed[count.get()] = where(below, 1, 0)
                count.set(count.get() + 1)
        self._count[0] = count.get()

    @function
    def shortfall(self, active: Mask, change: Array[Motion]) -> Real:
        """How much more margin it takes to list every point that `change` puts below a plane."""

        def heights(pair: PlanePair) -> list[Height]:
            velocity = self._kinematics.velocity[pair.rigid] + change[pair.rigid]
            return [*self._forecast(pair), self._height_after(pair, velocity, self._timing.horizon)]

        needed = Variable(real(0))
        for _, below, (now, expected, _) in self._points_below(active, heights, slice(2, 3)):
            with when(below & (now >= 0) & (expected >= 0)):
                needed.set(maximum(expected + self._margin, needed.get()))
        return needed.get()

    def each(self) -> Iterator[Index]:
        """Visit each listed contact, for the worlds that listed it."""
        for contact in loop(0, self._count[0]):
            with when(self._is_listed[contact] > 0):
                yield contact

    def pair_of(self, contact: Index) -> Index:
        return self._list[contact].pair

    def measure(self, contact: Index) -> Iterator[Touch]:
        """Yield a contact's geometry, once in each branch that can apply."""
        candidate = self._list[contact]
        pair = self.pairs[candidate.pair]
        solid, normal = self._shapes.solid[pair.shape], self._normal(pair)
        height = solid.seen(self._height(pair))
        to_world, spin = (
            self._kinematics.orientation[pair.rigid],
            self._kinematics.velocity[pair.rigid].angular,
        )
        turn = solid.axes.transposed @ (to_world.transposed @ spin.cross(normal))
        semi_axes = self._shapes.semi_axes(pair.shape, candidate.point)
        own = rolling_rate(semi_axes, solid.radius, -height.slope, turn, self._timing.reach)
        rolling = to_world @ (solid.axes @ own)
        for point in self._shapes.locate(pair.shape, candidate.point, height, self._features):
            arm = self._kinematics.orientation[pair.rigid] @ (solid.centre + solid.axes @ point)
            yield Touch(arm - solid.radius * normal, rolling, normal, -height.at(point))

    @property
    def _margin(self) -> Real:
        return SURPRISE_SPEED * self._timing.reach + self._extra_margin[0]

    def _force_margin(self, pair: PlanePair) -> Real:
        """The widest gap at which the two may push."""
        return self._shapes.margin(pair.shape) + self._shapes.margin(pair.plane)

    def _normal(self, pair: PlanePair) -> Vec3:
        return self._shapes.solid[pair.plane].axes.z

    def _height(self, pair: PlanePair) -> Height:
        normal = self._normal(pair)
        position = self._kinematics.position
        origin = position[pair.rigid] - (position[0] + self._shapes.solid[pair.plane].centre)
        to_rigid = self._kinematics.orientation[pair.rigid].transposed
        return Height(normal.dot(origin), to_rigid @ normal)

    def _height_after(self, pair: PlanePair, velocity: Motion, h: Real) -> Height:
        now, normal = self._height(pair), self._normal(pair)
        to_rigid = self._kinematics.orientation[pair.rigid].transposed
        swing = to_rigid @ normal.cross(velocity.angular)
        return Height(now.origin + h * normal.dot(velocity.linear), now.slope + h * swing)

    def _forecast(self, pair: PlanePair) -> list[Height]:
        """The height now, and the least that is expected at the end of the part."""
        coasting = self._height_after(
            pair, self._kinematics.velocity[pair.rigid], self._timing.reach
        )
        now = self._height(pair)
        if self._features.bounces:  # a point that has just been struck must stay listed
            now.origin -= TOUCHING
        return [now, Height(coasting.origin - self._margin, coasting.slope)]

    def _points_below(
        self, active: Mask, heights_of: Callable[[PlanePair], list[Height]], watched: slice
    ) -> Iterator[tuple[Candidate, Mask, list[Real]]]:
        """Yield points, whether one of their `watched` heights is negative, and all their heights.

        The first height must be the present one. A shape is passed over unless its bounding
        sphere, and then its bounding box, is low enough.
        """

        def any_below(values: list[Real]) -> Mask:
            return reduce(operator.or_, (value < 0 for value in values[watched]))

        first = table("group_first_pair", Index)
        for group in loop(0, argument("groups")):
            over_rigid = heights_of(self.pairs[first[group]])
            # No less than the length of each slope, which is close to 1.
            steepness = [(1 + each.slope.dot(each.slope)) / 2 for each in over_rigid]
            for pair in loop(first[group], first[group + 1]):
                shape = self.pairs[pair].shape
                solid = self._shapes.solid[shape]
                margin = self._force_margin(self.pairs[pair])
                spheres = zip(over_rigid, steepness, strict=True)
                near = active & any_below(
                    [h.at(solid.centre) - s * solid.reach - margin for h, s in spheres]
                )
                with branch(near.any()):
                    solid = self._shapes.solid[shape]
                    true = [solid.seen(height) for height in over_rigid]
                    heights = [Height(each.origin - margin, each.slope) for each in true]
                    near &= any_below([h.origin - abs(h.slope).dot(solid.extents) for h in heights])
                    with branch(near.any()):
                        for point in self._shapes.points(shape):
                            for place in self._shapes.locate(shape, point, true[0], self._features):
                                values = [height.at(place) for height in heights]
                                yield Candidate(pair, point), near & any_below(values), values
