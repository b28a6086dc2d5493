"""End a part early where a contact asks for it: at a bounce, or before a fast shape sinks in far.

A contact extrapolates its gap linearly in time, which is accurate only shortly before the shapes
touch. Without this, a bullet that will miss a ball would be stopped by the tangent plane at the
ball's nearest point.
"""

from collections.abc import Iterator, Sequence

from surefoot.compiler import (
    Array,
    Index,
    Real,
    detach,
    function,
    maximum,
    minimum,
    scratch,
    when,
    where,
)
from surefoot.compiler.elementary import power_of_two_below
from surefoot.compiler.values import with_slope
from surefoot.physics.bounce import Bounce
from surefoot.physics.collision.detection import Collision
from surefoot.physics.jacobians.contacts import Contacts
from surefoot.physics.timestep import Timing

NO_LIMIT = 1e9  # s


@function
def look_ahead(
    timing: Timing, collision: Collision, lists: Sequence[Contacts], bounce: Bounce | None
) -> Array[Real]:
    """Fix the length of the part, and return how long the contacts let it last, in s.

    A centred part that is longer than that has been placed wrongly, and must be planned again.
    """
    soonest, chosen, time, allowed = (scratch(Real) for _ in range(4))
    if not lists:
        timing.settle()
        return allowed
    # One pass finds the soonest contact, and another stores its time. A value that is stored only
    # once can be differentiated.
    soonest[0], chosen[0], time[0] = detach(timing.planned), -1.0, NO_LIMIT
    for number, contacts, contact in _numbered(lists):
        own = detach(_time_limit(timing, contacts, contact, bounce))
        with when(own < soonest[0]):
            soonest[0], chosen[0] = own, number
    with when((chosen[0] >= 0) & ~timing.is_centred):
        for number, contacts, contact in _numbered(lists):
            with when(number == chosen[0]):
                time[0] = _time_limit(timing, contacts, contact, bounce)
                if bounce:
                    bounce.expect(contacts, contact)
    fraction = time[0] / timing.dt
    limit = where(chosen[0] < 0, NO_LIMIT, soonest[0])
    if collision.pairs and (surfaces := collision.pairs.surfaces):
        share = power_of_two_below(surfaces.time_limit[0] / timing.dt)
        fraction, limit = minimum(fraction, share), minimum(limit, share * timing.dt)
    allowed[0] = detach(limit)
    timing.settle(where(bounce.is_impact, 0, fraction) if bounce else fraction)
    return allowed


def _numbered(lists: Sequence[Contacts]) -> Iterator[tuple[Real, Contacts, Index]]:
    for k, contacts in enumerate(lists):
        for contact in contacts.each():
            yield contact.to_real() * len(lists) + k, contacts, contact


def _time_limit(timing: Timing, contacts: Contacts, contact: Index, bounce: Bounce | None) -> Real:
    """How long one contact lets the part last, in s."""
    point, pairing, lead = contacts.points[contact], contacts.pairing(contact), timing.lead
    speed, most = maximum(point.closing, 1e-6), pairing.stride
    gap = lead * point.closing - point.depth - pairing.material.margin  # at the start
    # A centred part looks half its length beyond its end.
    limit = maximum(where(timing.is_centred, 2 / 3, 1) * gap, most) / speed
    # Shapes that are deep in each other, or would have been, may have met before this pose.
    is_fast = lead * point.velocity.linear.length > most
    has_passed = is_fast & (lead * minimum(point.closing, 0) - point.depth < -most / 2)
    limit = where(has_passed, minimum(limit, lead), limit)
    if bounce is None:
        return limit
    # A part that accelerates ends a little past the impact. It is too late to go back, but the
    # derivative is still that of the time of impact.
    impact = gap / speed
    impact = with_slope(detach(maximum(impact, 0)), impact, where(impact > -timing.dt, 1, 0))
    return where(bounce.awaits(pairing, point.closing), impact, limit)
