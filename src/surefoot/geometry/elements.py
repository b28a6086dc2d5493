"""Meshes of segments, triangles and tetrahedra.

This uses only elementwise arithmetic, which rounds alike on every machine.
"""

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.geometry.vectors import dot

_FACES = [[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]]  # of a tetrahedron, anticlockwise outside


def length(vectors: Floats) -> Floats:
    return np.sqrt(dot(vectors, vectors))


def measures(points: Floats, elements: Integers) -> Floats:
    """Each element's length, area or volume. An inverted tetrahedron's is negative."""
    first, *others = points[elements.T]
    edges = [each - first for each in others]
    if len(edges) == 1:
        return length(edges[0])
    normals = np.cross(edges[0], edges[1])
    return length(normals) / 2 if len(edges) == 2 else dot(normals, edges[2]) / 6


def longest_edges(points: Floats, elements: Integers) -> Floats:
    corners = points[elements]
    return np.asarray(length(corners[:, :, None] - corners[:, None]).max(axis=(1, 2)))


def lumped(points: Floats, elements: Integers) -> Floats:
    """Each point's equal share of the `measures` of its elements."""
    corners = elements.shape[1]
    shares = np.repeat(measures(points, elements) / corners, corners)
    return np.asarray(np.bincount(elements.ravel(), shares, len(points)), float)


def edges_of(elements: Integers) -> Integers:
    """Each pair of corners that share an element, once, with the lower first."""
    pairs = elements[:, np.transpose(np.triu_indices(elements.shape[1], 1))]
    return np.unique(np.sort(pairs.reshape(-1, 2), axis=1), axis=0)


def boundary(tetrahedra: Integers) -> Integers:
    """The surface of a tetrahedral mesh: the faces that only one tetrahedron has."""
    faces = tetrahedra[:, _FACES].reshape(-1, 3)
    _, kinds, counts = np.unique(
        np.sort(faces, axis=1), axis=0, return_inverse=True, return_counts=True
    )
    return np.asarray(faces[counts[kinds.reshape(-1)] == 1])


def shape_gradients(points: Floats, elements: Integers) -> Floats:
    """The gradients of each element's linear shape functions, except its first corner's.

    The result is (elements, dimensions, dimensions). A triangle's gradients are in its own plane,
    whose x axis is along its first edge.
    """
    first, *others = points[elements.T]
    edges, size = [each - first for each in others], measures(points, elements)
    if len(edges) == 3:
        normals = [np.cross(edges[k - 2], edges[k - 1]) for k in range(3)]
        return np.asarray(np.stack(normals, axis=1) / (6 * size)[:, None, None])
    base = length(edges[0])
    along, height = dot(edges[0], edges[1]) / base, 2 * size / base
    entries = [1 / base, -along / (base * height), 0 * base, 1 / height]
    return np.stack(entries, axis=1).reshape(-1, 2, 2)
