"""The tables that `mesh.py` reads: each mesh's triangles and ridges, each in a tree of boxes."""

from weakref import WeakKeyDictionary

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.geometry.box_tree import box_tree
from surefoot.geometry.creases import NEIGHBOURS, creases
from surefoot.geometry.meshes import Mesh
from surefoot.geometry.vectors import has_area, normals_of
from surefoot.model.geometries import Geometries
from surefoot.model.model import Model
from surefoot.physics.collision.hull_tables import GrowingTable
from surefoot.physics.layout import Layout, Tables

# A cache, since a simulator builds its tables anew for each set of overridden parameters.
_known: WeakKeyDictionary[Model, Tables] = WeakKeyDictionary()


def tables(layout: Layout) -> Tables:
    """A mesh that only rays meet has no ridges."""
    if layout.model not in _known:
        forms = Geometries.of(layout.model)
        spares = np.arange(layout.model.nshape, len(forms))
        _known[layout.model] = _tables(forms, np.r_[layout.paired_shapes, spares])
    return _known[layout.model]


def _tables(forms: Geometries, colliding: Integers) -> Tables:
    nodes, triangles, faces = GrowingTable(9), GrowingTable(9), GrowingTable(9)
    ridges, neighbours = GrowingTable(6), GrowingTable(3 * NEIGHBOURS)
    roots, starts = np.zeros((len(forms) + 1, 4)), forms.shape_triangle_start

    def add_tree(corners: Floats, size: Floats, first_item: int) -> Integers:
        tree = box_tree(corners.min(axis=1), corners.max(axis=1), size)
        centres, halves = (tree.high + tree.low) / 2, (tree.high - tree.low) / 2
        after, first = nodes.count + tree.after, first_item + tree.first
        nodes.add(np.c_[centres, halves, after, first, tree.counts])
        return tree.order

    for shape in np.flatnonzero(np.diff(starts)):
        size = forms.shape_size[shape]
        corners = forms.mesh_triangles[starts[shape] : starts[shape + 1]]
        mesh = Mesh.of_corners(corners[has_area(corners * size)]).without_repeats()
        if not len(mesh.triangles):
            continue
        corners, first = mesh.vertices[mesh.triangles], nodes.count
        order = add_tree(corners, size, triangles.count)
        roots[shape] = first, nodes.count, nodes.count, nodes.count
        triangles.add(corners[order].reshape(-1, 9))
        folds = np.zeros((len(corners), 6))
        if forms.shape_types[shape] == "mesh" and shape in colliding:
            found = creases(Mesh(mesh.vertices * size, mesh.triangles))
            folds, ends = found.folds.reshape(-1, 6), mesh.vertices[found.ends]
            own = add_tree(ends, size, ridges.count)
            roots[shape, 3] = nodes.count
            ridges.add(ends[own].reshape(-1, 6))
            neighbours.add(mesh.vertices[found.neighbours[own]].reshape(len(own), -1))
        faces.add(np.c_[normals_of(corners), folds][order])
    return {
        "mesh_roots": roots,
        "mesh_node_count": nodes.count,
        "mesh_nodes": nodes.whole(),
        "mesh_triangles": triangles.whole(),
        "mesh_faces": faces.whole(),
        "mesh_ridges": ridges.whole(),
        "mesh_neighbours": neighbours.whole(),
    }
