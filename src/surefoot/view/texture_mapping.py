"""Triangles for a primitive or a plane, with a texture laid on them as MuJoCo lays it.

Here u runs to the right of an image and v down it, both from 0 to 1.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import trimesh

from surefoot.checks import Floats, Integers
from surefoot.formats.meshes.visual_files import Texture, VisualPart
from surefoot.view.terrain import grid_triangles
from surefoot.view.texture_images import ATLAS, Paint

_SIZE_ALONG_AXES = {"sphere": [0, 0, 0], "capsule": [0, 0, 1], "cylinder": [0, 0, 1]}
_THINNEST = 1e-6  # m
# OpenGL's cube map: for each face, the directions of its middle, of u and of v.
_X, _Y, _Z = np.eye(3)
_CUBE_FACES = np.array(
    [
        [_X, -_Z, -_Y],
        [-_X, _Z, -_Y],
        [_Y, _X, _Z],
        [-_Y, _X, -_Z],
        [_Z, _X, -_Y],
        [-_Z, -_X, -_Y],
    ]
)


class _Patch(NamedTuple):
    """A smooth part of a primitive's surface."""

    unit: Floats  # (triangles, 3, 3): the corners, in units of its half sizes along x, y and z
    uv: Floats  # (triangles, 3, 2)


def textured_primitive(kind: str, size: Floats, paint: Paint) -> VisualPart:
    """`size` is as in `shape_size`."""
    half = np.maximum(size[_SIZE_ALONG_AXES.get(kind, [0, 1, 2])], _THINNEST)
    patches, stretch = [*_patches(kind, half)], half if paint.spec.is_uniform else np.ones(3)
    if paint.spec.is_cube:
        inset = 0.5 * ATLAS[0] / paint.image.width  # half a pixel, or the next face would show
        patches = [x for patch in patches for x in _on_cube_faces(patch, stretch, inset)]
    else:
        patches = [x._replace(uv=x.uv * paint.spec.repeat * stretch[:2]) for x in patches]
    corners = half * np.concatenate([x.unit for x in patches])
    return _part(corners, np.concatenate([x.uv for x in patches]), paint)


def plane_tile(size: Floats, paint: Paint) -> Floats:
    """(2,), in m: how often the texture repeats on a plane. A half `size` of 0 is infinite."""
    scales_with_plane = (size[:2] > 0) & (not paint.spec.is_uniform)
    return np.asarray(2 * np.where(scales_with_plane, size[:2], 1) / paint.spec.repeat)


def textured_plane(size: Floats, paint: Paint, reach: float) -> VisualPart:
    """A square of half width `reach`, over which the texture goes on beyond the plane's `size`."""
    square = np.array([[-1, -1, 0], [-1, 1, 0], [1, -1, 0], [1, 1, 0]])
    corners, tile = reach * square[grid_triangles(2, 2)[0]], plane_tile(size, paint)
    start = np.where(size[:2] > 0, size[:2] / tile, 0.5)  # the place in the image of the origin
    return _part(corners, start + corners[..., :2] * [1, -1] / tile, paint)


def _patches(kind: str, half: Floats) -> Iterator[_Patch]:
    counts = (9, 9) if kind == "box" else (25, 13)  # of the lines of a grid, along u and v
    lines = np.meshgrid(*(np.linspace(0, 1, count) for count in counts), indexing="ij")
    uv = np.stack(lines, axis=2).reshape(-1, 2)[grid_triangles(*counts).reshape(-1, 3)]
    u, v = np.moveaxis(uv, 2, 0)

    def revolved(radius: Floats, z: Floats) -> Floats:
        return np.stack([radius * np.cos(2 * np.pi * u), radius * np.sin(2 * np.pi * u), z], axis=2)

    def at_latitude(angle: Floats) -> Floats:
        return revolved(np.cos(angle), np.sin(angle))

    if kind in ("sphere", "ellipsoid"):
        yield _Patch(at_latitude(np.pi * (0.5 - v)), uv)
    if kind in ("cylinder", "capsule"):
        yield _Patch(revolved(np.ones_like(v), 1 - 2 * v), uv)
    for sign in (1, -1):
        if kind == "cylinder":
            disc = revolved(v, np.full_like(v, sign))
            yield _Patch(disc, (1 + disc[..., :2]) / 2)
        elif kind == "capsule":
            dome = at_latitude(np.pi / 2 * ((sign > 0) - v))
            yield _Patch(dome * half[0] / half + sign * _Z, uv)
        elif kind == "box":
            on_face = np.stack([2 * u - 1, 1 - 2 * v], axis=2)
            yield from (_Patch(np.insert(on_face, k, sign, axis=2), uv) for k in range(3))


def _on_cube_faces(patch: _Patch, stretch: Floats, inset: float) -> Iterator[_Patch]:
    """Cut a patch along a cube map's edges, so that each triangle lies in one face's image."""
    for number, (middle, right, down) in enumerate(_CUBE_FACES):
        rays = (patch.unit * stretch).reshape(-1, 3)
        triangles = np.arange(len(rays)).reshape(-1, 3)
        for normal in (middle + right, middle - right, middle + down, middle - down):
            rays, triangles = _in_front(rays, triangles, normal)
        corners = rays[triangles]
        on_face = corners @ np.c_[right, down] / (corners @ middle)[..., None]
        cell = number % ATLAS[0], number // ATLAS[0]
        uv = (cell + np.clip((1 + on_face) / 2, inset, 1 - inset)) / ATLAS
        yield _Patch(corners / stretch, uv)


def _in_front(points: Floats, triangles: Integers, normal: Floats) -> tuple[Floats, Integers]:
    """What is left of a mesh on one side of a plane through the origin."""
    cut = trimesh.intersections.slice_faces_plane  # it also returns texture coordinates
    return cut(points, triangles, normal, np.zeros(3))[:2]  # type: ignore[no-untyped-call, no-any-return]


def _part(corners: Floats, uv: Floats, paint: Paint) -> VisualPart:
    """Weld the triangles of a convex surface round the origin, and turn them to face outwards."""
    is_inward = (np.linalg.det(corners) < 0)[:, None, None]
    corners, uv = (np.where(is_inward, each[:, ::-1], each) for each in (corners, uv))
    vertices, numbers = np.unique(corners.reshape(-1, 3).round(9), axis=0, return_inverse=True)
    triangles = numbers.reshape(-1, 3)
    has_area = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
    mean = np.asarray(paint.image).mean(axis=(0, 1)) / 255
    texture = Texture(paint.image, [0, 1] + uv[has_area] * [1, -1], is_robots=True)
    return VisualPart(vertices, triangles[has_area], (*mean.tolist(), 1.0), texture)
