"""Bounding boxes in world axes."""

from dataclasses import dataclass

from surefoot.compiler import Mask, Real, maximum, minimum
from surefoot.physics.collision.convex import BEHIND, Convex
from surefoot.physics.vectors import Mat3, Vec3


@dataclass(slots=True)
class Bounds:
    low: Vec3
    high: Vec3

    @staticmethod
    def of_box(centre: Vec3, axes: Mat3, extents: Vec3, padding: Real) -> "Bounds":
        half = Vec3(*(abs(row).dot(extents) + padding for row in axes.transposed))
        return Bounds(centre - half, centre + half)

    @staticmethod
    def swept_by(shape: Convex) -> "Bounds":
        """The box that holds a shape throughout the part."""
        now = Bounds.of_box(shape.centre, shape.axes, shape.extents, shape.radius + shape.slack)
        back, on = (
            Vec3(*(pick(x, -BEHIND * x) for x in shape.travel)) for pick in (minimum, maximum)
        )
        return Bounds(now.low + back, now.high + on)

    def shifted(self, offset: Vec3) -> "Bounds":
        return Bounds(self.low + offset, self.high + offset)

    def joined(self, other: "Bounds") -> "Bounds":
        low, high = map(minimum, self.low, other.low), map(maximum, self.high, other.high)
        return Bounds(Vec3(*low), Vec3(*high))

    def overlaps(self, other: "Bounds") -> Mask:
        x, y, z = map(maximum, self.low - other.high, other.low - self.high)
        return maximum(maximum(x, y), z) <= 0
