"""A body's mass: from its `<inertial>` or its geoms, and then as `<compiler>` adjusts it."""

from dataclasses import replace

import numpy as np

from surefoot.formats.adjust.missing_inertia import supply_inertia
from surefoot.formats.messages import listed
from surefoot.formats.mjcf.elements.geoms import Geom, Geoms
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.placement import ORIENTATIONS, full_inertia, read_pose
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml.tree import Element
from surefoot.geometry import mass_properties
from surefoot.geometry.mass_properties import MassProperties
from surefoot.geometry.pose import ORIGIN, Pose
from surefoot.geometry.solids import nearest_physical_inertia
from surefoot.model.builder.scene import draft
from surefoot.model.default_pose import joints_without_inertia


def read_inertial(reading: Reading, inertial: Attributes) -> MassProperties:
    pose, mass = read_pose(inertial, reading.settings), inertial.number("mass")
    if mass < 0:
        raise inertial.error(f"mass must not be negative, but is {mass:g}")
    if not inertial.has("fullinertia"):
        return MassProperties(mass, pose, inertial.numbers("diaginertia", 3, ORIGIN))
    if inertial.has("diaginertia") or (pose.rotation[1:] != 0).any():
        others = ", ".join(ORIENTATIONS)
        raise inertial.error(f"fullinertia cannot go with diaginertia, nor with any of {others}")
    return MassProperties.of(mass, pose.position, full_inertia(inertial.numbers("fullinertia", 6)))


def body_inertial(
    reading: Reading, body: Element, given: MassProperties | None, own: list[Geom], geoms: Geoms
) -> MassProperties:
    settings = reading.settings.of(body)
    source, inertial = settings.geom_inertia, given
    if source == "true" or (source == "auto" and given is None):
        found = [geoms.mass_properties(geom, body) for geom in own]
        heavy = [each for each in found if each.mass > mass_properties.NEGLIGIBLE]
        inertial = mass_properties.total(heavy) if heavy else given
    if inertial is None:
        # MuJoCo takes the body's pose in its parent for this. It shows only under `boundmass`.
        pose = read_pose(Attributes(body), reading.settings)
        inertial = MassProperties(frame=pose if settings.least_mass > 0 else Pose())
    return _physical(reading, body, _bounded(reading, body, inertial))


def _bounded(reading: Reading, body: Element, inertial: MassProperties) -> MassProperties:
    settings = reading.settings.of(body)
    mass, moments = max(inertial.mass, settings.least_mass), inertial.moments
    if settings.least_inertia > 0:
        moments = np.maximum(moments, settings.least_inertia)
    if settings.balances_inertia and 2 * moments.max() > moments.sum():
        moments = np.full(3, moments.mean())
    if mass != inertial.mass or (moments != inertial.moments).any():
        message = f"has {mass:.4g} kg and moments {listed(moments)}, as <compiler> asks"
        reading.note("assumed", body, message)
    return replace(inertial, mass=mass, moments=moments)


def _physical(reading: Reading, body: Element, inertial: MassProperties) -> MassProperties:
    if (nearest := nearest_physical_inertia(np.diag(inertial.moments))) is None:
        return inertial
    before, after = listed(inertial.moments), listed(nearest.diagonal())
    message = f"no body has an inertia with principal moments {before}; they became {after}"
    reading.repair(body, message)
    return replace(inertial, moments=nearest.diagonal())


def scale_to_total_mass(reading: Reading) -> None:
    bodies, wanted = reading.parts.bodies, reading.settings.total_mass
    found = sum(body.mass or 0 for body in bodies.values())
    if wanted <= 0 or found < mass_properties.NEGLIGIBLE:
        return
    for name, body in bodies.items():
        if body.mass is not None and body.inertia is not None:
            factor = wanted / found
            bodies[name] = replace(body, mass=body.mass * factor, inertia=body.inertia * factor)


def supply_missing_inertia(reading: Reading, bodies: dict[str, Element]) -> None:
    """Repair only a model with a joint that meets no inertia, so that others match MuJoCo."""
    builder = reading.builder
    if joints_without_inertia(draft(builder)):
        for body, fault, remedy in supply_inertia(builder):
            reading.repair(bodies[body], f"{fault}, so {remedy}")
