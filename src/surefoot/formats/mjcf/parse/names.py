"""The names that a file gives, those made up for the rest, and references to them."""

from collections import Counter, defaultdict

from surefoot.errors import unknown_name
from surefoot.formats.mjcf.parse.attributes import Attributes, error_at
from surefoot.formats.mjcf.parse.vocabulary import GENERATORS
from surefoot.formats.xml.tree import Element
from surefoot.model.builder.parts import WORLD

_LISTS = ("tendon", "actuator", "equality", "sensor", "keyframe")
_IN_BODIES = {tag: tag for tag in ("body", "joint", "geom", "site", "camera")}
_IN_BODIES["freejoint"] = "joint"


class UnsupportedError(Exception):
    """An element is valid, but cannot be simulated. It never leaves the reader."""


class Names:
    """Each kind of part has names of its own."""

    def __init__(self, root: Element) -> None:
        self._given: dict[str, set[str]] = defaultdict(set, body={WORLD})
        self._made_up: dict[str, set[str]] = defaultdict(set)
        self._tries: Counter[tuple[str, str]] = Counter()
        self._left_out: dict[tuple[str, str], str] = {}
        self._generator: str | None = None
        for section in root.children:
            if section.tag in _LISTS:
                for element in section.children:
                    self._register(section.tag, element)
            elif section.tag == "worldbody":
                self._register_tree(section)
        self.are_complete = self._generator is None  # whether the joints are all MuJoCo's

    def _register_tree(self, worldbody: Element) -> None:
        pending = worldbody.children[::-1]
        while pending:
            if (element := pending.pop()).tag in ("body", "frame"):
                pending += reversed(element.children)
            if element.tag in _IN_BODIES:
                self._register(_IN_BODIES[element.tag], element)
        tags = (element.tag for element in worldbody.descendants())
        self._generator = next((tag for tag in tags if tag in GENERATORS), self._generator)

    def _register(self, kind: str, element: Element) -> None:
        if (name := element.attributes.get("name", "")).strip():
            if name in self._given[kind]:
                raise error_at(element, f"another {kind} has this name")
            self._given[kind].add(name)

    def add(self, kind: str, name: str) -> None:
        """Register the name of a part that a flex or a composite has made."""
        self._given[kind].add(name)

    def of(self, attributes: Attributes, kind: str, suggestion: str) -> str:
        """An element's own name, or else a new one like `suggestion`."""
        return attributes.text("name", "") or self.new(kind, suggestion)

    def new(self, kind: str, suggestion: str) -> str:
        name = suggestion
        while name in self._given[kind] or name in self._made_up[kind]:
            self._tries[kind, suggestion] += 1
            name = f"{suggestion}_{self._tries[kind, suggestion] + 1}"
        self._made_up[kind].add(name)
        return name

    def leave_out(self, kind: str, name: str, why: str) -> None:
        """Record a part that is not in the model, so that what refers to it is unsupported too."""
        self._left_out[kind, name] = why

    def is_left_out(self, kind: str, name: str) -> bool:
        return (kind, name) in self._left_out

    def referred(self, attributes: Attributes, attribute: str, kind: str) -> str:
        """The name in an attribute, which must be that of a part of this kind in the model."""
        name = attributes.text(attribute)
        if why := self._left_out.get((kind, name)):
            raise UnsupportedError(f"its {kind} {name!r} {why}")
        if name in self._given[kind]:
            return name
        if self._generator:
            raise UnsupportedError(f"its {kind} {name!r} may be part of a <{self._generator}>")
        raise attributes.error(unknown_name(kind, name, sorted(self._given[kind])))
