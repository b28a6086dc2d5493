"""Write a file atomically, through a temporary draft, and delete the drafts of killed writers."""

import fnmatch
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

_IN_DRAFT = {"draft", "lock"}


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a draft that is renamed to `path` when the block ends without an error."""
    real = Path(os.path.realpath(path))  # replace a symbolic link's target, not the link
    real.parent.mkdir(parents=True, exist_ok=True)
    clear_stale_drafts(real.parent)
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(dir=real.parent, prefix=".draft"))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        with suppress(OSError):  # on a file system without locks, no other process can clear it
            stack.enter_context(FileLock(folder / "lock"))
        with (draft := folder / "draft").open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if real.exists():
            shutil.copymode(real, draft)
        draft.replace(real)


def clear_stale_drafts(folder: Path, patience: float = 600.0) -> None:
    """Delete the drafts that killed writers have left. A live writer holds its draft's lock.

    Args:
        folder: Where the writers' destinations are.
        patience: For how many seconds a draft's folder that lacks the draft or the lock is assumed
            to be in use.
    """
    for name in fnmatch.filter(os.listdir(folder), ".draft" + "[a-z0-9_]" * 8):  # noqa: PTH208
        with suppress(OSError):  # its lock is held, its writer has finished, or it is no folder
            draft = folder / name
            held = {each.name for each in draft.iterdir()}
            is_old = time.time() - draft.stat().st_mtime >= patience
            if not draft.is_symlink() and (held == _IN_DRAFT or (held < _IN_DRAFT and is_old)):
                with FileLock(draft / "lock", timeout=0):
                    (draft / "draft").unlink(missing_ok=True)
                shutil.rmtree(draft)
