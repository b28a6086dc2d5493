"""Find the names that elements give and refer to, and copy elements under other names."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import TypeAlias

from surefoot.formats.xml.tree import Element

Name: TypeAlias = tuple[str, str]  # with its kind first
Copies: TypeAlias = dict[Element, Element]  # by the original

# The sections whose elements refer to the tree's, or to those of an earlier section here.
REFERRING = ("contact", "tendon", "equality", "actuator", "sensor")
ASSETS = ("mesh", "hfield", "material", "texture", "instance")
_PARTS = "body", "frame", "joint", "geom", "site", "camera", "light", "tendon", "actuator"
_KINDS = {kind: kind for kind in (*_PARTS, "equality", *ASSETS)}
_KINDS |= dict.fromkeys(("freejoint", "jointinparent"), "joint")
_KINDS |= dict.fromkeys(("flex", "flexcomp"), "flex")
_KINDS |= dict.fromkeys(("xbody", "subtree", "target"), "body")
_KINDS |= dict.fromkeys(("refsite", "sidesite", "cranksite", "slidersite"), "site")


def own_name(element: Element, kind: str | None = None) -> Name | None:
    """An element's name, if it has one. `kind` is its section's tag, or by default its own."""
    name, kind = element.attributes.get("name"), kind or element.tag
    return (_KINDS[kind], name) if name and kind in _KINDS else None


def asset_name(asset: Element) -> str:
    """An asset's own name, or else its file's without the extension."""
    file = asset.attributes.get("file", "").replace("\\", "/")
    return asset.attributes.get("name") or PurePosixPath(file).stem


def references(element: Element) -> Iterator[tuple[str, Name]]:
    """Each attribute that names another part or an asset, and that name."""
    for attribute, name in element.attributes.items():
        kind = attribute.rstrip("12")
        if attribute in ("objname", "refname"):
            kind = element.attributes.get(attribute.replace("name", "type"), "")
        if kind in _KINDS and name:
            yield attribute, (_KINDS[kind], name)


def renamed(element: Element, among: Callable[[Name], bool], prefix: str, suffix: str) -> Element:
    """A copy with its own name changed, and its references to the names that `among` accepts."""
    changed = [attribute for attribute, name in references(element) if among(name)]
    changed += ["name"] * bool(element.attributes.get("name"))
    names = {name: prefix + element.attributes[name] + suffix for name in changed}
    if element.tag == "composite":
        names["prefix"] = prefix + element.attributes.get("prefix", "") + suffix
    if element.tag == "flex" and len(bodies := element.attributes.get("body", "").split()) > 1:
        names["body"] = " ".join(prefix + x + suffix if among(("body", x)) else x for x in bodies)
    return replace(element, attributes=element.attributes | names)


def copied(
    element: Element, copy: Callable[[Element], Element | None], copies: Copies | None = None
) -> Element:
    """Copy a tree. `copy` makes each element without its children, or None to leave it out.

    `copies` receives the first copy of each original.
    """
    top = element.synthetic("")
    pending = [(element, top)]
    while pending:
        original, parent = pending.pop()
        if (own := copy(original)) is None:
            continue
        own.children = []
        adopt(parent, own)
        if copies is not None:
            copies.setdefault(original, own)
        pending += [(child, own) for child in reversed(original.children)]
    top.children[0].parent = None
    return top.children[0]


def adopt(parent: Element, *children: Element) -> Element:
    for child in children:
        child.parent = parent
    parent.children += children
    return parent


def replace_element(old: Element, new: list[Element]) -> None:
    parent = old.parent
    assert parent
    at = parent.children.index(old)
    parent.children[at : at + 1] = new
    for each in new:
        each.parent = parent
