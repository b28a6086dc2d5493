"""Write a file so that nobody ever sees half of it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path`, by an atomic rename, once it is complete."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft") as folder:
        draft = Path(folder) / "draft"
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
