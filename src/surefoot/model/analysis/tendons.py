"""The tendons' lengths and moment arms at a pose, in NumPy."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.checks import Floats, Integers
from surefoot.geometry import wrapping
from surefoot.geometry.pose import Pose
from surefoot.geometry.wrapping import Path, Point, Ring
from surefoot.model.default_pose import frames, joint_axes, reference_q
from surefoot.model.sizes import SizedTables
from surefoot.model.types import LOOSE_JOINTS

_TINY = 1e-15  # m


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
    spans, axes = _route(model, poses, q), _dof_axes(model, joint_frames)
    moves, bodies = moving_dofs(model).astype(np.int8), span_bodies(model)
    arms = np.zeros((model.nspan, model.nv))
    for k in range(2):
        line = np.c_[np.cross(spans.ends[:, k], spans.directions[:, k]), spans.directions[:, k]]
        arms += (moves[bodies[:, k + 1]] - moves[bodies[:, k]]) * (line @ axes.T)
    tendons, starts = np.unique(model.span_tendon, return_index=True)
    lengths[tendons] += np.add.reduceat(spans.lengths / model.span_divisor, starts)
    jacobian[tendons] += np.add.reduceat(arms / model.span_divisor[:, None], starts)
    return lengths, jacobian


def moving_dofs(model: SizedTables) -> NDArray[np.bool]:
    """(nbody, nv): the dofs that move each body."""
    moves = np.arange(model.nbody)[:, None] == model.joint_body[model.dof_joint]
    for body in range(1, model.nbody):
        moves[body] |= moves[model.body_parent[body]]
    return np.asarray(moves)


def span_bodies(model: SizedTables) -> Integers:
    """(nspan, 3): the bodies of its first site, of its wrap or else its last site, and of that."""
    bodies = model.site_body[model.span_sites][:, [0, 1, 1]]
    is_wrapped = model.span_wrap >= 0
    bodies[is_wrapped, 1] = model.wrap_body[model.span_wrap[is_wrapped]]
    return bodies


def spool_sweeps(model: SizedTables) -> Floats:
    """(nspan, 2): about the angle that a span sweeps round its spool, on (1, the hinge's q).

    A whole turn of the hinge moves nothing, so this alone says how many turns are wound on.
    """
    lines = np.zeros((model.nspan, 2))
    if len(own := np.flatnonzero(model.span_spool >= 0)):
        hinges, flat = (
            model.span_spool[own],
            _flatten(model, frames(model, reference_q(model))[0], own),
        )
        axes = _turned(_unit(model.wrap_orientation[model.span_wrap[own]]), np.eye(3)[2])
        slopes = -np.sign(np.vecdot(axes, model.joint_axis[hinges]))
        sweeps = wrapping.winding(flat.start, flat.end)
        sweeps += wrapping.extra_turns(sweeps, 2 * np.pi * slopes * model.span_turns[own], np.floor)
        lines[own] = np.c_[sweeps - slopes * model.joint_reference[hinges], slopes]
    return lines


def _dof_axes(model: SizedTables, joint_frames: list[Pose]) -> Floats:
    """(nv, 6): each dof's spin, and the velocity that it gives the world's origin."""
    axes, points = [np.zeros((0, 6))], np.reshape([x.position for x in joint_frames], (-1, 3))
    for kind, axis, frame in zip(model.joint_types, model.joint_axis, joint_frames, strict=True):
        axes.append(joint_axes(kind, axis, frame.matrix).T)
        if kind in LOOSE_JOINTS:  # their v is in world axes
            axes[-1][:3, 3:] = np.eye(3)
    turns, slides = np.hsplit(np.concatenate(axes), 2)
    return np.asarray(np.c_[turns, slides + np.cross(points[model.dof_joint], turns)])


class _Spans(NamedTuple):
    lengths: Floats
    ends: Floats  # (nspan, 2, 3), in the world
    directions: Floats  # of the tendon at those


class _Flat(NamedTuple):
    """Spans in the planes of their wraps."""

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


def _flatten(model: SizedTables, poses: list[Pose], spans: Integers) -> _Flat:
    wraps, sites = model.span_wrap[spans], np.c_[model.span_sites, model.span_side][spans].T.ravel()
    bodies, turns = model.wrap_body[wraps], _unit(model.wrap_orientation[wraps])
    points = _on_bodies(poses, model.site_body[sites], model.site_offset[sites]).reshape(3, -1, 3)
    points -= _on_bodies(poses, bodies, model.wrap_offset[wraps])
    rotations = np.array([pose.rotation for pose in poses])[bodies]
    fixed = (_turned(rotations, _turned(turns, axis)) for axis in np.eye(3)[:2])
    is_sphere = (np.array(model.wrap_types, str) == "sphere")[wraps, None]
    x, y = (np.where(is_sphere, *pair) for pair in zip(_plane(*points[:2]), fixed, strict=True))
    start, end, side = (Point(np.vecdot(point, x), np.vecdot(point, y)) for point in points)
    return _Flat(x, y, start, end, side, np.linalg.norm(points[2], axis=1))


def _route(model: SizedTables, poses: list[Pose], q: Floats) -> _Spans:
    ends = _on_bodies(poses, model.site_body, model.site_offset)[model.span_sites]
    chords = ends[:, 1] - ends[:, 0]
    spans = _Spans(np.linalg.norm(chords, axis=1), ends, np.stack([_unit(chords)] * 2, axis=1))
    if not len(own := np.flatnonzero(model.span_wrap >= 0)):
        return spans
    x, y, start, end, side, side_distance = _flatten(model, poses, own)
    has_side, is_spool = model.span_side[own] >= 0, model.span_spool[own] >= 0
    radius, sweep = model.wrap_radius[model.span_wrap[own]], wrapping.winding(start, end)
    near = np.where(has_side, wrapping.winding(start, side) + wrapping.winding(side, end), sweep)
    constant, slope = spool_sweeps(model)[own[is_spool]].T
    near[is_spool] = constant + slope * q[model.joint_q_start[model.span_spool[own[is_spool]]]]
    sweep += wrapping.extra_turns(sweep, near, np.floor)
    path = wrapping.round_circle(start, end, radius, sweep, np.where, is_spool)
    if (is_ring := has_side & (side_distance < radius)).any():
        path = _through_rings(Ring(start, end, radius, np.where), is_ring, path)
    # A cylinder unrolls into a plane, in which the path is straight.
    rise = chords[own] - sum(np.vecdot(chords[own], axis)[:, None] * axis for axis in (x, y))
    spans.lengths[own[path.touches]] = np.hypot(path.length, np.linalg.norm(rise, axis=1))[
        path.touches
    ]
    for k, heading in enumerate((path.leaving, path.arriving)):
        flat = path.length[:, None] * (heading.x[:, None] * x + heading.y[:, None] * y)
        spans.directions[own[path.touches], k] = _unit(flat + rise)[path.touches]
    return spans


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
    x = _unit(start)
    normal = np.cross(x, end)
    any_normal = np.cross(x, np.eye(3)[np.abs(x).argmin(axis=1)])
    normal = np.where(np.vecdot(normal, normal)[:, None] > 1e-24, normal, any_normal)
    return x, _unit(np.cross(normal, x))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=_TINY))


def _turned(quaternions: Floats, vectors: Floats) -> Floats:
    twice = 2 * np.cross(quaternions[:, 1:], vectors)
    return np.asarray(vectors + quaternions[:, :1] * twice + np.cross(quaternions[:, 1:], twice))
