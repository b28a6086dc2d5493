"""Find mesh files without ROS, and read them."""

import io
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.errors import FileError
from surefoot.formats.meshes.spelling import check_gltf, plain_dae, plain_obj, plain_stl
from surefoot.formats.packages import Packages
from surefoot.model.assets import MAX_MESH_BYTES

_LONGEST_TAIL = 8  # pieces of a path
_WEB_PAGE = re.compile(rb"(?is)(\xef\xbb\xbf)?\s*((<.*)?<(!doctype\s+)?html\b|404\W+not found)")


class Mesh(NamedTuple):
    vertices: Floats
    triangles: Integers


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


def read_mesh(path: Path, *, first_object: bool = False) -> Mesh:
    """All that is in a mesh file, along its own axes, and in metres if it states its unit.

    `first_object` reads an OBJ as MuJoCo does: every vertex, but only the faces before the `o` or
    `g` that starts a second object.
    """
    parts = read_parts(path, first_object=first_object)
    starts = np.cumsum([0, *(len(part.vertices) for part in parts[:-1])])
    triangles = [start + _triangles(part) for start, part in zip(starts, parts, strict=True)]
    vertices = [np.asarray(part.vertices, np.float64) for part in parts]
    return Mesh(np.concatenate(vertices), np.concatenate(triangles))


def read_parts(path: Path, *, first_object: bool = False, materials: bool = False) -> list[Any]:
    """`read_mesh` as trimesh's own objects, each in its place. `materials` reads their looks."""
    try:
        return _load(path, first_object, materials)
    except Exception as error:  # each of trimesh's readers fails in its own way
        cause = getattr(error, "strerror", None) or error
        raise FileError(f"cannot read the mesh {path}: {cause}") from error


def _load(path: Path, first_object: bool, materials: bool) -> list[Any]:
    import trimesh  # slow to import, and few models need it

    if path.stat().st_size > MAX_MESH_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_MESH_BYTES // 2**20} MiB")
    kind, content, promised = path.suffix.lower()[1:], path.read_bytes(), 0
    if b"version https://git-lfs" in content[:32]:
        raise ValueError("it is a Git LFS pointer, not the mesh itself; run `git lfs pull`")
    if _WEB_PAGE.match(content[:512]):
        raise ValueError("it is a web page, not a mesh; download the raw file again")
    if kind == "obj":
        content, promised = plain_obj(content, first_object)
    elif kind == "stl":
        content, promised = plain_stl(content)
    elif kind == "dae":
        content, promised = plain_dae(content, materials)
    elif kind in ("glb", "gltf"):
        check_gltf(content)
    scene = trimesh.load_scene(
        io.BytesIO(content),
        kind,
        trimesh.resolvers.FilePathResolver(str(path)),
        process=False,
        skip_materials=not materials,
        maintain_order=first_object,  # which keeps the vertices that no face uses
    )
    if kind == "dae" and scene.units:
        scene = scene.convert_units("meters")
    placed: list[Any] = scene.dump()
    parts = [part for part in placed if len(part.vertices)]
    _check(parts, promised)
    return parts


def _check(parts: list[Any], promised: int) -> None:
    if (found := sum(len(_triangles(part)) for part in parts)) < promised:
        raise ValueError(f"only {found:,} of its {promised:,} triangles could be read")
    if not parts:
        raise ValueError("it has no vertices")
    for part in parts:
        if part.vertices.shape[1:] != (3,) or not np.isfinite(part.vertices).all():
            raise ValueError("it has vertices that are not three finite numbers")
        if ((_triangles(part) < 0) | (_triangles(part) >= len(part.vertices))).any():
            raise ValueError("it has triangles whose vertices are missing")
    if all((part.vertices == parts[0].vertices[0]).all() for part in parts):
        raise ValueError("it has no size: all its vertices are at one point")


def _triangles(part: Any) -> Integers:
    """Points and lines have none."""
    return np.asarray(getattr(part, "faces", ()), np.int64).reshape(-1, 3)
