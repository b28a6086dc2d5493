"""The examples of CONTRIBUTING.md work, and take only the edits that they show."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import surefoot as sf
from paths import ROOT


def blocks(language):
    page = (ROOT / "CONTRIBUTING.md").read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


def apply(diff, folder):
    head, *lines = diff.splitlines(keepends=True)
    path = folder / head.removeprefix("---").strip()
    old, new = ("".join(x[1:] for x in lines if x[0] in marks) for marks in (" -", " +"))
    text = path.read_text("utf-8") if old else ""
    assert text.count(old) == 1 and path.exists() == bool(old), head
    path.write_text(text.replace(old, new), "utf-8")


@pytest.mark.slow
def test_the_examples_add_a_parameter_a_force_and_a_sensor(tmp_path):
    shutil.copytree(Path(sf.__file__).parent, tmp_path / "src" / "surefoot")
    for diff in blocks("diff"):
        apply(diff, tmp_path)
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "src")}
    command = [sys.executable, "-W", "error::UserWarning", "-c", "\n".join(blocks("python"))]
    assert len(blocks("python")) == 3
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
