"""The shapes that may touch more than static planes, placed in the world for one part."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Variable,
    argument,
    clip,
    detach,
    function,
    lookup,
    loop,
    maximum,
    minimum,
    real,
    scratch,
    table,
    where,
)
from surefoot.physics.collision.convex import BEHIND, Convex, Form
from surefoot.physics.collision.shapes import Shapes
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import TINY, Mat3, Vec3

# m/s. A shape is expected to keep its velocity to within this much, or to lose some of it. These
# affect only speed: `shortfall` finds any shape that did otherwise.
LOOSE_SURPRISE, JOINTED_SURPRISE = 0.3, 3.0


@dataclass(slots=True)
class Bounds:
    low: Vec3
    high: Vec3

    @staticmethod
    def swept_by(shape: Convex) -> "Bounds":
        padding = shape.radius + shape.slack
        half = Vec3(*(abs(row).dot(shape.extents) + padding for row in shape.axes.transposed))
        back, on = (
            Vec3(*(pick(x, -BEHIND * x) for x in shape.travel)) for pick in (minimum, maximum)
        )
        return Bounds(shape.centre - half + back, shape.centre + half + on)

    def joined(self, other: "Bounds") -> "Bounds":
        low, high = map(minimum, self.low, other.low), map(maximum, self.high, other.high)
        return Bounds(Vec3(*low), Vec3(*high))

    def overlaps(self, other: "Bounds") -> Mask:
        x, y, z = map(maximum, self.low - other.high, other.low - self.high)
        return maximum(maximum(x, y), z) <= 0


@dataclass(slots=True)
class Box:
    """Like `Bounds`, in the shape's own axes."""

    centre: Vec3
    axes: Mat3
    half: Vec3


@dataclass(slots=True)
class _Forecast:
    arm: Vec3
    travel: Vec3
    slack: Real
    reach: Real


class Placed:
    def __init__(
        self, kinematics: Kinematics, shapes: Shapes, timing: Timing, extra_margin: Array[Real]
    ) -> None:
        self._kinematics, self._shapes, self._timing = kinematics, shapes, timing
        self._extra_margin = extra_margin
        self.convex = lookup(Convex, "placed")
        self.bounds, self.boxes = scratch(Bounds, "placed"), scratch(Box, "placed")
        self._forecast = scratch(_Forecast, "placed")

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model, shapes = layout.model, layout.paired_shapes
        rigid_bodies = layout.body_rigid[model.shape_body[shapes]]
        is_loose = layout.rigid_is_loose[rigid_bodies]
        return {
            "placed": len(shapes),
            "placed_shape": shapes,
            "placed_rigid": rigid_bodies,
            "placed_form": np.array([Form[model.shape_types[k].upper()] for k in shapes], float),
            "placed_first_vertex": model.shape_vertex_start[shapes].astype(float),
            "placed_surprise": np.where(is_loose, LOOSE_SURPRISE, JOINTED_SURPRISE)
            * (rigid_bodies > 0),
        }

    def each(self) -> Iterator[tuple[Index, Index, Index]]:
        """Visit each one's row, shape and rigid body."""
        for row in loop(0, argument("placed")):
            yield row, table("placed_shape", Index)[row], table("placed_rigid", Index)[row]

    @function
    def update(self) -> None:
        kinematics, h = self._kinematics, detach(self._timing.reach)
        for row, shape, rigid in self.each():
            solid, turn = self._shapes.solid[shape], kinematics.orientation[rigid]
            arm, reach = turn @ solid.centre, detach(solid.reach - solid.radius)
            velocity = detach(kinematics.velocity[rigid].at(arm))
            surprise = table("placed_surprise", Real)[row]
            slack = h * (surprise + reach * velocity.angular.length) + self._extra_margin[0]
            convex = self.convex[row] = Convex(
                centre=kinematics.position[rigid] + arm,
                radius=solid.radius,
                extents=solid.extents,
                form=table("placed_form", Real)[row],
                travel=h * velocity.linear,
                slack=where(surprise > 0, slack, 0) + self._shapes.margin(shape),
                axes=Mat3(*(turn @ axis for axis in solid.axes)),
                reach=reach,
                first_vertex=table("placed_first_vertex", Real)[row],
            )
            self._bound(row, detach(convex))
            self._forecast[row] = _Forecast(detach(arm), convex.travel, slack, reach)

    def _bound(self, row: Index, shape: Convex) -> None:
        padding, middle = shape.radius + shape.slack, (1 - BEHIND) / 2 * shape.travel
        swept = abs(shape.axes.transposed @ ((1 + BEHIND) / 2 * shape.travel))
        half = shape.extents + swept + Vec3(padding, padding, padding)
        self.boxes[row] = Box(shape.centre + middle, shape.axes, half)
        self.bounds[row] = Bounds.swept_by(shape)

    @function
    def shortfall(self, active: Mask, change: Array[Motion]) -> Real:
        """How much more slack it takes to hold each shape's motion, after this `change`."""
        kinematics, h, needed = self._kinematics, self._timing.horizon, Variable(real(0))
        for row, _, rigid in self.each():
            shape = self._forecast[row]
            velocity = (kinematics.velocity[rigid] + change[rigid]).at(shape.arm)
            moved, travel = h * velocity.linear, shape.travel
            kept = clip(moved.dot(travel) / (travel.dot(travel) + TINY), 0, 1)
            strayed = (moved - kept * travel).length + h * shape.reach * velocity.angular.length
            # More than the least, since the new contacts will change the answer.
            excess = where(strayed > shape.slack + 1e-9, 1.25 * strayed - shape.slack, 0)
            needed.set(maximum(excess, needed.get()))
        return where(active, needed.get(), 0)
