"""The contact normal of two convex shapes, and the features of each that determine it.

The search is never differentiated. It only names the closest features: a face, a triangle of a
hull, two edges, one edge or none. The normal is then a closed form of those, or one Newton step
from the search's normal, and has their derivative.
"""

from dataclasses import dataclass, replace

from surefoot.compiler import (
    Mask,
    Precision,
    Real,
    Variable,
    detach,
    function,
    leave_unless,
    loop,
    maximum,
    minimum,
    real,
    when,
    where,
    zero,
)
from surefoot.compiler.trace import current_precision
from surefoot.physics.collision import faces
from surefoot.physics.collision.convex import Convex, Form, swap_if
from surefoot.physics.collision.difference import Difference, Overlap, SupportPoint
from surefoot.physics.collision.epa import TOLERANCE, epa
from surefoot.physics.collision.gjk import SLIVER, Found, gjk
from surefoot.physics.features import Features
from surefoot.physics.vectors import ZERO, Mat3, Vec3

# rad. A face this near to the normal gives the normal, so that resting on a face is smooth.
_SNAP = {Precision.FLOAT32: 1e-3, Precision.FLOAT64: 1e-4}
# rad. Two edges with a smaller angle between them count as parallel.
PARALLEL = {Precision.FLOAT32: 1e-3, Precision.FLOAT64: 1e-5}
# rad. A corner of GJK's simplex that lies below the main one by a steeper slope is left over from
# an earlier iteration, and is not part of the closest feature.
_FLAT_EDGE = {Precision.FLOAT32: 2e-3, Precision.FLOAT64: 1e-4}
_STEEP = 0.05  # the cosine below which a face is too steep to be used
# As a share of the smaller shape's size. No other normal can improve much on so shallow an overlap.
_SHALLOW = 0.004


@dataclass(slots=True)
class ClosestFeature:
    """The part of one shape that meets the other, in units of its extents."""

    witness: Vec3  # the shape's closest point
    face: Real  # a row of the table in `faces.py`
    edge: Vec3  # or zero
    # The normal of a hull's triangle that holds the witness, or zero. A face is made of triangles
    # that are only nearly in one plane, so its normal cannot stand for theirs.
    facet: Vec3

    @property
    def is_triangle(self) -> Mask:
        return self.facet.dot(self.facet) > 0


@dataclass(slots=True)
class Axis:
    """A contact normal, which points out of the reference shape and into the incident shape.

    The reference is the shape whose face suits the normal better.
    """

    normal: Vec3
    is_on_face: Real  # 1 if the normal is that of the reference's face
    reference: ClosestFeature
    incident: ClosestFeature
    is_swapped: Real  # 1 if the reference is the pair's second shape


@function
def axis_of(first: Convex, second: Convex, found: Found, features: Features) -> Axis:
    """Find each shape's closest feature in GJK's result, and choose the reference shape."""
    difference = Difference(first, second, features)
    normal, shapes = found.overlap.normal, (difference.first, difference.second)
    found_on, ranks, snaps = [], [], []
    for number, outward in enumerate((normal, -normal)):
        shape, other = shapes[number], shapes[1 - number]
        corners = [(each.first, each.second)[number] for each in found.corners]
        closest = _closest_feature(shape, corners, found.weights, outward, features)
        outline = faces.outline(shape, closest.face, outward, other)
        alignment, tilt = outline.normal.dot(outward), outline.normal.cross(outward)
        is_usable = alignment > _STEEP
        is_polygon = is_usable & (closest.face >= faces.CAPS)
        snaps.append(is_polygon & (tilt.dot(tilt) < _SNAP[current_precision()] ** 2))
        # Of two parallel faces the larger holds the smaller, and so keeps the normal if they tilt.
        if_snapped = 4 + shape.reach / difference.size
        rank = where(snaps[-1], if_snapped, where(is_polygon, 2, 0) + alignment)
        ranks.append(where(is_usable, rank, 0))
        found_on.append(replace(closest, face=where(is_usable, closest.face, faces.POINT)))
    swapped = ranks[1] > ranks[0] + 1e-3  # ties are common, and rounding must not decide them
    axis = Axis(
        where(swapped, -1, 1) * (first.axes @ normal),
        where(snaps[0] | snaps[1], 1, 0),
        *swap_if(swapped, found_on[0], found_on[1]),
        where(swapped, 1, 0),
    )
    if "curved" in features.families:  # which GJK only converges to slowly
        reference, incident = swap_if(swapped, first, second)
        axis.normal = _refined(reference, incident, axis, features)
    return axis


def _refined(reference: Convex, incident: Convex, axis: Axis, features: Features) -> Vec3:
    """One Newton step, or two in a deep overlap, where GJK may have stopped well short."""
    once = normal_of(reference, incident, axis, features)
    normal, change = Variable(once), once - axis.normal
    with when(change.dot(change) > _SNAP[current_precision()] ** 2):
        normal.set(normal_of(reference, incident, replace(axis, normal=once), features))
    return normal.get()


