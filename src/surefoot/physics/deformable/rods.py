"""The junctions of cables: a Cosserat rod, with a rigid body for each segment.

A junction is a spring between two points, and another between two frames.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    Variable,
    argument,
    branch,
    detach,
    function,
    loop,
    maximum,
    real,
    scratch,
    table,
    when,
    where,
    zero,
)
from surefoot.physics.deformable.materials import Material
from surefoot.physics.forces.element import ForceElement, Line, Load, Mode, Slope
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force, Motion, SpatialMatrix, point_bias
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.solver.ordering import Ordering
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import IDENTITY, ZERO, Mat3, Quat, Sym3, Vec3
from surefoot.physics.world import World


@dataclass(slots=True)
class _End:
    body: Index
    rigid: Index


@dataclass(slots=True)
class _Law:
    """A junction's law. Its impulses act on the first end, and their opposites on the second."""

    first_arm: Vec3  # from its rigid body's origin
    second_arm: Vec3
    first_lever: Vec3  # from its centre of mass
    second_lever: Vec3
    pull: Vec3  # without Δv
    moment: Vec3
    stretching: Real  # the slopes of those
    turning: Sym3
    drift: Real  # s: for how long Δv moves the ends

    @property
    def arms(self) -> tuple[Vec3, Vec3]:
        return self.first_arm, self.second_arm

    def relative(self, motions: list[Motion]) -> Motion:
        return motions[1].at(self.second_arm) - motions[0].at(self.first_arm)

    def impulses(self, changes: list[Motion]) -> tuple[list[Force], list[Sym3]]:
        """The impulse on each end, and the slope with which tension resists that end's turning."""
        change = self.relative(changes)
        moment = self.moment + self.turning @ change.angular
        both = Force(moment, self.pull + self.stretching * change.linear)
        levers, impulses, slopes = (self.first_lever, self.second_lever), [], []
        for sign, lever, own in zip((1.0, -1.0), levers, changes, strict=True):
            square = lever.dot(lever)
            tension = self.drift * maximum(sign * both.linear.dot(lever), 0) / (square + 1e-12)
            slopes.append(Sym3.scalar(tension * square) + Sym3.outer(-tension * lever, lever))
            impulses.append(sign * both - Force(slopes[-1] @ own.angular, ZERO))
        return impulses, slopes


def tables(layout: Layout) -> Tables:
    model = layout.model
    rigid = layout.body_rigid[model.junction_bodies]
    can_move = (rigid[:, 0] != rigid[:, 1]) & (rigid.max(axis=1) >= layout.first_jointed)
    rows = np.flatnonzero(can_move)
    order = rows[:, None], np.argsort(rigid[rows], kind="stable")  # as in an `Edge`
    return {
        "junctions": len(rows),
        "junction_ends": np.stack([model.junction_bodies[order], rigid[order]], axis=2),
        "junction_anchors": model.junction_anchors[order],
        "junction_frames": model.junction_frames[order],
        "junction_deformable": model.junction_deformable[rows],
        "junction_length": model.junction_length[rows],
        "junction_bends": model.junction_bends[rows].astype(float),
    }


def _each() -> Iterator[tuple[Index, list[_End]]]:
    for junction in loop(0, argument("junctions")):
        yield junction, [table("junction_ends", _End)[junction * 2 + k] for k in range(2)]


class _Junction:
    """A junction's strain and stiffness at one pose."""

    def __init__(
        self, world: World, kinematics: Kinematics, junction: Index, ends: list[_End]
    ) -> None:
        self.arms, points, frames = [], [], []
        for k, end in enumerate(ends):
            anchor = table("junction_anchors", Vec3)[junction * 2 + k]
            self.arms.append(kinematics.arm(end.body, anchor))
            points.append(kinematics.position[end.rigid])
            in_rigid = world.rigid_bodies.body_pose[end.body].rotation
            frame = in_rigid * table("junction_frames", Quat)[junction * 2 + k]
            frames.append(kinematics.rotation[end.rigid] * frame)
        self.gap = (points[1] - points[0]) + (self.arms[1] - self.arms[0])
        turn = frames[0].inverse * frames[1]
        self.bend = turn.log()  # about the cable's axis, and then across it
        halfway = Quat(turn.w + where(turn.w < 0, -1, 1), turn.vector).normalised()
        self._axes = (frames[0] * halfway).matrix

        cable = table("junction_deformable", Index)[junction]
        self.material = own = Material.of(world.parameters, cable)
        square, fixed = own.fixed.thickness * own.fixed.thickness, own.fixed
        area = (np.pi / 4) * square / table("junction_length", Real)[junction]
        self.bends = table("junction_bends", Real)[junction]
        bending, twisting = fixed.bend * own.young / 16, fixed.twist * own.shear / 8
        self.stiffness = fixed.stretch * own.young * area
        self.rigidity = (self.bends * area * square) * Vec3(twisting, bending, bending)

    @property
    def levers(self) -> Mat3:
        """The gradient of each entry of `bend`, by the second end's turn against the first."""
        square = self.bend.dot(self.bend)
        excess = 1 / 24 + square * (7 / 5760 + square * (31 / 967680))  # of (x / sin x − 1) / 4x²
        own = (1 + excess * square) * IDENTITY + Mat3.outer(-excess * self.bend, self.bend)
        return Mat3(*(self._axes @ column for column in own))


