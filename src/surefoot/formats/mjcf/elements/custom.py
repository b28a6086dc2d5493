"""Read the parameters that MJCF has no attribute for, which `Model.export` puts in `<custom>`."""

from dataclasses import replace

import numpy as np

from surefoot.errors import unknown_name
from surefoot.formats.mjcf.parse.attributes import Attributes, error_at
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml.tree import Element
from surefoot.model.schema import SCHEMA

TRACE = 1e-14  # kg or kg m²: exported for a massless jointed body, which MuJoCo would refuse
PREFIX = "surefoot:"  # of a <tuple>'s name, before a parameter's
# The parameters, each with MJCF's word for its part.
KEPT = {
    "actuator_velocity_limit": "actuator",
    "actuator_corner_speed": "actuator",
    "actuator_backlash": "actuator",
    "shape_stiffness": "geom",
    "shape_dissipation": "geom",
    "shape_restitution": "geom",
    "joint_limit_stiffness": "joint",
    "tendon_limit_stiffness": "tendon",
    "constraint_stiffness": "equality",
}


def apply_custom(reading: Reading) -> None:
    """Apply each entry to its part. A part may be gone, as after `ground=False`."""
    for element in reading.document.listed("custom"):
        _, found, name = element.attributes.get("name", "").partition(PREFIX)
        if element.tag != "tuple" or not found:
            continue
        if name == "body_mass":
            _remove_traces(reading, element)
            continue
        if name not in KEPT:
            raise error_at(element, unknown_name("parameter", name, KEPT))
        kind, field = name.split("_", 1)
        parts = getattr(reading.parts, f"{kind}s")
        is_list = kind == "shape"  # the other parts are in dicts, by name
        keys = {x.name: k for k, x in enumerate(parts)} if is_list else {x: x for x in parts}
        for entry in map(Attributes, element.children):
            with entry.in_errors():
                value = SCHEMA[name].checked(name, entry.number("prm"))
            if (key := keys.get(entry.text("objname"))) is not None:
                parts[key] = replace(parts[key], extra={**parts[key].extra, field: value})


def _remove_traces(reading: Reading, entries: Element) -> None:
    """Take away the `TRACE` of mass again, since our default stiffnesses tell it from none."""
    bodies = reading.parts.bodies
    for entry in entries.children:
        if (body := bodies.get(entry.attributes.get("objname", ""))) and body.mass == TRACE:
            inertia = np.asarray(body.inertia)
            inertia = inertia * (np.abs(inertia).max() > 2 * TRACE)
            bodies[body.name] = replace(body, mass=0.0, inertia=inertia)
