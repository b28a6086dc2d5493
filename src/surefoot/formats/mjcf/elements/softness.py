"""Read `solref`, `solimp`, `margin` and `gap`, with the flags that change them."""

from typing import TypedDict

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.reading import Reading
from surefoot.model.builder.material import Material, by_direction
from surefoot.model.softness import NO_STIFFNESS, SOLIMP, SOLREF, has_one_form
from surefoot.model.table import LARGEST_PARAMETER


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
        solref[0] = -NO_STIFFNESS
    elif 0 < solref[0] < 2 * reading.settings.timestep and not reading.is_on("refsafe"):
        # The step lengthens such a time constant, but leaves the direct form alone.
        time, ratio = solref
        solref = -1 / np.maximum([(time * ratio) ** 2, time / 2], 2 / LARGEST_PARAMETER)
    return Soft(solref=solref, solimp=attributes.leading(impedance, SOLIMP))


def contact_softness(reading: Reading, contact: Attributes) -> Soft:
    """The softness of a geom or a pair, or that of `<option>` under the flag `override`."""
    if not reading.settings.overrides_contacts:
        return read_softness(reading, contact)
    forced = read_softness(reading, reading.option, "o_{}")
    if forced["solref"] is None and contact.has("solref") | contact.has("solimp"):
        return Soft(solref=np.array(SOLREF), solimp=None)
    contact.skip("solref", "solimp")
    return forced


def contact_margin(reading: Reading, contact: Attributes) -> float:
    """The margin of a geom or a pair, or that of `<option>` under the flag `override`."""
    contact.skip("margin")
    if reading.settings.overrides_contacts:  # two geoms' margins add up
        return reading.option.number("o_margin", 0) / (1 if contact.tag == "pair" else 2)
    return contact.number("margin", 0)


def contact_gap(contact: Attributes) -> float:
    """The gap of a geom or a pair. Only adhesion acts across it."""
    return max(contact.number("gap", 0), 0)


def contact_material(reading: Reading, geom: Attributes) -> Material:
    """A geom's softness and mixing rules. Its `solmix` has no effect in MuJoCo 4.2, nor here."""
    soft, settings, sliding, rolling = contact_softness(reading, geom), reading.settings, 1.0, 1.0
    if settings.forced_friction is not None:  # two geoms' ratios are multiplied
        sliding, rolling = (x**0.5 for x in by_direction(settings.forced_friction)[1].values())
    return Material(
        anisotropy=sliding if reading.options.friction is None else 1.0,
        rolling_anisotropy=rolling,
        fricmix=settings.friction_mix,
        in_series=settings.mixes_in_series,
        gap=contact_gap(geom),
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
