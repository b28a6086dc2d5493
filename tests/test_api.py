"""The public names have docstrings, the manual lists them, and its links lead somewhere."""

import dataclasses
import inspect
import re
import subprocess
import sys
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
MODULES = ["surefoot", *(f"surefoot.{n}" for n in ("ops", "terrain", "envs", "learn", "view"))]


def listed_names():
    """For each module's section of the page, the name that begins each row."""
    _, *sections = re.split(r"^## `(.+)`$", (ROOT / "docs/api.md").read_text("utf-8"), flags=re.M)
    return {
        module: re.findall(r"^\| \[`(\w+)`\]\(", text, re.M)
        for module, text in zip(sections[::2], sections[1::2], strict=True)
    }


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    def leads_somewhere(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [link for link in links if "://" not in link and not leads_somewhere(link)]


def arguments(function):
    return [name for name in inspect.signature(function).parameters if name not in ("self", "cls")]


def unnamed(names, docstring):
    """The public `names` that neither begin an entry, as in "a, b: ...", nor are in backticks."""
    heads = re.findall(r"^ +(\*{0,2}\w+(?:,\s+\w+)*):", docstring, re.M)
    named = re.findall(r"\w+", " ".join(heads)) + re.findall(r"`\*{0,2}(\w+)`", docstring)
    return [name for name in names if name not in named and name[0] != "_"]


def docstrings(name, value, package):
    """The name, own docstring and arguments of `value`, and of its public members in `package`."""
    if not inspect.isclass(value):
        if callable(value) or inspect.ismodule(value):  # a constant cannot have a docstring
            yield name, value.__doc__, arguments(value) if callable(value) else []
        return
    bases = [base for base in reversed(value.__mro__) if base.__module__.startswith(package)]
    members = {key: member for base in bases for key, member in vars(base).items()}
    # A dataclass or a NamedTuple without a docstring is given its signature as one.
    own = None if (value.__doc__ or "").startswith(f"{value.__name__}(") else value.__doc__
    if dataclasses.is_dataclass(value):
        yield name, own, [field.name for field in dataclasses.fields(value)]
    elif "__init__" in members:
        yield name, own and f"{own}\n{value.__init__.__doc__}", arguments(value.__init__)
    else:
        yield name, own, getattr(value, "_fields", [])
    for key, member in members.items():
        if key[0] != "_" and isinstance(member, property | cached_property):
            yield f"{name}.{key}", member.__doc__, []
        elif key[0] != "_" and inspect.isroutine(member) and callable(getattr(value, key)):
            yield from docstrings(f"{name}.{key}", getattr(value, key), package)


def docstring_faults(name, value, package="surefoot"):
    return [
        f"{each} does not name {', '.join(missing)}" if text else f"{each} has no docstring"
        for each, text, names in docstrings(name, value, package)
        if not text or (missing := unnamed(names, text))
    ]


@pytest.mark.parametrize("name", MODULES)
def test_every_public_name_has_a_docstring_that_names_its_arguments(name):
    module = import_module(name)
    faults = [x for each in module.__all__ for x in docstring_faults(each, getattr(module, each))]
    assert not faults, "\n".join(faults)


def test_a_missing_docstring_or_argument_is_a_fault():
    class Base:
        """Takes `a`."""

        def __init__(self, a, b): ...

        def inherited(self): ...

        def overridden(self):
            """Only the base has one."""

    @dataclasses.dataclass
    class Record(Base):
        """Holds z.

        Attributes:
            x, y: Both are named.
        """

        x: int
        y: int
        z: int

        def overridden(self): ...

        @cached_property
        def size(self): ...

        @staticmethod
        def make(first, **rest):
            """Takes `first`."""

    class Pair(NamedTuple):
        left: int

    found = [x for each in (Base, Record, Pair) for x in docstring_faults("C", each, __name__)]
    assert found == [
        "C does not name b",
        "C.inherited has no docstring",
        "C does not name z",
        "C.inherited has no docstring",
        "C.overridden has no docstring",
        "C.size has no docstring",
        "C.make does not name rest",
        "C has no docstring",
    ]


def test_the_api_page_has_a_section_for_each_public_module():
    assert list(listed_names()) == MODULES


@pytest.mark.parametrize("name", MODULES)
def test_the_api_page_lists_exactly_the_public_names(name):
    module, listed = import_module(name), listed_names()[name]
    assert sorted(listed) == sorted(module.__all__)
    assert [each for each in listed if not hasattr(module, each)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "## 1. `The` top\n[a](#1-the-top) [`b`](page.md#1-the-top) `c[0](d)` [e](#comment)\n"
        "```python\n# comment\nf[0](g)\n```\n![h](gone.png) [i](https://example.org)\n"
    )
    assert broken_links(page) == ["#comment", "gone.png"]


def test_importing_it_leaves_the_slow_libraries_alone():
    slow = {"scipy", "torch", "jax", "matplotlib", "trimesh"}
    code = "import sys, surefoot; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not slow & set(loaded.stdout.split())
