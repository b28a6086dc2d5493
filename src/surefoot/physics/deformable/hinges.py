"""The edges at which a cloth bends, and how each triangle's curvature follows from three."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.checks import Floats, Integers
from surefoot.geometry.elements import length, measures
from surefoot.geometry.vectors import dot, unit
from surefoot.physics.layout import Layout

_DAMPING = 0.06  # keeps the weights small where the neighbours do not fix the curvature
_ROOT_2 = math.sqrt(2)


class Hinges(NamedTuple):
    """A triangle's hinge k is opposite its corner k."""

    vertices: Integers  # (hinges, 4): its two ends, and the far corners of its two triangles
    rest: Floats  # (hinges, 3): the cosine and the sine of its angle, and a scale in m⁴
    of_triangles: Integers  # (triangles, 3); an edge that is no hinge has the number after the last
    # (triangles, 6): its corners, and the far corner beyond each hinge, or else its own.
    patches: Integers
    # (triangles, 3): the curvature across each edge for a unit angle of its hinge, in 1/m.
    curvatures: Floats
    is_reversed: Integers  # (triangles, 3): whether it is its hinge's second triangle
    is_swapped: Integers  # (triangles, 3): whether the hinge runs against its own order of corners
    # (hinges, 4): its two triangles' other hinges, whose angles change how the two share its own.
    neighbours: Integers
    weights: Floats  # (hinges, 4): of those angles, in what its first triangle gains
    gains: Floats  # (triangles, 3): the factor on that, in each triangle's angle


def find_hinges(layout: Layout) -> Hinges:
    """An edge of one triangle, or of more than two, turns freely."""
    rest, triangles = layout.model.vertex_rest, layout.model.triangle_vertices
    starts, ends, far = (np.roll(triangles, -k, axis=1).ravel() for k in (1, 2, 0))
    keys = np.minimum(starts, ends) * len(rest) + np.maximum(starts, ends)
    order = np.argsort(keys, kind="stable")
    _, firsts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    one, other = order[firsts[counts == 2]], order[firsts[counts == 2] + 1]
    vertices = np.c_[starts[one], ends[one], far[one], far[other]]

    numbers, beyond = np.full(len(keys), len(one)), far.copy()
    numbers[one] = numbers[other] = np.arange(len(one))
    beyond[one], beyond[other] = far[other], far[one]
    is_reversed, is_swapped = np.zeros((2, len(keys)), np.int64)
    is_reversed[other], is_swapped[other] = 1, starts[other] != starts[one]

    # A triangle that is pinned whole cannot bend, so its neighbour takes all of the angle.
    rigid = layout.body_rigid[layout.model.vertex_body[triangles]]
    bends = np.repeat((rigid != rigid[:, :1]).any(axis=1), 3)
    heights = 2 * np.repeat(measures(rest, triangles), 3) / length(rest[ends] - rest[starts])
    spans = 2 * heights
    spans[one] = heights[one] + heights[other] * bends[other]
    spans[other] = heights[other] + heights[one] * bends[one]
    signs = np.where(is_reversed > is_swapped, -1, 1)  # its normal is against its neighbour's

    gains = np.zeros(len(keys))
    gains[one], gains[other] = spans[one] / heights[one], -spans[other] / heights[other]
    sides, weights = _shifts(rest[starts], rest[ends], rest[far], one, other, bends)
    weights *= signs[sides] * np.c_[np.ones((len(one), 2)), signs[other], signs[other]]

    a, b, c, d = rest[vertices.T]
    normals = np.cross(b - a, c - a), np.cross(d - a, b - a)
    cosines = dot(unit(normals[0]), unit(normals[1]))
    sines = dot(np.cross(unit(normals[0]), unit(normals[1])), unit(b - a))
    return Hinges(
        vertices,
        np.c_[cosines, sines, length(normals[0]) * length(normals[1])],
        numbers.reshape(-1, 3),
        np.c_[triangles, beyond.reshape(-1, 3)],
        (bends * signs * 2 / spans).reshape(-1, 3),
        is_reversed.reshape(-1, 3),
        is_swapped.reshape(-1, 3),
        numbers[sides],
        weights,
        gains.reshape(-1, 3),
    )


def _shifts(
    starts: Floats,
    ends: Floats,
    far: Floats,
    one: Integers,
    other: Integers,
    bends: NDArray[np.bool_],
) -> tuple[Integers, Floats]:
    """Each hinge's four neighbouring sides, and the weights of their angles.

    Two triangles that share a hinge's angle by their heights have its true slope only if they make
    a parallelogram. The rest of that slope is linear in the curvature, which is fitted here to the
    neighbours' angles. So any mesh passes the patch test, as Morley's triangle does.
    """
    width, along = length(ends - starts), unit(ends - starts)
    x = dot(far - (starts + ends) / 2, along)
    across = far - (starts + ends) / 2 - x[:, None] * along
    height, across = length(across), unit(across)
    # A side's slope against the surface's, for the curvatures nn, √2 tn and tt in its frame.
    slopes = bends[:, None] * np.c_[height, _ROOT_2 * x, (x * x - width * width / 4) / height] / 2
    # In the frame of the triangle beyond a hinge, n is reversed, and t may be.
    flips = np.ones((len(one), 3))
    flips[:, 1] = -np.sign(dot(along[one], along[other]))
    angles = np.zeros_like(slopes)
    angles[one] = slopes[one] + flips * slopes[other]
    angles[other] = flips * angles[one]
    span = angles[one, :1] + 1e-300
    missing = (slopes[one] - slopes[one, :1] / span * angles[one]) / span

    own = np.c_[one, one, other, other]
    sides = own - own % 3 + (own + np.array([1, 2, 1, 2])) % 3
    nn, tn, tt = np.moveaxis(angles[sides], -1, 0)
    a, b, c, d = (dot(p[own], q[sides]) for p in (across, along) for q in (across, along))
    rows = np.stack(
        [
            nn * a * a + _ROOT_2 * tn * a * b + tt * b * b,
            _ROOT_2 * (nn * a * c + tt * b * d) + tn * (a * d + b * c),
            nn * c * c + _ROOT_2 * tn * c * d + tt * d * d,
        ],
        axis=2,
    )
    rows[:, 2:] *= flips[:, None]
    rows /= np.where(span > 1e-300, span, np.inf)[:, None]
    # Damped least squares, by Cramer's rule, since LAPACK's bits depend on the machine.
    outers = (x[:, :, None] * x[:, None] for x in np.moveaxis(rows, 1, 0))
    u, v, w = np.moveaxis(sum(outers, _DAMPING * np.eye(3)), 1, 0)
    fitted = np.c_[*(dot(missing, np.cross(p, q)) for p, q in ((v, w), (w, u), (u, v)))]
    return sides, dot(rows, fitted[:, None]) / dot(u, np.cross(v, w))[:, None]
