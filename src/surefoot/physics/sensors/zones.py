"""Points against primitives, in the primitive's own frame. A site is one too."""

from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Index,
    Mask,
    Real,
    Variable,
    clip,
    detach,
    loop,
    maximum,
    minimum,
    sqrt,
    table,
    where,
)
from surefoot.physics.collision.convex import Form
from surefoot.physics.collision.shapes import extents_and_radius
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.rays.spans import THINNEST
from surefoot.physics.sensors.mounts import Frame
from surefoot.physics.vectors import AXES, Vec3

_HALVINGS = 60


@dataclass(slots=True)
class Zone:
    """A core with a radius round it, as in `Convex`."""

    form: Real
    extents: Vec3
    radius: Real

    @staticmethod
    def of(site: Index) -> "Zone":
        return table("site_zone", Zone)[site]

    def depth(self, point: Vec3) -> Real:
        """Positive inside. In a box or an ellipsoid it is MuJoCo's smooth estimate."""
        rounded = self.radius - (point - self._clipped(point)).length
        side = self.extents.x - Vec3.of(point.x, point.y, 0).length
        is_cylinder = self._is(Form.CYLINDER)
        found = where(is_cylinder, minimum(side, self.extents.z - abs(point.z)), rounded)
        shrink = Vec3(*(1 / maximum(each, 1e-6) for each in self.extents))
        unit = point.stretched(shrink)
        of_ellipsoid = unit.length * (1 - unit.length) / unit.stretched(shrink).length
        found = where(self._is(Form.ELLIPSOID), of_ellipsoid, found)
        found = where(self._is(Form.BOX), self._depth_in_box(point, shrink), found)
        return where(self.form < float(Form.HULL), found, where(self._is(Form.PLANE), -point.z, 0))

    def normal(self, point: Vec3) -> Vec3:
        """The outward normal at the nearest place on the surface, or zero. It has no derivative."""
        beyond = abs(point) - self.extents
        signs = Vec3(*(where(each < 0, -1, 1) for each in point))
        side = where(beyond.x > beyond.y, AXES[0], AXES[1])
        face = where(beyond.z > maximum(beyond.x, beyond.y), AXES[2], side).stretched(signs)
        outside = point - self._clipped(point)
        found = where((outside.dot(outside) > 0) | ~self._is(Form.BOX), outside, face)

        radial = Vec3.of(point.x, point.y, 0)
        across, up = radial.length - self.extents.x, signs.z * AXES[2]
        of_rim = across * radial.normalised() + beyond.z * up
        of_face = where(across > beyond.z, radial, up)
        found = where(
            self._is(Form.CYLINDER), where(minimum(across, beyond.z) > 0, of_rim, of_face), found
        )
        return where(self._is(Form.ELLIPSOID), self._normal_of_ellipsoid(point), found).normalised()

    def _is(self, form: Form) -> Mask:
        return self.form == float(form)

    def _clipped(self, point: Vec3) -> Vec3:
        return Vec3(*(clip(x, -half, half) for x, half in zip(point, self.extents, strict=True)))

    def _depth_in_box(self, point: Vec3, shrink: Vec3) -> Real:
        """The distance to the surface, along a direction that turns from radial to a normal."""
        clear = self.extents - abs(point)
        least = minimum(minimum(clear.x, clear.y), clear.z)
        shares = Vec3(*(maximum(each, THINNEST) for each in clear.stretched(shrink)))
        x, y, z = clear.stretched(shares)
        inside = minimum(minimum(x, y), z) * Vec3(*(1 / each for each in shares)).length
        return where(least > 0, inside, least)

    def _normal_of_ellipsoid(self, point: Vec3) -> Vec3:
        """Bisect for the t at which a p / (t + a²) has length 1. The normal is p / (t + a²)."""
        squares = self.extents.stretched(self.extents)
        least = minimum(minimum(squares.x, squares.y), squares.z)
        # On a plane of symmetry the nearest place may be off it, on either side.
        point = Vec3(*(where(abs(x) < THINNEST, THINNEST, x) for x in point))

        def normal(shift: Real) -> Vec3:
            return point.stretched(Vec3(*(1 / (shift + (each - least)) for each in squares)))

        span = Variable(Vec3.of(1e-20, point.stretched(self.extents).length + least, 0))
        for _ in loop(0, _HALVINGS):
            low, high, _ = span.get()
            middle = sqrt(low) * sqrt(high)
            is_low = normal(middle).stretched(self.extents).length > 1
            span.set(Vec3.of(where(is_low, middle, low), where(is_low, high, middle), 0))
        return normal(span.get().y)


def tables(layout: Layout) -> Tables:
    model = layout.model
    rows = [
        [Form[kind.upper()], *extents_and_radius(kind, size)]
        for kind, size in zip(model.site_types, model.site_size, strict=True)
    ]
    return {"site_zone": np.array([*rows, [0] * 5], float)}


def holds(site: Index, frame: Frame, point: Vec3) -> Mask:
    """Whether a point in the world is inside a site, whose frame is `frame`."""
    return Zone.of(site).depth(detach(frame.own(point - frame.pose.position))) > 0
