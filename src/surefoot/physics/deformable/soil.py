"""Soil: Bekker's pressure and Janosi and Hanamoto's shear, on small patches of each shape.

The state is at the end of `act`. It has each cell's rut and each patch's `History`; see `ruts.py`.
While it presses, a patch keeps its own plastic sinkage, so that a curved shape does not lose its
support to its own rut.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    argument,
    clip,
    detach,
    function,
    index,
    loop,
    maximum,
    minimum,
    real,
    scratch,
    sqrt,
    table,
    when,
    where,
    zero,
)
from surefoot.compiler.elementary import exp, power, tan
from surefoot.model.builder.material import DEFAULT_DISSIPATION
from surefoot.physics.deformable.ruts import NO_CELL, History, Ruts, histories, history
from surefoot.physics.forces.contact_law import ContactLaw, friction_compliance
from surefoot.physics.forces.laws import NEVER, Ramp, Unilateral
from surefoot.physics.forces.materials import Coefficients, Material
from surefoot.physics.jacobians.contacts import BOTTOMLESS, ContactPoint, Contacts, Pairing, Push
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force, Motion, SpatialMatrix, point_bias
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import TINY, Components, Vec3
from surefoot.physics.world import World

_STEEP = 0.3  # the upward part of a patch's normal, below which it fades out: a wall bears nothing
_SHALLOW = 2e-5  # m: Bekker's law is a straight line below this, where its slope may be infinite
_CURVED = 0.1  # of a cell: about how much a curved shape deepens across one, where it is level
_SPEED_MARGIN = 0.3  # m/s that a patch may gain in a part


@dataclass(slots=True)
class _Patch:
    arm: Vec3
    area: Real
    sinkage: Real  # below z = 0
    plastic: Real  # the sinkage at which it bears nothing
    cell: Real


@dataclass(slots=True)
class _Footprint(Components[Real]):
    """A shape's pressed area, and its first and second moments."""

    area: Real
    x: Real
    y: Real
    xx: Real
    yy: Real
    xy: Real

    @property
    def width(self) -> Real:
        """The lesser side of a rectangle with those moments."""
        _, x, y, xx, yy, xy = (1 / (self.area + 1e-12)) * self
        mean, half, xy = (xx - x * x + yy - y * y) / 2, (xx - x * x - yy + y * y) / 2, xy - x * y
        spread = sqrt(half * half + xy * xy + 1e-6 * mean * mean + TINY)
        return sqrt(12 * maximum(mean - spread, 1e-7))


def _steepness(normal: Vec3) -> Real:
    """The most by which a patch's plane can deepen across a cell, over the cell's width."""
    return (abs(normal.x) + abs(normal.y)) / maximum(normal.z, _STEEP)


def tables(layout: Layout) -> Tables:
    model = layout.model
    shapes, firsts = np.unique(model.patch_shape, return_index=True)
    return {
        "patch_shape": model.patch_shape,
        "patch_centre": model.patch_centre,
        "patch_area": model.patch_area,
        "pressing_shapes": len(shapes),
        "pressing_shape": shapes,
        "first_patch": np.r_[firsts, model.npatch],
    }


