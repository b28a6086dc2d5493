"""A model's shapes in its default pose: where they are, and which are inside one another."""

from dataclasses import replace

import numpy as np

from surefoot.checks import Floats
from surefoot.geometry.convex import (
    LEAST_OVERLAP,
    Convex,
    depth_in_field,
    depth_in_plane,
    meets_triangles,
    overlap,
)
from surefoot.geometry.pose import Pose
from surefoot.model.analysis.touching import Touching
from surefoot.model.default_pose import body_poses, body_trees
from surefoot.model.model import Model


def placed_shape(model: Model, shape: int, body: Pose) -> Convex:
    pose = body @ Pose.normalising(model.shape_offset[shape], model.shape_orientation[shape])
    vertices = unit_vertices(model, shape)
    return Convex(model.shape_types[shape], model.shape_size[shape], vertices, pose)


def unit_vertices(model: Model, shape: int) -> Floats:
    """A hull's corners, in units of its size. Any other shape has none."""
    return model.hull_vertices[slice(*model.shape_vertex_start[shape : shape + 2])]


def unit_triangles(model: Model, shape: int) -> Floats:
    """The corners of a mesh's triangles, in units of its size."""
    return model.mesh_triangles[slice(*model.shape_triangle_start[shape : shape + 2])]


def unit_heights(model: Model, shape: int) -> Floats:
    """A height field's `heights[x, y]`, in units of its size. Any other shape has none."""
    grid = model.shape_grid[shape]
    return model.field_heights[model.shape_height_start[shape] :][: grid.prod()].reshape(grid)


def overlapping_bodies(model: Model, depth: float = LEAST_OVERLAP) -> list[tuple[int, int]]:
    """The pairs of bodies with solids or meshes that may touch and that `overlap`, in order."""
    touching = Touching(model)
    shapes = np.flatnonzero(touching.has_partner(~touching.is_surface | touching.is_mesh))
    if not len(shapes):
        return []
    poses = body_poses(model)
    placed = [placed_shape(model, k, poses[model.shape_body[k]]) for k in shapes.tolist()]
    # A mesh's bounds are those of its box.
    placed = [replace(x, kind="box") if x.kind == "mesh" else x for x in placed]

    def overlaps(a: int, b: int) -> bool:
        a, b = (b, a) if touching.is_mesh[shapes[b]] else (a, b)
        if not touching.is_mesh[shapes[a]]:
            return overlap(placed[a], placed[b], depth)
        corners, pose = unit_triangles(model, shapes[a]) * placed[a].size, placed[a].pose
        return meets_triangles(placed[b], corners @ pose.matrix.T + pose.position, depth)

    low, high = np.array([each.bounds() for each in placed]).swapaxes(0, 1)
    found = set()
    for a, shape in enumerate(shapes):
        near = np.flatnonzero(((low[:a] < high[a]) & (low[a] < high[:a])).all(axis=1))
        for b in near[touching.allows(shape, shapes[near])] if len(near) else ():
            bodies = int(model.shape_body[shapes[b]]), int(model.shape_body[shape])
            if bodies not in found and overlaps(a, b):
                found.add(bodies)
    return sorted(found)


def buried_trees(model: Model) -> dict[str, tuple[float, str]]:
    """Map the root of each tree that is over 1 mm inside the ground to (depth, kind of ground)."""
    found: dict[str, tuple[float, str]] = {}
    for surface, kind in enumerate(model.shape_types):
        if what := {"plane": "a plane", "heightfield": "a height field"}.get(kind):
            for tree, depth in depths_in(model, surface).items():
                if depth > found.get(model.body_names[tree], (1e-3, ""))[0]:
                    found[model.body_names[tree]] = depth, what
    return found


def depths_in(model: Model, surface: int) -> dict[int, float]:
    """For each tree inside the shape `surface`, how far it must rise along that shape's z."""
    trees, poses = body_trees(model), body_poses(model)
    may_touch = Touching(model).allows(surface, np.arange(model.nshape))
    ground = placed_shape(model, surface, poses[model.shape_body[surface]])
    heights = unit_heights(model, surface)
    depths: dict[int, float] = {}
    for k, body in enumerate(model.shape_body):
        if (tree := int(trees[body])) and may_touch[k]:
            shape, known = placed_shape(model, k, poses[body]), depths.get(tree, 0.0)
            if ground.kind == "plane":
                depth = depth_in_plane(shape, ground.pose)
            else:
                depth = depth_in_field(shape, ground, heights, known)
            if depth > known:
                depths[tree] = depth
    return depths
