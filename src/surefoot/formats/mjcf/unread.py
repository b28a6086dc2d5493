"""Report by name every element and attribute that no stage asked for."""

from collections import defaultdict

from surefoot.formats.mjcf.parse.attributes import place
from surefoot.formats.mjcf.parse.vocabulary import (
    INERT,
    INERT_TAGS,
    PHYSICAL_TAGS,
    TUNING,
    words,
)
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml.tree import Element

# What changes a motion and is not simulated. Where one can have no effect, its reader skips it.
_UNSUPPORTED = {
    "option": words("collision"),
}
_NOTHING_AT_ZERO = words(
    "margin gap adhesion armature damping delay interval noise surfacevel "
    "actearly actuatorgravcomp time shellinertia"
)
_DEFAULTS = {"collision": "all"}


def skip_idle_settings(reading: Reading) -> None:
    """Skip the unsupported settings that cannot affect this model. The rest stay unread."""
    option = reading.option
    if not reading.settings.overrides_contacts:
        option.skip("o_margin", "o_solref", "o_solimp")


def report_unread(reading: Reading) -> None:
    found: dict[str, dict[Element, None]] = defaultdict(dict)
    inert, tuning, lost = set(), set(), set()
    opened = {attributes.element for attributes in reading.opened} | reading.settled
    for stray in reading.classes.strays:
        found[f"<{stray.tag}> in <default>"][stray] = None
        tuning.add(f"<{stray.tag}> in <default>")
    for attributes in reading.opened:
        for name, layer in attributes.unread().items():
            if name in INERT:
                inert.add(name)
            elif not name.startswith(("xmlns", "xsi:")) and not _is_nothing(layer, name):
                found[what := f"attribute {name!r} of <{attributes.tag}>"][layer] = None
                if name in TUNING:
                    tuning.add(what)
                elif name in _UNSUPPORTED.get(attributes.tag, ()):
                    lost.add(what)
        for child in () if attributes.element in reading.settled else attributes.element.children:
            if child.tag == "material":  # its colour is read, and the rest is finish
                continue
            if child.tag in INERT_TAGS:
                inert.add(f"<{child.tag}>")
            elif child not in opened:
                found[what := f"<{child.tag}> in <{attributes.tag}>"][child] = None
                if child.tag in PHYSICAL_TAGS:
                    lost.add(what)
    for what, (first, *others) in found.items():
        verdict = "is not supported"
        if what in tuning:
            verdict = "is not used, and Surefoot's own rule applies"
        elif what in lost or reading.options.strict:
            reading.losses += [(each, f"{what} {verdict}") for each in (first, *others)]
        more = f" and {len(others)} more" if others else ""
        reading.parts.note("ignored", what, f"{verdict} ({place(first)}{more})")
    if inert := inert - {"name"}:
        reading.parts.note("ignored", "what does not affect motion", ", ".join(sorted(inert)))


def _is_nothing(element: Element, name: str) -> bool:
    values = element.attributes[name].split()
    is_zero = all(value == "false" or not value.strip("+-.0") for value in values)
    return values in ([], [_DEFAULTS.get(name)]) or (name in _NOTHING_AT_ZERO and is_zero)
