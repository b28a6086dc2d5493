"""The shapes that may touch more than static planes, placed in the world for one part."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.checks import Floats
from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Variable,
    argument,
    branch,
    clip,
    detach,
    function,
    index,
    lookup,
    loop,
    maximum,
    real,
    scratch,
    table,
    where,
)
from surefoot.physics.collision.bounds import Bounds
from surefoot.physics.collision.convex import ABSENT, Convex, Form
from surefoot.physics.collision.flush import flush_faces
from surefoot.physics.collision.shapes import Shapes
from surefoot.physics.features import Features
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import TINY, Mat3, Vec3

# m/s. A shape is expected to keep its velocity to within this much, or to lose some of it. These
# affect only speed: `shortfall` finds any shape that did otherwise.
LOOSE_SURPRISE, JOINTED_SURPRISE = 0.3, 1.5
TURN_SURPRISE = 5.0  # rad/s: a shape on a joint gains this too, times the length of its limb
JOLT = 0.7  # it may also gain this share of its speed, since strong motors move it


@dataclass(slots=True)
class _Forecast:
    arm: Vec3
    slack: Real  # without the shape's margin
    stray: Real  # the farthest that any point can move, in any direction


class Placed:
    """One row for each of `layout.paired_shapes`.

    The broad phase reads `shapes` and `bounds`, which hold all rows but those of the static tree.
    The narrow phase reads `convex`, where each world picks its own rows. That is costly to fill, so
    it holds only the rows that `use` has asked for.
    """

    def __init__(
        self,
        kinematics: Kinematics,
        shapes: Shapes,
        timing: Timing,
        extra_margin: Array[Real],
        features: Features,
    ) -> None:
        self._kinematics, self._shapes, self._timing = kinematics, shapes, timing
        self._extra_margin, self._features = extra_margin, features
        self.shapes, self.bounds = scratch(Convex, "placed"), scratch(Bounds, "placed")
        self.forecast = scratch(_Forecast, "placed")
        self.convex, self._is_used = lookup(Convex, "placed"), scratch(Index, "placed")

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model, shapes = layout.model, layout.paired_shapes
        rigid_bodies = layout.body_rigid[model.shape_body[shapes]]
        is_alone = layout.rigid_is_alone[rigid_bodies]
        jointed = JOINTED_SURPRISE + TURN_SURPRISE * _limb_lengths(layout)[shapes]
        tiles, neighbours = np.unique(flush_faces(layout)[:, ::2], axis=0).T
        return {
            "placed": len(shapes),
            "placed_shape": shapes,
            "placed_rigid": rigid_bodies,
            "placed_form": np.array([Form[model.shape_types[k].upper()] for k in shapes], float),
            "placed_surprise": np.where(is_alone, LOOSE_SURPRISE, jointed) * (rigid_bodies > 0),
            "placed_first_flush": np.searchsorted(tiles, np.arange(len(shapes) + 1)),
            "placed_flush": neighbours,
        }

    @function
    def bound(self) -> None:
        for row in loop(0, argument("placed")):
            self._is_used[row] = index(0)
        for row in _bounded():
            convex, arm, slack = self._place(row)
            convex = self.shapes[row] = detach(convex)
            self.bounds[row] = Bounds.swept_by(convex)
            stray = convex.travel.length + convex.slack
            self.forecast[row] = detach(_Forecast(arm, slack, stray))

    def use(self, row: Index) -> None:
        """Ask for a row of `convex`, and for those of the boxes that are flush with it."""
        self._is_used[row], first = index(1), table("placed_first_flush", Index)
        for k in loop(first[row], first[row + 1]):
            self._is_used[table("placed_flush", Index)[k]] = index(1)

    def used(self) -> Iterator[tuple[Index, Index, Index]]:
        """Visit the row, the shape and the rigid body of each row that is in use."""
        for row in loop(0, argument("placed")):
            with branch(self._is_used[row] > 0):
                yield row, table("placed_shape", Index)[row], table("placed_rigid", Index)[row]

    @function
    def place_used(self) -> None:
        for row, _, _ in self.used():
            self.convex[row] = self._place(row)[0]

    def _place(self, row: Index) -> tuple[Convex, Vec3, Real]:
        """A row's shape in the world, its arm on its rigid body, and its slack less its margin."""
        shape, rigid = table("placed_shape", Index)[row], table("placed_rigid", Index)[row]
        kinematics, h = self._kinematics, detach(self._timing.reach)
        solid, turn = self._shapes.solid[shape], kinematics.orientation[rigid]
        arm, reach = turn @ solid.centre, detach(solid.reach - solid.radius)
        velocity = detach(kinematics.velocity[rigid].at(arm))
        surprise = table("placed_surprise", Real)[row]
        swing, is_jointed = reach * velocity.angular.length, surprise > LOOSE_SURPRISE
        jolt = where(is_jointed, JOLT * (velocity.linear.length + swing), 0)
        slack = h * (surprise + swing + jolt) + self._extra_margin[0]
        convex = Convex(
            centre=kinematics.position[rigid] + arm,
            radius=solid.radius,
            extents=solid.extents,
            form=table("placed_form", Real)[row],
            travel=h * velocity.linear,
            slack=where(surprise > 0, slack, 0) + self._shapes.margin(shape),
            axes=Mat3(*(turn @ axis for axis in solid.axes)),
            reach=reach,
            hull=table("shape_hull", Real)[self._shapes.geometry(shape, self._features)],
            turn=self._timing.reach * kinematics.velocity[rigid].angular,
        )
        if self._features.has_variants:
            convex.slack = where(self._shapes.is_present(shape), convex.slack, ABSENT)
            slack = where(self._shapes.is_present(shape), slack, -ABSENT)  # so it never strays
        return convex, arm, slack

    def geometry(self, row: Index) -> Index | Real:
        return self._shapes.geometry(table("placed_shape", Index)[row], self._features)

    @function
    def shortfall(self, active: Mask, change: Array[Motion]) -> Real:
        """How much more slack it takes to hold each shape's motion, after this `change`."""
        kinematics, h, needed = self._kinematics, self._timing.horizon, Variable(real(0))
        for row in _bounded():
            rigid = table("placed_rigid", Index)[row]
            shape, forecast = self.shapes[row], self.forecast[row]
            velocity = (kinematics.velocity[rigid] + change[rigid]).at(forecast.arm)
            moved, travel = h * velocity.linear, shape.travel
            kept = clip(moved.dot(travel) / (travel.dot(travel) + TINY), 0, 1)
            strayed = (moved - kept * travel).length + h * shape.reach * velocity.angular.length
            # More than the least, since the new contacts will change the answer.
            excess = where(strayed > forecast.slack + 1e-9, 1.25 * strayed - forecast.slack, 0)
            needed.set(maximum(excess, needed.get()))
        return where(active, needed.get(), 0)


def _limb_lengths(layout: Layout) -> Floats:
    """Roughly how far each shape reaches from the root of its tree, along the links."""
    model = layout.model
    lengths, offsets = np.zeros(model.nbody), np.abs(model.body_offset).max(axis=1)
    for body, parent in enumerate(model.body_parent[1:], 1):
        lengths[body] = (lengths[parent] + offsets[body]) * (layout.body_rigid[parent] > 0)
    own = (np.abs(model.shape_offset) + model.shape_size).max(axis=1)
    return np.asarray(lengths[model.shape_body] + own)


def _bounded() -> Iterator[Index]:
    """All rows but those of `StaticTree`."""
    for number in loop(0, argument("bounded")):
        yield table("bounded_row", Index)[number]
