import subprocess
import sys

import pytest

from surefoot import SurefootWarning
from surefoot.compiler.cache import cached


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFOOT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def must_not_compile(source):
    pytest.fail(f"{source} was compiled again")


def test_code_is_compiled_once(folder):
    assert [cached(source, str.encode) for source in "ab"] == [b"a", b"b"]
    assert [cached(source, must_not_compile) for source in "ab"] == [b"a", b"b"]


@pytest.mark.parametrize(
    "damage", [lambda entry: b"", lambda entry: entry[:-1], lambda entry: entry[:-1] + b"?"]
)
def test_a_damaged_entry_is_replaced(folder, damage):
    cached("code", str.encode)
    (entry,) = folder.glob("*/*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert cached("code", str.encode) == cached("code", must_not_compile) == b"code"


def test_an_entry_under_the_wrong_name_is_not_used(folder):
    cached("a", str.encode), cached("b", str.encode)
    first, second = folder.glob("*/*")
    first.write_bytes(second.read_bytes())
    assert [cached(source, str.encode) for source in "ab"] == [b"a", b"b"]


def test_a_folder_that_cannot_be_written_costs_only_time(folder):
    folder.write_text("a file in the way stops even root")
    with pytest.warns(SurefootWarning, match="SUREFOOT_CACHE_DIR"):
        assert cached("code", str.encode) == b"code"


def test_processes_may_race(folder):
    script = """
from surefoot.compiler.cache import cached
for k in range(60):
    assert cached(str(k), lambda source: source.encode() * 99999) == str(k).encode() * 99999
"""
    racers = [subprocess.Popen([sys.executable, "-W", "error", "-c", script]) for _ in range(4)]
    assert [racer.wait() for racer in racers] == [0] * 4
    assert len(list(folder.glob("*/*"))) == 60
