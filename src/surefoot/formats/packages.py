"""Find the folders of a ROS package, without ROS."""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

MAX_FOLDERS = 20_000  # that are looked at below one search path

_NAME = re.compile(rb"<!--.*?(?:-->|\Z)|<name>\s*([\w-]+)\s*</name>", re.DOTALL)


class Packages:
    """The packages on the search paths, and above or beside given folders. Listings are cached."""

    def __init__(self, search_paths: Sequence[Path]) -> None:
        self._search_paths = [*search_paths, *_ros_paths()]
        self.declared_name, self._subfolders = cache(_declared_name), cache(_subfolders)

    def folders(self, name: str, near: Sequence[Path]) -> list[Path]:
        """Every folder that is the package `name`, likeliest first."""
        groups = [list(islice(self._crawl(root), MAX_FOLDERS)) for root in self._search_paths]
        for folder in near:
            groups += [[above, *self._subfolders(above)] for above in (folder, *folder.parents)]
        found: list[Path] = []
        namesakes: list[Path] = []
        for group in groups:
            found += [each for each in group if self.declared_name(each) == name]
            for each in (each for each in group if each.name == name):
                (namesakes if self.declared_name(each) else found).append(each)
        # A folder of this name that declares another counts only if nothing else does.
        return list(dict.fromkeys(found or namesakes))

    def _crawl(self, root: Path) -> Iterator[Path]:
        """`root` and the folders below it, breadth first."""
        pending = deque([root])
        while pending:
            yield (folder := pending.popleft())
            pending += self._subfolders(folder)


def _ros_paths() -> Iterator[Path]:
    for variable, within in (("ROS_PACKAGE_PATH", ""), ("AMENT_PREFIX_PATH", "share")):
        for root in filter(None, os.environ.get(variable, "").split(os.pathsep)):
            yield Path(root, within).absolute()


def _subfolders(folder: Path) -> list[Path]:
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        paths = [folder / entry.name for entry in entries if not entry.name.startswith(".")]
        return sorted(filter(os.path.isdir, paths))
    return []


def _declared_name(folder: Path) -> str:
    """In the folder's package.xml, if it has one."""
    with suppress(OSError, ValueError):
        names = _NAME.findall((folder / "package.xml").read_bytes())
        return bytes(next(filter(None, names), b"")).decode()
    return ""
