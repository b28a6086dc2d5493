"""Actuators on bodies, as MJCF's `<adhesion>`: the contacts of a body's shapes share the force.

Such an actuator has no length. Its velocity is the mean speed at which those contacts close.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    argument,
    detach,
    function,
    lookup,
    loop,
    maximum,
    real,
    scratch,
    table,
    where,
)
from surefoot.physics.actuators.drive import FADE, Drive
from surefoot.physics.actuators.servos import ControlKind
from surefoot.physics.forces.adhesion import count_of, reach_of
from surefoot.physics.forces.contact_law import Grip
from surefoot.physics.forces.laws import Range
from surefoot.physics.jacobians.contacts import Contacts
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import Components
from surefoot.physics.world import World


@dataclass(slots=True)
class _Sums(Components[Real]):
    """Over a body's contacts."""

    weight: Real  # by `count_of`
    closing: Real  # times that weight
    longest: Real  # the sum of the greatest reach, over the contacts that have it
    ties: Real  # the number of those contacts

    @property
    def per_weight(self) -> Real:
        """A contact's share of the force, for a unit weight. The total is scaled by the reach."""
        return self.longest / (maximum(self.ties, 1) * maximum(self.weight, 1e-6))


def tables(layout: Layout) -> Tables:
    own = np.flatnonzero(layout.model.actuator_body >= 0)
    bodies = layout.model.actuator_body[own].astype(float)
    return {"adhesions": len(own), "adhesions.actuator": own, "adhesions.body": bodies}


class AdhesionActuators:
    @function
    def __init__(
        self, world: World, timing: Timing, lists: Sequence[Contacts], drive: Array[Real]
    ) -> None:
        """`drive` is what each actuator acts on; see `Activation`."""
        sums, pulls = _sums(timing, lists), lookup(Real, "nbody")
        self.impulses = scratch(Real, "nu")  # before the gear; 0 for any other actuator
        self.grips = [scratch(Grip, contacts.capacity) for contacts in lists]
        self.impulses.clear()
        pulls.clear()
        for number in loop(0, argument("adhesions")):
            actuator = table("adhesions.actuator", Index)[number]
            body = table("adhesions.body", Real)[number]
            gear, own = world.parameters["actuator_gear"][actuator], sums[body]
            force = _force(world, actuator, drive[actuator], gear * own.per_weight * own.closing)
            self.impulses[actuator] = timing.h * force
            pulls.add(body, timing.h * force * gear * own.per_weight)
        for contacts, grips in zip(lists, self.grips, strict=True):
            for contact in contacts.each():
                weight = count_of(timing, contacts, contact)
                first, second = _bodies(contacts, contact)
                grips[contact] = Grip(weight * (pulls[first] + pulls[second]), real(0))


def _force(world: World, actuator: Index, drive: Real, speed: Real) -> Real:
    """An actuator's force before its gear. It is constant over the part, at the given `speed`."""
    gain, bias, effort, fastest = (
        world.parameters[f"actuator_{name}"][actuator]
        for name in ("gain", "bias", "effort", "velocity_limit")
    )
    mode, limits = table("actuator_mode", ControlKind)[actuator], table("force_limits", Range)
    constant, _, by_speed = mode.general * (drive * gain + bias)
    ends = Range(*(limits[actuator].clip(end) for end in (-effort, effort)))
    wanted = mode.torque * drive + constant + by_speed * speed
    return Drive(ends, speed, (1 / FADE) / fastest).exerted(wanted, real(0))


def _sums(timing: Timing, lists: Sequence[Contacts]) -> Array[_Sums]:
    def each() -> Iterator[tuple[Contacts, Index, Real, Real]]:
        for contacts in lists:
            for contact in contacts.each():
                reach = reach_of(timing, contacts, contact)
                for body in _bodies(contacts, contact):
                    yield contacts, contact, body, reach

    # The greatest reach is found in a pass of its own. The differentiated pass then only adds.
    longest, sums = lookup(Real, "nbody"), lookup(_Sums, "nbody")
    longest.clear()
    sums.clear()
    for _, _, body, reach in each():
        longest[body] = detach(maximum(longest[body], reach))
    for contacts, contact, body, reach in each():
        weight, tie = count_of(timing, contacts, contact), where(reach < longest[body], 0, 1)
        sums.add(body, _Sums(weight, weight * contacts.points[contact].closing, tie * reach, tie))
    return sums


def _bodies(contacts: Contacts, contact: Index) -> list[Real]:
    return [table("shape_body_number", Real)[shape] for shape in contacts.where_is(contact)[:2]]
