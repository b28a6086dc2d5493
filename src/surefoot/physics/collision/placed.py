"""The shapes that may touch more than static planes, placed in the world for one part."""

from collections.abc import Iterator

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
    detached,
    lookup,
    loop,
    maximum,
    real,
    table,
    where,
)
from surefoot.physics.clock import Clock
from surefoot.physics.collision.convex import Convex, Form
from surefoot.physics.collision.shapes import Shapes
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.spatial import Motion
from surefoot.physics.vectors import TINY, Mat3

# m/s. A shape is expected to keep its velocity to within this much, or to lose some of it. These
# affect only speed: `shortfall` finds any shape that did otherwise.
LOOSE_SURPRISE, JOINTED_SURPRISE = 0.75, 3.0


class Placed:
    def __init__(
        self, kinematics: Kinematics, shapes: Shapes, clock: Clock, extra_margin: Array[Real]
    ) -> None:
        self._kinematics, self._shapes, self._clock = kinematics, shapes, clock
        self._extra_margin = extra_margin
        self.convex = lookup(Convex, "placed")

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model, shapes = layout.model, layout.paired_shapes
        segments = layout.body_segment[model.shape_body[shapes]]
        is_loose = layout.segment_is_loose[segments]
        return {
            "placed": len(shapes),
            "placed_shape": shapes,
            "placed_segment": segments,
            "placed_form": np.array([Form[model.shape_types[k].upper()] for k in shapes], float),
            "placed_first_vertex": model.shape_vertex_start[shapes].astype(float),
            "placed_surprise": np.where(is_loose, LOOSE_SURPRISE, JOINTED_SURPRISE)
            * (segments > 0),
        }

    def each(self) -> Iterator[tuple[Index, Index, Index]]:
        """Visit each one's row, shape and segment."""
        for row in loop(0, argument("placed")):
            yield row, table("placed_shape", Index)[row], table("placed_segment", Index)[row]

    def update(self) -> None:
        kinematics, h = self._kinematics, detach(self._clock.planned)
        for row, shape, segment in self.each():
            solid, turn = self._shapes.solid[shape], kinematics.orientation[segment]
            arm, reach = turn @ solid.centre, detach(solid.reach - solid.radius)
            velocity = detached(kinematics.velocity[segment].at(arm))
            surprise = table("placed_surprise", Real)[row]
            slack = h * (surprise + reach * velocity.angular.length) + self._extra_margin[0]
            self.convex[row] = Convex(
                centre=kinematics.position[segment] + arm,
                radius=solid.radius,
                extents=solid.extents,
                form=table("placed_form", Real)[row],
                travel=h * velocity.linear,
                slack=where(surprise > 0, slack, 0),
                axes=Mat3(*(turn @ axis for axis in solid.axes)),
                reach=reach,
                first_vertex=table("placed_first_vertex", Real)[row],
            )

    def shortfall(self, active: Mask, change: Array[Motion]) -> Real:
        """How much more slack it takes to hold each shape's motion, after this `change`."""
        kinematics, h, needed = self._kinematics, self._clock.h, Variable(real(0))
        for row, _, segment in self.each():
            shape = self.convex[row]
            arm = shape.centre - kinematics.position[segment]
            velocity = (kinematics.velocity[segment] + change[segment]).at(arm)
            moved, travel = h * velocity.linear, shape.travel
            kept = clip(moved.dot(travel) / (travel.dot(travel) + TINY), 0, 1)
            strayed = (moved - kept * travel).length + h * shape.reach * velocity.angular.length
            # More than the least, since the new contacts will change the answer.
            excess = where(strayed > shape.slack + 1e-9, 1.25 * strayed - shape.slack, 0)
            needed.set(maximum(excess, needed.get()))
        return where(active, needed.get(), 0)
