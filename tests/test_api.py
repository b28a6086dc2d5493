"""The manual lists the public names, and its links lead somewhere."""

import re
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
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
