"""Contact with friction: the lagged Hunt-Crossley model.

It is from Castro, Han and Masterjohn, "Irrotational Contact Fields". The normal impulse is
implicit. Friction is bounded by the normal impulse at the start of the part, which keeps the cost
convex without making a sliding body lift off.
"""

from dataclasses import dataclass

from surefoot.compiler import Mask, Real, derivative, maximum, minimum, real
from surefoot.physics.costs.laws import Rubbing, hunt_crossley
from surefoot.physics.vectors import Sym3, Vec3


@dataclass(slots=True)
class Flow:
    """The velocity of a contact point, taken apart."""

    separating: Real
    slip: Vec3

    @staticmethod
    def of(velocity: Vec3, normal: Vec3) -> "Flow":
        separating = normal.dot(velocity)
        return Flow(separating, velocity - separating * normal)


@dataclass(slots=True)
class ContactPoint:
    """A contact, as it is at the start of a part."""

    normal: Vec3
    depth: Real  # negative while the shapes are apart
    velocity: Vec3  # of the shape that the normal points to, against the other

    @property
    def approach(self) -> Real:
        return -self.normal.dot(self.velocity)


@dataclass(slots=True)
class Response:
    stiffness: Real
    dissipation: Real
    friction_bound: Real  # an impulse


@dataclass(slots=True)
class Stop:
    """An all but rigid limit, which holds the separating speed up to `speed` like a great mass."""

    mass: Real
    speed: Real

    def impulse(self, separating: Real) -> Real:
        return self.mass * maximum(self.speed - separating, 0)


@dataclass
class Patch:
    point: ContactPoint
    response: Response
    stop: Stop | None
    h: Real

    def is_engaged(self, separating: Real) -> Mask:
        engaged = self.point.depth > minimum(self.h * separating, 0)  # now or at the end
        if self.stop is None:
            return engaged
        return engaged | (self.stop.impulse(separating) + self.response.friction_bound > 0)

    def pressing(self, separating: Real) -> Real:
        response, depth = self.response, self.point.depth - self.h * separating
        impulse = hunt_crossley(
            self.h * response.stiffness, response.dissipation, depth, separating
        )
        return impulse + self.stop.impulse(separating) if self.stop else impulse

    def hardness(self, separating: Real) -> Real:
        return -derivative(self.pressing, separating)[1]

    def impulse(self, flow: Flow) -> Vec3:
        normal = self.point.normal
        friction = self.response.friction_bound * Rubbing(flow.slip).direction
        # Rounding leaves a little of the slip along the normal, and a sticking point magnifies it.
        return (self.pressing(flow.separating) + normal.dot(friction)) * normal - friction

    def curvature(self, flow: Flow, grip: Vec3 | None) -> Sym3:
        normal, rubbing = self.point.normal, Rubbing(flow.slip)
        plane = Sym3.scalar(real(1)) + Sym3.outer(-normal, normal)
        sideways = rubbing.curvature(self.response.friction_bound, grip or rubbing.direction, plane)
        return sideways + Sym3.outer(self.hardness(flow.separating) * normal, normal)
