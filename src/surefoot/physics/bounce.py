"""Elastic impacts, each of which takes three parts.

The first ends at the time of impact. The other two take no time. The second, the strike, reverses
the approach without friction. The third applies the friction that the strike's impulse allows.
Neither can add energy.

Only one pair of rigid bodies bounces at a time, and in one direction, so each impact has the
derivative of its own time. Contacts that carry a load are rigid meanwhile, and pass the impact on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Precision,
    Real,
    argument,
    detach,
    function,
    maximum,
    minimum,
    real,
    scratch,
    when,
    where,
    zero,
)
from surefoot.compiler.trace import current_precision
from surefoot.physics.collision.planes import TOUCHING
from surefoot.physics.forces.contact_law import ContactLaw
from surefoot.physics.forces.laws import Ramp, Unilateral
from surefoot.physics.forces.materials import Coefficients
from surefoot.physics.jacobians.contacts import Contacts, Pairing
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import Vec3

SLOWEST = 0.1  # m/s, plus what gravity adds in two steps: a slower approach does not bounce
# The mass of an impact's `Ramp`, as a multiple of the mass that it stops. The rebound is too slow
# by the fraction 2 / this.
_FIRMNESS = {Precision.FLOAT32: 2e4, Precision.FLOAT64: 1e8}
_MAX_RATIO = 50  # a light body takes part as if it were at most so many times heavier
_ALIGNED = 0.8  # the least cosine between the normals of points that are struck together
_LOADED = 1e-6  # m: the depth from which a contact carries a load
_GRAZE = 1e-5  # m: a gap that may be only rounding
_TOGETHER = 0.02  # of a step: points of one pair that arrive within it are struck together
_UNREACHABLE = 1e15  # m/s
_ATTEMPTS_PER_IMPACT = 6  # of the `max_attempts` that a step has


class _Phase(IntEnum):
    FLYING = 0  # no impact is under way
    ARRIVED = 1  # the last part ended at the time of impact, so this one strikes
    STRUCK = 2  # the last part struck, so this one applies friction


@dataclass(slots=True)
class Impact:
    phase: Real
    first: Real  # rigid bodies
    second: Real
    normal: Vec3
    light_tree: Real  # as in `Pairing`
    heavy_tree: Real
    mass: Real  # that the strike's ramps had, before each one's own limit
    count: Real  # of impacts so far in this step


class BounceState(NamedTuple):
    """What one part hands to the next."""

    impact: Array[Impact]
    earlier_v: Array[Real]  # at the start of the part before

    @staticmethod
    def new() -> "BounceState":
        return BounceState(scratch(Impact), scratch(Real, "nv"))


class Bounce:
    """What one part does about impacts."""

    @function
    def __init__(
        self,
        state: BounceState,
        timing: Timing,
        kinematics: Kinematics,
        gravity: Vec3,
        lists: Sequence[Contacts],
    ) -> None:
        self._impact, self._timing, self._v = state.impact, timing, kinematics.v
        self.earlier_motions = scratch(Motion, "nrigid")
        kinematics.propagate(state.earlier_v, self.earlier_motions, is_driven=True)
        self._strikes, self._slowest, self._mass = scratch(Real), scratch(Real), scratch(Real)
        self._expected, impact = scratch(Impact), detach(self._impact[0])
        self._expected[0] = zero(Impact)
        # A shape with no room to move would rattle for ever, so a step has only so many impacts.
        has_more = _ATTEMPTS_PER_IMPACT * impact.count < argument("max_attempts").to_real()
        slowest = detach(SLOWEST + 2 * timing.dt * gravity.length)
        self._slowest[0] = where(has_more, slowest, _UNREACHABLE)
        self._strikes[0], self._mass[0] = 0.0, impact.light_tree
        with when(self._is_in(_Phase.ARRIVED)):
            for contacts in lists:
                for contact in contacts.each():
                    pairing, closing = contacts.pairing(contact), contacts.points[contact].closing
                    is_hit = self._is_hit(contacts, contact, closing)
                    self._strikes.add(0, where(is_hit & self.awaits(pairing, closing), 1, 0))
                    # A light body that rests on something has to stop the heavy one.
                    holds = ~is_hit & self._holds(contacts, contact, closing)
                    with when(holds & (pairing.light_tree <= impact.light_tree)):
                        self._mass[0] = impact.heavy_tree

    @property
    def is_impact(self) -> Mask:
        """Whether the part takes no time."""
        return (self._strikes[0] > 0) | self._is_in(_Phase.STRUCK)

    def awaits(self, pairing: Pairing, closing: Real) -> Mask:
        """Whether a contact will bounce, and so must not be cushioned first."""
        return (pairing.material.restitution > 0) & (closing > self._slowest[0])

    def expect(self, contacts: Contacts, contact: Index) -> None:
        """Note that the part ends when this contact closes."""
        pairing, point = detach(contacts.pairing(contact)), detach(contacts.points[contact])
        ends = pairing.first, pairing.second, point.normal, pairing.light_tree, pairing.heavy_tree
        with when(self.awaits(pairing, point.closing)):
            self._expected[0] = Impact(real(_Phase.ARRIVED), *ends, real(0), real(0))

    def adapted(
        self, law: ContactLaw, contacts: Contacts, contact: Index, earlier: Vec3
    ) -> ContactLaw:
        """A contact's `law`, changed for the present phase of an impact.

        `earlier` is the contact's velocity at the start of the previous part.
        """
        point, pairing = contacts.points[contact], contacts.pairing(contact)
        idle = Ramp(real(0), real(-_UNREACHABLE))
        pressing = where(
            self.awaits(pairing, point.closing), Unilateral(idle, idle, idle), law.pressing
        )
        applies_friction, impact = self._is_in(_Phase.STRUCK), self._impact[0]
        speed = where(applies_friction, -point.normal.dot(earlier), point.closing)
        is_hit = self._is_hit(contacts, contact, speed)
        takes_part = self.is_impact & (is_hit | self._holds(contacts, contact, speed))
        # A point that is leaving may come back as fast as it left. To forbid that would add energy.
        elastic = minimum(1, pairing.material.restitution) * speed
        rebound = where(is_hit & (speed > self._slowest[0]), elastic, minimum(speed, 0))
        firmness, most = _FIRMNESS[current_precision()], _MAX_RATIO * detach(pairing.light_tree)
        struck = firmness * minimum(detach(impact.mass), most) * maximum(rebound + point.closing, 0)
        mass = firmness * minimum(self._present_mass, most)
        ramp = Ramp(mass, where(applies_friction, minimum(-point.closing, 0), rebound))
        return replace(
            law,
            pressing=where(takes_part, Unilateral(ramp, idle, idle), pressing),
            friction=where(self._strikes[0] > 0, zero(Coefficients), law.friction),
            preload=where(takes_part & applies_friction, struck, 0),
        )

    @function
    def next_state(self) -> tuple[BounceState, Mask]:
        """The state for the next part, and whether that part can be centred."""
        impact, expected, state = detach(self._impact[0]), self._expected[0], BounceState.new()
        strikes, ends = self._strikes[0] > 0, self._timing.ends_step()
        following = where(strikes, impact, expected)
        flies = self._is_in(_Phase.STRUCK) | ends
        following.phase = where(strikes, float(_Phase.STRUCK), where(flies, 0, expected.phase))
        following.mass = self._present_mass
        following.count = where(ends, 0, impact.count + where(self._is_in(_Phase.STRUCK), 1, 0))
        state.impact[0] = following
        state.earlier_v.copy_from(self._v)
        return state, following.phase == float(_Phase.FLYING)

    @property
    def _present_mass(self) -> Real:
        """The mass of this part's ramps. It is lighter when a failed solve is tried again."""
        mass = where(self._is_in(_Phase.STRUCK), self._impact[0].mass, self._mass[0])
        return detach(self._timing.confidence * mass)

    def _is_in(self, phase: _Phase) -> Mask:
        return self._impact[0].phase == float(phase)

    def _is_hit(self, contacts: Contacts, contact: Index, speed: Real) -> Mask:
        """Whether a contact is one of the impact's points."""
        impact, point = self._impact[0], contacts.points[contact]
        pairing = contacts.pairing(contact)
        widest = minimum(_TOGETHER * self._timing.dt * maximum(speed, 0) + _GRAZE, TOUCHING)
        is_pair = (pairing.first == impact.first) & (pairing.second == impact.second)
        is_near = point.depth + pairing.material.margin > -widest
        return is_pair & is_near & (point.normal.dot(impact.normal) > _ALIGNED)

    def _holds(self, contacts: Contacts, contact: Index, speed: Real) -> Mask:
        """Whether a contact carries a load, and so is rigid during an impact.

        Elastic shapes that only touch carry none, since they pass the impact on in turn.
        """
        pairing = contacts.pairing(contact)
        depth = contacts.points[contact].depth + pairing.material.margin
        least = where(pairing.material.restitution > 0, _LOADED, -_GRAZE)
        return (depth > least) & ~self.awaits(pairing, speed)
