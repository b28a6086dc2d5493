"""The soil's cells, which keep the depths of ruts in `act`.

An endless soil wraps a finite grid round and round, so many cells share one entry. A cell's number
includes its *lap*, which says how often the grid has wrapped. Beside each depth, such a soil stores
the number of the cell that owns it.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    argument,
    branch,
    detach,
    floor,
    index,
    loop,
    scratch,
    table,
    when,
    where,
)
from surefoot.model.model import Model
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.vectors import Vec3

NO_CELL = -1.0
_PLACES = 2**24  # float32 holds whole numbers up to this


def tables(layout: Layout) -> Tables:
    model = layout.model
    counts = model.soil_grid.reshape(-1) if model.nsoil else np.ones(2, np.int64)
    cells, is_endless = int(counts.prod()) * model.nsoil, int(model.soil_endless.sum())
    return {
        "npatch": model.npatch,
        "first_rut": model.na - model.nsoil_state,
        "soil_cells": cells,
        "rut_entries": cells * (1 + is_endless),
        "soil_is_endless": is_endless,
        "soil_grid": np.r_[counts, _laps(model), model.soil_cell.sum()].astype(float),
    }


def _laps(model: Model) -> int:
    """How many laps along each axis the cells' numbers can tell apart."""
    return math.isqrt(_PLACES // int(model.soil_grid.prod())) if model.soil_endless.any() else 1


def _first_history() -> Index:
    """Where the patches' entries of `act` start."""
    return argument("first_rut") + argument("rut_entries")


class Ruts:
    def __init__(self, act: Array[Real], start: Index | None = None) -> None:
        self.depths, self._start = act, argument("first_rut") if start is None else start
        self.across, self.along, self._laps, self.width = (
            table("soil_grid", Real)[k] for k in range(4)
        )

    def cell_at(self, point: Vec3) -> Real:
        """The number of the cell at a point, or `NO_CELL` beyond the edges of a finite soil."""
        i = floor(point.x / self.width + self.across / 2)
        j = floor(point.y / self.width + self.along / 2)
        own_i, own_j = i % self.across, j % self.along
        lap = (floor(i / self.across) % self._laps) * self._laps
        lap += floor(j / self.along) % self._laps
        is_kept = ((own_i == i) & (own_j == j)) | (argument("soil_is_endless").to_real() > 0)
        return detach(where(is_kept, (lap * self.across + own_i) * self.along + own_j, NO_CELL))

    def depth(self, cell: Real) -> Real:
        entry, is_cell = self._entry(cell)
        return where(is_cell & self._holds(cell), self.depths.picked[entry], 0)

    def deepened(
        self,
        target: Array[Real],
        each: Callable[[], Iterator[tuple[Real, Real]]],
        start: Index | None = None,
    ) -> None:
        """Copy the ruts to `target`, and deepen each cell that `each` yields to its depth."""
        new, best = Ruts(target, start), Ruts(scratch(Real, "rut_entries"), index(0))
        for k in loop(0, argument("rut_entries")):
            target[new._start + k] = self.depths[self._start + k]
        # The deepest is found first, since what a derivative reads must not change.
        for cell, _ in each():
            best._put(cell, detach(self.depth(cell)))
        for cell, depth in each():
            with when(depth > best.depth(cell)):
                best._put(cell, detach(depth))
        for cell, depth in each():
            with when(depth == best.depth(cell)):
                new._put(cell, depth)

    def _entry(self, cell: Real) -> tuple[Real, Mask]:
        """A cell's place in the array, which is in range for any state, and whether it is valid."""
        is_cell = (cell >= 0) & (cell < _PLACES)
        own = floor(where(is_cell, cell, 0)) % (self.across * self.along)
        is_inside = (own >= 0) & (own < self.across * self.along)
        return detach(self._start.to_real() + where(is_inside, own, 0)), is_cell & is_inside

    def _holds(self, cell: Real) -> Mask:
        """Whether a cell's entry holds its own rut, and not that of a cell in another lap."""
        entry = self._entry(cell)[0]
        to_owners = (argument("rut_entries") - argument("soil_cells")).to_real()
        owner = self.depths.picked[entry + to_owners]
        return (owner == cell) | (argument("soil_is_endless").to_real() == 0)

    def _put(self, cell: Real, depth: Real) -> None:
        entry, is_cell = self._entry(cell)
        with when(is_cell):
            self.depths.picked[entry] = depth
            with branch(argument("soil_is_endless") > 0):
                self.depths.picked[entry + argument("soil_cells").to_real()] = detach(cell)


class History(NamedTuple):
    """A patch's entries of `act`. All are 0 unless it presses."""

    plastic: Real  # m: the sinkage at which it would bear nothing
    slip: Real  # m
    cell: Real

    def store(self, act: Array[Real], patch: Index) -> None:
        for k, value in enumerate(self):
            act[_first_history() + patch * len(self) + k] = value


def histories(act: Array[Real]) -> Iterator[tuple[Index, History]]:
    """Visit each patch, with its `history`."""
    for patch in loop(0, argument("npatch")):
        yield patch, history(act, patch)


def history(act: Array[Real], patch: Index) -> History:
    return History(*Vec3.at(act, _first_history() + patch * 3))


def visible_ruts(act: Array[Real]) -> Ruts:
    """The stored ruts, together with those that the patches are still making."""

    def pressed() -> Iterator[tuple[Real, Real]]:
        for _, (plastic, _, cell) in histories(act):
            with when(plastic > 0):
                yield cell, plastic

    Ruts(act).deepened(depths := scratch(Real, "rut_entries"), pressed, index(0))
    return Ruts(depths, index(0))


def listed_ruts(model: Model, act: Floats) -> tuple[Integers, Floats]:
    """`visible_ruts` of one world's `act`: each cell's (i, j) from the first, and its depth."""
    if not model.nsoil:
        return np.zeros((0, 2), np.int64), np.zeros(0)
    counts, laps, state = model.soil_grid[0], _laps(model), act[model.na - model.nsoil_state :]
    of_cells, of_patches = np.split(state, [len(state) - 3 * model.npatch])
    (depths, *owners), patches = of_cells.reshape(-1, counts.prod()), of_patches.reshape(-1, 3)
    cells = np.r_[owners[0] if owners else np.arange(len(depths)), patches[:, 2]].astype(np.int64)
    depths = np.r_[depths, patches[:, 0]]
    order = np.argsort(-depths)[: np.count_nonzero(depths > 0)]
    cells, firsts = np.unique(cells[order], return_index=True)
    lap_i, lap_j, i, j = np.unravel_index(cells[cells >= 0], (laps, laps, *counts))
    places = ((np.c_[lap_i, lap_j] + laps // 2) % laps - laps // 2) * counts + np.c_[i, j]
    return places, depths[order][firsts][cells >= 0].astype(float)
