"""Inverse kinematics by Levenberg-Marquardt, within the joints' limits.

The damping is half the squared error, after Sugihara, "Solvability-Unconcerned Inverse Kinematics
by the Levenberg-Marquardt Method" (2011). That bounds each step, so none is ever rejected, and the
answer is a smooth function of the targets. Its derivative is that of the iterations.
"""

import itertools
import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Precision,
    Real,
    Stage,
    Variable,
    all_of,
    argument,
    branch,
    clip,
    floor,
    function,
    index,
    leave_if_interrupted,
    leave_unless,
    loop,
    maximum,
    minimum,
    most,
    nowhere,
    own_loop,
    real,
    replayed,
    scratch,
    table,
    when,
    where,
    zero,
)
from surefoot.compiler.elementary import exp
from surefoot.compiler.memory import repeated_scratch
from surefoot.compiler.trace import current_precision
from surefoot.physics.held import read_switch
from surefoot.physics.holding import switch
from surefoot.physics.jacobians.dof_axes import DofAxes
from surefoot.physics.jacobians.rows import describe_rows
from surefoot.physics.jacobians.scalars import Dofs
from surefoot.physics.multibody.drift import drift
from surefoot.physics.multibody.joints import Ball
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.sensors.mounts import Frame
from surefoot.physics.solver.cholesky import NormalEquations
from surefoot.physics.state import Coordinates
from surefoot.physics.vectors import Quat, Vec3
from surefoot.physics.world import World

MAX_ITERATIONS = 100  # of one attempt
# In m² or rad². With less, rounding would spoil the matrix of a redundant arm.
LEAST_DAMPING = {Precision.FLOAT32: 1e-5, Precision.FLOAT64: 1e-7}
# An attempt ends after `PATIENCE` iterations in a row that each take less than the share `STALL`
# off the squared error.
PATIENCE, STALL = 3, 0.003
# After the search, these make the derivative converge too, even if the start was the answer.
# Where a target was missed, they only close the constraints.
LAST_ITERATIONS = 6
FIRST_REACH = 0.08  # of the way to a random pose, for the first restart; it doubles with each
WORST_SHARE = 0.2  # a restart moves the joints of targets with this share of the worst error
BETTER = 0.25  # a later attempt that misses is chosen only with this share of the squared error


class Target(NamedTuple):
    is_site: bool
    number: int
    has_position: bool
    has_rotation: bool

    @property
    def size(self) -> int:
        return 3 * self.has_position + 4 * self.has_rotation


class Settings:
    """Reads the constants that the host lays out in this order."""

    def __init__(self, constants: Array[Real]) -> None:
        self._constants = constants

    @property
    def tolerance(self) -> Real:
        return self._constants[0]

    @property
    def attempts(self) -> Real:
        return self._constants[1]

    def is_free(self, dof: Index) -> Mask:
        return self._constants[dof + 2] > 0

    def stride(self, dof: Index) -> Real:
        """The share of its range by which each restart moves it on; 0 if it is never moved."""
        return self._constants[argument("nv") + dof + 2]

    def holds(self, constraint: Index) -> Real:
        return self._constants[argument("nv") * 2 + constraint + 2]


