"""The Minkowski difference of two cores, in the first one's frame.

For a unit vector n from the first towards the second, the difference's support function is how far
they overlap along n. The contact normal is the n with the least overlap, which is then the depth.
"""

import itertools
from dataclasses import dataclass

from surefoot.compiler import Mask, Real, real, where
from surefoot.physics.collision.convex import Convex, allowance
from surefoot.physics.features import Features
from surefoot.physics.vectors import AXES, Vec3


@dataclass(slots=True)
class SupportPoint:
    """The difference's farthest point in some direction, and the two corners that make it."""

    point: Vec3
    first: Vec3  # in units of the extents
    second: Vec3


@dataclass(slots=True)
class Overlap:
    """How far the cores overlap along a unit `normal`. The depth is negative for a gap."""

    normal: Vec3
    depth: Real

    def or_less(self, other: "Overlap") -> "Overlap":
        return where(other.depth < self.depth, other, self)


class Difference:
    def __init__(self, first: Convex, second: Convex, features: Features) -> None:
        self.first, self.second = first.seen_from(first), second.seen_from(first)
        self.features = features
        self.size = first.reach + second.reach + first.radius + second.radius + 1e-6

    def support(self, direction: Vec3) -> SupportPoint:
        first, second, features = self.first, self.second, self.features
        a, b = first.farthest(direction, features), second.farthest(-direction, features)
        point = first.core_point(a, direction, features)
        return SupportPoint(point - second.core_point(b, -direction, features), a, b)

    def gap(self, overlap: Overlap) -> Real:
        """The distance between the shapes' surfaces along the overlap's normal."""
        return -overlap.depth - (self.first.radius + self.second.radius)

    def may_touch(self, overlap: Overlap) -> Mask:
        return self.gap(overlap) < allowance(self.first, self.second, overlap.normal)

    def overlap_of_boxes(self) -> Overlap:
        """The least overlap of the cores' boxes, on 15 separating axes and the line of centres."""
        first, second = self.first, self.second
        to_second = second.axes.transposed

        def overlap(axis: Vec3, in_second: Vec3, is_unit: bool = False) -> Overlap:
            apart = axis.dot(second.centre)
            depth = abs(axis).dot(first.extents) + abs(in_second).dot(second.extents) - abs(apart)
            scale = real(1) if is_unit else axis.inverse_length
            usable = axis.dot(axis) > 1e-6
            depth = depth if is_unit else where(usable, depth * scale, 1e30)
            return Overlap(where(apart < 0, -scale, scale) * axis, depth)

        between = second.centre.normalised()
        overlaps = [overlap(axis, to_second @ axis, True) for axis in AXES]
        overlaps += [overlap(axis, own, True) for axis, own in zip(second.axes, AXES, strict=True)]
        overlaps.append(overlap(between, to_second @ between))
        for mine, (theirs, own) in itertools.product(AXES, zip(second.axes, AXES, strict=True)):
            overlaps.append(overlap(mine.cross(theirs), (to_second @ mine).cross(own)))
        lowest = overlaps[0]
        for other in overlaps[1:]:
            lowest = lowest.or_less(other)
        return lowest
