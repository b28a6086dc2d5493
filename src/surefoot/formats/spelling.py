"""Tell a misspelt name from another tool's extension.

A robot file may hold any element or attribute that its reader does not know. So a name counts as
misspelt only if it is close to one that is missing, and whose default would change the physics.
"""

from collections.abc import Iterable
from difflib import SequenceMatcher

_LONG = 9  # letters, from which a name may have two slips


def near_miss(name: str, missing: Iterable[str]) -> str | None:
    """The one of `missing` that the unknown `name` was meant to be, if any."""
    if ":" in name:  # another tool's namespace
        return None
    return next((right for right in missing if _is_near(name.lower(), right.lower())), None)


def _is_near(name: str, right: str) -> bool:
    """The same letters in any order, or but for a letter that is added, lost or changed."""
    if abs(len(name) - len(right)) > 2:
        return False
    edits = SequenceMatcher(None, name, right).get_opcodes()
    slips = sum(max(b - a, d - c) for kind, a, b, c, d in edits if kind != "equal")
    return sorted(name) == sorted(right) or slips <= (2 if len(name) >= _LONG else 1)
