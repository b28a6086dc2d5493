"""Write out a `<replicate>` as frames, and repeat what refers to the parts in it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.limits import Budget
from surefoot.formats.mjcf.parse.references import (
    REFERRING,
    Copies,
    Name,
    adopt,
    copied,
    own_name,
    references,
    renamed,
)
from surefoot.formats.mjcf.parse.settings import Settings
from surefoot.formats.xml.tree import Element
from surefoot.geometry.pose import ORIGIN, Pose, from_euler


def replicas(
    root: Element, element: Element, settings: Settings, budget: Budget
) -> tuple[list[Element], Copies]:
    """Return the frames that replace a `<replicate>`, and each element's first copy."""
    replicate, first = Attributes(element), Copies()
    if (count := replicate.whole("count")) < 1:
        raise replicate.error(f"count must be positive, not {count}")
    inside = {name for each in element.descendants() if (name := own_name(each))}
    referring = _take_referring(root, inside)
    budget.spend([element, *(x for xs in referring.values() for x in xs)], element, count)
    frames = []
    for number, pose in enumerate(_poses(replicate, settings, count)):
        suffix = f"{replicate.text('sep', '')}{number:0{len(str(count))}}"
        rename = partial(renamed, among=inside.__contains__, prefix="", suffix=suffix)
        frames.append(_frame(replicate, pose))
        adopt(frames[-1], *(copied(each, rename, first) for each in element.children))
        for tag, elements in referring.items():
            section = element.synthetic(tag)
            adopt(root, adopt(section, *(copied(each, rename, first) for each in elements)))
    return frames, first


def _poses(replicate: Attributes, settings: Settings, count: int) -> Iterator[Pose]:
    """The pose of each replica: one `offset` on from the last, in the last one's axes."""
    offset, position = replicate.numbers("offset", 3, ORIGIN), np.zeros(3)
    angles = replicate.numbers("euler", 3, ORIGIN) * settings.radians_per_unit
    for number in range(count):
        yield (pose := Pose(position, from_euler(number * angles, settings.euler_sequence)))
        position = pose.apply(offset)


def _frame(replicate: Attributes, pose: Pose) -> Element:
    given = replicate.element
    attributes = {name: given.attributes[name] for name in replicate.unread()}
    for name, values in (("pos", pose.position), ("quat", pose.rotation)):
        attributes[name] = " ".join(map(repr, values.tolist()))
    return replace(given, tag="frame", attributes=attributes, children=[])


def _take_referring(root: Element, inside: set[Name]) -> dict[str, list[Element]]:
    """Remove and return the elements that refer to the names `inside`, which gains theirs."""
    taken: dict[str, list[Element]] = defaultdict(list)
    for tag in REFERRING:
        for section in (each for each in root.children if each.tag == tag):
            kept: list[Element] = []
            for element in section.children:
                named = (name for x in (element, *element.children) for _, name in references(x))
                is_taken = not inside.isdisjoint(named)
                (taken[tag] if is_taken else kept).append(element)
                if is_taken and (name := own_name(element, tag)):
                    inside.add(name)
            section.children = kept
    return taken
