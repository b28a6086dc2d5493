"""Make MJCF's builtin meshes. One that has no triangles stands for its points' convex hull."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.geometry.meshes import Mesh
from surefoot.geometry.pose import normalised

_MAX_POINTS = 250_000
_NO_TRIANGLES = np.zeros((0, 3), np.int64)


class _Range(NamedTuple):
    name: str
    least: float
    most: float = math.inf
    is_whole: bool = False


def _count(name: str, least: int, most: float = _MAX_POINTS) -> _Range:
    return _Range(name, least, most, is_whole=True)


def builtin_mesh(asset: Attributes) -> Mesh:
    kind, given = asset.choice("builtin", _BUILTINS), asset.array("params").tolist()
    make, ranges = _BUILTINS[kind]
    given += [3] * (ranges[-1] is _DIMENSION and len(given) == len(ranges) - 1)
    if len(given) != len(ranges):
        raise asset.error(f"a builtin {kind} takes the params {', '.join(x.name for x in ranges)}")
    for k, (name, least, most, is_whole) in enumerate(ranges):
        given[k] = int(given[k]) if is_whole else given[k]
        if not least <= given[k] <= most:
            raise asset.error(f"its {name} must be from {least:g} to {most:g}, not {given[k]:g}")
    counts = [x for x, each in zip(given, ranges, strict=True) if each.most == _MAX_POINTS]
    if math.prod(counts) ** (2 if kind.startswith("super") else 1) > _MAX_POINTS:
        raise asset.error(f"a builtin mesh may have at most {_MAX_POINTS:,} points")
    vertices, triangles = make(*given)
    # MuJoCo holds float32. Rounding also hides how machines differ in their sines and powers.
    return Mesh(vertices.astype(np.float32).astype(np.float64), triangles)


def inertia_mode(asset: Attributes, asked: str) -> str:
    """A mesh's `inertia` mode. A builtin that encloses no volume counts as a shell."""
    kind = asset.text("builtin", "").strip()
    is_open = kind in ("square", "disc") or asset.array("params")[6:].tolist() == [2]
    return "shell" if kind == "plate" or (kind and is_open and asked == "legacy") else asked


def _lattice(*axes: Floats) -> Floats:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)


def _cells(points: Floats, is_crossed: bool | Integers = False) -> Floats:
    """The triangles of a grid of points (rows, columns, 3), anticlockwise from row to column.

    A cell is cut along the diagonal from its first corner, or if it `is_crossed` the other.
    """
    a, b, c, d = points[:-1, :-1], points[1:, :-1], points[1:, 1:], points[:-1, 1:]
    plain, crossed = (np.stack(x, axis=2) for x in ((a, b, c, a, c, d), (a, b, d, b, c, d)))
    return np.where(np.asarray(is_crossed)[..., None, None], crossed, plain).reshape(-1, 3, 3)


def _joined(corners: Floats) -> Mesh:
    """Weld triangles (n, 3, 3) into a mesh, and drop those with a repeated corner."""
    vertices, numbers = np.unique(corners.reshape(-1, 3) + 0.0, axis=0, return_inverse=True)
    triangles = numbers.reshape(-1, 3)
    return Mesh(vertices, triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)])


def _quartered(corners: Floats) -> Floats:
    """Split each triangle into four, with the new corners on the unit sphere."""
    a, b, c = corners.transpose(1, 0, 2)
    ab, bc, ca = normalised(a + b), normalised(b + c), normalised(c + a)
    return np.stack([a, ab, ca, b, bc, ab, c, ca, bc, ab, bc, ca], axis=1).reshape(-1, 3, 3)


def _sphere(subdivisions: int) -> Mesh:
    golden = (1 + math.sqrt(5)) / 2
    rectangle = np.array([(x, y * golden, 0) for x in (-1, 1) for y in (-1, 1)])
    points = np.concatenate([np.roll(rectangle, k, axis=1) for k in range(3)])
    trios = np.array([*itertools.permutations(points, 3)])
    is_face = np.isclose(np.linalg.norm(trios - np.roll(trios, 1, axis=1), axis=2), 2).all(axis=1)
    faces = trios[is_face & (np.linalg.det(trios) > 0)]
    order = faces @ [100, 10, 1]  # each face is there three times, once from each corner
    corners = normalised(faces[order.argmin(axis=1) == 0])
    for _ in range(subdivisions):
        corners = _quartered(corners)
    return _joined(corners)


def _hemisphere(resolution: int) -> Mesh:
    """Four faces of an octahedron, subdivided and projected onto the sphere, and a flat base."""
    rows = resolution + 1
    steps = np.array([(i, j, rows - i - j) for i in range(rows) for j in range(rows - i)])
    x, y, z = np.eye(3)
    upright = np.stack([steps, steps + x - z, steps + y - z], axis=1)
    between = np.stack([steps + x - z, steps + x + y - 2 * z, steps + y - z], axis=1)
    base = (upright[steps[:, 2] == 1] * [[0], [1], [1]])[:, ::-1]
    quarters = [normalised(np.concatenate([upright, between[steps[:, 2] > 1], base]))]
    for _ in range(3):
        quarters.append(quarters[-1][..., [1, 0, 2]] * [-1, 1, 1])
    return _joined(np.concatenate(quarters))


def _cone(sides: int, radius: float) -> Mesh:
    ring = _circle(2 * np.pi * np.arange(sides) / sides, 1)
    ends = np.c_[ring, -np.ones(sides)], np.c_[radius * ring, np.ones(sides)]
    return Mesh(np.unique(np.concatenate(ends) + 0.0, axis=0), _NO_TRIANGLES)


