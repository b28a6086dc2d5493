"""Cut the surface of a convex shape into small patches."""

import itertools
import math

import numpy as np

from surefoot.checks import Floats, Integers

MAX_PATCHES = 2000  # about; a larger shape gets larger patches
_WIDEST_ARC = 0.5  # rad, of a patch on a round shape


def patches(
    kind: str, size: Floats, vertices: Floats, triangles: Integers, width: float
) -> tuple[Floats, Floats]:
    """The patches' centres, and their areas times their outward normals.

    Both are in units of the shape's half-extents. A patch is about `width` m wide, or narrower
    where the shape curves. Only a hull has `vertices` and `triangles`.
    """
    radius, rest = size[0], size[1]
    half = {
        "sphere": [radius] * 3,
        "capsule": [radius, radius, radius + rest],
        "cylinder": [radius, radius, rest],
    }.get(kind, size)
    half = np.maximum(half, 1e-9)
    cofactors = half.prod() / half
    width = max(width, math.sqrt(8 * cofactors.sum() / MAX_PATCHES))
    if kind == "box":
        return _of_box(half, width)
    if kind == "hull":
        centres, areas = _of_triangles(vertices * half, triangles, width)
    elif kind == "ellipsoid":
        width /= half.max()  # on the unit sphere
        return _revolved(_capsule_outline(1.0, 0.0, width), width)
    else:
        outline = _cylinder_outline if kind == "cylinder" else _capsule_outline
        half_length = half[2] - radius * (kind != "cylinder")
        centres, areas = _revolved(outline(radius, half_length, width), width)
    return centres / half, areas / cofactors


def _middles(length: float, width: float) -> Floats:
    """Cut a `length` into two or more pieces of at most `width`; give their middles in [0, 1]."""
    count = max(2, math.ceil(length / width - 1e-9))
    return (np.arange(count) + 0.5) / count


def _of_box(half: Floats, width: float) -> tuple[Floats, Floats]:
    centres, areas = [], []
    for axis, side in itertools.product(range(3), (-1.0, 1.0)):
        spans = [[side] if k == axis else 2 * _middles(2 * half[k], width) - 1 for k in range(3)]
        centres.append(own := np.array([*itertools.product(*spans)]))
        areas.append(np.tile(4 * side / len(own) * np.eye(3)[axis], (len(own), 1)))
    return np.concatenate(centres), np.concatenate(areas)


# An outline has a row for each ring: its radius and height, its normal's radial and axial parts,
# and its area.
def _tube_outline(radius: float, half: float, width: float) -> Floats:
    heights = half * (2 * _middles(2 * half, width) - 1) if half else np.zeros(0)
    return np.reshape(
        [[radius, z, 1, 0, 4 * np.pi * radius * half / len(heights)] for z in heights], (-1, 5)
    )


def _cylinder_outline(radius: float, half: float, width: float) -> Floats:
    radii = radius * _middles(radius, width)
    area = 2 * np.pi * radius / len(radii)
    caps = [[r, side * half, 0, side, area * r] for side in (-1, 1) for r in radii]
    return np.asarray(np.r_[_tube_outline(radius, half, width), caps])


def _capsule_outline(radius: float, half: float, width: float) -> Floats:
    """The rings of a capsule or a sphere, which has a patch on each pole."""
    count = 2 * math.ceil(np.pi / 2 / min(_WIDEST_ARC, width / radius)) + 1
    angles = np.linspace(0, np.pi, count + 1)
    borders = np.clip(np.r_[angles - angles[1] / 2, np.pi], 0, np.pi)
    radial, axial = np.sin(angles), np.cos(angles)
    areas = -2 * np.pi * radius**2 * np.diff(np.cos(borders))
    ends = np.c_[radius * radial, radius * axial + half * np.sign(axial), radial, axial, areas]
    return np.asarray(np.r_[_tube_outline(radius, half, width), ends])


def _revolved(outline: Floats, width: float) -> tuple[Floats, Floats]:
    width = min(width, _WIDEST_ARC * outline[:, 0].max())
    centres, areas = [], []
    for radius, height, radial, axial, area in outline:
        count = 2 * math.ceil(np.pi * radius / width - 1e-6) or 1
        angles = 2 * np.pi * np.arange(count) / count
        x, y, z = np.cos(angles), np.sin(angles), np.ones(count)
        centres.append(np.c_[radius * x, radius * y, height * z])
        areas.append(area / count * np.c_[radial * x, radial * y, axial * z])
    return np.concatenate(centres), np.concatenate(areas)


def _of_triangles(points: Floats, triangles: Integers, width: float) -> tuple[Floats, Floats]:
    """Cut triangles finely, and join the pieces that share a cube of space and a direction."""
    centres, areas = [np.zeros((0, 3))], [np.zeros((0, 3))]
    for a, b, c in points[triangles]:
        count = math.ceil(3 * np.linalg.norm([b - a, c - b, a - c], axis=1).max() / width) or 1
        i, j = np.indices((count, count)).reshape(2, -1)
        shares = np.c_[i + 1 / 3, j + 1 / 3] / count
        shares = np.where((i + j < count)[:, None], shares, 1 - shares)
        centres.append(a + shares[:, :1] * (b - a) + shares[:, 1:] * (c - a))
        areas.append(np.tile(np.cross(b - a, c - a) / (2 * count**2), (count**2, 1)))
    centre, area = np.concatenate(centres), np.concatenate(areas)
    size = np.linalg.norm(area, axis=1)
    centre, area, size = centre[size > 0], area[size > 0], size[size > 0, None]
    keys = np.c_[np.floor(centre / width), np.round(area / size / _WIDEST_ARC)].astype(np.int64)
    kinds, owners = np.unique(keys, axis=0, return_inverse=True)
    sums = np.zeros((len(kinds), 7))
    np.add.at(sums, owners.reshape(-1), np.c_[size * centre, area, size])
    return sums[:, :3] / sums[:, 6:], sums[:, 3:6]
