"""Elastic impacts, each of which takes three parts.

The first ends at the time of impact. The other two take no time. One strikes: it reverses the
approach, without friction. The next rubs: it applies the friction that this blow allows. Neither
can add energy. Only one pair of segments bounces at a time, and in one direction, so each impact
has the derivative of its own time.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from surefoot.compiler import (
    Array,
    Mask,
    Precision,
    Real,
    argument,
    choose,
    detach,
    detached,
    maximum,
    minimum,
    real,
    scratch,
    where,
    zero,
)
from surefoot.compiler.trace import current_precision
from surefoot.physics.clock import Clock
from surefoot.physics.kinematics import Kinematics
from surefoot.physics.spatial import Motion
from surefoot.physics.vectors import Vec3

SLOWEST = 0.1  # m/s, plus what gravity adds in two steps: a slower approach does not bounce
TOUCHING = 2e-4  # m: the widest gap across which a blow can be struck
# The mass of a blow's stop, in units of the lighter tree's. The rebound is short by 2 / this.
_FIRMNESS = {Precision.FLOAT32: 1e4, Precision.FLOAT64: 1e7}
_ALIGNED = 0.8  # the cosine between two normals that are struck together
_UNREACHABLE = 1e15  # m/s
_ATTEMPTS_PER_BLOW = 6  # of a step's budget: three parts, and as many to spare


class Approach(NamedTuple):
    """What the clock needs to know of a contact."""

    gap: Real
    speed: Real
    girth: Real
    restitution: Real
    first: Real  # segments
    second: Real
    normal: Vec3


class Blow(NamedTuple):
    """What a contact does in a part that takes no time."""

    takes_part: Mask
    stop_mass: Real
    stop_speed: Real
    impulse: Real  # of the strike before, which bounds the friction


class _Phase(IntEnum):
    FLYING = 0
    ARRIVED = 1
    STRUCK = 2


@dataclass(slots=True)
class Impact:
    phase: Real
    first: Real  # segments
    second: Real
    normal: Vec3
    firmness: Real  # the share of `_FIRMNESS` that the blow had
    blows: Real  # so far in this step


class Bounce:
    def __init__(self, kinematics: Kinematics, clock: Clock, gravity: Array[Vec3]) -> None:
        self._kinematics, self._clock, self._gravity = kinematics, clock, gravity
        self._impact, self._earlier_v = scratch(Impact), scratch(Real, "nv")
        self.state: list[Array[Any]] = [self._impact, self._earlier_v]
        self.next_state: list[Array[Any]] = [scratch(Impact), scratch(Real, "nv")]
        self.earlier_motions = scratch(Motion, "segments")  # at the start of the part before
        self._strikes, self._slowest = scratch(Real), scratch(Real)
        self._expected = scratch(Impact)

    def start(self) -> None:
        for array in self.state:
            array.clear()

    def plan(self, approaches: Iterable[Approach]) -> Mask:
        """Say which worlds' parts take no time."""
        self._kinematics.spread(self._earlier_v, self.earlier_motions)
        # A shape with no room to move would rattle for ever, so a step has only so many blows.
        has_blows = _ATTEMPTS_PER_BLOW * self._impact[0].blows < argument("most_attempts").to_real()
        slowest = detach(SLOWEST + 2 * self._clock.dt * self._gravity[0].length)
        self._slowest[0] = where(has_blows, slowest, _UNREACHABLE)
        self._expected[0] = zero(Impact)
        self._strikes[0] = 0.0
        for approach in approaches:
            is_due = self.awaits(approach) & self._is_in_impact(approach, approach.speed)
            self._strikes.add(0, where(is_due & self._is_in(_Phase.ARRIVED), 1, 0))
        return (self._strikes[0] > 0) | self._is_in(_Phase.STRUCK)

    def awaits(self, approach: Approach) -> Mask:
        """Whether a contact will bounce, and so must not be cushioned first."""
        return (approach.restitution > 0) & (approach.speed > self._slowest[0])

    def expect(self, approach: Approach) -> None:
        """Note that the part ends when this contact closes."""
        ends = detach(approach.first), detach(approach.second)
        self._expected[0] = Impact(
            real(_Phase.ARRIVED), *ends, detached(approach.normal), real(0), real(0)
        )

    def blow(self, approach: Approach, earlier: Real, tree_mass: Real) -> Blow:
        """`earlier` is the contact's speed at the start of the part before."""
        rubs = self._is_in(_Phase.STRUCK)
        speed = where(rubs, earlier, approach.speed)
        # A point that is leaving may come back as fast as it left. To forbid that would add energy.
        rebound = where(
            speed > self._slowest[0], minimum(1, approach.restitution) * speed, minimum(speed, 0)
        )
        mass = _FIRMNESS[current_precision()] * tree_mass
        impulse = self._impact[0].firmness * mass * maximum(rebound + approach.speed, 0)
        is_hit = (rubs | (self._strikes[0] > 0)) & self._is_in_impact(approach, speed)
        return Blow(
            is_hit,
            self._clock.dial[0].longest * mass,  # a solve that failed is tried with a lighter stop
            where(rubs, minimum(-approach.speed, 0), rebound),
            where(rubs, impulse, 0),
        )

    def advance(self) -> None:
        impact, expected, clock = self._impact[0], self._expected[0], self._clock
        strikes = self._strikes[0] > 0
        flies = self._is_in(_Phase.STRUCK) | clock.ends_step()
        self.next_state[0][0] = Impact(
            where(
                strikes, float(_Phase.STRUCK), where(flies, float(_Phase.FLYING), expected.phase)
            ),
            where(strikes, impact.first, expected.first),
            where(strikes, impact.second, expected.second),
            choose(strikes, impact.normal, expected.normal),
            clock.dial[0].longest,
            where(clock.ends_step(), 0, impact.blows + where(self._is_in(_Phase.STRUCK), 1, 0)),
        )
        self.next_state[1].copy_from(self._kinematics.v)

    def _is_in(self, phase: _Phase) -> Mask:
        return self._impact[0].phase == float(phase)

    def _is_in_impact(self, approach: Approach, speed: Real) -> Mask:
        impact = self._impact[0]
        widest = minimum(0.02 * self._clock.dt * maximum(speed, 0) + 1e-5, TOUCHING)
        ends = minimum(approach.first, approach.second), maximum(approach.first, approach.second)
        is_pair = (ends[0] == minimum(impact.first, impact.second)) & (
            ends[1] == maximum(impact.first, impact.second)
        )
        return is_pair & (approach.gap < widest) & (approach.normal.dot(impact.normal) > _ALIGNED)