class SoilContacts(Contacts):
    """A block of worlds shares one list of patches, and each world marks its own entries."""

    @function
    def __init__(
        self,
        world: World,
        timing: Timing,
        kinematics: Kinematics,
        bias: Array[Motion],
        active: Mask,
    ) -> None:
        super().__init__("npatch")
        self._world, self._kinematics, ruts = world, kinematics, Ruts(world.act)
        self._listed, self._owns = scratch(Index, "npatch"), scratch(Real, "npatch")
        self._count = scratch(Index)
        self._patch, self._footprint = scratch(_Patch, "npatch"), scratch(_Footprint, "nshape")
        self._find(timing, active)
        self._footprint.clear()
        for contact in self.each():
            patch, shape, rigid = self._ids(contact)
            arm, area = self._placed(patch, shape, rigid)
            point = kinematics.position[rigid] - kinematics.position[0] + arm
            cell, normal, sinkage = ruts.cell_at(point), -area.normalised(), -point.z
            share = minimum(normal.z / _STEEP, 1)
            size = area.length * share * share * (3 - 2 * share)
            before, _, last = history(world.act, patch)
            rut = ruts.depth(cell)
            # A patch that slides into a cell may find the rut of its own shape's deeper patches.
            further = rut - ruts.width * (_CURVED + _steepness(normal))
            plastic = where(before > 0, where(last == cell, before, maximum(before, further)), rut)
            self._patch[contact] = _Patch(arm, size, sinkage, plastic, cell)
            velocity = kinematics.velocity[rigid].at(arm)
            rate = point_bias(velocity.angular, bias[rigid], arm)
            self.points[contact] = ContactPoint(normal, sinkage - plastic, velocity, rate)
            flat = size * normal.z
            (x, y, _), spread = arm - self._centre(shape, rigid), flat / 12
            moments = _Footprint(real(1), x, y, x * x + spread, y * y + spread, x * y)
            self._footprint.add(shape, (flat * clip(sinkage / (5 * _SHALLOW), 0.01, 1)) * moments)

    def each(self) -> Iterator[Index]:
        for contact in loop(0, self._count[0]):
            with when(self._owns[contact] > 0):
                yield contact

    def pairing(self, contact: Index) -> Pairing:
        rigid, bodies = self._ids(contact)[2], self._kinematics.rigid_bodies
        tree = bodies.tree_mass[rigid]
        masses = bodies.moved_mass[rigid], bodies.moved_inertia[rigid], tree, tree
        return Pairing(
            zero(Material), real(1), real(BOTTOMLESS), *masses, real(0), rigid.to_real(), real(-1)
        )

    def where_is(self, contact: Index) -> tuple[Real, Real, Vec3]:
        _, shape, rigid = self._ids(contact)
        soil = (argument("nshape") + argument("nvertex")).to_real()
        return soil, shape.to_real(), self._kinematics.position[rigid] + self._patch[contact].arm

    def motions(self, of_rigid_bodies: Array[Motion]) -> Iterator[tuple[Index, Motion]]:
        for contact in self.each():
            yield contact, of_rigid_bodies[self._ids(contact)[2]].at(self._patch[contact].arm)

    @contextmanager
    def pushing(self, balance: Balance, matrix: NewtonMatrix) -> Iterator[Push]:
        def push(contact: Index, impulse: Force, slope: SpatialMatrix) -> None:
            rigid, arm = self._ids(contact)[2], self._patch[contact].arm
            balance.load.add(rigid, (-1.0 * impulse).acting_at(arm))
            matrix.tree.add_on_rigid(rigid, slope.acting_at(arm))

        yield push

    def law(self, timing: Timing, contact: Index) -> ContactLaw:
        """The pressure is the lesser of two lines in the speed: the elastic one, and Bekker's."""
        point, patch = self.points[contact], self._patch[contact]
        scale = timing.h * self._patch[contact].area
        upward, sinking = maximum(point.normal.z, _STEEP / 10), -point.velocity.linear.z
        coasting = point.normal.dot(point.velocity.linear + timing.rest * point.bias)
        elasticity, depth = self._material("elasticity"), maximum(patch.sinkage, patch.plastic)
        yielding, slope = self._bekker(contact, depth)
        borne = clip(elasticity * point.depth, 0, yielding)
        damping = minimum(self._material("damping"), DEFAULT_DISSIPATION * borne)

        def line(pressure: Real, slope: Real, time: Real) -> Ramp:
            mass = slope * time * upward + damping + 1e-9
            return Ramp(scale * mass, coasting + (pressure - damping * coasting) / mass)

        horizon = maximum(timing.horizon, 1e-9)
        elastic = line(elasticity * (point.depth + horizon * sinking), elasticity, horizon)
        ahead = patch.sinkage - depth + timing.late * sinking
        pressure, slope = yielding + slope * ahead, minimum(slope, elasticity)
        plastic = line(pressure, slope, maximum(timing.rest, 1e-9) / 2)
        is_bent = (plastic.speed > elastic.speed) & (plastic.mass < 0.99 * elastic.mass)
        excess = where(is_bent, elastic.mass - plastic.mass, 1)
        bend = Ramp(
            -excess, elastic.speed - plastic.mass * (plastic.speed - elastic.speed) / excess
        )
        idle = Ramp(real(0), real(NEVER))
        first = where(plastic.speed > elastic.speed, elastic, plastic)
        pressing = Unilateral(first, where(is_bent, bend, idle), idle)
        if timing.is_instant:
            pressing = pressing.only_if(point.depth >= 0)

        slip, friction = self._slip(contact), maximum(tan(self._material("friction_angle")), 1e-3)
        shear = history(self._world.act, self._listed[contact]).slip + timing.lead * slip
        share = 1 - exp(-minimum(maximum(shear, 0) / self._material("shear_deformation"), 30))
        cohesion = scale * self._material("cohesion")
        cohesion = cohesion * minimum(borne / (0.1 * yielding + 1e-9), 1) / friction
        pairing = self.pairing(contact)
        mass = pairing.moved_mass + 1e-15
        compliance = friction_compliance(slip * slip) / (timing.confidence * mass)
        coefficients = Coefficients(share * friction, real(0), real(0))
        return ContactLaw(
            point.normal,
            pressing,
            coefficients,
            preload=cohesion,
            compliance=compliance,
            turn_compliance=compliance,
            mass=mass,
            inertia=pairing.moved_inertia + 1e-15,
        )

    @function
    def flow(self, h: Real, next_act: Array[Real]) -> None:
        """Write the soil's part of the next state."""
        act, cells = self._world.act, scratch(Real, "npatch")
        ruts = Ruts(act)
        slants = scratch(Real, "npatch")  # m, by which a patch deepens across its cell
        for patch in loop(0, argument("npatch")):
            cells[patch], slants[patch] = NO_CELL, 0.0
            History(real(0), real(0), real(0)).store(next_act, patch)
        for contact in self.each():
            own, patch = self._patch[contact], self._listed[contact]
            with when(own.sinkage > own.plastic):
                rebound = self._bekker(contact, own.sinkage)[0] / self._material("elasticity")
                plastic = maximum(maximum(own.sinkage - rebound, own.plastic), 1e-9)
                shear = history(act, patch).slip + h * self._slip(contact)
                cells[patch] = detach(own.cell)
                slants[patch] = ruts.width * _steepness(self.points[contact].normal)
                History(plastic, shear, own.cell).store(next_act, patch)

        def left() -> Iterator[tuple[Real, Real]]:
            for patch, (plastic, _, cell) in histories(act):
                with when((plastic > 0) & (cells[patch] != cell)):
                    yield cell, plastic - slants[patch]

        ruts.deepened(next_act, left)

    def _find(self, timing: Timing, active: Mask) -> None:
        kinematics, time = self._kinematics, detach(timing.reach)
        self._count[0] = index(0)
        self._owns.clear()
        for number in loop(0, argument("pressing_shapes")):
            shape, first = table("pressing_shape", Index)[number], table("first_patch", Index)
            rigid, reach = self._world.shapes.rigid(shape), self._world.shapes.solid[shape].reach
            height = kinematics.position[rigid].z - kinematics.position[0].z
            velocity, centre = kinematics.velocity[rigid], self._centre(shape, rigid)
            speed = velocity.at(centre).linear.length + reach * velocity.angular.length
            speed += _SPEED_MARGIN
            with when(active & (height + centre.z - reach < time * speed) & (rigid.to_real() > 0)):
                for patch in loop(first[number], first[number + 1]):
                    arm, area = self._placed(patch, shape, rigid)
                    sinking = maximum(-velocity.at(arm).linear.z, 0) + _SPEED_MARGIN
                    with when((area.z < -0.01 * area.length) & (height + arm.z < time * sinking)):
                        row = self._count[0]
                        self._listed[row], self._owns[row], self._count[0] = patch, 1.0, row + 1

    def _ids(self, contact: Index) -> tuple[Index, Index, Index]:
        """A contact's patch, shape and rigid body."""
        shape = table("patch_shape", Index)[patch := self._listed[contact]]
        return patch, shape, self._world.shapes.rigid(shape)

    def _centre(self, shape: Index, rigid: Index) -> Vec3:
        return self._kinematics.orientation[rigid] @ self._world.shapes.solid[shape].centre

    def _placed(self, patch: Index, shape: Index, rigid: Index) -> tuple[Vec3, Vec3]:
        """A patch's arm from its rigid body's origin, and its area times its outward normal."""
        solid, turn = self._world.shapes.solid[shape], self._kinematics.orientation[rigid]
        half = Vec3(*(maximum(x + solid.radius, 1e-9) for x in solid.extents))
        centre = solid.centre + solid.axes @ table("patch_centre", Vec3)[patch].stretched(half)
        arm, area = turn @ centre, table("patch_area", Vec3)[patch].stretched(half.cofactors)
        return arm, turn @ (solid.axes @ area)

    def _slip(self, contact: Index) -> Real:
        point = self.points[contact]
        sliding = point.velocity.linear + point.closing * point.normal
        return sqrt(sliding.dot(sliding) + 1e-12) - 1e-6  # which is smooth at rest

    def _bekker(self, contact: Index, sinkage: Real) -> tuple[Real, Real]:
        """Bekker's pressure at this sinkage, and its slope."""
        exponent, width = self._material("n"), self._footprint[self._ids(contact)[1]].width
        depth = maximum(sinkage, _SHALLOW)
        modulus = self._material("kc") / width + self._material("kphi")
        secant = modulus * power(depth, exponent - 1)
        return secant * sinkage, secant * where(sinkage > _SHALLOW, exponent, 1)

    def _material(self, name: str) -> Real:
        value: Real = self._world.parameters[f"soil_{name}"][0]
        return value
