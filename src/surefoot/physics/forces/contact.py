"""The force of a list of contacts."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Variable,
    detach,
    function,
    real,
    scratch,
    table,
    when,
    where,
    zero,
)
from surefoot.physics.bounce import Bounce
from surefoot.physics.features import Features
from surefoot.physics.forces.anisotropy import Squeeze
from surefoot.physics.forces.contact_law import ContactLaw, Flow, Grip, contact_law
from surefoot.physics.forces.contact_tangent import Estimate, Tangent, first_estimate, true_estimate
from surefoot.physics.forces.element import ForceElement, Line, Load, Mode, Slope
from surefoot.physics.jacobians.contacts import ContactPoint, Contacts
from surefoot.physics.multibody.dynamics import Balance
from surefoot.physics.multibody.spatial import Force, Motion, SpatialMatrix
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import ZERO


class Effects(NamedTuple):
    """What acts at each contact of a list. A field is None if the model has no such effect."""

    points: Array[ContactPoint]  # as friction sees them, with their surfaces' own motion
    squeezes: Array[Squeeze] | None
    grips: Array[Grip] | None


class ContactForces(ForceElement):
    law_type: type[ContactLaw] = ContactLaw

    @function
    def __init__(
        self,
        features: Features,
        timing: Timing,
        contacts: Contacts,
        bounce: Bounce | None,
        effects: Effects,
    ) -> None:
        _, self._squeezes, self._grips = effects
        self.contacts, self._turns = contacts, features.has_spin_friction
        self._law = scratch(self.law_type, contacts.capacity)
        self._coasting = scratch(Motion, contacts.capacity)  # at the end of the part, without Δv
        self._estimate = scratch(Estimate, contacts.capacity)
        # At the current Δv, and its change along the Newton direction.
        self._flow, self._heading = (scratch(Flow, contacts.capacity) for _ in range(2))
        if bounce:
            for contact, earlier in contacts.motions(bounce.earlier_motions):
                law = self._new_law(features, timing, contact)
                self._law[contact] = bounce.adapted(law, contacts, contact, earlier.linear)
        for contact in contacts.each():
            if not bounce:
                self._law[contact] = self._new_law(features, timing, contact)
            point = effects.points[contact]
            self._coasting[contact] = point.velocity + Motion(ZERO, timing.rest * point.bias)
            start = self._flow_of(contact, point.velocity - Motion(ZERO, timing.lead * point.bias))
            flow = Flow(self._flow_after(contact, zero(Motion)).separating, start.slips)
            self._estimate[contact] = detach(first_estimate(self._law[contact], flow, self._turns))

    def _new_law(self, features: Features, timing: Timing, contact: Index) -> ContactLaw:
        grip = self._grips[contact] if self._grips else None
        law = contact_law(features, timing, self.contacts, contact, grip)
        if self._squeezes:
            return replace(law, friction=self._squeezes[contact].coefficients(law.friction))
        return law

    def impulses(self, change: Array[Motion]) -> Iterator[tuple[Index, Force]]:
        """Visit each contact's impulse on its second shape, if velocities `change` by so much."""
        for contact, added in self.contacts.motions(change):
            impulse = self._law[contact].impulse(self._flow_after(contact, added), self._turns)
            if self._squeezes:
                impulse = self._squeezes[contact].force(impulse)
            if self._grips:
                impulse -= Force(ZERO, self._grips[contact].pull * self._law[contact].normal)
            yield contact, impulse

    def loads(self, dv: Array[Real], change: Array[Motion]) -> Iterator[Load]:
        body_of = table("shape_body_number", Real)
        for contact, impulse in self.impulses(change):
            first, second, point = self.contacts.where_is(contact)
            yield Load(body_of[second], point, impulse)
            yield Load(body_of[first], point, -1.0 * impulse)

    @function
    def apply(self, balance: Balance, matrix: NewtonMatrix, mode: Mode | None) -> None:
        with self.contacts.pushing(balance, matrix) as push:
            for contact, added in self.contacts.motions(balance.change):
                flow = self._flow_after(contact, added)
                if mode is None:
                    with when(self._law[contact].is_engaged(flow.separating)):
                        law = self._law[contact]
                        slope = detach(law.exact_slope(flow, self._turns))
                        impulse = law.impulse(flow, self._turns)
                        push(contact, *self._squeezed(contact, impulse, slope))
                    continue
                self._flow[contact] = flow
                is_true = mode.is_careful | (self._estimate[contact].is_true > 0)
                with when(mode.is_wanted & is_true):
                    duals = self._estimate[contact].duals
                    self._estimate[contact] = true_estimate(self._law[contact], flow, duals)
                with when(mode.is_wanted & self._is_engaged(contact)):
                    law = self._law[contact]
                    tangent = Tangent(law, self._estimate[contact], mode, self._turns)
                    push(contact, *self._squeezed(contact, tangent.impulse(flow), tangent.slope))

    @function
    def aim(self, matrix: NewtonMatrix, mode: Mode, line: Variable[Line]) -> None:
        for contact, rate in self.contacts.motions(matrix.motion):
            law = self._law[contact]
            heading = self._heading[contact] = self._flow_of(contact, rate)
            separating = self._flow[contact].separating + heading.separating
            with when(self._is_engaged(contact) | law.is_engaged(separating)):
                before, after = self._estimate[contact], self._flow[contact].moved(real(1), heading)
                tangent = Tangent(self._law[contact], before, mode, self._turns)
                self._estimate[contact], is_settled = tangent.next_estimate(after)
                line.add(Line(zero(Slope), where(is_settled, 0, 1)))

    @function
    def release(self, matrix: NewtonMatrix, count: Variable[Real]) -> None:
        for contact, rate in self.contacts.motions(matrix.motion):
            with when(self._estimate[contact].is_engaged):
                law, estimate = self._law[contact], self._estimate[contact]
                separating = self._flow[contact].separating
                separating += self._flow_of(contact, rate).separating
                with when(estimate.pressing_at(law, separating) < 0):
                    self._estimate[contact] = estimate.released
                    count.add(real(1))

    @function
    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        for contact in self.contacts.each():
            flow, heading = self._flow[contact], self._heading[contact]
            law = self._law[contact]
            with when(law.is_engaged(flow.separating + distance * heading.separating)):
                flow, heading = self._flow[contact], self._heading[contact]
                law = self._law[contact]
                slope.add(law.along(flow.moved(distance, heading), heading, self._turns))

    def _squeezed(
        self, contact: Index, impulse: Force, slope: SpatialMatrix
    ) -> tuple[Force, SpatialMatrix]:
        if not self._squeezes:
            return impulse, slope
        squeeze = self._squeezes[contact]
        return squeeze.force(impulse), detach(squeeze).slope(slope)

    def _is_engaged(self, contact: Index) -> Mask:
        return self._estimate[contact].is_engaged | (self._law[contact].preload > 0)

    def _flow_after(self, contact: Index, added: Motion) -> Flow:
        return self._flow_of(contact, self._coasting[contact] + added)

    def _flow_of(self, contact: Index, motion: Motion) -> Flow:
        """The angular motion is left out if no friction reads it, so it is never computed."""
        if self._squeezes:
            motion = self._squeezes[contact].motion(motion)
        return Flow.of(
            motion if self._turns else Motion(ZERO, motion.linear), self._law[contact].normal
        )
