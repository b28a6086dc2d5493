"""A ray through a hull, which is what lies behind all of its faces."""

from dataclasses import dataclass

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.compiler import Index, Real, Variable, table
from surefoot.geometry.elements import length
from surefoot.geometry.vectors import dot
from surefoot.model.geometries import Geometries
from surefoot.physics.collision.shapes import run_of, runs
from surefoot.physics.layout import Tables
from surefoot.physics.rays import spans
from surefoot.physics.rays.spans import Ray, Span
from surefoot.physics.vectors import Vec3

_FLAT = 1e-9  # of the extents


@dataclass(slots=True)
class _Face:
    """In units of the extents."""

    normal: Vec3
    offset: Real


def span(ray: Ray, geometry: Index | Real, extents: Vec3) -> Span:
    found = Variable(spans.box(ray, extents))
    shrink = spans.reciprocals(extents)
    for row in run_of("hull_first_plane", geometry):
        face = table("hull_planes", _Face)[row]
        found.set(found.get().within(spans.behind(ray, face.normal.stretched(shrink), face.offset)))
    return found.get()


def tables(forms: Geometries) -> Tables:
    """Each hull's planes, by elementwise arithmetic, which rounds alike on every machine."""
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
    """Planes through these points. Slivers are left out, as their normals are only rounding."""
    is_kept = (lengths := length(normals)) > 1e-12
    units = normals[is_kept] / lengths[is_kept, None]
    return np.column_stack([units, dot(units, points[is_kept])])


def _heights(points: Floats, planes: Floats) -> Floats:
    """Of shape (planes, points)."""
    return dot(planes[:, None, :3], points) - planes[:, 3:]
