"""Draw cloth, solids and soil, whose meshes change from frame to frame."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import viser

from surefoot.checks import Floats, Integers
from surefoot.model.model import Model
from surefoot.model.soil import SOIL_COLOUR
from surefoot.view.frames import Frame
from surefoot.view.terrain import grid_triangles

_TILE = 16  # cells along each side of one of the soil's meshes; only those that change are sent
_BEYOND = 200.0  # m of level soil round the ruts


def particle_bodies(model: Model) -> Integers:
    """The bodies that are each one free vertex of a cloth or a solid."""
    translating = model.joint_body[np.array(model.joint_types, str) == "translational"]
    return np.intersect1d(translating, model.vertex_body)


def vertex_positions(model: Model, frame: Frame) -> Floats:
    found = frame.poses[model.vertex_body, :3]
    for k in np.flatnonzero(model.vertex_offset.any(axis=1)):
        found[k] = frame.pose(model.vertex_body[k]).apply(model.vertex_offset[k])
    return found


def surfaces(model: Model) -> Iterator[tuple[int, Integers, Integers]]:
    """Each cloth's or solid's number, the vertices of its surface, and triangles of those."""
    triangles = model.surface_triangles
    for number in np.unique(owners := model.vertex_deformable[triangles[:, 0]]).tolist():
        used, own = np.unique(triangles[owners == number], return_inverse=True)
        yield number, used, own.reshape(-1, 3)


class Meshes:
    """The surfaces of the cloths and solids."""

    def __init__(self, api: viser.SceneApi, model: Model, first: Frame) -> None:
        self._model, self.meshes = model, list[tuple[Integers, viser.MeshHandle]]()
        points = vertex_positions(model, first)
        for k, used, triangles in surfaces(model):
            mesh = api.add_mesh_simple(
                f"/world/deformables/{k}",
                points[used],
                triangles,
                side="double",
                color=tuple(model.deformable_colour[k]),
                flat_shading=model.deformable_types[k] == "solid",
            )
            self.meshes.append((used, mesh))

    def draw(self, frame: Frame, opacity: float | None = None) -> None:
        points = vertex_positions(self._model, frame).astype(np.float32)
        for used, mesh in self.meshes:
            mesh.vertices, mesh.opacity = points[used], opacity


class Soil:
    """Tiles with ruts, and one level mesh that has a hole for each."""

    def __init__(self, api: viser.SceneApi, model: Model) -> None:
        self._api, self._cell = api, float(model.soil_cell[0])
        self._first = (0.5 - model.soil_grid[0] / 2) * self._cell  # the middle of cell (0, 0)
        self._tiles: dict[tuple[int, int], tuple[Floats, viser.MeshHandle]] = {}
        self._draw_level()

    def draw(self, frame: Frame) -> None:
        cells, depths = frame.ruts
        wanted: dict[tuple[int, int], Floats] = {}
        for shift in itertools.product((0, 1), repeat=2):  # a tile shares its borders
            tiles = (cells - shift) // _TILE
            for tile in np.unique(tiles, axis=0):
                own = (tiles == tile).all(axis=1)
                heights = wanted.setdefault((*tile.tolist(),), np.zeros((_TILE + 1,) * 2))
                heights[*(cells[own] - tile * _TILE).T] = -depths[own]
        has_changed = wanted.keys() != self._tiles.keys()
        for tile in self._tiles.keys() - wanted.keys():
            self._tiles.pop(tile)[1].remove()
        for tile, heights in wanted.items():
            if tile not in self._tiles or not np.array_equal(self._tiles[tile][0], heights):
                own_cells = np.array(tile)[:, None] * _TILE + np.arange(_TILE + 1)
                x, y = self._first[:, None] + self._cell * own_cells
                self._tiles[tile] = heights, self._mesh(f"{tile[0]} {tile[1]}", x, y, heights)
        if has_changed:
            self._draw_level()

    def _draw_level(self) -> None:
        """Cut the level soil along the tiles' borders, and leave out the tiles themselves."""
        tiles = np.array([*self._tiles], np.int64).reshape(-1, 2)
        borders = [np.unique([0, *each, *each + 1]) for each in tiles.T]
        x, y = (
            first
            + self._cell * _TILE * np.r_[own[0], own, own[-1]]
            + np.r_[-_BEYOND, 0 * own, _BEYOND]
            for first, own in zip(self._first, borders, strict=True)
        )
        is_kept = np.ones((len(x) - 1, len(y) - 1), bool)
        holes = [1 + np.searchsorted(borders[axis], tiles[:, axis]) for axis in (0, 1)]
        is_kept[*holes] = False
        self._mesh("level", x, y, np.zeros((len(x), len(y))), is_kept.ravel())

    def _mesh(
        self, name: str, x: Floats, y: Floats, z: Floats, kept: Any = ...
    ) -> viser.MeshHandle:
        """Draw the `kept` cells of a grid of heights, in place of any mesh of that name."""
        points = np.stack([*np.meshgrid(x, y, indexing="ij"), z], axis=2).reshape(-1, 3)
        triangles = grid_triangles(len(x), len(y))[kept].reshape(-1, 3)
        return self._api.add_mesh_simple(
            f"/world/soil/{name}",
            points,
            triangles,
            color=SOIL_COLOUR,
            flat_shading=True,
            cast_shadow=False,
        )
