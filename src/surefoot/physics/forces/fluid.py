"""A fluid's forces on the bodies' inertia boxes and on their ellipsoids.

Each acts at a velocity between the part's two ends. As for a damper, that goes from the middle to
the end as the drag stiffens, so a light body in water neither blows up nor rings.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.compiler import (
    Index,
    Real,
    Variable,
    argument,
    detach,
    function,
    jacobian,
    loop,
    maximum,
    scratch,
    sqrt,
    table,
    where,
)
from surefoot.geometry.principal_axes import principal_axes
from surefoot.physics.forces.element import ForceElement, Line, Mode, Slope
from surefoot.physics.forces.fluid_laws import Drag, EllipsoidLaw
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force, Motion, SpatialMatrix
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.timestep import Instant, Timing
from surefoot.physics.vectors import AXES, TINY, ZERO, Mat3, Pose, Quat, Vec3
from surefoot.physics.world import World


def tables(layout: Layout) -> Tables:
    model, (boxes, ellipsoids) = layout.model, layout.in_fluid
    axes = [principal_axes(model.body_inertia[k], model.body_principal_axes[k]) for k in boxes]
    return {
        "fluid_boxes": len(boxes),
        "fluid_box_body": boxes,
        "fluid_box_axes": np.reshape(axes, (-1, 4)),
        "fluid_ellipsoids": len(ellipsoids),
        "fluid_ellipsoid": ellipsoids,
        "ellipsoid_body": model.ellipsoid_body,
        "ellipsoid_pose": np.c_[model.ellipsoid_offset, model.ellipsoid_orientation],
        "ellipsoid_radii": model.ellipsoid_radii,
        "ellipsoid_added": np.c_[model.ellipsoid_added_inertia, model.ellipsoid_added_mass],
    }


@dataclass(slots=True)
class _Frame:
    """A box's or an ellipsoid's frame: its arm from its rigid body's origin, and its axes."""

    arm: Vec3
    axes: Mat3

    def own(self, motion: Motion) -> Motion:
        inward = self.axes.transposed
        return Motion(inward @ motion.angular, inward @ motion.at(self.arm).linear)

    def on_rigid(self, force: Force) -> Force:
        return Force(self.axes @ force.angular, self.axes @ force.linear).acting_at(self.arm)


@dataclass(slots=True)
class _Flow:
    """A solid's motion through the fluid, in its own axes."""

    start: Motion  # without Δv
    mobility: Motion  # one over its rigid body's moment or mass, for each axis


