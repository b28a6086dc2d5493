"""The manual's site is whole, typeset and self-contained."""

import re
import subprocess
import sys
from html.parser import HTMLParser
from importlib import import_module
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.loads, self.ids = [], set()
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.ids.add(attributes.get("id"))
        if address := attributes.get("href" if tag == "link" else "src"):
            self.loads.append(address)


def test_the_site_has_its_equations_its_api_and_all_that_it_loads(tmp_path):
    """One test, since each of pytest's workers would build the site again."""
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    pages = {path: Page(path) for path in tmp_path.rglob("*.html") if path.name != "404.html"}
    for path, page in pages.items():
        assert [each for each in page.loads if not (path.parent / each).is_file()] == [], path

    equations = re.findall("<math.*?</math>", (tmp_path / "physics.html").read_text("utf-8"), re.S)
    assert any("<mfrac>" in each for each in equations)
    assert [each for each in equations if "\\" in each] == []  # an unknown command stays as text

    described = set().union(*(page.ids for page in pages.values()))
    assert {"surefoot.Simulator.measure", "surefoot.Builder.add_cloth"} <= described
    for name in ("", ".ops", ".terrain", ".envs", ".learn", ".view"):
        public = {f"surefoot{name}.{each}" for each in import_module(f"surefoot{name}").__all__}
        assert public - described <= {"surefoot.ops", "surefoot.terrain"}
