"""How deep a model's trees are inside its planes and height fields, in the default pose."""

import numpy as np

from surefoot.geometry.penetration import depth_in_field, depth_in_plane
from surefoot.model.analysis.default_pose import body_poses, body_trees
from surefoot.model.analysis.shapes import placed_shape, unit_heights
from surefoot.model.analysis.touching import Touching
from surefoot.model.model import Model


def buried_trees(model: Model) -> dict[str, tuple[float, str]]:
    """Each tree that is over 1 mm inside a surface, by its first body: how deep, and in what."""
    found: dict[str, tuple[float, str]] = {}
    for surface, kind in enumerate(model.shape_types):
        if what := {"plane": "a plane", "heightfield": "a height field"}.get(kind):
            for tree, depth in depths_in(model, surface).items():
                if depth > found.get(model.body_names[tree], (1e-3, ""))[0]:
                    found[model.body_names[tree]] = depth, what
    return found


def depths_in(model: Model, surface: int) -> dict[int, float]:
    """For each tree inside the shape `surface`, how far along that one's z it must go to leave."""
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
