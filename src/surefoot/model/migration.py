"""Bring the tables of a model that an earlier format version stored up to date."""

from typing import Any

import numpy as np

from surefoot.errors import ModelError
from surefoot.geometry import solids
from surefoot.model.softness import SOLIMP
from surefoot.model.types import JOINT_COORDINATES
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
    sizes = {"shape": "shape_types", "pair": "pair_shapes", "joint_limit": "joint_rest"}
    sizes |= {"tendon_limit": "tendon_names", "constraint": "constraint_names"}
    rows = {part: len(tables[name]) for part, name in sizes.items()}
    shapes, added = rows["shape"], _default_stiffnesses(tables)
    for part, count in rows.items():
        added[f"{part}_solref"] = np.zeros((count, 2))
        added[f"{part}_solimp"] = np.tile(SOLIMP, (count, 1))
    for part in ("shape", "joint_limit", "tendon_limit"):
        added[f"{part}_inverse_mass"] = np.zeros(rows[part])
    return (
        tables
        | added
        | {
            "shape_margin": np.zeros(shapes),
            "shape_solmix": np.ones(shapes),
            "shape_impratio": np.zeros(shapes),
            "pair_margin": np.zeros(rows["pair"]),
            "constraint_inverse_mass": np.zeros((rows["constraint"], 2)),
            "constraint_torque_scale": np.ones(rows["constraint"]),
            "timestep": None,
            "shape_visible": np.ones(shapes, np.int64),
            "shape_triangle_start": np.zeros(shapes + 1, np.int64),
            "mesh_triangles": np.zeros((0, 3, 3)),
        }
    )


def _default_stiffnesses(tables: dict[str, Any]) -> dict[str, Any]:
    """A stored stiffness counts as a default unless version 3's rule surely gave more."""
    for name in ("body_parent", "body_mass", "body_com", "body_inertia"):  # not yet validated
        if len(tables[name]) != len(tables["body_names"]):
            raise ModelError(f"{name} does not fit the rest of the model")
    joint_body, mass = tables["joint_body"], tables["body_mass"]
    trees = np.zeros(len(mass), np.int64)
    trees[joint_body] = joint_body
    for body, parent in enumerate(tables["body_parent"][1:], 1):
        trees[body] = trees[parent] or trees[body]
    totals = np.bincount(trees, mass * (trees > 0), len(mass))
    totals[0] = totals.sum()
    weight = 9.81 * np.where(totals > 0, totals, 1)[trees]

    # A tree reached at least as far as any radius of gyration, and as its root's centre of mass.
    spread = np.trace(tables["body_inertia"], axis1=1, axis2=2).clip(min=0)
    extent, reach = np.sqrt(spread / np.where(mass > 0, mass, np.inf)), np.zeros(len(mass))
    arms = np.linalg.norm(tables["body_com"][joint_body] - tables["joint_anchor"], axis=1)
    is_only = np.bincount(joint_body)[joint_body] == 1
    extent[joint_body] += arms * (is_only & (trees[joint_body] == joint_body))
    np.maximum.at(reach, trees, extent)

    slides = np.array([kind == "prismatic" for kind in tables["joint_types"]], bool)
    load = weight[joint_body] * np.where(slides, 1, reach[trees[joint_body]])
    stops, ties = load / np.where(slides, 5e-4, 5e-3), load / np.where(slides, 1e-6, 1e-4)
    dofs = np.array([JOINT_COORDINATES[kind].v for kind in tables["joint_types"]], np.int64)

    def along_tendons(of_joints: Any) -> Any:
        squares = np.maximum(tables["term_coefficient"] ** 2, 1e-8)
        felt = np.repeat(of_joints, dofs)[tables["term_dof"]] / squares
        softest = np.full(len(tables["tendon_names"]), np.inf)
        np.minimum.at(softest, tables["term_tendon"], felt)
        return softest

    single = {"joint": ties, "tendon": along_tendons(ties)}
    held = [
        single[kind][members[0]] if kind in single else weight[members].min() / 1e-6
        for kind, members in zip(
            tables["constraint_types"], tables["constraint_members"], strict=True
        )
    ]
    bounds = {
        "shape_{}stiffness": weight[tables["shape_body"]] / 2.5e-4,
        "joint_{}limit_stiffness": np.repeat(stops, dofs),
        "tendon_{}limit_stiffness": along_tendons(stops),
        "constraint_{}stiffness": np.array(held),
    }
    return {  # the factor keeps rounding from making a default look soft
        name.format("default_"): np.maximum(tables[name.format("")], bound * (1 - 1e-9))
        for name, bound in bounds.items()
    }
