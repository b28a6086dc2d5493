"""Sweep and prune: the pairs whose swept bounding boxes overlap.

A sorting network does the same work whatever the keys, so each world sorts its own shapes in step
with the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.checks import Integers
from surefoot.compiler import (
    Array,
    Index,
    Real,
    Variable,
    argument,
    leave_unless,
    lookup,
    loop,
    maximum,
    minimum,
    scratch,
    table,
    when,
    where,
)
from surefoot.errors import ModelError
from surefoot.physics.collision.placed import Bounds
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.vectors import AXES, ZERO

MAX_CLANS = 4096  # their pairs are numbered with floats


@dataclass(slots=True)
class _Entry:
    bounds: Bounds
    rigid: Real
    clan: Real  # its class in `Touching.classes`


@dataclass(slots=True)
class _Key:
    start: Real
    row: Real


@dataclass(slots=True)
class _Swap:
    lower: Index
    upper: Index


def tables(layout: Layout, count: int) -> Tables:
    classes, allowed = layout.touching.classes()
    used, clans = np.unique(classes[layout.paired_shapes[:count]], return_inverse=True)
    if len(used) > MAX_CLANS:
        raise ModelError(
            f"{len(used):,} bodies have their own rules of contact, and only {MAX_CLANS:,} may; "
            "put copies of a robot in worlds of their own"
        )
    swaps = _sorting_network(count)
    return {
        "swept": count,
        "swept_capacity": max(1, count),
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


def overlapping(boxes: Array[Bounds]) -> Iterator[tuple[Real, Real]]:
    """Sweep along whichever axis the shapes spread most."""
    count = argument("swept")
    entries, keys = lookup(_Entry, "swept_capacity"), scratch(_Key, "swept")
    total, squares = Variable(ZERO), Variable(ZERO)
    for row in loop(0, count):
        rigid, low = table("placed_rigid", Index)[row].to_real(), boxes[row].low
        entries[row] = _Entry(boxes[row], rigid, table("swept_clan", Real)[row])
        total.add(low)
        squares.add(low.stretched(low))
    spread = count.to_real() * squares.get() - total.get().stretched(total.get())
    widest = where(spread.y > spread.z, AXES[1], AXES[2])
    axis = where(spread.x > maximum(spread.y, spread.z), AXES[0], widest)

    for row in loop(0, count):
        keys[row] = _Key(axis.dot(boxes[row].low), row.to_real())
    for number in loop(0, argument("swaps")):
        swap = table("swap_table", _Swap)[number]
        a, b = keys[swap.lower], keys[swap.upper]
        keys[swap.lower], keys[swap.upper] = (
            where(b.start < a.start, b, a),
            where(b.start < a.start, a, b),
        )
    in_order = scratch(_Entry, "swept")
    for place in loop(0, count):
        in_order[place] = entries[keys[place].row]

    for place in loop(0, count):
        one = in_order[place]
        stop = axis.dot(one.bounds.high)
        for later in loop(place + 1, count):
            near = keys[later].start <= stop
            leave_unless(near.any())
            other = in_order[later]
            with when(near & (one.rigid != other.rigid) & one.bounds.overlaps(other.bounds)):
                rule = one.clan * argument("clans").to_real() + other.clan
                with when(table("clans_touch", Real)[rule] > 0):
                    rows = keys[place].row, keys[later].row
                    yield minimum(*rows), maximum(*rows)
