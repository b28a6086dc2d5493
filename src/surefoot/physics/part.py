"""What the stages of a step hand to one another, and to the outputs."""

from collections.abc import Iterator
from typing import NamedTuple

from surefoot.compiler import Array, Real, scratch
from surefoot.physics.bounce import Bounce
from surefoot.physics.collision.detection import Collision
from surefoot.physics.deformable.contacts import MeshContacts
from surefoot.physics.deformable.soil import SoilContacts
from surefoot.physics.forces.assembly import Forces
from surefoot.physics.forces.contact import ContactForces
from surefoot.physics.forces.element import Load
from surefoot.physics.jacobians.contacts import Contacts
from surefoot.physics.multibody.dynamics import Dynamics
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.solver.ordering import Ordering
from surefoot.physics.solver.problem import Problem
from surefoot.physics.state import Coordinates
from surefoot.physics.timestep import Timing


class Placement(NamedTuple):
    """The pose at which a part's forces are taken, and what touches there."""

    timing: Timing
    coordinates: Coordinates
    kinematics: Kinematics
    dynamics: Dynamics
    collision: Collision
    contacts: list[Contacts]
    ordering: Ordering | None
    bounce: Bounce | None
    allowed: Array[Real]  # how long the contacts let the part last, in s
    meshes: MeshContacts | None
    soil: SoilContacts | None


class Part(NamedTuple):
    placement: Placement
    forces: Forces
    contacts: list[ContactForces]
    problem: Problem
    adhesion: Array[Real] | None  # (nu,): the impulses of the actuators on bodies


class Solution(NamedTuple):
    """A solved part."""

    part: Part
    dv: Array[Real]
    change: Array[Motion]  # what Δv adds to each rigid body's velocity
    end: Coordinates
    act: Array[Real]  # at the end

    @property
    def kinematics(self) -> Kinematics:
        return self.part.placement.kinematics

    @property
    def h(self) -> Real:
        return self.part.placement.timing.h

    def gain(self, start: Array[Real]) -> Array[Real]:
        """All that the part adds to the v at its `start`, without the rounding of a difference."""
        found, middle = scratch(Real, "nv"), self.kinematics.v
        for dof in found.each():
            # Each drift adds a little for a free joint, and nothing for any other.
            first, second = middle[dof] - start[dof], self.end.v[dof] - (middle[dof] + self.dv[dof])
            found[dof] = self.dv[dof] + first + second
        return found

    def contact_loads(self) -> Iterator[Load]:
        for contacts in self.part.contacts:
            yield from contacts.loads(self.dv, self.change)

    def loads(self) -> Iterator[Load]:
        """Visit all that is put on bodies from outside their joints."""
        yield from self.part.forces.external.loads()
        for element in self.part.problem.elements:
            yield from element.loads(self.dv, self.change)
