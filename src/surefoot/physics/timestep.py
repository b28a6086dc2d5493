"""Each world's own clock, which cuts a step into parts when it must."""

from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Mask,
    Real,
    Variable,
    argument,
    floor,
    function,
    loop,
    maximum,
    minimum,
    nowhere,
    real,
    scratch,
    sqrt,
    table,
    where,
)
from surefoot.compiler.elementary import power_of_two_below
from surefoot.physics.layout import BODY_CONSTRAINTS, Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Motion

PLANNED_TURN = 0.5  # rad: about the most that a rigid body turns in a part, at its starting speed
LOOP_TURN = 0.12  # rad: the same in a model with closed loops, whose error grows as its cube
# A ball joint's stop is curved. So in a part that joint turns only this share of its limit, but may
# always turn the second number, in rad.
BALL_TURN, LEAST_BALL_TURN = 0.2, 0.005
SURPRISE_TURN = 0.25  # rad: a part is redone if its own Δv adds more than this to a turn
SHORTEST_PART = 2.0**-24  # of a step
TICKS = 16  # in a step. A contact that cuts a part short cuts it to a whole number of them.


@dataclass(slots=True)
class Clock:
    """What the clock knows between two parts. All are fractions of a step."""

    remaining: Real  # of the present step
    longest: Real  # a limit on the part, which is below 1 only after one has failed
    # Another limit, which is below 1 only after a contact has cut the part. At 0 the part has less
    # than a tick. Its forces are then taken at its start, so that its length can follow from the
    # contacts found there.
    cut: Real

    @staticmethod
    def start() -> "Clock":
        return Clock(real(1), real(1), real(1))