class InverseKinematics:
    def __init__(
        self, world: World, targets: Sequence[Target], poses: Array[Real], settings: Settings
    ) -> None:
        """`poses` has the targets' positions and quaternions, end to end."""
        self._given, self._targets, self._poses = world, targets, poses
        self._settings, self._world = settings, world.at(Coordinates.new())
        self._world.coordinates.remainder.clear()
        self._world.coordinates.v.clear()
        self._history = repeated_scratch("nq", MAX_ITERATIONS + LAST_ITERATIONS + 1)
        # These describe the chosen attempt. Each dof has the number of the last restart to move it.
        self._restarts, self._iterations = scratch(Real, "nv"), scratch(Real)
        self._is_reached = scratch(Real)
        self.q, self.errors = scratch(Real, "nq"), scratch(Real, 2 * len(targets))

    def has_zero_quaternion(self) -> Mask:
        found, ends = nowhere(), itertools.accumulate(each.size for each in self._targets)
        for target, end in zip(self._targets, ends, strict=True):
            if target.has_rotation:
                found |= all_of(abs(self._poses[k]) <= 1e-15 for k in range(end - 4, end))
        return found

    def solve(self) -> Stage:
        """Try starts until one reaches the targets, and return the stage that repeats the best."""
        searching, best = Variable(~nowhere()), Variable(real(math.inf))
        (restarts := scratch(Real, "nv")).clear()
        tolerance = self._settings.tolerance
        for attempt in loop(0, most(self._settings.attempts)):
            iterations, square = self._search(restarts, searching.get())
            is_reached = square <= tolerance * tolerance
            is_best = is_reached | (square < BETTER * best.get()) | (attempt.to_real() == 0)
            with when(searching.get() & is_best):
                self._restarts.copy_from(restarts)
                self._iterations[0], self._is_reached[0] = iterations, where(is_reached, 1, 0)
                best.set(square)
            searching.set(searching.get() & ~is_reached)
            leave_unless(searching.get().any())
            leave_if_interrupted()
            self._restart_missed(restarts, attempt.to_real() + 1)
        return Stage(self._repeat, self._report)

    def _restart_missed(self, restarts: Array[Real], number: Real) -> None:
        """A limb that has reached its target keeps its start, so not all must succeed at once."""
        found, axes = self._errors(self._world), DofAxes(self._world.kinematics)
        sizes = [error.linear.length + error.angular.length for _, _, error in found]
        worst = reduce(maximum, sizes)
        for (rigid, arm, _), size in zip(found, sizes, strict=True):
            for dof, _ in axes.columns(rigid, arm):
                restarts[dof] = where(size >= WORST_SHARE * worst, number, restarts[dof])

    def _search(self, restarts: Array[Real], active: Mask) -> tuple[Real, Real]:
        """How many iterations an attempt takes, and the squared error that it leaves."""
        running, count, idle = Variable(active), Variable(real(0)), Variable(real(0))
        square, least = Variable(real(math.inf)), Variable(real(math.inf))
        tolerance = self._settings.tolerance
        self._start(restarts)
        for iteration in loop(0, MAX_ITERATIONS):
            with when(running.get()):
                square.set(self._iterate(iteration, real(1)))
                gains = square.get() < (1 - STALL) * least.get()
                least.set(where(gains, square.get(), least.get()))
                idle.set(where(gains, 0, idle.get() + 1))
                running.set((square.get() > tolerance * tolerance) & (idle.get() < PATIENCE))
                count.set(iteration.to_real())
            leave_unless(running.get().any())
        return count.get(), square.get()

    def _repeat(self) -> None:
        with replayed():
            self._start(self._restarts)
        count = self._iterations[0] + LAST_ITERATIONS
        for iteration in own_loop(count):
            with replayed():
                is_last = iteration.to_real() >= self._iterations[0]
                self._iterate(iteration, where(is_last, self._is_reached[0], 1))
            with when(iteration.to_real() + 1 == count):
                self.q.copy_from(self._history, (iteration + 1) * argument("nq"))

    def _report(self) -> None:
        world = self._given.at(self._world.coordinates._replace(q=self.q))
        world.kinematics.update()
        for number, (_, _, error) in enumerate(self._errors(world)):
            self.errors[2 * number] = error.linear.length
            self.errors[2 * number + 1] = error.angular.length

    @function
    def _start(self, restarts: Array[Real]) -> None:
        """Restarts follow a Kronecker sequence, which fills the joints' ranges evenly.

        The first ones stay near, which is enough to bend a straight limb.
        """
        given, start = self._given.kinematics, scratch(Real, "nq")
        start.copy_from(given.q)
        for joint in given.outward():
            if joint.dof_count == 1:
                (dof,), own = joint.dofs, given.q[joint.first_q]
                lower, upper = self._limits(dof)
                is_limited = (lower > -1e9) & (upper < 1e9)
                lower = where(is_limited, lower, maximum(lower, minimum(own, upper) - math.pi))
                span = where(is_limited, upper - lower, 2 * math.pi)
                share = restarts[dof] * self._settings.stride(dof)
                reach = minimum(FIRST_REACH * exp(math.log(2) * minimum(restarts[dof] - 1, 8)), 1)
                aim = lower + (share - floor(share)) * span
                start[joint.first_q] = where(share > 0, own + reach * (aim - own), own)
        self._keep_within_limits(start, index(0))

    @function
    def _iterate(self, number: Index, weight: Real) -> Real:
        """Add the next q to the history, and return the squared error of the last."""
        world, equations = self._world, NormalEquations()
        kinematics, nv = world.kinematics, argument("nv")
        kinematics.q.copy_from(self._history, number * argument("nq"))
        kinematics.update()
        axes = DofAxes(kinematics)
        for target, (rigid, arm, error) in zip(self._targets, self._errors(world), strict=True):
            (jacobian := repeated_scratch("nv", 6)).clear()
            axes.write_jacobian(rigid, arm, jacobian, index(0))
            for row, value in enumerate((*error.linear, *error.angular)):
                if target.has_rotation if row > 2 else target.has_position:
                    equations.add(jacobian, nv * row, value, weight)
        if world.features.constraint_types:
            self._add_constraints(equations)

        damping = equations.square[0] / 2 + LEAST_DAMPING[current_precision()]
        is_free = scratch(Real, "nv")
        for dof in is_free.each():
            is_free[dof] = where(self._settings.is_free(dof), 1, 0)
        # A joint at its limit stays there if the slope, or the others' motion, presses it further.
        is_moved = self._unless_pressed(is_free, equations.downhill)
        is_moved = self._unless_pressed(is_moved, equations.solve(damping, is_moved))
        step = equations.solve(damping, is_moved)
        moved = drift(kinematics, world.coordinates._replace(v=step), real(1))
        self._keep_within_limits(moved.q, (number + 1) * argument("nq"))
        return equations.square[0]

    def _unless_pressed(self, is_moved: Array[Real], direction: Array[Real]) -> Array[Real]:
        """`is_moved`, without the joints that `direction` presses into a limit."""
        kinematics, found = self._world.kinematics, scratch(Real, "nv")
        for joint in kinematics.outward():
            for dof in joint.dofs:
                own = is_moved[dof]
                if joint.dof_count == 1:
                    (lower, upper), q = self._limits(dof), kinematics.q[joint.first_q]
                    own = where(where(direction[dof] < 0, q - lower, upper - q) > 0, own, 0)
                found[dof] = own
        return found

    def _errors(self, world: World) -> list[tuple[Index, Vec3, Motion]]:
        """Each target's rigid body, the arm of its frame, and the motion that would reach it."""
        found, start = [], 0
        for target in self._targets:
            number = index(target.number)
            frame = (Frame.of if target.is_site else Frame.of_body)(world, number)
            error, turn = zero(Motion), start + 3 * target.has_position
            if target.has_position:
                error.linear = Vec3.at(self._poses, start) - frame.pose.position
            if target.has_rotation:
                aim = Quat(self._poses[turn], Vec3.at(self._poses, turn + 1)).normalised()
                error.angular = (aim * frame.pose.rotation.inverse).log()
            body = table("site_body", Index)[number] if target.is_site else number
            found.append((world.rigid_bodies.of_body[body], frame.arm, error))
            start += target.size
        return found

    def _add_constraints(self, equations: NormalEquations) -> None:
        kinematics, still = self._world.kinematics, self._world.coordinates.v
        switch(self._given, None, held := scratch(Real, "nheld"))
        rows = describe_rows(
            self._world, kinematics, kinematics.velocity, Dofs(kinematics, still), held
        )
        for term in loop(0, argument("equalities.count")):
            row = table("equalities.scalar", Index)[term]
            constraint = table("equalities.constraint", Index)[term]
            is_active = read_switch(held, constraint).active > 0
            weight = where(is_active, self._settings.holds(constraint), 0)
            with branch((weight > 0).any()):
                equations.add(rows.jacobian, row * argument("nv"), -rows.position[row], weight)

    def _keep_within_limits(self, q: Array[Real], start: Index) -> None:
        """Copy q to the history at `start`, with the free dofs clamped to their limits."""
        q.copy_to(self._history, start)
        for joint in self._given.kinematics.outward():
            if not joint.dofs:
                continue
            (lower, upper), at = self._limits(joint.dofs[0]), start + joint.first_q
            with when(self._settings.is_free(joint.dofs[0])):
                if joint.dof_count == 1:
                    self._history[at] = clip(q[joint.first_q], lower, upper)
                elif type(joint) is Ball:
                    turn = joint.pose(q).rotation.log()
                    with when(turn.length > upper):
                        at_limit = Quat.of_rotation_vector(upper * turn.normalised())
                        for k, value in enumerate(at_limit):
                            self._history[at + k] = value

    def _limits(self, dof: Index) -> tuple[Real, Real]:
        """Finite, so that they can be subtracted."""
        lower, upper = (self._given.parameters[f"joint_{n}"][dof] for n in ("lower", "upper"))
        return maximum(lower, -1e12), minimum(upper, 1e12)
