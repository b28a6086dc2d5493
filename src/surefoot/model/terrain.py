"""`Terrain`, and makers of slopes, steps and rough ground. Lengths are in m and angles in rad."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError
from surefoot.geometry.shapes import MAX_HEIGHTS, height_grid
from surefoot.memory import require_memory

_ROUNDING = 1e-9  # relative: lengths that differ by less are meant to be equal


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Terrain:
    """Ground that is given by heights on a square grid, centred on the origin. It never changes.

    Two terrains of one size can be added with `+`.

    Args:
        heights: (along x, along y), in m: `heights[x, y]` at the grid's nodes, at least 2 × 2.
        cell: The side of a cell, in m.

    Attributes:
        heights: (along x, along y), in m, read-only.
        cell: The side of a cell, in m.
    """

    heights: Floats
    cell: float

    def __init__(self, heights: ArrayLike, cell: float) -> None:
        grid = height_grid("a terrain's heights", heights) + 0.0  # −0.0 becomes 0.0
        # An array over bytes cannot be made writable again.
        object.__setattr__(self, "heights", np.frombuffer(grid.tobytes()).reshape(grid.shape))
        object.__setattr__(self, "cell", checks.positive("cell", cell))

    @property
    def size(self) -> Floats:
        """(2,), in m: from border to border, along x and y."""
        return np.array([self.cell * (count - 1) for count in self.heights.shape])

    @cached_property
    def digest(self) -> str:
        """A SHA-256 hash of the cell and the heights."""
        layout = repr((self.cell, self.heights.shape)).encode()
        return hashlib.sha256(layout + self.heights.tobytes()).hexdigest()

    def height(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """Give the height of the simulator's triangles. Beyond the border it is the border's.

        Args:
            x: In m, of any shape.
            y: In m, of a shape that broadcasts with that.

        Returns:
            The heights in m, in the broadcast shape.
        """
        x, y = checks.numbers("x", x, math.inf), checks.numbers("y", y, math.inf)
        try:
            points = np.broadcast(x, y).size
        except ValueError:
            raise ArgumentError(f"x {x.shape} and y {y.shape} do not broadcast") from None
        require_memory(f"the heights at x {x.shape} and y {y.shape}", 8 * 16 * points)
        x, y = x.astype(float), y.astype(float)
        if not (np.isfinite(x).all() and np.isfinite(y).all()):
            raise ArgumentError("x and y must be finite")
        nx, ny = self.heights.shape
        return self._between_nodes(x / self.cell + (nx - 1) / 2, y / self.cell + (ny - 1) / 2)

    def __add__(self, other: Terrain) -> Terrain:
        """The exact sum, on the finer grid. That takes triangles that fit into one another."""
        if not isinstance(other, Terrain):
            return NotImplemented
        fine, coarse = sorted((self, other), key=lambda terrain: terrain.cell)
        if not np.allclose(fine.size, coarse.size, rtol=_ROUNDING, atol=0):
            raise ArgumentError(f"only terrains of one size can be added, not {self} and {other}")
        parts = _whole_cells("the larger cell of two terrains", coarse.cell, fine.cell)
        i, j = (np.arange(count) / parts for count in fine.heights.shape)
        return Terrain(fine.heights + coarse._between_nodes(i[:, None], j), fine.cell)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Terrain) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[Any, ...]:
        return Terrain, (self.heights, self.cell)

    def __repr__(self) -> str:
        (x, y), low, high = self.size, self.heights.min(), self.heights.max()
        return f"Terrain({x:.4g} × {y:.4g} m, cell {self.cell:.3g}, from {low:.3g} to {high:.3g})"

    def _between_nodes(self, x: Floats, y: Floats) -> Floats:
        """The height at (x, y), in cells. Each cell's diagonal joins (i, j) to (i + 1, j + 1)."""
        heights, (nx, ny) = self.heights, self.heights.shape
        x, y = np.clip(x, 0, nx - 1), np.clip(y, 0, ny - 1)
        i, j = np.minimum(x, nx - 2).astype(np.int64), np.minimum(y, ny - 2).astype(np.int64)
        u, v = x - i, y - j
        side = np.where(v > u, heights[i, j + 1], heights[i + 1, j])
        first, last = heights[i, j], heights[i + 1, j + 1]
        found: Floats = first + np.maximum(u, v) * (side - first) + np.minimum(u, v) * (last - side)
        return found


