"""The pairs of convex shapes that are near. Few pairs are tried in turn, and many are swept."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Index,
    Mask,
    Real,
    all_of,
    argument,
    branch,
    loop,
    scratch,
    table,
    when,
)
from surefoot.physics.collision import sweep
from surefoot.physics.collision.placed import Bounds, Placed
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.vectors import Mat3

MAX_TRIED = 64  # shapes; beyond this many, sorting them costs less than it saves


@dataclass(slots=True)
class _Run:
    """Rows of `Placed` that one rigid body has."""

    start: Index
    stop: Index


@dataclass(slots=True)
class _Group:
    """Two runs, and the pairs between them."""

    first_run: Index
    second_run: Index
    pairs: _Run


@dataclass(slots=True)
class _Rows:
    first: Index
    second: Index


def tables(layout: Layout) -> Tables:
    is_swept = layout.swept > MAX_TRIED
    shapes = layout.paired_shapes[: 0 if is_swept else layout.swept]
    rigid_bodies = layout.body_rigid[layout.model.shape_body[shapes]]
    edges = np.flatnonzero(np.diff(rigid_bodies, prepend=-1, append=-1)).tolist()
    runs, allowed = list(itertools.pairwise(edges)), layout.touching.allows(shapes[:, None], shapes)
    groups = []
    pairs: list[tuple[int, int]] = []
    for (a, one), (b, other) in itertools.combinations(enumerate(runs), 2):
        rows = itertools.product(range(*one), range(*other))
        if own := [pair for pair in rows if allowed[pair]]:
            groups.append((a, b, len(pairs), len(pairs) + len(own)))
            pairs += own
    return sweep.tables(layout, layout.swept if is_swept else 0) | {
        "runs": len(runs),
        "run_table": np.array(runs, np.int64),
        "run_pairs": len(groups),
        "run_pair_table": np.array(groups, np.int64),
        "tried_pairs": np.array(pairs, np.int64),
    }


def near_pairs(placed: Placed) -> Iterator[tuple[Real, Real]]:
    """Yield the rows of each pair that may touch, the lower first, for the worlds where it may."""
    with branch(argument("swept") > 0):
        yield from sweep.overlapping(placed.bounds)
    whole = scratch(Bounds, "runs")
    for number in loop(0, argument("runs")):
        run = table("run_table", _Run)[number]
        whole[number] = placed.bounds[run.start]
        for row in loop(run.start + 1, run.stop):
            whole[number] = whole[number].joined(placed.bounds[row])
    for number in loop(0, argument("run_pairs")):
        group = table("run_pair_table", _Group)[number]
        with branch(whole[group.first_run].overlaps(whole[group.second_run]).any()):
            for pair in loop(group.pairs.start, group.pairs.stop):
                rows = table("tried_pairs", _Rows)[pair]
                with when(placed.bounds[rows.first].overlaps(placed.bounds[rows.second])):  # noqa: SIM117
                    with when(_faces_overlap(placed, rows)):
                        yield rows.first.to_real(), rows.second.to_real()


def _faces_overlap(placed: Placed, rows: _Rows) -> Mask:
    """Whether no face of either shape's own box keeps them apart."""
    a, b = placed.boxes[rows.first], placed.boxes[rows.second]
    apart, tilt = b.centre - a.centre, Mat3(*(abs(a.axes.transposed @ axis) for axis in b.axes))
    spare = (
        a.half + tilt @ b.half - abs(a.axes.transposed @ apart),
        b.half + tilt.transposed @ a.half - abs(b.axes.transposed @ apart),
    )
    return all_of(each >= 0 for vector in spare for each in vector)
