"""Walks over the vertices and faces of hulls. All is in units of a hull's extents."""

from dataclasses import dataclass

from surefoot.compiler import (
    Mask,
    Real,
    Variable,
    argument,
    leave_unless,
    loop,
    maximum,
    own_loop,
    real,
    table,
    when,
    where,
)
from surefoot.physics.collision.hull_tables import NEARLY_FLAT_SHARE
from surefoot.physics.vectors import Vec3

_TILT = 1e-3  # rad: more than the error of the search for the normal, in either precision


@dataclass(slots=True)
class _Vertex:
    first_neighbour: Real
    neighbours: Real
    first_face: Real
    faces: Real
    unit: Vec3
    siblings: Real  # in a hull's first row, how many it has


@dataclass(slots=True)
class _Lead:
    """A neighbour's place or a face's normal, and its row."""

    vector: Vec3
    row: Real


def climb(is_hull: Mask, slope: Vec3, otherwise: Vec3, start: Real) -> tuple[Vec3, Real]:
    """The vertex that is highest on `slope`, and its row."""
    best = Variable(_Lead(otherwise, start))
    with when(is_hull):
        best.set(_summit(slope, start))
    return best.get().vector, best.get().row


def _summit(slope: Vec3, start: Real) -> _Lead:
    """On a convex hull, going uphill always finds the top."""
    vertices = table("hull_vertices", _Vertex)
    best, moved = Variable(_Lead(vertices[start].unit, start)), Variable(start >= 0)
    for _ in loop(0, argument("max_vertices")):
        leave_unless(moved.get().any())
        with when(moved.get()):
            row = best.get().row
            vertex = vertices[row]
            for k in own_loop(vertex.neighbours):
                lead = table("hull_neighbours", _Lead)[vertex.first_neighbour + k.to_real()]
                is_higher = slope.dot(lead.vector) > slope.dot(best.get().vector)
                best.set(where(is_higher, lead, best.get()))
            moved.set(best.get().row != row)
    return best.get()


def vertex_count(first_row: Real) -> Real:
    return table("hull_vertices", _Vertex)[first_row].siblings


def vertex(row: Real) -> Vec3:
    return table("hull_vertices", _Vertex)[row].unit


def face_towards(start: Real, witness: Vec3, direction: Vec3, extents: Vec3) -> Real:
    """Of the faces that hold `witness`, that which looks most along `direction`.

    The vertices round the witness, of which `start` is one, are equally high, and two faces may be
    equally well aligned. A slight tilt decides, or else rounding would and the force would flicker.
    """
    direction += _TILT * witness
    row = _summit(direction.stretched(extents), start).row
    vertex, face, best = (
        table("hull_vertices", _Vertex)[row],
        Variable(real(0)),
        Variable(real(-1e9)),
    )
    for k in own_loop(vertex.faces):
        lead = table("hull_faces", _Lead)[vertex.first_face + k.to_real()]
        alignment = lead.vector.stretched(extents.cofactors).normalised().dot(direction)
        astray = abs(lead.vector.dot(witness - vertex.unit))
        score = alignment - 100 * maximum(astray - NEARLY_FLAT_SHARE, 0)
        with when(score > best.get()):
            face.set(lead.row)
            best.set(score)
    return face.get()
