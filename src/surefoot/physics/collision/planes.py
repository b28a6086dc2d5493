"""Find the points that touch a static plane now, or may before the part ends."""

import itertools
import operator
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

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
    most,
    nowhere,
    real,
    scratch,
    table,
    when,
    where,
)
from surefoot.physics.collision import hulls
from surefoot.physics.collision.hull_tables import Hulls
from surefoot.physics.collision.shapes import Height, Shapes, rolling_rate
from surefoot.physics.features import Features
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.own_list import OwnList
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import ZERO, Vec3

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
    point: Index  # unused for a hull, where each world has its own vertex


@dataclass(slots=True)
class Touch:
    """Where a shape meets a plane, in world axes."""

    arm: Vec3  # from the rigid body's origin to the point on the shape's surface
    rolling: Vec3  # the velocity at which that point moves over the shape
    normal: Vec3
    depth: Real  # negative while they are apart
    weight: Real  # its share of the materials' stiffness


class _Low(NamedTuple):
    """A shape that is low enough that it may reach a plane. Heights are over its own frame."""

    pair: Index
    shape: Index
    is_near: Mask
    present: Height
    heights: list[Height]  # as `_heights` gives them, less the margin at which the forces begin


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
        self._vertex = scratch(hulls.Entry, "contacts")

    @staticmethod
    def tables(layout: Layout, of_hulls: Hulls) -> Tables:
        model = layout.model
        rigid = layout.body_rigid[model.shape_body]
        pairs = [(plane, shape, rigid[shape]) for plane, shape in layout.plane_pairs.tolist()]
        # A group is the pairs of one plane and one rigid body.
        groups = [len(list(group)) for _, group in itertools.groupby(pairs, lambda p: p[::2])]
        is_hull = np.array(model.shape_types, str) == "hull"
        counts = np.where(is_hull, of_hulls.max_weighted, [*map(len, Shapes.points_of(model))])
        return {
            "pairs": len(pairs),
            "pair_table": np.array(pairs, np.int64),
            "groups": len(groups),
            "group_first_pair": np.cumsum([0, *groups]),
            "contacts": int(counts[layout.plane_pairs[:, 1]].sum()),  # so none is dropped
            "shape_is_hull": is_hull.astype(np.int64),
        }

    @function
    def find(self, active: Mask) -> None:
        count = Variable(index(0))

        def add(candidate: Candidate, is_listed: Mask) -> None:
            mark = where(is_listed, 1, 0)
            self._list[count.get()], self._is_listed[count.get()] = candidate, mark
            count.set(count.get() + 1)

        for low in self._low_shapes(active):
            for point, values in self._points(low):
                with branch((below := low.is_near & _any_below(values)).any()):
                    add(Candidate(low.pair, point), below)
            for _ in self._if_hull(low.shape):
                found = self._weighted_vertices(low)
                for k in loop(0, most(found.count)):
                    self._vertex[count.get()] = found.entries[k]
                    add(Candidate(low.pair, index(0)), k.to_real() < found.count)
        self._count[0] = count.get()

    def _weighted_vertices(self, low: _Low) -> OwnList[hulls.Entry]:
        found, downward = OwnList(hulls.Entry, "max_weighted"), self._downward(self.pairs[low.pair])
        found.resize(0)
        for vertex, values in self._vertices(low):
            with when(_any_below(values)):  # noqa: SIM117
                with when(hulls.weight(vertex.row, *downward) > 0):
                    found.append(vertex)
        return found

    @function
    def shortfall(self, active: Mask, change: Array[Motion]) -> Real:
        """How much more margin it takes to list every point that `change` puts below a plane."""

        def note(is_near: Mask, now: Real, expected: Real, after: Real) -> None:
            with when(is_near & (after < 0) & (now >= 0) & (expected >= 0)):
                needed.set(maximum(expected + self._margin, needed.get()))

        needed = Variable(real(0))
        for low in self._low_shapes(active, change):
            # Only a shape that has strayed beyond the margin can have such a point.
            _, expected, after = low.heights
            strayed = abs(after.slope - expected.slope).dot(self._shapes.solid[low.shape].extents)
            low = low._replace(is_near=low.is_near & (after.origin - strayed < expected.origin))
            with branch(low.is_near.any()):
                for _, values in self._points(low):
                    note(low.is_near, *values)
                for _ in self._if_hull(low.shape):
                    for _, values in self._vertices(low):
                        note(low.is_near, *values)
        return needed.get()

    @function
    def rolls_past(self, active: Mask, change: Array[Motion]) -> Mask:
        """Whether `change` turns a hull so far that a vertex with no weight goes into a plane."""
        found = Variable(nowhere())
        for low in self._low_shapes(active, change):
            for _ in self._if_hull(low.shape):
                with when(low.is_near):
                    found.set(found.get() | self._is_overtaken(low))
        return found.get()

    def _is_overtaken(self, low: _Low) -> Mask:
        (downward, extents), (_, _, after) = self._downward(self.pairs[low.pair]), low.heights
        return hulls.is_overtaken(
            self._hull(low.shape),
            extents,
            downward,
            -after.slope,
            depth_of=lambda vertex: -after.at(vertex.vector.stretched(extents)),
        )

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
        to_world = self._kinematics.orientation[pair.rigid]
        spin = self._kinematics.velocity[pair.rigid].angular
        turn = solid.axes.transposed @ (to_world.transposed @ spin.cross(normal))
        semi_axes = self._shapes.semi_axes(pair.shape, candidate.point)
        own = rolling_rate(semi_axes, solid.radius, -height.slope, turn, self._timing.reach)
        rolling = to_world @ (solid.axes @ own)

        def touch(point: Vec3, rolling: Vec3, weight: Real) -> Touch:
            arm = self._kinematics.orientation[pair.rigid] @ (solid.centre + solid.axes @ point)
            return Touch(arm - solid.radius * normal, rolling, normal, -height.at(point), weight)

        with self._unless_hull(pair.shape):
            for point in self._shapes.locate(pair.shape, candidate.point, height, self._features):
                yield touch(point, rolling, real(1))
        for _ in self._if_hull(pair.shape):
            vertex = self._vertex[contact]
            weight = hulls.weight(vertex.row, *self._downward(pair))
            yield touch(vertex.vector.stretched(solid.extents), ZERO, weight)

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

    def _heights(self, pair: PlanePair, change: Array[Motion] | None) -> list[Height]:
        """The plane's `Height` now, the lowest expected after the part, and that after `change`."""
        velocity, timing = self._kinematics.velocity[pair.rigid], self._timing
        now, coasting = self._height(pair), self._height_after(pair, velocity, timing.reach)
        if self._features.bounces:  # a point that has just been struck must stay listed
            now.origin -= TOUCHING
        heights = [now, Height(coasting.origin - self._margin, coasting.slope)]
        if change is not None:
            heights.append(self._height_after(pair, velocity + change[pair.rigid], timing.horizon))
        return heights

    def _downward(self, pair: PlanePair) -> tuple[Vec3, Vec3]:
        """The way to the plane at the next part's pose, in a shape's axes, and its extents."""
        velocity, solid = self._kinematics.velocity[pair.rigid], self._shapes.solid[pair.shape]
        later = solid.seen(self._height_after(pair, velocity, self._timing.reach))
        return -later.slope, solid.extents

    def _hull(self, shape: Index) -> Real:
        return table("shape_hull", Real)[self._shapes.geometry(shape, self._features)]

    def _if_hull(self, shape: Index) -> Iterator[None]:
        """A branch for hulls, which is not even traced if the model has none on a plane."""
        if self._features.has_hulls_on_planes:
            with branch(table("shape_is_hull", Index)[shape] > 0):
                yield

    def _unless_hull(self, shape: Index) -> AbstractContextManager[None]:
        return branch(table("shape_is_hull", Index)[shape] < 1)

    def _points(self, low: _Low) -> Iterator[tuple[Index, list[Real]]]:
        """Yield each point of a shape that is not a hull, with its heights."""
        with self._unless_hull(low.shape):
            for point in self._shapes.points(low.shape):
                for place in self._shapes.locate(low.shape, point, low.present, self._features):
                    yield point, [height.at(place) for height in low.heights]

    def _vertices(self, low: _Low) -> Iterator[tuple[hulls.Entry, list[Real]]]:
        """Yield each vertex of a hull that may have a weight, with its heights."""
        with when(low.is_near):
            downward, extents = self._downward(self.pairs[low.pair])
            run = hulls.weighted(self._hull(low.shape), downward, extents)
            for _, vertex in hulls.entries(run):
                heights = [each.at(vertex.vector.stretched(extents)) for each in low.heights]
                yield vertex, heights

    def _low_shapes(self, active: Mask, change: Array[Motion] | None = None) -> Iterator[_Low]:
        """Yield the shapes whose bounding sphere and box reach below a plane.

        Without a `change` that means now or as expected. With one, it means after that change.
        """
        watched = slice(None) if change is None else slice(-1, None)
        first = table("group_first_pair", Index)
        for group in loop(0, argument("groups")):
            over_rigid = self._heights(self.pairs[first[group]], change)
            # No less than the length of each slope, which is close to 1.
            steepness = [(1 + each.slope.dot(each.slope)) / 2 for each in over_rigid]
            for pair in loop(first[group], first[group + 1]):
                shape = self.pairs[pair].shape
                solid = self._shapes.solid[shape]
                margin = self._force_margin(self.pairs[pair])
                spheres = zip(over_rigid, steepness, strict=True)
                lowest = [h.at(solid.centre) - s * solid.reach - margin for h, s in spheres]
                near = active & _any_below(lowest[watched])
                for each in (shape, self.pairs[pair].plane) if self._features.has_variants else ():
                    near &= self._shapes.is_present(each)
                with branch(near.any()):
                    solid = self._shapes.solid[shape]
                    true = [solid.seen(height) for height in over_rigid]
                    heights = [Height(each.origin - margin, each.slope) for each in true]
                    lowest = [h.origin - abs(h.slope).dot(solid.extents) for h in heights]
                    with branch((near := near & _any_below(lowest[watched])).any()):
                        yield _Low(pair, shape, near, true[0], heights)


def _any_below(heights: list[Real]) -> Mask:
    return reduce(operator.or_, (height < 0 for height in heights))
