"""A cable as a row of rigid capsules, and the elastic junctions that hold them together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.geometry.elements import measures
from surefoot.geometry.pose import UNTURNED, Pose, multiply, normalised, turn_about
from surefoot.model.builder.parts import WORLD, Deformable, Parts
from surefoot.model.builder.row import Part

ALONG = np.array([1.0, 0.0, 0.0])  # in a segment's frame, whose origin is its first vertex
Z_ALONG = turn_about((0, 1, 0), np.pi / 2)  # of its capsule
# Segments that are fewer than this many radii apart along the cable overlap in a tight bend.
_OVERLAP = 3.0


@dataclass(frozen=True)
class Junction(Part):
    deformable: str
    bodies: tuple[str, str]
    anchors: Floats
    frames: Floats
    length: float
    bends: bool


def segment_poses(points: Floats, elements: Integers) -> list[Pose]:
    """Each segment's pose. It turns from the last by the least rotation, so there is no twist."""
    poses = [Pose()]
    for start, end in points[elements]:
        own = normalised(end - start) @ poses[-1].matrix
        turn = np.r_[1 + own[0], np.cross(ALONG, own)]
        turn = normalised(turn) if turn[0] > 1e-12 else np.array([0.0, 0.0, 0.0, 1.0])
        poses.append(Pose(start, normalised(multiply(poses[-1].rotation, turn))))
    return poses[1:]


def _gaps(cable: Deformable, vertex: int) -> Floats:
    """How far along the cable each segment is from a vertex."""
    marks = np.r_[0, np.cumsum(measures(cable.rest, cable.elements))]
    laps = [-marks[-1], 0, marks[-1]] if len(marks) > len(cable.rest) else [0]
    places = marks[vertex] + np.array(laps)[:, None]
    return np.asarray(np.maximum(marks[:-1] - places, places - marks[1:]).clip(0).min(axis=0))


def segments_near(cable: Deformable, vertex: int) -> list[str]:
    return [
        cable.segments[k] for k in np.flatnonzero(_gaps(cable, vertex) < _OVERLAP * cable.radius)
    ]


def may_touch(parts: Parts, cable: Deformable, vertex: int, body: str) -> bool:
    """Whether a vertex that is pinned to `body` may be inside one of that body's shapes."""
    if body != WORLD:
        return True
    for shape in (x for x in parts.shapes if x.body == WORLD):
        point, size = shape.pose.inverse.apply(cable.offsets[vertex]), shape.geometry.size
        gap = point[2] if shape.type == "plane" else np.abs(point).max() - 2 * size.max()
        if gap < cable.radius:
            return True
    return False


def neighbours(cable: Deformable) -> list[tuple[str, str]]:
    """The pairs of segments that must not collide."""
    ends = zip(cable.segments, cable.elements[:, 1], strict=True)
    return [
        (own, other) for own, end in ends for other in segments_near(cable, end) if other != own
    ]


def clamped(cable: Deformable) -> list[bool]:
    """For each segment, whether both of its ends are pinned to one body."""
    return [
        {a, b} <= cable.pinned and cable.bodies[a] == cable.bodies[b]
        for a, b in cable.elements.tolist()
    ]


def pinned_to(parts: Parts, cable: Deformable, vertices: Integers, body: str) -> Deformable:
    bodies, offsets = list(cable.bodies), cable.offsets.copy()
    frame = parts.world_pose(body).inverse
    for k in vertices:
        bodies[k], offsets[k] = body, (frame @ parts.world_pose(bodies[k])).apply(offsets[k])
    return replace(cable, bodies=tuple(bodies), offsets=offsets)


def junctions(cable: Deformable) -> Iterator[Junction]:
    """Yield the junctions between segments, and at pins.

    Each stands for half the length of each of its segments that is not clamped.
    """
    names, lengths = cable.segments, measures(cable.rest, cable.elements)
    is_clamped = clamped(cable)
    free = np.where(is_clamped, 0, lengths) / 2
    for k, turn in enumerate(cable.rest_turns):
        if length := free[k] + free[after := (k + 1) % len(names)]:
            half = normalised(np.copysign(1, turn[0]) * turn + UNTURNED)
            frames = np.array([half, half * [1, -1, -1, -1]])
            anchors = np.array([lengths[k] * ALONG, 0 * ALONG])
            yield Junction(cable.name, (names[k], names[after]), anchors, frames, length, True)
    for vertex in sorted(cable.pinned - {*cable.elements[is_clamped].ravel().tolist()}):
        k = min(vertex, len(names) - 1)
        anchors = np.array([cable.offsets[vertex], (vertex - k) * lengths[k] * ALONG])
        ends = cable.bodies[vertex], names[k]
        yield Junction(cable.name, ends, anchors, np.array([UNTURNED] * 2), free[k], False)
