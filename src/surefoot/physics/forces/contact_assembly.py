"""The forces of a part's contacts, with the rarer effects that the model has."""

from collections.abc import Sequence

from surefoot.compiler import Array, Real
from surefoot.physics.actuators import adhesion as actuators
from surefoot.physics.bounce import Bounce
from surefoot.physics.forces import adhesion, anisotropy, conveyors
from surefoot.physics.forces.contact import ContactForces, Effects
from surefoot.physics.jacobians.contacts import Contacts
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.dynamics import Dynamics
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.timestep import Timing
from surefoot.physics.world import World


def tables(layout: Layout) -> Tables:
    return adhesion.tables(layout) | anisotropy.tables(layout) | actuators.tables(layout)


def assemble_contacts(
    world: World,
    timing: Timing,
    kinematics: Kinematics,
    dynamics: Dynamics,
    lists: Sequence[Contacts],
    bounce: Bounce | None,
    drive: Array[Real],
) -> tuple[list[ContactForces], Array[Real] | None]:
    """Each list's forces, and the (nu,) impulses of the adhesion actuators if there are any.

    `drive` is that of `Activation`. Adhesion does not depend on Δv, so it is subtracted from
    `dynamics.fixed`.
    """
    features = world.features
    points = conveyors.conveyed(world, kinematics, lists) if features.has_belts else None
    squeezes = anisotropy.squeezes(world, kinematics, lists) if features.has_anisotropy else None
    grips = adhesion.grips(world, timing, lists) if features.has_adhesion else None
    pulling = (
        actuators.AdhesionActuators(world, timing, lists, drive)
        if features.has_adhesion_actuators
        else None
    )
    if pulls := [each for each in (grips, pulling.grips if pulling else None) if each]:
        adhesion.pull_together(kinematics, lists, pulls, dynamics.fixed)
    found = []
    for k, contacts in enumerate(lists):
        effects = Effects(
            points[k] if points else contacts.points,
            squeezes[k] if squeezes else None,
            grips[k] if grips else None,
        )
        found.append(ContactForces(features, timing, contacts, bounce, effects))
    return found, pulling.impulses if pulling else None
