"""Bring the tables of a model that an earlier format version stored up to date.

A table that is newer than the file takes its default. Any other value needs code here.
"""

from typing import Any

import numpy as np

from surefoot.errors import ModelError
from surefoot.geometry import solids
from surefoot.model.default_pose import along_tendons, body_trees
from surefoot.model.sizes import SizedTables
from surefoot.model.visuals import default_colours


def up_to_date(tables: dict[str, Any], version: int) -> dict[str, Any]:
    tables, types = dict(tables), tables["shape_types"]
    if version < 2:
        starts = tables["shape_vertex_start"]
        hulls = np.split(tables["hull_vertices"], starts[1:-1])
        triangles = [start + solids.hull_triangles(hull) for start, hull in zip(starts, hulls)]  # noqa: B905
        tables["hull_triangles"] = np.concatenate(triangles)
        # Shapes touched planes only, and these groups keep that so.
        tables["shape_group"] = np.array([kind == "plane" for kind in types], np.int64)
    if version < 3:
        tables["shape_colour"] = default_colours(types, np.sign(tables["shape_body"]))
    if version < 4:
        tables |= _default_stiffnesses(SizedTables(**tables))
    return tables


def _default_stiffnesses(model: SizedTables) -> dict[str, Any]:
    """The tables of default stiffness, which version 4 added.

    A stored stiffness counts as a default unless version 3's rule surely gave more.
    """
    for name in ("body_parent", "body_mass", "body_com", "body_inertia"):  # not yet validated
        if len(getattr(model, name)) != model.nbody:
            raise ModelError(f"{name} does not fit the rest of the model")
    joint_body, mass, trees = model.joint_body, model.body_mass, body_trees(model)
    totals = np.bincount(trees, mass * (trees > 0), len(mass))
    totals[0] = totals.sum()
    weight = 9.81 * np.where(totals > 0, totals, 1)[trees]

    # A tree reached at least as far as any radius of gyration, and as its root's centre of mass.
    spread = np.trace(model.body_inertia, axis1=1, axis2=2).clip(min=0)
    extent, reach = np.sqrt(spread / np.where(mass > 0, mass, np.inf)), np.zeros(len(mass))
    arms = np.linalg.norm(model.body_com[joint_body] - model.joint_anchor, axis=1)
    is_only = np.bincount(joint_body)[joint_body] == 1
    extent[joint_body] += arms * (is_only & (trees[joint_body] == joint_body))
    np.maximum.at(reach, trees, extent)

    slides = np.array([kind == "prismatic" for kind in model.joint_types], bool)
    load = weight[joint_body] * np.where(slides, 1, reach[trees[joint_body]])
    stops, ties = load / np.where(slides, 5e-4, 5e-3), load / np.where(slides, 1e-6, 1e-4)

    single = {"joint": ties, "tendon": along_tendons(model, ties[model.dof_joint])}
    held = [
        single[kind][members[0]] if kind in single else weight[members].min() / 1e-6
        for kind, members in zip(model.constraint_types, model.constraint_members, strict=True)
    ]
    bounds = {
        "shape_{}stiffness": weight[model.shape_body] / 2.5e-4,
        "joint_{}limit_stiffness": stops[model.dof_joint],
        "tendon_{}limit_stiffness": along_tendons(model, stops[model.dof_joint]),
        "constraint_{}stiffness": np.array(held),
    }
    return {  # the factor keeps rounding from making a default look soft
        name.format("default_"): np.maximum(getattr(model, name.format("")), bound * (1 - 1e-9))
        for name, bound in bounds.items()
    }
