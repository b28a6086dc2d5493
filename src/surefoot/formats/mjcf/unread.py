"""Report by name every element and attribute that no stage asked for."""

from collections import defaultdict

from surefoot.formats.mjcf.attributes import place
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml_tree import Element


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# What cannot change a motion: looks, users' data, and the sizes of MuJoCo's buffers.
_INERT_TAGS = _words("visual statistic size custom texture skin light lengthrange")
_INERT = _words(
    "name rgba material group user castshadow width texturedir discardvisual usethread normal "
    "texcoord facetexcoord smoothnormal content_type saveinertial savecanonical savecompiled "
    "energy fwdinv simple lengthrange magnetic apirate"
)
# What tunes MuJoCo's solver and its soft constraints. `strict` lets these pass.
_TUNING = _words(
    "integrator solver iterations tolerance ls_iterations ls_tolerance noslip_iterations "
    "noslip_tolerance ccd_iterations ccd_tolerance mpr_iterations mpr_tolerance sdf_iterations "
    "sdf_initpoints sleep_tolerance sleep cone impratio jacobian warmstart eulerdamp midphase "
    "nativeccd multiccd island autoreset invdiscrete sensor sensornoise noise margin gap solmix "
    "solref solimp solreflimit solimplimit solreffriction solimpfriction maxhullvert torquescale "
    "fusestatic fuse convexhull time mpos mquat"
)
_NOTHING_AT_ZERO = _words(
    "margin gap adhesion armature damping delay nsample interval noise density viscosity wind "
    "surfacevel springyield fluidshape actearly actuatorgravcomp align alignfree fitaabb "
    "fusestatic time shellinertia override"
)


def report_unread(reading: Reading) -> None:
    found: dict[str, dict[Element, None]] = defaultdict(dict)
    inert, serious = set(), set()
    opened = {attributes.element for attributes in reading.opened} | reading.settled
    for stray in reading.classes.strays:
        found[f"<{stray.tag}> in <default>"][stray] = None
    for attributes in reading.opened:
        for name, layer in attributes.unread().items():
            if name in _INERT:
                inert.add(name)
            elif not name.startswith(("xmlns", "xsi:")) and not _is_nothing(layer, name):
                found[what := f"attribute {name!r} of <{attributes.tag}>"][layer] = None
                serious.update([what] * (name not in _TUNING))
        for child in () if attributes.element in reading.settled else attributes.element.children:
            if child.tag == "material":  # its colour is read, and the rest is finish
                continue
            if child.tag in _INERT_TAGS:
                inert.add(f"<{child.tag}>")
            elif child not in opened:
                found[what := f"<{child.tag}> in <{attributes.tag}>"][child] = None
                serious.add(what)
    for what, (first, *others) in found.items():
        if what in serious:
            reading.refuse_if_strict(first, f"{what} is not supported")
        verdict = (
            "is not supported"
            if what in serious
            else "is not used, and Surefoot's own rule applies"
        )
        more = f" and {len(others)} more" if others else ""
        reading.parts.note("ignored", what, f"{verdict} ({place(first)}{more})")
    if inert := inert - {"name"}:
        reading.parts.note("ignored", "what does not affect motion", ", ".join(sorted(inert)))


def _is_nothing(element: Element, name: str) -> bool:
    words = element.attributes[name].split()
    is_zero = all(word in ("false", "none", "disable") or not word.strip("+-.0") for word in words)
    return not words or (name in _NOTHING_AT_ZERO and is_zero)
