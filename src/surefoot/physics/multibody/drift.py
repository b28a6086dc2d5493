"""Move the coordinates on at constant velocity."""

from collections.abc import Sequence
from operator import add

from surefoot.compiler import Array, Real, detach, function, where
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.state import Coordinates

# m or rad. A smaller coordinate keeps no remainder, so near the origin q and v are the whole state.
LEAST_COMPENSATED = 4.0


@function
def drift(
    tree: Kinematics, start: Coordinates, h: Real, dv: Array[Real] | None = None
) -> Coordinates:
    """The coordinates after a time `h`, at v or at v + Δv. Only the joints of `tree` are read."""
    end = Coordinates.new()
    for joint in tree.outward():
        rates = joint.read(start.v)
        if dv:
            rates = _plus(rates, joint.read(dv))
        travels = joint.travel(start.q, rates, h)
        for k, travel in enumerate(travels):  # Kahan's compensated summation
            at = joint.first_q + k
            remainder = start.remainder[at]
            if not dv:  # a user may have set q in place, beside the remainder of a larger one
                remainder = where(abs(start.q[at]) < LEAST_COMPENSATED, 0, remainder)
            step = travel + detach(remainder)
            q = end.q[at] = start.q[at] + step
            lost = detach(step - (q - start.q[at]))
            end.remainder[at] = where(abs(q) < LEAST_COMPENSATED, 0, lost) if dv else lost
        for k, value in enumerate(joint.turned(start.q, rates, h), len(travels)):
            end.q[joint.first_q + k], end.remainder[joint.first_q + k] = value, 0.0
        joint.write(end.v, _plus(rates, joint.carried(start.q, rates, h)))
    return end


def _plus(rates: Sequence[Real], changes: Sequence[Real]) -> list[Real]:
    return [*map(add, rates, changes)]
