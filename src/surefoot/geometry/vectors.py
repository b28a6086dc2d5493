"""NumPy arrays of vectors, with x, y and z on the last axis, and of triangles."""

import numpy as np

from surefoot.checks import Floats, Integers


def dot(a: Floats, b: Floats) -> Floats:
    """Summed in a fixed order, so that every machine gives the same bits."""
    return np.asarray(a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2])


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.sqrt(dot(vectors, vectors) + 1e-300)[..., None])


def normals_of(corners: Floats) -> Floats:
    """The unit normal of each triangle, from its corners, (n, 3, 3)."""
    return unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))


def has_area(corners: Floats) -> Integers:
    """The indices of the triangles whose corners are not on one line."""
    one, other = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    across = np.cross(one, other)
    return np.flatnonzero(dot(across, across) > 1e-18 * (dot(one, one) + dot(other, other)) ** 2)
