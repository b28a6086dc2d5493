"""Find the meshes and other files that a robot refers to, without ROS."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote

from surefoot.formats.packages import Packages

_LONGEST_TAIL = 8  # pieces of a path


class Search(NamedTuple):
    places: list[Path]  # where the reference points, likeliest first
    guesses: list[Path]  # where it may be, but so may another part's file of the same name

    def find(self) -> tuple[Path | None, bool]:
        """The file, and whether it is a guess."""
        if path := first_file(self.places):
            return path, False
        return first_file(self.guesses), True

    def __str__(self) -> str:
        tried = dict.fromkeys([*self.places, *self.guesses])
        return "Tried:" + "".join(f"\n  {place}" for place in tried)


class Finder:
    """Finds the files that one robot refers to. `docs/urdf.md` states each rule."""

    def __init__(self, package_paths: Sequence[Path], references: Iterable[str] = ()) -> None:
        """`references` are all of the robot's, which tell whose a file is."""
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
        """By the tails of `path` that none of the robot's other paths has."""
        return _beside(folders, [tail for tail in _tails(path) if self._endings[tail] <= 1])


def _split(reference: str) -> tuple[str, str]:
    """The package, or else "", and the path."""
    reference = re.sub(r"\$\(find ([\w-]+)\)", r"package://\1", reference)
    scheme, _, inside = reference.rpartition("://")
    if not scheme.endswith(("package", "model")):  # xacro can leave "file://package://"
        return "", inside
    package, _, inside = inside.lstrip("/").partition("/")
    return package, inside.lstrip("/")


def _descriptions(path: str, folders: Sequence[Path]) -> list[Path]:
    """ROS keeps a robot's files in `arm_description`, and a copy of that is often just `arm`."""
    splits = ((each, f"/{path}".partition(f"/{each.name}_description/")) for each in folders)
    return [folder / rest for folder, (_, _, rest) in splits if rest]


def _tails(path: str) -> list[PurePosixPath]:
    """Ever shorter, down to the file's name and its folder's."""
    pieces = PurePosixPath(path.lstrip("/")).parts[-_LONGEST_TAIL:]
    return [PurePosixPath(*pieces[first:]) for first in range(max(1, len(pieces) - 1))]


def _beside(folders: Sequence[Path], tails: Sequence[PurePosixPath]) -> list[Path]:
    return [base / tail for each in folders for tail in tails for base in (each, each.parent)]


def _nearby(path: str, folders: Sequence[Path]) -> list[Path]:
    """What was copied from another machine or a larger package has its meshes nearby."""
    return _beside(folders, _tails(path)) + [each / PurePosixPath(path).name for each in folders]


def first_file(places: Sequence[Path]) -> Path | None:
    """Failing all of them, one whose name differs only in letter case, as Windows would find."""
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
