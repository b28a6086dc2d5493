"""Springs and dampers between points of two bodies.

The spring's impulse is the discrete gradient of its energy between the part's two ends (LaBudde
and Greenspan's method), so it keeps that energy however stiff it is and however it swings.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    Variable,
    argument,
    detach,
    function,
    jacobian,
    loop,
    maximum,
    scratch,
    sqrt,
    table,
    zero,
)
from surefoot.physics.forces.element import ForceElement, Line, Load, Mode, Slope
from surefoot.physics.forces.laws import damper
from surefoot.physics.jacobians import edges
from surefoot.physics.jacobians.edges import Edge, as_lookup
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force, Motion, SpatialMatrix, point_bias
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.solver.ordering import Ordering
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import IDENTITY, ZERO, Mat3, Vec3
from surefoot.physics.world import World

_SHORTEST = 1e-6  # m: below this length a spring's direction fades away


def spring_ends(kinematics: Kinematics, spring: Index) -> Iterator[tuple[Index, Vec3]]:
    """Each end's rigid body, and its arm from that rigid body's origin."""
    for end in range(2):
        body = table("spring_bodies", Index)[spring * 2 + end]
        anchor = table("spring_anchors", Vec3)[spring * 2 + end]
        yield kinematics.rigid_bodies.of_body[body], kinematics.arm(body, anchor)


def spring_span(kinematics: Kinematics, spring: Index) -> Vec3:
    """From the first end to the second."""
    first, second = (kinematics.position[s] + arm for s, arm in spring_ends(kinematics, spring))
    return second - first


def spring_length(span: Vec3) -> Real:
    return sqrt(span.dot(span) + _SHORTEST**2)


@dataclass(slots=True)
class _Law:
    """One spring. Its stiffness and damping are multiplied by the part's duration."""

    span: Vec3  # at the start of the part
    length: Real
    stretch: Real
    travel: Vec3  # of the span over the part, without Δv
    velocity: Vec3
    stiffness: Real
    damping: Real
    theta: Real  # the damper acts on v + θ Δv
    drift: Real  # s: for how long Δv moves the ends

    def pull(self, change: Vec3) -> tuple[Real, Vec3, Real]:
        """The tension, the mean direction and the sum of the two lengths."""
        travel = self.travel + self.drift * change
        lengths = self.length + spring_length(self.span + travel)
        line = (1 / lengths) * (2 * self.span + travel)
        # The change in length is line · travel exactly, with no large numbers to cancel.
        tension = self.stiffness * (self.stretch + line.dot(travel) / 2)
        return tension + self.damping * line.dot(self.velocity + self.theta * change), line, lengths

    def impulse(self, change: Vec3) -> Vec3:
        """The impulse on the second end, if its relative velocity changes by so much."""
        tension, line, _ = self.pull(change)
        return -tension * line


def tables(layout: Layout) -> Tables:
    model = layout.model
    ends = layout.body_rigid[model.spring_bodies]
    order = np.arange(model.nspring)[:, None], np.argsort(ends, kind="stable")  # as in an `Edge`
    return {
        "spring_bodies": model.spring_bodies[order],
        "spring_anchors": model.spring_anchors[order],
        "spring_can_stretch": (ends[:, 0] != ends[:, 1]).astype(float),
    }


class Springs(ForceElement):
    @function
    def __init__(
        self,
        world: World,
        timing: Timing,
        kinematics: Kinematics,
        bias: Array[Motion],
        ordering: Ordering,
    ) -> None:
        self._kinematics, mass = kinematics, world.rigid_bodies.moved_mass
        self._edge, self._law = scratch(Edge, "nspring"), scratch(_Law, "nspring")
        self._change, self._heading = scratch(Vec3, "nspring"), scratch(Vec3, "nspring")
        for spring in loop(0, argument("nspring")):
            stiffness, damping, rest = (
                world.parameters[f"spring_{name}"][spring]
                for name in ("stiffness", "damping", "length")
            )
            (one, first), (other, second) = ends = [*spring_ends(kinematics, spring)]
            number = ordering.connect(one.to_real(), other.to_real())
            self._edge[spring] = Edge(first, one.to_real(), second, other.to_real(), number)
            near, far = (kinematics.velocity[s].at(arm).linear for s, arm in ends)
            velocity = far - near
            near, far = (
                point_bias(kinematics.velocity[s].angular, bias[s], arm) for s, arm in ends
            )
            lead, mobility = timing.lead, 1 / (mass[one] + 1e-15) + 1 / (mass[other] + 1e-15)
            span = spring_span(kinematics, spring) - lead * (velocity - (lead / 2) * (far - near))
            damping, theta = damper(stiffness, damping, mobility, timing.h)
            duration = table("spring_can_stretch", Real)[spring] * timing.duration
            self._law[spring] = _Law(
                span,
                length := spring_length(span),
                length - rest,
                timing.h * velocity,
                velocity,
                duration * stiffness,
                duration * damping,
                theta,
                timing.rest,
            )

    @function
    def apply(self, balance: Balance, matrix: NewtonMatrix, mode: Mode | None) -> None:
        assert matrix.coupled
        with edges.pushing(balance) as push:
            for spring, change in self._rates(balance.change):
                law, edge = self._law[spring], self._edge[spring]
                self._change[spring] = detach(change)
                push(edge, Force(ZERO, law.impulse(change)))
                rows = jacobian(lambda x, law=law: -law.impulse(Vec3(*x)), change)  # type: ignore[misc]
                slope = Mat3(*(Vec3(*row) for row in rows)).transposed
                if mode:  # a compressed spring buckles, which would make the matrix indefinite
                    tension, _, lengths = law.pull(change)
                    slope += detach(maximum(-tension, 0) * law.drift / lengths) * IDENTITY
                matrix.coupled.add_between(
                    (edge.first, edge.second),
                    edge.number,
                    detach(edge).arms,
                    SpatialMatrix.of(zero(Mat3), zero(Mat3), slope),
                )

    @function
    def aim(self, matrix: NewtonMatrix, mode: Mode, line: Variable[Line]) -> None:
        for spring, rate in self._rates(matrix.motion):
            self._heading[spring] = rate

    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        for spring in loop(0, argument("nspring")):
            given = self._law[spring], self._change[spring], self._heading[spring]
            slope.add(_along(*given, distance))

    def loads(self, dv: Array[Real], change: Array[Motion]) -> Iterator[Load]:
        for spring, rate in self._rates(change):
            impulse = self._law[spring].impulse(rate)
            for end, (rigid, arm) in enumerate(spring_ends(self._kinematics, spring)):
                body = table("spring_bodies", Index)[spring * 2 + end].to_real()
                point = self._kinematics.position[rigid] + arm
                yield Load(body, point, Force(ZERO, (2 * end - 1) * impulse))

    def _rates(self, motions: Array[Motion]) -> Iterator[tuple[Index, Vec3]]:
        copy = as_lookup(motions)
        for spring in loop(0, argument("nspring")):
            yield spring, self._edge[spring].relative(copy).linear


def _along(law: _Law, change: Vec3, heading: Vec3, distance: Real) -> Slope:
    return Slope.of(lambda x: -law.impulse(change + x * heading).dot(heading), distance)
