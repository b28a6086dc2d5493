"""Tell a misspelt name from another tool's extension.

A robot file may hold any element or attribute that its reader does not know. So a name counts as
misspelt only if it is close to one that is missing, and whose default would change the physics.
"""

from collections.abc import Collection, Iterable
from difflib import SequenceMatcher

from surefoot.formats.xml_tree import Element

_LONG = 9  # letters, from which a name may have two slips


def near_miss(name: str, missing: Iterable[str]) -> str | None:
    """The one of `missing` that the unknown `name` was meant to be, if any."""
    if ":" in name:  # another tool's namespace
        return None
    return next((right for right in missing if _is_near(name.lower(), right.lower())), None)


def refuse_misspellings(
    element: Element,
    *,
    attributes: Collection[str] = (),
    children: Collection[str] = (),
    known: Collection[str] = (),
) -> None:
    """`attributes` and `children` change the physics. `known` are the element's other names."""
    missing = [name for name in attributes if name not in element.attributes]
    for name in element.attributes:
        if name not in attributes and name not in known and (right := near_miss(name, missing)):
            raise element.error(f"unknown attribute {name!r}; did you mean {right!r}?")
    tags = {child.tag for child in element.children}
    missing = [tag for tag in children if tag not in tags]
    for child in element.children:
        tag = child.tag
        if tag not in children and tag not in known and (right := near_miss(tag, missing)):
            raise child.error(f"unknown element; did you mean <{right}>?")


def _is_near(name: str, right: str) -> bool:
    """The same letters in any order, or but for a letter that is added, lost or changed."""
    if abs(len(name) - len(right)) > 2:
        return False
    edits = SequenceMatcher(None, name, right).get_opcodes()
    slips = sum(max(b - a, d - c) for kind, a, b, c, d in edits if kind != "equal")
    return sorted(name) == sorted(right) or slips <= (2 if len(name) >= _LONG else 1)
