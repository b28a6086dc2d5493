"""Torsional and rolling friction: torques at a contact, bounded like its sliding friction."""

from collections.abc import Iterator
from dataclasses import dataclass

from surefoot.compiler import Array, Index, Real, Variable, detached, real, scratch, when, zero
from surefoot.physics.costs.contact import Contact
from surefoot.physics.costs.cost import Cost, Load, Slope
from surefoot.physics.costs.laws import Rubbing
from surefoot.physics.spatial import Force, Motion
from surefoot.physics.vectors import ZERO, Sym3, Vec3


@dataclass(slots=True)
class _Spin:
    """An angular velocity, taken apart."""

    twist: Vec3  # about the normal
    roll: Vec3

    def __iter__(self) -> Iterator[Vec3]:
        return iter((self.twist, self.roll))


class SpinFriction(Cost):
    def __init__(self, contacts: Contact) -> None:
        super().__init__(contacts.world)
        self._contacts = contacts
        self._coasting = scratch(Vec3, contacts.room)
        # At the current Δv, its change along the Newton direction, and as in `Rubbing`.
        self._spin, self._heading, self._grip = (scratch(_Spin, contacts.room) for _ in range(3))

    def prepare(self) -> None:
        for contact, spin in self._bearing(self.world.kinematics.velocity):
            self._coasting[contact], self._grip[contact] = spin, zero(_Spin)

    def apply(self, exact: bool) -> None:
        with self._contacts.turning(exact) as turn:
            for contact, added in self._bearing(self.world.dynamics.change):
                spin, normal = (
                    self._spin_after(contact, added),
                    self._contacts.points[contact].normal,
                )
                self._spin[contact] = detached(spin)
                axes = (
                    Sym3.outer(normal, normal),
                    Sym3.scalar(real(1)) + Sym3.outer(-normal, normal),
                )
                curvature = zero(Sym3)
                for bound, rate, grip, free in zip(
                    self._bounds(contact), spin, self._grip[contact], axes, strict=True
                ):
                    rubbing = Rubbing(rate)
                    curvature += rubbing.curvature(
                        bound, rubbing.direction if exact else grip, free
                    )
                turn(contact, self._impulse(contact, spin), curvature)

    def aim(self, quadratic: Variable[Slope]) -> None:
        for contact, rate in self._bearing(self.world.hessian.motion):
            heading = self._heading[contact] = self._apart(contact, rate)
            parts = zip(self._spin[contact], self._grip[contact], heading, strict=True)
            self._grip[contact] = _Spin(*(Rubbing(x).next_grip(grip, dx) for x, grip, dx in parts))

    def probe(self, distance: Real, slope: Variable[Slope]) -> None:
        for contact in self._contacts.each():
            with when(self._contacts.bearing[contact] > 0):
                for bound, rate, heading in zip(
                    self._bounds(contact), self._spin[contact], self._heading[contact], strict=True
                ):
                    drag, bending = Rubbing(rate + distance * heading).along(heading)
                    slope.add(Slope(bound * drag, bound * bending))

    def loads(self, change: Array[Motion]) -> Iterator[Load]:
        for contact, added in self._bearing(change):
            torque = self._impulse(contact, self._spin_after(contact, added))
            yield from self._contacts.on_both(contact, Force(torque, ZERO))

    def _bearing(self, motions: Array[Motion]) -> Iterator[tuple[Index, Vec3]]:
        for contact, spin in self._contacts.spins(motions):
            with when(self._contacts.bearing[contact] > 0):
                yield contact, spin

    def _bounds(self, contact: Index) -> tuple[Real, Real]:
        friction = self._contacts.bodies(contact).material.friction
        bearing = self._contacts.bearing[contact]
        return friction.torsional * bearing, friction.rolling * bearing

    def _impulse(self, contact: Index, spin: _Spin) -> Vec3:
        """Each is projected again, for the same reason as in `Patch.impulse`."""
        twist, roll = (
            -bound * Rubbing(rate).direction
            for bound, rate in zip(self._bounds(contact), spin, strict=True)
        )
        return twist + self._apart(contact, roll).roll

    def _spin_after(self, contact: Index, added: Vec3) -> _Spin:
        return self._apart(contact, self._coasting[contact] + added)

    def _apart(self, contact: Index, spin: Vec3) -> _Spin:
        normal = self._contacts.points[contact].normal
        twist = normal.dot(spin) * normal
        return _Spin(twist, spin - twist)
