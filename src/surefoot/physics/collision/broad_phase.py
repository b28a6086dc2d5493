"""Sweep and prune: the pairs whose swept bounding boxes overlap.

A sorting network does the same work whatever the keys, so each world sorts its own shapes in step
with the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    Variable,
    argument,
    choose,
    detached,
    leave_unless,
    lookup,
    loop,
    maximum,
    minimum,
    scratch,
    table,
    when,
)
from surefoot.model.checks import Integers
from surefoot.physics.collision.convex import Convex
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.vectors import AXES, ZERO, Vec3


@dataclass(slots=True)
class _Bounds:
    low: Vec3
    high: Vec3
    segment: Real
    clan: Real  # its class in `Touching.classes`


@dataclass(slots=True)
class _Key:
    start: Real
    row: Real


@dataclass(slots=True)
class _Swap:
    lower: Index
    upper: Index


def tables(layout: Layout) -> Tables:
    classes, allowed = layout.touching.classes()
    used, clans = np.unique(classes[layout.paired_shapes[: layout.swept]], return_inverse=True)
    swaps = _sorting_network(layout.swept)
    return {
        "swept": layout.swept,
        "swept_room": max(1, layout.swept),
        "clans": len(used),
        "swept_clan": clans.astype(float),
        "clans_touch": allowed[np.ix_(used, used)].astype(float),
        "swaps": len(swaps),
        "swap_table": swaps,
    }


def _sorting_network(count: int) -> Integers:
    """Batcher's merge exchange, as Knuth gives it in volume 3, algorithm 5.2.2M."""
    swaps, rows = [np.zeros((0, 2), np.int64)], np.arange(count)
    top = 1 << max(0, (count - 1).bit_length() - 1)
    for bit in (top >> k for k in range(top.bit_length())):
        passes = [(bit, 0)] + [
            ((top >> k) - bit, bit) for k in range((top // bit).bit_length() - 1)
        ]
        for distance, wanted in passes:
            lower = rows[(rows & bit == wanted) & (rows + distance < count)]
            swaps.append(np.c_[lower, lower + distance])
    return np.concatenate(swaps)


def swept_box(shape: Convex) -> tuple[Vec3, Vec3]:
    """The lowest and highest corner of a box that holds the shape throughout the part."""
    half = Vec3(
        *(abs(row).dot(shape.extents) + shape.radius + shape.slack for row in shape.axes.transposed)
    )
    low = shape.centre - half + Vec3(*(minimum(each, 0) for each in shape.travel))
    return low, shape.centre + half + Vec3(*(maximum(each, 0) for each in shape.travel))


def overlapping(shapes: Array[Convex]) -> Iterator[tuple[Real, Real]]:
    """Yield the rows of each pair that may touch, the lower first, for the worlds where it may."""
    count = argument("swept")
    bounds, keys = lookup(_Bounds, "swept_room"), scratch(_Key, "swept")
    total, squares = Variable(ZERO), Variable(ZERO)
    for row in loop(0, count):
        shape = detached(shapes[row])
        segment = table("placed_segment", Index)[row].to_real()
        bounds[row] = _Bounds(*swept_box(shape), segment, table("swept_clan", Real)[row])
        total.add(shape.centre)
        squares.add(shape.centre.stretched(shape.centre))
    spread = count.to_real() * squares.get() - total.get().stretched(total.get())
    widest = choose(spread.y > spread.z, AXES[1], AXES[2])
    axis = choose(spread.x > maximum(spread.y, spread.z), AXES[0], widest)

    for row in loop(0, count):
        keys[row] = _Key(axis.dot(bounds[row].low), row.to_real())
    for number in loop(0, argument("swaps")):
        swap = table("swap_table", _Swap)[number]
        a, b = keys[swap.lower], keys[swap.upper]
        keys[swap.lower], keys[swap.upper] = (
            choose(b.start < a.start, b, a),
            choose(b.start < a.start, a, b),
        )
    in_order = scratch(_Bounds, "swept")
    for place in loop(0, count):
        in_order[place] = bounds[keys[place].row]

    for place in loop(0, count):
        one = in_order[place]
        stop = axis.dot(one.high)
        for later in loop(place + 1, count):
            near = keys[later].start <= stop
            leave_unless(near.any())
            other = in_order[later]
            near &= one.segment != other.segment
            for k in range(3):
                near &= (other.low[k] <= one.high[k]) & (one.low[k] <= other.high[k])
            with when(near):
                rule = one.clan * argument("clans").to_real() + other.clan
                with when(table("clans_touch", Real)[rule] > 0):
                    rows = keys[place].row, keys[later].row
                    yield minimum(*rows), maximum(*rows)
