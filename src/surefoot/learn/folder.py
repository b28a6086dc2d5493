"""A training folder, which one training at a time may use."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from surefoot.errors import FileError
from surefoot.files import check_destination, clear_stale_drafts, writing
from surefoot.learn.run import CHECKPOINT

CURVE, LOGS = "learning_curve.png", "tensorboard"
_LOCK = ".training.lock"


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Check that a training may write here, and hold a lock that is freed even by a kill."""
    check_destination(folder / CHECKPOINT, "checkpoint")
    has_run = (folder / CHECKPOINT).exists()
    check_destination(folder / CURVE, "learning curve" if has_run else "plot")
    if os.path.lexists(folder / LOGS) and not (folder / LOGS).is_dir():
        raise FileError(f"cannot write logs to {folder / LOGS}, which is no folder")
    with ExitStack() as stack:
        with writing(folder):
            if not folder.exists():
                stack.callback(_ignoring_errors, folder.rmdir)  # which fails unless it is empty
            try:
                stack.enter_context(FileLock(folder / _LOCK, timeout=0))
            except Timeout:
                raise FileError(
                    f"another training is using {folder}; wait for it, or choose another folder"
                ) from None
            stack.callback(_ignoring_errors, (folder / _LOCK).unlink)
            clear_stale_drafts(folder, patience=0)
        yield


def _ignoring_errors(remove: Callable[[], None]) -> None:
    with suppress(OSError):
        remove()
