"""Find the meshes and other files that a robot refers to, and their packages, without ROS."""

import os
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote

_LONGEST_TAIL = 8  # pieces of a path
MAX_FOLDERS = 20_000  # that are looked at below one search path

_NAME = re.compile(rb"<!--.*?(?:-->|\Z)|<name>\s*([\w-]+)\s*</name>", re.DOTALL)


class Search(NamedTuple):
    """The paths to try for one reference, in order."""

    places: list[Path]  # where the reference points, likeliest first
    guesses: list[Path]  # where it may be, but so may another part's file of the same name

    def find(self) -> tuple[Path | None, bool]:
        """Return the first file that exists, if any, and whether it is only a guess."""
        if path := first_file(self.places):
            return path, False
        return first_file(self.guesses), True

    def __str__(self) -> str:
        tried = dict.fromkeys([*self.places, *self.guesses])
        return "Tried:" + "".join(f"\n  {place}" for place in tried)


class Finder:
    """Finds the files that one robot refers to. `docs/urdf.md` states each rule."""

    def __init__(self, package_paths: Sequence[Path], references: Iterable[str] = ()) -> None:
        """`references` are all of the robot's, so that no guess takes another part's file."""
        self._package_paths, self._packages = package_paths, Packages(package_paths)
        self._package_folders = cache(self._packages.folders)
        self._inside: dict[str, set[str]] = defaultdict(set)  # the paths in each package
        self._endings: Counter[PurePosixPath] = Counter()  # how many of the paths have each tail
        for package, inside in set(map(_split, references)):
            self._endings.update(_tails(inside))
            if package:
                self._inside[package].add(inside)

    def search(self, reference: str, folders: Iterable[Path]) -> Search:
        """`folders` are those of the robot's file, and of the included file with the reference."""
        near = tuple(dict.fromkeys(folders))
        spellings = dict.fromkeys([reference, unquote(reference).replace("\\", "/")])
        searches = [self._search(*_split(each), near) for each in spellings]
        return Search(
            [place for each in searches for place in each.places],
            [guess for each in searches for guess in each.guesses],
        )

    def _search(self, package: str, inside: str, near: tuple[Path, ...]) -> Search:
        bases = [*near, *(folder.parent for folder in near)]
        if not package:
            places = [base / inside for base in bases]
            if PureWindowsPath(inside).root:  # on its author's machine
                return Search(places + self._copies(inside, near), _nearby(inside, near))
            places += [base / re.sub(r"^(\.\./)+", "", inside) for base in bases]
            return Search(places, _nearby(inside, near))
        if inside and (homes := self._package_folders(package, near)):
            nearby = _nearby(inside, near)
            guesses = [each for each in nearby if any(map(each.is_relative_to, homes))]
            return Search([home / inside for home in homes], guesses)
        # Some exporters write `package://part.stl`, with no package.
        places = [base / package / inside for base in (*self._package_paths, *bases)]
        places += _descriptions(f"{package}/{inside}", bases)
        others = self._inside.keys() - {package}
        if not inside or any(inside in self._inside[each] for each in others):
            return Search(places, [])

        def is_unclaimed(*folders: Path) -> bool:
            declared = self._packages.declared_name
            return not any(declared(each) or each.name in others for each in folders)

        # The package may be a folder that was renamed, but nothing says so.
        given = [root / inside for root in self._package_paths if is_unclaimed(root)]
        own = [folder for folder in near if is_unclaimed(folder, folder.parent)]
        return Search(places, given + _nearby(inside, own))

    def _copies(self, path: str, folders: Sequence[Path]) -> list[Path]:
        """Where an absolute path may have been copied to, by the tails that only it has."""
        return _beside(folders, [tail for tail in _tails(path) if self._endings[tail] <= 1])


def _split(reference: str) -> tuple[str, str]:
    """Split a reference into its package, which is "" if it has none, and its path."""
    reference = re.sub(r"\$\(find ([\w-]+)\)", r"package://\1", reference)
    scheme, _, inside = reference.rpartition("://")
    if not scheme.endswith(("package", "model")):  # xacro can leave "file://package://"
        return "", re.sub(r"^/(?=[A-Za-z]:/)", "", inside)  # as in file:///C:/robot
    package, _, inside = inside.lstrip("/").partition("/")
    return package, inside.lstrip("/")


def _descriptions(path: str, folders: Sequence[Path]) -> list[Path]:
    """ROS keeps a robot's files in `arm_description`, and a copy of that is often just `arm`."""
    splits = ((each, f"/{path}".partition(f"/{each.name}_description/")) for each in folders)
    return [folder / rest for folder, (_, _, rest) in splits if rest]


def _tails(path: str) -> list[PurePosixPath]:
    """Ever shorter endings of a path, down to its last folder and the file's name."""
    pieces = PurePosixPath(path.lstrip("/")).parts[-_LONGEST_TAIL:]
    return [PurePosixPath(*pieces[first:]) for first in range(max(1, len(pieces) - 1))]


def _beside(folders: Sequence[Path], tails: Sequence[PurePosixPath]) -> list[Path]:
    return [base / tail for each in folders for tail in tails for base in (each, each.parent)]


def _nearby(path: str, folders: Sequence[Path]) -> list[Path]:
    """Guess where a file is if the robot was copied from another machine or a larger package."""
    return _beside(folders, _tails(path)) + [each / PurePosixPath(path).name for each in folders]


def first_file(places: Sequence[Path]) -> Path | None:
    """The first that is a file, or else one that differs only in letter case, as on Windows."""
    # os.path.isfile, unlike Path.is_file, takes a name that is too long for a missing file.
    return next(filter(os.path.isfile, chain(places, _in_other_case(places))), None)


def _in_other_case(places: Sequence[Path]) -> Iterator[Path]:
    for place in places:
        try:
            names = os.listdir(place.parent)  # noqa: PTH208
        except (OSError, ValueError):
            continue
        alike = [place.parent / name for name in names if name.lower() == place.name.lower()]
        # Two meshes whose stems differ in case may be two parts, so neither is taken for a third.
        yield from sorted(path for path in alike if path.stem == place.stem or len(alike) == 1)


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
    """The name in the folder's package.xml, or "" if it has none."""
    with suppress(OSError, ValueError):
        names = _NAME.findall((folder / "package.xml").read_bytes())
        return bytes(next(filter(None, names), b"")).decode()
    return ""
