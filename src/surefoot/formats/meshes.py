"""Find mesh files without ROS, and read them."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from surefoot.errors import FileError
from surefoot.formats.mesh_text import plain_obj, plain_stl
from surefoot.model.checks import Floats, Integers

MOST_MESH_BYTES = 256 * 2**20
_LONGEST_TAIL = 8  # pieces of a path


class Mesh(NamedTuple):
    vertices: Floats
    triangles: Integers


def places_to_look(reference: str, folder: Path, package_paths: Sequence[Path]) -> list[Path]:
    """Where the mesh may be that a robot file in `folder` refers to, likeliest first."""
    spellings = dict.fromkeys([reference, unquote(reference).replace("\\", "/")])
    places = (path for each in spellings for path in _places(each, folder, package_paths))
    return list(dict.fromkeys(places))


def places_from(
    reference: str, folders: Iterable[Path], package_paths: Sequence[Path]
) -> list[Path]:
    """`places_to_look` from each of several folders in turn."""
    lists = (places_to_look(reference, each, package_paths) for each in dict.fromkeys(folders))
    return list(dict.fromkeys(place for places in lists for place in places))


def _places(reference: str, folder: Path, package_paths: Sequence[Path]) -> Iterator[Path]:
    reference = re.sub(r"\$\(find ([\w-]+)\)", r"package://\1", reference)
    scheme, _, inside = reference.rpartition("://")
    if scheme.endswith(("package", "model")):  # xacro can leave "file://package://"
        package, _, inside = inside.lstrip("/").partition("/")
        inside = inside.lstrip("/")
        for root in (*package_paths, *_ros_folders(), folder, *folder.parents):
            if root.name == package:
                yield root / inside
            yield root / package / inside
        yield from (root / inside for root in package_paths)
    else:
        yield folder / inside
    # What was renamed, or copied from another machine or a larger package, has its meshes nearby.
    pieces = PurePosixPath(inside.lstrip("/")).parts[-_LONGEST_TAIL:]
    for first in range(max(1, len(pieces) - 1)):
        yield from (base.joinpath(*pieces[first:]) for base in (folder, folder.parent))
    yield folder.joinpath(*pieces[-1:])


def _ros_folders() -> Iterator[Path]:
    for variable, within in (("ROS_PACKAGE_PATH", ""), ("AMENT_PREFIX_PATH", "share")):
        for root in filter(None, os.environ.get(variable, "").split(os.pathsep)):
            yield Path(root, within)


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

    if path.stat().st_size > MOST_MESH_BYTES:
        raise ValueError(f"it is larger than the limit of {MOST_MESH_BYTES // 2**20} MiB")
    kind, content, promised = path.suffix.lower()[1:], path.read_bytes(), 0
    if content.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer, not the mesh itself; run `git lfs pull`")
    if kind == "obj":
        content, promised = plain_obj(content, first_object)
    elif kind == "stl":
        content, promised = plain_stl(content)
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
    if not parts:
        raise ValueError("it has no vertices")
    for part in parts:
        if part.vertices.shape[1:] != (3,) or not np.isfinite(part.vertices).all():
            raise ValueError("it has vertices that are not three finite numbers")
        if ((_triangles(part) < 0) | (_triangles(part) >= len(part.vertices))).any():
            raise ValueError("it has triangles whose vertices are missing")
    if (found := sum(len(_triangles(part)) for part in parts)) < promised:
        raise ValueError(f"only {found:,} of its {promised:,} triangles could be read")
    if all((part.vertices == parts[0].vertices[0]).all() for part in parts):
        raise ValueError("it has no size: all its vertices are at one point")


def _triangles(part: Any) -> Integers:
    """Points and lines have none."""
    return np.asarray(getattr(part, "faces", ()), np.int64).reshape(-1, 3)
