"""Tell a misspelt name from another tool's extension.

A robot file may hold any element or attribute that its reader does not know. So a name counts as
misspelt only if it is close to one that is missing, and whose default would change the physics.
"""

from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher

_LONG = 9  # letters, from which a name may have two slips
# Each is one slip from a name of URDF or MJCF, but is likelier to be meant as it stands.
_WORDS = (
    "power slower blower tower fraction fiction ramping dumping point paint line sink blink rotor "
    "glass pass mast side tape rear year stale rev red fame flame"
)


def meant(name: str, missing: Iterable[str], other_names: Mapping[str, str]) -> str | None:
    """The one of `missing` that `name` is another format's word for, or else a slip of."""
    missing = list(missing)
    translated = (x for x in missing if name.lower() in other_names.get(x, "").split())
    return next(translated, None) or near_miss(name, missing)


def near_miss(name: str, missing: Iterable[str]) -> str | None:
    """The one of `missing` that the unknown `name` was meant to be, if any."""
    if ":" in name or name in _WORDS.split():  # a colon marks another tool's namespace
        return None
    return next((right for right in missing if _is_near(name.lower(), right.lower())), None)


def _is_near(name: str, right: str) -> bool:
    """The same letters in any order, or but for a letter that is added, lost or changed."""
    if abs(len(name) - len(right)) > 2:
        return False
    edits = SequenceMatcher(None, name, right).get_opcodes()
    slips = sum(max(b - a, d - c) for kind, a, b, c, d in edits if kind != "equal")
    return sorted(name) == sorted(right) or slips <= (2 if len(name) >= _LONG else 1)