def slope(
    angle: float = 0.15, *, heading: float = 0.0, size: ArrayLike = 20.0, cell: float = 0.1
) -> Terrain:
    """Make a plane through the origin.

    Args:
        angle: How steeply it rises, in rad.
        heading: The direction in which it rises, in rad from +x towards +y.
        size: In m, from border to border: one number, or one each for x and y. It is a whole number
            of cells.
        cell: The side of a square cell, in m.

    Returns:
        The terrain.
    """
    angle, heading = checks.number("angle", angle), checks.number("heading", heading)
    if not abs(angle) < math.pi / 2:
        raise ArgumentError(f"angle is in rad and must be between −π/2 and π/2, not {angle}")
    x, y = _nodes(size, cell)
    return Terrain(math.tan(angle) * (math.cos(heading) * x + math.sin(heading) * y), cell)


def steps(
    height: float = 0.04, *, width: float = 0.5, size: ArrayLike = 20.0, cell: float = 0.05
) -> Terrain:
    """Make stairs that rise along +x. The origin is on a tread at z = 0.

    A height field has no vertical faces, so the last cell of each step is its riser.

    Args:
        height: Of each step, in m. A negative one goes down.
        width: Of each step, in m: a whole number of cells, and at least 2.
        size: In m, from border to border: one number, or one each for x and y. It is a whole number
            of cells.
        cell: The side of a square cell, in m.

    Returns:
        The terrain.
    """
    width, cell = checks.positive("width", width), checks.positive("cell", cell)
    x, y = _nodes(size, cell)
    if _whole_cells("width", width, cell) < 2:
        raise ArgumentError(f"width must be at least 2 cells, a tread and a riser, not {width}")
    number = np.floor((x + cell / 4) / width + 0.5)  # the quarter keeps nodes clear of rounding
    return Terrain(checks.finite("height", height, ()) * number + 0 * y, cell)


def rough(
    height: float = 0.04,
    *,
    width: float = 0.4,
    seed: int = 0,
    size: ArrayLike = 20.0,
    cell: float = 0.1,
) -> Terrain:
    """Make smooth bumps and hollows.

    Args:
        height: In m: random levels are drawn within ± this.
        width: In m: the distance between them along x and y, which is at least a cell.
        seed: The same one gives the same terrain.
        size: In m, from border to border: one number, or one each for x and y. It is a whole number
            of cells.
        cell: The side of a square cell, in m.

    Returns:
        The terrain.
    """
    height, (x, y) = checks.non_negative("height", height), _nodes(size, cell)
    if (width := checks.positive("width", width)) < cell:
        raise ArgumentError(f"width must be at least a cell of {cell} m, not {width}")
    (i, u), (j, v) = (np.divmod((along - along.min()) / width, 1) for along in (x, y))
    i, j, u, v = i.astype(np.int64), j.astype(np.int64), u * u * (3 - 2 * u), v * v * (3 - 2 * v)
    # NumPy keeps a generator's raw bits the same in every release, but not its distributions.
    bits = np.random.PCG64(checks.whole("seed", seed, 0)).random_raw((i.max() + 2, j.max() + 2))
    levels = height * ((bits >> 11) / 2**52 - 1)
    near, far = ((1 - v) * levels[k, j] + v * levels[k, j + 1] for k in (i, i + 1))
    return Terrain((1 - u) * near + u * far, cell)


def _nodes(size: ArrayLike, cell: float) -> tuple[Floats, Floats]:
    """The x of the grid's nodes as a column, and their y as a row."""
    cell = checks.positive("cell", cell)
    sides = [checks.positive("size", side) for side in checks.shaped("size", size, (2,)).tolist()]
    if (count := math.prod(side / cell + 1 for side in sides)) > MAX_HEIGHTS:
        raise ArgumentError(
            f"a size of {sides} m in cells of {cell} m takes {count:.3g} heights, and a terrain "
            f"has at most {MAX_HEIGHTS:,}"
        )
    counts = (_whole_cells("size", side, cell) for side in sides)
    x, y = (cell * (np.arange(cells + 1) - cells / 2) for cells in counts)
    return x[:, None], y[None]


def _whole_cells(name: str, length: float, cell: float) -> int:
    if not math.isclose(length / cell, count := round(length / cell), rel_tol=_ROUNDING):
        raise ArgumentError(f"{name} must be a whole number of cells of {cell} m, not {length} m")
    return count
