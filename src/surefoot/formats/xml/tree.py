"""XML elements that know their place in the file, and what has been read of them."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from surefoot.errors import ArgumentError, FileError, ModelError

_FOREIGN = re.compile(r"[^-+.0-9einfty]", re.IGNORECASE | re.ASCII)  # float() takes nan and 1_0


def as_numbers(words: Sequence[str]) -> list[float] | None:
    """None unless each word is a decimal number or an infinity."""
    with suppress(ValueError):
        return None if _FOREIGN.search("".join(words)) else list(map(float, words))
    return None


@contextmanager
def placing_errors(error_at: Callable[[str], FileError], *kinds: type[Exception]) -> Iterator[None]:
    """Turn errors of these kinds, by default a builder's, into `error_at`'s, with a place."""
    kinds = kinds or (ArgumentError, ModelError)
    try:
        yield
    except kinds as error:
        raise error_at(str(error)) from None


def quoted(text: str) -> str:
    """Quote a value for a message, cut short so that it cannot bury the cause."""
    return repr(text if len(text) <= 120 else text[:120] + "...")


class Comment(str):
    """The text of a comment, among an element's other texts."""


@dataclass(eq=False)
class Element:
    path: Path
    line: int
    tag: str
    attributes: dict[str, str]
    parent: Element | None = None
    children: list[Element] = field(default_factory=list)
    texts: dict[int, list[str]] = field(default_factory=dict)  # by how many children precede them
    source: Any = None  # MJCF's `Source`, if it was attached from another model
    _read_tags: set[str] = field(default_factory=set)
    _read_attributes: set[str] = field(default_factory=set)

    @property
    def owner(self) -> Element:
        """The child of the root that this is, or is within."""
        owner = self
        while owner.parent and owner.parent.parent:
            owner = owner.parent
        return owner

    @property
    def content(self) -> str:
        """The text between its tags, without its children's and without CDATA."""
        return "".join(itertools.chain(*self.texts.values()))

    def error(self, cause: str) -> FileError:
        owner = self.owner
        name = quoted(owner.attributes["name"]) if owner.attributes.get("name") else ""
        within = f" of {owner.tag} {name}" if owner is not self else f" {name}"
        return FileError(f"{self.path}:{self.line}: <{self.tag}>{within if name else ''}: {cause}")

    def synthetic(self, tag: str, attributes: dict[str, str] | None = None) -> Element:
        """A new element that the file does not have. Its errors name this one's file and line."""
        return Element(self.path, self.line, tag, attributes or {}, source=self.source)

    def descendants(self) -> Iterator[Element]:
        """In file order, without counting any as read."""
        pending = self.children[::-1]
        while pending:
            yield (element := pending.pop())
            pending += reversed(element.children)

    def in_errors(self, *kinds: type[Exception]) -> AbstractContextManager[None]:
        """Within this block, errors of these kinds, or a builder's, get the element's place."""
        return placing_errors(self.error, *kinds)

    def all(self, tag: str) -> list[Element]:
        self._read_tags.add(tag)
        return [child for child in self.children if child.tag == tag]

    def optional(self, tag: str) -> Element | None:
        """The first child with this tag. Any others stay unread."""
        found = self.all(tag)
        for repeated in found[1:]:
            repeated.tag = f"repeated {tag}"
        return found[0] if found else None

    def one(self, tag: str) -> Element:
        if (child := self.optional(tag)) is None:
            raise self.error(f"needs a <{tag}>")
        return child

    def text(self, attribute: str, default: str | None = None) -> str:
        """An attribute's value, which is required unless there is a default."""
        self._read_attributes.add(attribute)
        if (value := self.attributes.get(attribute, default)) is None:
            raise self.error(f"needs the attribute {attribute!r}")
        return value

    def skip(self) -> None:
        """Count this element as read, with all that it holds."""
        self.children = []
        self._read_attributes.update(self.attributes)

    def unread(self) -> Iterator[tuple[str, int]]:
        """Describe each element and attribute that nobody asked for, with its line."""
        for attribute in self.attributes:
            if attribute not in self._read_attributes and not attribute.startswith("xmlns"):
                yield f"attribute {attribute!r} of <{self.tag}>", self.line
        for child in self.children:
            if child.tag in self._read_tags:
                yield from child.unread()
            else:
                yield f"<{child.tag}> in <{self.tag}>", child.line
