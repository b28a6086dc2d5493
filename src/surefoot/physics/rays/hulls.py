"""A ray through a hull, which is what lies behind all of its faces."""

from dataclasses import dataclass

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.compiler import Index, Real, Variable, maximum, table
from surefoot.model.geometries import Geometries
from surefoot.physics.collision.shapes import run_of, runs
from surefoot.physics.layout import Tables
from surefoot.physics.rays import spans
from surefoot.physics.rays.spans import THINNEST, Ray, Span
from surefoot.physics.vectors import Vec3

_FLAT = 1e-9  # of the extents


@dataclass(slots=True)
class _Face:
    """In units of the extents."""

    normal: Vec3
    offset: Real


def span(ray: Ray, geometry: Index | Real, extents: Vec3) -> Span:
    found = Variable(spans.box(ray, extents))
    shrink = Vec3(*(1 / maximum(each, THINNEST) for each in extents))
    for row in run_of("hull_first_plane", geometry):
        face = table("hull_planes", _Face)[row]
        found.set(found.get().within(spans.behind(ray, face.normal.stretched(shrink), face.offset)))
    return found.get()


def tables(forms: Geometries) -> Tables:
    """They take only elementwise arithmetic, which rounds alike on every machine."""
    owners = np.searchsorted(forms.shape_vertex_start, forms.hull_triangles[:, 0], "right") - 1
    planes = [
        _planes(forms.hull_vertices, forms.hull_triangles[owners == shape])
        if kind == "hull"
        else np.zeros((0, 4))
        for shape, kind in enumerate(forms.shape_types)
    ]
    return {
        **runs("hull_first_plane", np.cumsum([0, *map(len, planes)])),
        "hull_planes": np.concatenate([np.zeros((0, 4)), *planes]),
    }


def _planes(points: Floats, triangles: Integers) -> Floats:
    a, b, c = points[triangles.T]
    planes = _through(a, np.cross(b - a, c - a))
    if not len(planes):  # a point or a line, which no ray meets
        return np.array([[0.0, 0, 0, -1]])
    corners = points[np.unique(triangles)]
    if _heights(corners, planes[:1]).min() > -_FLAT:  # a flat hull needs a rim as well
        starts, ends = np.r_[a, b, c], np.r_[b, c, a]
        rims = _through(starts, np.cross(ends - starts, planes[0, :3]))
        planes = np.r_[planes[:1], -planes[:1], rims[_heights(corners, rims).max(axis=1) < _FLAT]]
    return planes


def _through(points: Floats, normals: Floats) -> Floats:
    """A sliver's normal is only rounding, and its neighbours serve in its place."""
    lengths = np.sqrt(sum(each * each for each in normals.T))
    x, y, z = normals[lengths > 1e-12].T / lengths[lengths > 1e-12]
    a, b, c = points[lengths > 1e-12].T
    return np.column_stack([x, y, z, x * a + y * b + z * c])


def _heights(points: Floats, planes: Floats) -> Floats:
    x, y, z, offset = planes.T[..., None]
    return np.asarray(x * points[:, 0] + y * points[:, 1] + z * points[:, 2] - offset)
