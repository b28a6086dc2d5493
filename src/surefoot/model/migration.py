"""Bring the tables of a model that an earlier format version stored up to date."""

from typing import Any

import numpy as np

from surefoot.model import solids
from surefoot.model.visuals import default_colours


def up_to_date(tables: dict[str, Any], version: int) -> dict[str, Any]:
    for migrate in (_from_version_1, _from_version_2, _from_version_3)[version - 1 :]:
        tables = migrate(tables)
    return tables


def _from_version_1(tables: dict[str, Any]) -> dict[str, Any]:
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


def _from_version_2(tables: dict[str, Any]) -> dict[str, Any]:
    """Nothing that is added changes the motion."""
    bodies, joints, nv, nu, shapes = (
        len(tables[name])
        for name in ("body_names", "joint_names", "joint_rest", "actuator_names", "shape_types")
    )
    shape: tuple[int, ...]
    added: dict[str, Any] = {}
    for shape, names in [
        ((bodies,), "body_gravity_compensation"),
        ((joints, 3), "joint_anchor"),
        ((joints,), "joint_reference"),
        ((nu, 3), "actuator_gain actuator_bias"),
        ((nu,), "actuator_time_constant"),
        ((shapes,), "shape_torsional_friction shape_rolling_friction"),
        ((0,), "term_coefficient tendon_damping tendon_friction tendon_stiffness tendon_rest"),
        ((0,), "tendon_lower tendon_upper tendon_limit_stiffness"),
        ((0,), "constraint_stiffness constraint_reach sensor_cutoff"),
        ((0, 3), "constraint_first_anchor constraint_second_anchor"),
        ((0, 3), "pair_friction site_offset site_size ray_origins ray_directions"),
        ((0, 4), "constraint_rotation site_orientation"),
        ((0, 5), "constraint_coefficients"),
        ((0, len(tables["default_q"])), "keyframe_q"),
        ((0, nv), "keyframe_v"),
        ((0, nu), "keyframe_ctrl"),
        ((0, 0), "keyframe_act"),
    ]:
        added |= dict.fromkeys(names.split(), np.zeros(shape))
    for shape, names in [
        ((shapes,), "shape_condim shape_priority"),
        ((0,), "term_tendon term_dof site_body sensor_target sensor_reference"),
        ((0, 2), "pair_shapes constraint_members sensor_grid"),
    ]:
        added |= dict.fromkeys(names.split(), np.zeros(shape, np.int64))
    for what in ("tendon", "constraint", "site", "sensor", "keyframe"):
        added[f"{what}_names"] = ()
    for what in ("constraint", "site", "sensor"):
        added[f"{what}_types"] = ()
    for what in ("ctrl", "force", "act"):
        added[f"actuator_{what}_limits"] = np.tile([-np.inf, np.inf], (nu, 1))
    added |= {"actuator_dynamics": ("none",) * nu, "actuator_tendon": np.full(nu, -1, np.int64)}
    added["shape_colour"] = default_colours(tables["shape_types"], np.sign(tables["shape_body"]))
    return tables | added | {"actuator_gear": np.ones(nu), "shape_names": ("",) * shapes}


def _from_version_3(tables: dict[str, Any]) -> dict[str, Any]:
    """It goes on taking the simulator's own default step, and rays go on meeting every shape."""
    shapes = len(tables["shape_types"])
    return tables | {
        "timestep": None,
        "shape_visible": np.ones(shapes, np.int64),
        "shape_triangle_start": np.zeros(shapes + 1, np.int64),
        "mesh_triangles": np.zeros((0, 3, 3)),
    }
