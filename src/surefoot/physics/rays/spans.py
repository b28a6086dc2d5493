"""The stretch of a ray that is inside a convex shape, in the shape's own frame."""

from __future__ import annotations

from dataclasses import dataclass

from surefoot.compiler import Real, maximum, minimum, real, sqrt, where
from surefoot.physics.vectors import AXES, TINY, ZERO, Vec3

NOWHERE = 1e18  # m along a ray
THINNEST = 1e-9  # m: what a size of zero counts as, where it divides


@dataclass(slots=True)
class Ray:
    origin: Vec3
    direction: Vec3

    def at(self, distance: Real) -> Vec3:
        return self.origin + distance * self.direction

    def stretched(self, factors: Vec3) -> Ray:
        return Ray(self.origin.stretched(factors), self.direction.stretched(factors))


@dataclass(slots=True)
class Crossing:
    distance: Real
    flat: Vec3  # the outward normal, of any length; zero where the surface is curved


MISS = Crossing(real(NOWHERE), ZERO)


@dataclass(slots=True)
class Span:
    """It is empty if it ends before it starts."""

    start: Crossing
    end: Crossing

    def within(self, other: Span) -> Span:
        """The intersection of two spans."""
        return Span(
            where(other.start.distance > self.start.distance, other.start, self.start),
            where(other.end.distance < self.end.distance, other.end, self.end),
        )

    def first_ahead(self) -> Crossing:
        """A ray from inside meets the shape on its way out."""
        first = where(self.start.distance >= 0, self.start, self.end)
        is_met = (self.start.distance <= self.end.distance) & (first.distance >= 0)
        return where(is_met, first, MISS)


def reciprocals(extents: Vec3) -> Vec3:
    """One over each extent, which is finite even for a flat shape."""
    return Vec3(*(1 / maximum(each, THINNEST) for each in extents))


def behind(ray: Ray, normal: Vec3, offset: Real) -> Span:
    """The stretch where normal · x is at most `offset`."""
    rate, clearance = normal.dot(ray.direction), offset - normal.dot(ray.origin)
    distance = clearance / where(rate == 0, 1, rate)
    never = where((rate == 0) & (clearance < 0), NOWHERE, -NOWHERE)
    start, end = where(rate < 0, distance, never), where(rate > 0, distance, -never)
    return Span(Crossing(start, normal), Crossing(end, normal))


def slab(ray: Ray, axis: int, half: Real) -> Span:
    return behind(ray, AXES[axis], half).within(behind(ray, -AXES[axis], half))


def box(ray: Ray, extents: Vec3) -> Span:
    x, y, z = (slab(ray, axis, half) for axis, half in enumerate(extents))
    return x.within(y).within(z)


def ball(ray: Ray, radius: Real) -> Span:
    """It is found from the nearest approach, which keeps a small, distant ball's precision."""
    rate = ray.direction.dot(ray.direction) + TINY
    middle = -ray.origin.dot(ray.direction) / rate
    clearance = radius * radius - ray.at(middle).dot(ray.at(middle))
    half = where(clearance < 0, -NOWHERE, sqrt(maximum(clearance, 0) / rate))
    return Span(Crossing(middle - half, ZERO), Crossing(middle + half, ZERO))


def ellipsoid(ray: Ray, semi_axes: Vec3) -> Span:
    return ball(ray.stretched(reciprocals(semi_axes)), real(1))


def cylinder(ray: Ray, radius: Real, half_length: Real) -> Span:
    return ball(ray.stretched(Vec3.of(1, 1, 0)), radius).within(slab(ray, 2, half_length))


def capsule(ray: Ray, radius: Real, half_length: Real) -> Span:
    tube, end = cylinder(ray, radius, half_length), half_length * AXES[2]
    is_empty = tube.start.distance > tube.end.distance
    first = where(is_empty, NOWHERE, tube.start.distance)
    last = where(is_empty, -NOWHERE, tube.end.distance)
    for centre in (end, -end):
        cap = ball(Ray(ray.origin - centre, ray.direction), radius)
        first, last = minimum(first, cap.start.distance), maximum(last, cap.end.distance)
    return Span(Crossing(first, ZERO), Crossing(last, ZERO))