@function
def search(difference: Difference, start: Vec3, widest: Real) -> Found:
    """Run GJK from `start`. If a deep overlap may be only a local minimum, run EPA and GJK again.

    Boxes never need that, since the separating-axis test starts them at their true normal.
    """
    if difference.features.families.isdisjoint({"curved", "hull"}):
        return gjk(difference, start, widest)
    first, second = difference.first, difference.second
    overlap, weights = Variable(Overlap(start, real(0))), Variable(ZERO)
    corners = [Variable(zero(SupportPoint)) for _ in range(3)]
    going = Variable(real(1))
    for attempt in loop(0, 2):
        leave_unless((going.get() > 0).any())
        with when(going.get() > 0):
            with when(attempt.to_real() > 0):
                overlap.set(Overlap(epa(difference, overlap.get()), real(0)))
            found = gjk(difference, overlap.get().normal, widest)
            overlap.set(found.overlap)
            weights.set(found.weights)
            for corner, value in zip(corners, found.corners, strict=True):
                corner.set(value)
            smaller = minimum(first.reach + first.radius, second.reach + second.radius)
            is_boxy = maximum(first.form, second.form) <= float(Form.BOX)
            going.set(0.0)
            with when((found.overlap.depth > _SHALLOW * smaller) & ~is_boxy):
                going.set(where(_is_least(difference, found), 0, 1))
    return Found(overlap.get(), [corner.get() for corner in corners], weights.get())


def _is_least(difference: Difference, found: Found) -> Mask:
    """Whether no shorter way out exists, since a witness is that deep inside the other shape."""
    shapes, normal = (difference.first, difference.second), found.overlap.normal
    clearance = real(0)
    for number, outward in enumerate((normal, -normal)):
        corners = Mat3(*((each.first, each.second)[number] for each in found.corners))
        witness = shapes[number].core_point(corners @ found.weights, outward, difference.features)
        clearance = maximum(shapes[1 - number].clearance(witness), clearance)
    return clearance > found.overlap.depth - TOLERANCE[current_precision()] * difference.size


def _closest_feature(
    shape: Convex, corners: list[Vec3], weights: Vec3, outward: Vec3, features: Features
) -> ClosestFeature:
    """One shape's feature, from its three corners of GJK's simplex and their weights."""
    main, heaviest = corners[0], weights.x
    for corner, weight in zip(corners[1:], (weights.y, weights.z), strict=True):
        main, heaviest = where(weight > heaviest, corner, main), maximum(weight, heaviest)
    witness, edge, longest = main, ZERO, real(0)
    is_triangle = shape.is_a(Form.BOX, Form.HULL)
    for corner, weight in zip(corners, weights, strict=True):
        unit = corner - main
        span = shape.span(unit, features)
        length, rise = span.dot(span), span.dot(shape.axes.transposed @ outward)
        counts = (weight > 0) & (rise * rise <= _FLAT_EDGE[current_precision()] ** 2 * length)
        witness += where(counts, weight, 0) * unit
        is_triangle &= counts
        counts &= length > longest
        edge, longest = where(counts, unit, edge), where(counts, length, longest)
    face = faces.face_towards(shape, outward, witness, features)
    if "hull" not in features.families:
        return ClosestFeature(witness, face, edge, ZERO)
    one, other = (corner - corners[0] for corner in corners[1:])
    facet = one.cross(other)
    is_triangle &= facet.dot(facet) > SLIVER**2 * one.dot(one) * other.dot(other)
    return ClosestFeature(witness, face, edge, where(is_triangle, facet.normalised(), ZERO))


@function
def normal_of(reference: Convex, incident: Convex, axis: Axis, features: Features) -> Vec3:
    """The normal as a differentiable function of the features that `axis` names."""
    guess = axis.normal
    one, other = (
        shape.axes @ shape.span(closest.edge, features)
        for shape, closest in ((reference, axis.reference), (incident, axis.incident))
    )
    across = one.normalised().cross(other.normalised())
    if "hull" in features.families:
        for shape, closest in ((incident, axis.incident), (reference, axis.reference)):
            facet = shape.axes @ closest.facet.stretched(shape.extents.cofactors).normalised()
            across = where(closest.is_triangle, facet, across)
    crossing = where(across.dot(guess) < 0, -1, 1) * across.normalised()
    edge = where(one.dot(one) > other.dot(other), one, other)
    normal = _newton_step(reference, incident, axis, edge, features)
    agrees = across.dot(across) > PARALLEL[current_precision()] ** 2
    agrees &= crossing.dot(guess) > 0.999
    face = faces.outline(reference, axis.reference.face, guess, incident).normal
    return where(axis.is_on_face > 0, face, where(agrees, crossing, normal))


def _newton_step(
    reference: Convex, incident: Convex, axis: Axis, edge: Vec3, features: Features
) -> Vec3:
    """One Newton step towards the normal that is in line with its own two support points."""
    is_held = edge.dot(edge) > 0  # so that the normal can only turn about the edge
    along = where(is_held, edge.normalised(), axis.normal.perpendicular())
    normal = (axis.normal - axis.normal.dot(along) * along).normalised()
    round_it = normal.cross(along)
    overlap = reference.core_point(axis.reference.witness, normal, features)
    overlap -= incident.core_point(axis.incident.witness, -normal, features)

    def stiffness(turn: Vec3) -> Vec3:
        change = reference.support_change(normal, turn, features)
        change += incident.support_change(normal, turn, features)
        return detach(change - overlap.dot(normal) * turn)

    a, c = where(is_held, 1, along.dot(stiffness(along))), round_it.dot(stiffness(round_it))
    b = where(is_held, 0, along.dot(stiffness(round_it)))
    determinant = a * c - b * b
    # Two corners that all but touch have only rounding errors between them.
    epsilon = 2.0 ** -current_precision().mantissa_bits
    least = 1e3 * epsilon * (reference.reach + incident.reach) + 1e-12
    is_regular = (c > least) & (determinant > least * least)
    scale = 1 / where(is_regular, determinant, 1)
    x, y = where(is_held, 0, along.dot(overlap)), round_it.dot(overlap)
    step = (scale * (b * y - c * x)) * along + (scale * (b * x - a * y)) * round_it
    return (normal + where(is_regular & (step.dot(step) < 0.1), step, ZERO)).normalised()
