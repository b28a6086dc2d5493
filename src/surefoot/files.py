"""Files that appear whole or not at all, and the archive format that Surefoot stores things in.

An archive is a NumPy `.npz` file without pickles. Its entry "header" is UTF-8 JSON with the keys
"format" and "version". `docs/files.md` describes each format.
"""

import errno
import json
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import platformdirs
from numpy.typing import NDArray

from surefoot.errors import ArgumentError, FileError

PathLike: TypeAlias = str | os.PathLike[str]
Header: TypeAlias = dict[str, Any]
Arrays: TypeAlias = dict[str, NDArray[Any]]

VERSIONS = {"model": 4, "state": 1, "failure": 1, "run": 2, "checkpoint": 1, "policy": 1}
VERSIONS["pieces"] = 1  # raise it too whenever the same mesh would be cut into other pieces


def cache_folder() -> Path:
    return Path(os.environ.get("SUREFOOT_CACHE_DIR") or platformdirs.user_cache_dir("surefoot"))


def as_path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or "\0" in str(value):
        raise ArgumentError(f"{name} must be a string or a path, not {value!r}")
    return Path(os.path.expanduser(value))  # noqa: PTH111  # which leaves an unknown user be


def with_suffix(name: str, value: object, suffix: str) -> Path:
    """For a file that is about to be written, so that it cannot take the place of another kind."""
    if (path := as_path(name, value)).suffix.lower() != suffix:
        raise ArgumentError(f"{name} must end in {suffix}, not be {path}")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path`, by an atomic rename, once it is complete."""
    path = Path(os.path.realpath(path))  # a link stays a link
    if path.exists() and not path.is_file():
        raise OSError(errno.EINVAL, "it is a folder or a device, not a file")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft") as folder:
        draft = Path(folder) / "draft"
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def write_file(path: Path, content: bytes) -> None:
    """Write a whole file atomically, and make its folder if need be."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(content)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None


def save_archive(path: PathLike, kind: str, header: Header, arrays: Mapping[str, Any]) -> None:
    path = as_path("path", path)
    text = json.dumps({"format": f"surefoot {kind}", "version": VERSIONS[kind], **header})
    content: dict[str, Any] = {"header": np.array(text.encode()), **arrays}
    try:
        with replacing(path) as file:
            np.savez_compressed(file, **content)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None


def archive_kind(path: Path) -> str:
    """What an archive holds, such as "model", from its header alone."""
    with _opening(path, "archive") as archive:
        return str(json.loads(archive["header"].item())["format"].removeprefix("surefoot "))


@contextmanager
def reading_archive(path: PathLike, kind: str) -> Iterator[tuple[Header, Arrays]]:
    """Yield an archive's content. What the body finds missing or wrong is blamed on the file."""
    path = as_path("path", path)
    with _opening(path, kind) as archive:
        arrays = {name: archive[name] for name in archive.files}
        header = json.loads(arrays.pop("header").item())
        found, version = header["format"], header["version"]
        if found != f"surefoot {kind}":
            raise FileError(f"{path} holds a {found}, not a {kind}")
        if version > VERSIONS[kind]:
            raise FileError(f"{path} is of version {version}, and needs a newer Surefoot")
        yield header, arrays


@contextmanager
def _opening(path: Path, kind: str) -> Iterator[np.lib.npyio.NpzFile]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            yield archive
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}") from None
    except _SIGNS_OF_DAMAGE as error:
        raise FileError(f"{path} is damaged, or is no saved {kind}: {error!r}") from error


_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, AttributeError,
    RuntimeError,
)  # fmt: skip
