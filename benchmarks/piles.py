"""Loose bodies and particles that fall in a heap, in a bin or on open ground."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

import surefoot as sf

HALF_EXTENTS, RADIUS, FRICTION = (0.06, 0.05, 0.04), 0.02, 0.5
STEPS = 400


class Heap(NamedTuple):
    """A larger count covers more ground, so that it is as crowded and as deep."""

    layers: int
    spread: float  # of the columns, in units of the closest that they can start
    has_walls: bool


HEAPS = {
    "scattered": Heap(2, 1.5, False),
    "heaped": Heap(5, 1, False),
    "in a bin": Heap(5, 1, True),
}


def _places(count, spacing, heap):
    """Columns on the squarest grid that holds them, and the half-extents of that grid."""
    columns, spacing = -(-count // heap.layers), spacing * np.array([heap.spread, heap.spread, 1])
    across = max(n for n in range(1, int(columns**0.5) + 1) if columns % n == 0)
    grid = np.array([columns // across, across, heap.layers])
    cells = np.indices(grid).reshape(3, -1).T[:count] + 0.5
    return spacing * (cells - grid * [0.5, 0.5, 0]), (spacing * grid)[:2] / 2


def _ground(half_widths, walls):
    builder, (x, y) = sf.Builder(), half_widths
    builder.add_ground(friction=FRICTION)
    for side in (-1, 1) if walls else ():
        for position, size in (
            ((side * (x + 0.02), 0, 0.5), (0.02, y + 0.04, 0.5)),
            ((0, side * (y + 0.02), 0.5), (x, 0.02, 0.5)),
        ):
            builder.add_shape("world", "box", size, position=position, friction=FRICTION)
    return builder


def _drop_boxes(builder, places, worlds):
    count, rng = len(places), np.random.default_rng(0)
    for k, place in enumerate(places):
        builder.add_joint(builder.add_body(f"box{k}", position=place, mass=1.0), "free")
        builder.add_shape(f"box{k}", "box", HALF_EXTENTS, friction=FRICTION)
    turns = Rotation.random(worlds * count, rng=rng).as_quat(scalar_first=True)
    shifted = places + rng.uniform(-0.03, 0.03, (worlds, 1, 3)) * [1, 1, 0]
    return builder.build(), np.dstack([shifted, turns.reshape(worlds, count, 4)]).reshape(
        worlds, -1
    )


def boxes(count, worlds, heap=HEAPS["in a bin"]):
    """The model, and a start for each world in which every box is turned at random."""
    places, half_widths = _places(count, 0.18, heap)
    return _drop_boxes(_ground(half_widths + 0.04, heap.has_walls), places, worlds)


def particles(count, worlds, heap=HEAPS["in a bin"]):
    places, half_widths = _places(count, 2.5 * RADIUS, heap)
    builder, rng = _ground(half_widths, heap.has_walls), np.random.default_rng(0)
    for k, place in enumerate(places):
        builder.add_particle(f"particle{k}", place, mass=0.05, radius=RADIUS, friction=FRICTION)
    shifts = RADIUS * rng.uniform(-0.24, 0.24, (worlds, count, 3))
    return builder.build(), (places + shifts).reshape(worlds, -1)


def among_static_boxes(count, worlds):
    """Four boxes are dropped on a floor that has `count` static ones, four to a square metre.

    A larger count only adds boxes further out, so the motion is the same.
    """
    builder, rng = sf.Builder(), np.random.default_rng(0)
    builder.add_ground(friction=FRICTION)
    cells = np.indices([2 * math.isqrt(count)] * 2).reshape(2, -1).T - math.isqrt(count) + 0.5
    for x, y in 0.5 * cells[np.argsort(np.hypot(*cells.T), kind="stable")[:count]]:
        yaw = Rotation.from_euler("z", rng.uniform(0, np.pi)).as_quat(scalar_first=True)
        pose = {"position": (x, y, 0.05), "rotation": yaw}
        builder.add_shape("world", "box", (0.15, 0.1, 0.05), friction=FRICTION, **pose)
    places = np.array([(0.25 * k - 0.375, 0.25, 0.3) for k in range(4)])
    return _drop_boxes(builder, places, worlds)
