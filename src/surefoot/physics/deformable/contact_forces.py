"""The forces at the contacts of cloth, solids and soil, which bring their own laws."""

from dataclasses import replace

from surefoot.compiler import Index
from surefoot.physics.deformable.contacts import MeshContacts, MeshLaw
from surefoot.physics.deformable.soil import SoilContacts
from surefoot.physics.features import Features
from surefoot.physics.forces.contact import ContactForces, Effects
from surefoot.physics.forces.contact_law import ContactLaw
from surefoot.physics.timestep import Timing


class OwnLawForces(ContactForces):
    """These contacts have no restitution, no adhesion, and no torsional or rolling friction."""

    def __init__(
        self, features: Features, timing: Timing, contacts: MeshContacts | SoilContacts
    ) -> None:
        self._own = contacts
        if isinstance(contacts, MeshContacts):
            self.law_type = MeshLaw
        plain = replace(features, has_spin_friction=False)
        super().__init__(plain, timing, contacts, None, Effects(contacts.points, None, None))

    def _new_law(self, features: Features, timing: Timing, contact: Index) -> ContactLaw:
        return self._own.law(timing, contact)
