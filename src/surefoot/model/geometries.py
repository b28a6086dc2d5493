"""The geometries that a model's shapes can take: each shape's own, and then the spare ones."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.model.schema import Tables

ABSENT = -1  # in `shape_geometry`, where 0 is a shape's own and k is spare geometry k − 1


@dataclass(frozen=True)
class Geometries:
    """Each field is like the model's table of that name, with a row for each geometry."""

    shape_types: tuple[str, ...]
    shape_size: Floats
    shape_colour: Floats
    shape_vertex_start: Integers
    hull_vertices: Floats
    hull_triangles: Integers
    shape_triangle_start: Integers
    mesh_triangles: Floats
    shape_grid: Integers
    field_heights: Floats

    @staticmethod
    def of(model: Tables) -> "Geometries":
        own = Geometries(*(getattr(model, name) for name in NAMES))
        if not model.spare_types:
            return own
        return joined([own, Geometries(*(getattr(model, spare_name(name)) for name in NAMES))])

    def __len__(self) -> int:
        return len(self.shape_types)

    @property
    def height_start(self) -> Integers:
        return np.cumsum([0, *self.shape_grid.prod(axis=1)], dtype=np.int64)[:-1]

    def one(self, row: int) -> "Geometries":
        first, stop = self.shape_vertex_start[row : row + 2]
        is_own = (first <= self.hull_triangles[:, 0]) & (self.hull_triangles[:, 0] < stop)
        corners = self.mesh_triangles[slice(*self.shape_triangle_start[row : row + 2])]
        rows = slice(row, row + 1)
        return Geometries(
            self.shape_types[rows],
            self.shape_size[rows],
            self.shape_colour[rows],
            np.array([0, stop - first]),
            self.hull_vertices[first:stop],
            self.hull_triangles[is_own] - first,
            np.array([0, len(corners)]),
            corners,
            self.shape_grid[rows],
            self.field_heights[self.height_start[row] :][: self.shape_grid[row].prod()],
        )


NAMES = [each.name for each in fields(Geometries)]


def spare_name(name: str) -> str:
    return "spare_" + name.removeprefix("shape_")


def joined(parts: list[Geometries]) -> Geometries:
    """Concatenate one or more sets of geometries."""
    tables: dict[str, Any] = {n: np.concatenate([getattr(x, n) for x in parts]) for n in NAMES}
    tables["shape_types"] = tuple(kind for each in parts for kind in each.shape_types)
    for name in ("shape_vertex_start", "shape_triangle_start"):
        counts = np.concatenate([[0], *(np.diff(getattr(each, name)) for each in parts)])
        tables[name] = np.cumsum(counts, dtype=np.int64)
    firsts = np.cumsum([0, *(len(each.hull_vertices) for each in parts)])
    triangles = (each.hull_triangles + at for each, at in zip(parts, firsts, strict=False))
    tables["hull_triangles"] = np.concatenate(list(triangles))
    return Geometries(**tables)


def chosen_rows(model: Tables) -> Integers:
    """Each shape's row of `Geometries`, or −1 if it is absent. Kernels follow the same rule."""
    choice, count = np.floor(model.shape_geometry + 0.5), len(model.shape_types)
    types = np.array([*model.shape_types, *model.spare_types], str)
    rows = np.where(choice > 0, count - 1 + choice, np.arange(count))
    is_valid = (choice >= 0) & (rows < len(types))
    rows = np.where(is_valid, rows, 0).astype(np.int64)
    return np.where(is_valid & (types[rows] == types[:count]), rows, -1)
