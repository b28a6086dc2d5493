"""How large an MJCF model may be, with all that it includes."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from surefoot.formats.mjcf.parse.attributes import error_at
from surefoot.formats.xml.parser import MAX_ELEMENTS
from surefoot.formats.xml.tree import Element

MAX_INCLUDE_DEPTH = 32
MAX_EXPANSIONS = {"replicate": 100, "attach": 1_000}  # a replicate takes a pass over the model
MAX_LAYERS = 64  # of default elements that one element inherits from
MAX_CHARACTERS = 50_000_000
MAX_CORNERS = 2_000_000  # of all the hulls together, and as many triangles for range finders
MAX_PAIRS = 10_000  # of shapes
_MAX_COUNTS = {"body": 2_000, "joint": 4_000, "geom": 10_000, "site": 10_000, "keyframe": 1_000}
_MAX_COUNTS |= dict.fromkeys(("actuator", "tendon", "equality", "sensor"), 2_000)


class Size(NamedTuple):
    elements: int = 0
    characters: int = 0

    @staticmethod
    def of(element: Element) -> Size:
        """The size of one element, without its children."""
        return Size(1, sum(map(len, element.attributes.values())))

    def plus(self, more: Size, cause: Element, times: int = 1) -> Size:
        total = Size(
            self.elements + times * more.elements, self.characters + times * more.characters
        )
        if total.elements > MAX_ELEMENTS:
            raise error_at(cause, f"the model would have more than {MAX_ELEMENTS:,} elements")
        if total.characters > MAX_CHARACTERS:
            raise error_at(cause, f"the model would have more than {MAX_CHARACTERS:,} characters")
        return total


class Budget:
    """The size of all that has been read or copied so far."""

    def __init__(self) -> None:
        self._size = Size()

    def spend(self, trees: list[Element], cause: Element, times: int = 1) -> None:
        sizes = [Size.of(each) for tree in trees for each in (tree, *tree.descendants())]
        more = Size(len(sizes), sum(each.characters for each in sizes))
        self._size = self._size.plus(more, cause, times)


def check_counts(root: Element) -> None:
    counts: Counter[str] = Counter()
    for section in root.children:
        is_tree = section.tag == "worldbody"
        for element in section.descendants() if is_tree else section.children:
            what = element.tag if is_tree else section.tag
            counts[what] += 1
            if counts[what] > (limit := _MAX_COUNTS.get(what, MAX_ELEMENTS)):
                raise error_at(element, f"a model may have at most {limit:,} of these")
