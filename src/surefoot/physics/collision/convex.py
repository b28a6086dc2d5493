"""A convex shape whose type and place may differ from world to world."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import TypeVar

from surefoot.compiler import Mask, Real, Variable, maximum, minimum, sqrt, when, where
from surefoot.physics.collision import hulls
from surefoot.physics.features import Features
from surefoot.physics.vectors import IDENTITY, TINY, ZERO, Mat3, Vec3

# A shape is placed at the middle of a part, and has already come this share of its `travel`.
BEHIND = 0.5
ABSENT = -1e9  # m: the slack of a shape that a world does not have, whose bounds then hold nothing

T = TypeVar("T")


class Form(IntEnum):
    SPHERE = 0
    CAPSULE = 1
    BOX = 2
    CYLINDER = 3
    ELLIPSOID = 4
    HULL = 5
    MESH = 6
    PLANE = 7
    HEIGHTFIELD = 8


@dataclass(slots=True)
class Convex:
    """The Minkowski sum of a polytope, an ellipsoid that may be flat, and a ball.

    The first two are its *core*. A sphere is a point and a ball, a capsule a segment and a ball,
    and a cylinder a segment and a disc.
    """

    centre: Vec3
    radius: Real  # of the ball
    extents: Vec3  # of the core
    form: Real  # a `Form`
    travel: Vec3  # how far the centre goes until the middle of the next part, if its velocity stays
    slack: Real  # how far any point may stray from that line
    axes: Mat3
    reach: Real  # of the core, from the centre
    hull: Real  # its number in `Hulls`; or else its row of `Geometries`
    turn: Vec3  # its rotation vector in world axes, over the time of its `travel`

    def is_a(self, *forms: Form) -> Mask:
        found = self.form == float(forms[0])
        return found | self.is_a(*forms[1:]) if forms[1:] else found

    @property
    def is_present(self) -> Mask:
        return self.slack > ABSENT / 2

    def seen_from(self, other: Convex) -> Convex:
        """The same shape in the other's frame. Its `turn` stays in world axes."""
        inverse = other.axes.transposed
        if self is other:
            return replace(self, centre=ZERO, axes=IDENTITY, travel=inverse @ self.travel)
        return replace(
            self,
            centre=inverse @ (self.centre - other.centre),
            axes=Mat3(*(inverse @ axis for axis in self.axes)),
            travel=inverse @ self.travel,
        )

    def advance(self, direction: Vec3) -> Real:
        """The farthest that any point can move along a unit `direction` in the part."""
        along = self.travel.dot(direction)
        return maximum(along, -BEHIND * along) + self.slack

    def semi_axes(self, features: Features) -> Vec3:
        """Those of the core's ellipsoid, or zeros if it has none."""
        if "curved" not in features.families:
            return ZERO
        across = where(self.is_a(Form.CYLINDER, Form.ELLIPSOID), 1, 0)
        return self.extents.stretched(Vec3(across, across, where(self.is_a(Form.ELLIPSOID), 1, 0)))

    def span(self, unit: Vec3, features: Features) -> Vec3:
        """A vector of the polytope, from units of the extents to metres in the shape's axes."""
        return unit.stretched(self.extents - self.semi_axes(features))

    def farthest(self, direction: Vec3, features: Features) -> Vec3:
        """The polytope's farthest corner along `direction`, in units of the extents."""
        local = self.axes.transposed @ direction
        corner = Vec3(*(where(each < 0, -1, 1) for each in local))
        if "hull" not in features.families:
            return corner
        found = Variable(corner)
        with when(self.is_a(Form.HULL)):
            found.set(hulls.farthest(self.hull, local.stretched(self.extents)).vector)
        return found.get()

    def core_point(self, unit: Vec3, direction: Vec3, features: Features) -> Vec3:
        """The polytope's point `unit`, plus the ellipsoid's support point along `direction`."""
        local = self.span(unit, features)
        if "curved" in features.families:
            semi_axes = self.semi_axes(features)
            squashed = (self.axes.transposed @ direction).stretched(semi_axes)
            local += squashed.normalised().stretched(semi_axes)
        return self.centre + self.axes @ local

    def facing(self, normal: Vec3, turn: Vec3) -> Vec3:
        """The opposite of `normal`, in the shape's own axes after a small `turn`."""
        return self.axes.transposed @ (turn.cross(normal) - normal)

    def clearance(self, point: Vec3) -> Real:
        """How far a point is inside a box or a cylinder. It is zero for any other shape."""
        local = self.axes.transposed @ (point - self.centre)
        x, y, z = self.extents - abs(local)
        of_disc = self.extents.x - Vec3.of(local.x, local.y, 0).length
        across = where(self.is_a(Form.BOX), minimum(x, y), of_disc)
        return where(self.is_a(Form.BOX, Form.CYLINDER), minimum(across, z), 0)

    def support_change(self, direction: Vec3, turn: Vec3, features: Features) -> Vec3:
        """How `core_point` moves as `direction` changes by `turn`."""
        if "curved" not in features.families:
            return ZERO
        semi_axes, inverse = self.semi_axes(features), self.axes.transposed
        squashed, change = ((inverse @ each).stretched(semi_axes) for each in (direction, turn))
        unit = squashed.normalised()
        across = (1 / sqrt(squashed.dot(squashed) + TINY)) * (change - unit.dot(change) * unit)
        return self.axes @ across.stretched(semi_axes)


def swap_if(condition: Mask, first: T, second: T) -> tuple[T, T]:
    return where(condition, second, first), where(condition, first, second)


def allowance(first: Convex, second: Convex, normal: Vec3) -> Real:
    """The widest gap along `normal`, from the first to the second, that can close in the part."""
    return first.advance(normal) + second.advance(-normal)
