"""The points and elements that a `<flexcomp>` makes, numbered as in MuJoCo."""

import itertools

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.formats.mjcf.elements.assets.meshes import MeshAsset
from surefoot.formats.mjcf.elements.geoms import Geoms
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.names import UnsupportedError
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry.pose import ORIGIN, normalised
from surefoot.model.builder.deformable.checks import MAX_VERTICES

_SHELLS = "box", "cylinder", "ellipsoid"
_TYPES = "grid", "square", "disc", "circle", *_SHELLS, "mesh", "gmsh", "direct"
# The corners of a grid's cell are numbered by their bits, with the last axis in the lowest.
_CELLS = {
    1: [[0, 1]],
    2: [[0, 2, 3], [0, 3, 1]],
    3: [[0, 2, 4, 3], [0, 4, 1, 3], [4, 2, 6, 3], [4, 6, 7, 3], [4, 5, 1, 3], [4, 7, 5, 3]],
}
_OTHER_DIAGONAL = [[0, 2, 1], [2, 3, 1]]


def generated(reading: Reading, geoms: Geoms, flex: Attributes) -> tuple[Floats, Integers]:
    """The points, in the `<flexcomp>`'s own frame, and the elements."""
    kind, dim = flex.choice("type", _TYPES, "mesh" if flex.has("mesh") else "grid"), dimension(flex)
    if kind == "gmsh":
        raise UnsupportedError("type 'gmsh' is not supported")
    if kind == "direct":
        points, elements = rows_of(flex, "point", 3), indices_of(flex, "element", dim + 1)
    elif kind == "mesh":
        points, elements = _of_mesh(reading, geoms, flex, dim)
    else:
        counts, spacing = grid_counts(flex), flex.numbers("spacing", 3, (0.02,) * 3)
        if kind in _SHELLS and dim == 1:
            raise flex.error(f"a {kind} needs dim 2 or 3")
        if kind == "circle":
            count = counts[0] - 1
            angles = 2 * np.pi * np.arange(count) / count
            radius = spacing[0] / (2 * np.sin(np.pi / max(count, 2)))
            points = radius * np.c_[np.cos(angles), np.sin(angles), np.zeros(count)]
            elements = (np.arange(count)[:, None] + [0, 1]) % count
        elif kind in _SHELLS:
            points, elements = _shell(kind, counts, dim)
            points *= spacing * (counts - 1) / 2
        else:
            axes = dim if kind == "grid" else 2
            points, elements = _grid(counts[:axes], spacing, kind == "disc")
    return points * flex.numbers("scale", 3, (1, 1, 1)), elements


def dimension(flex: Attributes) -> int:
    return int(flex.choice("dim", ("1", "2", "3"), "2"))


def rows_of(flex: Attributes, name: str, width: int) -> Floats:
    flex.text(name)  # raises if it is missing
    if len(values := flex.array(name)) % width:
        raise flex.error(f"{name} needs a multiple of {width} numbers, and has {len(values)}")
    return values.reshape(-1, width)


def indices_of(flex: Attributes, name: str, width: int) -> Integers:
    if ((rows := rows_of(flex, name, width)) % 1).any():
        raise flex.error(f"{name} must be whole numbers")
    return rows.astype(np.int64)


def grid_counts(flex: Attributes) -> Integers:
    counts = flex.numbers("count", 3, (10, 10, 10))
    dim = 1 if flex.text("type", "") == "circle" else dimension(flex)
    if flex.text("type", "") in _SHELLS:
        dim, total = 3, 2 * (counts * np.roll(counts, 1)).sum()
    else:
        total = counts[:dim].prod()
    if (counts % 1).any() or (counts[:dim] < 2).any() or total > MAX_VERTICES:
        wanted = f"{dim} whole numbers of at least 2, for at most {MAX_VERTICES:,} points"
        raise flex.error(f"count must start with {wanted}, not {flex.text('count', '')!r}")
    return counts.astype(np.int64)


