"""Read the fluid of `<option>`, and how each body meets it."""

from dataclasses import replace

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.mjcf.elements.geoms import Geom
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry.mass_properties import NEGLIGIBLE, MassProperties
from surefoot.geometry.pose import ORIGIN, Pose

_COEFFICIENTS = 0.5, 0.25, 1.5, 1.0, 1.0  # blunt, slender and angular drag; Kutta and Magnus lift


def set_fluid(reading: Reading) -> None:
    option = reading.option
    density, viscosity = (max(option.number(name, 0), 0) for name in ("density", "viscosity"))
    wind = option.numbers("wind", 3, ORIGIN)
    if reading.has_passive_forces:
        reading.builder.set_fluid(density=density, viscosity=viscosity, wind=wind)


def add_fluid_shapes(
    reading: Reading, body: str, inertial: MassProperties, geoms: list[Geom]
) -> None:
    """Give a body the axes of its inertia box, and its ellipsoids, which need it to have mass."""
    bodies = reading.parts.bodies
    extra = {**bodies[body].extra, "principal_axes": inertial.principal_frame.rotation}
    bodies[body] = replace(bodies[body], extra=extra)
    for geom in geoms:
        attributes = geom.attributes
        *drag, kutta, magnus = attributes.leading("fluidcoef", _COEFFICIENTS)
        shape = attributes.choice("fluidshape", ("none", "ellipsoid"), "none")
        if shape == "none" or inertial.mass < NEGLIGIBLE or geom.kind == "plane":
            continue
        if geom.kind is None:
            if reading.parts.fluid.acts:
                reading.unsupported(attributes.element, "its fluidshape needs its mesh")
            continue
        pose, radii = _ellipsoid(geom)
        with attributes.in_errors():
            reading.builder.add_fluid_ellipsoid(
                body,
                radii.clip(min=1e-9),
                position=pose.position,
                rotation=pose.rotation,
                drag=drag,
                kutta_lift=kutta,
                magnus_lift=magnus,
            )


def _ellipsoid(geom: Geom) -> tuple[Pose, Floats]:
    """The pose and radii of the ellipsoid that reaches as far as a geom along its axes."""
    size = geom.size
    if geom.mesh:
        frame = geom.mesh.mass_properties.principal_frame
        local = (geom.mesh.surface.vertices - frame.position) @ frame.matrix
        return geom.pose @ frame, np.abs(local).max(axis=0)
    if geom.kind == "heightfield":
        return geom.pose, geom.field_box
    if geom.kind in ("capsule", "cylinder"):
        return geom.pose, np.array([size[0], size[0], size[1] + size[0] * (geom.kind == "capsule")])
    return geom.pose, size * np.ones(3)
