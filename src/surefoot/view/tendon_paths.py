"""The lines along which spatial tendons and springs run."""

import numpy as np

from surefoot.checks import Floats
from surefoot.geometry.pose import Pose, normalised
from surefoot.model.analysis.tendons import Pieces, piece_rays
from surefoot.model.model import Model

_ARC_POINTS = 12
_ON_SURFACE = 1e-3  # of a wrap's radius


def segments(model: Model, poses: list[Pose], q: Floats) -> Floats:
    """(count, 2, 3), in the world."""
    paths = [
        np.array([poses[body].apply(anchor) for body, anchor in zip(*ends, strict=True)])
        for ends in zip(model.spring_bodies, model.spring_anchors, strict=True)
    ]
    if model.nspan:
        (points, directions), first = piece_rays(model, poses, q), Pieces.of(model).first
        idlers = np.split(model.idler_wrap, np.cumsum(model.span_idlers))
        for span, (k, wrap) in enumerate(zip(first, model.span_wrap, strict=True)):
            site = model.span_sites[span, 1]
            end, way = poses[model.site_body[site]].apply(model.site_offset[site]), [points[k]]
            if len(idlers[span]):  # each piece begins where the wrap before it ends
                for j, own in enumerate([wrap, *idlers[span]], k):
                    way += [*_Wrap(model, poses, own).arc(points[j], directions[j], points[j + 1])]
            elif wrap >= 0:  # a piece runs from each site
                way += [
                    *_Wrap(model, poses, wrap).between(points[k : k + 2], directions[k : k + 2])
                ]
            paths.append(np.array([*way, end]))
    return np.concatenate([np.stack([path[:-1], path[1:]], axis=1) for path in paths])


class _Wrap:
    def __init__(self, model: Model, poses: list[Pose], wrap: int) -> None:
        own = Pose(model.wrap_offset[wrap], model.wrap_orientation[wrap])
        pose = poses[model.wrap_body[wrap]] @ own
        self._centre, self._radius = pose.position, model.wrap_radius[wrap]
        axis = pose.matrix[:, 2] * (model.wrap_types[wrap] == "cylinder")
        self._across = np.eye(3) - np.outer(axis, axis)  # drops what is along a cylinder

    def between(self, sites: Floats, directions: Floats) -> Floats:
        """The points between two sites, from which the tendon leaves in these directions."""
        if directions[0] @ directions[1] < -1 + 1e-9:
            return np.zeros((0, 3))
        if (last := self._tangent_point(sites[1], directions[1])) is not None:
            return self.arc(sites[0], directions[0], last)
        # It passes through a ring, and bends where the two rays meet.
        lengths = np.linalg.lstsq((directions * [[1], [-1]]).T, sites[1] - sites[0])[0]
        return np.asarray(sites[:1] + lengths[0] * directions[0])

    def arc(self, start: Floats, direction: Floats, last: Floats) -> Floats:
        """From where a ray touches the wrap, round it to `last`. Whole turns are left out."""
        first = self._tangent_point(start, direction)
        if first is None or not self._is_on(last) or np.allclose(first, last, 0, 1e-7):
            return last[None]
        out, end = (self._across @ (point - self._centre) for point in (first, last))
        ahead = self._radius * normalised(self._across @ direction)
        shares = np.linspace(0, 1, _ARC_POINTS)[:, None]
        angles = shares * (np.arctan2(end @ ahead, end @ out) % (2 * np.pi))
        along = (1 - shares) * (first - out) + shares * (last - end)
        return np.asarray(along + np.cos(angles) * out + np.sin(angles) * ahead)

    def _tangent_point(self, start: Floats, direction: Floats) -> Floats | None:
        level = self._across @ direction
        nearest = start + direction * (level @ (self._centre - start)) / max(level @ level, 1e-24)
        return nearest if self._is_on(nearest) else None

    def _is_on(self, point: Floats) -> bool:
        distance = np.linalg.norm(self._across @ (point - self._centre))
        return bool(abs(distance / self._radius - 1) < _ON_SURFACE)
