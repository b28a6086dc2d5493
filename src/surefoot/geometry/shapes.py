"""Turn what a user gives for a shape into its size, and its points in units of that size."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.checks import Floats, Integers
from surefoot.errors import ArgumentError
from surefoot.geometry import solids
from surefoot.geometry.vectors import has_area

MAX_HEIGHTS = 16_000_000  # kernels number them with floats, which count to 2²⁴
MAX_TRIANGLES = 2_000_000  # in all meshes, so that floats can number their edges and corners too


@dataclass(frozen=True)
class Geometry:
    size: Floats
    centre: Floats = field(default_factory=lambda: np.zeros(3))  # in the frame that was given
    vertices: Floats = field(default_factory=lambda: np.zeros((0, 3)))
    triangles: Integers = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    heights: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    # The corners of a mesh's triangles, or of those that rays meet in the place of a hull.
    mesh: Floats = field(default_factory=lambda: np.zeros((0, 3, 3)))

    def with_mesh(self, corners: Floats) -> "Geometry":
        """Attach triangles, whose `corners` are in the frame of the hull's given vertices."""
        mesh = (corners - self.centre) / np.where(self.size > 0, self.size, 1)
        return replace(self, mesh=mesh)


def geometry(
    subject: str,
    kind: str,
    size: ArrayLike,
    vertices: ArrayLike | None,
    heights: ArrayLike | None,
    triangles: ArrayLike | None = None,
) -> Geometry:
    """Check a shape's arguments and make its geometry. A mesh's includes its hull."""
    has_points = kind in ("hull", "mesh")
    if (vertices is not None) != has_points or (has_points and checks.numbers("size", size).size):
        what = "mesh" if kind == "mesh" else "hull"
        raise ArgumentError(f"{subject}: a {what} takes vertices, and other shapes a size")
    if (triangles is not None) != (kind == "mesh"):
        raise ArgumentError(f"{subject}: a mesh needs triangles, and no other takes them")
    if (heights is not None) != (kind == "heightfield"):
        raise ArgumentError(f"{subject}: a heightfield needs heights, and no other takes them")
    if vertices is not None and triangles is not None:
        return _mesh(subject, vertices, triangles)
    if vertices is not None:
        return _hull(f"{subject}: vertices", vertices)
    if heights is not None:
        return _height_field(subject, size, heights)
    return Geometry(checked_size(subject, solids.SIZE_MEANINGS[kind], size))


def checked_size(subject: str, meanings: tuple[str, ...], value: ArrayLike) -> Floats:
    size = np.atleast_1d(checks.numbers(f"{subject}: size", value))
    if size.shape != (len(meanings),) or not (np.isfinite(size) & (size >= 0)).all():
        wanted = f"({', '.join(meanings)}), none negative" if meanings else "left out"
        raise ArgumentError(f"{subject}: size must be {wanted}, not {size.tolist()}")
    return np.append(size, np.zeros(3 - len(size)))


def _points(name: str, value: ArrayLike) -> Floats:
    points = checks.numbers(name, value).astype(np.float64)
    if points.ndim != 2 or points.shape[1] != 3 or not points.size:
        raise ArgumentError(f"{name} must have shape (count, 3), not {points.shape}")
    if not np.isfinite(points).all():
        raise ArgumentError(f"{name} must be finite")
    return points


def _mesh(subject: str, vertices: ArrayLike, triangles: ArrayLike) -> Geometry:
    points = _points(f"{subject}: vertices", vertices)
    rows = checks.numbers(name := f"{subject}: triangles", triangles, 3 * MAX_TRIANGLES)
    if rows.ndim != 2 or rows.shape[1] != 3:
        raise ArgumentError(f"{name} must have shape (count, 3), not {rows.shape}")
    corners = points[checks.indices(name, rows, len(points))]
    if not len(has_area(corners)):
        raise ArgumentError(f"{name} must not all be without area")
    return _hull(subject, points).with_mesh(corners)


def _hull(name: str, value: ArrayLike) -> Geometry:
    corners = solids.hull_corners(_points(name, value))
    low, high = corners.min(axis=0), corners.max(axis=0)
    centre, extents = (low + high) / 2, (high - low) / 2
    vertices = (corners - centre) / np.where(extents > 0, extents, 1)
    return Geometry(extents, centre, vertices, solids.hull_triangles(vertices))


def _height_field(subject: str, size: ArrayLike, value: ArrayLike) -> Geometry:
    extents = checked_size(subject, solids.SIZE_MEANINGS["heightfield"][:2], size)
    if not extents[:2].all():
        raise ArgumentError(f"{subject}: size must be positive, not {extents[:2].tolist()}")
    heights = height_grid(f"{subject}: heights", value)
    extents[2] = np.abs(heights).max()
    return Geometry(extents, heights=heights / (extents[2] or 1))


def height_grid(name: str, value: ArrayLike) -> Floats:
    heights = checks.numbers(name, value, MAX_HEIGHTS).astype(np.float64)
    if heights.ndim != 2 or min(heights.shape) < 2:
        raise ArgumentError(
            f"{name} must be a grid of at least 2 × 2 and at most {MAX_HEIGHTS:,} "
            f"numbers, not of shape {heights.shape}"
        )
    if not np.isfinite(heights).all():
        raise ArgumentError(f"{name} must be finite")
    return heights
