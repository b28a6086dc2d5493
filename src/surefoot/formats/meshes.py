"""Find mesh files without ROS, and read them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from surefoot.errors import FileError
from surefoot.model.checks import Floats, Integers


class Mesh(NamedTuple):
    vertices: Floats
    triangles: Integers


def places_to_look(reference: str, folder: Path, package_paths: Sequence[Path]) -> list[Path]:
    """Where the mesh may be that a robot file in `folder` refers to, likeliest first."""
    spellings = dict.fromkeys([reference, unquote(reference).replace("\\", "/")])
    places = (path for each in spellings for path in _places(each, folder, package_paths))
    return list(dict.fromkeys(places))


def _places(reference: str, folder: Path, package_paths: Sequence[Path]) -> Iterator[Path]:
    scheme, _, rest = reference.rpartition("://")
    if scheme not in ("package", "model"):
        yield folder / rest
        return
    package, _, inside = rest.partition("/")
    from_ros = os.environ.get("ROS_PACKAGE_PATH", "").split(os.pathsep)
    for root in (*package_paths, *map(Path, filter(None, from_ros))):
        yield root / inside if root.name == package else root / package / inside
    for above in (folder, *folder.parents):
        yield above / inside if above.name == package else above / package / inside
    # A package that was renamed or copied out of a larger one still has its meshes nearby.
    pieces = PurePosixPath(inside).parts
    for first in range(max(1, len(pieces) - 1)):
        yield from (base.joinpath(*pieces[first:]) for base in (folder, folder.parent))


def first_file(places: Sequence[Path]) -> Path | None:
    # os.path.isfile, unlike Path.is_file, takes a name that is too long for a missing file.
    return next(filter(os.path.isfile, places), None)


def read_mesh(path: Path) -> Mesh:
    """All that is in a mesh file, in metres if the file states its unit."""
    import trimesh  # slow to import, and few models need it

    try:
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
