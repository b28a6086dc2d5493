"""XML elements that know their place in the file, and what has been read of them."""

from __future__ import annotations

import codecs
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

import numpy as np

from surefoot.errors import ArgumentError, FileError, ModelError
from surefoot.model.checks import Floats

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE | re.ASCII)


@dataclass(eq=False)
class Element:
    path: Path
    line: int
    tag: str
    attributes: dict[str, str]
    parent: Element | None = None
    children: list[Element] = field(default_factory=list)
    _read_tags: set[str] = field(default_factory=set)
    _read_attributes: set[str] = field(default_factory=set)

    def error(self, cause: str) -> FileError:
        owner = self
        while owner.parent and owner.parent.parent:
            owner = owner.parent
        name = owner.attributes.get("name")
        within = f" of {owner.tag} {name!r}" if owner is not self else f" {name!r}"
        return FileError(f"{self.path}:{self.line}: <{self.tag}>{within if name else ''}: {cause}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give a builder's complaint this element's place in the file."""
        try:
            yield
        except (ArgumentError, ModelError) as error:
            raise self.error(str(error)) from None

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
        self._read_attributes.add(attribute)
        if (value := self.attributes.get(attribute, default)) is None:
            raise self.error(f"needs the attribute {attribute!r}")
        return value

    def numbers(self, attribute: str, count: int, default: Sequence[float] | None = None) -> Floats:
        if default is not None and attribute not in self.attributes:
            return np.array(default, np.float64)
        values = self._parse(attribute, count)
        if not np.isfinite(values).all():
            raise self.error(f"{attribute}={self.text(attribute)!r} must be finite")
        return values

    def number(self, attribute: str, default: float | None = None) -> float:
        return float(self.numbers(attribute, 1, None if default is None else [default])[0])

    def bound(self, attribute: str, default: float = math.inf) -> float:
        """A number that may be infinite."""
        return float(self._parse(attribute, 1)[0]) if attribute in self.attributes else default

    def _parse(self, attribute: str, count: int) -> Floats:
        text = self.text(attribute)
        words = text.split()
        if len(words) != count or not all(map(_NUMBER.fullmatch, words)):
            wanted = "a number" if count == 1 else f"{count} numbers with spaces between"
            hint = "; run the file through xacro first" if "$" in text else ""
            raise self.error(f"{attribute}={text!r} must be {wanted}{hint}")
        return np.array([float(word) for word in words])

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


def read_xml(path: Path) -> Element:
    try:
        content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
    if content.startswith(b"PK"):
        raise FileError(f"{path} is an archive; open a saved model with sf.Model.load")
    # XML allows nothing before its declaration, but editors leave blank lines there.
    document = content.lstrip()
    skipped_lines = content[: len(content) - len(document)].count(b"\n")
    parser = expat.ParserCreate()
    top = Element(path, 0, "", {})
    open_elements = [top]

    def start(tag: str, attributes: dict[str, str]) -> None:
        above, line = open_elements[-1], parser.CurrentLineNumber + skipped_lines
        open_elements.append(Element(path, line, tag, attributes, None if above is top else above))
        above.children.append(open_elements[-1])

    def refuse_entity(name: str, *_: object) -> None:
        raise FileError(f"{path}: declares the XML entity {name!r}, and entities are not expanded")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: open_elements.pop()
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(document, True)
    except expat.ExpatError as error:
        line, cause = error.lineno + skipped_lines, expat.ErrorString(error.code)
        raise FileError(f"{path}:{line}: not well-formed XML: {cause}") from None
    except (LookupError, ValueError) as error:
        raise FileError(f"{path}: cannot decode the file ({error}); save it as UTF-8") from None
    return top.children[0]
