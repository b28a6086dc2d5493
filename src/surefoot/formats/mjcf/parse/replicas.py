"""Write out each `<replicate>` as frames, and repeat what refers to the parts in it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.limits import Size
from surefoot.formats.mjcf.parse.settings import Settings
from surefoot.formats.xml.tree import Element
from surefoot.geometry.pose import ORIGIN, Pose, from_euler

Name = tuple[str, str]  # with its kind first

_REFERRING = ("contact", "tendon", "equality", "actuator", "sensor")  # to earlier ones, if any
_KINDS = {kind: kind for kind in ("body", "joint", "geom", "site", "camera", "tendon", "actuator")}
_KINDS |= {"freejoint": "joint", "jointinparent": "joint", "xbody": "body", "subtree": "body"}
_KINDS |= dict.fromkeys(("refsite", "sidesite", "cranksite", "slidersite"), "site")
_MAX_REPLICATES = 100  # each takes a pass over the model


def expand_replicas(root: Element, settings: Settings) -> None:
    size = _grown(Size(), [root], 1, root)
    found = _in_closing_order(root)
    if len(found) > _MAX_REPLICATES:
        raise Attributes(found[-1][1]).error(f"a model may have at most {_MAX_REPLICATES} of these")
    for parent, element in found:
        if element not in parent.children:  # a file that is included twice shares its elements
            continue
        replicate = Attributes(element)
        if (count := replicate.whole("count")) < 1:
            raise replicate.error(f"count must be positive, not {count}")
        inside = {name for each in element.descendants() if (name := _own_name(each, each.tag))}
        referring = _take_referring(root, inside)
        size = _grown(
            size, [element, *(x for xs in referring.values() for x in xs)], count, element
        )
        frames = []
        for number, pose in enumerate(_poses(replicate, settings, count)):
            suffix = f"{replicate.text('sep', '')}{number:0{len(str(count))}}"
            rename = partial(_renamed, inside=inside, suffix=suffix)
            frames.append(_frame(replicate, pose, [_copy(x, rename) for x in element.children]))
            for tag, elements in referring.items():
                copies = [_copy(each, rename) for each in elements]
                root.children.append(Element(element.path, element.line, tag, {}, root, copies))
        at = parent.children.index(element)
        parent.children[at : at + 1] = frames


def _in_closing_order(root: Element) -> list[tuple[Element, Element]]:
    """Each `<replicate>` as (parent, element). MuJoCo makes its copies where it ends."""
    found, pending = [], [(root, world) for world in root.children if world.tag == "worldbody"]
    while pending:
        parent, element = pending.pop()
        if element.tag == "replicate":
            found.append((parent, element))
        pending += [(element, child) for child in element.children]
    return found[::-1]


def _grown(size: Size, elements: list[Element], times: int, cause: Element) -> Size:
    sizes = [Size.of(each) for element in elements for each in (element, *element.descendants())]
    return size.plus(Size(len(sizes), sum(each.characters for each in sizes)), cause, times)


def _poses(replicate: Attributes, settings: Settings, count: int) -> Iterator[Pose]:
    """Each is one offset on from the last, in the last one's axes."""
    offset, position = replicate.numbers("offset", 3, ORIGIN), np.zeros(3)
    angles = replicate.numbers("euler", 3, ORIGIN) * settings.radians_per_unit
    for number in range(count):
        yield (pose := Pose(position, from_euler(number * angles, settings.euler_sequence)))
        position = pose.apply(offset)


def _frame(replicate: Attributes, pose: Pose, children: list[Element]) -> Element:
    given = replicate.element
    attributes = {name: given.attributes[name] for name in replicate.unread()}
    for name, values in (("pos", pose.position), ("quat", pose.rotation)):
        attributes[name] = " ".join(map(repr, values.tolist()))
    return Element(given.path, given.line, "frame", attributes, given.parent, children)


def _own_name(element: Element, kind: str) -> Name | None:
    name = element.attributes.get("name")
    return (_KINDS[kind], name) if name and kind in _KINDS else None


def _references(element: Element) -> Iterator[tuple[str, Name]]:
    """Each attribute that names another part, and that part."""
    for attribute, name in element.attributes.items():
        kind = attribute.rstrip("12")
        if attribute in ("objname", "refname"):
            kind = element.attributes.get(attribute.replace("name", "type"), "")
        if kind in _KINDS:
            yield attribute, (_KINDS[kind], name)


def _take_referring(root: Element, inside: set[Name]) -> dict[str, list[Element]]:
    """Remove what refers to these names from its section, and add its own name to them."""
    taken: dict[str, list[Element]] = defaultdict(list)
    for tag in _REFERRING:
        for section in (each for each in root.children if each.tag == tag):
            kept: list[Element] = []
            for element in section.children:
                named = (name for x in (element, *element.children) for _, name in _references(x))
                is_taken = not inside.isdisjoint(named)
                (taken[tag] if is_taken else kept).append(element)
                if is_taken and (name := _own_name(element, tag)):
                    inside.add(name)
            section.children = kept
    return taken


def _renamed(element: Element, inside: set[Name], suffix: str) -> dict[str, str]:
    changed = [attribute for attribute, name in _references(element) if name in inside]
    changed += ["name"] * bool(element.attributes.get("name"))
    return element.attributes | {name: element.attributes[name] + suffix for name in changed}


def _copy(element: Element, attributes_of: Callable[[Element], dict[str, str]]) -> Element:
    copies: dict[Element, Element] = {}
    for each in reversed([element, *element.descendants()]):
        children = [copies[child] for child in each.children]
        copies[each] = replace(each, attributes=attributes_of(each), children=children)
    return copies[element]