def energies(world: World) -> Iterator[Real]:
    for junction, ends in _each():
        own = _Junction(world, world.kinematics, junction, ends)
        stretching = own.stiffness * own.gap.dot(own.gap)
        yield (stretching + own.bend.dot(own.rigidity.stretched(own.bend))) / 2


class Rods(ForceElement):
    @function
    def __init__(
        self,
        world: World,
        timing: Timing,
        kinematics: Kinematics,
        bias: Array[Motion],
        ordering: Ordering,
    ) -> None:
        self._kinematics, self._law = kinematics, scratch(_Law, "junctions")
        self._edge = scratch(Real, "junctions")
        for junction, ends in _each():
            self._edge[junction] = ordering.connect(*(end.rigid.to_real() for end in ends))
            own = _Junction(world, kinematics, junction, ends)
            motions, rates, levers = [], [], []
            for rigid, arm in zip((end.rigid for end in ends), own.arms, strict=True):
                motions.append(kinematics.velocity[rigid].at(arm))
                rates.append(point_bias(motions[-1].angular, bias[rigid], arm))
                centre = kinematics.orientation[rigid] @ world.rigid_bodies.centre[rigid]
                levers.append(arm - centre)
            motion, duration = motions[1] - motions[0], timing.duration
            # The mean of the gaps at the part's two ends, and its rate at the second.
            damping = own.material.stretch_damping
            gap = own.gap + (timing.late + damping) * motion.linear
            gap += (timing.spread + damping * timing.rest) * (rates[1] - rates[0])
            stretching = duration * own.stiffness
            axes, rigidity = own.levers, duration * own.rigidity
            friction = duration * own.bends * own.material.fixed.turn_damping
            ahead = timing.late + own.material.damping
            bend = own.bend + ahead * (axes.transposed @ motion.angular)
            turning = Sym3.scalar(friction)
            slopes = (timing.rest / 2 + own.material.damping) * rigidity
            for axis, each in zip(axes, slopes, strict=True):
                turning += Sym3.outer(each * axis, axis)
            pull = stretching * gap
            moment = axes @ rigidity.stretched(bend) + friction * motion.angular
            stretching *= timing.rest / 2 + damping
            (a, b), (c, d) = own.arms, levers
            self._law[junction] = _Law(a, b, c, d, pull, moment, stretching, turning, timing.rest)

    @function
    def apply(self, balance: Balance, matrix: NewtonMatrix, mode: Mode | None) -> None:
        assert matrix.coupled
        self._change = balance.change
        for junction, ends in _each():
            law = self._law[junction]
            impulses, slopes = law.impulses([balance.change[end.rigid] for end in ends])
            for end, arm, impulse, slope in zip(ends, law.arms, impulses, slopes, strict=True):
                balance.load.add(end.rigid, (-1.0 * impulse).acting_at(arm))
                with branch(end.rigid > argument("nmocap")):
                    block = SpatialMatrix.of(slope.full, zero(Mat3), zero(Mat3))
                    matrix.tree.add_on_rigid(end.rigid, block)
            matrix.coupled.add_between(
                (ends[0].rigid.to_real(), ends[1].rigid.to_real()),
                self._edge[junction],
                detach(law).arms,
                SpatialMatrix.of(law.turning.full, zero(Mat3), law.stretching * IDENTITY),
            )

    @function
    def aim(self, matrix: NewtonMatrix, mode: Mode, line: Variable[Line]) -> None:
        with when(mode.is_careful):
            for junction, ends in _each():
                law, rates = self._law[junction], [matrix.motion[end.rigid] for end in ends]
                impulses, slopes = law.impulses([self._change[end.rigid] for end in ends])
                first, rate = real(0), law.relative(rates)
                second = law.stretching * rate.linear.dot(rate.linear)
                second += rate.angular.dot(law.turning @ rate.angular)
                for own, arm, impulse, slope in zip(rates, law.arms, impulses, slopes, strict=True):
                    first -= own.at(arm).dot(impulse)
                    second += own.angular.dot(slope @ own.angular)
                line.add(Line(Slope(first, second), real(0)))

    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        """The force is nearly linear in Δv, so `aim` has added its whole slope already."""

    def loads(self, dv: Array[Real], change: Array[Motion]) -> Iterator[Load]:
        for junction, ends in _each():
            law = self._law[junction]
            impulses, _ = law.impulses([change[end.rigid] for end in ends])
            for end, arm, impulse in zip(ends, law.arms, impulses, strict=True):
                yield Load(end.body.to_real(), self._kinematics.position[end.rigid] + arm, impulse)