class Timing:
    """The times of one part, in s. Its length is h, and dt is that of a whole step.

    `plan` bounds h before the contacts are known, and `settle` then fixes it.
    """

    # True for a `Horizon`. The velocity products are then at v, and only touching shapes push.
    is_instant = False

    def __init__(self, clock: Array[Clock]) -> None:
        self._clock = clock
        self._planned, self._fraction, self._next = scratch(Real), scratch(Real), scratch(Real)

    @staticmethod
    def tables(layout: Layout) -> Tables:
        has_loops = any(kind in BODY_CONSTRAINTS for kind in layout.model.constraint_types)
        model, weights = layout.model, np.ones(len(layout.model.joint_types))
        limits = model.joint_upper[model.joint_v_start[layout.limited_balls]]
        turns = np.clip(BALL_TURN * limits, LEAST_BALL_TURN, PLANNED_TURN)
        weights[layout.limited_balls] = (PLANNED_TURN / turns) ** 2
        return {
            "planned_turn": np.array([LOOP_TURN if has_loops else PLANNED_TURN]),
            "spin_weight": layout.by_rigid(weights, mocap=1),
        }

    @property
    def dt(self) -> Real:
        return table("dt", Real)[0]

    @property
    def h(self) -> Real:
        return self._fraction[0] * self.dt

    @property
    def duration(self) -> Real:
        """What turns a force into an impulse."""
        return self.h

    @property
    def of_smooth_forces(self) -> "Timing":
        """The timing of actuators, springs, dampers and external forces."""
        return self

    @property
    def planned(self) -> Real:
        """The longest that h can be. Contacts may still shorten it."""
        return self._planned[0] * self.dt

    @property
    def is_centred(self) -> Mask:
        """Whether the forces are taken at the middle of the planned part, and not at its start."""
        return self._clock[0].cut > 0

    @property
    def lead(self) -> Real:
        """From the start of the part to the pose at which its forces are taken."""
        return where(self.is_centred, 0.5, 0) * self.planned

    @property
    def rest(self) -> Real:
        """From the pose at which the forces are taken to the end of the part."""
        return self.h - self.lead

    @property
    def late(self) -> Real:
        """From that pose to the middle of the part."""
        return self.h / 2 - self.lead

    @property
    def spread(self) -> Real:
        """In s²: a unit acceleration moves the mean of the part's ends so far from that pose."""
        return (self.lead * self.lead + self.rest * self.rest) / 4

    @property
    def horizon(self) -> Real:
        """From that pose to the middle of the next part, where depths are next measured."""
        return self.rest + 0.5 * self._next[0] * self.dt

    @property
    def reach(self) -> Real:
        """The longest that `horizon` can be."""
        return self.planned - self.lead + 0.5 * self._next[0] * self.dt

    @property
    def share(self) -> Real:
        """The part's length as a fraction of a step."""
        return self._fraction[0]

    @property
    def confidence(self) -> Real:
        """1, or less after any rejected part. It scales the stiffest terms of contacts."""
        return self._clock[0].longest

    @function
    def plan(self, tree: Kinematics) -> None:
        """Bound h by the joints' rates.

        The bound is continuous in the state, so a further part first appears with a length of 0.
        """
        # Squares of spins are summed along each limb, since the joints' axes are not yet known.
        square, fastest = scratch(Real, "nrigid"), scratch(Real, "nrigid")
        square[0], fastest[0] = 0.0, 1e-12  # not zero, where the square root has no slope
        for joint in tree.outward():
            own = sum(
                (rate * rate for rate in (*joint.spins(tree.v), *joint.driven.angular)), real(0)
            )
            own = square[joint.parent] + table("spin_weight", Real)[joint.rigid] * own
            square[joint.rigid] = own
            fastest[joint.rigid] = maximum(own, fastest[joint.rigid - 1])
        turn = self.dt * sqrt(fastest[argument("nrigid") - 1])
        clock, usual = self._clock[0], minimum(table("planned_turn", Real)[0] / turn, 1)
        limit = minimum(clock.longest, maximum(clock.cut, 1 / TICKS))
        self._next[0] = usual
        self._planned[0] = minimum(minimum(usual, limit), clock.remaining)

    def settle(self, most: Real | None = None) -> None:
        """Fix h. A part that is not centred lasts no more than the fraction `most` of a step."""
        planned = self._planned[0]
        if most is not None:
            planned = where(self.is_centred, planned, minimum(most, planned))
        self._fraction[0] = planned

    def cut(self, time: Real) -> None:
        """Plan again, to end before `time`. Whole ticks give the new length no derivative."""
        clock = self._clock[0]
        ticks = minimum(floor(TICKS * maximum(time, 0) / self.dt), TICKS * clock.cut - 1)
        self._clock[0] = Clock(clock.remaining, clock.longest, ticks / TICKS)

    def turns_too_far(self, change: Array[Motion]) -> Mask:
        """Whether the `change` in any rigid body's spin adds too much to its planned turn."""
        most = Variable(real(0))
        for rigid in loop(1, argument("nrigid")):
            spin = change[rigid].angular
            most.set(maximum(table("spin_weight", Real)[rigid] * spin.dot(spin), most.get()))
        return self.h * self.h * most.get() > SURPRISE_TURN**2

    def shorten(self) -> None:
        """Make the retry shorter: a power of two of a step, which has no derivative."""
        clock = self._clock[0]
        # An impact has no length to shorten, so it only loses confidence.
        failed = where(self._fraction[0] > 0, self._fraction[0], clock.longest / 4)
        longest = power_of_two_below(maximum(0.75 * failed, SHORTEST_PART / 2))
        self._clock[0] = Clock(clock.remaining, longest, clock.cut)

    def is_stuck(self) -> Mask:
        """Whether even the shortest part has failed."""
        return self._clock[0].longest < SHORTEST_PART

    def starts_step(self) -> Mask:
        return self._clock[0].remaining >= 1

    def ends_step(self) -> Mask:
        return self._fraction[0] >= self._clock[0].remaining

    def next_clock(self, is_centred: Mask | None = None) -> Clock:
        clock, ends = self._clock[0], self.ends_step()
        return Clock(
            where(ends, 1, clock.remaining - self._fraction[0]),
            where(ends, 1, minimum(2 * clock.longest, 1)),
            real(1) if is_centred is None else where(is_centred, 1, 0),
        )


class Instant(Timing):
    """A part of no length. Forces are those of the state, and `duration` makes them impulses."""

    def __init__(self, duration: Real) -> None:
        super().__init__(scratch(Clock))
        self._clock[0], self._planned[0], self._fraction[0] = Clock.start(), 0.0, 0.0
        self._next[0], self._duration = 1.0, duration

    @property
    def duration(self) -> Real:
        return self._duration


class Horizon(Timing):
    """The coming step, over which an instant's contacts, stops and constraints are solved for.

    They are too stiff to be read off the state: a point that sticks has almost no slip.
    """

    is_instant = True

    @property
    def of_smooth_forces(self) -> Timing:
        return Instant(self.h)

    @property
    def is_centred(self) -> Mask:
        return nowhere()

    def plan(self, tree: Kinematics) -> None:
        self._planned[0], self._next[0] = self._clock[0].longest, 0.0
