"""Give mass to a URDF robot that could not move without it."""

from dataclasses import replace

from surefoot.formats.adjust.missing_inertia import supply_inertia
from surefoot.formats.urdf.reading import Reading
from surefoot.formats.xml.tree import Element
from surefoot.model.builder.tables import WATER, tabulate


def supply_missing_mass(reading: Reading, links: dict[str, Element]) -> None:
    parts = reading.builder.parts
    if parts.joints and not any(body.mass for body in parts.bodies.values()):
        _fill_shapes(reading, links)
    for link, fault, remedy in supply_inertia(reading.builder):
        reading.repair(links[link], f"link {link!r}", fault, remedy)


def _fill_shapes(reading: Reading, links: dict[str, Element]) -> None:
    """In a file with no mass at all, the shapes are the only evidence of how it is spread."""
    builder, bodies = reading.builder, reading.builder.parts.bodies
    open_bodies = {
        n: replace(body, mass=None, com=None, inertia=None) for n, body in bodies.items()
    }
    model = tabulate(builder.name, builder.gravity, replace(builder.parts, bodies=open_bodies))
    for number, name in enumerate(model.body_names):
        if (mass := float(model.body_mass[number])) > 0:
            remedy = f"this one is its collision shapes filled at {WATER:g} kg/m³: {mass:.3g} kg"
            reading.repair(links[name], f"link {name!r}", "no link has a mass", remedy)
            com, inertia = model.body_com[number], model.body_inertia[number]
            bodies[name] = replace(bodies[name], mass=mass, com=com, inertia=inertia)