class _Immersed(ForceElement):
    _count: str
    _law_type: Any

    @function
    def __init__(self, world: World, timing: Timing, kinematics: Kinematics) -> None:
        self._world, self._is_instant = world, isinstance(timing, Instant)
        types: list[Any] = [self._law_type, _Frame, _Flow, Motion, Motion]
        self._law, self._frame, self._flow, self._change, self._heading = (
            scratch(each, self._count) for each in types
        )
        rigid_bodies, parameters = world.rigid_bodies, world.parameters
        density, viscosity = (
            timing.duration * parameters[f"fluid_{name}"][0] for name in ("density", "viscosity")
        )
        for solid, rigid in self._each():
            body = self._body(solid)
            local, self._law[solid] = self._describe(solid, density, viscosity)
            turn = kinematics.rotation[rigid] * rigid_bodies.body_pose[body].rotation
            frame = _Frame(kinematics.arm(body, local.position), (turn * local.rotation).matrix)
            self._frame[solid], inertia = frame, kinematics.inertia[rigid]
            centre = kinematics.orientation[rigid] @ rigid_bodies.centre[rigid]
            moments = (inertia.along(Motion(axis, centre.cross(axis))) for axis in frame.axes)
            mobility = 1 / (rigid_bodies.moved_mass[rigid] + 1e-15)
            self._flow[solid] = _Flow(
                frame.own(kinematics.velocity[rigid] - Motion(ZERO, parameters["fluid_wind"][0])),
                Motion(
                    Vec3(*(1 / (abs(moment) + 1e-20) for moment in moments)),
                    Vec3(mobility, mobility, mobility),
                ),
            )

    @abstractmethod
    def _body(self, solid: Index) -> Index: ...

    @abstractmethod
    def _describe(self, solid: Index, density: Real, viscosity: Real) -> tuple[Pose, Any]:
        """A solid's pose in its body, and its law."""

    @function
    def apply(self, balance: Balance, matrix: NewtonMatrix, mode: Mode | None) -> None:
        for solid, rigid in self._each():
            law, frame, flow = self._law[solid], self._frame[solid], self._flow[solid]
            change = frame.own(balance.change[rigid])
            self._change[solid] = detach(change)
            balance.load.add(rigid, -frame.on_rigid(self._impulse(law, flow, change)))
            if not self._is_instant:
                slope = self._slope(law, flow, change, mode)
                for _ in range(2):  # its columns, and then its rows
                    slope = SpatialMatrix(*map(frame.on_rigid, slope)).transposed
                matrix.tree.add_on_rigid(rigid, slope)

    @function
    def aim(self, matrix: NewtonMatrix, mode: Mode, line: Variable[Line]) -> None:
        for solid, rigid in self._each():
            self._heading[solid] = self._frame[solid].own(matrix.motion[rigid])

    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        for solid, _ in self._each():
            given = self._law[solid], self._flow[solid], self._change[solid], self._heading[solid]
            slope.add(self._along(*given, distance))

    def _each(self) -> Iterator[tuple[Index, Index]]:
        for solid in loop(0, argument(self._count)):
            yield solid, self._world.rigid_bodies.of_body[self._body(solid)]

    def _impulse(self, law: Drag | EllipsoidLaw, flow: _Flow, change: Motion) -> Force:
        if self._is_instant:
            return law.impulse(flow.start)
        slopes = _steepest(law, flow, change)
        decays = (maximum(x * y, 0) for x, y in zip(slopes, flow.mobility, strict=True))
        weighted = [(1 - 1 / (2 + x)) * y for x, y in zip(decays, change, strict=True)]
        return law.impulse(flow.start + Motion.of(weighted))

    def _slope(
        self, law: Drag | EllipsoidLaw, flow: _Flow, change: Motion, mode: Mode | None
    ) -> SpatialMatrix:
        rows = jacobian(lambda x: -self._impulse(law, flow, Motion.of(x)), change)
        slope = SpatialMatrix(*map(Force.of, rows)).transposed
        if not mode:
            return slope
        # Lift can make the matrix indefinite. An iteration with frozen friction bounds needs it
        # positive, so that one takes only the drag's slope.
        units = [Force(axis, ZERO) for axis in AXES] + [Force(ZERO, axis) for axis in AXES]
        pairs = zip(_steepest(law, flow, change), units, strict=True)
        return where(mode.coupling > 0, slope, SpatialMatrix(*(x * unit for x, unit in pairs)))

    def _along(
        self, law: Drag | EllipsoidLaw, flow: _Flow, change: Motion, heading: Motion, distance: Real
    ) -> Slope:
        return Slope.of(
            lambda x: -heading.dot(self._impulse(law, flow, change + x * heading)), distance
        )


def _steepest(law: Drag | EllipsoidLaw, flow: _Flow, change: Motion) -> Force:
    """The drag's greatest slopes. They count Δv too, since a body at rest has no quadratic drag."""
    pairs = (flow.start.angular, change.angular), (flow.start.linear, change.linear)
    return law.bound.slopes(*(sqrt(a.dot(a) + b.dot(b) + TINY) for a, b in pairs))


class Boxes(_Immersed):
    """A box keeps the model's principal axes, and takes its size from each world's inertia."""

    _count, _law_type = "fluid_boxes", Drag

    def _body(self, solid: Index) -> Index:
        return table("fluid_box_body", Index)[solid]

    def _describe(self, solid: Index, density: Real, viscosity: Real) -> tuple[Pose, Drag]:
        mass, com, inertia = (
            self._world.parameters[f"body_{name}"][self._body(solid)]
            for name in ("mass", "com", "inertia")
        )
        turn = table("fluid_box_axes", Quat)[solid]
        moments = Vec3(*(axis.dot(inertia @ axis) for axis in turn.matrix))
        return Pose(com, turn), Drag.of_box(mass, moments, density, viscosity)


class Ellipsoids(_Immersed):
    _count, _law_type = "fluid_ellipsoids", EllipsoidLaw

    def _body(self, solid: Index) -> Index:
        return table("ellipsoid_body", Index)[table("fluid_ellipsoid", Index)[solid]]

    def _describe(self, solid: Index, density: Real, viscosity: Real) -> tuple[Pose, EllipsoidLaw]:
        row = table("fluid_ellipsoid", Index)[solid]
        drag, kutta, magnus = (
            self._world.parameters[f"ellipsoid_{name}"][row]
            for name in ("drag", "kutta_lift", "magnus_lift")
        )
        radii, added = table("ellipsoid_radii", Vec3)[row], table("ellipsoid_added", Force)[row]
        law = EllipsoidLaw.of(radii, drag, (kutta, magnus), added, density, viscosity)
        return table("ellipsoid_pose", Pose)[row], law


def forces(world: World, timing: Timing, kinematics: Kinematics) -> Iterator[ForceElement]:
    if world.features.has_fluid_boxes:
        yield Boxes(world, timing, kinematics)
    if world.features.has_fluid_ellipsoids:
        yield Ellipsoids(world, timing, kinematics)
