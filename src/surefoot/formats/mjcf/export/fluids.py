"""Write the fluid, and each ellipsoid as a geom that has no mass and touches nothing."""

import numpy as np

from surefoot.formats.mjcf.export.document import Document, placed, unless


def add_fluid(document: Document) -> None:
    model = document.model
    given = {name: getattr(model, f"fluid_{name}") for name in ("density", "viscosity", "wind")}
    document.set("option", **{name: unless(value) for name, value in given.items()})
    for k, body in enumerate(model.ellipsoid_body):
        lifts = model.ellipsoid_kutta_lift[k], model.ellipsoid_magnus_lift[k]
        document.add(
            document.bodies[body],
            "geom",
            type="ellipsoid",
            size=model.ellipsoid_radii[k],
            **placed(model.ellipsoid_offset[k], model.ellipsoid_orientation[k]),
            fluidshape="ellipsoid",
            fluidcoef=np.r_[model.ellipsoid_drag[k], lifts],
            mass=0,
            contype=0,
            conaffinity=0,
            group=5,
            rgba=(0, 0, 0, 0),
        )
        if not model.body_mass[body]:
            document.lose("the fluid's force on a body without mass", model.body_names[body])
