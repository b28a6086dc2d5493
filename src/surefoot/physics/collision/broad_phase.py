"""The pairs of convex shapes whose swept bounding boxes overlap.

A table lists the pairs of a small scene. In a larger one the static shapes go into a tree, and if
that is not enough the moving ones are sorted and swept.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.checks import Integers
from surefoot.compiler import (
    Index,
    Mask,
    Real,
    argument,
    branch,
    loop,
    maximum,
    minimum,
    scratch,
    table,
    when,
)
from surefoot.physics.collision import sweep
from surefoot.physics.collision.bounds import Bounds
from surefoot.physics.collision.placed import Placed
from surefoot.physics.collision.static_tree import StaticTree
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.vectors import Vec3

# The limits of a small scene: moving rigid bodies, their shapes, and static shapes.
MAX_BODIES, MAX_MOVING, MAX_STATIC = 64, 192, 48


@dataclass(slots=True)
class _Range:
    """A range of rows. A *run* is the range of `Placed` that one rigid body has."""

    start: Index
    stop: Index


@dataclass(slots=True)
class _Group:
    """Two runs, and the range of the table that lists the pairs of shapes between them."""

    first_run: Index
    second_run: Index
    pairs: _Range


@dataclass(slots=True)
class PairRows:
    first: Index
    second: Index


def tables(layout: Layout) -> Tables:
    shapes, everything = layout.paired_shapes, np.arange(len(layout.paired_shapes))
    rigid_bodies = layout.body_rigid[layout.model.shape_body[shapes[: layout.swept]]]
    moving, static = np.flatnonzero(rigid_bodies), np.flatnonzero(rigid_bodies == 0)
    is_swept = len(set(rigid_bodies[moving].tolist())) > MAX_BODIES or len(moving) > MAX_MOVING
    in_tree = static if is_swept or len(static) > MAX_STATIC else static[:0]
    edges = np.flatnonzero(np.diff(rigid_bodies, prepend=-1, append=-1)).tolist()
    runs = [run for run in itertools.pairwise(edges) if rigid_bodies[run[0]]]
    moving_runs = len(runs)
    runs += [(row, row + 1) for row in np.setdiff1d(static, in_tree).tolist()]
    groups, pairs = _groups(layout, [] if is_swept else runs)
    bounded, with_tree = np.setdiff1d(everything, in_tree), np.r_[moving, in_tree]
    return {
        **sweep.tables(layout, moving if is_swept else moving[:0]),
        **sweep.rule_tables(layout, with_tree if is_swept or len(in_tree) else moving[:0]),
        **StaticTree.tables(layout, in_tree),
        "bounded": len(bounded),
        "bounded_row": bounded,
        "runs": len(runs),
        "moving_runs": moving_runs,
        "run_table": np.array(runs, np.int64),
        "run_pairs": len(groups),
        "run_pair_table": groups,
        "tried": max(1, len(pairs)),
        "tried_pairs": pairs,
    }


def _groups(layout: Layout, runs: list[tuple[int, int]]) -> tuple[Integers, Integers]:
    rows = [row for run in runs for row in range(*run)]
    shapes, place = layout.paired_shapes[rows], dict(zip(rows, itertools.count()))
    allowed, groups = layout.touching.allows(shapes[:, None], shapes), []
    pairs: list[list[int]] = []
    for (a, one), (b, other) in itertools.combinations(enumerate(runs), 2):
        every = itertools.product(range(*one), range(*other))
        if own := [sorted(pair) for pair in every if allowed[place[pair[0]], place[pair[1]]]]:
            groups.append((a, b, len(pairs), len(pairs) + len(own)))
            pairs += own
    return np.array(groups, np.int64), np.array(pairs, np.int64)


def rows_of(number: Index) -> PairRows:
    """The rows in `Placed` of a pair of the table, with the lower first."""
    return table("tried_pairs", PairRows)[number]


class BroadPhase:
    def __init__(self, placed: Placed) -> None:
        self._placed, self._whole = placed, scratch(Bounds, "runs")
        for number in loop(0, argument("runs")):
            run = table("run_table", _Range)[number]
            self._whole[number] = placed.bounds[run.start]
            for row in loop(run.start + 1, run.stop):
                self._whole[number] = self._whole[number].joined(placed.bounds[row])

    def of_table(self) -> Iterator[tuple[Index, Mask]]:
        """Visit each pair of the table whose boxes overlap in any world, with a mask of those."""
        bounds = self._placed.bounds
        for number in loop(0, argument("run_pairs")):
            group = table("run_pair_table", _Group)[number]
            with branch(self._whole[group.first_run].overlaps(self._whole[group.second_run]).any()):
                for pair in loop(group.pairs.start, group.pairs.stop):
                    rows = rows_of(pair)
                    overlaps = bounds[rows.first].overlaps(bounds[rows.second])
                    with branch(overlaps.any()):
                        yield pair, overlaps

    def others(self, tree: StaticTree, origin: Vec3) -> Iterator[tuple[Real, Real]]:
        """Yield the rows of each overlapping pair that is not in the table, the lower first."""
        placed = self._placed
        with branch(argument("swept") > 0):
            for row in sweep.rows():
                placed.use(row)
            yield from sweep.overlapping(placed.bounds)
        with branch(argument("static_nodes") > 0):
            for number in loop(0, argument("moving_runs")):
                run = table("run_table", _Range)[number]
                for static, box in tree.overlapping(self._whole[number].shifted(-origin)):
                    for row in loop(run.start, run.stop):
                        rows = row.to_real(), static.to_real()
                        overlaps = placed.bounds[row].overlaps(box.shifted(origin))
                        with when(overlaps & sweep.may_touch(*map(sweep.class_of, (row, static)))):
                            placed.use(row)
                            placed.use(static)
                            yield minimum(*rows), maximum(*rows)
