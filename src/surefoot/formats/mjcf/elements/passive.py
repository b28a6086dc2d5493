"""Read the springs, dampers, friction and soft limits that joints and tendons both have."""

from typing import Any

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.mjcf.elements.softness import read_softness
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry.pose import ORIGIN


def read_passive(reading: Reading, attributes: Attributes) -> dict[str, Any]:
    """The friction, spring and damper, as arguments of `add_joint` or `add_tendon`."""
    found: dict[str, Any] = {
        "friction": attributes.number("frictionloss", 0) * reading.is_on("frictionloss")
    }
    for name in ("stiffness", "damping"):
        terms = polynomial(reading, attributes, name)
        found[name] = max(float(terms[0]), 0.0)
        if (rest := terms - [found[name], 0, 0]).any():
            found[f"{name}_polynomial"] = rest
    if (stretch := attributes.number("springyield", 0)) < 0:
        raise attributes.error("springyield must not be negative")
    if stretch and (has_spring(found) or attributes.has("springdamper")):
        found["spring_yield"] = stretch
    return found


def has_spring(passive: dict[str, Any]) -> bool:
    return bool(passive["stiffness"] or np.any(passive.get("stiffness_polynomial", 0)))


def polynomial(reading: Reading, attributes: Attributes, name: str) -> Floats:
    """The three terms of "stiffness" or "damping", which are zero if a flag says so."""
    is_on = reading.is_on("spring" if name == "stiffness" else "damper")
    return attributes.leading(name, ORIGIN) * is_on + 0.0


def read_soft_limits(reading: Reading, attributes: Attributes, is_limited: bool) -> dict[str, Any]:
    if not is_limited:
        attributes.skip("solreflimit", "solimplimit", "margin")
        return {}
    soft = read_softness(reading, attributes, "{}limit")
    return {f"limit_{name}": value for name, value in soft.items()}
