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
    Mask,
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
from surefoot.physics.collision.bounds import Bounds
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.vectors import AXES, ZERO

MAX_CLASSES = 4096  # so that float32 can number all their pairs


@dataclass(slots=True)
class _Entry:
    bounds: Bounds
    rigid: Real
    touch_class: Real  # its class in `Touching.classes`


@dataclass(slots=True)
class _Key:
    start: Real
    row: Real


@dataclass(slots=True)
class _Swap:
    lower: Index
    upper: Index


def tables(layout: Layout, swept: Integers) -> Tables:
    swaps = _sorting_network(len(swept))
    return {
        "swept": len(swept),
        "swept_capacity": len(layout.paired_shapes) if len(swept) else 1,
        "swept_row": swept,
        "swaps": len(swaps),
        "swap_table": swaps,
    }


def rule_tables(layout: Layout, rows: Integers) -> Tables:
    """The tables that `may_touch` reads, for these rows of `Placed`."""
    classes, allowed = layout.touching.classes()
    of_rows = np.zeros(len(layout.paired_shapes))
    used, of_rows[rows] = np.unique(classes[layout.paired_shapes[rows]], return_inverse=True)
    if len(used) > MAX_CLASSES:
        raise ModelError(
            f"{len(used):,} bodies have their own rules of contact, and only {MAX_CLASSES:,} may; "
            "put copies of a robot in worlds of their own"
        )
    rules = allowed[np.ix_(used, used)].astype(float)
    return {"touch_classes": len(used), "placed_class": of_rows, "classes_touch": rules}


def rows() -> Iterator[Index]:
    for number in loop(0, argument("swept")):
        yield table("swept_row", Index)[number]


def class_of(row: Index) -> Real:
    return table("placed_class", Real)[row]


def may_touch(one: Real, other: Real) -> Mask:
    """Whether shapes of these two classes may touch, if they are on different rigid bodies."""
    return table("classes_touch", Real)[one * argument("touch_classes").to_real() + other] > 0


def _sorting_network(count: int) -> Integers:
    """Batcher's merge exchange, as Knuth gives it in volume 3, algorithm 5.2.2M."""
    swaps, rows = [np.zeros((0, 2), np.int64)], np.arange(count)
    top = 1 << max(0, (count - 1).bit_length() - 1)
    for bit in (top >> k for k in range(top.bit_length())):
        merges = [((top >> k) - bit, bit) for k in range((top // bit).bit_length() - 1)]
        for distance, wanted in [(bit, 0), *merges]:
            lower = rows[(rows & bit == wanted) & (rows + distance < count)]
            swaps.append(np.c_[lower, lower + distance])
    return np.concatenate(swaps)


def overlapping(boxes: Array[Bounds]) -> Iterator[tuple[Real, Real]]:
    """Sweep along whichever axis the shapes spread most."""
    count = argument("swept")
    entries, keys = lookup(_Entry, "swept_capacity"), scratch(_Key, "swept")
    total, squares = Variable(ZERO), Variable(ZERO)
    for row in rows():
        rigid, low = table("placed_rigid", Index)[row].to_real(), boxes[row].low
        entries[row] = _Entry(boxes[row], rigid, class_of(row))
        total.add(low)
        squares.add(low.stretched(low))
    spread = count.to_real() * squares.get() - total.get().stretched(total.get())
    widest = where(spread.y > spread.z, AXES[1], AXES[2])
    axis = where(spread.x > maximum(spread.y, spread.z), AXES[0], widest)

    for place in loop(0, count):
        row = table("swept_row", Index)[place]
        keys[place] = _Key(axis.dot(boxes[row].low), row.to_real())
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
            with when(near & (one.rigid != other.rigid) & one.bounds.overlaps(other.bounds)):  # noqa: SIM117
                with when(may_touch(one.touch_class, other.touch_class)):
                    ends = keys[place].row, keys[later].row
                    yield minimum(*ends), maximum(*ends)
