"""The code in the manual runs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import surefoot as sf

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_code_runs(page, tmp_path):
    command = [sys.executable, "-W", "error::UserWarning", "-c", "\n".join(PAGES[page])]
    subprocess.run(command, cwd=tmp_path, check=True)


def test_the_manual_names_every_parameter_and_flag():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    names = [*sf.PARAMETERS, *(flag.name for flag in sf.Status), *sf.ops.__all__]
    assert [name for name in names if f"`{name}`" not in manual] == []
