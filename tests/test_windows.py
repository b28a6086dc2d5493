"""Windows' encodings, paths and rules for open files, imitated on any system."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import surefoot as sf
from surefoot import files, memory
from surefoot.formats.finding import Finder
from urdf_text import link, write_urdf


def test_a_command_escapes_what_its_output_cannot_encode(tmp_path):
    robot = write_urdf(tmp_path / "robot.urdf", link("θé"))
    command = [sys.executable, "-m", "surefoot", "inspect", robot]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert r"\u03b8é" in output.decode("cp1252")


@pytest.mark.parametrize("refusals", [3, 999])
def test_a_write_waits_a_while_for_a_reader(refusals, tmp_path, monkeypatch):
    replace, left, path = Path.replace, [*range(refusals)], tmp_path / "code.kernel"

    def refuse_at_first(draft, target):
        if not left:
            return replace(draft, target)
        left.pop()
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "replace", refuse_at_first)
    monkeypatch.setattr(files.time, "sleep", lambda seconds: None)
    if refusals == 3:
        files.write_file(path, "kernel", b"code")
        assert path.read_bytes() == b"code"
    else:
        with pytest.raises(sf.FileError, match="Access is denied"):
            files.write_file(path, "kernel", b"code")
        assert not list(tmp_path.iterdir())


def test_free_memory_needs_no_performance_counters(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.delattr(psutil, "swap_memory")
    assert 0 < memory.free_memory() <= psutil.virtual_memory().total


def test_a_file_uri_keeps_its_drive(tmp_path):
    search = Finder([]).search("file:///C:/robots/base.stl", [tmp_path])
    assert search.places[0] == tmp_path / "C:/robots/base.stl"  # on Windows the drive wins
