"""Tell a misspelt name from another tool's extension.

A robot file may hold any element or attribute that its reader does not know. So a name counts as
misspelt only if it is close to one that is missing, and whose default would change the physics.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher

from surefoot.formats.xml.tree import Element

_LONG = 9  # letters, from which a name may have two slips
# Each is one slip from a name of URDF or MJCF, but is likelier to be meant as it stands.
_WORDS = (
    "power slower blower tower fraction fiction ramping dumping point paint line sink blink rotor "
    "glass pass mast side tape rear year stale rev red fame flame"
)


def misspellings(
    element: Element,
    attributes: Sequence[str],
    tags: Iterable[str],
    strangers: Iterable[Element],
    other_names: Mapping[str, str],
    known: Container[str] = (),
) -> Iterator[tuple[Element, str]]:
    """Yield each attribute or child that stands for a missing one, as an element and a message.

    Args:
        element: The element to check.
        attributes: Those that it may have, and that change the physics.
        tags: Likewise, of its children.
        strangers: Its children whose tags the format does not have.
        other_names: What other formats call an attribute or a tag, with spaces between.
        known: Attributes of other elements. They are no slips, but may be another format's word.
    """
    present = {child.tag for child in element.children}
    missing = {name: repr(name) for name in attributes if name not in element.attributes}
    missing |= {tag: f"<{tag}>" for tag in tags if tag not in present}

    def meant(name: str, may_be_slip: bool = True) -> str | None:
        translated = (x for x in missing if name.lower() in other_names.get(x, "").split())
        return next(translated, None) or (near_miss(name, missing) if may_be_slip else None)

    for name in element.attributes:
        if name not in attributes and (right := meant(name, name not in known)):
            yield element, f"unknown attribute {name!r}; did you mean {missing[right]}?"
    for child in strangers:
        if right := meant(child.tag):
            yield child, f"unknown element; did you mean {missing[right]}?"


def near_miss(name: str, missing: Iterable[str]) -> str | None:
    """The one of `missing` that the unknown `name` was meant to be, if any."""
    if ":" in name or name in _WORDS.split():  # a colon marks another tool's namespace
        return None
    return next((right for right in missing if _is_near(name.lower(), right.lower())), None)


def _is_near(name: str, right: str) -> bool:
    """Whether they are anagrams, or differ by one added, lost or changed letter (two if long)."""
    if abs(len(name) - len(right)) > 2:
        return False
    edits = SequenceMatcher(None, name, right).get_opcodes()
    slips = sum(max(b - a, d - c) for kind, a, b, c, d in edits if kind != "equal")
    return sorted(name) == sorted(right) or slips <= (2 if len(name) >= _LONG else 1)
