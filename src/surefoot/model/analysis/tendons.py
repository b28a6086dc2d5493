"""The tendons' lengths and moment arms at a pose, in NumPy."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.checks import Floats, Integers
from surefoot.geometry import wrapping
from surefoot.geometry.idlers import Chain, Circle
from surefoot.geometry.pose import Pose, normalised
from surefoot.geometry.wrapping import Path, Point, Ring
from surefoot.model.default_pose import frames, joint_axes, reference_q
from surefoot.model.sizes import SizedTables
from surefoot.model.types import LOOSE_JOINTS


def tendon_geometry(model: SizedTables, q: Floats) -> tuple[Floats, Floats]:
    """The lengths (ntendon,), and their rates for a unit rate of each dof (ntendon, nv)."""
    positions = q[model.joint_q_start[model.dof_joint[model.term_dof]]]
    terms = model.term_coefficient * positions
    lengths = np.bincount(model.term_tendon, terms, model.ntendon).astype(float)
    jacobian = np.zeros((model.ntendon, model.nv))
    np.add.at(jacobian, (model.term_tendon, model.term_dof), model.term_coefficient)
    if not model.nspan:
        return lengths, jacobian
    poses, joint_frames = frames(model, q)
    pieces, moves = Pieces.of(model), moving_dofs(model).astype(np.int8)
    route = _route(model, poses, q, pieces)
    lines = np.c_[np.cross(route.points, route.directions), route.directions]
    arms = (moves[pieces.far] - moves[pieces.near]) * (lines @ dof_axes(model, joint_frames).T)
    lengths += np.bincount(model.span_tendon, route.lengths / model.span_divisor, model.ntendon)
    tendons, starts = np.unique(model.span_tendon[pieces.span], return_index=True)
    jacobian[tendons] += np.add.reduceat(arms / model.span_divisor[pieces.span, None], starts)
    return lengths, jacobian


def piece_rays(model: SizedTables, poses: list[Pose], q: Floats) -> tuple[Floats, Floats]:
    """Where each of the `Pieces` begins in the world, and its direction."""
    return _route(model, poses, q, Pieces.of(model))[1:]


def moving_dofs(model: SizedTables) -> NDArray[np.bool]:
    """(nbody, nv): the dofs that move each body."""
    moves = np.arange(model.nbody)[:, None] == model.joint_body[model.dof_joint]
    for body in range(1, model.nbody):
        moves[body] |= moves[model.body_parent[body]]
    return np.asarray(moves)


class Chains(NamedTuple):
    """The spans that have several wraps. Each has a row of `wraps` and `sides`, padded with −1."""

    spans: Integers
    wraps: Integers
    sides: Integers

    @staticmethod
    def of(model: SizedTables) -> "Chains":
        spans = np.flatnonzero(model.span_idlers)
        is_idler = np.arange(model.span_idlers.max(initial=0)) < model.span_idlers[spans, None]
        wraps, sides = np.full((2, *is_idler.shape), -1)
        wraps[is_idler], sides[is_idler] = model.idler_wrap, model.idler_side
        return Chains(
            spans, np.c_[model.span_wrap[spans], wraps], np.c_[model.span_side[spans], sides]
        )


class Pieces(NamedTuple):
    """The straight pieces of all spans, each from one body to another.

    A span with one wrap has a piece from each site to the wrap. A chain's pieces go in order.
    """

    first: Integers  # each span's first piece; the other fields have a row for each piece
    span: Integers
    site: Integers  # at which it begins, or −1 on a wrap
    near: Integers  # the body on which it begins
    far: Integers  # the body on which it ends

    @staticmethod
    def of(model: SizedTables) -> "Pieces":
        counts, chains = 1 + (model.span_wrap >= 0) + model.span_idlers, Chains.of(model)
        first, span = np.cumsum(counts) - counts, np.repeat(np.arange(model.nspan), counts)
        site = model.span_sites[span, np.minimum(np.arange(len(span)) - first[span], 1)]
        near, far = model.site_body[site], model.site_body[model.span_sites[span, 1]]
        is_wrapped = model.span_wrap[span] >= 0
        far[is_wrapped] = model.wrap_body[model.span_wrap[span[is_wrapped]]]
        for number, wraps in zip(chains.spans, chains.wraps, strict=True):
            bodies, (start, end) = model.wrap_body[wraps[wraps >= 0]], model.span_sites[number]
            own = span == number
            site[own] = np.r_[start, [-1] * len(bodies)]
            near[own] = np.r_[near[first[number]], bodies]
            far[own] = np.r_[bodies, model.site_body[end]]
        return Pieces(first, span, site, near, far)


def spool_sweeps(model: SizedTables) -> Floats:
    """(nspan, 2): (a, b), such that a span sweeps about a + b q round its spool's hinge.

    A whole turn of the hinge moves nothing, so this alone says how many turns are wound on.
    """
    lines = np.zeros((model.nspan, 2))
    if len(own := np.flatnonzero(model.span_spool >= 0)):
        hinges, poses = model.span_spool[own], frames(model, reference_q(model))[0]
        flat = _flatten(model, poses, own)
        axes = _turned(normalised(model.wrap_orientation[model.span_wrap[own]]), np.eye(3)[2])
        slopes = -np.sign(np.vecdot(axes, model.joint_axis[hinges]))
        sweeps = wrapping.winding(flat.start, flat.end)
        sweeps += wrapping.extra_turns(sweeps, 2 * np.pi * slopes * model.span_turns[own], np.floor)
        lines[own] = np.c_[sweeps - slopes * model.joint_reference[hinges], slopes]
    return lines


def dof_axes(model: SizedTables, joint_frames: list[Pose]) -> Floats:
    """(nv, 6): each dof's spin, and the velocity that it gives the world's origin."""
    axes, points = [np.zeros((0, 6))], np.reshape([x.position for x in joint_frames], (-1, 3))
    for kind, axis, frame in zip(model.joint_types, model.joint_axis, joint_frames, strict=True):
        axes.append(joint_axes(kind, axis, frame.matrix).T)
        if kind in LOOSE_JOINTS:  # their v is in world axes
            axes[-1][:3, 3:] = np.eye(3)
    turns, slides = np.hsplit(np.concatenate(axes), 2)
    return np.asarray(np.c_[turns, slides + np.cross(points[model.dof_joint], turns)])


class _Route(NamedTuple):
    lengths: Floats  # of the spans
    points: Floats  # where each piece begins, in the world
    directions: Floats


class _Flat(NamedTuple):
    """Spans projected into the planes of their wraps, whose axes in the world are `x` and `y`."""

    x: Floats
    y: Floats
    start: Point
    end: Point
    side: Point
    side_distance: Floats  # from the centre, in space


def _on_bodies(poses: list[Pose], bodies: Integers, offsets: Floats) -> Floats:
    origins = np.array([pose.position for pose in poses])
    rotations = np.array([pose.rotation for pose in poses])
    return np.asarray(origins[bodies] + _turned(rotations[bodies], offsets))


def _centres(model: SizedTables, poses: list[Pose], wraps: Integers) -> Floats:
    return _on_bodies(poses, model.wrap_body[wraps], model.wrap_offset[wraps])


def _flatten(model: SizedTables, poses: list[Pose], spans: Integers) -> _Flat:
    wraps, sites = model.span_wrap[spans], np.c_[model.span_sites, model.span_side][spans].T.ravel()
    bodies, turns = model.wrap_body[wraps], normalised(model.wrap_orientation[wraps])
    points = _on_bodies(poses, model.site_body[sites], model.site_offset[sites]).reshape(3, -1, 3)
    if (is_chain := model.span_idlers[spans] > 0).any():  # a spool counts up to the next centre
        first_idler = np.cumsum(model.span_idlers) - model.span_idlers
        points[1, is_chain] = _centres(model, poses, model.idler_wrap[first_idler[spans[is_chain]]])
    points -= _centres(model, poses, wraps)
    rotations = np.array([pose.rotation for pose in poses])[bodies]
    fixed = (_turned(rotations, _turned(turns, axis)) for axis in np.eye(3)[:2])
    is_sphere = (np.array(model.wrap_types, str) == "sphere")[wraps, None]
    x, y = (np.where(is_sphere, *pair) for pair in zip(_plane(*points[:2]), fixed, strict=True))
    start, end, side = (Point(np.vecdot(point, x), np.vecdot(point, y)) for point in points)
    return _Flat(x, y, start, end, side, np.linalg.norm(points[2], axis=1))


def _route(model: SizedTables, poses: list[Pose], q: Floats, pieces: Pieces) -> _Route:
    sites = _on_bodies(poses, model.site_body, model.site_offset)
    chords = sites[model.span_sites[:, 1]] - sites[model.span_sites[:, 0]]
    is_first = np.arange(len(pieces.span)) == pieces.first[pieces.span]
    directions = np.where(is_first[:, None], 1, -1) * normalised(chords)[pieces.span]
    route = _Route(np.linalg.norm(chords, axis=1), sites[pieces.site], directions)
    constant, slope = spool_sweeps(model).T
    wound = constant + slope * np.append(q, 0)[np.append(model.joint_q_start, -1)[model.span_spool]]
    if len(own := np.flatnonzero((model.span_wrap >= 0) & (model.span_idlers == 0))):
        flat = _flatten(model, poses, own)
        path = _path(model, flat, own, wound[own])
        # A cylinder unrolls into a plane, in which the path is straight.
        normal, touches = np.cross(flat.x, flat.y), path.touches
        rise = np.vecdot(chords[own], normal)
        route.lengths[own[touches]] = np.hypot(path.length, rise)[touches]
        for k, (way, sign) in enumerate(((path.leaving, 1), (path.arriving, -1))):
            step = path.length[:, None] * _in_space(way, flat) + rise[:, None] * normal
            directions[pieces.first[own[touches]] + k] = sign * normalised(step)[touches]
    if model.nidler:
        _route_chains(model, poses, sites, wound, pieces, route)
    return route


def _in_space(point: Point, flat: _Flat) -> Floats:
    return np.asarray(point.x[:, None] * flat.x + point.y[:, None] * flat.y)


def _path(model: SizedTables, flat: _Flat, spans: Integers, wound: Floats) -> Path:
    _, _, start, end, side, side_distance = flat
    has_side, is_spool = model.span_side[spans] >= 0, model.span_spool[spans] >= 0
    radius, sweep = model.wrap_radius[model.span_wrap[spans]], wrapping.winding(start, end)
    near = np.where(has_side, wrapping.winding(start, side) + wrapping.winding(side, end), sweep)
    sweep += wrapping.extra_turns(sweep, np.where(is_spool, wound, near), np.floor)
    path = wrapping.round_circle(start, end, radius, sweep, np.where, is_spool)
    if (is_ring := has_side & (side_distance < radius)).any():
        return _through_rings(Ring(start, end, radius, np.where), is_ring, path)
    return path


def _route_chains(
    model: SizedTables,
    poses: list[Pose],
    sites: Floats,
    wound: Floats,
    pieces: Pieces,
    route: _Route,
) -> None:
    spans, wraps, sides = Chains.of(model)
    flat, (origin, end) = _flatten(model, poses, spans), sites[model.span_sites[spans].T]

    def in_plane(points: Floats) -> Point:
        return Point(np.vecdot(points - origin, flat.x), np.vecdot(points - origin, flat.y))

    centres = [np.where(x[:, None] < 0, end, _centres(model, poses, x)) for x in wraps.T]
    radii = np.where(wraps < 0, 0, model.wrap_radius[wraps]).T
    guides = [np.where(x[:, None] < 0, c, sites[x]) for x, c in zip(sides.T, centres, strict=True)]
    chain = Chain(
        in_plane(origin),
        in_plane(end),
        [Circle(*in_plane(centre), radius) for centre, radius in zip(centres, radii, strict=True)],
        [*map(in_plane, guides)],
        model.span_spool[spans] >= 0,
        wound[spans],
        np.where,
        np.floor,
    )
    senses = [*np.zeros(radii.shape)]
    for _ in range(chain.most_rounds):
        if np.array_equal(senses, senses := chain.improved(senses)):
            break
    (level, stretches), normal = chain.path(senses), np.cross(flat.x, flat.y)
    rise = np.vecdot(end - origin, normal)[:, None] * normal
    route.lengths[spans] = np.hypot(level, np.linalg.norm(rise, axis=1))
    for k, (start, way, _, before) in enumerate(stretches):
        has_it = k <= model.span_idlers[spans] + 1
        own, share = pieces.first[spans[has_it]] + k, np.broadcast_to(before, len(spans)) / level
        route.points[own] = (origin + _in_space(start, flat) + share[:, None] * rise)[has_it]
        route.directions[own] = normalised(level[:, None] * _in_space(way, flat) + rise)[has_it]


def _through_rings(ring: Ring, is_ring: NDArray[np.bool], outside: Path) -> Path:
    incidence, is_touched = ring.first_guess(), is_ring & ring.is_touched()
    for _ in range(wrapping.MAX_NEWTON_STEPS):
        incidence = incidence + (step := np.where(is_touched, ring.newton_step(incidence), 0))
        if np.abs(step).max() < 1e-9:
            break
    chosen = [np.where(is_ring, *pair) for pair in zip(ring.path(incidence), outside, strict=True)]
    return Path._make([*chosen[:4], *map(Point._make, chosen[4:])])


def _plane(start: Floats, end: Floats) -> tuple[Floats, Floats]:
    """Two axes of the plane through the origin and both points, or of any such plane."""
    x = normalised(start)
    normal = np.cross(x, end)
    any_normal = np.cross(x, np.eye(3)[np.abs(x).argmin(axis=1)])
    normal = np.where(np.vecdot(normal, normal)[:, None] > 1e-24, normal, any_normal)
    return x, normalised(np.cross(normal, x))


def _turned(quaternions: Floats, vectors: Floats) -> Floats:
    twice = 2 * np.cross(quaternions[:, 1:], vectors)
    return np.asarray(vectors + quaternions[:, :1] * twice + np.cross(quaternions[:, 1:], twice))
