"""Triangle meshes to collide with, as the corners of their triangles."""

import numpy as np

import surefoot as sf
from shapes import add_loose, with_every_family


def sheet(points):
    """Two triangles for each cell of a grid of points."""
    a, b, c, d = points[:-1, :-1], points[1:, :-1], points[1:, 1:], points[:-1, 1:]
    return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3)


def field(heights, half=1.0):
    x, y = np.meshgrid(*(np.linspace(-half, half, n) for n in heights.shape), indexing="ij")
    return sheet(np.dstack([x, y, heights]))


def floor(cells, half=1.0):
    return field(np.zeros((cells + 1, cells + 1)), half)


def block(half, cells=1):
    """The six sides of a box, each cut into cells² squares."""
    sides = [np.roll(floor(cells) + np.array([0, 0, s]), k, -1) for k in range(3) for s in (1, -1)]
    return np.concatenate(sides).round(12) * half


def tube(radius, half_length, sides=32, rings=1):
    """Along z, with open ends."""
    angle = 2 * np.pi * (np.arange(sides + 1) % sides) / sides
    angle, z = np.meshgrid(angle, np.linspace(-half_length, half_length, rings + 1))
    return sheet(np.dstack([radius * np.cos(angle), radius * np.sin(angle), z]))


def add_soup(builder, corners, body="world", **options):
    """In any order and winding, and with no vertex shared."""
    rng = np.random.default_rng(0)
    triangles = rng.permuted(rng.permutation(np.arange(corners.size // 3).reshape(-1, 3)), axis=1)
    builder.add_shape(body, "mesh", vertices=corners.reshape(-1, 3), triangles=triangles, **options)


def on_soup(kind, corners, gravity=9.81, shape=None, **material):
    """Shape 0 is the mesh. All these models share one kernel."""
    builder = sf.Builder(gravity=(0, 0, -gravity))
    add_soup(builder, corners, **material)
    add_loose(builder, kind, **material, **shape or {})
    return with_every_family(builder)