def _circle(angles: Floats, exponent: float) -> Floats:
    """Points of a superellipse, (n, 2)."""
    points = np.c_[np.cos(angles), np.sin(angles)]
    return np.asarray(np.copysign(np.abs(points) ** exponent, points))


def _revolved(ring: Floats, profile: Floats, is_crossed: bool) -> Mesh:
    """Sweep a `profile` of radii and heights round a `ring` of points in the plane."""
    ring = np.r_[ring, ring[:1]]
    heights = np.broadcast_to(profile[:, 1:], (len(ring), len(profile), 1))
    points = np.concatenate([ring[:, None] * profile[:, :1], heights], axis=2)
    return _joined(_cells(points, is_crossed))


def _supersphere(count: int, east: float, north: float) -> Mesh:
    steps = np.arange(count)
    profile = np.r_[[(0, -1)], _circle(-np.pi / 2 + steps[1:] * np.pi / count, north), [(0, 1)]]
    return _revolved(_circle(-np.pi + steps * 2 * np.pi / count, east), profile, is_crossed=True)


def _supertorus(count: int, radius: float, minor: float, major: float) -> Mesh:
    angles = 2 * np.pi * np.arange(count) / count
    profile = radius * _circle(angles, minor) + [1, 0]
    return _revolved(_circle(angles, major), np.r_[profile, profile[:1]], is_crossed=False)


def _middles(count: int, fovea: float = 0.0) -> Floats:
    """The centres of `count` bins from −1 to 1. A fovea narrows those near 0."""
    edges = np.linspace(-1, 1, count + 1)
    edges = fovea * edges**5 + (1 - fovea) * edges
    return np.asarray(edges[1:] + edges[:-1]) / 2


def _wedge(columns: int, rows: int, width: float, height: float, fovea: float) -> Mesh:
    angles = np.radians(_lattice(width * _middles(columns, fovea), height * _middles(rows, fovea)))
    across, up = angles.reshape(-1, 2).T
    points = np.c_[np.cos(up) * np.sin(across), np.sin(up), -np.cos(up) * np.cos(across)]
    return Mesh(points, _NO_TRIANGLES)


def _plate(columns: int, rows: int) -> Mesh:
    points = _lattice(_middles(columns), _middles(rows), np.array([-1.0]))
    return _joined(_cells(points[:, :, 0], is_crossed=True))


def _rounded(points: Floats) -> Floats:
    """Map each square about the z axis to a circle."""
    flat = points[..., :2]
    return np.concatenate(
        [normalised(flat) * np.abs(flat).max(axis=-1)[..., None], points[..., 2:]], -1
    )


def _grid(kind: str, *params: float) -> Mesh:
    counts, dimension = np.array(params[:3], np.int64), params[6] if params[6:] else 2
    half = np.multiply(params[3:6], counts - 1) / 2
    points = _lattice(*((2 * np.arange(n) - (n - 1)) / max(n - 1, 1) for n in counts))
    if kind in ("square", "disc") or (kind == "grid" and dimension == 2):
        sheet = points[:, :, 0] * [1, 1, 0]
        is_crossed = (sheet[:-1, :-1, 0] < 0) != (sheet[:-1, :-1, 1] < 0)
        corners = _cells(sheet, is_crossed & (kind == "disc"))
    else:
        sides = [_cells(points[:, :, 0].swapaxes(0, 1)), _cells(points[:, 0]), _cells(points[-1])]
        sides += [_cells(x.swapaxes(0, 1), True) for x in (points[:, -1], points[0])]
        corners = np.concatenate(sides + [_cells(points[:, :, -1])] * (dimension == 3))
    vertices, triangles = _joined(corners)
    if kind == "disc":  # MuJoCo applies its size twice
        vertices = vertices * half
    place = {"disc": _rounded, "cylinder": _rounded, "ellipsoid": normalised}.get(kind, np.asarray)
    return Mesh(place(vertices) * half, triangles if dimension == 2 else _NO_TRIANGLES)


def _grid_ranges(*least: int) -> list[_Range]:
    counts = [_count(f"count along {axis}", n) for axis, n in zip("xyz", least, strict=True)]
    return [*counts, *(_Range(f"spacing along {axis}", 0) for axis in "xyz")]


_DIMENSION, _FINE, _POSITIVE = _count("dimension", 2, 3), _count("resolution", 3), 1e-9
_SHEET = [_count("columns", 1), _count("rows", 1)]
_BUILTINS: dict[str, tuple[Callable[..., Mesh], list[_Range]]] = {
    "sphere": (_sphere, [_count("subdivision", 0, 4)]),
    "hemisphere": (_hemisphere, [_count("resolution", 0, 10)]),
    "cone": (_cone, [_count("sides", 3), _Range("radius", 0, 1)]),
    "supersphere": (_supersphere, [_FINE, _Range("e", 0), _Range("n", 0)]),
    "supertorus": (
        _supertorus,
        [_FINE, _Range("radius", _POSITIVE, 1), _Range("s", _POSITIVE), _Range("t", _POSITIVE)],
    ),
    "wedge": (
        _wedge,
        [
            *_SHEET,
            _Range("width", _POSITIVE, 180),
            _Range("height", _POSITIVE, 90),
            _Range("gamma", 0, 1),
        ],
    ),
    "plate": (_plate, _SHEET),
    "grid": (partial(_grid, "grid"), [*_grid_ranges(2, 2, 1), _DIMENSION]),
    **{kind: (partial(_grid, kind), _grid_ranges(2, 2, 1)) for kind in ("square", "disc")},
    **{
        kind: (partial(_grid, kind), [*_grid_ranges(2, 2, 2), _DIMENSION])
        for kind in ("box", "cylinder", "ellipsoid")
    },
}
