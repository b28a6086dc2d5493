"""Compose a USD stage into plain prims, within limits.

OpenUSD is native code that prints its warnings, keeps the layers that it has opened, and has no
limits. So it runs in a process of its own: `stage_process.py`.
"""

import codecs
import importlib.util
import pickle
import sys
from pathlib import Path
from subprocess import PIPE
from typing import Any, NamedTuple

import psutil

from surefoot.errors import FileError, SurefootError, missing_extra
from surefoot.formats.options import Options
from surefoot.formats.processes import limit_process, script_command
from surefoot.formats.usd.prim import Prim

MAX_PRIMS = 100_000  # with every instance counted
MAX_DEPTH = 500  # of prims and of the arcs between them
MAX_BODIES = 2_000
MAX_BYTES = 2**30  # of the main file
MAX_SECONDS, MAX_MEMORY = 60, 4 * 2**30

_COMMAND = script_command(Path(__file__).with_name("stage_process.py"))
_STARTS = b"#usda", b"PXR-USDC", b"PK"


class Stage(NamedTuple):
    path: Path
    metadata: dict[str, Any]  # what is authored of its units, up axis and default prim
    faults: list[tuple[str, str]]  # of its composition: a prim's path and the cause
    prims: dict[str, Prim]  # by their paths, each after its parent


def read_stage(path: Path, options: Options, text: str | None = None) -> Stage:
    """`text` stands for the file's content."""
    _require_pxr()
    text = _checked_text(path) if text is None else text
    folders = list(map(str, options.package_folders))
    job = sys.path, str(path.absolute()), text, folders, MAX_PRIMS, MAX_DEPTH, MAX_BODIES
    with (
        psutil.Popen(_COMMAND, stdin=PIPE, stdout=PIPE, stderr=PIPE) as process,
        limit_process(process, MAX_SECONDS, MAX_MEMORY),
    ):
        answer, log = process.communicate(pickle.dumps(job))
    if process.returncode or not answer:
        last_words = log.decode(errors="replace").strip().rpartition("\n")[2][:500]
        raise FileError(
            f"{path}: OpenUSD stopped while reading it. It is damaged, or needs more than "
            f"{MAX_SECONDS} s or {MAX_MEMORY // 2**30} GiB. {last_words}"
        )
    outcome, content = pickle.loads(answer)
    if outcome == "error":
        prim, cause = content
        # The parser gives the file itself, or for a text only the line.
        if (rest := cause.removeprefix(str(path.absolute()))).startswith(":"):
            raise FileError(f"{path}{rest[:500]}")
        raise FileError(": ".join(filter(None, (str(path), prim[:500], cause[:500]))))
    metadata, faults, records = content
    prims: dict[str, Prim] = {}
    for name, *record in records:
        prims[name] = Prim(path, name, prims.get(name.rpartition("/")[0]), *record)
    return Stage(path, metadata, faults, prims)


def _require_pxr() -> None:
    try:
        is_installed = importlib.util.find_spec("pxr") is not None
    except ModuleNotFoundError:
        is_installed = False
    if not is_installed:
        raise SurefootError(missing_extra("Reading a USD file", "usd-core", "usd"))


def _checked_text(path: Path) -> str | None:
    """Check that a file is USD, and return its text if OpenUSD cannot open it directly.

    That is the case if an editor has put a byte order mark before it.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise FileError(f"{path} is larger than the limit of {MAX_BYTES // 2**30} GiB")
        with path.open("rb") as file:
            start = file.read(64)
        if start.startswith(codecs.BOM_UTF8):
            return path.read_text("utf-8-sig", "replace")
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return path.read_text("utf-16", "replace")
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
    if b"version https://git-lfs" in start:
        raise FileError(f"{path} is a Git LFS pointer, not the stage itself; run `git lfs pull`")
    if not start.startswith(_STARTS):
        fault = "is no USD file, which begins with `#usda 1.0`, `PXR-USDC` or a zip's header"
        raise FileError(f"{path} {fault if start else 'is empty'}")
    return None