def _cells(numbers: Integers) -> Integers:
    """The indices of each cell's corners, from a grid of the points' indices."""
    corners = itertools.product((np.s_[:-1], np.s_[1:]), repeat=numbers.ndim)
    return np.stack([numbers[corner].ravel() for corner in corners], axis=1)


def _grid(counts: Integers, spacing: Floats, is_disc: bool) -> tuple[Floats, Integers]:
    dim = len(counts)
    places = np.indices(counts.tolist()).reshape(dim, -1).T - (counts - 1) / 2
    points = np.pad(places * spacing[:dim], ((0, 0), (0, 3 - dim)))
    cells = _cells(np.arange(len(points)).reshape(counts))
    elements = cells[:, _CELLS[dim]]
    if is_disc:  # its diagonals point at the middle
        points = normalised(points) * np.abs(points).max(axis=1, keepdims=True)
        points[:, :2] *= spacing[:2] * (counts - 1) / 2  # as MuJoCo does, which squares its size
        is_low = counts // 2 > np.indices((counts - 1).tolist()).reshape(2, -1).T
        is_other = is_low[:, 0] != is_low[:, 1]
        elements[is_other] = cells[is_other][:, _OTHER_DIAGONAL]
    return points, elements.reshape(-1, dim + 1)


def _shell(kind: str, counts: Integers, dim: int) -> tuple[Floats, Integers]:
    """A box, cylinder or ellipsoid within ±1.

    A solid's first point is its centre, and a surface has no lid.
    """
    x, y, z = map(range, counts)
    ends = [(0, count - 1) for count in counts]
    floors, walls = (ends[2], z[1:-1]) if dim == 3 else ((0,), z[1:])
    places = [(i, j, k) for k in floors for i in x for j in y]
    places += [(i, j, k) for j in ends[1] for i in x for k in walls]
    places += [(i, j, k) for i in ends[0] for j in y[1:-1] for k in walls]
    numbers = {place: row + (dim == 3) for row, place in enumerate(places)}
    faces = [[[(i, j, k) for j in y] for i in x] for k in floors]
    faces += [[[(i, j, k) for k in z] for i in x] for j in ends[1]]
    faces += [[[(i, j, k) for k in z] for j in y] for i in ends[0]]
    grids = [np.array([[numbers[place] for place in row] for row in face]) for face in faces]
    if dim == 2:  # two walls have the other diagonal
        grids[2:4] = [grid[::-1] for grid in grids[2:4]]
    triangles = np.concatenate([_cells(grid)[:, _CELLS[2]].reshape(-1, 3) for grid in grids])
    points = 2 * np.array(places) / (counts - 1) - 1
    if kind == "ellipsoid":
        points = normalised(points)
    elif kind == "cylinder":
        points[:, :2] = normalised(points[:, :2]) * np.abs(points[:, :2]).max(axis=1, keepdims=True)
    return (points, triangles) if dim == 2 else _fanned(np.zeros(3), points, triangles - 1)


def _fanned(centre: Floats, points: Floats, triangles: Integers) -> tuple[Floats, Integers]:
    """Make a tetrahedron of each triangle and the centre, which becomes point 0."""
    return np.r_[[centre], points], np.pad(triangles + 1, ((0, 0), (1, 0)))


def _of_mesh(reading: Reading, geoms: Geoms, flex: Attributes, dim: int) -> tuple[Floats, Integers]:
    if flex.has("mesh"):
        asset = geoms.mesh_of(flex)
    else:
        given = Attributes(flex.element.synthetic(flex.tag, {"file": flex.text("file")}))
        asset = MeshAsset(reading, given, geoms.meshes.search(given))
    if asset.is_missing:
        raise flex.error(f"cannot find the mesh {asset.attributes.text('file')!r}. {asset.search}")
    mesh = asset.surface
    if not flex.has("file") or not flex.text("file").lower().endswith(".obj"):
        mesh = mesh if len(mesh.welded().vertices) == len(mesh.vertices) else mesh.welded()
    if dim == 3:
        return _fanned(flex.numbers("origin", 3, ORIGIN), *mesh)
    return mesh
