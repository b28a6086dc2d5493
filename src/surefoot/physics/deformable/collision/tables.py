"""The surfaces of cloth and solids, the corners and ridges of shapes, and what may touch what."""

import itertools
import math

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.geometry.box_tree import box_tree
from surefoot.geometry.elements import edges_of, longest_edges
from surefoot.geometry.meshes import Mesh
from surefoot.geometry.vectors import dot, normals_of, unit
from surefoot.model.geometries import Geometries
from surefoot.physics.collision import grid
from surefoot.physics.collision.convex import Form
from surefoot.physics.layout import Layout, Tables

MAX_CORNERS = 2000  # a hull or a mesh with more meets only vertices
_BLUNT = 4  # in edge lengths: a larger ball sinks at most 1/30 of an edge between two vertices
_RIM = 16  # the corners on a cylinder's rim
_FLAT = 1 - 1e-9  # the cosine between two triangles of one face


def tables(layout: Layout) -> Tables:
    model = layout.model
    triangles = model.surface_triangles
    vertices = np.unique(triangles)
    group, mask = model.deformable_group, model.deformable_mask
    types = np.array(model.deformable_types, str)
    is_mesh = types != "cable"
    among = (group[:, None] & mask | mask[:, None] & group) != 0
    among[np.diag_indices(len(among))] &= model.deformable_self_collision > 0
    among &= is_mesh[:, None] & is_mesh
    with_shapes = (model.shape_group[:, None] & mask | model.shape_mask[:, None] & group) != 0
    with_shapes &= is_mesh
    shapes = np.flatnonzero(with_shapes.any(axis=1))
    longest = longest_edges(model.vertex_rest, triangles).max()
    geometries = Geometries.of(model)
    outlines = [_outline(geometries.one(shape), longest) for shape in shapes.tolist()]
    ridges = [points[edges].reshape(-1, 6) for points, edges in outlines]
    # A vertex that is pinned to a body with shapes does not collide: those shapes do instead.
    rigid = layout.body_rigid[model.vertex_body]
    is_free = (rigid >= layout.first_jointed) & ~np.isin(rigid, layout.body_rigid[model.shape_body])
    on_soil = (group & model.soil_mask.sum() | mask & model.soil_group.sum()) != 0
    excluded = _exclusions(layout)
    corners = np.tile(np.arange(model.nvertex)[:, None], 4)
    inner, firsts = np.unique(model.tetrahedron_vertices, return_index=True)
    corners[inner] = model.tetrahedron_vertices[firsts // 4]
    return {
        "vertex_tetrahedron": corners,  # one that has the vertex, or else the vertex four times
        "first_excluded_vertex": np.searchsorted(excluded[:, 0], np.arange(model.nshape + 2)),
        "excluded_vertex": excluded[:, 1],
        "surface_vertices": len(vertices),
        "surface_vertex": vertices,
        "free_vertices": int(is_free[vertices].sum()),
        "free_vertex": vertices[is_free[vertices]],
        "vertex_is_free": is_free.astype(np.int64),
        "vertex_is_of_cloth": (types[model.vertex_deformable] == "cloth").astype(float),
        "vertex_owner": model.vertex_deformable.astype(float),
        "deformable_radius": model.deformable_radius,
        "deformable_condim": model.deformable_condim.astype(float),
        "deformables_meet": among.astype(np.int64),
        "any_deformables_meet": int(among.any()),
        # After the shapes comes the soil.
        "deformable_meets_shape": np.r_[with_shapes, [on_soil]].astype(np.int64),
        "shape_rigid_or_static": layout.body_rigid[np.r_[model.shape_body, 0]],
        "shape_has_two_sides": np.r_[layout.touching.is_mesh, 0.0],
        "shape_margin_or_none": np.r_[model.shape_margin, 0.0],
        "met_shapes": len(shapes),
        "met_shape": shapes,
        "met_form": np.array([*(Form[x.upper()] for x in model.shape_types), Form.PLANE], np.int64),
        "met_first_corner": np.cumsum([0, *(len(points) for points, _ in outlines)]),
        "met_corners": np.concatenate([np.zeros((0, 3)), *(points for points, _ in outlines)]),
        "met_first_ridge": np.cumsum([0, *map(len, ridges)]),
        "met_ridges": np.concatenate([np.zeros((0, 6)), *ridges]),
        **grid.tables(layout),
        **_tree("triangles", model.vertex_rest, triangles),
        **_tree("edges", model.vertex_rest, edges_of(triangles)),
    }


def _exclusions(layout: Layout) -> Integers:
    """Each shape and vertex whose bodies pass through each other, in the order of the shapes."""
    model, vertices = layout.model, np.full(layout.model.nbody, -1)
    vertices[model.vertex_body[layout.is_of_mesh]] = np.flatnonzero(layout.is_of_mesh)
    pairs = np.r_[model.excluded_bodies, model.excluded_bodies[:, ::-1]]
    found = [
        (shape, vertices[other])
        for body, other in pairs[vertices[pairs[:, 1]] >= 0]
        for shape in np.flatnonzero(model.shape_body == body)
    ]
    return np.array(sorted(found), np.int64).reshape(-1, 2)


def _tree(name: str, points: Floats, items: Integers) -> Tables:
    """Its boxes are fitted anew in each part."""
    tree = box_tree(points[items].min(axis=1), points[items].max(axis=1), np.ones(3))
    return {
        name: len(items),
        f"{name}.vertices": items[tree.order],
        f"{name}.leaf": np.repeat(np.arange(len(tree.counts)), tree.counts),
        f"{name}.nodes": len(tree.counts),
        f"{name}.node": np.c_[tree.after, tree.first, tree.first + tree.counts],
    }


def _outline(shape: Geometries, longest: float) -> tuple[Floats, Integers]:
    """A shape's corners, in units of its extents, and edges, which can poke between vertices."""
    kind, size = shape.shape_types[0], shape.shape_size[0]
    nothing = np.zeros((0, 3)), np.zeros((0, 2), np.int64)
    radii = size if kind == "ellipsoid" else size[:1]
    if kind in ("sphere", "capsule", "ellipsoid") and radii.min() > _BLUNT * longest:
        return nothing
    if kind == "sphere":
        return np.zeros((1, 3)), nothing[1]
    if kind == "capsule":
        return np.array([[0.0, 0, -1], [0, 0, 1]]), np.array([[0, 1]])
    if kind == "cylinder":
        ring, around = _circle(), np.c_[np.arange(_RIM), np.roll(np.arange(_RIM), 1)]
        points = np.concatenate([np.c_[ring, np.full(_RIM, z)] for z in (-1.0, 1.0)])
        return points, np.concatenate([around, around + _RIM, around[:, :1] + [0, _RIM]])
    if kind in ("box", "ellipsoid"):
        steps = (-1.0, 1.0) if kind == "box" else (-1.0, -0.4, 0.0, 0.4, 1.0)
        cube = np.array([*itertools.product(range(len(steps)), repeat=3)])
        cube = cube[(cube % (len(steps) - 1) == 0).any(axis=1)]
        edges = np.argwhere(np.triu(np.abs(cube[:, None] - cube).sum(axis=2) == 1))
        return np.take(steps, cube) if kind == "box" else unit(np.take(steps, cube)), edges
    corners = shape.hull_vertices[shape.hull_triangles] if kind == "hull" else shape.mesh_triangles
    if not 0 < len(corners) <= 2 * MAX_CORNERS:
        return nothing
    mesh, normals = Mesh.of_corners(corners), np.repeat(normals_of(corners), 3, axis=0)
    sides = np.sort(mesh.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1)
    order = np.lexsort(sides.T)
    sides, normals = sides[order], normals[order]
    is_shared = (sides[1:] == sides[:-1]).all(axis=1)
    is_flat = is_shared & (np.abs(dot(normals[1:], normals[:-1])) > _FLAT)
    kept = np.unique(sides[~(np.r_[is_flat, False] | np.r_[False, is_flat])], axis=0)
    used, edges = np.unique(kept, return_inverse=True)
    return mesh.vertices[used], edges.reshape(-1, 2)


def _circle() -> Floats:
    """`_RIM` points on the unit circle. Halving angles needs no sines, whose bits may vary."""
    ring = np.array([[1.0, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]])
    for _ in range(int(math.log2(_RIM)) - 2):
        ring = np.stack([ring, unit(ring + np.roll(ring, -1, axis=0))], axis=1).reshape(-1, 3)
    return ring[:, :2]
