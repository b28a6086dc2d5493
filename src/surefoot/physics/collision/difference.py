"""The Minkowski difference of two cores, in the first one's frame.

For a unit vector n from the first towards the second, its *level* along n is how far they overlap
that way. The contact normal is the n with the lowest level, and that level is the depth.
"""

import itertools
from dataclasses import dataclass

from surefoot.compiler import Mask, Real, real, where
from surefoot.physics.collision.convex import Convex, allowance
from surefoot.physics.features import Features
from surefoot.physics.vectors import AXES, Vec3


@dataclass(slots=True)
class Extreme:
    """A point of the difference's surface, and the corners that make it."""

    point: Vec3
    first: Vec3  # in units of the extents
    second: Vec3


@dataclass(slots=True)
class Level:
    normal: Vec3
    depth: Real

    def or_lower(self, other: "Level") -> "Level":
        return where(other.depth < self.depth, other, self)


class Difference:
    def __init__(self, first: Convex, second: Convex, features: Features) -> None:
        self.first, self.second = first.seen_from(first), second.seen_from(first)
        self.features = features
        self.size = first.reach + second.reach + first.radius + second.radius + 1e-6

    def extreme(self, direction: Vec3) -> Extreme:
        first, second, features = self.first, self.second, self.features
        a, b = first.farthest(direction, features), second.farthest(-direction, features)
        point = first.core_point(a, direction, features)
        return Extreme(point - second.core_point(b, -direction, features), a, b)

    def gap(self, level: Level) -> Real:
        """Between the shapes' surfaces."""
        return -level.depth - (self.first.radius + self.second.radius)

    def may_touch(self, level: Level) -> Mask:
        return self.gap(level) < allowance(self.first, self.second, level.normal)

    def lowest_of_boxes(self) -> Level:
        """The separating-axis test on the cores' bounding boxes, and the line of their centres."""
        first, second = self.first, self.second
        to_second = second.axes.transposed

        def level(axis: Vec3, in_second: Vec3, is_unit: bool = False) -> Level:
            apart = axis.dot(second.centre)
            depth = abs(axis).dot(first.extents) + abs(in_second).dot(second.extents) - abs(apart)
            scale = real(1) if is_unit else axis.inverse_length
            usable = axis.dot(axis) > 1e-6
            depth = depth if is_unit else where(usable, depth * scale, 1e30)
            return Level(where(apart < 0, -scale, scale) * axis, depth)

        between = second.centre.normalised()
        levels = [level(axis, to_second @ axis, True) for axis in AXES]
        levels += [level(axis, own, True) for axis, own in zip(second.axes, AXES, strict=True)]
        levels.append(level(between, to_second @ between))
        for mine, (theirs, own) in itertools.product(AXES, zip(second.axes, AXES, strict=True)):
            levels.append(level(mine.cross(theirs), (to_second @ mine).cross(own)))
        lowest = levels[0]
        for other in levels[1:]:
            lowest = lowest.or_lower(other)
        return lowest
