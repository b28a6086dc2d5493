"""Write the springs, dampers, friction and armature that joints and tendons both have."""

from typing import Any

import numpy as np

from surefoot.formats.mjcf.export.document import softness, unless
from surefoot.model.model import Model

# What MJCF has once for a whole joint, without the prefix.
PASSIVE_TABLES = (
    *("stiffness", "stiffness_polynomial", "damping", "damping_polynomial", "armature"),
    *("friction", "plastic", "spring_yield"),
)
_LEAST_YIELD = 1e-12  # since 0 means that a spring never yields


def passive(model: Model, part: str, row: int) -> dict[str, Any]:
    """`part` is "joint" or "tendon"."""
    own = {name: getattr(model, f"{part}_{name}")[row] for name in PASSIVE_TABLES}
    found = {
        "armature": unless(own["armature"]),
        "frictionloss": unless(own["friction"]),
        "springyield": max(own["spring_yield"], _LEAST_YIELD) if own["plastic"] else None,
    }
    for name in ("stiffness", "damping"):
        terms = own[f"{name}_polynomial"] + [own[name], 0, 0]
        found[name] = unless(np.trim_zeros(terms, "b"))
    return found | softness(model, f"{part}_limit", row, "limit")
