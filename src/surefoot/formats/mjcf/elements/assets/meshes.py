"""Meshes: their points, their mass and their hulls. Each is read only if something needs it."""

from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import FileError
from surefoot.formats.finding import Search
from surefoot.formats.meshes.decomposition import concavity_threshold, describe_pieces, read_pieces
from surefoot.formats.meshes.reading import read_mesh
from surefoot.formats.mjcf.elements.assets.builtin_meshes import builtin_mesh, inertia_mode
from surefoot.formats.mjcf.elements.assets.lookup import describe_guess
from surefoot.formats.mjcf.parse.attributes import LARGEST, Attributes
from surefoot.formats.mjcf.parse.placement import unit
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry import solids
from surefoot.geometry.mass_properties import MassProperties, of_mesh
from surefoot.geometry.meshes import Mesh
from surefoot.geometry.pose import ORIGIN, UNTURNED, Pose

_INERTIA_MODES = ("legacy", "exact", "convex", "shell")


class MeshAsset:
    def __init__(self, reading: Reading, attributes: Attributes, search: Search | None) -> None:
        """`search` is for its file, if it has one."""
        self._reading, self.attributes, self.search = reading, attributes, search
        self._path, self._is_guess = search.find() if search else (None, False)
        self.is_missing = bool(search) and self._path is None
        is_builtin = attributes.has("builtin")
        if is_builtin and (search or attributes.has("vertex")):
            raise attributes.error("a builtin mesh can have no file and no vertices")
        self.is_generated = not (search or is_builtin or attributes.has("vertex"))  # by a plugin
        if self._path and self._is_guess:
            reading.note("assumed", attributes.element, describe_guess(attributes, self._path))
        self._max_corners = attributes.whole("maxhullvert", -1)
        if self._max_corners != -1 and self._max_corners < 4:
            raise attributes.error("maxhullvert must be -1, or at least 4")
        usual = reading.settings.of(attributes.element).mesh_inertia
        self._mode = inertia_mode(attributes, attributes.choice("inertia", _INERTIA_MODES, usual))
        self._scale = attributes.numbers("scale", 3, (1, 1, 1))
        rotation = unit(attributes, "refquat", attributes.numbers("refquat", 4, UNTURNED))
        self._reference = Pose(attributes.numbers("refpos", 3, ORIGIN), rotation)
        attributes.skip("face")
        if self.is_generated and not attributes.element.children:
            raise attributes.error("needs a file or vertices")

    @cached_property
    def mass_properties(self) -> MassProperties:
        """Its mass and inertia at a density of 1."""
        mesh, mode = self.surface, self._mode
        if mode == "convex" or not len(mesh.triangles):
            mesh = self._hull(self._hull_points)
        return of_mesh(mesh.vertices[mesh.triangles], "exact" if mode == "convex" else mode)

    @cached_property
    def corners(self) -> Floats:
        """The vertices of its convex hull."""
        return self._hull(self._hull_points).vertices

    @cached_property
    def pieces(self) -> list[Floats]:
        """The corners of each hull that collides in its place."""
        threshold = concavity_threshold(self._reading.options.decompose)
        if threshold is None or self._path is None or self._is_msh:
            pieces = [self._hull_points]
        else:
            path = self._physical_path
            with self.attributes.in_errors(FileError):
                pieces = list(map(self._placed, read_pieces(path, threshold, first_object=True)))
        if len(pieces) > 1 or threshold is not None:
            self._reading.note("assumed", self.attributes.element, describe_pieces(pieces))
        return [self._hull(piece).vertices for piece in pieces]

    @property
    def skin(self) -> Mesh:
        """What is drawn: its own triangles, or else its hull's."""
        return self.surface if len(self.surface.triangles) else self._hull(self._hull_points)

    def as_visual(self) -> tuple[Path, Floats, Pose] | None:
        """The file, scale and pose that draw it as `_placed` puts it, or None if none can."""
        undo, scale = self._reference.inverse, np.diag(self._scale)
        commutes = np.array_equal(undo.matrix @ scale, scale @ undo.matrix)
        if not self._path or self._is_msh or not commutes:
            return None
        return self._path, self._scale, Pose(self._scale * undo.position, undo.rotation)

    @property
    def _is_msh(self) -> bool:
        return self._path is not None and self._path.suffix.lower() == ".msh"

    @cached_property
    def _physical_path(self) -> Path:
        """Its file, for a mass or a shape. A guessed file then counts as a repair."""
        assert self._path
        if self._is_guess:
            self._reading.repair(
                self.attributes.element, describe_guess(self.attributes, self._path)
            )
        return self._path

    @cached_property
    def surface(self) -> Mesh:
        vertices, triangles = self._as_written
        is_mirrored = np.sign(self._scale).prod() < 0
        return Mesh(self._placed(vertices), triangles[:, ::-1] if is_mirrored else triangles)

    @cached_property
    def _hull_points(self) -> Floats:
        """The points of its hull. `maxhullvert` stops Qhull early, before scaling, as in MuJoCo."""
        points = self._as_written.vertices
        if self._max_corners > 0:
            from scipy.spatial import ConvexHull, QhullError

            options = f"Qt Q9 TA{self._max_corners - 4}"
            with suppress(QhullError):  # a flat mesh keeps its outline
                rounded = points.astype(np.float32)  # as MuJoCo holds them, which settles ties
                points = points[ConvexHull(rounded, qhull_options=options).vertices]
        return self._placed(points)

    @cached_property
    def _as_written(self) -> Mesh:
        path = self._path and self._physical_path
        read = _read_msh if self._is_msh else partial(read_mesh, first_object=True)
        with self.attributes.in_errors(FileError):
            mesh = path and read(path)
        vertices, triangles = mesh or self._inline()
        if not len(vertices) or not (np.abs(vertices) <= LARGEST).all():
            raise self.attributes.error(f"needs vertices, and none beyond {LARGEST:g}")
        if ((triangles < 0) | (triangles >= len(vertices))).any():
            raise self.attributes.error("has faces whose vertices are missing")
        return Mesh(vertices, triangles)

    def _inline(self) -> Mesh:
        if self.attributes.has("builtin"):
            return builtin_mesh(self.attributes)
        vertices, faces = map(self.attributes.array, ("vertex", "face"))
        if len(vertices) % 3 or len(faces) % 3 or (faces % 1).any():
            raise self.attributes.error("vertex and face must come in threes, and face be whole")
        return Mesh(vertices.reshape(-1, 3), faces.astype(np.int64).reshape(-1, 3))

    def _placed(self, vertices: Floats) -> Floats:
        """Apply the asset's `refpos`, `refquat` and `scale`."""
        moved = (vertices - self._reference.position) @ self._reference.matrix
        return np.asarray(moved * self._scale)

    def _hull(self, points: Floats) -> Mesh:
        from scipy.spatial import QhullError  # slow to import, and few models need it

        try:
            corners = solids.hull_corners(points)
            return Mesh(corners, solids.hull_triangles(corners))
        except QhullError as error:
            cause = str(error).strip().splitlines()[0]
            raise self.attributes.error(f"has no convex hull: {cause}") from None


def _read_msh(path: Path) -> Mesh:
    """Four counts, then the vertices, normals, texture coordinates and faces, at 4 bytes each."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
    counts = np.frombuffer(content[:16].ljust(16, b"\0"), "<u4").astype(np.int64)
    if len(content) != 16 + counts @ [12, 12, 8, 12]:
        raise FileError(f"the mesh {path} is not as long as its header says")
    vertices = np.frombuffer(content, "<f4", 3 * counts[0], 16)
    if not np.isfinite(vertices).all():
        raise FileError(f"the mesh {path} has vertices that are not finite")
    faces = np.frombuffer(content[len(content) - 12 * counts[3] :], "<i4")
    return Mesh(vertices.astype(np.float64).reshape(-1, 3), faces.astype(np.int64).reshape(-1, 3))
