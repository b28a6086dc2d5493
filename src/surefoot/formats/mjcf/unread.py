"""Report by name every element and attribute that no stage asked for."""

from collections import defaultdict

from surefoot.formats.messages import and_more
from surefoot.formats.mjcf.parse.attributes import place
from surefoot.formats.mjcf.parse.vocabulary import INERT, INERT_TAGS, PHYSICAL_TAGS, TUNING, words
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml.tree import Element

_NOTHING_AT_ZERO = words(
    "margin gap adhesion armature damping delay interval noise surfacevel "
    "actearly actuatorgravcomp time shellinertia"
)


def report_unread(reading: Reading) -> None:
    if not reading.settings.overrides_contacts:  # without that flag these have no effect
        reading.option.skip("o_margin", "o_solref", "o_solimp")
    found: dict[str, dict[Element, None]] = defaultdict(dict)
    inert, tuning, lost = set(), set(), set()
    opened = {attributes.element for attributes in reading.opened} | reading.fully_read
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
                elif (attributes.tag, name) == ("option", "collision"):  # it filters contacts
                    lost.add(what)
        for child in (
            () if attributes.element in reading.fully_read else attributes.element.children
        ):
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
        reading.parts.note("ignored", what, f"{verdict} ({place(first)}{and_more(others)})")
    if inert := inert - {"name"}:
        reading.parts.note("ignored", "what does not affect motion", ", ".join(sorted(inert)))


def _is_nothing(element: Element, name: str) -> bool:
    """Whether an unread attribute has a value with which it has no effect."""
    values = element.attributes[name].split()
    is_zero = all(value == "false" or not value.strip("+-.0") for value in values)
    is_default = name == "collision" and values == ["all"]
    return not values or is_default or (name in _NOTHING_AT_ZERO and is_zero)
