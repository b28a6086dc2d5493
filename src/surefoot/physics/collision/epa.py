"""Van den Bergen's expanding polytope algorithm, which finds the way out of a deep overlap.

It only has to come near: GJK from its answer does the rest.
"""

from dataclasses import dataclass

from surefoot.compiler import (
    Precision,
    Real,
    Variable,
    function,
    leave_unless,
    lookup,
    loop,
    real,
    when,
    where,
)
from surefoot.compiler.trace import current_precision
from surefoot.physics.collision.difference import Difference, Overlap
from surefoot.physics.layout import Tables
from surefoot.physics.own_list import OwnList
from surefoot.physics.vectors import Vec3

MAX_POINTS = 96
TOLERANCE = {Precision.FLOAT32: 1e-5, Precision.FLOAT64: 1e-7}  # per m of the shapes' size
_GONE = 1e30  # the depth of a facet that is no longer on the surface
TABLES: Tables = {"facet_capacity": 8 * MAX_POINTS, "rim_capacity": 3 * MAX_POINTS}


@dataclass(slots=True)
class _Edge:
    start: Real
    end: Real


@dataclass(slots=True)
class _Facet:
    overlap: Overlap
    corners: Vec3  # rows of the points, anticlockwise from outside


@function
def epa(difference: Difference, known: Overlap) -> Vec3:
    """The direction of least overlap, which is no worse than the one already `known`."""
    points = lookup(Vec3, MAX_POINTS)
    facets, rim = OwnList(_Facet, "facet_capacity"), OwnList(_Edge, "rim_capacity")
    tolerance, best = TOLERANCE[current_precision()] * difference.size, Variable(known)

    def add_facet(corners: Vec3) -> None:
        a, b, c = (points[row] for row in corners)
        normal = (b - a).cross(c - a).normalised()
        with when(normal.dot(normal) > 0.5):
            facets.append(_Facet(Overlap(normal, normal.dot(a)), corners))

    def wrap(row: Real, point: Vec3) -> None:
        """Replace the facets that `point` sees by a cone from their rim."""
        rim.resize(0)
        for number, facet in facets:
            with when(facet.overlap.normal.dot(point) > facet.overlap.depth + tolerance / 2):
                gone = Overlap(facet.overlap.normal, real(_GONE))
                facets.entries[number] = _Facet(gone, facet.corners)
                for k in range(3):
                    rim.append(_Edge(facet.corners[k], facet.corners[k - 1 if k else 2]))
        for _, edge in rim:
            twins = Variable(real(0))
            for _, other in rim:
                twins.add(where((other.start == edge.end) & (other.end == edge.start), 1, 0))
            with when(twins.get() == 0):
                add_facet(Vec3(edge.end, edge.start, row))

    # The first three points are two opposite ones and one to their side: a triangle of two facets.
    facets.resize(0)
    direction, floor, going = Variable(known.normal), Variable(real(-_GONE)), Variable(real(1))
    for row in loop(0, MAX_POINTS):
        leave_unless((going.get() > 0).any())
        with when(going.get() > 0):
            number, heading = row.to_real(), direction.get()
            point = points[row] = difference.support(heading).point
            overlap = Overlap(heading, heading.dot(point))
            best.set(best.get().or_less(overlap))
            direction.set(-heading)
            with when(number == 1):
                direction.set((point - points[0]).normalised().perpendicular())
            with when(number == 3):
                # Of the two sides that were tried, one may lie on the line of the first two points.
                is_wider = heading.dot(point - points[0]) > heading.dot(points[0] - points[2])
                side = where(is_wider, 3, 2)
                for flipped in loop(0, 2):
                    add_facet(Vec3(flipped.to_real(), 1 - flipped.to_real(), side))
            with when(number > 3):
                wrap(number, point)
            with when(number >= 3):
                lowest = Variable(Overlap(heading, real(_GONE)))
                for _, facet in facets:
                    lowest.set(lowest.get().or_less(facet.overlap))
                direction.set(lowest.get().normal)
                gained = overlap.depth > floor.get() + tolerance
                is_open = best.get().depth > lowest.get().depth + tolerance
                going.set(where(gained & is_open & (best.get().depth > 0), 1, 0))
                floor.set(lowest.get().depth)
    return best.get().normal
