"""Read the fixed tendons, and leave out the spatial ones."""

from collections import defaultdict

from surefoot.formats.mjcf.elements.joints import polynomial, read_passive, read_soft_limits
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.names import UnsupportedError
from surefoot.formats.mjcf.reading import Reading


def add_tendons(reading: Reading) -> dict[str, Attributes]:
    """Return those that were added, by name."""
    added = {}
    for number, element in enumerate(reading.section("tendon")):
        tendon = reading.open(element, "tendon")
        name = reading.names.of(tendon, "tendon", f"tendon{number}")
        with reading.if_supported(tendon, exerts_force=_pulls(reading, tendon)):
            if element.tag != "fixed":
                raise UnsupportedError(f"a {element.tag} tendon is not supported")
            _add_fixed(reading, name, tendon)
            added[name] = tendon
        if name not in added:
            reading.names.leave_out("tendon", name, f"is a {element.tag} one that was left out")
    return added


def _pulls(reading: Reading, tendon: Attributes) -> bool:
    """Whether it exerts a force itself. Its actuators and constraints are checked separately."""
    own = tendon.aside()
    return any(
        [
            *(polynomial(reading, own, name).any() for name in ("stiffness", "damping")),
            own.number("armature", 0),
            own.number("frictionloss", 0) and reading.is_on("frictionloss"),
            reading.is_on("limit") and reading.limits(own, "range", "limited"),
        ]
    )


def _add_fixed(reading: Reading, name: str, tendon: Attributes) -> None:
    terms = [reading.open(child) for child in tendon.element.children if child.tag == "joint"]
    coefficients: dict[str, float] = defaultdict(float)
    for term in terms:
        term.skip("joint", "coef")
    for term in terms:
        coefficients[reading.names.referred(term, "joint", "joint")] += term.number("coef")
    limits, passive = reading.limits(tendon, "range", "limited"), read_passive(reading, tendon)
    tendon.skip("actuatorfrcrange", "actuatorfrclimited")  # the actuators read these
    lengths = tendon.array("springlength")
    if len(lengths) > 2:
        raise tendon.error("springlength must be one or two numbers")
    if (lengths == -1).all():  # the length with every joint's own spring at rest
        rest = sum(x * reading.parts.joints[joint].rest for joint, x in coefficients.items())
    else:
        rest = float(lengths.mean())
        if passive["stiffness"] and lengths[0] != lengths[-1]:
            message = "a slack range of springlength is not supported"
            passive["stiffness"] = 0.0
            reading.go_without(tendon.element, message, "it has no spring")
    limits = limits if reading.is_on("limit") else None
    soft = read_soft_limits(reading, tendon, limits is not None)
    reading.builder.add_tendon(name, coefficients, limits=limits, rest=rest, **passive, **soft)
