"""The vertices and faces of hulls, by direction. Places are in units of a hull's extents.

Each vertex that is in a contact pushes like a point. A fine mesh has hundreds in a soft one, so a
vertex fades out as its neighbours get deeper than it. A flat face then keeps all its corners, and a
round hull has a handful however fine it is.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, make_dataclass
from typing import Any

from surefoot.compiler import (
    Index,
    Mask,
    Real,
    Variable,
    clip,
    detach,
    floor,
    function,
    maximum,
    minimum,
    nowhere,
    own_loop,
    real,
    table,
    when,
    where,
)
from surefoot.physics.collision.cube_map import NEIGHBOURS, THINNEST
from surefoot.physics.collision.hull_tables import NEARLY_FLAT_SHARE
from surefoot.physics.vectors import ZERO, Components, Vec3

UNSEEN_DEPTH = 3e-4  # m: how much deeper than the others a vertex with no weight may end a part
_TILT = 1e-3  # rad: more than the error of the search for the normal, in either precision
_ONSET = 0.4  # the share of an edge's greatest rise from which its vertex begins to fade


@dataclass(slots=True)
class Run:
    """A range of rows in a table."""

    start: Real
    count: Real


@dataclass(slots=True)
class _Map:
    first_cell: Real
    resolution: Real


@dataclass(slots=True)
class _Cell:
    farthest: Run
    weighted: Run


# One over the extents in the model, and then the vertex's edges, as `CubeMap` scales them.
_Edges: Any = make_dataclass(
    "Edges", [(f"vector{k}", Vec3) for k in range(1 + NEIGHBOURS)], bases=(Components,)
)


@dataclass(slots=True)
class Entry:
    """A vertex's place or a face's normal, and its row."""

    vector: Vec3
    row: Real


@dataclass(slots=True)
class _Four(Components[Entry]):
    """Four entries in one row, which saves most of the cost of finding each world's row."""

    first: Entry
    second: Entry
    third: Entry
    fourth: Entry


def _cell(hull: Real, slope: Vec3) -> _Cell:
    size, own = abs(slope), table("hull_maps", _Map)[hull]
    is_x, is_y = (size.x >= size.y) & (size.x >= size.z), size.y >= size.z
    x, y, z = slope
    local = where(is_x, slope, where(is_y, Vec3(y, z, x), Vec3(z, x, y)))
    face = where(is_x, 0, where(is_y, 2, 4)) + where(local.x < 0, 1, 0)
    half = own.resolution / 2
    # In this order they turn a NaN into 0.
    i, j = (
        minimum(maximum(floor(half * (each / abs(local.x)) + half), 0), own.resolution - 1)
        for each in (local.y, local.z)
    )
    number = (face * own.resolution + i) * own.resolution + j
    return table("hull_cells", _Cell)[own.first_cell + number]


def entries(run: Run, name: str = "hull_entries") -> Iterator[tuple[Index, Entry]]:
    for k in own_loop(run.count):
        yield k, table(name, Entry)[run.start + k.to_real()]


@function
def farthest(hull: Real, slope: Vec3) -> Entry:
    """The support point: the vertex whose dot product with `slope` is greatest."""
    best, height = Variable(Entry(ZERO, real(0))), Variable(real(-1e30))
    run = _cell(hull, slope).farthest
    for k in own_loop(run.count):
        top, highest = best.get(), height.get()
        for entry in table("hull_fours", _Four)[run.start + k.to_real()]:
            own = slope.dot(entry.vector)
            top, highest = where(own > highest, entry, top), maximum(own, highest)
        best.set(top)
        height.set(highest)
    return best.get()


def weighted(hull: Real, outward: Vec3, extents: Vec3) -> Run:
    """The entries of all vertices that may have a weight, in a contact that lies `outward`."""
    return _cell(hull, detach(outward.stretched(extents))).weighted


def weight(vertex: Real, outward: Vec3, extents: Vec3) -> Real:
    """A vertex's share of a point's stiffness, from 0 to 1. Resizing a hull does not alter it."""
    inverse_size, *edges = table("hull_edges", _Edges)[vertex]
    padded = outward.stretched(extents + Vec3.of(THINNEST, THINNEST, THINNEST))
    direction, rises = padded.stretched(inverse_size).inverse_length * padded, real(0)
    for edge in edges:
        rise = maximum(direction.dot(edge) - _ONSET, 0)
        rises += rise * rise
    left = clip(1 - rises * (1 / (1 - _ONSET) ** 2), 0, 1)
    return left * left


def is_overtaken(
    hull: Real, extents: Vec3, expected: Vec3, actual: Vec3, *, depth_of: Callable[[Entry], Real]
) -> Mask:
    """Whether a vertex that had no weight ends far deeper than those that had.

    The weights assumed the outward direction `expected`, and the solve has made it `actual`.
    """
    found = Variable(nowhere())
    with when(2 * abs(actual - expected).dot(extents) > UNSEEN_DEPTH):
        seen, lowest = (farthest(hull, each.stretched(extents)) for each in (expected, actual))
        is_missed = weight(lowest.row, expected, extents) < 0.1
        found.set(is_missed & (depth_of(lowest) > maximum(depth_of(seen), 0) + UNSEEN_DEPTH))
    return found.get()


def face_towards(hull: Real, witness: Vec3, direction: Vec3, extents: Vec3) -> Real:
    """The face that holds `witness` and whose normal is nearest to `direction`.

    The vertices round the witness are equally high, and two faces may be equally well aligned. A
    slight tilt decides, or else rounding would and the force would flicker.
    """
    direction += _TILT * witness
    vertex = farthest(hull, direction.stretched(extents))
    face, best = Variable(real(0)), Variable(real(-1e9))
    for _, lead in entries(table("hull_vertex_faces", Run)[vertex.row], "hull_faces"):
        alignment = lead.vector.stretched(extents.cofactors).normalised().dot(direction)
        astray = abs(lead.vector.dot(witness - vertex.vector))
        score = alignment - 100 * maximum(astray - NEARLY_FLAT_SHARE, 0)
        with when(score > best.get()):
            face.set(lead.row)
            best.set(score)
    return face.get()
