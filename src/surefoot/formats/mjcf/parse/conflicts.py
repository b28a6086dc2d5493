"""Settle an attached model's `<option>` with its parent's."""

from surefoot.formats.mjcf.parse.attributes import Attributes, error_at
from surefoot.formats.mjcf.parse.document import Document
from surefoot.formats.mjcf.parse.references import adopt
from surefoot.formats.xml.tree import Element, as_numbers

_OFF_BY_DEFAULT = "override", "energy", "fwdinv", "invdiscrete", "sleep", "diagexact"


def merge_options(parent: Document, child: Document, attach: Element) -> None:
    """Merge them as the parent's `<compiler conflict>` says. By default the parent's hold."""
    (compiler, *ours), (_, *theirs) = parent.settings(), child.settings()
    policy = compiler.choice("conflict", ("warning", "merge", "error"), "warning")
    adopted: dict[str, dict[str, str]] = {"option": {}, "flag": {}}
    for mine, other in zip(ours, theirs, strict=True):
        for name in other.unread():
            given, kept = other.text(name, ""), mine.text(name, "")
            if _value(given) in (_value(kept), []):
                continue
            merged = _merged(mine, other, name) if kept else given
            cause = f"{name}={given!r} of {child.root.path.name}"
            if kept and (policy == "error" or (policy == "merge" and merged is None)):
                raise error_at(attach, f"{cause} conflicts with {kept!r} here")
            if policy == "merge" and merged:
                adopted[mine.tag][name] = merged
            else:
                parent.remarks.append((attach, f"{cause} gives way to this model's"))
    if any(adopted.values()):
        option, flag = (attach.synthetic(*each) for each in adopted.items())
        adopt(parent.root, adopt(option, flag))


def _value(text: str) -> list[float] | list[str]:
    return as_numbers(text.split()) or text.split()


def _merged(mine: Attributes, other: Attributes, name: str) -> str | None:
    """An option's value under conflict="merge", or None if the two cannot be merged."""
    if mine.tag == "flag":  # one of the two departs from the default, and that one holds
        return "enable" if name in _OFF_BY_DEFAULT else "disable"
    if name == "actuatorgroupdisable":
        return f"{mine.text(name)} {other.text(name)}"
    if name == "timestep" or name.endswith(("tolerance", "iterations", "initpoints")):
        choose = min if name == "timestep" or name.endswith("tolerance") else max
        return choose(mine, other, key=lambda each: each.number(name)).text(name)
    return None
