"""One MJCF model as elements, and what its elements keep of it when they are attached elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from surefoot.checks import Floats
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.classes import MAIN, Classes
from surefoot.formats.mjcf.parse.limits import Budget
from surefoot.formats.mjcf.parse.references import Copies, Name, copied, own_name
from surefoot.formats.mjcf.parse.settings import Settings
from surefoot.formats.xml.tree import Element


@dataclass(frozen=True, eq=False)
class Source:
    """The folder, compiler settings and defaults of the model that an element came from."""

    folder: Path
    settings: Settings  # only those of its compiler count
    defaults: list[Element]

    @cached_property
    def classes(self) -> Classes:
        return Classes(self.defaults)

    def renamed(self, rename: Callable[[Element], Element]) -> Source:
        """A copy with its defaults renamed too, since one may name a mesh or a material."""
        return replace(self, defaults=[copied(each, rename) for each in self.defaults])


class KeyMap(NamedTuple):
    """An affine map from a key's numbers for one part to the scaled model's."""

    linear: Floats
    offset: Floats  # of a position


@dataclass
class Document:
    root: Element
    budget: Budget
    # The tree's elements that composition has reached; and by name those, tendons and actuators.
    met: set[Element] = field(default_factory=set)
    named: dict[Name, Element] = field(default_factory=dict)
    # For each attached key, the joints, bodies and actuators of its own model, in order.
    # Those that were not attached are still that model's elements.
    key_layouts: dict[Element, list[Element]] = field(default_factory=dict)
    key_maps: dict[Element, KeyMap] = field(default_factory=dict)  # by body, slide or actuator
    losses: list[tuple[Element, str]] = field(default_factory=list)  # what is not simulated
    remarks: list[tuple[Element, str]] = field(default_factory=list)  # on what was left behind

    @cached_property
    def source(self) -> Source:
        return Source(self.root.path.parent, Settings(*self.settings()), self.sections("default"))

    def sections(self, tag: str) -> list[Element]:
        return [each for each in self.root.children if each.tag == tag]

    def listed(self, tag: str) -> list[Element]:
        """The content of all the sections with this tag."""
        return [child for section in self.sections(tag) for child in section.children]

    def settings(self) -> Iterator[Attributes]:
        """Its compiler, option and flag. Each has a layer for every such element."""
        for tag in ("compiler", "option"):
            yield Attributes.merged(self.sections(tag), tag, self.root)
        yield self.merged("option", "flag")

    def merged(self, section: str, tag: str) -> Attributes:
        """All the elements with this tag in those sections, as layers."""
        return Attributes.merged([x for x in self.listed(section) if x.tag == tag], tag, self.root)

    def meet(self, element: Element) -> None:
        """Record that the walk of the tree has reached an element."""
        self.met.add(element)
        if name := own_name(element):
            self.named.setdefault(name, element)

    def name_listed(self) -> None:
        """Bring the tendons and actuators in `named` up to date."""
        self.named = {n: x for n, x in self.named.items() if n[0] not in ("tendon", "actuator")}
        for tag in ("tendon", "actuator"):
            self.named |= {name: x for x in self.listed(tag) if (name := own_name(x, tag))}

    def layout(self) -> list[Element]:
        """The joints, mocap bodies and actuators that a key sets, in MuJoCo's order."""
        found, bodies = [], self.sections("worldbody")[::-1]
        while bodies:
            pending, children = bodies.pop().children[::-1], []
            while pending:
                if (element := pending.pop()).tag == "frame":
                    pending += reversed(element.children)
                elif element.tag == "body":
                    children.append(element)
                elif element.tag in ("joint", "freejoint"):
                    found.append(element)
            found += [each for each in children if Attributes(each).is_true("mocap")]
            bodies += reversed(children)
        return found + self.listed("actuator")

    def follow(self, copies: Copies) -> None:
        """Let the attached keys set these copies, in the place of their originals."""
        for key, layout in self.key_layouts.items():
            self.key_layouts[key] = [copies.get(each, each) for each in layout]


def enclosing_class(element: Element) -> str:
    above = element.parent
    while above and not above.attributes.get("childclass"):
        above = above.parent
    return above.attributes["childclass"] if above else MAIN
