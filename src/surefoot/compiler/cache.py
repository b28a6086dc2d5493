"""Keep compiled code on disk.

An entry is named by the hash of its source and holds `MAGIC`, the hash of name and code together,
and the code. It appears by an atomic rename, so processes need no lock. An entry that fails its
hash is compiled again and replaced.
"""

import hashlib
import warnings
from collections.abc import Callable
from pathlib import Path

from surefoot.errors import FileError, SurefootWarning
from surefoot.files import cache_folder, write_file

# Raise the number whenever the same source would compile to other code.
MAGIC = b"surefoot kernel 1\n"


def cached(source: str, compile_source: Callable[[str], bytes]) -> bytes:
    """`compile_source(source)`, from disk if it has been compiled before."""
    if not (code := read(source)):
        write(source, code := compile_source(source))
    return code


def name_of(source: str) -> str:
    """In one of 256 folders, since each write looks through its folder for stale drafts."""
    digest = hashlib.sha256(MAGIC + source.encode()).hexdigest()
    return f"{digest[:2]}/{digest}.kernel"


def _header(path: Path, code: bytes) -> bytes:
    return MAGIC + hashlib.sha256(path.name.encode() + code).digest()


def read(source: str) -> bytes:
    """Empty unless the entry is there and whole."""
    path = cache_folder() / name_of(source)
    try:
        entry = path.read_bytes()
    except OSError:
        return b""
    code = entry[len(_header(path, b"")) :]
    return code if entry == _header(path, code) + code else b""


def write(source: str, code: bytes) -> None:
    path = cache_folder() / name_of(source)
    try:
        cache_folder().mkdir(parents=True, exist_ok=True, mode=0o700)
        write_file(path, "kernel", _header(path, code) + code)
    except (OSError, FileError) as error:
        warnings.warn(
            f"cannot keep compiled code in {cache_folder()} ({error}), so each process will "
            "compile it again; set SUREFOOT_CACHE_DIR to a folder that can be written",
            SurefootWarning,
            stacklevel=1,
        )
