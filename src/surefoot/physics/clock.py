"""Each world's own clock, which cuts a step into parts when it must."""

from dataclasses import dataclass

from surefoot.compiler import (
    Array,
    Mask,
    Real,
    Variable,
    argument,
    loop,
    maximum,
    minimum,
    real,
    scratch,
    sqrt,
    table,
    where,
)
from surefoot.compiler.elementary import power_of_two_below
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.spatial import Motion

PLANNED_TURN = 0.5  # rad: the most that any segment turns in a part, at the speed it starts with
SURPRISE_TURN = 0.25  # rad: the most that the part's own Δv may add to that, or the part is redone
SHORTEST_PART = 2.0**-24  # of a step


@dataclass(slots=True)
class Dial:
    """What the clock knows between two parts. Both are fractions of a step."""

    remaining: Real
    longest: Real  # below 1 only after a part has failed


class Clock:
    def __init__(self, kinematics: Kinematics) -> None:
        self._kinematics = kinematics
        self.dial, self.next_dial = scratch(Dial), scratch(Dial)
        self._planned, self._fraction = scratch(Real), scratch(Real)
        self._fastest = scratch(Real, "segments")  # the greatest ω² up to each segment

    @property
    def dt(self) -> Real:
        return table("dt", Real)[0]

    @property
    def h(self) -> Real:
        """The length of this part, in s."""
        return self._fraction[0] * self.dt

    @property
    def planned(self) -> Real:
        """The longest that the part can be, in s, before contacts have had their say."""
        return self._planned[0] * self.dt

    def start(self) -> None:
        self.dial[0] = Dial(real(1), real(1))

    def stop(self) -> None:
        """Make h zero, to ask about one instant."""
        self._fraction[0] = 0.0

    def plan(self) -> None:
        """Bound h. That is continuous in the state, so a new part appears with length zero."""
        self._fastest[0] = 1e-12  # not zero, where the square root has no slope
        for segment in loop(1, argument("segments")):
            spin = self._kinematics.velocity[segment].angular
            self._fastest[segment] = maximum(spin.dot(spin), self._fastest[segment - 1])
        turn = self.dt * sqrt(self._fastest[argument("segments") - 1])
        dial = self.dial[0]
        self._planned[0] = minimum(minimum(PLANNED_TURN / turn, dial.longest), dial.remaining)

    def settle(self, most: Real | None = None) -> None:
        """Fix h, at no more than the fraction `most` of a step."""
        self._fraction[0] = self._planned[0] if most is None else minimum(most, self._planned[0])

    def turns_too_far(self, change: Array[Motion]) -> Mask:
        """Whether the `change` in any segment's spin adds too much to its planned turn."""
        most = Variable(real(0))
        for segment in loop(1, argument("segments")):
            spin = change[segment].angular
            most.set(maximum(spin.dot(spin), most.get()))
        return self.h * self.h * most.get() > SURPRISE_TURN**2

    def shorten(self) -> None:
        """Retry with a power of two, on which the state has no say and so no derivative."""
        failed = where(self._fraction[0] > 0, self._fraction[0], self.dial[0].longest / 4)
        longest = power_of_two_below(maximum(0.75 * failed, SHORTEST_PART / 2))
        self.dial[0] = Dial(self.dial[0].remaining, longest)

    def is_stuck(self) -> Mask:
        return self.dial[0].longest < SHORTEST_PART

    def ends_step(self) -> Mask:
        return self._fraction[0] >= self.dial[0].remaining

    def advance(self) -> None:
        dial, ends = self.dial[0], self.ends_step()
        remaining = where(ends, 1, dial.remaining - self._fraction[0])
        self.next_dial[0] = Dial(remaining, where(ends, 1, minimum(2 * dial.longest, 1)))
