"""XML elements that know their place in the file, and what has been read of them."""

from __future__ import annotations

import html
import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from xml.parsers import expat

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import ArgumentError, FileError, ModelError
from surefoot.formats.xml.text import EVALUATED, UNDECODABLE, read_text
from surefoot.model.report import ReportEntry

MAX_ELEMENTS = 100_000
MAX_DEPTH = 200
XACRO_ADVICE = "to expand it, which can run code, name the file *.xacro or pass xacro_args={}"

_NUMBER = re.compile(
    r"[-+]?((\d++\.?\d*+|\.\d++)(e[-+]?\d++)?|inf(inity)?)", re.IGNORECASE | re.ASCII
)


def are_numbers(words: Sequence[str], count: int) -> bool:
    return len(words) == count and all(map(_NUMBER.fullmatch, words))


@contextmanager
def reworded(placed: Callable[[str], FileError]) -> Iterator[None]:
    """Give a builder's complaint an element's place in the file."""
    try:
        yield
    except (ArgumentError, ModelError) as error:
        raise placed(str(error)) from None


def quoted(text: str) -> str:
    """For a message, in which a value of megabytes would bury the cause."""
    return repr(text if len(text) <= 120 else text[:120] + "...")


@dataclass(eq=False)
class Element:
    path: Path
    line: int
    tag: str
    attributes: dict[str, str]
    parent: Element | None = None
    children: list[Element] = field(default_factory=list)
    remarks: list[ReportEntry] = field(default_factory=list)  # of a root: how xacro made the tree
    texts: dict[int, list[str]] = field(default_factory=dict)  # by how many children precede them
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

    def descendants(self) -> Iterator[Element]:
        """In file order, without counting any as read."""
        pending = self.children[::-1]
        while pending:
            yield (element := pending.pop())
            pending += reversed(element.children)

    def blamed(self) -> AbstractContextManager[None]:
        return reworded(self.error)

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
        if UNDECODABLE in value:
            raise self.error(
                f"{attribute}={quoted(value)} has bytes that mean nothing in the file's encoding; "
                'save it as UTF-8, or declare the right one: <?xml version="1.0" encoding="..."?>'
            )
        return value

    def numbers(self, attribute: str, count: int, default: Sequence[float] | None = None) -> Floats:
        if default is not None and attribute not in self.attributes:
            return np.array(default, np.float64)
        values = self._parse(attribute, count)
        if not np.isfinite(values).all():
            raise self.error(f"{attribute}={quoted(self.text(attribute))} must be finite")
        return values

    def bound(self, attribute: str, default: float = math.inf) -> float:
        """A number that may be infinite."""
        return float(self._parse(attribute, 1)[0]) if attribute in self.attributes else default

    def _parse(self, attribute: str, count: int) -> Floats:
        text = self.text(attribute)
        words = text.split()
        if not are_numbers(words, count):
            wanted = "a number" if count == 1 else f"{count} numbers with spaces between"
            if "$" in text:
                wanted += f", and is xacro; {XACRO_ADVICE}"
            elif "," in text:
                wanted += "; a comma is ambiguous, so write decimals with a point and no grouping"
            raise self.error(f"{attribute}={quoted(text)} must be {wanted}")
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


def read_xml(path: Path, *, for_xacro: bool = False) -> Element:
    """`for_xacro` keeps, as text, the comments that a file asks xacro to evaluate."""
    text, parser = read_text(path), expat.ParserCreate()
    top = Element(path, 0, "", {})
    open_elements, numbers = [top], itertools.count(1)

    def start(tag: str, attributes: dict[str, str]) -> None:
        above, line = open_elements[-1], parser.CurrentLineNumber
        element = Element(path, line, tag, attributes, None if above is top else above)
        if len(open_elements) > MAX_DEPTH:
            raise element.error(f"is nested deeper than the limit of {MAX_DEPTH}")
        if next(numbers) > MAX_ELEMENTS:
            raise element.error(f"is beyond the limit of {MAX_ELEMENTS:,} elements")
        open_elements.append(element)
        above.children.append(element)

    def keep(content: str) -> None:
        if not content.isspace():
            element = open_elements[-1]
            element.texts.setdefault(len(element.children), []).append(content)

    def keep_comment(target: str, content: str) -> None:
        if for_xacro and target == EVALUATED:
            keep(html.unescape(content))

    def refuse(declared: str, name: str, *_: object) -> None:
        place = f"{path}:{parser.CurrentLineNumber}"
        raise FileError(f"{place}: <!DOCTYPE>: declares {declared} {name!r}, which is not expanded")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: open_elements.pop()
    parser.buffer_size, parser.buffer_text = len(text) + 1, True
    parser.CharacterDataHandler = keep
    parser.ProcessingInstructionHandler = keep_comment
    parser.StartCdataSectionHandler = lambda: setattr(parser, "CharacterDataHandler", None)
    parser.EndCdataSectionHandler = lambda: setattr(parser, "CharacterDataHandler", keep)
    # Either lets a small file grow without bound, and an entity can name any other file.
    parser.EntityDeclHandler = partial(refuse, "the XML entity")
    parser.AttlistDeclHandler = partial(refuse, "an attribute list for")
    try:
        parser.Parse(text.encode(errors="replace"), True)
    except expat.ExpatError as error:
        inside = open_elements[-1]
        where = "" if inside is top else f", within the <{inside.tag}> of line {inside.line}"
        cause = expat.ErrorString(error.code)
        raise FileError(f"{path}:{error.lineno}: not well-formed XML: {cause}{where}") from None
    return top.children[0]
