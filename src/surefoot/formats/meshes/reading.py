"""Read mesh files with trimesh, and check that nothing was lost."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.checks import Integers
from surefoot.errors import FileError
from surefoot.formats.meshes.normalising import (
    check_gltf,
    normalised_dae,
    normalised_obj,
    normalised_stl,
)
from surefoot.geometry.meshes import Mesh
from surefoot.model.visuals import MAX_MESH_BYTES

_WEB_PAGE = re.compile(rb"(?is)(\xef\xbb\xbf)?\s*((<.*)?<(!doctype\s+)?html\b|404\W+not found)")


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


def read_parts(
    path: Path, *, first_object: bool = False, materials: bool = False, textured: bool = False
) -> list[Any]:
    """Like `read_mesh`, but return trimesh's own objects, with their transforms applied.

    `materials` reads their colours and textures, and `textured` an OBJ's texture coordinates.
    """
    try:
        return _load(path, first_object, materials, textured)
    except Exception as error:  # each of trimesh's readers fails in its own way
        cause = getattr(error, "strerror", None) or error
        raise FileError(f"cannot read the mesh {path}: {cause}") from error


def _load(path: Path, first_object: bool, materials: bool, textured: bool) -> list[Any]:
    import trimesh  # slow to import, and few models need it

    if path.stat().st_size > MAX_MESH_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_MESH_BYTES // 2**20} MiB")
    kind, content, expected = path.suffix.lower()[1:], path.read_bytes(), 0
    if b"version https://git-lfs" in content[:32]:
        raise ValueError("it is a Git LFS pointer, not the mesh itself; run `git lfs pull`")
    if _WEB_PAGE.match(content[:512]):
        raise ValueError("it is a web page, not a mesh; download the raw file again")
    if kind == "obj":
        content, expected = normalised_obj(content, first_object, textured)
    elif kind == "stl":
        content, expected = normalised_stl(content)
    elif kind == "dae":
        content, expected = normalised_dae(content, materials)
    elif kind in ("glb", "gltf"):
        check_gltf(content)
    scene = trimesh.load_scene(
        io.BytesIO(content),
        kind,
        trimesh.resolvers.FilePathResolver(str(path)),
        process=False,
        skip_materials=not materials,
        # It keeps the vertices that no face uses, but would close a texture's seams.
        maintain_order=first_object and not textured,
    )
    if kind == "dae" and scene.units:
        scene = scene.convert_units("meters")
    placed: list[Any] = scene.dump()
    parts = [part for part in placed if len(part.vertices)]
    _check(parts, expected)
    return parts


def _check(parts: list[Any], expected: int) -> None:
    if (found := sum(len(_triangles(part)) for part in parts)) < expected:
        raise ValueError(f"only {found:,} of its {expected:,} triangles could be read")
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
    """A part's faces, (n, 3). A point cloud or a path has none."""
    return np.asarray(getattr(part, "faces", ()), np.int64).reshape(-1, 3)
