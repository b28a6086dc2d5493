"""How far the gap between two shapes can close, from the motion of one against the other."""

from dataclasses import dataclass

from surefoot.compiler import Real, maximum, where
from surefoot.physics.collision.convex import Convex
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.vectors import Vec3

# As a share of the two shapes' size. A lower bound on a gap replaces the search only if it has this
# much to spare, which is far more than the search's error. So having a bound changes no bit.
_SPARE = 5e-4


@dataclass(slots=True)
class Approach:
    """The second shape's displacement against the first, in m and rad."""

    shift: Vec3  # at the centre of the smaller, since they can only touch within its reach
    turn: Vec3
    reach: Real  # of the smaller
    slack: Real  # m: a margin for what the velocities do not predict
    spare: Real  # m: `_SPARE` of the two shapes' size

    @staticmethod
    def of(first: Convex, second: Convex, twist: Motion, slack: Real) -> "Approach":
        """`twist` is about the origin of the part's positions."""
        is_first = first.reach < second.reach
        twist = twist.at(where(is_first, first.centre, second.centre))
        size = first.reach + second.reach + first.radius + second.radius
        reach = where(is_first, first.reach, second.reach)
        return Approach(twist.linear, twist.angular, reach, slack, _SPARE * size)

    def along(self, normal: Vec3, behind: float = 0.0) -> Real:
        """How far the gap along `normal` can close.

        Shapes that are separating were nearer earlier in the part, by the share `behind` of the
        shift.
        """
        opening = self.shift.dot(normal)
        swing = self.turn.cross(normal).length * self.reach
        return maximum(-opening, behind * opening) + swing + self.slack

    @property
    def most(self) -> Real:
        """An upper bound of `along`, for when the normal is not known."""
        return self.shift.length + self.turn.length * self.reach + self.slack + self.spare
