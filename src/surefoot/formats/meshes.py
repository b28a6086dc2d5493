"""Find mesh files without ROS, and read them."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from surefoot.errors import FileError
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


def read_mesh(path: Path) -> Mesh:
    """All that is in a mesh file, in metres if the file states its unit."""
    import trimesh  # slow to import, and few models need it

    try:
        if path.stat().st_size > MOST_MESH_BYTES:
            raise ValueError(f"it is larger than the limit of {MOST_MESH_BYTES // 2**20} MiB")
        scene = trimesh.load_scene(path, process=False, skip_materials=True)
        if path.suffix.lower() == ".dae" and scene.units:
            scene = scene.convert_units("meters")
        pieces: list[Any] = scene.dump()
        vertices = [np.asarray(piece.vertices, np.float64) for piece in pieces]
        faces = [np.asarray(getattr(piece, "faces", ()), np.int64) for piece in pieces]
    except Exception as error:  # each of trimesh's readers fails in its own way
        raise FileError(f"cannot read the mesh {path}: {error}") from error
    starts = np.cumsum([0, *map(len, vertices)])
    if not starts[-1]:
        raise FileError(f"the mesh {path} has no vertices")
    triangles = [
        start + each.reshape(-1, 3) for start, each in zip(starts[:-1], faces, strict=True)
    ]
    mesh = Mesh(np.concatenate(vertices), np.concatenate(triangles))
    if mesh.vertices.shape[1:] != (3,) or not np.isfinite(mesh.vertices).all():
        raise FileError(f"the mesh {path} has vertices that are not three finite numbers")
    if ((mesh.triangles < 0) | (mesh.triangles >= starts[-1])).any():
        raise FileError(f"the mesh {path} has triangles whose vertices are missing")
    return mesh
