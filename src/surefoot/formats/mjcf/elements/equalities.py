"""Read the equality constraints between joints, tendons and bodies."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from surefoot.checks import Floats
from surefoot.formats.mjcf.elements.bodies import Tree
from surefoot.formats.mjcf.elements.softness import read_softness
from surefoot.formats.mjcf.elements.tendons import tendon_lengths
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.names import UnsupportedError
from surefoot.formats.mjcf.parse.placement import unit
from surefoot.formats.mjcf.parse.vocabulary import EQUALITIES
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry.pose import ORIGIN
from surefoot.model.builder.parts import WORLD
from surefoot.model.softness import SOLREF

# A weld's rotational stiffness goes with the square of this, so below it a weld hardly resists.
# Only the soft law can follow that.
_LEAST_TORQUE_SCALE = 0.1


def add_equalities(reading: Reading, tree: Tree) -> None:
    elements = [element for element in reading.section("equality") if element.tag in EQUALITIES]
    reference_lengths = cache(partial(tendon_lengths, reading, "reference"))
    for number, element in enumerate(elements):
        if element in reading.fully_read:  # it is part of its flex
            continue
        equality = reading.open(element, "equality")
        name = reading.names.of(equality, "equality", f"equality{number}")
        is_active = equality.is_true("active", default=True)
        if not reading.is_on("equality"):
            reading.mark_read(equality)
            reading.note("ignored", element, "is disabled by a flag, and cannot be switched on")
            continue
        with reading.if_supported(equality, exerts_force=is_active):
            if element.tag in ("joint", "tendon"):
                _add_coupling(reading, name, equality, is_active, reference_lengths)
            elif element.tag in ("connect", "weld"):
                _add_connect_or_weld(reading, tree, name, equality, is_active)
            else:
                raise UnsupportedError(f"an equality of type {element.tag!r} is not supported")


def _add_coupling(
    reading: Reading,
    name: str,
    equality: Attributes,
    active: bool,
    reference_lengths: Callable[[], Floats],
) -> None:
    """MJCF's polynomial relates offsets from the reference pose, and ours the positions."""
    kind, parts = equality.tag, reading.parts

    def reference(member: str) -> float:
        if kind == "tendon" and parts.tendons[member].spans:
            return float(reference_lengths()[[*parts.tendons].index(member)])
        terms = {member: 1.0} if kind == "joint" else parts.tendons[member].joints
        return sum(x * parts.joints[joint].reference for joint, x in terms.items())

    first, second = reading.names.referred(equality, f"{kind}1", kind), None
    coefficients = equality.leading("polycoef", (0, 1, 0, 0, 0))
    if equality.has(f"{kind}2"):
        second = reading.names.referred(equality, f"{kind}2", kind)
        shifted = Polynomial(coefficients)(Polynomial([-reference(second), 1]))
        coefficients = np.asarray(shifted.coef, np.float64)
    else:
        coefficients = coefficients[:1]
    coefficients[0] += reference(first)
    soft = read_softness(reading, equality)
    reading.builder.add_coupling(
        first, second, coefficients, type=kind, name=name, active=active, **soft
    )


def _add_connect_or_weld(
    reading: Reading, tree: Tree, name: str, equality: Attributes, active: bool
) -> None:
    referred = partial(reading.names.referred, equality)
    there: Floats | None = None
    turned: Floats | None = None
    if equality.has("site1") or equality.has("site2"):
        a, b = (reading.parts.sites[referred(f"site{k}", "site")] for k in "12")
        first, second, here, there = a.body, b.body, a.pose.position, b.pose.position
        turned = (a.pose @ b.pose.inverse).rotation
    else:
        first = referred("body1", "body")
        second = referred("body2", "body") if equality.has("body2") else WORLD
        if equality.tag == "connect":
            here = equality.numbers("anchor", 3)
        else:
            # A weld's anchor is on the second body, and `relpose` gives its place on the first.
            anchor = equality.numbers("anchor", 3, ORIGIN)
            here = (tree.poses[first].inverse @ tree.poses[second]).apply(anchor)
            position, turn = np.split(equality.numbers("relpose", 7, [0] * 7), [3])
            if turn.any():
                here, there, turned = position, anchor, unit(equality, "relpose", turn)
    scale, soft = abs(equality.peek().number("torquescale", 1)), read_softness(reading, equality)
    is_soft = soft["solref"] is not None or reading.options.contact == "mujoco"
    if equality.tag == "weld" and not is_soft and 0 < scale < _LEAST_TORQUE_SCALE:
        soft["solref"], is_soft = np.array(SOLREF), True
        reading.note("assumed", equality.element, "is soft as in MuJoCo, for its small torquescale")
    if is_soft:
        equality.skip("torquescale")
    shared: dict[str, Any] = {"second_anchor": there, "name": name, "active": active, **soft}
    if equality.tag == "connect" or not scale:
        equality.skip("torquescale")
        reading.builder.add_connect(first, second, here, **shared)
    else:
        reading.builder.add_weld(first, second, here, rotation=turned, torque_scale=scale, **shared)
