"""An element's attributes, over those of its default class, and which of them were asked for."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import TypeAlias

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import FileError, unknown_name
from surefoot.formats.xml.tree import Element, as_numbers, placing_errors, quoted

LARGEST = 1e12  # any number beyond this is a mistake, or in a range means "no limit"
Span: TypeAlias = tuple[float, float]  # a lower and an upper end


def place(element: Element) -> str:
    return f"{element.path.name}:{element.line}"


def label(element: Element) -> str:
    name = element.attributes.get("name")
    return f"<{element.tag}> {quoted(name)}" if name else f"<{element.tag}>"


def error_at(element: Element, cause: str) -> FileError:
    return FileError(f"{element.path}:{element.line}: {label(element)}: {cause}")


class Attributes:
    """An element over the `<default>` elements that it inherits, each of which is one layer.

    Where several layers have an attribute the last wins. An empty one counts as left out.
    """

    def __init__(self, element: Element, inherited: Sequence[Element] = ()) -> None:
        self.element, self.tag = element, element.tag
        self.layers = [*inherited, element]
        self._asked: set[str] = set()

    @staticmethod
    def merged(elements: Sequence[Element], tag: str, root: Element) -> "Attributes":
        """Repeats of one element, such as `<option>`, as layers. There may be none."""
        *earlier, last = elements or [root.synthetic(tag)]
        return Attributes(last, earlier)

    def error(self, cause: str) -> FileError:
        return error_at(self.element, cause)

    def in_errors(self, *kinds: type[Exception]) -> AbstractContextManager[None]:
        return placing_errors(self.error, *kinds)

    def peek(self) -> "Attributes":
        """A copy, from which attributes can be read and still count as unread here."""
        return Attributes(self.element, self.layers[:-1])

    def holders(self, name: str) -> list[Element]:
        """The layers that give an attribute, which now counts as read."""
        self._asked.add(name)
        return [layer for layer in self.layers if layer.attributes.get(name, "").strip()]

    def has(self, name: str) -> bool:
        return bool(self.holders(name))

    def text(self, name: str, default: str | None = None) -> str:
        if holders := self.holders(name):
            return holders[-1].attributes[name]
        if default is None:
            raise self.error(f"needs the attribute {name!r}")
        return default

    def choice(self, name: str, choices: Collection[str], default: str | None = None) -> str:
        if (value := self.text(name, default).strip()) not in choices:
            raise error_at(self.holders(name)[-1], unknown_name(name, value, choices))
        return value

    def is_true(self, name: str, default: bool = False) -> bool:
        return self.choice(name, ("false", "true"), str(default).lower()) == "true"

    def array(self, name: str) -> Floats:
        """All of an attribute's numbers. There are none if it is left out."""
        holders = self.holders(name)
        return _finite(holders[-1], name) if holders else np.zeros(0)

    def numbers(self, name: str, count: int, default: Sequence[float] | None = None) -> Floats:
        if default is not None and not self.has(name):
            return np.array(default, np.float64)
        self.text(name)
        if len(values := self.array(name)) != count:
            wanted = "one number" if count == 1 else f"{count} numbers"
            raise _wrong(self.holders(name)[-1], name, f"be {wanted}")
        return values

    def leading(self, name: str, default: Sequence[float] | Floats) -> Floats:
        """Numbers of which each layer may give only the first few, leaving the rest alone."""
        values = np.array(default, np.float64)
        for holder in self.holders(name):
            if len(given := _finite(holder, name)) > len(values):
                raise _wrong(holder, name, f"be at most {len(values)} numbers")
            values[: len(given)] = given
        return values

    def number(self, name: str, default: float | None = None) -> float:
        return float(self.numbers(name, 1, None if default is None else [default])[0])

    def whole(self, name: str, default: int | None = None) -> int:
        if (value := self.number(name, default)) != int(value):
            raise _wrong(self.holders(name)[-1], name, "be a whole number")
        return int(value)

    def span(self, name: str) -> Span:
        """A lower and an upper end, which may be infinite. Both are 0 if it is left out."""
        if not (holders := self.holders(name)):
            return 0.0, 0.0
        if len(ends := _parsed(holders[-1], name)) != 2:
            raise _wrong(holders[-1], name, "be 2 numbers")
        lower, upper = np.where(np.abs(ends) < LARGEST, ends, np.copysign(np.inf, ends)).tolist()
        return lower, upper

    def skip(self, *names: str) -> None:
        """Count these attributes as read, or all of them if none is named."""
        self._asked.update(names or (name for layer in self.layers for name in layer.attributes))

    def unread(self) -> dict[str, Element]:
        """Each attribute that nobody asked for, with the layer that gives it."""
        return {
            name: layer
            for layer in self.layers
            for name in layer.attributes
            if name not in self._asked
        }


def _wrong(holder: Element, name: str, rule: str) -> FileError:
    return error_at(holder, f"{name}={quoted(holder.attributes[name])} must {rule}")


def _parsed(holder: Element, name: str) -> Floats:
    text = holder.attributes[name]
    if (values := as_numbers(text.split())) is not None:
        return np.array(values)
    hint = "; a comma is ambiguous, so write decimals with a point" * ("," in text)
    raise _wrong(holder, name, f"be numbers with spaces between{hint}")


def _finite(holder: Element, name: str) -> Floats:
    if not (np.abs(values := _parsed(holder, name)) <= LARGEST).all():
        raise _wrong(holder, name, f"be finite, and no larger than {LARGEST:g}")
    return values
