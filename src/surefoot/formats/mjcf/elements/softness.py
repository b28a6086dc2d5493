"""Read `solref`, `solimp` and `margin`, with the flags that change them."""

from typing import TypedDict

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.reading import Reading
from surefoot.model.builder.material import Material
from surefoot.model.softness import SOLIMP, SOLREF, has_one_form
from surefoot.model.table import LARGEST_PARAMETER

_NO_STIFFNESS = 1e-15  # 1/s²; it stands for 0, since a solref of zeros asks for the hard law


class Soft(TypedDict):
    solref: Floats | None
    solimp: Floats | None


def read_softness(reading: Reading, attributes: Attributes, pattern: str = "{}") -> Soft:
    """`pattern` makes the attributes' names, such as "{}limit" for `solreflimit`."""
    reference, impedance = pattern.format("solref"), pattern.format("solimp")
    if not (attributes.has(reference) | attributes.has(impedance)):
        return Soft(solref=None, solimp=None)
    solref = attributes.leading(reference, SOLREF)
    if not has_one_form(solref):
        message = f"{reference} mixes its two forms, so it is the default, as in MuJoCo"
        reading.note("assumed", attributes.element, message)
        solref = np.array(SOLREF)
    elif not solref.any():
        solref[0] = -_NO_STIFFNESS
    elif 0 < solref[0] < 2 * reading.settings.timestep and not reading.is_on("refsafe"):
        # The step lengthens such a time constant, but leaves the direct form alone.
        time, ratio = solref
        solref = -1 / np.maximum([(time * ratio) ** 2, time / 2], 2 / LARGEST_PARAMETER)
    return Soft(solref=solref, solimp=attributes.leading(impedance, SOLIMP))


def contact_softness(reading: Reading, contact: Attributes) -> Soft:
    """Of a geom or a pair."""
    if not reading.settings.overrides_contacts:
        return read_softness(reading, contact)
    forced = read_softness(reading, reading.option, "o_{}")
    if forced["solref"] is None and contact.has("solref") | contact.has("solimp"):
        return Soft(solref=np.array(SOLREF), solimp=None)
    contact.skip("solref", "solimp")
    return forced


def contact_margin(reading: Reading, contact: Attributes) -> float:
    """Of a geom or a pair. Its `gap` only makes MuJoCo list contacts that exert no force."""
    contact.skip("margin", "gap")
    if reading.settings.overrides_contacts:  # two geoms' margins add up
        return reading.option.number("o_margin", 0) / (1 if contact.tag == "pair" else 2)
    return contact.number("margin", 0)


def contact_material(reading: Reading, geom: Attributes) -> Material:
    """A geom's `solmix` is left unread, since MuJoCo 4.2 gives it no effect."""
    soft = contact_softness(reading, geom)
    return Material(
        solref=soft["solref"],
        solimp=soft["solimp"],
        margin=contact_margin(reading, geom),
        impratio=_pyramid_impratio(reading.option),
    )


def _pyramid_impratio(option: Attributes) -> float:
    """0 for an elliptic cone, whose `impratio` leaves the normal force's softness alone."""
    if option.choice("cone", ("pyramidal", "elliptic"), "pyramidal") == "elliptic":
        return 0.0
    return max(option.number("impratio", 1), 1e-15)
