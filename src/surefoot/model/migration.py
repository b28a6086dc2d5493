"""Bring the tables of a model that an earlier format version stored up to date."""

from typing import Any

import numpy as np

from surefoot.model import solids


def from_version_1(tables: dict[str, Any]) -> dict[str, Any]:
    """Its shapes touched planes only, and the groups keep that so."""
    types, starts = tables["shape_types"], tables["shape_vertex_start"]
    hulls = np.split(tables["hull_vertices"], starts[1:-1])
    triangles = [start + solids.hull_triangles(hull) for start, hull in zip(starts, hulls)]  # noqa: B905
    return tables | {
        "body_robot": np.zeros(len(tables["body_names"]), np.int64),
        "excluded_bodies": np.zeros((0, 2), np.int64),
        "shape_restitution": np.zeros(len(types)),
        "shape_group": np.array([kind == "plane" for kind in types], np.int64),
        "shape_mask": np.ones(len(types), np.int64),
        "hull_triangles": np.concatenate(triangles),
        "shape_grid": np.zeros((len(types), 2), np.int64),
        "field_heights": np.zeros(0),
        "spring_bodies": np.zeros((0, 2), np.int64),
        "spring_anchors": np.zeros((0, 2, 3)),
        **{f"spring_{name}": np.zeros(0) for name in ("stiffness", "damping", "length")},
    }
