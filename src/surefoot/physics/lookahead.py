"""End a part early where a contact asks for it: at a bounce, or before a fast shape sinks in far.

A contact's gap is a straight line in time, and only near the touch is that a fair picture. Without
this, a bullet that will miss a ball would be stopped by the plane of its nearest point.
"""

from collections.abc import Iterator, Sequence

from surefoot.compiler import Real, detach, maximum, minimum, scratch, when, where
from surefoot.compiler.elementary import power_of_two_below
from surefoot.compiler.values import with_slope
from surefoot.physics.bounce import Approach
from surefoot.physics.costs.contact import Contact
from surefoot.physics.costs.pair_contact import PairContact
from surefoot.physics.world import World

_NEVER = 1e9  # s
_STRIDE = 0.5  # of their girth: how far two shapes that are near may close in one part
_SHORTEST_STRIDE = 1e-4  # m, even between shapes of no thickness


class Lookahead:
    def __init__(self, world: World, contacts: Sequence[Contact]) -> None:
        self._world = world
        self._contacts = [c for c in contacts if world.bounce or isinstance(c, PairContact)]
        self._soonest, self._winner, self._time = scratch(Real), scratch(Real), scratch(Real)

    def settle(self) -> None:
        """Fix the length of the part."""
        world, clock, bounce = self._world, self._world.clock, self._world.bounce
        if not self._contacts:
            clock.settle()
            return
        bounces_now = bounce.plan(each for _, each in self._approaches()) if bounce else None
        # The winner is found first, so that its time is stored only once and has a derivative.
        self._soonest[0], self._winner[0] = detach(clock.planned), -1.0
        for number, approach in self._approaches():
            time = detach(self._time_limit(approach))
            with when(time < self._soonest[0]):
                self._soonest[0], self._winner[0] = time, number
        self._time[0] = _NEVER
        with when(self._winner[0] >= 0):
            for number, approach in self._approaches():
                with when(number == self._winner[0]):
                    self._time[0] = self._time_limit(approach)
                    if bounce:
                        with when(bounce.awaits(approach)):
                            bounce.expect(approach)
        fraction = self._time[0] / clock.dt
        if world.collision.pairs and (surfaces := world.collision.pairs.surfaces):
            fraction = minimum(fraction, power_of_two_below(surfaces.time_limit[0] / clock.dt))
        clock.settle(fraction if bounces_now is None else where(bounces_now, 0, fraction))

    def _approaches(self) -> Iterator[tuple[Real, Approach]]:
        for k, cost in enumerate(self._contacts):
            for contact in cost.each():
                yield contact.to_real() * len(self._contacts) + k, cost.approach(contact)

    def _time_limit(self, approach: Approach) -> Real:
        speed = maximum(approach.speed, 1e-6)
        stride = maximum(_STRIDE * approach.girth, _SHORTEST_STRIDE)
        limit = maximum(approach.gap, stride) / speed
        if (bounce := self._world.bounce) is None:
            return limit
        # A part that accelerates ends a little past the impact. It is too late to go back, but the
        # derivative is still that of the time of impact.
        impact = approach.gap / speed
        is_recent = impact > -self._world.clock.dt
        impact = with_slope(detach(maximum(impact, 0)), impact, where(is_recent, 1, 0))
        return where(bounce.awaits(approach), impact, limit)
