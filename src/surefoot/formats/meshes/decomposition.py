"""Cut a mesh into convex pieces with CoACD, and keep them on disk, because that takes minutes."""

import hashlib
import importlib.metadata
import pickle
import subprocess
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.errors import ArgumentError, FileError, SurefootError, SurefootWarning, missing_extra
from surefoot.files import VERSIONS, cache_folder, reading_archive, save_archive
from surefoot.formats.meshes.reading import read_mesh
from surefoot.geometry.meshes import Mesh
from surefoot.geometry.shapes import MAX_TRIANGLES
from surefoot.geometry.vectors import has_area

DEFAULT_THRESHOLD = 0.05  # CoACD's own
# In a process of its own CoACD cannot print, ignore Ctrl-C or take the caller down with it.
_SCRIPT = """
import os, pickle, sys
answer = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
sys.path[:], vertices, triangles, threshold = pickle.load(sys.stdin.buffer)
import coacd
coacd.set_log_level("error")
pieces = coacd.run_coacd(coacd.Mesh(vertices, triangles), threshold=threshold, seed=0)
with answer:
    pickle.dump([vertices for vertices, _ in pieces], answer)
"""


def concavity_threshold(decompose: object) -> float | None:
    """CoACD's threshold for the option `decompose`, or None for no decomposition."""
    if isinstance(decompose, bool | np.bool):
        return DEFAULT_THRESHOLD if decompose else None
    if not isinstance(decompose, int | float | np.integer | np.floating) or not (
        0.01 <= decompose <= 1
    ):
        raise ArgumentError(
            "decompose must be True, False or a concavity threshold from 0.01 to 1, "
            f"not {decompose!r}"
        )
    return float(decompose)


def read_pieces(path: Path, threshold: float | None, *, first_object: bool = False) -> list[Floats]:
    """The points of each convex piece of a mesh file. They stay convex under any scale."""
    mesh = read_mesh(path, first_object=first_object)
    if threshold is None:
        return [mesh.vertices]
    if not len(mesh.triangles):
        raise FileError(f"the mesh {path} has no triangles, so it cannot be decomposed")
    return convex_pieces(mesh, threshold, str(path))


def convex_pieces(mesh: Mesh, threshold: float, name: str) -> list[Floats]:
    """The points of each convex piece, from the cache if it has them. `name` is for errors."""
    mesh = mesh.welded()  # STL repeats each vertex, which CoACD would take for holes
    if mesh.is_convex():
        return [mesh.vertices]
    entry = cache_folder() / f"{_key(mesh, threshold)}.pieces"
    if (pieces := _read(entry)) is None:
        pieces = _run_coacd(name, mesh, threshold)
        _write(entry, pieces)
    return pieces


class Piece(NamedTuple):
    """A hull's points, or a concave mesh."""

    vertices: Floats
    triangles: Integers | None = None

    @property
    def type(self) -> str:
        return "hull" if self.triangles is None else "mesh"


def is_concave(mesh: Mesh) -> bool:
    """Whether its hull would be another shape. A flat mesh counts, and bare points do not."""
    return len(has_area(mesh.vertices[mesh.triangles])) > 0 and not mesh.is_convex(if_flat=False)


def read_collision_mesh(path: Path, threshold: float | None, convex: bool) -> list[Piece]:
    """Unless hulls are asked for, a concave mesh keeps its triangles, in case it is static."""
    if convex or threshold is not None:
        return list(map(Piece, read_pieces(path, threshold)))
    mesh = read_mesh(path)
    if not is_concave(mesh):
        return [Piece(mesh.vertices)]
    if len(mesh.triangles) > MAX_TRIANGLES:
        raise FileError(
            f"the mesh {path} has more than {MAX_TRIANGLES:,} triangles; simplify it, or take "
            "its hull with convex=True"
        )
    return [Piece(*mesh)]


def describe_pieces(pieces: Sequence[Floats | Piece]) -> str:
    if isinstance(pieces[0], Piece) and pieces[0].type == "mesh":
        return "collides as its convex hull if it can move, and else as its own triangles"
    count = len(pieces)
    return "collides as " + ("its convex hull" if count == 1 else f"{count} convex pieces")


def _key(mesh: Mesh, threshold: float) -> str:
    try:
        version = importlib.metadata.version("coacd")
    except importlib.metadata.PackageNotFoundError:
        raise SurefootError(missing_extra("decompose", "coacd", "decompose")) from None
    settings = repr((VERSIONS["pieces"], version, threshold, len(mesh.vertices))).encode()
    return hashlib.sha256(settings + mesh.vertices.tobytes() + mesh.triangles.tobytes()).hexdigest()


def _run_coacd(name: str, mesh: Mesh, threshold: float) -> list[Floats]:
    question = pickle.dumps((sys.path, *mesh, threshold))
    command = [sys.executable, "-P", "-c", _SCRIPT]
    result = subprocess.run(command, input=question, capture_output=True, check=False)
    pieces: list[Floats] = [] if result.returncode else pickle.loads(result.stdout)
    if not pieces or not all(len(piece) and np.isfinite(piece).all() for piece in pieces):
        said = result.stderr.decode(errors="replace").strip().splitlines()
        cause = said[-1].strip() if said else f"it gave no pieces (exit status {result.returncode})"
        raise FileError(f"CoACD cannot decompose the mesh {name}: {cause}")
    return pieces


def _read(entry: Path) -> list[Floats] | None:
    with suppress(FileError), reading_archive(entry, "pieces") as (header, arrays):
        if header["name"] == entry.name:
            return np.split(arrays["vertices"], arrays["starts"])
    return None


def _write(entry: Path, pieces: list[Floats]) -> None:
    starts = np.cumsum([len(piece) for piece in pieces])[:-1]
    arrays = {"vertices": np.concatenate(pieces), "starts": starts}
    try:
        entry.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        save_archive(entry, "pieces", {"name": entry.name}, arrays)
    except (OSError, FileError) as error:
        warnings.warn(
            f"cannot keep convex pieces in {entry.parent} ({error}), so each load will decompose "
            "the mesh again; set SUREFOOT_CACHE_DIR to a folder that can be written",
            SurefootWarning,
            stacklevel=1,
        )
